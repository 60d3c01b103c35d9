//! The contract of Gardener's extension resources: how to ask a controller for work, and how it answers.

mod codes;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Verdict;
use super::fields::{annotation, is_terminating, join, number, text};
use super::status::unobserved;
use crate::error::Error;
use crate::report::ObjectId;

const GROUP: &str = "extensions.gardener.cloud";
/// The annotation that asks for work. The controller removes it when it starts.
const OPERATION: &str = "gardener.cloud/operation";
/// The annotation that says when work was last asked for.
const TIMESTAMP: &str = "gardener.cloud/timestamp";
/// Our own annotation, as `TIMESTAMP after TIME`: the time of the last operation when that request was made. With it,
/// an answer is recognised by the controller's clock alone, however far off this machine's is.
const REQUEST: &str = "deployer/request";
pub(crate) const REQUEST_ANNOTATIONS: [&str; 3] = [OPERATION, TIMESTAMP, REQUEST];
const CONFIRMATION: &str = "confirmation.gardener.cloud/deletion";

/// Whether the kind is one of Gardener's own extension resources. A `Cluster` is not, because it is only data for the
/// controllers.
pub(super) fn is_native(id: &ObjectId) -> bool {
    id.group == GROUP && id.kind != "Cluster"
}

/// Whether an object whose spec is unchanged will only become ready if a reconcile is asked for.
pub(crate) fn needs_request(live: &Value) -> bool {
    let operation = &live["status"]["lastOperation"];
    if annotation(live, OPERATION).is_some() || is_terminating(live) || operation.is_null() {
        return false;
    }
    match text(&operation["state"]) {
        "Processing" => has_error(live),
        _ => assess(live) != Verdict::Done,
    }
}

/// The annotations that ask for a reconcile.
pub(crate) fn reconcile_request(live: Option<&Value>) -> [(&'static str, String); 3] {
    let now = Timestamp::now().to_string();
    let request = format!("{now} after {}", live.and_then(last_update).unwrap_or("nothing"));
    [(OPERATION, "reconcile".to_owned()), (TIMESTAMP, now), (REQUEST, request)]
}

/// When the controller last reported, by its own clock.
pub(crate) fn last_update(object: &Value) -> Option<&str> {
    object["status"]["lastOperation"]["lastUpdateTime"].as_str()
}

/// The first second in which an answer to the latest request can have been written.
fn earliest_answer(object: &Value) -> Result<Option<i64>, jiff::Error> {
    let Some(requested) = annotation(object, TIMESTAMP) else { return Ok(None) };
    match annotation(object, REQUEST).and_then(|request| request.strip_prefix(requested)?.strip_prefix(" after ")) {
        Some(before) => Ok(before.parse::<Timestamp>().ok().map(|time| time.as_second() + 1)),
        // Somebody else made this request, and their clock is all that there is to go by.
        None => Ok(Some(requested.parse::<Timestamp>()?.as_second())),
    }
}

/// The merge patch without which Gardener refuses to delete the object.
pub(crate) fn deletion_confirmation() -> Value {
    json!({"metadata": {"annotations": {CONFIRMATION: "true", TIMESTAMP: Timestamp::now().to_string()}}})
}

pub(super) fn assess(object: &Value) -> Verdict {
    let operation = &object["status"]["lastOperation"];
    let state = text(&operation["state"]);
    let pending = |reason: &str| match last_error(object) {
        Some(error) => Verdict::Pending(format!("{reason}; last error: {error}")),
        None => Verdict::pending(reason),
    };
    if is_terminating(object) {
        return pending("it is being deleted");
    }
    if let Some(request) = annotation(object, OPERATION) {
        return pending(&format!("its controller has not picked up the {request} request yet"));
    }
    if operation.is_null() {
        return pending("its controller has not reported yet");
    }
    // The error of an earlier attempt stays in the status while the next is under way.
    if state == "Processing" {
        return pending(&describe(operation));
    }
    if number(&object["status"]["observedGeneration"]) != number(&object["metadata"]["generation"]) {
        return pending(&unobserved(object));
    }
    let Ok(requested) = earliest_answer(object) else {
        return pending(&format!("its annotation {TIMESTAMP} is not a time"));
    };
    if second(&operation["lastUpdateTime"]) < requested {
        return pending("its last operation is older than the request");
    }
    let error_is_current =
        second(&object["status"]["lastError"]["lastUpdateTime"]).is_none_or(|at| Some(at) >= requested);
    match last_error(object) {
        None if state == "Succeeded" => Verdict::Done,
        None if state == "Failed" => Verdict::Failed(describe(operation)),
        Some(error) if state == "Failed" || (error_is_current && !is_curable(object)) => {
            Verdict::Failed(format!("its controller failed: {error}"))
        }
        Some(error) => Verdict::Pending(format!("last error: {error}")),
        None => Verdict::Pending(describe(operation)),
    }
}

/// The description of `status.lastError`, with its codes.
pub(super) fn last_error(object: &Value) -> Option<String> {
    let description = text(&object["status"]["lastError"]["description"]).trim();
    let names: Vec<_> = codes::of(object).into_iter().map(codes::name).collect();
    has_error(object).then(|| match names.as_slice() {
        [] => description.to_owned(),
        names => format!("{description} ({})", names.join(", ")),
    })
}

/// Adds the objects' error codes to `error`, and whether trying again can help.
pub(super) fn classify<'a>(error: Error, objects: impl IntoIterator<Item = &'a Value>) -> Error {
    let failing: Vec<_> = objects.into_iter().filter(|object| has_error(object)).collect();
    if failing.is_empty() {
        return error;
    }
    let mut all: Vec<_> = failing.iter().flat_map(|object| codes::of(object)).collect();
    all.sort_unstable();
    all.dedup();
    let remedy = all.iter().find_map(|code| codes::remedy(*code));
    let error = error.with_codes(all).retryable(remedy.is_none());
    match remedy {
        Some(remedy) => error.with_hint(format!("trying again will not help until you {remedy}")),
        None => error.with_hint("trying again may help: the next run asks for a new reconcile"),
    }
}

fn has_error(object: &Value) -> bool {
    object["status"]["lastError"].is_object()
}

fn is_curable(object: &Value) -> bool {
    codes::of(object).into_iter().all(|code| codes::remedy(code).is_none())
}

/// As in "Create Processing (40%): creating the network".
fn describe(operation: &Value) -> String {
    let mut summary = format!("{} {}", text(&operation["type"]), text(&operation["state"]));
    if let Some(progress @ 1..100) = number(&operation["progress"]) {
        summary = format!("{summary} ({progress}%)");
    }
    join(&[&summary, text(&operation["description"])])
}

fn second(time: &Value) -> Option<i64> {
    text(time).parse().ok().map(Timestamp::as_second)
}
