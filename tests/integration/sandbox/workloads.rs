//! Simulated workloads, judged by the real server's validation and by Helm's and kubectl's idea of "ready".

use deployer::sandbox::SIMULATE_ANNOTATION;
use serde_json::{Value, json};

use crate::support::{Space, eventually};

fn pod_spec(restart_policy: &str) -> Value {
    json!({"restartPolicy": restart_policy, "containers": [{"name": "main", "image": "app"}]})
}

/// An object of each simulated kind that lives in a namespace.
fn objects(name: &str, annotations: &Value) -> Vec<Value> {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec("Always")});
    let daemon = json!({"selector": {"matchLabels": labels}, "template": template});
    let replicated = json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": template});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    let backend = json!({"service": {"name": name, "port": {"number": 80}}});
    [
        ("apps/v1", "Deployment", replicated.clone()),
        ("apps/v1", "StatefulSet", replicated.clone()),
        ("apps/v1", "ReplicaSet", replicated),
        ("apps/v1", "DaemonSet", daemon),
        ("v1", "ReplicationController", json!({"template": template})),
        ("batch/v1", "Job", json!({"template": {"spec": pod_spec("Never")}})),
        ("v1", "Pod", pod_spec("Always")),
        ("v1", "PersistentVolumeClaim", claim),
        ("v1", "Service", json!({"type": "LoadBalancer", "ports": [{"port": 80}]})),
        ("networking.k8s.io/v1", "Ingress", json!({"defaultBackend": backend})),
        ("policy/v1", "PodDisruptionBudget", json!({"minAvailable": 1, "selector": {"matchLabels": labels}})),
    ]
    .map(|(api_version, kind, spec)| {
        let metadata = json!({"name": name, "annotations": annotations});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    })
    .into()
}

#[track_caller]
fn await_status(space: &Space, kind: &str, name: &str, pointer: &str, expected: impl Into<Value>) {
    let expected = expected.into();
    eventually(&format!("{kind} {name} has {pointer} = {expected}"), || {
        space.get(kind, name)["status"].pointer(pointer) == Some(&expected)
    });
}

#[test]
fn helm_finds_everything_ready() {
    let space = Space::new();
    space.write("chart/Chart.yaml", "{apiVersion: v2, name: all, version: 1.0.0}");
    for (i, object) in objects("app", &json!({})).iter().enumerate() {
        space.write(format!("chart/templates/{i}.yaml"), serde_yaml::to_string(object).unwrap());
    }
    space.helm("install all ./chart --wait --wait-for-jobs --timeout 100s").ok();
    await_status(&space, "Ingress", "app", "/loadBalancer/ingress/0/ip", "127.0.0.1");
    await_status(&space, "Service", "app", "/loadBalancer/ingress/0/ip", "127.0.0.1");
    await_status(&space, "ReplicationController", "app", "/readyReplicas", 1);
    await_status(&space, "PodDisruptionBudget", "app", "/currentHealthy", 1);

    for kind in ["Deployment", "StatefulSet"] {
        space.patch(kind, "app", json!({"spec": {"replicas": 0}}));
        space.kubectl(format!("rollout status {kind}/app --timeout 100s")).ok();
        assert_eq!(space.get(kind, "app")["status"]["readyReplicas"], Value::Null);
    }
}

#[test]
fn an_annotation_makes_objects_fail_or_holds_them() {
    let space = Space::new();
    let held: Vec<_> =
        objects("held", &json!({SIMULATE_ANNOTATION: "hold"})).iter().map(|it| space.apply(it)).collect();
    for object in objects("failing", &json!({SIMULATE_ANNOTATION: "fail"})) {
        space.apply(object);
    }
    await_status(&space, "Deployment", "failing", "/conditions/1/reason", "ProgressDeadlineExceeded");
    await_status(&space, "ReplicaSet", "failing", "/conditions/0/type", "ReplicaFailure");
    await_status(&space, "DaemonSet", "failing", "/numberUnavailable", 1);
    await_status(&space, "Job", "failing", "/conditions/1/type", "Failed");
    await_status(&space, "Pod", "failing", "/phase", "Failed");
    await_status(&space, "PersistentVolumeClaim", "failing", "/phase", "Lost");
    for object in held {
        assert_eq!(space.get(object["kind"].as_str().unwrap(), "held")["status"], object["status"]);
    }

    space.patch_status("Deployment", "held", json!({"replicas": 7}));
    space.patch("Deployment", "failing", json!({"metadata": {"annotations": null}}));
    await_status(&space, "Deployment", "failing", "/readyReplicas", 3);
    assert_eq!(space.get("Deployment", "held")["status"], json!({"replicas": 7}));
}

#[test]
fn tasks_finish() {
    let space = Space::new();
    let job = |name: &str, mut spec: Value| {
        spec["template"]["spec"] = pod_spec("Never");
        space.apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}));
    };
    job("indexed", json!({"completionMode": "Indexed", "completions": 3}));
    job("suspended", json!({"suspend": true}));
    job("by-template", json!({"template": {"metadata": {"annotations": {SIMULATE_ANNOTATION: "fail"}}}}));
    space.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "once"}, "spec": pod_spec("Never")}));

    await_status(&space, "Job", "indexed", "/completedIndexes", "0-2");
    await_status(&space, "Job", "by-template", "/conditions/1/type", "Failed");
    await_status(&space, "Pod", "once", "/phase", "Succeeded");
    await_status(&space, "Job", "suspended", "/conditions/0/type", "Suspended");
    space.patch("Job", "suspended", json!({"spec": {"suspend": false}}));
    await_status(&space, "Job", "suspended", "/conditions/1/type", "Complete");
}
