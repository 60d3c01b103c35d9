use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn path(text: &str) -> FieldPath {
    text.parse().unwrap()
}

fn sample() -> Value {
    json!({
        "labels": {"a.b/c": "dotted", "none": null},
        "items": [{"name": "web", "port": 80, "tls": {"on": false}}, {"name": "a]b", "port": 443, "tls": {"on": true}}],
    })
}

#[test]
fn finds_values() {
    for (text, expected) in [
        ("items[0].port", json!(80)),
        ("{.items[-1].port}", json!(443)),
        ("$.items[*].port", json!([80, 443])),
        (".labels.*", json!(["dotted"])),
        (r".labels.a\.b/c", json!("dotted")),
        (".labels['a.b/c']", json!("dotted")),
        (r#".labels.["a.b/c"]"#, json!("dotted")),
        (r#".items[?(@.name=="a]b")].port"#, json!(443)),
        (".items[?(@.port != 443)].name", json!("web")),
        (".items[?(@.tls.on==true)].port", json!(443)),
        (".items[name=web].port", json!(80)),
    ] {
        assert_eq!(path(text).get(&sample()), Some(expected), "{text}");
    }
    for text in [".missing.deeper", ".items[2]", ".items[-3]", ".labels.none", ".labels[0]", ".items.name"] {
        assert_eq!(path(text).get(&sample()), None, "{text}");
    }
}

#[test]
fn says_what_is_wrong_with_a_path() {
    for (text, expected) in [
        ("", "a field's name at its end"),
        (".a..b", "a field's name before '.b'"),
        ("{.a", "'}' at its end"),
        (".a[0:2]", "a whole number before '0:2]'"),
        (".a['b]", "a closing quote at its end"),
        (".a[?(@.b>1)]", "'==' or '!=' before '>1)]'"),
        (".a b", "'.' or '[' before ' b'"),
    ] {
        let error = text.parse::<FieldPath>().unwrap_err();
        assert_eq!(error.message(), format!("'{text}' is not a field path: expected {expected}"));
    }
    assert!(".a".repeat(10_000).parse::<FieldPath>().is_err());
}

#[test]
fn removes_what_the_source_lacks() {
    let mut value = sample();
    for text in ["items[*].tls", "items[port=80]", "labels.*", "missing.deeper", "items[7]"] {
        path(text).copy(&Value::Null, &mut value);
    }
    assert_eq!(value, json!({"labels": {}, "items": [{"name": "a]b", "port": 443}]}));
}

#[test]
fn copies_values_between_items_of_the_same_name() {
    let mut target = json!({"items": [{"name": "new", "port": 1}, {"name": "web", "port": 2}]});
    for text in ["items[*].port", "items[name=web].tls.on", "labels['a.b/c']", "missing.deeper"] {
        path(text).copy(&sample(), &mut target);
    }
    let items = json!([{"name": "new"}, {"name": "web", "port": 80, "tls": {"on": false}}]);
    assert_eq!(target, json!({"items": items, "labels": {"a.b/c": "dotted"}}));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_copy_from_an_equal_value_changes_nothing(
        text in r#"(items|labels|é)(\.name|\.tls|\.\*|\[\*\]|\[-?[0-2]\]|\[port!?=80\]|[\[\]'\\é]){0,3}"#
    ) {
        if let Ok(path) = text.parse::<FieldPath>() {
            let mut target = sample();
            path.copy(&sample(), &mut target);
            prop_assert_eq!(target, sample());
        }
    }
}
