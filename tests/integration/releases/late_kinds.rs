//! An object may be of a kind that an earlier hook brings.

use serde_json::json;

use crate::support::fixtures::job;
use crate::support::{Space, eventually};

#[test]
fn hooks_and_objects_may_be_of_a_kind_that_a_job_applies() {
    let space = Space::new();
    let applier =
        job("crds", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-1', sandbox.deployer/simulate: hold", "");
    let hook =
        |name: &str, event: &str| space.widget("v1", &format!("{name}, annotations: {{helm.sh/hook: {event}}} "), "{}");
    let widgets = hook("before", "pre-install") + &space.widget("v1", "main", "{}") + &hook("after", "post-install");
    space.chart("app", "1.0.0", &[&applier, &widgets]);
    space.assert_no_writes(|| {
        space.deployer("ensure-chart app app --dry-run").ok().prints("has to install its CRD first")
    });
    space.assert_no_writes(|| space.deployer("ensure-chart app app --no-hooks").fails_with("does not serve the kind"));

    let install = space.deployer("ensure-chart app app").spawn();
    eventually("the Job runs", || space.exists("Job", "crds"));
    space.apply(space.widget_definition(&["v1"]));
    space.patch("Job", "crds", json!({"metadata": {"annotations": {"sandbox.deployer/simulate": null}}}));
    install.wait().ok();
    assert_eq!(space.names(&space.widgets()), ["after", "before", "main"]);
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
}

#[test]
fn an_object_whose_new_version_a_job_brings_is_not_pruned() {
    let space = Space::new();
    space.apply(space.widget_definition(&["v1"]));
    space.list(&space.widgets());
    space.chart("app", "1.0.0", &[&space.widget("v1", "main", "{}")]);
    space.deployer("ensure-chart app app").ok();
    let uid = space.get(&space.widgets(), "main")["metadata"]["uid"].clone();

    let applier = job("crds", "helm.sh/hook: pre-upgrade, sandbox.deployer/simulate: hold", "");
    space.chart("app", "2.0.0", &[&applier, &space.widget("v2", "main", "{size: 2}")]);
    let upgrade = space.deployer("ensure-chart app app").spawn();
    eventually("the Job runs", || space.exists("Job", "crds"));
    space.apply(space.widget_definition(&["v1", "v2"]));
    space.patch("Job", "crds", json!({"metadata": {"annotations": {"sandbox.deployer/simulate": null}}}));
    upgrade.wait().ok().prints("1 configured");
    assert_eq!(space.get(&space.widgets(), "main")["metadata"]["uid"], uid);
}

#[test]
fn a_kind_that_nothing_before_it_could_bring_is_refused_at_the_start() {
    let space = Space::new();
    let late_job = job("late", "helm.sh/hook: post-install", "");
    space.chart("app", "1.0.0", &[&late_job, &space.widget("v1", "main", "{}")]);
    space.assert_no_writes(|| space.deployer("ensure-chart app app").fails_with("does not serve the kind Widget"));
}
