//! Where the records are, and what a role must allow for them.

use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Cmd, Space};

fn in_config_maps(command: Cmd) -> Cmd {
    command.env("HELM_DRIVER", "configmap")
}

#[test]
fn helm_and_we_take_turns_on_records_in_config_maps() {
    let space = Space::new();
    let hook = job("first", "helm.sh/hook: pre-install", "");
    space.chart("app", "1.0.0", &[&config_map("a", "\n  k: '{{ .Values.k }}'"), &hook]);
    in_config_maps(space.helm3("install app app --set k=one")).ok();
    for command in ["ensure-chart app app --set k=two", "ensure-chart app app --set k=two --adopt", "remove app"] {
        space.assert_no_writes(|| space.deployer(command).fails_with("HELM_DRIVER=configmap"));
    }

    let ensure = || in_config_maps(space.deployer("ensure-chart app app --set k=two")).ok();
    ensure().prints("upgraded").lacks("pre-install");
    space.assert_no_writes(ensure);
    in_config_maps(space.deployer("list")).ok().prints("app-1.0.0");
    in_config_maps(space.helm("get values app")).ok().prints("k: two");
    in_config_maps(space.helm("upgrade app app --set k=three")).ok();
    in_config_maps(space.deployer("rollback app")).ok();
    assert_eq!(space.get("ConfigMap", "a")["data"]["k"], "two");
    in_config_maps(space.deployer("remove app")).ok();
    assert!(space.config_maps().is_empty() && space.names("Secret").is_empty());
}

#[test]
fn a_driver_that_we_lack_is_refused() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "{}")]);
    for driver in ["sql", "memory"] {
        let install = space.deployer("ensure-chart app app").env("HELM_DRIVER", driver);
        space.assert_no_writes(|| install.fails_with("HELM_DRIVER").says(driver));
    }
}

#[test]
fn objects_whose_records_we_cannot_see_are_not_installed_over() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&deployment("web", "", "")]);
    space.helm("install app app").ok();
    // This is all that the cluster shows of a release in Helm's SQL driver.
    space.delete("Secret", "sh.helm.release.v1.app.v1");
    space.assert_no_writes(|| space.deployer("ensure-chart app app").fails_with("whose records are not"));
    space.deployer("ensure-chart app app --adopt").ok();
}

#[test]
fn a_role_that_may_not_patch_secrets_is_enough() {
    let space = Space::new();
    let role = format!("{}-updater", space.namespace());
    space.apply(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {role}}}, rules: [
          {{apiGroups: [''], resources: [secrets], verbs: [get, list, create, update, delete]}},
          {{apiGroups: [''], resources: [configmaps], verbs: ['*']}}]}}"
    ));
    let space = space.with_role(&role);
    space.chart("app", "1.0.0", &[&config_map("a", "\n  k: '{{ .Values.k }}'")]);
    space.helm("install app app --set k=one").ok();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| space.deployer("ensure-chart app app --set k=two").ok());
        }
    });
    space.deployer("rollback app").ok().lacks("delayed");
    assert_eq!(space.states("app"), ["superseded", "superseded", "deployed"]);
    space.deployer("remove app").ok();
    space.deployer("ensure-chart app app").ok();
    assert_eq!(space.states("app"), ["deployed"]);
}
