//! Values that the cluster holds.

use super::*;

fn secret(values: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}, "stringData": {"values.yaml": values}})
}

#[test]
fn values_from_the_cluster_lie_between_the_files_and_the_step() {
    let space = Space::new();
    write_chart(&space, "chart");
    space.write("values.yaml", "{a: file, b: file, c: file, d: file}");
    let sources = "[{configMap: plain, key: own}, {secret: given}, {secret: absent, optional: true}]";
    let keys = format!("valuesFiles: values.yaml, valuesFrom: {sources}, values: {{d: step}}");
    write_stack(&space, format!("steps: [{{name: app, chart: chart, {keys}}}]"));
    ensure(&space, "").fails_with("stack.yaml:4: step `app`: `valuesFrom` names ConfigMap").says("does not exist");
    space.apply(config_map("plain", "other: ''"));
    ensure(&space, "").fails_with("has no key `own`");
    space.apply(config_map("plain", "own: '{b: map, c: map}'"));
    space.apply(secret("c: [sw0rdfish"));
    ensure(&space, "").fails_with("is not valid YAML").lacks("sw0rdfish");

    space.apply(secret("{c: sw0rdfish, d: lost}"));
    ensure(&space, "").ok();
    assert_eq!(values_of(&space, "app"), json!({"a": "file", "b": "map", "c": "sw0rdfish", "d": "step"}));
    space.assert_no_writes(|| ensure(&space, "").ok());
    space.apply(secret("c: barracud4"));
    ensure(&space, "--diff --plan-out plan.json").ok().prints("***").lacks("barracud4").lacks("sw0rdfish");
    assert!(!space.read("plan.json").contains("barracud4"));
    space.deployer("stack show").ok().says("lack those of its `valuesFrom`");
}

#[test]
fn an_earlier_step_may_bring_the_values() {
    let space = Space::new();
    write_chart(&space, "chart");
    space.write("chart/templates/check.yaml", r#"{{ $_ := required "no word" .Values.word }}"#);
    space.write("secret.json", secret("word: sw0rdfish").to_string());
    let app = "{name: app, chart: chart, needs: first, valuesFrom: {secret: given}}";
    write_stack(&space, format!("steps: [{{name: first, yaml: secret.json}}, {app}]"));
    assert_states(ensure(&space, "--diff -o json").ok(), "first:succeeded app:deferred");
    ensure(&space, "--render").ok().prints("app is deferred");
    ensure(&space, "").ok();
    assert_eq!(values_of(&space, "app")["word"], "sw0rdfish");
}
