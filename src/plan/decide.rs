//! Decides for each object whether it has to be written, and why.

use serde_json::Value;

use super::compare::surely_matches;
use super::desired::{Difference, dropped_stored_versions};
use super::successors::{make_room, with_any_address};
use super::waves::concurrently;
use super::{ApplyOptions, Item, Plan, Run, managed};
use crate::error::Result;
use crate::readiness::contract;

/// What is to be done with an object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Decision {
    Undecided,
    /// The live object does not show whether an apply would change it, so the server has to be asked.
    NeedsDryRun,
    Write(Reason),
    /// It has to be deleted and created again, for this reason.
    NeedsRecreate(&'static str),
    Unchanged,
    /// It is wanted, but is not written, for this reason.
    Skip(String),
    Delete,
    /// It is deleted before the writes of its wave, as one of them takes over its node port or the like.
    DeleteFirst,
    /// It is no longer wanted, but is not deleted, for this reason.
    Keep(String),
    /// The executor has written it.
    Written,
}

/// Why an object has to be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Missing,
    /// It is being deleted, and is created again once it is gone.
    Terminating,
    /// The input differs from that of an earlier revision.
    InputChanged,
    /// Its controller has to be asked to reconcile it.
    ReconcileDue,
    /// Some of its fields have to change their manager.
    OwnershipChanged,
    /// The live object is not what the input says.
    Differs,
}

/// Decides from the input and the live object alone.
pub(super) fn decide(item: &Item, options: &ApplyOptions) -> Decision {
    let Some(live) = &item.live else { return Decision::Write(Reason::Missing) };
    if item.is_terminating() {
        Decision::Write(Reason::Terminating)
    } else if !item.former.is_empty() && !options.ignored.iter().any(|field| field.applies_to(&item.id)) {
        Decision::Write(Reason::InputChanged)
    } else if item.follows_contract(options) && (options.reconcile || contract::needs_request(live)) {
        Decision::Write(Reason::ReconcileDue)
    } else if item.unreported_refusal(options).is_some() {
        Decision::Write(Reason::Differs)
    } else if item.handover(options).is_some() {
        Decision::Write(Reason::OwnershipChanged)
    } else if surely_matches(&item.desired(options), live, managed::applied_by(live, &options.manager), &item.id.group)
    {
        Decision::Unchanged
    } else {
        Decision::NeedsDryRun
    }
}

impl Run {
    /// Gives a decision to each object of a plan that has been read. It sends no dry run to compare an object: that is
    /// left to the object's turn, when its CRD and its namespace are in place.
    pub async fn decide(&self, plan: &mut Plan) -> Result<()> {
        let wanted = plan.namespace.iter_mut().chain(&mut plan.crds).chain(&mut plan.items);
        concurrently(Vec::from_iter(wanted).into_iter().map(|item| self.decide_write(item))).await.1?;
        let staying: Vec<&Item> = plan.items.iter().chain(&plan.crds).collect();
        plan.kept_data.extend(self.decide_deletions(&mut plan.dropped, &staying).await?);
        if make_room(&mut plan.items, &mut plan.dropped) {
            // Nothing may be deleted for the sake of an object that the server would refuse.
            let successors: Vec<Item> = plan.items.iter().filter(|it| it.takes_over).map(with_any_address).collect();
            for successor in &successors {
                self.check_valid(successor).await?;
            }
        }
        Ok(())
    }

    /// Decides about one wanted object, unless that has been done.
    pub async fn decide_write(&self, item: &mut Item) -> Result<()> {
        if item.decision == Decision::Undecided {
            self.find_autoscaling(item, false).await?;
            item.decision = decide(item, &self.options);
            for version in dropped_stored_versions(item) {
                let name = version["name"].as_str().unwrap_or_default();
                self.journal.warn(&format!("{}: version {name} stays, because objects may be stored in it", item.id));
            }
        }
        Ok(())
    }

    /// In a run that decides early, marks an object that needs no write, and frees its `managedFields`. They are most
    /// of the memory of a small object, and the work is done while the server prepares the next page of the list.
    ///
    /// No autoscaler has to be looked for. One would matter only if the replica count differed, or were not ours.
    pub(super) fn decide_if_unchanged(&self, item: &mut Item) {
        if self.decides_early && decide(item, &self.options) == Decision::Unchanged {
            item.decision = Decision::Unchanged;
            let metadata = item.live.as_mut().and_then(|live| live.get_mut("metadata")?.as_object_mut());
            metadata.map(|metadata| metadata.remove("managedFields"));
        }
    }

    /// Works like `decide_write`, and sends a dry run if the live object alone does not show whether a write is needed.
    pub async fn compare(&self, item: &mut Item) -> Result<()> {
        self.decide_write(item).await?;
        if item.decision != Decision::NeedsDryRun {
            return Ok(());
        }
        let outcome = match self.try_submitting(item, &item.desired(&self.options)).await {
            Err(failure) if failure.code.is_none() => return Err(item.blame(failure)),
            // The write itself will say what is wrong, if what comes before it does not cure it.
            outcome => outcome.ok(),
        };
        self.catch_up(item, outcome.as_ref()).await?;
        item.decision = match (&item.live, &outcome) {
            (Some(live), Some(outcome)) if item.difference(&self.options, live, outcome) == Difference::None => {
                Decision::Unchanged
            }
            _ => Decision::Write(Reason::Differs),
        };
        Ok(())
    }

    /// Reads the object again if somebody wrote it between our read and our dry run, whose answer is `stored`.
    /// Otherwise that change would look like ours.
    pub(super) async fn catch_up(&self, item: &mut Item, stored: Option<&Value>) -> Result<()> {
        if stored.is_some_and(|it| it["metadata"]["resourceVersion"] != item.live_metadata()["resourceVersion"]) {
            self.read_one(item).await?;
            self.find_autoscaling(item, false).await?;
        }
        Ok(())
    }

    /// Compares all of `items` at once. Returns whether any has to be written.
    pub async fn find_drift(&self, mut items: Vec<&mut Item>) -> Result<bool> {
        concurrently(items.iter_mut().map(|item| self.compare(item))).await.1?;
        Ok(items.iter().any(|item| matches!(item.decision, Decision::Write(_))))
    }
}
