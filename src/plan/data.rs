//! Finds the objects whose deletion would lose data.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;

use super::data_kinds::is_data_kind;
use super::{Item, Run};
use crate::cluster::Resource;
use crate::error::{ErrorKind, Result};
use crate::manifest::is_built_in;
use crate::report::ObjectId;

const HOLDS_DATA: &str = "deployer/holds-data";
pub(super) const ANNOTATED: &str = "its annotation deployer/holds-data says that it holds data";

/// What the annotation says, if the object has it. A misspelled value must not cost data, so only `false` is false.
pub(super) fn annotated_as_data(object: &Value) -> Option<bool> {
    object["metadata"]["annotations"][HOLDS_DATA].as_str().map(|value| value != "false")
}

/// Whether the item is a CRD or a Namespace. Deleting one deletes other objects, but it holds no data itself.
pub(super) fn is_container(item: &Item) -> bool {
    item.is_crd() || item.id.is("", "Namespace")
}

impl Run {
    /// Why deleting each of `items` could lose data. Those that are safe to delete, or do not exist, have no entry.
    pub async fn find_data(&self, items: &[&Item]) -> Result<HashMap<ObjectId, String>> {
        let items: Vec<(&Item, &Value)> = items.iter().filter_map(|it| Some((*it, it.live.as_ref()?))).collect();
        let unannotated = items.iter().filter(|(_, live)| annotated_as_data(live).is_none());
        let by_definition = self.annotated_definitions(unannotated.map(|(item, _)| &item.resource).collect()).await?;

        let (mut reasons, mut undecided) = (HashMap::new(), Vec::new());
        for (item, live) in items {
            let annotation = annotated_as_data(live).or_else(|| by_definition.get(&item.resource).copied());
            match self.evident_data(item, annotation) {
                Some(reason) => drop(reasons.insert(item.id.clone(), reason.to_owned())),
                None => undecided.push((item, annotation)),
            }
        }

        let subjects: Vec<ObjectId> = undecided.iter().map(|(item, _)| owning_identity(item)).collect();
        let findings = self.find_data_owners(&subjects).await?;
        for ((item, annotation), subject) in undecided.into_iter().zip(subjects) {
            let Some(found) = findings.get(&subject.namespace) else { continue };
            if let Some(data) = found.owners.get(&subject) {
                reasons.insert(item.id.clone(), format!("deleting it deletes {data}"));
            } else if let Some(obstacle) = &found.obstacle {
                // Of Kubernetes' own kinds, only a StatefulSet is given claims, and its spec has told us about that.
                if annotation.is_none() && !is_built_in(&item.id.group) {
                    reasons.insert(item.id.clone(), format!("it may own data ({obstacle})"));
                }
            }
        }
        Ok(reasons)
    }

    /// Why the object is never deleted just to be created again, whatever the flags say.
    pub(super) fn irreplaceable(&self, item: &Item) -> Option<&'static str> {
        let is_volume = item.id.is("", "PersistentVolume") || item.id.is("", "PersistentVolumeClaim");
        let is_data = item.live.as_ref().and_then(annotated_as_data).unwrap_or(true);
        let takes_claims_along = |live: &Value| {
            live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
                && live["spec"]["volumeClaimTemplates"][0].is_object()
        };
        if item.is_crd() {
            Some("deleting it deletes every object of its kind")
        } else if item.id.is("", "Namespace") {
            Some("deleting it deletes everything in it")
        } else if is_volume && is_data {
            Some("it holds data")
        } else if item.id.is("apps", "StatefulSet") && item.live.as_ref().is_some_and(takes_claims_along) {
            Some("deleting it deletes its claims")
        } else if self.options.readiness.follows_contract(&item.id) {
            Some("deleting it destroys infrastructure")
        } else {
            None
        }
    }

    /// The reason to treat the item as data, if that can be told without reading other objects.
    fn evident_data(&self, item: &Item, annotation: Option<bool>) -> Option<&'static str> {
        self.irreplaceable(item).or_else(|| match annotation {
            Some(true) => Some(ANNOTATED),
            Some(false) => None,
            None => is_data_kind(&item.id.group, &item.id.kind).then_some("it represents stored data"),
        })
    }

    /// What the annotation on the CRD of each of `resources` says.
    async fn annotated_definitions(&self, resources: BTreeSet<&Resource>) -> Result<HashMap<Resource, bool>> {
        let custom = resources.into_iter().filter(|resource| !is_built_in(&resource.group));
        let reads: Vec<_> = custom.map(|resource| self.annotated_definition(resource)).collect();
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn annotated_definition(&self, resource: &Resource) -> Result<Option<(Resource, bool)>> {
        let id = resource.definition_id();
        let definition = match self.cluster.get(&Resource::definitions(), &id).await {
            // No role within a namespace may read CRDs, so to keep the object would keep every custom resource.
            Err(failure) if failure.kind() == ErrorKind::Denied => {
                self.journal.warn(&format!(
                    "you may not read {id}, so deployer looks for {HOLDS_DATA} only on the objects of that kind"
                ));
                None
            }
            definition => definition?,
        };
        Ok(definition.as_ref().and_then(annotated_as_data).map(|holds_data| (resource.clone(), holds_data)))
    }
}

/// The object that `ownerReferences` name when they mean `item`. A Crossplane claim owns nothing itself: it stands for
/// a composite resource of the whole cluster, which is deleted with it.
fn owning_identity(item: &Item) -> ObjectId {
    let spec = item.live.as_ref().map_or(&Value::Null, |live| &live["spec"]);
    let composite = &spec["resourceRef"];
    match (composite["kind"].as_str(), composite["name"].as_str()) {
        (Some(kind), Some(name)) if spec["compositeDeletePolicy"].is_string() => {
            ObjectId::new(&item.id.group, kind, None, name)
        }
        _ => item.id.clone(),
    }
}
