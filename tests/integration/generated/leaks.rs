//! Generated and secret values appear in nothing that is printed.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::secret;
use crate::support::Space;
use crate::support::fixtures::{config_map, job};

const PASSWORD: &str = "p4ss/w0rd &more";
/// Every form of [`PASSWORD`] that the tests compute has one of these in it.
const TRACES: [&str; 4] = ["w0rd", "W0RD", "cDRzcy93MHJk", "dr0w"];

#[track_caller]
fn assert_hidden(outcome: crate::support::Outcome) -> crate::support::Outcome {
    TRACES.into_iter().fold(outcome, |outcome, trace| outcome.lacks(trace))
}

#[test]
fn a_generated_value_is_masked_in_notes_and_diffs_and_stored_whole() {
    let space = Space::new();
    let copies = "\n  plain: {{ $password }}\n  upper: {{ upper $password }}\n  level: '{{ .Values.level }}'
  auth: {{ printf `app:%s` $password | b64enc }}\n  host: db.example.com\n  user: admin\n  tag: v1.2.3";
    let lines = ["password: {{ $password }}", "a: db.example.com", "b: admin", "c: v1.2.3"];
    let draw = "{{ $password := .Values.drawn }}\n";
    space.chart("app", "1.0.0", &[draw, &secret("db", &lines), &config_map("copies", copies)]);
    // Templates run in reverse order of their names.
    space.write("app/templates/z.yaml", "{{ $_ := set .Values `drawn` (printf `x%s` (randAlphaNum 15)) }}");
    space.write("app/templates/NOTES.txt", "Log in as admin with {{ .Values.drawn }} or {{ upper .Values.drawn }}.");

    let installed = space.ensure("--output-field copy=ConfigMap/copies:.data.plain").ok().prints("copy = ***");
    let installed = installed.says("Log in as admin with *** or ***.");
    let password = space.values_of("db")["password"].clone();
    let auth = BASE64_STANDARD.encode(format!("app:{password}"));
    let changed = space.ensure("--diff --regenerate --set level=2").ok().prints("+  level: \"2\"");
    let removed = space.deployer("remove app --diff").ok().prints("db.example.com").prints("admin").prints("v1.2.3");
    for outcome in [installed, changed, removed, space.deployer("status app").ok()] {
        outcome.lacks(&password[1..]).lacks(&password.to_uppercase()).lacks(&auth);
    }
    space.helm("get notes app").ok().prints(&password);
}

#[test]
fn errors_of_templates_and_of_their_yaml_show_no_secret() {
    let space = Space::new();
    space.write("values.yaml", format!("login: '{PASSWORD}'"));
    let stored = secret("db", &["login: {{ .Values.login | quote }}"]);
    for command in ["ensure-chart app app -f values.yaml", "template app app -f values.yaml"] {
        space.chart("app", "1.0.0", &[&stored]);
        space.write(
            "app/templates/broken.yaml",
            config_map("a", "\n  a: {{ .Values.login | b64enc }}\n  b: {{ .Values.login }}\n c: ["),
        );
        assert_hidden(space.deployer(command).fails_with("what the template printed")).says("b: ***");
        space.write("app/templates/broken.yaml", "{{ semver .Values.login }}{{ fail .Values.login }}");
        assert_hidden(space.deployer(command).fails_with("broken.yaml"));
        space.write("app/templates/broken.yaml", "{{ fail (printf `bad login %s` .Values.login) }}");
        assert_hidden(space.deployer(command).fails_with("bad login ***"));
    }
    space.write("app/templates/broken.yaml", "{{ fail (printf `drew %s.` (randAlphaNum 20)) }}");
    space.ensure("-f values.yaml").fails_with("drew ***.");
}

/// A stack whose step `db` has the output `password`, and whose step `app` has these keys.
fn stack(space: &Space, app: &str) {
    space.write("db.yaml", secret("db", &[&format!("password: '{PASSWORD}'")]));
    let db = "{name: db, yaml: db.yaml, outputs: {password: 'Secret/db:.data.password'} }";
    let app = app.replace("PASSWORD", "steps.db.outputs.password | b64decode");
    space.write(
        "stack.yaml",
        format!("{{apiVersion: deployer/v1, kind: Stack, name: s, steps: [{db}, {{name: app, {app}}}]}}"),
    );
}

#[test]
fn what_a_stack_computes_from_a_secret_output_is_secret() {
    let space = Space::new();
    let data = "\n  values: {{ toJson .Values | quote }}\n  url: {{ .Values.url | quote }}\n  upper: {{ upper .Values.plain | quote }}";
    space.chart("app", "1.0.0", &[&config_map("app", data)]);
    space.write("app/templates/NOTES.txt", "The password is {{ .Values.plain }}.");
    let keys = |level| {
        format!(
            "chart: app, outputs: {{url: 'ConfigMap/app:.data.url'}}, values: {{level: {level}, plain: '${{{{ PASSWORD }}}}',
             url: 'pg://app:${{{{ PASSWORD | urlencode }}}}@db', encoded: '${{{{ PASSWORD | b64encode }}}}',
             reversed: '${{{{ PASSWORD | reverse }}}}'}}"
        )
    };
    stack(&space, &keys(1));
    assert_hidden(space.deployer("ensure-stack -f stack.yaml").ok()).says("The password is ***.");
    assert_hidden(space.deployer("ensure-stack -f stack.yaml -o json").ok()).prints("pg://app:***@db");
    stack(&space, &keys(2));
    assert_hidden(space.deployer("ensure-stack -f stack.yaml --diff").ok()).prints("pg://app:***@db");
    assert_hidden(space.deployer("status app").ok());
    assert_hidden(space.deployer("remove app --diff").ok());
    space.helm("get values app").ok().prints(PASSWORD);
}

#[test]
fn a_revisions_description_shows_no_secret_output() {
    let space = Space::new();
    let refused = job("migrate", "", "").replace("Never", "'{{ .Values.policy }}'");
    space.chart("app", "1.0.0", &[&refused]);
    stack(&space, "chart: app, values: {policy: '${{ PASSWORD }}'}");
    assert_hidden(space.deployer("ensure-stack -f stack.yaml").fails_with("Unsupported value"));
    assert_hidden(space.helm("history app").ok()).prints("Unsupported value");
    assert_hidden(space.deployer("stack status s -o json").ok());
}
