//! What the earlier revisions of a release may have left in the cluster.

use std::collections::HashSet;

use super::Release;
use super::history::History;
use super::hooks::Hook;
use super::record::ReleaseState;
use super::repeated::LargeDocuments;
use crate::cluster::{Discovery, Resource};
use crate::error::Result;
use crate::plan::Item;
use crate::report::ObjectId;

#[derive(Default)]
pub(super) struct EarlierObjects {
    /// The objects of each recent revision; one object may be there several times.
    pub listed: Vec<Item>,
    /// More of them, which the new revision repeats word for word. Only their names are known.
    pub repeated: Vec<Item>,
    /// Those of the last revision that succeeded.
    pub deployed: HashSet<ObjectId>,
    /// Whether a revision after that did not.
    pub is_unfinished: bool,
    pub leftovers: Vec<Item>,
    pub crds: Vec<Item>,
    pub hooks: Vec<Item>,
    /// The objects that were there before the release took them.
    pub adopted: HashSet<ObjectId>,
}

impl EarlierObjects {
    pub fn all(&self) -> impl Iterator<Item = &Item> {
        self.listed.iter().chain(&self.repeated).chain(&self.leftovers).chain(&self.crds)
    }

    /// The objects and the stray hooks that are not in `seen`, each once. They are added to it.
    pub fn except(&self, seen: &mut HashSet<ObjectId>) -> (Vec<Item>, Vec<Item>) {
        let objects = self.all().filter(|item| seen.insert(item.id.clone())).cloned().collect();
        (objects, self.hooks.iter().filter(|item| seen.insert(item.id.clone())).cloned().collect())
    }
}

impl Release {
    pub(super) async fn former(&self, history: &History, kinds: &Discovery) -> Result<EarlierObjects> {
        self.former_beside(&LargeDocuments::default(), history, kinds).await
    }

    /// Works like `former`, but does not parse the documents that a `new` revision repeats.
    pub(super) async fn former_beside(
        &self,
        new: &LargeDocuments,
        history: &History,
        kinds: &Discovery,
    ) -> Result<EarlierObjects> {
        let mut former = EarlierObjects::default();
        for record in history.recent.iter().filter(|record| record.state() != ReleaseState::Uninstalled) {
            let (new, copy) = (new.clone(), record.clone());
            let [objects, repeated] = self.run.cluster.compute(move || new.split(&copy)).await?;
            let items = self.run.resolve_for_deletion(objects, &self.namespace, kinds)?;
            let repeated = self.run.resolve_former(repeated, &self.namespace, kinds);
            let provenance = record.provenance.clone().unwrap_or_default();
            let crds = provenance.crds.iter().map(|name| Resource::definitions().id(None, name));
            former.crds.extend(crds.filter_map(|id| Item::with_id(&id, kinds)));
            if record.state().was_deployed() {
                former.deployed = items.iter().chain(&repeated).map(|item| item.id.clone()).collect();
            } else {
                former.is_unfinished = true;
                former.leftovers.extend(provenance.leftovers.iter().filter_map(|id| Item::with_id(id, kinds)));
                let is_stray = |hook: &&Hook| hook.is_transient() && !hook.runs_on("test");
                former.hooks.extend(self.hook_objects(record.hooks.iter().filter(is_stray), kinds)?);
            }
            former.leftovers.extend(provenance.deferred.iter().filter_map(|id| Item::with_id(id, kinds)));
            former.adopted.extend(provenance.adopted);
            former.listed.extend(items);
            former.repeated.extend(repeated);
        }
        former.crds.sort_by(|left, right| left.id.cmp(&right.id));
        former.crds.dedup_by(|left, right| left.id == right.id);
        Ok(former)
    }
}
