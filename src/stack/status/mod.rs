//! Keeps the progress of a stack in a ConfigMap, so that it can be read from any machine.

pub(super) mod encoding;
mod history;
mod lock;
mod namesakes;
mod nodes;
mod recorder;
mod store;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize};

pub use history::{RecordedRun, RecordedStep};
pub(super) use history::{RunLog, StepOptions};
pub(super) use lock::{IfDeleted, StackLock};
pub(super) use recorder::Recorder;
pub(super) use store::{Store, list_stacks, namespaces_with_stack};

use super::StepKind;
use crate::event::StepState;

/// The status of a stack, as written by the last run that changed anything. It holds no values, variables or outputs.
///
/// Times are in RFC 3339, in UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StackStatus {
    /// The stack's name.
    pub name: String,
    /// The namespace that holds this status.
    pub namespace: String,
    /// The environment that is installed here, if the stack has environments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// `Running`, `Failed`, `Succeeded`, or `Pending` if some steps have never been run.
    /// A run that was killed leaves `Running`.
    pub state: StepState,
    /// When the run began.
    pub started: String,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// The steps, followed by those that are no longer in the stack but still installed.
    #[serde(deserialize_with = "with_release_names")]
    pub steps: Vec<StepStatus>,
    /// The cluster, as it was when a run last ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterStatus>,
    /// The progress of building the cluster, for a stack that builds its own.
    #[cfg(feature = "hosts")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<super::BuildStatus>,
}

impl StackStatus {
    /// The state that follows from those of the steps, once no run is under way.
    pub(super) fn state_of_steps(&self) -> StepState {
        let has = |state| self.steps.iter().any(|step| step.state == state);
        match () {
            () if has(StepState::Failed) => StepState::Failed,
            () if has(StepState::Pending) || has(StepState::Skipped) || has(StepState::Running) => StepState::Pending,
            () => StepState::Succeeded,
        }
    }
}

/// A stored release with no name has that of its step.
fn with_release_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<StepStatus>, D::Error> {
    let mut steps = Vec::<StepStatus>::deserialize(input)?;
    for StepStatus { name, release, .. } in &mut steps {
        release.iter_mut().filter(|it| it.name.is_empty()).for_each(|it| it.name.clone_from(name));
    }
    Ok(steps)
}

/// The condition of one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepStatus {
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: StepKind,
    /// The state of the step.
    pub state: StepState,
    /// What the step did, or why it did not succeed.
    #[serde(default)]
    pub message: String,
    /// When it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<String>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// The steps that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// The step's `tags`, so that a selector still finds it after you remove it from the file.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// The release that the step has installed, or has begun to install.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<StepRelease>,
    /// For a command with `onChange`, the watched steps that have not changed since the command last succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to_date_with: Option<BTreeSet<String>>,
}

/// The release of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepRelease {
    /// Its name.
    #[serde(default)]
    pub name: String,
    /// The namespace of its records.
    pub namespace: String,
    /// The kubeconfig context of its cluster, if the step names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Its revision when the step last succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The revision that the step made when it last ran, if that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_revision: Option<u32>,
    /// The name of its chart or component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The version of its chart or component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// A release's name, namespace and context.
pub(super) type ReleaseKey = (String, String, Option<String>);

impl StepRelease {
    pub(super) fn new(name: &str, namespace: &str, context: Option<&str>) -> Self {
        let (namespace, context) = (namespace.to_owned(), context.map(String::from));
        Self {
            name: name.to_owned(),
            namespace,
            context,
            revision: None,
            failed_revision: None,
            source: None,
            version: None,
        }
    }

    /// What tells it from every other release.
    pub(super) fn key(&self) -> ReleaseKey {
        (self.name.clone(), self.namespace.clone(), self.context.clone())
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace && self.context == other.context
    }
}

impl StepStatus {
    pub(super) fn pending(name: &str, kind: StepKind, needs: Vec<String>) -> Self {
        let (message, started, ended, tags, release, up_to_date_with) = Default::default();
        Self {
            name: name.to_owned(),
            kind,
            state: StepState::Pending,
            up_to_date_with,
            message,
            started,
            ended,
            needs,
            tags,
            release,
        }
    }

    /// Whether both stand for one and the same release.
    pub(super) fn shares_release_with(&self, other: &Self) -> bool {
        let releases = self.release.as_ref().zip(other.release.as_ref());
        releases.is_some_and(|(ours, theirs)| ours.is_same_as(theirs))
    }

    /// Whether it has left the stack or is switched off.
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.state, StepState::Orphaned | StepState::Disabled)
    }

    pub(super) fn orphaned(self) -> Self {
        Self { state: StepState::Orphaned, message: "no longer in the stack, but still installed".into(), ..self }
    }
}

/// A cluster's version and nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterStatus {
    /// Such as `v1.34.1`.
    pub kubernetes_version: String,
    /// How many nodes have each role. A node may have several.
    #[serde(default)]
    pub node_counts: BTreeMap<String, usize>,
    /// Absent if the user may not list nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeStatus>>,
}

/// One node of a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// Its internal address, or else its first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The roles that its labels give it, or else `worker`.
    pub roles: Vec<String>,
}
