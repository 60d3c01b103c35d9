//! An object together with what the cluster says about it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::Run;
use super::autoscalers::Autoscaled;
use super::normalise::normalise;
use crate::cluster::{Discovery, Resource};
use crate::error::{Error, Location, Result};
use crate::manifest::{Object, entry};
use crate::readiness::Target;
use crate::report::{Action, Change, ObjectId};

#[derive(Clone)]
pub(crate) struct Item {
    pub id: ObjectId,
    pub resource: Resource,
    pub object: Object,
    /// As last read or written.
    pub live: Option<Value>,
    pub standing: Standing,
    /// The bodies that earlier revisions gave it, if it has changed since.
    pub former: Vec<Value>,
    pub(super) autoscaled: Option<Autoscaled>,
    /// Whether it asks for a node port or the like that another object lets go of in this run.
    pub(super) takes_over: bool,
}

/// What is known about whether an object has to be written.
#[derive(Clone, PartialEq)]
pub(crate) enum Standing {
    Unknown,
    Differs,
    /// It has failed, and can only be run again as a new object.
    Spent,
    Matches,
    /// It differed, and this run has written it.
    Written,
    /// It is not to be touched, and this is its line in the report.
    Exempt(Box<Change>),
}

impl Item {
    pub fn new(resource: Resource, object: Object) -> Self {
        Self {
            id: object.id(),
            resource,
            object,
            live: None,
            standing: Standing::Unknown,
            former: Vec::new(),
            autoscaled: None,
            takes_over: false,
        }
    }

    /// An object that is known by name only.
    pub fn named(resource: Resource, namespace: Option<&str>, name: &str) -> Self {
        let mut body = serde_json::json!({"apiVersion": resource.api_version(), "kind": resource.kind});
        *entry(&mut body, &["metadata", "name"]) = name.into();
        place(&mut body, &resource, namespace.unwrap_or_default());
        Self::new(resource, Object { body, origin: Location::new("") })
    }

    pub fn target(&self) -> Target {
        let is_unchanged = self.standing == Standing::Matches;
        Target { resource: self.resource.clone(), id: self.id.clone(), live: self.live.clone(), is_unchanged }
    }

    /// The live object's `metadata`, or null.
    pub fn live_metadata(&self) -> &Value {
        self.live.as_ref().map_or(&Value::Null, |live| &live["metadata"])
    }

    /// Spares the object from being deleted.
    pub fn keep(&mut self, reason: impl Into<String>) {
        self.standing = Standing::Exempt(Box::new(Change::new(self.id.clone(), Action::Kept).because(reason)));
    }

    /// Spares the object from being written.
    pub fn leave(&mut self, reason: &str) {
        self.standing = Standing::Exempt(Box::new(Change::new(self.id.clone(), Action::Unchanged).because(reason)));
    }

    pub fn is_exempt(&self) -> bool {
        matches!(self.standing, Standing::Exempt(_))
    }

    /// Whether the cluster is known to have the object as the input has it.
    pub(super) fn is_in_place(&self) -> bool {
        matches!(self.standing, Standing::Matches | Standing::Written)
    }

    /// Whether it is a Job that deletes itself when done.
    pub(super) fn deletes_itself(&self) -> bool {
        self.id.is("batch", "Job") && !self.object.body["spec"]["ttlSecondsAfterFinished"].is_null()
    }

    /// Whether it is such a Job, and is gone or going.
    pub fn has_expired(&self) -> bool {
        self.deletes_itself() && (self.live.is_none() || self.is_terminating())
    }

    /// The live object's condition of this type, if it has this status.
    pub(super) fn condition(&self, kind: &str, status: &str) -> Option<&Value> {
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

    pub fn is_terminating(&self) -> bool {
        self.live_metadata()["deletionTimestamp"].is_string()
    }

    pub fn is_definition(&self) -> bool {
        self.id.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether this is the namespace or the definition of the object `id`.
    pub fn contains(&self, id: &ObjectId, resource: &Resource) -> bool {
        if self.is_definition() {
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
}

impl Run {
    /// The kinds that `objects` may use: those that the cluster serves, and those that they define.
    pub async fn kinds_for(&self, objects: &[&Object]) -> Result<Arc<Discovery>> {
        let with_definitions = |mut discovery: Arc<Discovery>| {
            for definition in
                objects.iter().filter(|object| object.is("apiextensions.k8s.io", "CustomResourceDefinition"))
            {
                Arc::make_mut(&mut discovery).add_definition(&definition.body);
            }
            discovery
        };
        let kinds = with_definitions(self.discovery().await?);
        if objects.iter().all(|object| kinds.find(object.api_version(), object.kind()).is_some()) {
            return Ok(kinds);
        }
        // Somebody may have defined the kind since we asked: an operator that an earlier step installed, say.
        Ok(with_definitions(self.cluster.discovery(Instant::now()).await?))
    }

    /// Gives each object its resource and namespace, and the form in which it is sent.
    pub fn resolve(&self, objects: Vec<Object>, namespace: &str, kinds: &Discovery) -> Result<Vec<Item>> {
        let mut items: Vec<Item> = Vec::with_capacity(objects.len());
        let mut positions = HashMap::<ObjectId, usize>::with_capacity(objects.len());
        for mut object in objects {
            let Some(resource) = kinds.find(object.api_version(), object.kind()) else {
                return Err(object.blame(kinds.unknown_kind(object.api_version(), object.kind())));
            };
            place(&mut object.body, resource, namespace);
            check_names(&object)?;
            normalise(&mut object.body, resource).map_err(|error| object.blame(error))?;
            self.journal.guard(&object.body);
            let item = Item::new(resource.clone(), object);
            match positions.get(&item.id).map(|position| &items[*position].object) {
                Some(first) if !item.id.name.is_empty() => {
                    if first.body != item.object.body {
                        let message = format!("it is also defined, differently, at {}", first.origin);
                        return Err(item.blame(Error::input(message).with_hint("keep one of the two")));
                    }
                }
                _ => {
                    positions.insert(item.id.clone(), items.len());
                    items.push(item);
                }
            }
        }
        Ok(items)
    }

    /// As `resolve_former`, for objects that may have to be deleted. To pass over one would leave it behind for good.
    pub fn resolve_doomed(&self, objects: Vec<Object>, namespace: &str, kinds: &Discovery) -> Result<Vec<Item>> {
        match objects.iter().find(|object| kinds.is_unavailable(object.api_version())) {
            Some(object) => Err(object.blame(kinds.unknown_kind(object.api_version(), object.kind()))),
            None => Ok(self.resolve_former(objects, namespace, kinds)),
        }
    }

    /// As `resolve`, for objects that were written at some time. Their API version may be one that is no longer
    /// served; if the whole kind has gone, so have they.
    pub fn resolve_former(&self, objects: Vec<Object>, namespace: &str, kinds: &Discovery) -> Vec<Item> {
        let resolve = |mut object: Object| {
            let (api_version, kind) = (object.api_version(), object.kind());
            let resource = kinds.find(api_version, kind).or_else(|| kinds.find_in_group(present_group(&object), kind));
            let Some(resource) = resource else {
                if kinds.is_unavailable(api_version) {
                    self.journal
                        .warn(&format!("{}: left alone, as the API {api_version} is not available", object.id()));
                }
                return None;
            };
            object.body["apiVersion"] = resource.api_version().into();
            place(&mut object.body, resource, namespace);
            // Whatever is wrong with it was reported when it was new, and is no reason not to delete it.
            let _ = normalise(&mut object.body, resource);
            self.journal.guard(&object.body);
            check_names(&object).ok().filter(|()| !object.name().is_empty())?;
            Some(Item::new(resource.clone(), object))
        };
        objects.into_iter().filter_map(resolve).collect()
    }
}

/// The kinds of `extensions/v1beta1` moved to other groups, and their objects with them.
fn present_group(object: &Object) -> &str {
    match (object.group(), object.kind()) {
        ("extensions", "Deployment" | "DaemonSet" | "ReplicaSet") => "apps",
        ("extensions", "Ingress" | "NetworkPolicy") => "networking.k8s.io",
        (group, _) => group,
    }
}

fn place(body: &mut Value, resource: &Resource, default_namespace: &str) {
    if !resource.namespaced {
        body["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
    } else if body["metadata"]["namespace"].as_str().is_none_or(str::is_empty) {
        *entry(body, &["metadata", "namespace"]) = default_namespace.into();
    }
}

/// Refuses what could not be one segment of a URL. The server checks the rest.
fn check_names(object: &Object) -> Result<()> {
    match [object.name(), object.namespace().unwrap_or_default()]
        .into_iter()
        .find(|name| matches!(*name, "." | "..") || name.contains(['/', '%']))
    {
        Some(name) => Err(object.blame(Error::input(format!("{name:?} is not a valid name")))),
        None => Ok(()),
    }
}
