//! Whatever the quick reader reads, the full parser must read alike.

use std::borrow::Cow;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::yaml::{Build, Scalar, documents, documents_as, documents_in_parallel, quick, split, to_string_lossless};

/// A value that only the full parser builds.
struct Parsed(Value);

impl Build for Parsed {
    const KEEPS_LINES: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(Value::scalar(scalar))
    }

    fn list(items: Vec<Self>) -> Self {
        Self(items.into_iter().map(|item| item.0).collect())
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Build::map(entries.map(|(key, value)| (key, value.0))))
    }
}

fn assert_alike(text: &str) {
    let usual = documents(text, "f").map(|all| Vec::from_iter(all.into_iter().map(|one| (one.value, one.line))));
    let full =
        documents_as::<Parsed>(text, "f").map(|all| all.into_iter().map(|one| (one.value.0, one.line)).collect());
    assert_eq!(usual.ok(), full.ok(), "{text:?}");
}

#[test]
fn everyday_forms_are_read_quickly() {
    for text in [
        "# only a comment",
        "--- # note\na: 1\n\n# note\nb: # note\n  c: [x, 'y', {\"k\":1, on: []}]\n\"d\":\n- e: ~\n  f:\n-\n- - -1\n",
        "a: one\n  two\n\n  - three # note\nb: http://x/#y",
        "a: 'it''s\n  folded'\nb: \"x\\n\\\n  \\ y\t\"",
        "a: |\n\n  x\n   \ty\n  # text\n\n# note\nb: >-\n  x\n  y\n\n   z\nc: |+\n  x\n\nd: |\ne: |\n  x",
    ] {
        assert!(quick::document::<Value>(split::Piece { text, lines_before: 0 }).is_some(), "{text:?}");
        assert_alike(text);
    }
}

#[rustfmt::skip]
const STARTS: &[&str] = &[
    "", "", "", "a: ", "a: ", "b: ", "c:", "d:", "- ", "- ", "-", "- e: ", "- f:", "- - ", "'g': ", "\"h\":", "on : ", "1.0: ",
    "<<: ", "? ", "# ", "---", "...", "k: |", "k: >", "k: |+", "- >-", "k: \"", "k: '", "k: [", "k: {",
];
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "x", "x", "y z", " ", " ", "1", "no", "~", ".inf", "é", ":", ": ", "-", "?", "#", " # c", "'", "''", "\"", "\\", "\\n", "\\ ",
    "[", "]", "{", "}", ", ", "[]", "{q: 1}", "'s'", "\"d\"", "|", ">", "&a", "*a", "!", "%", "\t", "\u{a0}", "\u{2028}", "\u{9f}",
];

/// Lines that are near enough to YAML to be valid now and then.
fn lines() -> impl Strategy<Value = String> {
    let words = prop_oneof![vec(select(WORDS), 0..2), vec(select(WORDS), 0..5)];
    let line = (select(&[0, 0, 0, 1, 2, 2, 2, 3, 4][..]), select(STARTS), words);
    let line = line.prop_map(|(indent, start, words)| format!("{}{start}{}", " ".repeat(indent), words.concat()));
    let first = select(&["", "t:\n", "t: |\n", "t: >\n", "t: x\n", "- t: \"x\n", "t:\n- |+\n"][..]);
    (first, vec(line, 0..5), select(&["", "\n", "\"\n"][..]))
        .prop_map(|(first, lines, last)| format!("{first}{}{last}", lines.join("\n")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_lines_read_alike(text in lines()) {
        assert_alike(&text);
    }

    #[test]
    fn written_text_reads_alike_with_a_word_added(value in super::properties::value(), at: usize, word in select(WORDS)) {
        let mut text = to_string_lossless(&serde_json::json!({"top": value}));
        assert_alike(&text);
        text.insert_str(text.floor_char_boundary(at % text.len()), word);
        assert_alike(&text);
    }
}

#[test]
fn a_large_text_reads_alike_on_two_threads() {
    // Only the full parser reads an anchor.
    let text = String::from_iter(
        (0..6_000)
            .map(|n| [format!("---\nquick: {n}\n"), "---\n".into(), format!("---\nfull: &a {n}\n")][n % 3].clone()),
    );
    let shown = |all: Vec<crate::yaml::Document>| Vec::from_iter(all.into_iter().map(|one| (one.value, one.line)));
    assert_eq!(shown(documents_in_parallel(&text, "f").unwrap()), shown(documents(&text, "f").unwrap()));

    let broken = format!("{text}---\na: b: c\n{text}---\n[\n");
    assert_eq!(
        documents_in_parallel::<Value>(&broken, "f").unwrap_err().to_string(),
        documents(&broken, "f").unwrap_err().to_string()
    );
}
