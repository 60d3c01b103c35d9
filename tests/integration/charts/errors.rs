//! What a failed render says, and what it keeps to itself.

use super::chart_with;

#[test]
fn invalid_yaml_shows_the_rendered_lines_and_the_template() {
    let scratch = chart_with("kind: Service\n---\nkind: ConfigMap\ndata:\n  good: 1\n  bad: {{ .Values.text }}\n");
    scratch
        .deployer("template demo ./app --set")
        .arg("text=a: b")
        .fails_with("app/templates/main.yaml: line 6 of what the template printed: invalid YAML")
        .says("  5 |   good: 1")
        .says("> 6 |   bad: a: b");
}

#[test]
fn invalid_yaml_in_a_secret_shows_keys_but_no_values() {
    let scratch = chart_with(
        "kind: Secret\nstringData:\n  file: |\n    hunter1: hunter2\n  user: {{ .Values.a }}\n  password: {{ .Values.b }}\n",
    );
    for broken in ["b=hunter4: hunter5", "b=hunter4\nhunter5", "b=hunter4\n---hunter5", "b=*hunter4"] {
        let outcome = scratch.deployer("template demo ./app --set a=hunter3 --set").arg(broken);
        outcome.fails_with("of what the template printed").says("  password: ***").lacks("hunter");
    }
}

#[test]
fn a_schema_error_lists_every_bad_path_and_no_value() {
    let scratch = chart_with("a: 1");
    scratch.write(
        "app/values.schema.json",
        r#"{"required": ["name"], "properties": {
            "token": {"pattern": "^[0-9]+$"},
            "ports": {"items": {"properties": {"number": {"type": "integer"}}}}}}"#,
    );
    scratch
        .deployer("template demo ./app --set token=hunter2,ports[0].number=hunter3,ports[1].number=true")
        .fails_with("app/values.schema.json: the values do not meet the chart's schema")
        .says("name: is required")
        .says("token: must match the pattern ^[0-9]+$")
        .says("ports[0].number: ")
        .says("ports[1].number: ")
        .lacks("hunter");
}

#[test]
fn a_broken_schema_is_named() {
    let scratch = chart_with("a: 1");
    scratch.write("app/values.schema.json", "{\n  \"type\": object\n}");
    scratch.deployer("template demo ./app").fails_with("values.schema.json:2:11: the schema is not valid JSON");
    scratch.write("app/values.schema.json", r#"{"properties": {"a": {"type": "text"}}}"#);
    scratch.deployer("template demo ./app").fails_with("the schema is not valid").says("properties.a.type");
    scratch.deployer("template demo ./app --skip-schema-validation").ok().prints("a: 1");
}

#[test]
fn a_bad_release_name_is_refused() {
    chart_with("a: 1").deployer("template Not_Valid ./app").fails_with("Not_Valid");
}
