use serde_json::{Value, json};

use super::*;

/// Checks each `(spec, status, verdict)` of a kind at generation 3. A verdict is written as
/// "ready", as the reason for waiting, or as "!" and the reason for failing.
#[track_caller]
fn check<const N: usize>(group: &str, kind: &str, cases: [(Value, Value, &str); N]) {
    for (spec, status, expected) in cases {
        let object = json!({"metadata": {"generation": 3}, "spec": spec, "status": status});
        let verdict = match assess(&ObjectId::new(group, kind, None, "x"), &object) {
            Verdict::Done => "ready".to_owned(),
            Verdict::Pending(reason) => reason,
            Verdict::Failed(reason) => format!("!{reason}"),
        };
        assert_eq!(verdict, expected, "{kind} {object}");
    }
}

const NONE: Value = Value::Null;
const UNSEEN: &str = "its controller has not seen generation 3 yet";

fn with(mut base: Value, changes: Value) -> Value {
    json_patch::merge(&mut base, &changes);
    base
}

/// A status with conditions, each written as "Type=Status" or "Type=Status/Reason".
fn having(conditions: &[&str]) -> Value {
    let entry = |text: &&str| {
        let mut parts = text.split(['=', '/']);
        json!({"type": parts.next(), "status": parts.next(), "reason": parts.next()})
    };
    json!({"conditions": conditions.iter().map(entry).collect::<Vec<_>>()})
}

#[test]
fn pods() {
    let phase = |phase: &str, conditions: &[&str]| with(having(conditions), json!({"phase": phase}));
    let container =
        |name: &str, status: Value| json!({"phase": name, "containerStatuses": [with(status, json!({"name": "app"}))]});
    let crashing = json!({
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    });
    let no_image = json!({"state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}});
    let exited = json!({"state": {"terminated": {"exitCode": 2, "reason": "Error"}}});
    let restarted = json!({"state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}});
    let killed_sidecar =
        json!({"initContainerStatuses": [{"name": "mesh", "state": {"terminated": {"exitCode": 143}}}]});
    check(
        "",
        "Pod",
        [
            (NONE, NONE, "not scheduled yet"),
            (json!({"nodeName": "a"}), phase("Pending", &[]), "starting"),
            (NONE, phase("Running", &["Ready=True"]), "ready"),
            (NONE, phase("Running", &["Ready=False"]), "running, but not ready"),
            (NONE, phase("Succeeded", &["Ready=False/PodCompleted"]), "ready"),
            (NONE, phase("Failed", &["Ready=False/PodCompleted"]), "!failed"),
            (NONE, phase("Unknown", &[]), "its node does not report"),
            (NONE, phase("Pending", &["PodScheduled=False/Unschedulable"]), "Unschedulable"),
            (NONE, json!({"phase": "Failed", "reason": "Evicted", "message": "no disk"}), "!failed: Evicted: no disk"),
            (NONE, container("Running", crashing), "container app: CrashLoopBackOff: exited with code 137 (OOMKilled)"),
            (NONE, container("Running", restarted), "container app: restarted after it exited with code 1"),
            (NONE, container("Pending", no_image), "container app: ImagePullBackOff: no such image"),
            (NONE, container("Failed", exited.clone()), "!failed: container app: exited with code 2"),
            (
                json!({"initContainers": [{"name": "mesh", "restartPolicy": "Always"}]}),
                with(container("Failed", exited), killed_sidecar),
                "!failed: container app: exited with code 2",
            ),
        ],
    );
}

#[test]
fn deployments() {
    let spec = || json!({"replicas": 3, "progressDeadlineSeconds": 600});
    let counts = json!({"observedGeneration": 3, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3, "availableReplicas": 3});
    let healthy = with(counts, having(&["Progressing=True/NewReplicaSetAvailable", "Available=True"]));
    let but = |changes| with(healthy.clone(), changes);
    let late = || having(&["Progressing=False/ProgressDeadlineExceeded"]);
    check(
        "apps",
        "Deployment",
        [
            (NONE, NONE, "0 of 1 pods created"),
            (spec(), but(json!({})), "ready"),
            (spec(), but(json!({"observedGeneration": 2})), UNSEEN),
            (spec(), but(json!({"updatedReplicas": 1})), "1 of 3 pods updated"),
            (spec(), but(json!({"readyReplicas": 2})), "2 of 3 pods ready"),
            (spec(), but(json!({"availableReplicas": 2})), "2 of 3 pods available"),
            (spec(), but(json!({"replicas": 4})), "1 old pod remains"),
            (spec(), but(having(&["Progressing=False/Other", "Available=True"])), "the rollout has not finished"),
            (spec(), but(having(&["Progressing=True/NewReplicaSetAvailable", "Available=False"])), "not available"),
            (json!({"replicas": 3}), but(having(&["Available=True"])), "ready"),
            (json!({"replicas": 3, "progressDeadlineSeconds": i32::MAX}), but(having(&["Available=True"])), "ready"),
            (spec(), but(late()), "!failed: ProgressDeadlineExceeded"),
            (spec(), with(but(late()), json!({"observedGeneration": 2})), UNSEEN),
            (spec(), having(&["ReplicaFailure=True/FailedCreate"]), "0 of 3 pods created: FailedCreate"),
            (json!({"replicas": 0}), NONE, "not available"),
            (json!({"replicas": 0}), having(&["Available=True"]), "ready"),
        ],
    );
}

#[test]
fn stateful_sets() {
    let spec = || json!({"replicas": 3});
    let partition = |at: i64| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": at}}});
    let but = |changes| {
        with(json!({"observedGeneration": 3, "replicas": 3, "readyReplicas": 3, "currentReplicas": 3}), changes)
    };
    check(
        "apps",
        "StatefulSet",
        [
            (NONE, NONE, "0 of 1 pods created"),
            (NONE, json!({"observedGeneration": 3, "currentReplicas": 1}), "0 of 1 pods created"),
            (spec(), but(json!({})), "ready"),
            (spec(), but(json!({"readyReplicas": 1})), "1 of 3 pods ready"),
            (spec(), but(json!({"currentReplicas": 1})), "1 of 3 pods updated"),
            (spec(), but(json!({"replicas": 5})), "2 old pods remain"),
            (spec(), but(json!({"currentRevision": "a", "updateRevision": "b"})), "0 of 3 pods updated"),
            (spec(), but(json!({"updateRevision": "b", "updatedReplicas": 3})), "the rollout has not finished"),
            (partition(1), but(json!({"updatedReplicas": 1})), "1 of 2 pods updated"),
            (partition(1), but(json!({"updatedReplicas": 2, "currentReplicas": 1})), "ready"),
            (json!({"updateStrategy": {"type": "OnDelete"}}), NONE, "ready"),
        ],
    );
}

#[test]
fn daemon_sets() {
    let healthy = json!({
        "observedGeneration": 3, "desiredNumberScheduled": 5, "currentNumberScheduled": 5,
        "updatedNumberScheduled": 5, "numberReady": 5, "numberAvailable": 5,
    });
    let but = |changes| with(healthy.clone(), changes);
    check(
        "apps",
        "DaemonSet",
        [
            (NONE, NONE, UNSEEN),
            (NONE, json!({"desiredNumberScheduled": 0}), UNSEEN),
            (NONE, json!({"observedGeneration": 3}), UNSEEN),
            (NONE, json!({"observedGeneration": 3, "desiredNumberScheduled": 0}), "ready"),
            (NONE, but(json!({})), "ready"),
            (NONE, but(json!({"observedGeneration": 2})), UNSEEN),
            (NONE, but(json!({"currentNumberScheduled": 4})), "4 of 5 pods scheduled"),
            (NONE, but(json!({"updatedNumberScheduled": 4})), "4 of 5 pods updated"),
            (NONE, but(json!({"numberReady": 4})), "4 of 5 pods ready"),
            (NONE, but(json!({"numberAvailable": 4})), "4 of 5 pods available"),
        ],
    );
}

#[test]
fn replica_sets() {
    let spec = || json!({"replicas": 3});
    let but = |changes| {
        with(json!({"replicas": 3, "fullyLabeledReplicas": 3, "readyReplicas": 3, "availableReplicas": 3}), changes)
    };
    check(
        "apps",
        "ReplicaSet",
        [
            (NONE, NONE, "0 of 1 pods created"),
            (spec(), but(json!({})), "ready"),
            (spec(), but(having(&["ReplicaFailure=False"])), "ready"),
            (spec(), but(having(&["ReplicaFailure=True"])), "cannot manage its pods"),
            (spec(), but(json!({"readyReplicas": 1})), "1 of 3 pods ready"),
            (spec(), but(json!({"availableReplicas": 1})), "1 of 3 pods available"),
            (spec(), but(json!({"replicas": 4})), "1 old pod remains"),
        ],
    );
}

#[test]
fn jobs_must_be_complete() {
    let running = json!({"startTime": "2026-01-01T00:00:00Z", "succeeded": 2, "failed": 1, "active": 2});
    check(
        "batch",
        "Job",
        [
            (NONE, NONE, "not started"),
            (NONE, having(&["Complete=True"]), "ready"),
            (NONE, having(&["Failed=True/BackoffLimitExceeded"]), "!failed: BackoffLimitExceeded"),
            (NONE, having(&["FailureTarget=True/DeadlineExceeded"]), "!failed: DeadlineExceeded"),
            (json!({"suspend": true}), having(&["Suspended=True"]), "suspended"),
            (
                json!({"completions": 6}),
                with(running, having(&["Failed=False", "Complete=False"])),
                "2 of 6 pods completed, 1 failed",
            ),
        ],
    );
}

#[test]
fn claims_services_and_budgets() {
    check(
        "",
        "PersistentVolumeClaim",
        [
            (NONE, NONE, "not bound to a volume"),
            (NONE, json!({"phase": "Lost"}), "its volume is lost"),
            (NONE, json!({"phase": "Bound"}), "ready"),
        ],
    );
    check(
        "",
        "Service",
        [
            (NONE, NONE, "ready"),
            (json!({"type": "NodePort"}), NONE, "ready"),
            (json!({"type": "LoadBalancer"}), NONE, "no cluster IP yet"),
            (json!({"type": "LoadBalancer", "clusterIP": "10.0.0.7"}), NONE, "ready"),
        ],
    );
    check(
        "policy",
        "PodDisruptionBudget",
        [(NONE, json!({"observedGeneration": 2}), UNSEEN), (NONE, json!({"observedGeneration": 3}), "ready")],
    );
    for (group, kind) in [("batch", "CronJob"), ("", "ConfigMap"), ("", "Secret")] {
        check(group, kind, [(NONE, NONE, "ready"), (NONE, json!({}), "ready")]);
    }
}

#[test]
fn definitions_and_api_services() {
    check(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        [
            (NONE, NONE, "not established yet"),
            (NONE, having(&["NamesAccepted=True", "Established=False/Installing"]), "not established yet"),
            (NONE, having(&["NamesAccepted=False/KindConflict"]), "!its names were refused: KindConflict"),
            (NONE, having(&["Established=False/NotAccepted"]), "!not established: NotAccepted"),
            (NONE, having(&["NamesAccepted=True", "Established=True"]), "ready"),
        ],
    );
    check(
        "apiregistration.k8s.io",
        "APIService",
        [
            (NONE, NONE, "not available"),
            (NONE, having(&["Available=False/MissingEndpoints"]), "not available: MissingEndpoints"),
            (NONE, having(&["Available=True"]), "ready"),
        ],
    );
}

#[test]
fn custom_resources() {
    let seen_at = |name: &str, generation: i64| json!({"conditions": [{"type": name, "status": "True", "observedGeneration": generation}]});
    // The kind's name must not bring in the built-in kind's rules.
    check(
        "example.com",
        "Deployment",
        [
            (NONE, NONE, "ready"),
            (NONE, json!({"observedGeneration": 2}), UNSEEN),
            (NONE, json!({"observedGeneration": "2"}), UNSEEN),
            (NONE, json!({"observedGeneration": "7d9f6c"}), "ready"),
            (NONE, having(&["Ready=True"]), "ready"),
            (NONE, having(&["Ready=False/Issuing"]), "not ready: Issuing"),
            (NONE, having(&["Ready=Unknown"]), "not ready"),
            (NONE, having(&["Other=False"]), "ready"),
            (NONE, having(&["Ready=True", "Reconciling=True/Scaling"]), "reconciling: Scaling"),
            (NONE, having(&["Ready=True", "Stalled=True/BadSpec"]), "!stalled: BadSpec"),
            (NONE, having(&["Reconciling=False", "Stalled=False"]), "ready"),
            (NONE, seen_at("Ready", 2), UNSEEN),
            (NONE, seen_at("Stalled", 2), UNSEEN),
            (NONE, seen_at("Ready", 3), "ready"),
            (NONE, seen_at("Ready", 0), "ready"),
            (NONE, json!({"conditions": ["odd", 1, null]}), "ready"),
            (NONE, json!("a status of the wrong type"), "ready"),
        ],
    );
}

#[test]
fn only_a_finished_job_is_ready_while_it_is_deleted() {
    let object =
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}, "status": having(&["Complete=True"])});
    assert_eq!(assess(&ObjectId::new("", "ConfigMap", None, "x"), &object), Verdict::pending("it is being deleted"));
    assert_eq!(assess(&ObjectId::new("batch", "Job", None, "x"), &object), Verdict::Done);
}
