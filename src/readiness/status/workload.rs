//! When the kinds that keep a number of pods running have rolled out.

use serde_json::Value;

use super::unobserved;
use crate::readiness::Verdict;
use crate::readiness::fields::{Condition, condition, number, true_condition};

/// Compares the pod counts of a status with the number wanted.
struct Counts<'a> {
    status: &'a Value,
    wanted: i64,
}

impl<'a> Counts<'a> {
    fn of(object: &'a Value) -> Self {
        Self { status: &object["status"], wanted: number(&object["spec"]["replicas"]).unwrap_or(1) }
    }

    fn get(&self, field: &str) -> i64 {
        number(&self.status[field]).unwrap_or(0)
    }

    /// The first of the `(field, what it counts)` pairs that falls short.
    fn shortfall(&self, fields: &[(&str, &str)]) -> Option<String> {
        let (field, state) = fields.iter().find(|(field, _)| self.get(field) < self.wanted)?;
        Some(format!("{} of {} pods {state}", self.get(field), self.wanted))
    }

    fn surplus(&self) -> Option<String> {
        match self.get("replicas").saturating_sub(self.wanted) {
            ..=0 => None,
            1 => Some("1 old pod remains".into()),
            extra => Some(format!("{extra} old pods remain")),
        }
    }
}

fn verdict(obstacle: Option<String>) -> Verdict {
    obstacle.map_or(Verdict::Done, Verdict::Pending)
}

/// Why pods cannot be made, such as a quota.
fn replica_failure(object: &Value) -> Option<String> {
    true_condition(object, "ReplicaFailure").map(|failure| failure.explain(""))
}

pub(in crate::readiness) fn passed_deadline(deployment: &Value) -> Option<Condition<'_>> {
    condition(deployment, "Progressing").filter(|progressing| progressing.reason == "ProgressDeadlineExceeded")
}

pub(super) fn deployment(object: &Value) -> Verdict {
    if let Some(late) = passed_deadline(object) {
        return Verdict::Failed(late.explain("failed"));
    }
    // Without a deadline, which the largest number also means, the controller reports no progress.
    let reports_progress =
        number(&object["spec"]["progressDeadlineSeconds"]).is_some_and(|seconds| seconds != i64::from(i32::MAX));
    let rolled_out = true_condition(object, "Progressing").is_some_and(|it| it.reason == "NewReplicaSetAvailable");

    let counts = Counts::of(object);
    let obstacle = counts
        .shortfall(&[
            ("replicas", "created"),
            ("updatedReplicas", "updated"),
            ("readyReplicas", "ready"),
            ("availableReplicas", "available"),
        ])
        .or_else(|| counts.surplus())
        .or_else(|| (reports_progress && !rolled_out).then(|| "the rollout has not finished".into()))
        .or_else(|| true_condition(object, "Available").is_none().then(|| "not available".into()));
    verdict(obstacle.map(|obstacle| match replica_failure(object) {
        Some(failure) => format!("{obstacle}: {failure}"),
        None => obstacle,
    }))
}

pub(super) fn replica_set(object: &Value) -> Verdict {
    let counts = Counts::of(object);
    let fields = [("fullyLabeledReplicas", "created"), ("readyReplicas", "ready"), ("availableReplicas", "available")];
    let failure = true_condition(object, "ReplicaFailure").map(|failure| failure.explain("cannot manage its pods"));
    verdict(failure.or_else(|| counts.shortfall(&fields)).or_else(|| counts.surplus()))
}

pub(super) fn stateful_set(object: &Value) -> Verdict {
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Verdict::Done;
    }
    let counts = Counts::of(object);
    let rollout = || match number(&strategy["rollingUpdate"]["partition"]) {
        Some(partition) => Counts { wanted: counts.wanted.saturating_sub(partition), ..counts }
            .shortfall(&[("updatedReplicas", "updated")]),
        None if counts.status["currentRevision"] != counts.status["updateRevision"] => {
            counts.shortfall(&[("updatedReplicas", "updated")]).or_else(|| Some("the rollout has not finished".into()))
        }
        None => counts.shortfall(&[("currentReplicas", "updated")]),
    };
    let running = counts.shortfall(&[("replicas", "created"), ("readyReplicas", "ready")]);
    verdict(running.or_else(|| counts.surplus()).or_else(rollout))
}

pub(super) fn daemon_set(object: &Value) -> Verdict {
    let status = &object["status"];
    // A new DaemonSet wants no pods and has none, which would pass for ready.
    let (Some(_), Some(wanted)) = (number(&status["observedGeneration"]), number(&status["desiredNumberScheduled"]))
    else {
        return Verdict::Pending(unobserved(object));
    };
    verdict(Counts { status, wanted }.shortfall(&[
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberReady", "ready"),
        ("numberAvailable", "available"),
    ]))
}
