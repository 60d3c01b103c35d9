use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::yaml::{decode, documents, to_string_lossless};

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "a", "key: ", ":", " ", "  ", "\n", "\n  ", "\r", "\t", "- ", "-", "? ", "?", "#", " #", "'", "\"", "\\", "[", "]",
    "{", "}", ",", "&a ", "*a", "<<", "<<: ", "!!int ", "|", ">2", "%", "---", "...", "yes", "~", "0", "1e3", ".", "_",
    "12:30", "2024-01-01", "é", "😀", "\u{85}", "\u{2028}", "\u{feff}", "\u{7f}", "\0",
    "a run of words that is long enough to be folded when it comes twice",
];

fn text() -> impl Strategy<Value = String> {
    prop_oneof![4 => vec(select(FRAGMENTS), 0..12).prop_map(|parts| parts.concat()), 1 => any::<String>()]
}

pub(super) fn value() -> impl Strategy<Value = Value> {
    let fraction = any::<f64>().prop_filter("whole floats read back as integers", |number| number.fract() != 0.0);
    let leaf = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => fraction.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(text(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(value in value()) {
        let read = documents(&to_string_lossless(&value), "f").unwrap().pop();
        prop_assert_eq!(read.map_or(Value::Null, |document| document.value), value);
    }

    #[test]
    fn any_text_gives_values_or_a_line(text in text()) {
        if let Err(error) = documents(&text, "f") {
            prop_assert!(error.location().and_then(|at| at.line()).is_some());
        }
    }

    #[test]
    fn any_bytes_give_text_or_a_line(bytes in vec(select(&[0, 0x0A, 0x61, 0xD8, 0xDC, 0xFE, 0xFF][..]), 0..12)) {
        if let Err(error) = decode(&bytes, "f") {
            prop_assert!(error.location().and_then(|at| at.line()).is_some());
        }
    }
}
