//! A hint names an option in the form in which its reader would give it.

use deployer::{Deployer, Yaml};

use super::*;
use crate::support::block_on;

fn frozen(value: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: frozen}}, immutable: true, data: {{k: {value}}}}}")
}

#[test]
fn an_option_is_a_method_in_rust_and_a_flag_on_the_command_line() {
    let space = Space::new();
    space.deployer("ensure-yaml -f -").stdin(frozen("old")).ok();
    let error = block_on(async {
        let deployer = Deployer::from_kubeconfig(&space.kubeconfig_text()).await.unwrap();
        deployer.ensure_yaml(Yaml::new(frozen("new"))).await.unwrap_err()
    });
    assert_eq!(error.options(), ["recreate"]);
    assert!(error.hint().unwrap().contains("use `recreate` to"), "{error}");

    let failure = space.deployer("ensure-yaml -f - -o json").stdin(frozen("new")).fails_with("use --recreate to");
    assert!(failure.json()["error"]["hint"].as_str().unwrap().contains("use --recreate to"));
}

#[test]
fn an_option_is_a_key_where_the_stack_has_no_flag_for_it() {
    let space = Space::new();
    write_steps(&space, &[format!("- {{name: app, yaml: {}}}\n", frozen("old"))]);
    ensure(&space, "").ok();
    write_steps(&space, &[format!("- {{name: app, yaml: {}}}\n", frozen("new"))]);
    let report = ensure(&space, "-o json").fails_with("use `recreate` on the step").lacks("--recreate").json();
    assert!(report["steps"][0]["error"]["hint"].as_str().unwrap().contains("`recreate` on the step"));
}
