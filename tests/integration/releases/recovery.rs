//! Releases that failed, or that Helm left half done.

use serde_json::json;

use crate::support::fixtures::{config_map, deployment, job};
use crate::support::{Space, eventually};

const REFUSED: &str = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 0}]} }\n";

#[test]
fn a_failed_upgrade_leaves_no_orphan_once_any_version_succeeds() {
    let space = Space::new();
    space.chart("one", "1.0.0", &[&config_map("a", "{k: one}")]);
    space.chart("two", "2.0.0", &[&config_map("a", "{k: two}"), &config_map("new", "{}"), REFUSED]);
    space.deployer("ensure-chart app one").ok();
    for _ in 0..3 {
        space.deployer("ensure-chart app two --history-max 1").fails_with("Service/");
    }
    space.deployer("ensure-chart app one").ok().prints("1 configured, 1 deleted");
    assert_eq!(space.config_maps(), ["a"]);
}

#[test]
fn rollback_on_failure_restores_the_last_revision() {
    let space = Space::new();
    let stuck = deployment("web", "", "").replacen(
        "{name: web}",
        "{name: web, annotations: {sandbox.deployer/simulate: fail} }",
        1,
    );
    space.chart("one", "1.0.0", &[&config_map("a", "{k: one}")]);
    space.chart("two", "2.0.0", &[&config_map("a", "{k: two}"), &stuck]);
    space.deployer("ensure-chart app one").ok();
    space.deployer("ensure-chart app two --atomic").fails_with("rolled back to revision 1");
    assert_eq!(space.get("ConfigMap", "a")["data"]["k"], "one");
    assert!(!space.exists("Deployment", "web"));
    assert_eq!(space.states("app"), ["superseded", "failed", "deployed"]);
}

#[test]
fn undoing_a_first_install_never_deletes_what_it_adopted() {
    let space = Space::new();
    space.apply(config_map("theirs", "{}"));
    space.chart("app", "1.0.0", &[&config_map("theirs", "{}"), &config_map("ours", "{}"), REFUSED]);
    space.deployer("ensure-chart app app --adopt --rollback-on-failure").fails_with("removed again");
    assert_eq!(space.config_maps(), ["theirs"]);
    assert!(space.states("app").is_empty());
}

#[test]
fn install_only_leaves_a_deployed_release_alone_and_refuses_a_failed_one() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "{k: v}")]);
    space.deployer("ensure-chart app app --install-only").ok().prints("installed");
    space.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    space.assert_no_writes(|| space.deployer("ensure-chart app ./absent --install-only").ok());
    let asking = "ensure-chart app ./absent --install-only --wait --output-field k=ConfigMap/a:.data.k";
    space.assert_no_writes(|| space.deployer(asking).ok().prints("k = edited"));
    space.chart("app", "2.0.0", &[REFUSED]);
    space.deployer("ensure-chart app app").fails_with("Service/");
    space.deployer("ensure-chart app app --install-only").fails_with("is failed: Upgrade failed");
}

#[test]
fn a_release_that_helm_left_pending_needs_recover() {
    let space = Space::new();
    let hook = job("slow", "helm.sh/hook: post-install, sandbox.deployer/simulate: hold", "");
    space.chart("one", "1.0.0", &[&config_map("old", "{}"), &hook]);
    space.chart("two", "2.0.0", &[&config_map("new", "{}")]);
    let helm = space.helm("install app one").spawn();
    eventually("Helm runs its hook", || space.exists("Job", "slow"));
    helm.kill();
    space.assert_no_writes(|| space.deployer("ensure-chart app two").fails_with("--recover"));
    space.deployer("ensure-chart app two --recover").ok();
    assert_eq!(
        (space.config_maps(), space.states("app")),
        (vec!["new".into()], vec!["failed".into(), "deployed".into()])
    );
}

#[test]
fn a_job_that_failed_its_release_runs_again() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&job("migrate", "sandbox.deployer/simulate: fail", "")]);
    space.deployer("ensure-chart app app --wait").fails_with("Job/");
    let first = space.get("Job", "migrate")["metadata"]["uid"].clone();
    space.deployer("ensure-chart app app --wait").fails_with("Job/").prints("as it had failed");
    assert_ne!(space.get("Job", "migrate")["metadata"]["uid"], first);
}

#[test]
fn a_reinstall_deletes_nothing_for_an_invalid_object() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&deployment("web", "", "replicas: {{ .Values.replicas }}")]);
    space.deployer("ensure-chart app app --set replicas=1").ok();
    let reinstall = space.deployer("ensure-chart app app --set replicas=-1 --reinstall");
    space.assert_no_writes(|| reinstall.fails_with("spec.replicas"));
}
