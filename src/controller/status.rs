//! What the controller says about a Stack: its status, and Kubernetes Events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::resource::stacks;
use super::{ControlledStack, MANAGER, Shared};
use crate::cluster::{PatchKind, Resource};
use crate::error::Result;
use crate::event::StepState;
use crate::stack::StepStatus;

pub(super) const READY: &str = "Ready";
pub(super) const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";
/// The task that repairs drift writes this condition, as a field manager of its own.
pub(super) const CONTESTED: &str = "Contested";
const MAX_MESSAGE_BYTES: usize = 4000;
/// The most that the API server takes.
const MAX_NOTE_BYTES: usize = 1024;

/// What the controller has done about this Stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControllerStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    /// Ready, Reconciling and Stalled. There is also Contested while somebody else keeps undoing repairs.
    pub conditions: Vec<Condition>,
    /// The commit, or the bundle's digest, that was last applied in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The revision of the last run, however that ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempted_revision: Option<String>,
    /// A digest of the source, the spec and the variables of the last run. A rollback holds until it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempted_inputs: Option<String>,
    /// When the last rollback began that newer inputs have overridden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overridden_rollback: Option<String>,
    /// The namespace of the stack's own status and history. It is set by the first run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_namespace: Option<String>,
    /// The value of the annotation deployer/reconcile-requested that the controller has last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled_request: Option<String>,
    /// The plan that waits for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PendingPlan>,
    /// Each step of the stack.
    pub steps: Vec<StepSummary>,
}

/// A condition, as Kubernetes defines them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// Which condition this is.
    #[serde(rename = "type")]
    pub name: String,
    /// True, False or Unknown.
    pub status: String,
    /// The reason, in one word.
    pub reason: String,
    /// The reason, as a sentence.
    #[serde(default)]
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: String,
    /// The generation of the spec that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// A plan that waits for approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PendingPlan {
    /// A digest of the plan and of the inputs that it was made from.
    pub id: String,
    /// The digest of those inputs.
    pub inputs: String,
    /// The revision that it was made from.
    pub revision: String,
}

/// How far one step has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepSummary {
    /// The step's name.
    pub name: String,
    /// One of pending, running, succeeded, failed, skipped, disabled and orphaned.
    #[schemars(with = "String")]
    pub state: StepState,
    /// Why it has not succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The revision of its release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// Whether the step leaves its release alone once that is installed, so that drift is not repaired.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub install_only: bool,
}

impl StepSummary {
    pub(super) fn of(step: &StepStatus, install_only: bool) -> Self {
        // What a step did differs between runs, and would make a write of each run that has nothing to do.
        let message = Some(step.message.clone()).filter(|text| step.state != StepState::Succeeded && !text.is_empty());
        let revision = step.release.as_ref().and_then(|release| release.revision);
        Self { name: step.name.clone(), state: step.state, message, revision, install_only }
    }
}

/// Where a Stack stands, which decides its three conditions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Ready,
    Progressing,
    /// It has failed, and trying again may help.
    Retrying,
    /// Only a change to its source or its spec can help.
    Stalled,
    AwaitingApproval,
    Suspended,
}

impl ControllerStatus {
    /// The condition of this type.
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.name == name)
    }

    /// Whether this condition is true.
    pub fn is(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition.status == "True")
    }

    pub(super) fn enter(&mut self, phase: Phase, reason: &str, message: &str) {
        let word = |is_true| if is_true { "True" } else { "False" };
        let ready = match phase {
            Phase::Progressing | Phase::Suspended => "Unknown",
            _ => word(phase == Phase::Ready),
        };
        let statuses = [
            (READY, ready),
            (RECONCILING, word(matches!(phase, Phase::Progressing | Phase::Retrying))),
            (STALLED, word(phase == Phase::Stalled)),
        ];
        let conditions = statuses.map(|(name, status)| {
            let mut condition =
                Condition::new(name, status, reason, if name == READY || status == "True" { message } else { "" });
            if let Some(former) = self.condition(name).filter(|former| former.status == status) {
                condition.last_transition_time.clone_from(&former.last_transition_time);
            }
            Condition { observed_generation: Some(self.observed_generation), ..condition }
        });
        self.conditions = conditions.into();
    }
}

impl Condition {
    pub(super) fn new(name: &str, status: &str, reason: &str, message: &str) -> Self {
        Self {
            name: name.into(),
            status: status.into(),
            reason: reason.into(),
            message: cut(message, MAX_MESSAGE_BYTES).into(),
            last_transition_time: format!("{:.0}", jiff::Timestamp::now()),
            observed_generation: None,
        }
    }
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Severity {
    Normal,
    Warning,
}

impl Shared {
    /// Makes `status` all that the field manager `manager` says about the Stack.
    pub(super) async fn write_status(&self, stack: &ControlledStack, manager: &str, status: Value) -> Result<()> {
        let metadata = json!({"name": stack.name, "uid": stack.uid()});
        let body =
            json!({"apiVersion": stacks().api_version(), "kind": "Stack", "metadata": metadata, "status": status});
        Ok(self.writer().by(manager).patch_status(&stacks(), &stack.id(), PatchKind::Apply, &body).await.map(drop)?)
    }

    /// Logs something that happened to a Stack, and records it as an Event. Losing an Event fails nothing.
    pub(super) async fn announce(&self, stack: &ControlledStack, severity: Severity, reason: &str, note: &str) {
        self.log(&format!("{}/{}: {reason}: {note}", stack.namespace, stack.name));
        let (events, now) = (Resource::built_in("events.k8s.io/v1", "Event", "events", true), jiff::Timestamp::now());
        let id = events.id(Some(&stack.namespace), &format!("{}.{:x}", stack.name, now.as_nanosecond()));
        let mut regarding = stack.reference();
        regarding["namespace"] = stack.namespace.as_str().into();
        let event = json!({
            "metadata": {"name": id.name},
            "eventTime": format!("{now:.6}"),
            "type": format!("{severity:?}"),
            "action": "Reconcile",
            "reason": reason,
            "note": cut(note, MAX_NOTE_BYTES),
            "regarding": regarding,
            "reportingController": MANAGER,
            "reportingInstance": MANAGER,
        });
        if let Err(failure) = self.writer().create(&events, &id, &event).await {
            self.log(&format!("cannot record an Event in {}: {}", stack.namespace, failure.message()));
        }
    }
}
