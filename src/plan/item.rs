//! An object together with what the cluster says about it.

use serde_json::Value;

use super::Decision;
use super::autoscalers::Autoscaled;
use super::preview::Prediction;
use super::resolve::place;
use crate::cluster::{Discovery, PatchKind, Resource, Writer};
use crate::error::{Error, ErrorKind, Location, Result};
use crate::manifest::{Object, entry};
use crate::readiness::Target;
use crate::report::{Action, Change, ObjectId};

#[derive(Clone)]
pub(crate) struct Item {
    pub id: ObjectId,
    pub resource: Resource,
    pub object: Object,
    /// The object in the cluster, as it was last read or written.
    pub live: Option<Value>,
    pub decision: Decision,
    /// Whether an earlier revision of the release lists the object, so that it is expected to exist.
    pub is_recorded: bool,
    /// The bodies that earlier revisions gave it, if it has changed since.
    pub former: Vec<Value>,
    pub(super) autoscaled: Option<Autoscaled>,
    /// Whether the object needs something, such as a node port, that another object releases in this run.
    pub(super) takes_over: bool,
    /// The step that it comes from or goes to, as the report says it.
    pub moved: Option<String>,
    /// The immutable fields for which it is recreated.
    pub(super) immutable_fields: Vec<String>,
    /// What a preview has found.
    pub prediction: Option<Box<Prediction>>,
}

impl Item {
    pub fn new(resource: Resource, object: Object) -> Self {
        Self {
            id: object.id(),
            resource,
            object,
            live: None,
            decision: Decision::Undecided,
            is_recorded: false,
            former: Vec::new(),
            autoscaled: None,
            takes_over: false,
            moved: None,
            immutable_fields: Vec::new(),
            prediction: None,
        }
    }

    /// An object that is known by name only.
    pub fn named(resource: Resource, namespace: Option<&str>, name: &str) -> Self {
        let mut body = serde_json::json!({"apiVersion": resource.api_version(), "kind": resource.kind});
        *entry(&mut body, &["metadata", "name"]) = name.into();
        place(&mut body, &resource, namespace.unwrap_or_default());
        Self::new(resource, Object { body, origin: Location::new("") })
    }

    /// As `named`, if the cluster serves the kind.
    pub fn with_id(id: &ObjectId, kinds: &Discovery) -> Option<Self> {
        Some(Self::named(kinds.find_in_group(&id.group, &id.kind)?.clone(), id.namespace.as_deref(), &id.name))
    }

    pub fn target(&self) -> Target {
        let is_unchanged = self.decision == Decision::Unchanged;
        Target { resource: self.resource.clone(), id: self.id.clone(), live: self.live.clone(), is_unchanged }
    }

    /// The live object's `metadata`, or null.
    pub fn live_metadata(&self) -> &Value {
        self.live.as_ref().map_or(&Value::Null, |live| &live["metadata"])
    }

    /// Treats the object as absent, because it will be gone by the time that it is written.
    pub fn assume_absent(&mut self) {
        self.live = None;
        if self.decision == Decision::Unchanged {
            self.decision = Decision::Undecided;
        }
    }

    /// Decides not to delete the object.
    pub fn keep(&mut self, reason: impl Into<String>) {
        self.decision = Decision::Keep(reason.into());
    }

    /// Decides not to write the object.
    pub fn skip(&mut self, reason: &str) {
        self.decision = Decision::Skip(reason.into());
    }

    pub fn is_left_alone(&self) -> bool {
        matches!(self.decision, Decision::Keep(_) | Decision::Skip(_))
    }

    /// The report's line, if the decision is neither to write the object nor to delete it.
    pub fn untouched(&self) -> Option<Change> {
        let mut change = Change::new(self.id.clone(), Action::Unchanged);
        (change.action, change.reason) = match &self.decision {
            Decision::Unchanged => (Action::Unchanged, self.autoscaling_note()),
            Decision::Skip(reason) => (Action::Unchanged, Some(reason.clone())),
            Decision::Keep(_) if self.moved.is_some() => (Action::Moved, self.moved.clone()),
            Decision::Keep(reason) => (Action::Kept, Some(reason.clone())),
            _ => return None,
        };
        Some(change)
    }

    /// The report's reason, if the object exists and has to be deleted and created again.
    pub fn recreation(&self) -> Option<String> {
        let (Decision::NeedsRecreate(reason), Some(_)) = (&self.decision, &self.live) else { return None };
        let colon = if self.immutable_fields.is_empty() { "" } else { ": " };
        Some(format!("deleted and created again, as {reason}{colon}{}", self.immutable_fields.join(", ")))
    }

    /// Whether a hook still has to install the object's CRD. No request about the object can be made until then.
    pub fn awaits_kind(&self) -> bool {
        self.resource.plural.is_empty()
    }

    /// Whether it is a Job that deletes itself when done.
    pub fn deletes_itself(&self) -> bool {
        self.id.is("batch", "Job") && !self.object.body["spec"]["ttlSecondsAfterFinished"].is_null()
    }

    /// Whether it is such a Job, and is gone or going.
    pub fn has_expired(&self) -> bool {
        self.deletes_itself() && (self.live.is_none() || self.is_terminating())
    }

    /// The live object's condition of this type, if it has this status.
    pub fn condition(&self, kind: &str, status: &str) -> Option<&Value> {
        let conditions = self.live.as_ref()?["status"]["conditions"].as_array()?;
        conditions.iter().find(|it| it["type"] == kind && it["status"] == status)
    }

    pub fn is_failed_job(&self) -> bool {
        self.id.is("batch", "Job") && self.condition("Failed", "True").is_some()
    }

    /// Whether the live object is marked to outlive its release.
    pub fn has_keep_policy(&self) -> bool {
        self.live_metadata()["annotations"]["helm.sh/resource-policy"] == "keep"
    }

    /// Whether the live object or the manifest has `helm.sh/resource-policy: keep`.
    pub fn is_marked_to_keep(&self) -> bool {
        let policy = self.object.annotation("helm.sh/resource-policy");
        self.has_keep_policy() || policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
    }

    pub fn is_terminating(&self) -> bool {
        self.live_metadata()["deletionTimestamp"].is_string()
    }

    pub fn is_crd(&self) -> bool {
        self.id.is_crd()
    }

    /// Frees the schemas of a CRD that has been written. They can be most of a run's memory.
    pub fn forget_schemas(&mut self) {
        let bodies = self.live.iter_mut().chain([&mut self.object.body]);
        let versions = bodies.filter_map(|body| body.pointer_mut("/spec/versions")?.as_array_mut()).flatten();
        versions.filter_map(Value::as_object_mut).for_each(|version| drop(version.remove("schema")));
    }

    /// Whether this item is the Namespace or the CRD of the object `id`.
    pub fn contains(&self, id: &ObjectId, resource: &Resource) -> bool {
        if self.is_crd() {
            return self.id.name == format!("{}.{}", resource.plural, resource.group);
        }
        self.id.is("", "Namespace") && id.namespace.as_ref() == Some(&self.id.name)
    }

    pub fn blame(&self, error: impl Into<Error>) -> Error {
        match self.object.origin.file() {
            "" => error.into().on(self.id.clone()),
            _ => self.object.blame(error.into()),
        }
    }

    pub fn blame_hook(&self, error: Error, event: &str) -> Error {
        let error = if error.kind() == ErrorKind::Failed { error.with_kind(ErrorKind::Hook) } else { error };
        self.blame(error.context(format!("the {event} hook failed")))
    }

    /// Deletes the live object, but not a successor of the same name. Returns true if the object is gone already.
    pub async fn delete(&self, writer: &Writer) -> Result<bool> {
        let uid = self.live_metadata()["uid"].as_str();
        writer.delete_and_check(&self.resource, &self.id, uid).await.map_err(|failure| self.blame(failure))
    }

    /// Patches the object, unless it is gone.
    pub async fn merge_patch(&self, writer: &Writer, patch: &Value) -> Result<()> {
        match writer.patch(&self.resource, &self.id, PatchKind::Merge, patch).await {
            Err(failure) if !failure.is(404) => Err(self.blame(failure)),
            _ => Ok(()),
        }
    }
}
