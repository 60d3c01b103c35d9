//! Waiting: for readiness, for another controller, and for objects to go.

mod causes;
pub mod controller;
mod custom;
mod infrastructure;
mod kubelet;
mod progress;
mod waiting;
mod watches;

use serde_json::{Value, json};

use crate::support::{Cmd, Space};

/// `deployer ensure-yaml --wait` on these objects.
fn ensure(space: &Space, objects: &[Value]) -> Cmd {
    space.write("objects.yaml", objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>());
    space.deployer("ensure-yaml -f objects.yaml --wait")
}

/// An object whose status is left to the test.
fn held(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"app": name}, "annotations": {"sandbox.deployer/simulate": "hold"}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn pod_spec(restart_policy: &str) -> Value {
    json!({"restartPolicy": restart_policy, "containers": [{"name": "app", "image": "app:1"}]})
}

fn workload(kind: &str, name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec("Always")});
    held("apps/v1", kind, name, json!({"selector": {"matchLabels": {"app": name}}, "template": template}))
}

fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

fn job(name: &str) -> Value {
    held("batch/v1", "Job", name, json!({"template": {"spec": pod_spec("Never")}}))
}

fn claim(name: &str, class: &str) -> Value {
    let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    held("v1", "PersistentVolumeClaim", name, spec)
}

/// Gives a Deployment of one pod the status of a rollout in which `ready` pods are ready.
fn roll_out(space: &Space, name: &str, ready: u8) {
    let generation = space.get("Deployment", name)["metadata"]["generation"].clone();
    let status = json!({
        "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1,
        "readyReplicas": ready, "availableReplicas": ready,
        "conditions": [
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            {"type": "Available", "status": "True"},
        ],
    });
    space.patch_status("Deployment", name, status);
}

fn finish_job(space: &Space, name: &str, succeeds: bool) {
    const NOW: &str = "2026-01-01T00:00:00Z";
    let (types, reason) = match succeeds {
        true => (["SuccessCriteriaMet", "Complete"], "CompletionsReached"),
        false => (["FailureTarget", "Failed"], "BackoffLimitExceeded"),
    };
    let conditions = types.map(|name| json!({"type": name, "status": "True", "reason": reason}));
    let status = json!({"startTime": NOW, "completionTime": succeeds.then_some(NOW), "conditions": conditions});
    space.patch_status("Job", name, status);
}

/// Makes the cluster serve a namespaced kind that takes any fields and has a status.
fn define(space: &Space, group: &str, version: &str, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    space.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    }));
    space.list(&format!("{plural}.{group}"));
}

/// A custom resource of the kind `Gizmo`.
fn gizmo(space: &Space, name: &str) -> Value {
    define(space, "readiness.example.com", "v1", "Gizmo");
    held("readiness.example.com/v1", "Gizmo", name, json!({"size": 1}))
}

fn record_event(space: &Space, about: Value, kind: &str, reason: &str, message: &str) {
    let name = format!("{}.{}", about["name"].as_str().unwrap(), reason.to_lowercase());
    let subject = json!({"kind": about["kind"], "name": about["name"], "namespace": space.namespace()});
    space.apply(json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name},
        "involvedObject": subject, "type": kind, "reason": reason, "message": message,
    }));
}
