//! Reads and writes the label and annotations with which Helm marks the objects of a release.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::crds::WRITTEN_BY;
use super::storage::ReleaseStorage;
use super::{Release, check_name, check_namespace};
use crate::cluster::Query;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Item, Run};
use crate::report::ObjectId;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

#[derive(PartialEq)]
pub(super) enum Owner {
    Us,
    Nobody,
    /// Another release, as `namespace/name`.
    Other(String),
}

/// The release that an object is marked with, as `namespace/name`.
pub(super) fn release_of(metadata: &Value, default_namespace: &str) -> Option<String> {
    let annotation = |key| metadata["annotations"][key].as_str();
    match annotation(RELEASE_NAME) {
        Some(name) => Some(format!("{}/{name}", annotation(RELEASE_NAMESPACE).unwrap_or(default_namespace))),
        None => annotation(WRITTEN_BY).map(str::to_owned),
    }
}

/// Keeps each Namespace and CRD whose deletion would also delete objects of a release other than `own`.
pub(super) async fn keep_what_other_releases_need(run: &Run, items: &mut [Item], own: &str) -> Result<()> {
    for item in items {
        if run.options.delete_data
            && !item.is_left_alone()
            && let Some(other) = releases_within(run, item).await?.into_iter().find(|release| release != own)
        {
            item.keep(format!("deleting it would delete objects of the release {other}"));
        }
    }
    Ok(())
}

/// The releases that have their records in a Namespace, or objects of a definition's kind.
async fn releases_within(run: &Run, item: &Item) -> Result<Vec<String>> {
    let Some(live) = &item.live else { return Ok(Vec::new()) };
    let name = &item.id.name;
    if item.id.is("", "Namespace") {
        let query = Query { metadata_only: true, ..Query::labels("owner=helm") };
        let mut records = Vec::new();
        for storage in ReleaseStorage::ALL {
            records.extend(run.cluster.list(&storage.resource(), Some(name), &query).await?.items);
        }
        return Ok(records
            .iter()
            .filter_map(|it| Some(format!("{name}/{}", it["metadata"]["labels"]["name"].as_str()?)))
            .collect());
    }
    let [group, kind] =
        [&live["spec"]["group"], &live["spec"]["names"]["kind"]].map(|it| it.as_str().unwrap_or_default());
    let kinds = run.discovery().await?;
    let Some(resource) = kinds.find_in_group(group, kind).filter(|_| item.is_crd()) else {
        return Ok(Vec::new());
    };
    let marked = Query { metadata_only: true, ..Query::labels(format!("{MANAGED_BY}=Helm")) };
    let objects = match run.cluster.list(resource, None, &marked).await {
        Err(failure) if failure.is(404) => Vec::new(),
        list => list?.items,
    };
    Ok(objects.iter().filter_map(|object| release_of(&object["metadata"], "")).collect())
}

impl Release {
    pub(super) fn qualified_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(super) fn mark(&self, item: &mut Item) {
        item.object.set_label(MANAGED_BY, "Helm");
        item.object.set_annotation(RELEASE_NAME, &self.name);
        item.object.set_annotation(RELEASE_NAMESPACE, &self.namespace);
    }

    pub(super) fn owner(&self, metadata: &Value) -> Owner {
        match release_of(metadata, &self.namespace) {
            None => Owner::Nobody,
            Some(owner) if owner == self.qualified_name() => Owner::Us,
            Some(owner) => Owner::Other(owner),
        }
    }

    /// Those of `items` that are marked as another release's, although that release is gone or no longer lists them.
    pub(super) async fn find_abandoned(&self, items: Vec<&Item>) -> Result<HashSet<ObjectId>> {
        let mut by_owner = BTreeMap::<String, Vec<&ObjectId>>::new();
        for item in items {
            if let Owner::Other(owner) = self.owner(item.live_metadata()) {
                by_owner.entry(owner).or_default().push(&item.id);
            }
        }
        let mut abandoned = HashSet::new();
        for (owner, ids) in by_owner {
            let Some((namespace, name)) = owner.split_once('/') else { continue };
            if check_namespace(namespace).and(check_name(name)).is_err() {
                continue;
            }
            match Box::pin(self.listed_by(namespace, name)).await {
                // A release that we cannot see may well be there.
                Err(error) if error.kind() == ErrorKind::Denied => {}
                listed => {
                    let listed = listed?;
                    abandoned.extend(ids.into_iter().filter(|id| !listed.contains(id)).cloned());
                }
            }
        }
        Ok(abandoned)
    }

    async fn listed_by(&self, namespace: &str, name: &str) -> Result<HashSet<ObjectId>> {
        let mut listed = HashSet::new();
        for storage in ReleaseStorage::ALL {
            let other = Self { name: name.into(), namespace: namespace.into(), storage, ..self.clone() };
            let former = other.former(&other.history().await?, &*self.run.discovery().await?).await?;
            listed.extend(former.all().map(|item| item.id.clone()));
        }
        Ok(listed)
    }

    /// Fails if `item` exists and this release may not write it. With `is_known`, the object counts as ours even
    /// without Helm's annotations.
    pub(super) fn check_ownership(&self, item: &Item, is_known: bool, abandoned: &HashSet<ObjectId>) -> Result<()> {
        if item.live.is_none() || item.is_terminating() {
            return Ok(());
        }
        let refuse = |message: String, hint| {
            Err(item.blame(Error::new(ErrorKind::Conflict, message).with_hint(hint).naming(&["adopt"])))
        };
        let consent = match self.options.stack {
            Some(_) => "set `adopt: true` on the step to take it over",
            None => "use `adopt` to take it over",
        };
        match self.owner(item.live_metadata()) {
            Owner::Other(_) if item.moved.is_some() => Ok(()),
            Owner::Other(_) if abandoned.contains(&item.id) && self.options.adopt => Ok(()),
            Owner::Other(owner) if abandoned.contains(&item.id) => {
                refuse(format!("it was left behind by the release {owner}"), consent)
            }
            Owner::Other(owner) => refuse(
                format!("it belongs to the release {owner}"),
                "give the object another name, or remove it from that release",
            ),
            // The namespace has to be there before the release can be, so it cannot be a stranger.
            Owner::Nobody if !(is_known || self.options.adopt || self.is_own_namespace(item)) => {
                refuse(format!("it exists, and is not part of the release {}", self.name), consent)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn is_own_namespace(&self, item: &Item) -> bool {
        item.id.is("", "Namespace") && item.id.name == self.namespace
    }

    /// Keeps an object that the release used to own, if it now belongs to somebody else.
    pub(super) fn keep_if_foreign(&self, item: &mut Item) {
        match self.owner(item.live_metadata()) {
            Owner::Us => {}
            // A StatefulSet that is gone has no marks, but may have left claims.
            _ if item.live.is_none() => {}
            Owner::Other(owner) => item.keep(format!("it belongs to the release {owner}")),
            Owner::Nobody => item.keep("it lacks the label and annotations of this release"),
        }
    }
}
