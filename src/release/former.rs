//! What the earlier revisions of a release may have left in the cluster.

use std::collections::HashSet;

use super::Release;
use super::history::History;
use super::hooks::Hook;
use super::record::ReleaseState;
use crate::cluster::{Discovery, Resource};
use crate::error::Result;
use crate::plan::Item;
use crate::report::ObjectId;

#[derive(Default)]
pub(super) struct EarlierObjects {
    /// The objects of each recent revision; one object may be there several times.
    pub listed: Vec<Item>,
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
        self.listed.iter().chain(&self.leftovers).chain(&self.crds)
    }

    /// The objects and the stray hooks that are not in `seen`, each once. They are added to it.
    pub fn except(&self, seen: &mut HashSet<ObjectId>) -> (Vec<Item>, Vec<Item>) {
        let objects = self.all().filter(|item| seen.insert(item.id.clone())).cloned().collect();
        (objects, self.hooks.iter().filter(|item| seen.insert(item.id.clone())).cloned().collect())
    }
}

impl Release {
    pub(super) async fn former(&self, history: &History, kinds: &Discovery) -> Result<EarlierObjects> {
        let mut former = EarlierObjects::default();
        for record in history.recent.iter().filter(|record| record.state() != ReleaseState::Uninstalled) {
            let copy = record.clone();
            let items = self.run.resolve_for_deletion(
                self.run.cluster.compute(move || copy.objects()).await?,
                &self.namespace,
                kinds,
            )?;
            let provenance = record.provenance.clone().unwrap_or_default();
            let crds = provenance.crds.iter().map(|name| Resource::definitions().id(None, name));
            former.crds.extend(crds.filter_map(|id| Item::with_id(&id, kinds)));
            if record.state().was_deployed() {
                former.deployed = items.iter().map(|item| item.id.clone()).collect();
            } else {
                former.is_unfinished = true;
                former.leftovers.extend(provenance.leftovers.iter().filter_map(|id| Item::with_id(id, kinds)));
                let is_stray = |hook: &&Hook| hook.is_transient() && !hook.runs_on("test");
                former.hooks.extend(self.hook_objects(record.hooks.iter().filter(is_stray), kinds)?);
            }
            former.leftovers.extend(provenance.deferred.iter().filter_map(|id| Item::with_id(id, kinds)));
            former.adopted.extend(provenance.adopted);
            former.listed.extend(items);
        }
        former.crds.sort_by(|left, right| left.id.cmp(&right.id));
        former.crds.dedup_by(|left, right| left.id == right.id);
        Ok(former)
    }
}
