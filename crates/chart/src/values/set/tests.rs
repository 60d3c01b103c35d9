use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

const KINDS: [SetKind; 4] = [SetKind::Json, SetKind::Typed, SetKind::String, SetKind::Literal];

fn set(kind: SetKind, expression: &str) -> Result<Value> {
    let mut values = Map::new();
    apply_set(&mut values, kind, expression, &Default::default()).map(|()| values.into())
}

#[test]
fn reads_every_form() {
    let cases = [
        ("a=1,b=-2,c=0,d=007,e=1.5", json!({"a": 1, "b": -2, "c": 0, "d": "007", "e": "1.5"})),
        ("a=TRUE,b=false,c=Null,d=,e=", json!({"a": true, "b": false, "c": null, "d": "", "e": ""})),
        ("a=99999999999999999999,", json!({"a": "99999999999999999999"})),
        (r"a\.b=x\,y,c=d=e", json!({"a.b": "x,y", "c": "d=e"})),
        ("a.b.c=1,a.b.d=é", json!({"a": {"b": {"c": 1, "d": "é"}}})),
        ("a={x,2,},b={}", json!({"a": ["x", 2, ""], "b": [""]})),
        ("a[2]=x,a[0].b=y,c[0][1]=z", json!({"a": [{"b": "y"}, null, "x"], "c": [[null, "z"]]})),
        ("a[0]=x,a[0].b=y", json!({"a": [{"b": "y"}]})),
        ("a[0].b=x,a[0].c=", json!({"a": [{"b": "x", "c": ""}]})),
        ("a[0].b=", json!({"a": []})),
        ("a[0]", json!({"a": []})),
        ("a.", json!({})),
        ("", json!({})),
    ];
    for (expression, expected) in cases {
        assert_eq!(set(SetKind::Typed, expression).unwrap(), expected, "{expression}");
    }
    assert_eq!(set(SetKind::String, "a=1,b={true}").unwrap(), json!({"a": "1", "b": ["true"]}));
    assert_eq!(set(SetKind::Literal, r"a.b[0]={x\,y},c=1").unwrap(), json!({"a": {"b": [r"{x\,y},c=1"]}}));
    assert_eq!(
        set(SetKind::Json, r#"a.b={"c":[1,"x,y"]} ,d=,e[0]=true,f=2,g=null"#).unwrap(),
        json!({"a": {"b": {"c": [1.0, "x,y"]}}, "d": null, "e": [true], "f": 2.0, "g": null})
    );
    assert_eq!(set(SetKind::Json, r#" {"a": {"b": 1}}"#).unwrap(), json!({"a": {"b": 1.0}}));
}

#[test]
fn refuses_what_is_malformed() {
    let cases = [
        ("a", "--set: key `a` has no value"),
        ("a={x", "the list for `a` must end with `}`"),
        ("a[x]=1", "needs an index"),
        ("a[-1]=1", "needs an index"),
        ("a[65537]=1", "needs an index"),
        ("a[0]b=1", "after its index"),
        ("a=1,a.b=2", "key `a.b`: it leads through a value that is set and is not a map"),
        ("a=1,a[0]=2", "is not a list"),
        ("a.=1", "empty name"),
        (&format!("{}a=1", "a.".repeat(31)), "more than 30 dots"),
        (&format!("a{}=1", "[0]".repeat(200)), "nested too deeply"),
        (&format!("a{}=1", "[65536]".repeat(20)), "list items unset"),
    ];
    for (expression, expected) in cases {
        let error = set(SetKind::Typed, expression).unwrap_err().to_string();
        assert!(error.contains(expected), "{expression}: {error}");
    }
}

#[test]
fn errors_do_not_quote_values() {
    for (kind, expression) in [(SetKind::Typed, "password=abc,hunter2"), (SetKind::Json, "password=hunter2")] {
        let error = set(kind, expression).unwrap_err().to_string();
        assert!(error.contains("password") && !error.contains("hunter2"), "{error}");
    }
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| ['\\', c]).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn escaped_text_arrives_unchanged(names in prop::collection::vec(".{1,6}", 1..5), text in ".*") {
        let key = names.iter().map(|name| escaped(name)).collect::<Vec<_>>().join(".");
        let expected = names.iter().rev().fold(json!(text), |inner, name| json!({name: inner}));
        prop_assert_eq!(set(SetKind::String, &format!("{key}={}", escaped(&text))).unwrap(), expected);
    }

    #[test]
    fn any_expression_is_applied_or_refused_by_flag(expression in r#"([ab=,.{}"\\ é]|\[[0-2]\]|\[|\]|null|1){0,16}"#) {
        for kind in KINDS {
            if let Err(error) = set(kind, &expression) {
                prop_assert!(error.message().starts_with(kind.flag()));
            }
        }
    }
}
