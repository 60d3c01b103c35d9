//! Plans a revision: reads its objects and those of the revisions before it, and checks that they are ours to write.

use std::collections::{HashMap, HashSet};

use futures::FutureExt;
use serde_json::Value;

use super::Release;
use super::awaited_kinds::with_awaited_kinds;
use super::content::Draft;
use super::former::EarlierObjects;
use super::history::History;
use super::hooks::{Hook, objects_for, stages};
use super::ownership::keep_what_other_releases_need;
use super::record::{Provenance, Record};
use crate::cluster::Discovery;
use crate::error::Result;
use crate::manifest::Object;
use crate::plan::{Decision, Item, Plan};
use crate::report::ObjectId;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Install,
    Upgrade,
    Rollback(u32),
    /// Puts the deployed revision's objects back, with no new revision and no hooks.
    Repair,
}

/// A plan, with the record that is stored when it is applied.
pub(super) struct PlannedRevision {
    pub operation: Operation,
    pub record: Record,
    pub provenance: Provenance,
    pub plan: Plan,
    /// Whether it finishes the newest revision, which a killed run has left pending.
    pub resumes: bool,
}

/// A revision whose objects have been resolved, but not read from the cluster.
pub(super) struct Outline {
    planned: PlannedRevision,
    former: EarlierObjects,
}

impl Release {
    /// Decides what the release's history and marks call for. `Run::decide` does the rest.
    pub(super) async fn plan(&self, operation: Operation, draft: Draft, history: &History) -> Result<PlannedRevision> {
        self.plan_outlined(self.outline(operation, draft, history).await?, history).await
    }

    /// The part of [`plan`](Self::plan) that needs no live objects.
    pub(super) async fn outline(&self, operation: Operation, draft: Draft, history: &History) -> Result<Outline> {
        let Draft { mut record, mut provenance, objects, crds, large_documents } = draft;
        let (first, last) = match operation {
            Operation::Install => ("pre-install", "post-install"),
            Operation::Upgrade => ("pre-upgrade", "post-upgrade"),
            Operation::Rollback(_) => ("pre-rollback", "post-rollback"),
            Operation::Repair => ("", ""),
        };
        if let Operation::Install | Operation::Upgrade = operation {
            history.newest().into_iter().for_each(|newest| record.reuse_compression_of(newest));
        }
        if operation != Operation::Repair {
            record.compress_ahead();
        }
        let hooks = if self.options.hooks { record.hooks.as_slice() } else { &[] };
        let (before, after) = (objects_for(hooks, first)?, objects_for(hooks, last)?);
        let hook_objects = before.iter().chain(&after).map(|(_, object)| object);
        let served = self.run.kinds_for(&crds.iter().chain(&objects).chain(hook_objects).collect::<Vec<_>>()).await?;
        let kinds = with_awaited_kinds(&served, stages(&before).chain([objects.as_slice()]).chain(stages(&after)));

        let items = self.run.resolve(objects, &self.namespace, &kinds)?;
        self.run.check_input(&items)?;
        let crds = self.resolve_crds(crds, &items, &served)?;
        let (before, after) = (self.batch(first, before, &kinds)?, self.batch(last, after, &kinds)?);
        let mut plan = Plan { crds, before, items, after, ..Plan::default() };
        let former = match operation {
            Operation::Repair => EarlierObjects::default(),
            _ => self.former_beside(&large_documents, history, &served).await?,
        };
        let mut wanted: HashSet<ObjectId> = plan.wanted().map(|item| item.id.clone()).collect();
        if former.all().any(|item| !wanted.contains(&item.id)) {
            wanted.extend(self.left_by_install_hooks(&record, &served)?);
        }
        provenance.crds = self.retain_definitions(operation, &plan.crds, &former, &mut wanted);
        (plan.dropped, plan.stray_hooks) = former.except(&mut wanted);

        note_history(&mut plan.items, operation, &former);
        Ok(Outline { planned: PlannedRevision { operation, record, provenance, plan, resumes: false }, former })
    }

    /// Whether this is an upgrade that only edits the objects of the deployed revision. Nothing in its input can then
    /// make the rest of the planning refuse it, so the lock can be taken while the live objects are read.
    pub(super) fn is_routine(&self, Outline { planned, former }: &Outline) -> bool {
        let plan = &planned.plan;
        let has_same_objects = plan.dropped.is_empty() && plan.items.iter().all(|item| item.is_recorded);
        planned.operation == Operation::Upgrade
            && !former.is_unfinished
            && !self.run.is_reviewed()
            && has_same_objects
            && plan.hooks().next().is_none()
            && planned.record.surely_fits()
    }

    pub(super) async fn plan_outlined(&self, outline: Outline, history: &History) -> Result<PlannedRevision> {
        let Outline { planned: PlannedRevision { operation, record, mut provenance, mut plan, .. }, former } = outline;
        Box::pin(self.run.read(&mut plan, Some(&self.namespace), self.options.create_namespace)).await?;
        if history.heads.is_empty() {
            self.refuse_if_recorded_elsewhere(&plan.items).await?;
        }
        self.check_hooks(plan.hooks().collect()).await?;
        provenance.receives = self.receive(&mut plan, operation).boxed().await?;
        let adoptable = plan.crds.iter().filter(|_| self.options.adopt && operation != Operation::Repair);
        let abandoned = self.find_abandoned(plan.items.iter().chain(adoptable).collect()).await?;
        let former_hooks = self.find_former_hooks(&plan.items).await?;

        provenance.adopted = self.assess(&mut plan.items, operation, &former, &former_hooks, &abandoned)?;
        let still_there = plan.items.iter().chain(&plan.dropped).filter(|item| item.live.is_some());
        provenance.adopted.extend(still_there.map(|item| &item.id).filter(|id| former.adopted.contains(id)).cloned());
        provenance.adopted.sort();
        provenance.adopted.dedup();
        let chart = if plan.wanted().any(Item::is_crd) { record.chart_metadata() } else { Value::Null };
        for item in plan.items.iter_mut().chain(&mut plan.crds).filter(|item| item.is_crd()) {
            self.note_writer(item, &chart);
        }
        plan.crds.iter_mut().for_each(|item| self.guard_shared(item, &abandoned));
        self.protect(&mut plan.dropped, &plan.items);
        provenance.deferred = match operation {
            Operation::Repair => record.deferred().to_vec(),
            _ => self.defer_deletions(&mut plan).await,
        };
        self.options.other_steps.iter().filter(|_| !provenance.deferred.is_empty()).for_each(|it| it.note_deferral());
        keep_what_other_releases_need(&self.run, &mut plan.dropped, &self.qualified_name()).await?;
        self.run.expect_autoscalers(&plan).await;
        let to_prune = plan.dropped.iter().filter(|item| item.live.is_some() && !item.is_left_alone());
        provenance.leftovers = to_prune.map(|item| item.id.clone()).collect();
        provenance.ignored_fields = self.run.options.ignored.iter().map(ToString::to_string).collect();
        provenance.contract_kinds = self.run.options.readiness.contract_kinds.clone();

        // The records need the namespace, also if it is one of the release's objects or hooks.
        let is_own_and_missing = |it: &Item| self.is_own_namespace(it) && (it.live.is_none() || it.is_terminating());
        let listed = plan.items.iter().position(is_own_and_missing).map(|own| plan.items.remove(own));
        let as_hook = plan.hooks().find(|it| is_own_and_missing(it)).cloned();
        plan.namespace = listed.or(plan.namespace).or(as_hook);
        // That this run made the namespace is no change of inputs for the next.
        provenance.answers.retain(|answer| plan.namespace.as_ref().is_none_or(|created| !answer.is_about(&created.id)));
        Ok(PlannedRevision { operation, record, provenance, plan, resumes: false })
    }

    /// The objects that the hooks of a first install would leave in the cluster. A manifest object that has become such
    /// a hook is not pruned.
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
        former: &EarlierObjects,
        wanted: &mut HashSet<ObjectId>,
    ) -> Vec<String> {
        let held = if let Operation::Rollback(_) = operation {
            // Definitions never go back, so those of the revisions in between stay with the release.
            wanted.extend(former.all().filter(|item| item.is_crd()).map(|item| item.id.clone()));
            &former.crds
        } else if self.options.crds == super::CrdPolicy::Skip {
            wanted.extend(former.crds.iter().map(|item| item.id.clone()));
            &former.crds
        } else {
            crds
        };
        held.iter().filter(|item| item.is_crd()).map(|item| item.id.name.clone()).collect()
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

    /// Checks that the release may write each item, and gives the item the release's label and annotations.
    /// Returns the items that the release takes over with this revision.
    fn assess(
        &self,
        items: &mut [Item],
        operation: Operation,
        former: &EarlierObjects,
        former_hooks: &HashSet<ObjectId>,
        abandoned: &HashSet<ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        let mut adopted = Vec::new();
        let is_retry = former.is_unfinished && matches!(operation, Operation::Install | Operation::Upgrade);
        for item in items {
            let is_listed = item.is_recorded || former_hooks.contains(&item.id);
            self.check_ownership(item, is_listed, abandoned)?;
            if item.live.is_some() && !is_listed && !former.leftovers.iter().any(|left| left.id == item.id) {
                adopted.push(item.id.clone());
            }

            let is_edited = !item.former.is_empty();
            let was_deployed = operation == Operation::Repair || former.deployed.contains(&item.id) && !is_edited;
            if was_deployed && item.has_expired() {
                item.live = None;
                item.skip("it has run, and was removed by its TTL");
            } else if matches!(operation, Operation::Rollback(_)) && item.is_crd() && item.live.is_some() {
                item.skip("CRDs are never rolled back");
            } else if is_retry && item.is_recorded && item.is_failed_job() {
                item.decision = Decision::NeedsRecreate("it had failed");
            }
            self.mark(item);
        }
        Ok(adopted)
    }

    /// Keeps the objects of `dropped` that now belong to another release, or that this release still needs.
    pub(super) fn protect(&self, dropped: &mut [Item], items: &[Item]) {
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

/// Notes whether earlier revisions list each item, and with which content if that was different.
fn note_history(items: &mut [Item], operation: Operation, former: &EarlierObjects) {
    let repeated: HashSet<&ObjectId> = former.repeated.iter().map(|item| &item.id).collect();
    let mut bodies = HashMap::<&ObjectId, Vec<&Value>>::new();
    for item in &former.listed {
        bodies.entry(&item.id).or_default().push(&item.object.body);
    }
    for item in items {
        let mut earlier = bodies.remove(&item.id).unwrap_or_default();
        earlier.extend(repeated.contains(&item.id).then_some(&item.object.body));
        item.is_recorded = operation == Operation::Repair || !earlier.is_empty();
        if earlier.iter().any(|body| **body != item.object.body) {
            item.former = earlier.into_iter().cloned().collect();
        }
    }
}
