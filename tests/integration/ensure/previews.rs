//! `--dry-run`, `--diff` and `--check`.

use crate::support::Space;
use crate::support::fixtures::{config_map, deployment, job};

#[test]
fn a_first_install_is_previewed_before_its_namespace_and_definitions_exist() {
    let space = Space::new();
    let hook = job("hook", "helm.sh/hook: pre-install", "");
    space.chart("app", "1.0.0", &[&deployment("web", "", ""), &space.widget("v1", "w", "{}"), &hook]);
    space.write("app/crds/widgets.yaml", space.widget_definition(&["v1"]));
    let command = format!("ensure-chart app app -n {}-new --create-namespace --dry-run", space.namespace());
    let outcome = space.assert_no_writes(|| space.deployer(&command).ok());
    outcome.prints("would be installed as revision 1: 4 created").says("(pre-install)");

    space.chart("app", "1.0.0", &[&deployment("web", "", "replicas: -1")]);
    space.assert_no_writes(|| space.deployer(&command).fails_with("spec.replicas"));
}

#[test]
fn a_diff_shows_only_what_changes_and_no_secret() {
    let space = Space::new();
    let secret = |value: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{same: abc, password: {value}}}}}\n"
        )
    };
    space.write("app.yaml", deployment("web", "", "replicas: 1") + &secret("hunter2") + &config_map("old", "{k: v}"));
    space.deployer("ensure-yaml -f app.yaml --name app").ok();
    space.write("app.yaml", deployment("web", "", "replicas: 2") + &secret("swordfish"));

    let diff = space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml --name app --diff").ok());
    let diff = diff.prints("-  replicas: 1\n+  replicas: 2\n").prints("+  password: '*** (after)'").prints("-  k: v");
    for hidden in ["hunter2", "swordfish", "c3dvcmRmaXNo", "resourceVersion", "managedFields", "generation", "\x1b"] {
        assert!(!diff.stdout.contains(hidden), "{diff}");
    }
    let coloured = space.deployer("ensure-yaml -f app.yaml --name app --diff").env("CLICOLOR_FORCE", "1").ok();
    coloured.prints("\x1b[32m+  replicas: 2");
}

#[test]
fn check_exits_with_3_if_anything_would_change() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "{}")]);
    let check = || space.assert_no_writes(|| space.deployer("ensure-chart app app --check").run());
    check().exits_with(3);
    space.deployer("ensure-chart app app").ok();
    check().ok();
    space.assert_no_writes(|| space.deployer("remove app --dry-run").ok().prints("would be removed: 1 deleted"));
    space.delete("ConfigMap", "a");
    check().exits_with(3).prints("stays at revision 1: 1 created");
}
