//! Values from standard input, templates and the library, and patches over the result.

use std::collections::BTreeMap;

use deployer::{ChartApp, ErrorKind, Patch, TemplateOptions, Values};
use serde_json::json;

use super::chart_with;
use crate::support::fixtures::config_map;
use crate::support::{Scratch, block_on};

const ECHO: &str = "{{ toYaml .Values }}";

#[test]
fn values_come_from_standard_input() {
    let scratch = chart_with(ECHO);
    assert_eq!(scratch.deployer("template demo ./app -f -").stdin("a: 1").ok().documents(), [json!({"a": 1})]);
    assert_eq!(
        scratch.deployer("template demo ./app --set-file a=-").stdin("x\n").ok().documents(),
        [json!({"a": "x\n"})]
    );
    scratch.deployer("template demo ./app -f -").stdin("a: 1\n b: 2").fails_with("<stdin>:2");
}

#[test]
fn a_values_template_lies_over_files_and_under_set() {
    let scratch = chart_with(ECHO);
    scratch.write("file.yaml", "a: file\nb: file\nc: file");
    scratch.write("context.yaml", "name: edge\nsize: 10000000\nzones: [x, z]");
    scratch.write(
        "values.tpl",
        "b: {{ upper .name }}\nc: template\nsize: '{{ .size }}'\nzones: {{ toYaml .zones | nindent 2 }}",
    );
    let outcome = scratch.deployer(
        "template demo ./app --set c=set --values-template values.tpl --values-context context.yaml -f file.yaml",
    );
    let expected = json!({"a": "file", "b": "EDGE", "c": "set", "size": "10000000", "zones": ["x", "z"]});
    assert_eq!(outcome.ok().documents(), [expected]);
}

#[test]
fn a_values_template_gives_the_same_answer_every_time() {
    let scratch = chart_with(ECHO);
    scratch.write("context.yaml", "password: 'hunter2: x'");
    let run = |template: &str| {
        scratch.write("values.tpl", template);
        scratch.deployer("template demo ./app --values-template values.tpl --values-context context.yaml")
    };
    for function in ["now", "env", "randAlpha", "uuidv4", "genPrivateKey", "genCA", "htpasswd", "shuffle", "lookup"] {
        run(&format!("a: {{{{ {function} }}}}")).fails_with("values.tpl:1").says(function);
    }
    run("a: {{ .pasword }}").fails_with("pasword");
    run("a: {{ .password }}").fails_with("the template's output is not valid values").says("a: ***").lacks("hunter2");
}

#[test]
fn the_library_layers_values_by_kind() {
    let scratch = chart_with(ECHO);
    let values = Values::new()
        .set("c=set")
        .template("b: {{ .word }}\nc: template", json!({"word": "template"}))
        .yaml("a: yaml\nkept: yaml")
        .object(json!({"a": "object", "b": "object"}));
    let app = ChartApp::new("demo", scratch.path("app")).with_values(values);
    assert_eq!(
        block_on(app.template(TemplateOptions::new())).unwrap(),
        "---\n# Source: app/templates/main.yaml\na: object\nb: template\nc: set\nkept: yaml\n"
    );
}

#[test]
fn bad_values_fail_when_they_are_used() {
    let scratch = chart_with(ECHO);
    let cases = [
        (Values::new().file(scratch.path("absent.yaml")), ErrorKind::Io, "cannot read the file"),
        (Values::new().object(BTreeMap::from([((1, 2), 3)])), ErrorKind::Input, "cannot serialize the values"),
        (Values::new().object([1, 2]), ErrorKind::Input, "values must be a map"),
    ];
    for (values, kind, message) in cases {
        let app = ChartApp::new("demo", scratch.path("app")).with_values(values);
        let error = block_on(app.template(TemplateOptions::new())).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(message), "{error:?}");
    }
}

#[test]
fn patches_reach_manifests_hooks_and_crds() {
    let object =
        |kind: &str, metadata: &str| format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: a{metadata}}}\n");
    let unchanged = format!("# kept\n{}", object("Service", ", labels: {team: core}"));
    let scratch = chart_with(
        &[&*object("Secret", ""), &object("ConfigMap", ", annotations: {helm.sh/hook: test}"), &unchanged]
            .join("---\n"),
    );
    scratch.write("app/crds/a.yaml", object("CustomResourceDefinition", ""));
    let app = ChartApp::new("demo", scratch.path("app")).patch(Patch::new().label("team", "core"));
    let text = block_on(app.template(TemplateOptions::new().include_crds())).unwrap();
    assert_eq!(text.matches("\n  labels:\n    team: core\n").count(), 3, "{text}");
    assert!(
        text.starts_with("---\n# Source: app/crds/a.yaml\napiVersion: v1\n") && text.contains(&unchanged),
        "{text}"
    );
}

#[test]
fn render_gives_the_warnings_of_an_install() {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\ndeprecated: true\n");
    scratch.write("app/templates/app.yaml", config_map("app", "{image: {{ .Values.image }} }"));
    let rendered = scratch.deployer("ensure-chart app ./app --set image=web --render").ok();
    rendered.prints("image: web").says("the chart app is deprecated");
}
