//! Where the records are, and what a role must allow for them.

use crate::support::Space;
use crate::support::fixtures::{config_map, deployment};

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
