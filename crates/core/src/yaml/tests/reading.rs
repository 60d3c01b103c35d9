use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::ErrorKind;
use crate::yaml::tokens::MAX_DEPTH;
use crate::yaml::{Outline, decode, documents, first_document, to_string, typed};

fn read(text: &str) -> Value {
    let mut documents = documents(text, "f").unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(documents.len(), 1, "{text:?}");
    documents.remove(0).value
}

fn failure(text: &str) -> String {
    documents(text, "f").expect_err(text).to_string()
}

#[test]
fn scalars_follow_yaml_1_1() {
    let cases = [
        ("[yes, on, y, True, no, OFF, n]", json!([true, true, true, true, false, false, false])),
        ("[0644, 0o644, 0x1F, 0888, 1e3, 1_000, 1.10, -0b11, +7]", json!([420, 420, 31, 888, 1000, 1000, 1.1, -3, 7])),
        (
            "[12:30, 2024-01-01, yEs, 1.2.3, 0x, 1e999, -inf]",
            json!(["12:30", "2024-01-01", "yEs", "1.2.3", "0x", "1e999", "-inf"]),
        ),
        ("[9007199254740993, 18446744073709551615]", json!([9_007_199_254_740_993_i64, u64::MAX])),
        ("[~, null, '', 'yes', \"1\"]", json!([null, null, "", "yes", "1"])),
        ("[!!str 1, !!int '2', !!float 3, !!binary aGk=, !other 4]", json!(["1", 2, 3, "hi", "4"])),
        ("{on: 1, 0x10: 2, 1.50: 3, 'no': 4}", json!({"true": 1, "16": 2, "1.5": 3, "no": 4})),
    ];
    for (text, expected) in cases {
        assert_eq!(read(text), expected, "{text}");
    }
}

#[test]
fn later_keys_and_merges_win() {
    assert_eq!(read("a: 1\na: 2"), json!({"a": 2}));
    let merged = read("x: &x {a: 1, b: 1, c: 1}\nz: &z {c: 2, d: 2}\nm: {a: 0, <<: [*x, *z], b: 0, '<<': text}");
    assert_eq!(merged["m"], json!({"a": 1, "b": 0, "c": 1, "d": 2, "<<": "text"}));
}

#[test]
fn aliases_nest_and_can_be_redefined() {
    assert_eq!(read("[&a [&b 1, *b], &c [*a], *c, &b 2, *b]"), json!([[1, 1], [[1, 1]], [[1, 1]], 2, 2]));
}

#[test]
fn what_only_go_accepts_is_read() {
    let cases = [
        ("a:\n  b: \"one\ntwo\"", json!({"a": {"b": "one two"}})),
        ("a:\n  b: [\n1,\n2\n]", json!({"a": {"b": [1, 2]}})),
        ("a:\n  b: {\n\t\"c\": 1,\n\t\"d\": \"e\"\n\t}", json!({"a": {"b": {"c": 1, "d": "e"}}})),
        ("a: \"x\"# note\nb: []# note", json!({"a": "x", "b": []})),
        ("a: [cat, -]", json!({"a": ["cat", "-"]})),
        ("a: [fe80::, b:]", json!({"a": ["fe80::", "b:"]})),
        ("a:\n  b:\n  |\n    text\n", json!({"a": {"b": "text\n"}})),
        ("a: &k key\n*k: 1", json!({"a": "key", "key": 1})),
        ("a: |\n  no final newline", json!({"a": "no final newline"})),
    ];
    for (text, expected) in cases {
        assert_eq!(read(text), expected, "{text}");
    }
}

#[test]
fn the_first_document_ends_where_go_stops_reading() {
    assert_eq!(first_document("  a: 1\nb: 2", "f").unwrap(), Some(json!({"a": 1})));
    assert_eq!(first_document("a: 1\n---\n[", "f").unwrap(), Some(json!({"a": 1})));
    assert_eq!(first_document::<Value>("---\n---\na: 1", "f").unwrap(), None);
    assert!(failure("  a: 1\nb: 2").starts_with("f:2"));
}

#[test]
fn errors_name_the_line_and_cause_but_no_value() {
    let cases = [
        ("a:\n\tb: hunter2", "f:2: invalid YAML: the line is indented with a tab"),
        ("a:\n  \tb: hunter2", "f:2: invalid YAML: the line is indented with a tab"),
        ("a:\n  b: hunter2\n\tc: 1", "f:3: invalid YAML: the line is indented with a tab"),
        ("a:\n\t- hunter2", "f:2: invalid YAML: the line is indented with a tab"),
        ("a: |\n\thunter2", "f:2: invalid YAML: the line is indented with a tab"),
        ("a:\u{a0}hunter2\nb: 1", "f:1: invalid YAML: a no-break space"),
        ("a: 1\r\n---\r\nb: hunter2: x", "f:3:11: invalid YAML: a key cannot start here"),
        ("a: 1\nb: \"hunter2\nc: 1", "f:2:4: invalid YAML: a quote is never closed"),
        ("a: *hunter2", "f:1:4: invalid YAML: an alias names no earlier anchor"),
        ("a: &hunter2!", "f:1: invalid YAML: an anchor's name"),
        ("a: @hunter2", "f:1:4: invalid YAML: a value that starts with one of"),
        ("a: !!int hunter2", "f:1: invalid YAML: the value is not of the type"),
        ("a: [hunter2?]", "f:1: invalid YAML: inside [ ] or { }"),
        ("a: {{ hunter2 }}", "f:1: invalid YAML: a map or list cannot be a key"),
        ("a: 1\nb: hunter2\0\nc: 1", "f:2: invalid YAML: the control character U+0000"),
        ("a: &a [*a]", "f:1: invalid YAML: an alias refers to a value that contains it"),
        ("a: .inf", "f:1: invalid YAML: Kubernetes has no infinite numbers"),
        ("~: 1", "f:1: invalid YAML: a key cannot be empty or null"),
        ("<<: hunter2", "f:1: invalid YAML: `<<` needs a map"),
    ];
    for (text, expected) in cases {
        let message = failure(text);
        assert!(message.starts_with(expected) && !message.contains("hunter2"), "{text:?} gave {message}");
    }
}

#[test]
fn the_deepest_value_fits_a_small_stack_and_a_json_parser() {
    let nested = |depth| format!("{}1{}", "{a: ".repeat(depth), "}".repeat(depth));
    let check = move || {
        let value = read(&nested(MAX_DEPTH));
        assert_eq!(read(&to_string(&value.clone())), value);
        assert_eq!(serde_json::from_str::<Value>(&value.to_string()).unwrap(), value);
        let through_aliases = (0..200).fold("- &a0 []".to_owned(), |text, n| format!("{text}\n- &a{} [*a{n}]", n + 1));
        let merges = format!("{}{{}}{}", "{<<: ".repeat(200), "}".repeat(200));
        for text in [nested(MAX_DEPTH + 1), "[".repeat(1_000_000), "- ".repeat(1_000_000), through_aliases, merges] {
            assert_eq!(documents(&text, "f").unwrap_err().kind(), ErrorKind::Limit);
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn alias_bombs_are_refused_even_when_spread_over_documents() {
    let bomb = |levels, leaf: &str| {
        (0..levels).fold(format!("- &a0 {leaf}\n"), |text, n| format!("{text}- &a{} [*a{n}, *a{n}]\n", n + 1))
    };
    for text in [bomb(40, "x"), bomb(10, &"x".repeat(100_000)), format!("---\n{}", bomb(15, "x")).repeat(9)] {
        assert!(failure(&text).contains("aliases expand to more than"));
    }
}

#[test]
fn endless_respelling_is_refused() {
    let text = format!("[{}]\n# {}", "-,".repeat(100), "x".repeat(1 << 20));
    assert_eq!(documents(&text, "f").unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_byte_order_mark_names_the_encoding() {
    let text = "a: é😀\n";
    let marked = format!("\u{feff}{text}");
    let encodings: [Vec<u8>; 3] = [
        marked.bytes().collect(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in encodings {
        assert_eq!(decode(&bytes, "f").unwrap(), text);
    }
    let message = |bytes: &[u8]| decode(bytes, "f").unwrap_err().to_string();
    assert!(message(b"a: 1\nb: caf\xe9\n").starts_with("f:2:7: the text is not valid UTF-8"));
    assert!(message(b"\xff\xfea\0b").starts_with("f:1:2: the text is not valid UTF-16"));
    let unmarked = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert!(message(&unmarked).contains("UTF-16 with no byte order mark"));
    assert!(message(&Vec::from_iter(marked.chars().map(u32::from).flat_map(u32::to_le_bytes))).contains("UTF-32"));
}

#[test]
fn an_outline_finds_lines() {
    let outlines = Outline::of_documents("a: 1\n---\n# note\nb:\n  - x\n  - c:\n      d: 1\n");
    assert_eq!(outlines[1].line_of(["b", "1", "c", "d"]), 7);
    assert_eq!(outlines[1].line_of(["b", "0", "missing"]), 5);
    assert_eq!(outlines[1].line_of(["missing"]), 4);
}

#[test]
fn typed_files_keep_text_and_suggest_keys() {
    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        version: String,
    }
    let files: Vec<File> = typed("\u{feff}---\n---\nversion: 1.10\r\n", "f").unwrap();
    assert_eq!(files.iter().map(|file| file.version.as_str()).collect::<Vec<_>>(), ["1.10"]);
    let error = typed::<File>("version: a\n---\nverison: b", "f").unwrap_err();
    assert_eq!(error.to_string(), "f:3: unknown key `verison`\nhint: did you mean `version`?");
}
