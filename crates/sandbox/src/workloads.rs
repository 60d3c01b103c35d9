//! The status that each kind of object gets in a cluster with one node, when all goes well and when it does not.

use serde_json::{Value, json};

/// The annotation that tells a sandbox how an object turns out, where it simulates workloads.
///
/// `fail` makes the object fail. `hold` leaves its status alone, so that it never gets ready, or so that a test can
/// write its own. The annotation is read from the object, and else from its pod template.
pub const SIMULATE_ANNOTATION: &str = "sandbox.deployer/simulate";

const FAILURE_MESSAGE: &str = "failed in the sandbox, as its annotation asks";

pub(super) struct Kind {
    pub(super) api: &'static str,
    pub(super) plural: &'static str,
    /// Given the object and whether it is healthy, the fields of its status; a null removes one.
    status: fn(&Value, bool) -> Option<Value>,
}

pub(super) const KINDS: &[Kind] = &[
    Kind { api: "/apis/apps/v1", plural: "deployments", status: deployment },
    Kind { api: "/apis/apps/v1", plural: "statefulsets", status: stateful_set },
    Kind { api: "/apis/apps/v1", plural: "daemonsets", status: daemon_set },
    Kind { api: "/apis/apps/v1", plural: "replicasets", status: replica_set },
    Kind { api: "/api/v1", plural: "replicationcontrollers", status: replica_set },
    Kind { api: "/apis/batch/v1", plural: "jobs", status: job },
    Kind { api: "/api/v1", plural: "pods", status: pod },
    Kind { api: "/api/v1", plural: "persistentvolumeclaims", status: claim },
    Kind { api: "/api/v1", plural: "persistentvolumes", status: volume },
    Kind { api: "/api/v1", plural: "services", status: service },
    Kind { api: "/apis/networking.k8s.io/v1", plural: "ingresses", status: load_balancer },
    Kind { api: "/apis/policy/v1", plural: "poddisruptionbudgets", status: disruption_budget },
];

impl Kind {
    /// The merge patch for the object's status, unless it needs none.
    pub(super) fn next_status(&self, object: &Value) -> Option<Value> {
        let annotation = |object: &Value| object["metadata"]["annotations"].get(SIMULATE_ANNOTATION).cloned();
        let healthy = match annotation(object).or_else(|| annotation(&object["spec"]["template"])) {
            None => true,
            Some(asked) if asked == "fail" => false,
            // A misspelling holds too: that gets noticed, where a success would not.
            Some(_) => return None,
        };
        if !object["metadata"]["deletionTimestamp"].is_null() {
            return None;
        }
        (self.status)(object, healthy).filter(|status| !is_in_place(status, &object["status"]))
    }
}

/// Whether `live` has all that is `wanted`, times aside. The server leaves out most fields that are zero.
fn is_in_place(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(fields), _) => fields
            .iter()
            .all(|(key, value)| key.ends_with("Time") || key.ends_with("At") || is_in_place(value, &live[key])),
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len() && wanted.iter().zip(live).all(|(wanted, live)| is_in_place(wanted, live))
        }
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Number(_), Value::Null) => wanted == 0,
        _ => wanted == live,
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn condition(kind: &str, holds: bool, reason: &str) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "lastTransitionTime": now()})
}

fn failure(kind: &str, holds: bool, reason: &str) -> Value {
    let mut condition = condition(kind, holds, reason);
    condition["message"] = FAILURE_MESSAGE.into();
    condition
}

/// The fields that all kinds with `spec.replicas` share, and the number of replicas.
fn replicas(object: &Value, healthy: bool) -> (Value, i64) {
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let ready = if healthy { wanted } else { 0 };
    let generation = &object["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "replicas": wanted, "readyReplicas": ready, "availableReplicas": ready});
    (status, wanted)
}

fn deployment(object: &Value, healthy: bool) -> Option<Value> {
    let (mut status, count) = replicas(object, healthy);
    status["updatedReplicas"] = count.into();
    status["unavailableReplicas"] = if healthy { 0 } else { count }.into();
    status["conditions"] = if healthy {
        json!([
            condition("Available", true, "MinimumReplicasAvailable"),
            condition("Progressing", true, "NewReplicaSetAvailable")
        ])
    } else {
        json!([
            condition("Available", false, "MinimumReplicasUnavailable"),
            failure("Progressing", false, "ProgressDeadlineExceeded")
        ])
    };
    Some(status)
}

fn stateful_set(object: &Value, healthy: bool) -> Option<Value> {
    let (mut status, count) = replicas(object, healthy);
    let template = adler2::adler32_slice(object["spec"]["template"].to_string().as_bytes());
    let revision = format!("{}-{template:x}", object["metadata"]["name"].as_str()?);
    status["currentReplicas"] = count.into();
    status["updatedReplicas"] = count.into();
    status["currentRevision"] = revision.as_str().into();
    status["updateRevision"] = revision.into();
    Some(status)
}

fn daemon_set(object: &Value, healthy: bool) -> Option<Value> {
    let ready = u8::from(healthy);
    Some(json!({
        "observedGeneration": object["metadata"]["generation"],
        "desiredNumberScheduled": 1,
        "currentNumberScheduled": 1,
        "updatedNumberScheduled": 1,
        "numberReady": ready,
        "numberAvailable": ready,
        "numberUnavailable": 1 - ready,
    }))
}

fn replica_set(object: &Value, healthy: bool) -> Option<Value> {
    let (mut status, count) = replicas(object, healthy);
    status["fullyLabeledReplicas"] = count.into();
    status["conditions"] = if healthy { json!([]) } else { json!([failure("ReplicaFailure", true, "FailedCreate")]) };
    Some(status)
}

fn job(object: &Value, healthy: bool) -> Option<Value> {
    let (spec, live) = (&object["spec"], &object["status"]);
    let mut conditions = live["conditions"].as_array().into_iter().flatten();
    if conditions.any(|it| it["status"] == "True" && matches!(it["type"].as_str(), Some("Complete" | "Failed"))) {
        return None;
    }
    if spec["suspend"] == true {
        return Some(json!({"conditions": [condition("Suspended", true, "JobSuspended")]}));
    }
    // The server accepts a final condition only together with the one that announces it.
    let mut status = if healthy {
        let completions = spec["completions"].as_i64().unwrap_or(1);
        let indexes = match completions {
            _ if spec["completionMode"] != "Indexed" => None,
            ..=0 => None,
            1 => Some("0".to_owned()),
            _ => Some(format!("0-{}", completions - 1)),
        };
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| condition(kind, true, "CompletionsReached"));
        json!({"succeeded": completions, "completedIndexes": indexes, "conditions": conditions})
    } else {
        let conditions = ["FailureTarget", "Failed"].map(|kind| failure(kind, true, "BackoffLimitExceeded"));
        json!({"failed": spec["backoffLimit"].as_i64().unwrap_or(0).saturating_add(1).min(i32::MAX.into()), "conditions": conditions})
    };
    let now = Value::from(now());
    status["startTime"] = live.get("startTime").unwrap_or(&now).clone();
    status["completionTime"] = if healthy { now } else { Value::Null };
    status["active"] = 0.into();
    status["ready"] = 0.into();
    Some(status)
}

/// A pod that is always restarted runs for ever. Any other is a task, such as a hook, and finishes.
fn pod(object: &Value, healthy: bool) -> Option<Value> {
    let spec = &object["spec"];
    if matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) || spec["schedulingGates"].is_array()
    {
        return None;
    }
    let ended = |code: u8, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now(), "finishedAt": now()}});
    let (phase, state, reason) = match (healthy, spec["restartPolicy"] == "Always") {
        (true, true) => ("Running", json!({"running": {"startedAt": now()}}), None),
        (true, false) => ("Succeeded", ended(0, "Completed"), Some("PodCompleted")),
        (false, _) => ("Failed", ended(1, "Error"), Some("PodFailed")),
    };
    let ready = reason.is_none();
    let containers = spec["containers"].as_array()?.iter().map(|container| {
        json!({"name": container["name"], "image": container["image"], "ready": ready, "started": ready, "state": state})
    });
    let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)].map(
        |(kind, holds)| {
            let mut condition = condition(kind, holds, "");
            condition["reason"] = reason.filter(|_| !holds).into();
            condition
        },
    );
    Some(json!({
        "phase": phase,
        "message": (!healthy).then_some(FAILURE_MESSAGE),
        "startTime": now(),
        "conditions": conditions,
        "containerStatuses": containers.collect::<Vec<_>>(),
    }))
}

fn claim(object: &Value, healthy: bool) -> Option<Value> {
    let spec = &object["spec"];
    Some(if healthy {
        json!({"phase": "Bound", "accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"]})
    } else {
        json!({"phase": "Lost"})
    })
}

/// Never `Bound`: nothing here would release the volume again, and a bound one cannot be deleted.
fn volume(_: &Value, healthy: bool) -> Option<Value> {
    Some(json!({"phase": if healthy { "Available" } else { "Failed" }}))
}

fn service(object: &Value, healthy: bool) -> Option<Value> {
    load_balancer(object, healthy).filter(|_| object["spec"]["type"] == "LoadBalancer")
}

fn load_balancer(_: &Value, healthy: bool) -> Option<Value> {
    Some(json!({"loadBalancer": {"ingress": healthy.then(|| json!([{"ip": "127.0.0.1"}]))}}))
}

fn disruption_budget(object: &Value, healthy: bool) -> Option<Value> {
    Some(json!({
        "observedGeneration": object["metadata"]["generation"],
        "expectedPods": 1,
        "desiredHealthy": 1,
        "currentHealthy": u8::from(healthy),
    }))
}
