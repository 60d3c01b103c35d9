//! Everything that is read and checked before a revision's first write.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Release;
use super::awaited_kinds::{awaits_kind, with_awaited_kinds};
use super::content::Draft;
use super::former::Former;
use super::history::History;
use super::hooks::{Batch, Hook, objects_for, stages};
use super::ownership::keep_inhabited;
use super::record::{Provenance, Record};
use crate::apply::{Item, Standing, check_namespaces, forget_doomed, namespaces_of};
use crate::cluster::Discovery;
use crate::error::Result;
use crate::manifest::Object;
use crate::report::ObjectId;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Install,
    Upgrade,
    Rollback(u32),
    /// Puts the deployed revision's objects back, with no new revision and no hooks.
    Repair,
}

pub(super) struct Plan {
    pub operation: Operation,
    pub record: Record,
    pub provenance: Provenance,
    /// The release's namespace, if it has to be created before anything else can be.
    pub namespace: Option<Item>,
    /// From `crds/`.
    pub crds: Vec<Item>,
    pub before: Batch,
    pub items: Vec<Item>,
    pub dropped: Vec<Item>,
    pub after: Batch,
    /// The objects of hooks that an unfinished revision did not get to delete.
    pub stray_hooks: Vec<Item>,
}

impl Release {
    pub(super) async fn plan(&self, operation: Operation, draft: Draft, history: &History) -> Result<Plan> {
        let Draft { record, mut provenance, objects, crds } = draft;
        let (first, last) = match operation {
            Operation::Install => ("pre-install", "post-install"),
            Operation::Upgrade => ("pre-upgrade", "post-upgrade"),
            Operation::Rollback(_) => ("pre-rollback", "post-rollback"),
            Operation::Repair => ("", ""),
        };
        let hooks = if self.options.hooks { record.hooks.as_slice() } else { &[] };
        let (before, after) = (objects_for(hooks, first)?, objects_for(hooks, last)?);
        let hook_objects = before.iter().chain(&after).map(|(_, object)| object);
        let served = self.run.kinds_for(&crds.iter().chain(&objects).chain(hook_objects).collect::<Vec<_>>()).await?;
        let kinds = with_awaited_kinds(&served, stages(&before).chain([objects.as_slice()]).chain(stages(&after)));

        let mut items = self.run.resolve(objects, &self.namespace, &kinds)?;
        let mut crds = self.resolve_crds(crds, &items, &served)?;
        let (mut before, mut after) = (self.batch(first, before, &kinds)?, self.batch(last, after, &kinds)?);
        let former = match operation {
            Operation::Repair => Former::default(),
            _ => self.former(history, &served).await?,
        };

        let hook_items: Vec<&Item> = before.steps.iter().chain(&after.steps).map(|(_, item)| item).collect();
        let mut wanted: HashSet<ObjectId> =
            items.iter().chain(&crds).chain(hook_items.iter().copied()).map(|it| it.id.clone()).collect();
        let everything: Vec<&Item> = items.iter().chain(&crds).chain(hook_items).collect();
        let namespaces = namespaces_of(&everything, Some(&self.namespace));
        if former.all().any(|item| !wanted.contains(&item.id)) {
            wanted.extend(self.left_by_install_hooks(&record, &served)?);
        }
        provenance.crds = self.retain_definitions(operation, &crds, &former, &mut wanted);
        let mut dropped: Vec<Item> = former.all().filter(|item| wanted.insert(item.id.clone())).cloned().collect();
        let mut stray_hooks: Vec<Item> =
            former.hooks.iter().filter(|it| wanted.insert(it.id.clone())).cloned().collect();
        let readable = items.iter_mut().filter(|item| !awaits_kind(item)).chain(&mut crds);
        let readable = readable.chain(before.served_items()).chain(after.served_items());
        let readable = readable.chain(&mut dropped).chain(&mut stray_hooks).collect();
        let ((), namespaces) = tokio::try_join!(self.run.read_live(readable), self.run.read_namespaces(namespaces))?;
        self.run.check_writable(&items)?;

        let hook_items = before.steps.iter().chain(&after.steps).map(|(_, item)| item);
        let everything: Vec<&Item> = items.iter().chain(&crds).chain(hook_items.clone()).collect();
        let creatable = Some(self.namespace.as_str()).filter(|_| self.options.create_namespace);
        let mut namespace = check_namespaces(namespaces, &everything, creatable)?;
        let is_own_and_missing = |it: &&Item| self.is_own_namespace(it) && (it.live.is_none() || it.is_terminating());
        namespace = namespace.or_else(|| hook_items.clone().find(is_own_and_missing).cloned());
        let written = items.iter_mut().chain(&mut crds).chain(before.served_items()).chain(after.served_items());
        forget_doomed(written.chain(&mut namespace).collect());

        if history.heads.is_empty() {
            self.refuse_if_recorded_elsewhere(&items).await?;
        }
        self.check_hooks(before.steps.iter().chain(&after.steps).map(|(_, item)| item).collect()).await?;
        let adoptable = crds.iter().filter(|_| self.options.adopt && operation != Operation::Repair);
        let abandoned = self.find_abandoned(items.iter().chain(adoptable).collect()).await?;
        provenance.adopted = self.assess(&mut items, operation, &former, &abandoned).await?;
        let still_there = items.iter().chain(&dropped).filter(|item| item.live.is_some());
        provenance.adopted.extend(still_there.map(|item| &item.id).filter(|id| former.adopted.contains(id)).cloned());
        provenance.adopted.sort();
        provenance.adopted.dedup();
        let chart =
            if items.iter().chain(&crds).any(Item::is_definition) { record.chart_metadata() } else { Value::Null };
        for item in items.iter_mut().chain(&mut crds).filter(|item| item.is_definition()) {
            self.note_writer(item, &chart);
        }
        crds.iter_mut().for_each(|item| self.guard_shared(item, &abandoned));
        self.protect(&mut dropped, &items);
        keep_inhabited(&self.run, &mut dropped, &self.qualified_name()).await?;
        self.run.expect_autoscalers(&items, &dropped).await;
        let doomed = dropped.iter().filter(|item| item.live.is_some() && !item.is_exempt());
        provenance.leftovers = doomed.map(|item| item.id.clone()).collect();
        provenance.ignored_fields = self.run.options.ignored.iter().map(ToString::to_string).collect();
        provenance.contract_kinds = self.run.options.readiness.contract_kinds.clone();

        if let Some(own) = items.iter().position(|item| is_own_and_missing(&item)) {
            namespace = Some(items.remove(own));
        }
        // That this run made the namespace is no change of inputs for the next.
        provenance.answers.retain(|answer| namespace.as_ref().is_none_or(|created| !answer.is_about(&created.id)));
        Ok(Plan { operation, record, provenance, namespace, crds, before, items, dropped, after, stray_hooks })
    }

    /// The objects that the hooks of a first install would leave. One of the manifest that has become such a hook stays.
    fn left_by_install_hooks(&self, record: &Record, kinds: &Discovery) -> Result<Vec<ObjectId>> {
        let lasts =
            |hook: &&Hook| !hook.is_transient() && (hook.runs_on("pre-install") || hook.runs_on("post-install"));
        Ok(self.hook_objects(record.hooks.iter().filter(lasts), kinds)?.into_iter().map(|item| item.id).collect())
    }

    /// Adds the earlier definitions that must not be pruned to `wanted`.
    /// Returns the names of those from `crds/` that the new revision has.
    fn retain_definitions(
        &self,
        operation: Operation,
        crds: &[Item],
        former: &Former,
        wanted: &mut HashSet<ObjectId>,
    ) -> Vec<String> {
        let held = if let Operation::Rollback(_) = operation {
            // Definitions never go back, so those of the revisions in between stay with the release.
            wanted.extend(former.all().filter(|item| item.is_definition()).map(|item| item.id.clone()));
            &former.crds
        } else if self.options.crds == super::CrdPolicy::Skip {
            wanted.extend(former.crds.iter().map(|item| item.id.clone()));
            &former.crds
        } else {
            crds
        };
        held.iter().filter(|item| item.is_definition()).map(|item| item.id.name.clone()).collect()
    }

    /// Subcharts often bring the same definition. As under Helm, the first wins.
    fn resolve_crds(&self, crds: Vec<Object>, templated: &[Item], kinds: &Discovery) -> Result<Vec<Item>> {
        let mut seen: HashSet<ObjectId> = templated.iter().map(|item| item.id.clone()).collect();
        let mut items = Vec::new();
        for object in crds {
            let resolved = self.run.resolve(vec![object], &self.namespace, kinds)?;
            items.extend(resolved.into_iter().filter(|item| seen.insert(item.id.clone())));
        }
        Ok(items)
    }

    /// Checks that each item is ours to write, notes what the history says about it, and marks it.
    /// Returns those that the release takes over with this revision.
    async fn assess(
        &self,
        items: &mut [Item],
        operation: Operation,
        former: &Former,
        abandoned: &HashSet<ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        let former_hooks = self.find_former_hooks(items).await?;
        let mut bodies = HashMap::<&ObjectId, Vec<&Value>>::new();
        for item in &former.listed {
            bodies.entry(&item.id).or_default().push(&item.object.body);
        }
        let mut adopted = Vec::new();
        let is_retry = former.is_unfinished && matches!(operation, Operation::Install | Operation::Upgrade);
        for item in items {
            let earlier = bodies.get(&item.id);
            let is_listed = operation == Operation::Repair || earlier.is_some() || former_hooks.contains(&item.id);
            self.check_ownership(item, is_listed, abandoned)?;
            if item.live.is_some() && !is_listed && !former.leftovers.iter().any(|left| left.id == item.id) {
                adopted.push(item.id.clone());
            }

            let is_edited = earlier.is_some_and(|bodies| bodies.iter().any(|body| **body != item.object.body));
            item.former = earlier.filter(|_| is_edited).into_iter().flatten().map(|body| (*body).clone()).collect();
            let was_deployed = operation == Operation::Repair || former.deployed.contains(&item.id) && !is_edited;
            if was_deployed && item.has_expired() {
                item.live = None;
                item.leave("it has run, and was removed by its TTL");
            } else if matches!(operation, Operation::Rollback(_)) && item.is_definition() && item.live.is_some() {
                item.leave("definitions are never rolled back");
            } else if is_retry && earlier.is_some() && item.is_failed_job() {
                item.standing = Standing::Spent;
            } else if is_edited && !self.run.options.ignored.iter().any(|field| field.applies_to(&item.id)) {
                item.standing = Standing::Differs;
            }
            self.mark(item);
        }
        Ok(adopted)
    }

    /// Spares those of `dropped` that are another's now, or that the release still needs.
    fn protect(&self, dropped: &mut [Item], items: &[Item]) {
        for item in dropped {
            self.keep_if_foreign(item);
            if self.is_own_namespace(item) {
                item.keep("it holds the release's records");
            } else if let Some(inside) = items.iter().find(|inner| item.contains(&inner.id, &inner.resource)) {
                item.keep(format!("deleting it would delete {}", inside.id));
            }
        }
    }
}
