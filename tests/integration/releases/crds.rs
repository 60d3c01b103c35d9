//! Definitions are upgraded, but never to anybody's loss.

use serde_json::Value;

use crate::support::Space;
use crate::support::fixtures::config_map;

fn chart(space: &Space, version: &str, served: &[&str]) {
    space.chart("app", version, &[&config_map("'{{ .Release.Name }}'", "{}")]);
    space.write("app/crds/widgets.yaml", space.widget_definition(served));
}

fn served(space: &Space) -> Vec<Value> {
    let definition = space.get("CustomResourceDefinition", &space.widgets());
    definition["spec"]["versions"].as_array().unwrap().iter().map(|version| version["name"].clone()).collect()
}

#[test]
fn the_policy_says_whether_they_are_written() {
    let space = Space::new();
    chart(&space, "1.0.0", &["v1"]);
    space.deployer("ensure-chart app app --crds skip").ok().lacks("CustomResourceDefinition");
    space.deployer("ensure-chart app app --crds create").ok();
    chart(&space, "2.0.0", &["v1", "v2"]);
    space.deployer("ensure-chart app app --crds create").ok();
    assert_eq!(served(&space), ["v1"]);
    space.deployer("ensure-chart app app").ok();
    assert_eq!(served(&space), ["v1", "v2"]);
    space.deployer("remove app --delete-data").ok().prints("2 deleted");
}

#[test]
fn a_patch_layer_reaches_them_and_may_match_nothing_else() {
    let space = Space::new();
    chart(&space, "1.0.0", &["v1"]);
    for (layer, label) in
        [("labels: {a: all}", "all"), ("{target: {kind: CustomResourceDefinition}, labels: {a: own}}", "own")]
    {
        space.write("layer.yaml", layer);
        space.deployer("ensure-chart app app --patch layer.yaml").ok();
        assert_eq!(space.get("CustomResourceDefinition", &space.widgets())["metadata"]["labels"]["a"], label);
        space.assert_no_writes(|| space.deployer("ensure-chart app app --patch layer.yaml").ok());
    }
}

#[test]
fn they_never_go_back_and_another_releases_are_left_alone() {
    let space = Space::new();
    chart(&space, "1.0.0", &["v1"]);
    space.deployer("ensure-chart app app").ok();
    chart(&space, "2.0.0", &["v2", "v1"]);
    space.deployer("ensure-chart app app").ok();
    space.deployer("rollback app").ok();
    chart(&space, "1.0.0", &["v1"]);
    space.deployer("ensure-chart app app").ok().says("the newer version 2.0.0");
    chart(&space, "3.0.0", &["v3", "v1"]);
    space.deployer("ensure-chart other app").ok().says("left alone").says("/app installed it");
    space.deployer("remove other --delete-data").ok();
    assert_eq!(served(&space), ["v2", "v1"]);
}

#[test]
fn a_version_that_is_still_stored_stays() {
    let space = Space::new();
    chart(&space, "1.0.0", &["v1"]);
    space.deployer("ensure-chart app app").ok();
    chart(&space, "2.0.0", &["v2"]);
    space.deployer("ensure-chart app app").ok().says("version v1 stays");
    assert_eq!(served(&space), ["v2", "v1"]);
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
}

#[test]
fn a_definition_and_its_objects_may_sit_together_and_change_version() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&space.widget("v1", "w", "{a: 1}"), &space.widget_definition(&["v1"])]);
    space.deployer("ensure-chart app app").ok();
    let uid = space.get(&space.widgets(), "w")["metadata"]["uid"].clone();
    space.chart("app", "2.0.0", &[&space.widget("v2", "w", "{a: 2}"), &space.widget_definition(&["v1", "v2"])]);
    space.assert_no_writes(|| space.deployer("ensure-chart app app --dry-run").ok().prints("2 configured"));
    space.deployer("ensure-chart app app").ok().prints("2 configured");
    assert_eq!(space.get(&space.widgets(), "w")["metadata"]["uid"], uid);
    space.assert_no_writes(|| space.deployer("ensure-chart app app").ok());
}

#[test]
fn the_old_revision_may_name_an_api_that_is_no_longer_served() {
    let space = Space::new();
    let define = |versions: &[&str]| space.deployer("ensure-yaml -f -").stdin(space.widget_definition(versions)).ok();
    define(&["v1beta1", "v1"]);
    space.chart("app", "1.0.0", &[&space.widget("v1beta1", "stays", "{}"), &space.widget("v1beta1", "goes", "{}")]);
    space.deployer("ensure-chart app app").ok();
    define(&["v1"]);
    space.chart("app", "2.0.0", &[&space.widget("v1", "stays", "{}")]);
    space.deployer("ensure-chart app app").ok().prints("1 deleted");
    assert_eq!(space.names(&space.widgets()), ["stays"]);
}

#[test]
fn a_definition_whose_kind_is_taken_fails_with_the_reason() {
    let space = Space::new();
    let ensure = |definition: String| space.deployer("ensure-yaml -f -").stdin(definition);
    ensure(space.widget_definition(&["v1"])).ok();
    ensure(space.widget_definition(&["v1"]).replace("widgets", "gadgets"))
        .fails_with("did not accept the names of this CRD");
}
