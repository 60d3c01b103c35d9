//! Hands objects over between the releases of one stack, in place.
//!
//! The release that wants an object takes it with an ordinary apply, which replaces the other release's label and
//! annotations. The release that drops an object does not delete it while another step may want it. Its record lists
//! the object as deferred until that is known, so a failure or a kill cannot leave the object behind forever.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::ownership::{Owner, keep_what_other_releases_need};
use super::plan::Operation;
use super::record::{Record, ReleaseState};
use super::{Forecast, OwningStack, Pass, Release};
use crate::apply::Executor;
use crate::error::Result;
use crate::plan::{Item, Plan};
use crate::report::{ObjectId, ReleaseAction};

/// A release's view of the other steps of its stack that are in the same cluster.
pub(crate) trait OtherSteps: Debug + Send + Sync {
    /// The objects that each of the other steps is going to have. The first call may render those steps.
    fn forecasts(&self) -> BoxFuture<'_, Vec<StepForecast>>;

    /// The step under which the stack's status lists the release `namespace/name`, and the revision that it gives.
    fn step_of(&self, release: &str) -> Option<(String, Option<u32>)>;

    /// Tells the other steps which objects this release wants.
    fn announce(&self, objects: Forecast);

    /// Asks the stack to call [`Release::prune_deferred`] after the other steps have run.
    fn note_deferral(&self);
}

pub(crate) struct StepForecast {
    pub step: String,
    /// As `namespace/name`. Absent if it has none, or if that is not known yet.
    pub release: Option<String>,
    pub forecast: Arc<Forecast>,
}

const IN_DOUBT: &str = "until deployer knows whether it moves to another step";

impl Release {
    /// Marks the wanted objects that another release of the stack owns and no longer wants. Returns whether there are
    /// any.
    pub(super) async fn receive(&self, plan: &mut Plan, operation: Operation) -> Result<bool> {
        let Some(others) = &self.options.other_steps else { return Ok(false) };
        if let Operation::Rollback(_) = operation {
            // Going back must not take an object away from the step that it has moved to.
            let forecasts = others.forecasts().await;
            for item in plan.items.iter_mut().filter(|item| item.live.is_some()) {
                if let Some(step) = step_that_wants(&forecasts, &item.id) {
                    item.moved = Some(format!("to the step {step}"));
                    item.skip(&format!("it has moved to the step {step}"));
                }
            }
        } else {
            others.announce(Forecast::of(plan.items.iter().chain(&plan.crds).map(|item| item.id.clone())));
        }

        // Several charts may share a definition for good, and a run with nothing to change must not ask about that.
        let crds = plan.crds.iter_mut().filter(|_| operation != Operation::Repair);
        let mut by_owner = BTreeMap::<String, Vec<&mut Item>>::new();
        for item in plan.items.iter_mut().chain(crds).filter(|item| item.moved.is_none()) {
            if let Owner::Other(owner) = self.owner(item.live_metadata()) {
                by_owner.entry(owner).or_default().push(item);
            }
        }
        let mut has_received = false;
        for (owner, items) in by_owner {
            let Some((step, revision)) = others.step_of(&owner) else { continue };
            if !self.is_still_the_stacks(&owner, revision).await? {
                continue;
            }
            let forecasts = others.forecasts().await;
            let giver = forecasts.iter().find(|other| other.release.as_ref() == Some(&owner));
            for item in items.into_iter().filter(|item| giver.is_none_or(|giver| !giver.forecast.has(&item.id))) {
                item.moved = Some(format!("from the step {step}"));
                has_received = true;
            }
        }
        Ok(has_received)
    }

    /// Whether `release` still belongs to the stack. The stack's status may list a release that another stack or Helm
    /// has taken over since.
    async fn is_still_the_stacks(&self, release: &str, revision: Option<u32>) -> Result<bool> {
        let Some((stack, (namespace, name))) = self.options.stack.clone().zip(release.split_once('/')) else {
            return Ok(false);
        };
        let other = Self { name: name.into(), namespace: namespace.into(), ..self.clone() };
        Ok(OwningStack { revision, ..stack }.reason_to_leave(&other.history().await?).is_none())
    }

    /// Spares those of `dropped` that another step wants. Returns the forecasts, if they had to be asked for.
    pub(super) async fn spare_moving(&self, dropped: &mut [Item]) -> Vec<StepForecast> {
        let others = self.options.other_steps.as_ref().filter(|_| dropped.iter().any(|item| item.live.is_some()));
        let Some(others) = others else { return Vec::new() };
        let forecasts = others.forecasts().await;
        for item in dropped.iter_mut().filter(|item| item.live.is_some()) {
            if let Some(step) = step_that_wants(&forecasts, &item.id) {
                item.moved = Some(format!("to the step {step}"));
                item.keep(format!("to the step {step}"));
            }
        }
        forecasts
    }

    /// Spares the dropped objects that another step wants or may want. Returns those that the record has to list.
    pub(super) async fn defer_deletions(&self, plan: &mut Plan) -> Vec<ObjectId> {
        let forecasts = self.spare_moving(&mut plan.dropped).await;
        let is_unknown = forecasts.iter().any(|other| other.forecast.objects.is_none());
        let is_in_doubt = is_unknown || forecasts.iter().any(|other| other.forecast.is_provisional);
        // To keep an object would stop what replaces it from ever becoming ready.
        let is_replaced = |old: &Item| plan.items.iter().any(|new| new.live.is_none() && new.id.kind == old.id.kind);
        let is_in_the_way = |old: &Item| old.may_block_successor() && (!is_unknown || is_replaced(old));
        // A preview shows the deletions, since they are what most likely happens.
        let defers = is_in_doubt && !self.run.is_preview();
        self.defer(&mut plan.dropped, |old| defers && !is_in_the_way(old))
    }

    fn defer(&self, dropped: &mut [Item], must_wait: impl Fn(&Item) -> bool) -> Vec<ObjectId> {
        let mut deferred = Vec::new();
        for item in dropped {
            if is_doomed(item) && must_wait(item) {
                item.keep(IN_DOUBT);
                deferred.push(item.id.clone());
            } else if item.moved.is_some() && !item.is_crd() && self.owner(item.live_metadata()) == Owner::Us {
                // A definition is left out, since a chart that only shares it never takes it.
                deferred.push(item.id.clone());
            }
        }
        deferred
    }

    /// Deletes the deferred objects that no step has turned out to want, and takes the settled ones off the record.
    pub async fn prune_deferred(&self) -> Result<()> {
        while let Pass::Overtaken = self.prune_deferred_once().await? {}
        Ok(())
    }

    async fn prune_deferred_once(&self) -> Result<Pass> {
        let history = self.wait_until_unlocked().await?;
        let is_due = |record: &&Record| record.state() == ReleaseState::Deployed && !record.deferred().is_empty();
        let Some(mut record) = history.newest().filter(is_due).cloned() else { return Ok(Pass::Done) };
        let (kinds, copy) = (self.run.discovery().await?, record.clone());
        let mut plan = Plan {
            items: self.run.resolve_former(
                self.run.cluster.compute(move || copy.objects()).await?,
                &self.namespace,
                &kinds,
            ),
            dropped: record.deferred().iter().filter_map(|id| Item::with_id(id, &kinds)).collect(),
            ..Plan::default()
        };
        plan.items.iter_mut().for_each(|item| item.skip("it stays in the release"));
        self.run.read_live(plan.dropped.iter_mut().collect()).await?;
        self.protect(&mut plan.dropped, &plan.items);
        // A provisional forecast counts by now. Otherwise an object that makes a step fail would stay for good.
        let is_unknown = self.spare_moving(&mut plan.dropped).await.iter().any(|it| it.forecast.objects.is_none());
        let deferred = self.defer(&mut plan.dropped, |_| is_unknown && !self.run.is_preview());
        if HashSet::<&ObjectId>::from_iter(&deferred) == HashSet::from_iter(record.deferred()) {
            return Ok(Pass::Done);
        }
        keep_what_other_releases_need(&self.run, &mut plan.dropped, &self.qualified_name()).await?;
        self.run.decide(&mut plan).await?;
        plan.items.clear();
        plan.background = self.background(ReleaseAction::Unchanged, None, &history).await?;
        plan.background.is_part = true;
        self.run.hold_to_saved_plan(&plan, true).await?;

        let Some(executor) = Executor::new(&self.run) else {
            return self.run.preview(&mut plan).await.map(|()| Pass::Done);
        };
        let Some((lock, executor)) = self.lock(&executor, &history).await? else { return Ok(Pass::Overtaken) };
        self.prune(&executor, &plan, false).await?;
        if let Some(provenance) = &mut record.provenance {
            provenance.deferred = deferred;
        }
        Ok(if lock.release(Some(&record)).await? { Pass::Done } else { Pass::Overtaken })
    }
}

impl Record {
    /// The objects that the revision has dropped, and left for other steps to take.
    pub(super) fn deferred(&self) -> &[ObjectId] {
        self.provenance.as_ref().map_or(&[], |provenance| &provenance.deferred)
    }
}

/// The step that wants the object `id`.
fn step_that_wants<'a>(forecasts: &'a [StepForecast], id: &ObjectId) -> Option<&'a str> {
    forecasts.iter().find(|other| other.forecast.has(id)).map(|other| other.step.as_str())
}

fn is_doomed(item: &Item) -> bool {
    item.live.is_some() && !item.is_left_alone()
}
