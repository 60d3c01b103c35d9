//! Custom resources whose controller has yet to report.

use serde_json::{Value, json};

use super::ensure;
use crate::support::Space;

const READY: &str = r#".status.conditions[?(@.type=="Ready")].status"#;

/// The definition of `Widget` with a status and one column, and a widget.
fn widget_with_column(space: &Space, column: Value) -> [Value; 2] {
    let mut definition: Value = serde_yaml::from_str(&space.widget_definition(&["v1"])).unwrap();
    let version = &mut definition["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = true.into();
    version["subresources"] = json!({"status": {}});
    version["additionalPrinterColumns"] = json!([column]);
    [definition, serde_yaml::from_str(&space.widget("v1", "w", "{}")).unwrap()]
}

fn report(space: &Space, condition: &str) {
    space.patch_status(&space.widgets(), "w", json!({"conditions": [{"type": condition, "status": "True"}]}));
}

/// A user who may do anything with widgets in the namespace, and may not read their definition.
fn confined(space: &Space) -> Space {
    let rules = json!([{"apiGroups": ["", space.group()], "resources": ["*"], "verbs": ["*"]}]);
    let metadata = json!({"name": space.namespace()});
    space.apply(
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
    );
    space.with_role(space.namespace())
}

#[test]
fn a_kind_with_a_column_for_ready_is_waited_for() {
    let space = Space::new();
    let objects = widget_with_column(&space, json!({"name": "Issued", "type": "string", "jsonPath": READY}));
    let mut first = ensure(&space, &objects).spawn();
    first.wait_for("has not reported whether it is ready");
    first.kill();

    // Another condition is no answer, and neither is a second run.
    report(&space, "Issuing");
    let mut runs = [&space, &confined(&space)].map(|user| {
        let mut run = ensure(user, &objects[1..]).spawn();
        run.wait_for("has not reported whether it is ready");
        run
    });
    assert!(runs.iter_mut().all(|run| run.is_running()));
    report(&space, "Ready");
    runs.into_iter().for_each(|run| drop(run.wait().ok()));

    let requests = space.requests_during(|| ensure(&space, &objects[1..]).ok());
    assert!(!requests.iter().any(|request| request.to_string().contains("customresourcedefinitions")));
}

#[test]
fn a_column_whose_path_is_hidden_asks_only_for_a_status() {
    let space = Space::new();
    let column = json!({"name": "Ready", "type": "string", "description": "Pods", "jsonPath": ".status.pods"});
    let [definition, widget] = widget_with_column(&space, column);
    space.apply(definition);
    space.list(&space.widgets());
    let widget = [widget];
    ensure(&space, &widget).ok();

    let mut run = ensure(&confined(&space), &widget).spawn();
    run.wait_for("has not reported whether it is ready");
    space.patch_status(&space.widgets(), "w", json!({"pods": "1/1"}));
    run.wait().ok();
}

#[test]
fn a_status_that_the_controller_has_emptied_is_an_answer() {
    let space = Space::new();
    let objects = widget_with_column(&space, json!({"name": "Ready", "type": "string", "jsonPath": READY}));
    let mut run = ensure(&space, &objects).spawn();
    run.wait_for("has not reported whether it is ready");
    space.patch_status(&space.widgets(), "w", json!({}));
    run.wait().ok();
}
