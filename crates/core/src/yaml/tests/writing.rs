use serde_json::{Value, json};

use crate::error::ErrorKind;
use crate::yaml::{Style, View, Writer, to_string, write};

#[test]
fn strings_are_quoted_as_helm_quotes_them() {
    let cases = [
        ("plain text", "plain text"),
        ("", r#""""#),
        ("yes", r#""yes""#),
        ("0644", r#""0644""#),
        ("12:30", r#""12:30""#),
        ("2024-02-29", r#""2024-02-29""#),
        ("2023-02-29", "2023-02-29"),
        ("*", "'*'"),
        ("it's: so", "'it''s: so'"),
        ("--flag", "--flag"),
        ("tab\t😀", r#""tab\t\U0001F600""#),
        ("a\nb", "|-\n  a\n  b"),
        (" a\n\n", "|2+\n   a\n"),
        ("a \nb", r#""a \nb""#),
    ];
    for (text, expected) in cases {
        assert_eq!(to_string(&json!(text)), format!("{expected}\n"));
    }
}

#[test]
fn the_two_styles_differ_in_lists_floats_and_folding() {
    let long = "word ".repeat(17) + "end";
    let value = json!({"list": [{"a": 1e6, "b": []}, [1_234_567.5]], "text": long});
    let folded = format!("{}\n  word end", ["word"; 16].join(" "));
    let helm = format!("list:\n- a: 1000000\n  b: []\n- - 1.2345675e+06\ntext: {folded}\n");
    assert_eq!(write(&value, Style::Helm).unwrap(), helm);
    let pretty = format!("list:\n  - a: 1e+06\n    b: []\n  - - 1.2345675e+06\ntext: {long}\n");
    assert_eq!(write(&value, Style::Pretty).unwrap(), pretty);
}

#[test]
fn keys_sort_with_numbers_by_value() {
    let value = json!({"a10": 0, "a2": 0, "B": 0, "_": 0, "a": 0, "a-b": 0, "ab": 0});
    assert_eq!(to_string(&value), "_: 0\nB: 0\na: 0\na-b: 0\na2: 0\na10: 0\nab: 0\n");
}

#[test]
fn keys_whose_order_has_cycles_are_all_written() {
    let value: Value = (0..3000_u32).map(|n| (format!("{:x}", n.wrapping_mul(2_654_435_761) >> 12), 0)).collect();
    assert_eq!(to_string(&value).lines().count(), value.as_object().unwrap().len());
}

#[test]
fn a_tree_that_holds_itself_is_refused() {
    struct Endless;
    impl View for Endless {
        fn write_to(&self, writer: &mut Writer) {
            writer.map([("a", Self), ("b", Self)]);
        }
    }
    assert_eq!(write(&Endless, Style::Helm).unwrap_err().kind(), ErrorKind::Limit);
}
