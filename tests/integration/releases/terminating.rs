//! Objects in a namespace that is being deleted are as good as gone, however well they match.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::config_map;

/// Installs with `command`, has the namespace deleted, and runs it again while a finalizer holds the deletion up.
fn is_installed_anew(command: &str, input: impl Fn(&Space) -> String) {
    let outer = Space::new();
    let space = outer.in_namespace(&format!("{}-doomed", outer.namespace()));
    space.chart("app", "1.0.0", &[&config_map("a", "{k: v}"), &input(&space)]);
    space.deployer(command).ok();
    space.apply(config_map("brake, finalizers: [example.com/brake]", "{}"));
    let before = space.get("ConfigMap", "a")["metadata"]["uid"].clone();
    space.delete("Namespace", space.namespace());

    space.assert_no_writes(|| space.deployer(command).arg("--dry-run").ok().prints("created").lacks("unchanged"));
    if let Some(refused) = command.strip_suffix("--create-namespace") {
        space.deployer(refused).fails_with("is being deleted");
    }
    let mut run = space.deployer(command).spawn();
    run.wait_for("waiting");
    space.patch("ConfigMap", "brake", json!({"metadata": {"finalizers": null}}));
    run.wait().ok();
    assert_ne!(space.get("ConfigMap", "a")["metadata"]["uid"], before);
    space.assert_no_writes(|| space.deployer(command).ok());
}

fn own_namespace(space: &Space) -> String {
    format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {}}} }}\n", space.namespace())
}

#[test]
fn install_only_installs_anew_over_what_was_outside_the_namespace() {
    // What is outside the namespace stays, with the marks of a release that no longer has records.
    let role = |space: &Space| {
        let metadata = format!("{{name: {}}}", space.namespace());
        format!("---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {metadata} }}\n")
    };
    let outer = Space::new();
    let space = outer.in_namespace(&format!("{}-gone", outer.namespace()));
    space.chart("app", "1.0.0", &[&role(&space)]);
    space.deployer("ensure-chart app app --create-namespace").ok();
    space.delete("Namespace", space.namespace());
    space.deployer("ensure-chart app app --create-namespace --install-only").ok().prints("installed as revision 1");
}

#[test]
fn a_chart_is_installed_anew() {
    is_installed_anew("ensure-chart app app --create-namespace", |_| String::new());
}

#[test]
fn a_chart_that_holds_its_namespace_is_installed_anew() {
    is_installed_anew("ensure-chart app app", own_namespace);
}

#[test]
fn plain_yaml_is_installed_anew() {
    is_installed_anew("ensure-yaml -f app/templates --create-namespace", |_| String::new());
}

#[test]
fn plain_yaml_that_holds_its_namespace_is_installed_anew() {
    is_installed_anew("ensure-yaml -f app/templates", own_namespace);
}

#[test]
fn plain_yaml_that_is_read_by_a_list_is_installed_anew() {
    is_installed_anew("ensure-yaml -f app/templates", |space| {
        let many: String = (0..10).map(|number| config_map(&format!("many-{number}"), "{k: v}")).collect();
        many + &own_namespace(space)
    });
}
