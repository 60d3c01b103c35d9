//! When an object is ready, judged by its status alone. The rules are kstatus's, but for the exceptions
//! that docs/reference/waiting.md lists.

pub(super) mod pod;
#[cfg(test)]
mod tests;
mod workload;

use serde_json::Value;

pub(super) use workload::passed_deadline;

use super::Verdict;
use super::fields::{condition, conditions, is_terminating, number, text, true_condition};
use crate::report::ObjectId;

pub(super) fn assess(id: &ObjectId, object: &Value) -> Verdict {
    // A finished Job may be cleaned up at once, and has done its work all the same.
    if id.is("batch", "Job") && is_terminating(object) {
        return job(object);
    }
    if let Some(reason) = outdated(object) {
        return Verdict::Pending(reason);
    }
    if let Some(verdict) = by_standard_conditions(object) {
        return verdict;
    }
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Pod") => pod::assess(object),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service") => service(object),
        ("apps" | "extensions", "Deployment") => workload::deployment(object),
        ("apps" | "extensions", "DaemonSet") => workload::daemon_set(object),
        ("apps" | "extensions", "ReplicaSet") => workload::replica_set(object),
        ("apps", "StatefulSet") => workload::stateful_set(object),
        ("batch", "Job") => job(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        ("apiregistration.k8s.io", "APIService") => api_service(object),
        _ => by_ready_condition(object),
    }
}

/// Why nothing in the status can be trusted, if that is so.
pub(super) fn outdated(object: &Value) -> Option<String> {
    if is_terminating(object) {
        return Some("it is being deleted".into());
    }
    let generation = number(&object["metadata"]["generation"])?;
    let observed = number(&object["status"]["observedGeneration"])?;
    (observed != generation).then(|| unobserved(object))
}

pub(super) fn unobserved(object: &Value) -> String {
    match number(&object["metadata"]["generation"]) {
        Some(generation) if generation > 1 => format!("its controller has not seen generation {generation} yet"),
        _ => "its controller has not seen it yet".into(),
    }
}

fn by_standard_conditions(object: &Value) -> Option<Verdict> {
    conditions(object).filter(|condition| condition.is_true()).find_map(|condition| match condition.name {
        "Reconciling" | "Stalled" if condition.stale => Some(Verdict::Pending(unobserved(object))),
        "Reconciling" => Some(Verdict::Pending(condition.explain("reconciling"))),
        "Stalled" => Some(Verdict::Failed(condition.explain("stalled"))),
        _ => None,
    })
}

fn by_ready_condition(object: &Value) -> Verdict {
    match condition(object, "Ready") {
        Some(ready) if ready.stale => Verdict::Pending(unobserved(object)),
        Some(ready) if !ready.is_true() => Verdict::Pending(ready.explain("not ready")),
        _ => Verdict::Done,
    }
}

fn claim(object: &Value) -> Verdict {
    match text(&object["status"]["phase"]) {
        "Bound" => Verdict::Done,
        "Lost" => Verdict::pending("its volume is lost"),
        _ => Verdict::pending("not bound to a volume"),
    }
}

fn service(object: &Value) -> Verdict {
    if object["spec"]["type"] == "LoadBalancer" && text(&object["spec"]["clusterIP"]).is_empty() {
        return Verdict::pending("no cluster IP yet");
    }
    Verdict::Done
}

pub(super) fn job(object: &Value) -> Verdict {
    if true_condition(object, "Complete").is_some() {
        return Verdict::Done;
    }
    // `FailureTarget` is final too. `Failed` follows it once the pods have stopped.
    if let Some(failure) = true_condition(object, "Failed").or_else(|| true_condition(object, "FailureTarget")) {
        return Verdict::Failed(failure.explain("failed"));
    }
    let (spec, status) = (&object["spec"], &object["status"]);
    if spec["suspend"] == true {
        return Verdict::pending("suspended");
    }
    if status["startTime"].is_null() {
        return Verdict::pending("not started");
    }
    let wanted = number(&spec["completions"]).or(number(&spec["parallelism"])).unwrap_or(1);
    let progress = format!("{} of {wanted} pods completed", number(&status["succeeded"]).unwrap_or(0));
    match number(&status["failed"]) {
        Some(failed @ 1..) => Verdict::Pending(format!("{progress}, {failed} failed")),
        _ => Verdict::Pending(progress),
    }
}

fn definition(object: &Value) -> Verdict {
    if let Some(names) = condition(object, "NamesAccepted").filter(|names| names.status == "False") {
        return Verdict::Failed(names.explain("its names were refused"));
    }
    match condition(object, "Established") {
        Some(established) if established.is_true() => Verdict::Done,
        Some(established) if established.status == "False" && established.reason != "Installing" => {
            Verdict::Failed(established.explain("not established"))
        }
        _ => Verdict::pending("not established yet"),
    }
}

fn api_service(object: &Value) -> Verdict {
    match condition(object, "Available") {
        Some(available) if available.is_true() => Verdict::Done,
        Some(available) => Verdict::Pending(available.explain("not available")),
        None => Verdict::pending("not available"),
    }
}
