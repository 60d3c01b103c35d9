//! Who owns which field, and what is put back.

use serde_json::json;

use crate::support::Space;
use crate::support::fixtures::{config_map, deployment};

#[test]
fn what_was_edited_or_deleted_by_hand_is_put_back_with_no_new_revision() {
    for flags in ["", "--name app"] {
        let space = Space::new();
        let objects =
            [space.widget_definition(&["v1"]), space.widget("v1", "w", "{size: 1}"), config_map("a", "{k: v}")];
        space.write("app.yaml", objects.concat() + &config_map("b", "{}"));
        let run = || space.deployer(format!("ensure-yaml -f app.yaml {flags}")).ok();
        run();
        space.patch("ConfigMap", "a", json!({"data": {"k": "edited", "theirs": "stays"}}));
        space.patch(&space.widgets(), "w", json!({"spec": {"size": 2}}));
        space.delete("ConfigMap", "b");

        run().prints("/a (took fields from by-hand)").prints("1 created, 2 configured, 1 unchanged");
        assert_eq!(space.get("ConfigMap", "a")["data"], json!({"k": "v", "theirs": "stays"}));
        assert_eq!(space.get(&space.widgets(), "w")["spec"]["size"], 1);
        assert!(space.states("app").len() <= 1);
        space.assert_no_writes(run);
    }
}

#[test]
fn a_field_dropped_from_the_input_is_removed() {
    let space = Space::new();
    space.write("app.yaml", deployment("web", "env: [{name: A, value: a}, {name: B, value: b}]", "minReadySeconds: 1"));
    space.deployer("ensure-yaml -f app.yaml").ok();
    space.write("app.yaml", deployment("web", "env: [{name: A, value: a}]", ""));
    space.deployer("ensure-yaml -f app.yaml").ok().prints("1 configured");
    let spec = &space.get("Deployment", "web")["spec"];
    assert_eq!(spec["template"]["spec"]["containers"][0]["env"], json!([{"name": "A", "value": "a"}]));
    assert!(spec["minReadySeconds"].is_null());
}

#[test]
fn values_that_the_server_normalises_cause_no_request_but_reads() {
    let space = Space::new();
    let container = "resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {}}, env: [], args: [], ports: [{containerPort: 80}]";
    let others = "---
{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {}, creationTimestamp: null}, stringData: {a: b, c: ''}}
---
{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {clusterIP: '', ports: [{port: 80, nodePort: null}]}, status: {}}
";
    space.write("app.yaml", deployment("web", container, "paused: false") + others);
    space.deployer("ensure-yaml -f app.yaml").ok();
    space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml").ok().prints("3 unchanged"));
    space.write("web.yaml", deployment("web", container, "paused: false"));
    space.deployer("ensure-yaml -f web.yaml -v").ok().lacks("PATCH");
}

#[test]
fn what_was_left_empty_for_others_to_fill_is_theirs() {
    let space = Space::new();
    let name = space.namespace();
    let web = deployment("web", "", "").replace("metadata: {labels", "metadata: {annotations: {}, labels");
    let webhook = format!(
        "---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {name}}},
          webhooks: [{{name: idle.example.com, admissionReviewVersions: [v1], sideEffects: None,
            clientConfig: {{caBundle: '', service: {{name: absent, namespace: {name}}}}}}}]}}"
    );
    space.write("app.yaml", config_map("a", "{}") + &web + &webhook);
    space.deployer("ensure-yaml -f app.yaml").ok();
    space.patch("ConfigMap", "a", json!({"data": {"theirs": "x"}}));
    space.kubectl("rollout restart deployment/web").ok();
    let injection = r#"{"webhooks": [{"name": "idle.example.com", "clientConfig": {"caBundle": "eA=="}}]}"#;
    space.kubectl(["patch", "validatingwebhookconfiguration", name, "-p", injection]).ok();
    space.assert_no_writes(|| space.deployer("ensure-yaml -f app.yaml").ok().prints("3 unchanged"));
}

#[test]
fn an_ignored_field_is_set_once_and_then_left_to_others() {
    let space = Space::new();
    let run = |spec: &str| {
        space.write("app.yaml", deployment("web", "", spec));
        space.deployer("ensure-yaml -f app.yaml --name app --ignore-field Deployment:spec.replicas").ok()
    };
    let replicas = || space.get("Deployment", "web")["spec"]["replicas"].clone();
    run("replicas: 2");
    space.assert_no_writes(|| run("replicas: 2"));
    run("replicas: 3, minReadySeconds: 1");
    assert_eq!(replicas(), 2);
    space.patch("Deployment", "web", json!({"spec": {"replicas": 5}}));
    space.assert_no_writes(|| run("replicas: 3, minReadySeconds: 1"));
    run("replicas: 3");
    assert_eq!(replicas(), 5);
    space.deployer("status app").ok().lacks("edited");
}

#[test]
fn taking_over_from_kubectl_removes_dropped_fields() {
    for (kubectl, ours) in [("", ""), ("--server-side", ""), ("", "--name app --adopt")] {
        let space = Space::new();
        space.write("app.yaml", config_map("a", "{old: x, kept: x}"));
        space.kubectl(format!("apply -f app.yaml {kubectl}")).ok();
        space.patch("ConfigMap", "a", json!({"data": {"theirs": "x"}}));
        space.write("app.yaml", config_map("a", "{kept: x}"));
        let run = || space.deployer(format!("ensure-yaml -f app.yaml {ours}"));
        space.assert_no_writes(|| run().arg("--diff").ok().prints("-  old: x"));
        run().ok();
        assert_eq!(space.get("ConfigMap", "a")["data"], json!({"kept": "x", "theirs": "x"}));
        space.assert_no_writes(|| run().ok());
    }
}

#[test]
fn fields_only_touches_just_its_fields_and_never_creates() {
    let space = Space::new();
    space.write("whole.yaml", config_map("a", "{theirs: x}"));
    space.write("part.yaml", config_map("a", "{ours: z}"));
    let part = || space.deployer("ensure-yaml -f part.yaml --fields-only");
    space.assert_no_writes(|| part().fails_with("does not exist"));
    space.deployer("ensure-yaml -f whole.yaml").ok();
    part().ok().prints("1 configured");
    assert_eq!(space.get("ConfigMap", "a")["data"], json!({"theirs": "x", "ours": "z"}));
    space.assert_no_writes(|| (part().ok(), space.deployer("ensure-yaml -f whole.yaml").ok()));
}
