//! A release reads its objects with few requests, and still finds those that a list misses.

use serde_json::json;

use crate::support::{Cmd, Space};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Four ConfigMaps that share one label which stays, and one which changes with `version`.
fn ensure(space: &Space, version: &str) -> Cmd {
    let object = |name| {
        let metadata = json!({"name": name, "labels": {"app": "shop", "version": version}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": "value"}}).to_string()
    };
    space.write("objects.yaml", NAMES.map(object).join("\n---\n"));
    space.deployer("ensure-yaml --name shop -f objects.yaml")
}

fn reads_of_config_maps(space: &Space, command: Cmd) -> Vec<String> {
    let requests = space.requests_during(|| command.ok());
    let reads = requests.into_iter().filter(|it| it.resource == "configmaps" && it.verb != "patch");
    let mut reads = Vec::from_iter(reads.map(|it| format!("{} {}", it.verb, it.name).trim().to_owned()));
    reads.sort();
    reads
}

#[test]
fn recorded_objects_take_one_list_even_in_a_crowded_namespace() {
    let space = Space::new();
    for number in 0..20 {
        space.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("0-{number}")}}));
    }
    ensure(&space, "one").ok();
    assert_eq!(reads_of_config_maps(&space, ensure(&space, "one")), ["list"]);
    assert_eq!(reads_of_config_maps(&space, ensure(&space, "two")), ["list"]);
}

#[test]
fn an_object_that_lost_its_label_is_repaired_and_not_taken_for_absent() {
    let space = Space::new();
    ensure(&space, "one").ok();
    space.patch("ConfigMap", "b", json!({"metadata": {"labels": {"app": null}}}));
    space.delete("ConfigMap", "c");

    let report = ensure(&space, "one").args("-o json").ok().json();
    let actions = Vec::from_iter(report["objects"].as_array().unwrap().iter().map(|it| it["action"].as_str().unwrap()));
    assert_eq!(actions, ["unchanged", "configured", "created", "unchanged"]);
    assert_eq!(space.get("ConfigMap", "b")["metadata"]["labels"]["app"], "shop");
}

#[test]
fn a_user_who_may_not_list_the_objects_gets_each() {
    let space = Space::new();
    let rule = |resource, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    let rules = [rule("secrets", &["*"]), rule("configmaps", &["get", "create", "patch"])];
    let metadata = json!({"name": space.namespace()});
    space.apply(
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
    );
    let user = space.with_role(space.namespace());
    ensure(&user, "one").ok();
    assert_eq!(reads_of_config_maps(&user, ensure(&user, "one")), ["get a", "get b", "get c", "get d", "list"]);
}

#[test]
fn the_log_of_requests_hides_a_secret_in_a_selector() {
    let space = Space::new();
    let object = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    space.write("objects.yaml", NAMES.map(object).join("\n---\n"));
    let step = json!({"name": "shop", "yaml": "objects.yaml", "labels": {"owner": "${{ vars.owner }}"}});
    let stack = json!({
        "apiVersion": "deployer/v1", "kind": "Stack", "name": "shop",
        "vars": {"owner": ""}, "secretVars": ["owner"], "steps": [step],
    });
    space.write("stack.yaml", stack.to_string());
    let ensure = || space.deployer("-v ensure-stack -f stack.yaml --var owner=x7Tq92mZ").ok();
    ensure();
    ensure().says("labelSelector=owner=").lacks("x7Tq92mZ");
}
