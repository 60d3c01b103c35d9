//! Schemas are judged by Go's rules, with Helm as the judge.

use serde_json::{Value, json};

use super::chart_with;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

/// Checks each of `values` against each of `rules`, and asserts that deployer refuses the same pairs as Helm.
#[track_caller]
fn assert_judged_as_by_helm(rules: Value, values: Value) {
    let (mut properties, mut given) = (json!({}), json!({}));
    for (r, rule) in rules.as_array().unwrap().iter().enumerate() {
        for (v, value) in values.as_array().unwrap().iter().enumerate() {
            (properties[format!("r{r}v{v}x")], given[format!("r{r}v{v}x")]) = (rule.clone(), value.clone());
        }
    }
    let scratch = chart_with("a: 1");
    scratch.write("app/values.schema.json", json!({"$schema": DRAFT_7, "properties": properties}).to_string());
    scratch.write("app/values.yaml", given.to_string());
    let theirs =
        scratch.helm("template demo ./app").fails_with("don't meet the specifications").lacks("metaschema").stderr;
    let ours = scratch.deployer("template demo ./app").fails_with("do not meet the chart's schema").stderr;
    let keys = given.as_object().unwrap().keys();
    let differing = keys.filter(|key| theirs.contains(*key) != ours.contains(*key));
    let differing: Vec<_> = differing
        .map(|key| format!("{} of {}, which Helm refuses: {}", properties[key], given[key], theirs.contains(key)))
        .collect();
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn patterns_have_gos_syntax() {
    let patterns = [
        r"^[\w-.]+$",
        "^{{.*}}$",
        r"^\Qa.b\E$",
        r"^\s$",
        r"^\w+\b",
        r"^[a&&b]$",
        r"^[[a]$",
        r"^a{,2}$",
        r"\<a\>",
        r"(?i)^\pL$",
        r"^a\B",
    ];
    let mut rules = Vec::from(patterns.map(|pattern| json!({"pattern": pattern})));
    rules.push(json!({"patternProperties": {r"^[\w-.]+$": {"type": "integer"}}, "additionalProperties": false}));
    rules.push(json!({"patternProperties": {r"^\d$": {"minimum": 2}, "^[0-9]$": {"maximum": 2}}}));
    rules.push(json!({"$ref": "#/properties/r11v0x/patternProperties/^[%5Cw-.]+$"}));
    rules.push(json!({"const": {"pattern": "^{{.*}}$"}}));
    rules.push(json!({"properties": {"default": {"pattern": "^{{.*}}$"}}}));
    let values = json!([
        "a-b.c", "{{ x }}", "a.b", "\u{a0}", " ", "aé", "&", "[", "a{,2}", "<a>", "É", 1, {"a.b": 1}, {"a b": 1}, {"1": 1}, {"1": 2},
        {"1": 3}, {"pattern": "^{{.*}}$"}, {"default": "{{}}"}, {"default": "x"},
    ]);
    assert_judged_as_by_helm(rules.into(), values);
}

#[test]
fn multiples_are_exact() {
    let rules = json!([
        {"multipleOf": 0.1}, {"multipleOf": 0.01, "allOf": [{"minimum": 0}]}, {"multipleOf": 3}, {"multipleOf": 1e-7},
        {"not": {"multipleOf": 0.1}}, {"oneOf": [{"multipleOf": 0.2}, {"multipleOf": 0.3}]},
    ]);
    assert_judged_as_by_helm(rules, json!([0.3, 0.35, 0.6, -0.7, 19.99, 0, 9, 10, 1e22, 3e-7, 1e-8, "0.35"]));
}

#[test]
fn formats_accept_what_helm_accepts() {
    let formats =
        "uri iri uri-reference iri-reference regex hostname idn-hostname email idn-email ipv4 ipv6 uuid date time
        date-time duration json-pointer uri-template unknown";
    let rules: Value = formats.split_whitespace().map(|format| json!({"format": format})).collect();
    let values = json!([
        "",
        "https://a.test/{{ .Values.x }}",
        "https://a.test/a b?c=[d]|e",
        "https://é.test/é",
        "http://a b/",
        "http://a.test:x",
        "redis://a:1,b:2",
        "http://[::1]:80/",
        "http://a.test/%zz",
        "a.test:9000",
        "1a.test:9000",
        "/path",
        r"a\b",
        "a.test.",
        "a_b.test",
        "-a.test",
        "xn--a.test",
        "me@a.test",
        "me@é.test",
        "192.0.2.1",
        "::1",
        r"[\w-.]",
        "(?=a)",
        "2024-02-29",
        "12:00:00Z",
        "2024-01-01T00:00:00+01:00",
        "P1D",
        "1h",
        "123e4567-e89b-12d3-a456-426614174000",
        "{a",
        1,
    ]);
    assert_judged_as_by_helm(rules, values);
}

#[test]
fn an_error_quotes_the_rule_as_it_was_written() {
    let scratch = chart_with("a: 1");
    let rules =
        json!({"name": {"$id": "#/properties/name[0] x", "pattern": r"^[\w-.]+$"}, "share": {"multipleOf": 0.1}});
    scratch.write("app/values.schema.json", json!({"$schema": DRAFT_7, "properties": rules}).to_string());
    for command in [scratch.helm("template demo ./app"), scratch.deployer("template demo ./app")] {
        command.args("--set name=a.b --set-json share=0.3").ok();
    }
    scratch
        .deployer("template demo ./app --set name=a/b --set-json share=0.35")
        .fails_with(r"name: must match the pattern ^[\w-.]+$")
        .says("share: must be a multiple of 0.1");
}
