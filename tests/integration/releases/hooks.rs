//! Hooks run when, and in the order in which, Helm runs them.

use crate::support::fixtures::{config_map, job};
use crate::support::{Space, eventually};

const FAILS: &str = "sandbox.deployer/simulate: fail";

fn hook(name: &str, events: &str, more: &str) -> String {
    config_map(&format!("{name}, annotations: {{helm.sh/hook: '{events}', {more} }} "), "{}")
}

#[test]
fn every_event_runs_its_hooks_as_in_helm() {
    let all = "pre-install,post-install,pre-upgrade,post-upgrade,pre-rollback,post-rollback,pre-delete,post-delete";
    let transient = "helm.sh/hook-delete-policy: hook-succeeded";
    let parts = [
        hook("heavy", all, "helm.sh/hook-weight: '5'"),
        hook("light", all, &format!("helm.sh/hook-weight: '-5', {transient}")),
        hook("b", "pre-install,post-upgrade,pre-delete", transient),
        hook("a", "pre-install,post-rollback", "helm.sh/hook-weight: much"),
        hook("never", "unknown-event", ""),
    ];
    let life = |run: &dyn Fn(&Space, &str), commands: [&str; 4]| {
        let space = Space::new();
        space.chart("app", "1.0.0", &parts.each_ref().map(String::as_str));
        let mut existing = std::collections::HashSet::new();
        let writes = space.writes_during(|| commands.map(|command| run(&space, command)));
        // Helm also deletes what is not there, and creates where we apply.
        let effects = writes.iter().filter(|write| write.contains("configmaps")).filter_map(|write| {
            let (name, deletes) = (write.rsplit('/').next()?.to_owned(), write.starts_with("delete"));
            (if deletes { existing.remove(&name) } else { existing.insert(name.clone()) }).then_some((deletes, name))
        });
        (effects.collect::<Vec<_>>(), space.config_maps())
    };
    let ours = ["ensure-chart app app", "ensure-chart app app --set a=1", "rollback app", "remove app"];
    let helms = ["install app app", "upgrade app app --set a=1", "rollback app", "uninstall app"];
    let ours = life(&|space, command| drop(space.deployer(command).ok()), ours);
    assert_eq!(ours.1, ["a", "heavy"]);
    assert_eq!(ours, life(&|space, command| drop(space.helm(command).ok()), helms));
}

#[test]
fn a_failed_first_install_is_retried_as_an_install() {
    let space = Space::new();
    let chart = |simulate: &str| {
        let hook = job("check", &format!("helm.sh/hook: pre-install, {simulate}"), "");
        space.chart("app", "1.0.0", &[&hook, &config_map("a", "\n  install: '{{ .Release.IsInstall }}'")]);
    };
    chart(FAILS);
    space.deployer("ensure-chart app app").fails_with("the pre-install hook failed").says("Job/");
    assert!(space.config_maps().is_empty());
    space.deployer("ensure-chart app app").fails_with("the pre-install hook failed");
    chart("");
    space.deployer("ensure-chart app app").ok().says("(pre-install)").prints("installed as revision 3");
    assert_eq!(space.get("ConfigMap", "a")["data"]["install"], "true");
    assert_eq!(space.states("app"), ["failed", "failed", "deployed"]);
}

#[test]
fn a_failed_hook_stays_unless_its_policy_says_otherwise() {
    let space = Space::new();
    for (policy, stays) in [("hook-succeeded", true), ("hook-failed", false)] {
        let annotations = format!("helm.sh/hook: post-install, helm.sh/hook-delete-policy: {policy}, {FAILS}");
        space.chart("app", "1.0.0", &[&job("check", &annotations, "")]);
        space.deployer("ensure-chart app app").fails_with("hook failed");
        assert_eq!(space.exists("Job", "check"), stays);
    }
    space.deployer("ensure-chart app app --no-hooks").ok().lacks("hook");
}

#[test]
fn a_failed_test_is_an_error_and_leaves_the_release_deployed() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&job("probe", &format!("helm.sh/hook: test, {FAILS}"), ""), &config_map("a", "{}")]);
    space.deployer("ensure-chart app app").ok().lacks("probe");
    space.deployer("test app").fails_with("the test hook failed");
    space.helm("status app").ok().prints("STATUS: deployed").prints("Failed");
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
}

#[test]
fn a_hook_deletes_no_data_that_was_there_before() {
    let space = Space::new();
    let claim = |name: &str, policy: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}, annotations: {{
                helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: {policy} }} }},
              spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}} }} }} }}\n"
        )
    };
    space.chart("app", "1.0.0", &[&claim("data", "before-hook-creation"), &claim("scratch", "hook-succeeded")]);
    let uid = || space.get("pvc", "data")["metadata"]["uid"].clone();
    let deploy = |flags: &str| {
        let outcome = space.deployer(format!("ensure-chart app app --new-revision {flags}")).ok();
        eventually("the claim that the run made is gone", || !space.exists("pvc", "scratch"));
        outcome
    };
    deploy("");
    let first = uid();
    deploy("").says("is not deleted: it holds data");
    assert_eq!(uid(), first);
    deploy("--delete-data");
    assert_ne!(uid(), first);
}

#[test]
fn a_dry_run_validates_hooks() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&job("check", "helm.sh/hook: post-install", "colour: red")]);
    space.deployer("ensure-chart app app --dry-run").fails_with("spec.colour").says("post-install hook");
}

#[test]
fn only_what_has_changed_during_the_hooks_is_read_again() {
    let space = std::sync::Arc::new(Space::new());
    let [quiet, edited, deleted] = ["quiet", "edited", "deleted"].map(|name| config_map(name, "{mode: safe}"));
    space.chart("app", "1.0.0", &[&hook("early", "pre-upgrade", ""), &quiet, &edited, &deleted]);
    space.deployer("ensure-chart app app").ok();

    let (proxy, other) = (space.proxy(), space.clone());
    // The writes are the lock, the new record and the hook.
    proxy.after_write(3, move || {
        other.patch("ConfigMap", "edited", serde_json::json!({"data": {"mode": "reckless"}}));
        other.delete("ConfigMap", "deleted");
    });
    let upgrade = || space.deployer("ensure-chart app app --new-revision").kubeconfig(proxy.kubeconfig()).ok();
    let requests = Vec::from_iter(space.requests_during(upgrade).iter().map(ToString::to_string));
    for (name, reads) in [("quiet", 1), ("edited", 2), ("deleted", 2)] {
        assert_eq!(space.get("ConfigMap", name)["data"]["mode"], "safe");
        let read = format!("get configmaps {}/{name}", space.namespace());
        assert_eq!(requests.iter().filter(|request| **request == read).count(), reads, "{requests:#?}");
    }
}
