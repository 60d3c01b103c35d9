//! What the earlier revisions of a release may have left in the cluster.

use std::collections::HashSet;

use super::Release;
use super::history::History;
use super::hooks::Hook;
use super::record::ReleaseState;
use crate::apply::Item;
use crate::cluster::Discovery;
use crate::error::Result;
use crate::fetch::blocking;
use crate::report::ObjectId;

#[derive(Default)]
pub(super) struct Former {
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

impl Former {
    pub fn all(&self) -> impl Iterator<Item = &Item> {
        self.listed.iter().chain(&self.leftovers).chain(&self.crds)
    }
}

impl Release {
    pub(super) async fn former(&self, history: &History, kinds: &Discovery) -> Result<Former> {
        let mut former = Former::default();
        for record in history.recent.iter().filter(|record| record.state() != ReleaseState::Uninstalled) {
            let copy = record.clone();
            let items = self.run.resolve_doomed(blocking(move || copy.objects()).await?, &self.namespace, kinds)?;
            let provenance = record.provenance.clone().unwrap_or_default();
            let by_id = |id: &ObjectId| {
                let resource = kinds.find_in_group(&id.group, &id.kind)?;
                Some(Item::named(resource.clone(), id.namespace.as_deref(), &id.name))
            };
            let definition =
                |name: &String| ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", None, name);
            former.crds.extend(provenance.crds.iter().map(definition).filter_map(|id| by_id(&id)));
            if record.state().was_deployed() {
                former.deployed = items.iter().map(|item| item.id.clone()).collect();
            } else {
                former.is_unfinished = true;
                former.leftovers.extend(provenance.leftovers.iter().filter_map(by_id));
                let is_stray = |hook: &&Hook| hook.is_transient() && !hook.runs_on("test");
                former.hooks.extend(self.hook_objects(record.hooks.iter().filter(is_stray), kinds)?);
            }
            former.adopted.extend(provenance.adopted);
            former.listed.extend(items);
        }
        former.crds.sort_by(|left, right| left.id.cmp(&right.id));
        former.crds.dedup_by(|left, right| left.id == right.id);
        Ok(former)
    }
}
