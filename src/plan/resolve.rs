//! Turns objects into items, by finding the resource that serves each.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::normalise::normalise;
use super::{Item, Run, check_strings};
use crate::cluster::{Discovery, Resource};
use crate::error::{Error, Result};
use crate::manifest::{Object, entry};
use crate::report::ObjectId;

impl Run {
    /// The kinds that `objects` may use: those that the cluster serves, and those that they define.
    pub async fn kinds_for(&self, objects: &[&Object]) -> Result<Arc<Discovery>> {
        let with_definitions = |mut discovery: Arc<Discovery>| {
            for definition in objects.iter().filter(|object| object.is_crd()) {
                Arc::make_mut(&mut discovery).add_definition(&definition.body);
            }
            let foreseen = self.options.earlier_steps.iter().flat_map(|it| it.definitions().clone().into_values());
            foreseen.for_each(|definition| Arc::make_mut(&mut discovery).add_definition(&definition));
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
            check_strings(&object)?;
            normalise(&mut object.body, resource).map_err(|error| object.blame(error))?;
            self.journal.note_secrets_of(&object.body);
            let item = Item::new(resource.clone(), object);
            match positions.get(&item.id).map(|position| &items[*position].object) {
                Some(first) if !item.id.name.is_empty() => {
                    if first.body != item.object.body {
                        let message = format!("it is also defined at {}, with other content", first.origin);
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

    /// Checks what needs no live objects: that each item has a name, and that the objects which the options name are
    /// among them.
    pub fn check_input(&self, items: &[Item]) -> Result<()> {
        if let Some(item) = items.iter().find(|item| item.id.name.is_empty()) {
            let error = Error::input("it has only `generateName`, so a second run could not find it again");
            return Err(item.blame(error.with_hint("give it a `metadata.name`")));
        }
        for field in &self.options.ignored {
            let sets_it = |item: &Item| field.applies_to(&item.id) && !field.path.select(&item.object.body).is_empty();
            if !items.iter().any(sets_it) {
                self.journal.warn(&format!("no object of the input has the field to ignore, {field}"));
            }
        }
        self.options.readiness.check_targets(&items.iter().map(|item| item.id.clone()).collect::<Vec<_>>())
    }

    /// Works like `resolve_former`, but fails if an object's API is unavailable. Skipping such an object would leave it
    /// behind forever.
    pub fn resolve_for_deletion(&self, objects: Vec<Object>, namespace: &str, kinds: &Discovery) -> Result<Vec<Item>> {
        match objects.iter().find(|object| kinds.is_unavailable(object.api_version())) {
            Some(object) => Err(object.blame(kinds.unknown_kind(object.api_version(), object.kind()))),
            None => Ok(self.resolve_former(objects, namespace, kinds)),
        }
    }

    /// Works like `resolve`, for the objects of earlier revisions. If their API version is no longer served, it uses
    /// another. If their kind is gone, it leaves them out.
    pub fn resolve_former(&self, objects: Vec<Object>, namespace: &str, kinds: &Discovery) -> Vec<Item> {
        let resolve = |mut object: Object| {
            let (api_version, kind) = (object.api_version(), object.kind());
            let resource = kinds.find(api_version, kind).or_else(|| kinds.find_in_group(present_group(&object), kind));
            let Some(resource) = resource else {
                if kinds.is_unavailable(api_version) {
                    self.journal.warn(&format!(
                        "{} is left alone, because the API {api_version} is not available",
                        object.id()
                    ));
                }
                return None;
            };
            object.body["apiVersion"] = resource.api_version().into();
            place(&mut object.body, resource, namespace);
            // Whatever is wrong with it was reported when it was new, and is no reason not to delete it.
            let _ = normalise(&mut object.body, resource);
            self.journal.note_secrets_of(&object.body);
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

pub(super) fn place(body: &mut Value, resource: &Resource, default_namespace: &str) {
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
