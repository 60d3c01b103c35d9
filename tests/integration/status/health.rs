//! Readiness and drift in `status`.

use serde_json::{Value, json};

use crate::support::fixtures::{config_map, deployment};
use crate::support::{Space, repo};

/// The drifted fields of the release `app`, each as its path and its manager.
fn drifted_fields(space: &Space) -> Value {
    let status = space.deployer("status app -o json").ok().json();
    let fields = status["drift"].as_array().unwrap().iter().flat_map(|object| object["fields"].as_array().unwrap());
    fields.map(|field| json!([field["path"], field["manager"]])).collect()
}

#[test]
fn a_deployed_release_whose_pods_are_not_ready_says_so_with_the_cause() {
    let space = Space::new();
    let hold = "annotations: {sandbox.deployer/simulate: hold}";
    space.write(
        "app.yaml",
        deployment("web", "", "replicas: 4").replace("{name: web}", &format!("{{name: web, {hold}}}")),
    );
    space.deployer("ensure-yaml -f app.yaml --name app").ok();
    space.patch_status("Deployment", "web", json!({"observedGeneration": 1, "replicas": 4, "updatedReplicas": 4}));
    space.apply(format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web-1, labels: {{app: web}}, {hold}}},
          spec: {{containers: [{{name: app, image: registry.example/app}}]}}}}"
    ));
    let waiting = json!([{"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]);
    space.patch_status("Pod", "web-1", json!({"phase": "Pending", "containerStatuses": waiting}));

    let shown = space.assert_no_writes(|| space.deployer("status app").ok());
    shown
        .prints("deployed, but not ready")
        .prints("/web: 0 of 4 pods ready")
        .prints("pod web-1: container app: ImagePullBackOff");
    let status = space.deployer("status app --check -o json").run().exits_with(3).json();
    assert_eq!((&status["status"], &status["healthy"]), (&json!("deployed"), &json!(false)));
    assert_eq!(status["notReady"][0]["reason"], "0 of 4 pods ready");

    let conditions = json!([
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ]);
    space.patch_status(
        "Deployment",
        "web",
        json!({"readyReplicas": 4, "availableReplicas": 4, "conditions": conditions}),
    );
    space.deployer("status app --check").ok().prints("Ready        yes");
}

#[test]
fn ready_means_what_the_run_was_told_to_wait_for() {
    let space = Space::new();
    space.write("app.yaml", config_map("a", "{k: v}"));
    let mut run =
        space.deployer("ensure-yaml -f app.yaml --name app --wait-for ConfigMap/a:jsonpath={.data.go}=now").spawn();
    run.wait_for("waiting");
    space.patch("ConfigMap", "a", json!({"data": {"go": "now"}}));
    run.wait().ok();
    space.deployer("status app --check").ok();
    space.patch("ConfigMap", "a", json!({"data": {"go": "later"}}));
    space.deployer("status app --check").run().exits_with(3).prints(r#"is "later", not "now""#);
}

#[test]
fn drift_names_each_field_and_who_changed_it() {
    let space = Space::new();
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {p: hunter2}}\n";
    let web = deployment("web", "args: [a], env: [{name: A, value: a}]", "replicas: 2");
    space.write("app.yaml", web + &config_map("a", "{kept: x, lost: x}") + secret);
    space.deployer("ensure-yaml -f app.yaml --name app --wait").ok();
    space.kubectl("scale deployment/web --replicas 3").ok();
    space.kubectl("set image deployment/web app=registry.example/other").ok();
    let more_args = r#"[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "b"}]"#;
    space.kubectl(["patch", "deployment/web", "--type", "json", "-p", more_args]).ok();
    space.patch("ConfigMap", "a", json!({"data": {"lost": null, "theirs": "x"}}));
    space.patch("Secret", "s", json!({"stringData": {"p": "swordfish"}}));

    let mut found = drifted_fields(&space).as_array().unwrap().clone();
    found.sort_by_key(ToString::to_string);
    let expected = json!([
        ["data.lost", null],
        ["data.p", "by-hand"],
        ["spec.replicas", "kubectl"],
        ["spec.template.spec.containers[name=app].args[1]", "kubectl-patch"],
        ["spec.template.spec.containers[name=app].image", "kubectl-set"],
    ]);
    assert_eq!(json!(found), expected);
    let shown = space.deployer("status app --check").run().exits_with(3).lacks("swordfish").lacks("c3dvcmRmaXNo");
    shown.prints("data.lost was removed\n").prints("image was changed by kubectl-set at 20");
}

#[test]
fn status_and_a_check_agree_and_a_change_of_ownership_alone_is_no_drift() {
    let space = Space::new();
    space.write("app.yaml", config_map("a", "{k: v}"));
    let ensure = |flags: &str| space.deployer(format!("ensure-yaml -f app.yaml --name app {flags}"));
    let both_exit_with = |flags: &str, code| {
        ensure(flags).arg("--check").run().exits_with(code);
        space.deployer("status app --check").run().exits_with(code);
    };
    ensure("").ok();
    space.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    both_exit_with("", 3);
    space.patch("ConfigMap", "a", json!({"data": {"k": "v"}}));
    both_exit_with("", 0);
    assert_eq!(ensure("-o json").ok().json()["changed"], false);
    space.assert_no_writes(|| ensure("").ok());

    // The option makes no revision, and the status has to learn of it all the same.
    space.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    ensure("--ignore-field ConfigMap:data.k").ok().prints("stays at revision 1");
    both_exit_with("--ignore-field ConfigMap:data.k", 0);
    space.assert_no_writes(|| ensure("--ignore-field ConfigMap:data.k").ok());
}

#[test]
fn what_either_helm_has_installed_has_not_drifted() {
    for helm in [Space::helm as fn(&Space, String) -> _, Space::helm3] {
        let space = Space::new();
        helm(&space, format!("install app {} --skip-crds", repo("charts/guestbook").display())).ok();
        assert_eq!(space.deployer("status app -o json").ok().json()["drift"], json!([]));
    }
}

#[test]
fn a_user_who_may_only_read_sees_the_drift_too() {
    let space = Space::new();
    space.write("app.yaml", config_map("a", "{k: v, same: v}"));
    space.deployer("ensure-yaml -f app.yaml --name app").env("HELM_DRIVER", "configmap").ok();
    let viewer = space.with_role("view");
    let status = || viewer.deployer("status app --check").env("HELM_DRIVER", "configmap").run();
    space.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    status().exits_with(3).prints("data.k was changed by by-hand").lacks("same");
    space.patch("ConfigMap", "a", json!({"data": {"k": "v"}}));
    status().ok();
}

#[test]
fn a_definition_is_no_drift_and_an_object_whose_kind_is_gone_is_not_ready() {
    let space = Space::new();
    space.write("app.yaml", space.widget_definition(&["v1"]) + &space.widget("v1", "w", "{size: 1}"));
    space.deployer("ensure-yaml -f app.yaml --name app --wait").ok();
    space.deployer("status app --check").ok();
    space.kubectl(format!("delete crd {}", space.widgets())).ok();
    space.deployer("status app --check").run().exits_with(3).prints("example.com is missing").prints("Widget/");
}
