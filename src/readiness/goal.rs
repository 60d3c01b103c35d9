//! What a wait is for, and how far each of its objects is from that.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::columns::Expected;
use super::feed::Observation;
use super::fields::{condition, conditions, is_terminating, items, text, true_condition};
use super::status::{self, pod};
use super::{Readiness, Target, Verdict, claim, contract};
use crate::report::ObjectId;

/// After a rollback, the Deployment controller observes the new generation a moment before it withdraws the
/// passed deadline of the old one.
const INHERITED_FAILURE_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    Ready(&'a Readiness),
    /// A Job or Pod has run to its end.
    Finished,
    Gone,
}

/// A target, and everything that the wait knows about it.
pub(super) struct Tracked {
    pub target: Target,
    /// If so, `target.live` is the last that was seen of it.
    pub is_absent: bool,
    /// Whether it is a claim whose volume is only made once a pod uses it.
    pub binds_late: bool,
    pub expected: Expected,
    pub verdict: Verdict,
    /// Until this time, a failure may still belong to the previous generation.
    doubted_until: Option<Instant>,
}

impl Goal<'_> {
    /// Completes "waiting until it is".
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready(_) => "ready",
            Self::Finished => "finished",
            Self::Gone => "gone",
        }
    }

    pub fn track(self, target: Target) -> Tracked {
        let inherits_failure = target.id.is("apps", "Deployment")
            && target
                .live
                .as_ref()
                .is_some_and(|live| status::outdated(live).and(status::passed_deadline(live)).is_some());
        let doubted_until = inherits_failure.then(|| Instant::now() + INHERITED_FAILURE_GRACE);
        let (expected, verdict) = (Expected::Nothing, Verdict::Done);
        let mut tracked = Tracked { target, is_absent: false, binds_late: false, expected, verdict, doubted_until };
        self.judge(&mut tracked);
        tracked
    }

    pub fn update(self, tracked: &mut Tracked, observation: Observation) {
        let uid = |object: &Value| object["metadata"]["uid"].clone();
        let live = &mut tracked.target.live;
        match (self, observation) {
            (Self::Gone, _) if tracked.is_absent => {}
            // A successor of the same name is somebody else's business.
            (Self::Gone, Observation::Present(new)) if live.as_ref().is_some_and(|old| uid(old) != uid(&new)) => {
                tracked.is_absent = true;
            }
            (_, Observation::Present(object)) => (tracked.is_absent, *live) = (false, Some(object)),
            (_, Observation::Absent(last)) => (tracked.is_absent, *live) = (true, last.or(live.take())),
        }
        self.judge(tracked);
    }

    pub fn judge(self, tracked: &mut Tracked) {
        let Target { id, live, .. } = &tracked.target;
        tracked.verdict = match (self, live) {
            (Self::Gone, _) if tracked.is_absent => Verdict::Done,
            (_, None) if tracked.is_absent => Verdict::pending("it does not exist"),
            (_, None) => Verdict::pending("it could not be read"),
            (_, Some(last)) if tracked.is_absent => match completion(id, last) {
                None => Verdict::pending("it has been deleted"),
                Some(Verdict::Pending(_)) => Verdict::Failed("it was deleted before it was seen to finish".into()),
                Some(outcome) => outcome,
            },
            (Self::Gone, Some(object)) => Verdict::Pending(why_not_gone(object)),
            (Self::Finished, Some(object)) => completion(id, object).unwrap_or(Verdict::Done),
            (Self::Ready(readiness), Some(object)) => {
                let built_in = if readiness.follows_contract(id) {
                    contract::assess(object)
                } else if tracked.binds_late && claim::lacks_consumer(id, object) {
                    Verdict::Done
                } else {
                    match status::assess(id, object) {
                        Verdict::Failed(_) if tracked.doubted_until.is_some_and(|end| Instant::now() < end) => {
                            Verdict::pending("its status still shows the failure of the previous rollout")
                        }
                        Verdict::Done => tracked.expected.unmet(object).unwrap_or(Verdict::Done),
                        verdict => verdict,
                    }
                };
                readiness.assess(id, object, built_in)
            }
        };
    }
}

impl Tracked {
    pub fn is_done(&self) -> bool {
        self.verdict == Verdict::Done
    }

    /// Whether the verdict can change even if the object does not.
    pub fn is_in_doubt(&self) -> bool {
        self.doubted_until.is_some() && !self.is_done()
    }

    /// The object as it is now.
    pub fn present(&self) -> Option<&Value> {
        self.target.live.as_ref().filter(|_| !self.is_absent)
    }
}

/// Whether the kind runs to an end.
pub(super) fn runs_once(id: &ObjectId) -> bool {
    id.is("batch", "Job") || id.is("", "Pod")
}

fn completion(id: &ObjectId, object: &Value) -> Option<Verdict> {
    runs_once(id).then(|| if id.kind == "Job" { status::job(object) } else { pod::completion(object) })
}

fn why_not_gone(object: &Value) -> String {
    // A namespace has finalizers in its spec as well.
    let finalizers = ["metadata", "spec"].into_iter().flat_map(|part| items(&object[part]["finalizers"]));
    let hold = match finalizers.map(text).collect::<Vec<_>>().as_slice() {
        [] if is_terminating(object) => "it is shutting down".to_owned(),
        [] => "it still exists".to_owned(),
        [only] => format!("held by the finalizer {only}"),
        several => format!("held by the finalizers {}", several.join(", ")),
    };
    match contract::last_error(object).or_else(|| complaint(object)) {
        Some(error) => format!("{hold}; last error: {error}"),
        None => hold,
    }
}

/// What the conditions of an object in deletion say is wrong.
fn complaint(object: &Value) -> Option<String> {
    let messages: Vec<_> = if object["kind"] == "Namespace" {
        conditions(object).filter(|condition| condition.is_true()).map(|condition| condition.message).collect()
    } else {
        let unready = || condition(object, "Ready").filter(|ready| !ready.is_true());
        true_condition(object, "Stalled").or_else(unready).map(|condition| condition.message).into_iter().collect()
    };
    Some(messages.join("; ")).filter(|complaint| !complaint.is_empty())
}
