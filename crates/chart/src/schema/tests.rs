use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Check, simple};
use deployer_gotemplate as gotemplate;

fn is_met_simply(schema: &Value, values: &Value) -> bool {
    simple::is_met(schema.to_string().as_bytes(), &gotemplate::Value::from_json(values))
}

#[test]
fn an_everyday_schema_needs_no_full_validator() {
    let schema = json!({
        "$schema": "http://json-schema.org/schema#", "type": "object", "required": ["size"], "additionalProperties": false,
        "properties": {"size": {"type": ["integer"], "minimum": 1, "description": "a \"size\"", "default": 1, "form": true}},
    });
    assert!(is_met_simply(&schema, &json!({"size": 2})));
    assert!(!is_met_simply(&schema, &json!({"size": 0})));
}

#[test]
fn an_id_a_constant_and_a_pattern_need_no_full_validator() {
    let schema = json!({
        "$id": "https://example.com/values.schema.json",
        "properties": {"on": {"const": true}, "format": {"enum": ["json", null]}, "digest": {"pattern": r"^sha256:\d+$"}},
    });
    assert!(is_met_simply(&schema, &json!({"on": true, "format": null, "digest": "sha256:1"})));
    assert!(!is_met_simply(&schema, &json!({"on": "true"})));
    assert!(!is_met_simply(&schema, &json!({"digest": "sha256:١"})), "a digit is ASCII in Go");
}

fn value() -> impl Strategy<Value = Value> + Clone {
    let values = json!([
        null, true, 0, 1, 1.5, "a", "string", "integer", "object", "http://json-schema.org/draft-07/schema#", [], ["a"],
        "^a$", "(", "https://example.com/a", "https://example.com/#a", "https://1.2.3.4.5/", false,
        ["a", null, true], [null, null], ["a", "a"], ["null", "number", "array"], [1], {}, {"a": 1}, {"a": {"b": null}, "b": "a"},
    ]);
    select(values.as_array().unwrap().clone())
}

/// Some are malformed, and some use keywords that only the full validator knows.
fn schema() -> impl Strategy<Value = Value> {
    let keywords = [
        "type",
        "type",
        "enum",
        "required",
        "minimum",
        "maximum",
        "title",
        "examples",
        "$schema",
        "$id",
        "const",
        "pattern",
        "minLength",
    ];
    let leaf = vec((select(keywords.to_vec()), value()), 0..3).prop_map(Value::from_iter);
    let is_simple = |schema: &Value| is_met_simply(&json!({"anyOf": [true, schema]}), &Value::Null);
    let leaf = prop_oneof![1 => any::<bool>().prop_map(Value::from), 1 => leaf.clone(), 6 => leaf.prop_filter("most are simple", is_simple)];
    leaf.prop_recursive(2, 8, 2, |inner| {
        let keyword = prop_oneof![
            (select(&["items", "additionalProperties", "not"][..]), inner.clone()),
            (select(&["anyOf", "oneOf"][..]), vec(inner.clone(), 0..3).prop_map(Value::from)),
            inner.prop_map(|schema| ("properties", json!({"a": schema}))),
        ];
        vec(keyword, 1..3).prop_map(Value::from_iter)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_local_rejects: u32::MAX,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_passes_simply_passes_the_full_validator(schema in schema(), values in value()) {
        if is_met_simply(&schema, &values) {
            let text = schema.to_string();
            let check = Check { place: String::new(), schema: text.clone().into(), values, path: Vec::new(), downloader: &Default::default() };
            prop_assert_eq!(check.run(&mut Vec::new()).unwrap(), Vec::<String>::new());
        }
    }
}
