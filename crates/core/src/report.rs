//! What a run changed.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::saved_plan::SavedPlan;

/// Names one object in a cluster. It has no API version, because the same object can be read through several versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectId {
    /// The API group, empty for the core group.
    pub group: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// The namespace, or `None` for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
}

impl ObjectId {
    #[doc(hidden)]
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.map(Into::into), name: name.into() }
    }

    #[doc(hidden)]
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    #[doc(hidden)]
    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

/// `Kind/name`, or `Kind/namespace/name`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
            None => write!(f, "{}/{}", self.kind, self.name),
        }
    }
}

/// What happened to an object, or in a dry run what would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// The object did not exist, and was created.
    Created,
    /// The object differed from the input, and was updated.
    Configured,
    /// The object already matched the input.
    Unchanged,
    /// The object is no longer wanted, and was deleted.
    Deleted,
    /// The object is no longer wanted, but was kept because deleting it could lose data or harm its owner.
    Kept,
    /// The object has moved from one step of a stack to another, without being recreated. Both steps report it.
    Moved,
}

impl Action {
    /// Whether the object was written to.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Created | Self::Configured | Self::Deleted | Self::Moved)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Kept => "kept",
            Self::Moved => "moved",
        })
    }
}

/// One object's line of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The object.
    pub object: ObjectId,
    /// What happened to it.
    pub action: Action,
    /// An explanation, where the action needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The field managers whose values were overwritten.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken_from: Vec<String>,
    /// A unified diff, if diffs were asked for. The values of Secrets are masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Change {
    #[doc(hidden)]
    pub fn new(object: ObjectId, action: Action) -> Self {
        Self { object, action, reason: None, taken_from: Vec::new(), diff: None }
    }

    #[doc(hidden)]
    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }
}

/// What happened to a release as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReleaseAction {
    /// The release did not exist or had never been deployed, and was installed.
    Installed,
    /// The release has a new revision.
    Upgraded,
    /// The release has a new revision with the content of an earlier one.
    RolledBack,
    /// The release has no new revision. Objects that had drifted may still have been repaired.
    Unchanged,
    /// The release was removed.
    Removed,
}

/// The release that a run worked on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReleaseChange {
    /// The release's name.
    pub name: String,
    /// The namespace that holds its records.
    pub namespace: String,
    /// Its revision after the run.
    pub revision: u32,
    /// What happened to it.
    pub action: ReleaseAction,
    /// The chart's rendered `NOTES.txt`. It may quote secrets, so it is not serialized.
    #[serde(skip)]
    pub notes: Option<String>,
}

impl ReleaseChange {
    #[doc(hidden)]
    pub fn new(name: &str, namespace: &str, revision: u32, action: ReleaseAction) -> Self {
        Self { name: name.into(), namespace: namespace.into(), revision, action, notes: None }
    }
}

/// A hook that ran, or in a dry run would.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookRun {
    /// The hook's object.
    pub object: ObjectId,
    /// The event that it ran for, such as `pre-install`.
    pub event: String,
}

impl HookRun {
    #[doc(hidden)]
    pub fn new(object: ObjectId, event: &str) -> Self {
        Self { object, event: event.into() }
    }
}

/// Something that was done to a host, or in a dry run would be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostChange {
    /// The host's name, or `(cluster)` for a change to what all hosts share.
    pub host: String,
    /// Such as `restart containerd`.
    pub action: String,
}

impl HostChange {
    #[doc(hidden)]
    pub fn new(host: &str, action: String) -> Self {
        Self { host: host.to_owned(), action }
    }
}

/// The outcome of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// Whether this was a dry run. If so, nothing was written, and the report says what would have happened.
    pub dry_run: bool,
    /// The release, for a run that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseChange>,
    /// The revision that the run made, and that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_revision: Option<u32>,
    /// A line for each object, in the order of installation.
    pub objects: Vec<Change>,
    /// The hooks, in the order in which they ran.
    pub hooks: Vec<HookRun>,
    /// The outputs that you asked for, by name.
    pub outputs: BTreeMap<String, serde_json::Value>,
    /// The same outputs with their secret values masked, for showing to people.
    #[serde(skip)]
    pub masked_outputs: BTreeMap<String, serde_json::Value>,
    /// Warnings, the API server's included.
    pub warnings: Vec<String>,
    /// The plan, if you asked for a plan or a diff. It is not serialized with the report, so save it separately.
    #[serde(skip)]
    pub plan: Option<SavedPlan>,
}

impl Report {
    /// Whether the run changed anything, or in a dry run would.
    pub fn changed(&self) -> bool {
        self.objects.iter().any(|change| change.action.is_change())
            || self.release.as_ref().is_some_and(|release| release.action != ReleaseAction::Unchanged)
    }

    /// Counts the objects whose action is `action`.
    pub fn count(&self, action: Action) -> usize {
        self.objects.iter().filter(|change| change.action == action).count()
    }
}
