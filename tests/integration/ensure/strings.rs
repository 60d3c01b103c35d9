//! A number or a boolean where a string is needed.

use crate::support::Space;
use crate::support::fixtures::{config_map, deployment};

#[test]
fn the_file_and_the_key_are_named_before_any_write() {
    let space = Space::new();
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 918273}}";
    let cases = [
        (config_map("a", "{port: 918273}"), "`data.port` must be a string, not a number"),
        (config_map("a", "{a: 1, debug: yes}"), "`data.debug` must be a string, not a boolean"),
        (config_map("a, labels: {version: 2}", "{}"), "`metadata.labels.version` must be a string"),
        (secret.into(), "`stringData.pin` must be a string"),
        (deployment("a", "env: [{name: A, value: 1}]", ""), "`spec.template.spec.containers[0].env[0].value` must"),
        (deployment("a", "args: [--port, 80]", ""), "`spec.template.spec.containers[0].args[1]` must"),
        (
            deployment("a", "", "").replace("metadata: {labels:", "metadata: {annotations: {scrape: true}, labels:"),
            "`spec.template.metadata.annotations.scrape` must",
        ),
    ];
    space.assert_no_writes(|| {
        for (object, cause) in cases {
            space.chart("app", "1.0.0", &[&config_map("fine", "{}"), &object]);
            for command in ["ensure-yaml -f app/templates/all.yaml", "ensure-chart app ./app"] {
                let outcome = space.deployer(command).fails_with(cause);
                outcome.says("templates/all.yaml").says("quote it").lacks("918273");
            }
            space.deployer("ensure-yaml -f app/templates/all.yaml --render").fails_with(cause);
        }
    });
}

#[test]
fn a_layer_may_mend_it_and_other_numbers_pass() {
    let space = Space::new();
    let policy = "podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [3]}}]}";
    space.write("app.yaml", config_map("a", "{port: 80}") + &crate::support::fixtures::job("a", "", policy));
    space.write("layer.yaml", "{target: {kind: ConfigMap}, merge: {data: {port: '80'}}}");
    space.deployer("ensure-yaml -f app.yaml --patch layer.yaml").ok();
}

#[test]
fn the_servers_refusal_of_any_other_field_is_put_in_the_same_words() {
    let space = Space::new();
    space.write("app.yaml", deployment("a", "workingDir: 7, imagePullPolicy: no", ""));
    let outcome = space.deployer("ensure-yaml -f app.yaml").fails_with("workingDir` must be a string, not a number");
    outcome
        .says("imagePullPolicy` must be a string, not a boolean")
        .says("app.yaml")
        .says("quote it")
        .lacks("Unstructured");
}
