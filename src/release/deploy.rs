//! Previews a planned revision, or applies it under the lock and records how it went.

use futures::future::join;

use super::history::History;
use super::lock::Lock;
use super::plan::{Operation, PlannedRevision};
use super::record::{Record, ReleaseState};
use super::{Pass, Release, discard};
use crate::apply::Executor;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::readiness;
use crate::report::ReleaseAction;

const LONGEST_OWN_DESCRIPTION: usize = 500;

impl Release {
    /// Makes a new revision, and takes the lock unless it is given. `attempted` is set once the revision is stored.
    pub(super) async fn deploy(
        &self,
        planned: PlannedRevision,
        locked: Option<(Lock, Executor)>,
        history: &History,
        attempted: &mut Option<u32>,
    ) -> Result<Pass> {
        let PlannedRevision { operation, mut record, mut provenance, mut plan, resumes } = planned;
        let (pending, verb, action) = match operation {
            Operation::Install => (ReleaseState::PendingInstall, "Install", ReleaseAction::Installed),
            Operation::Rollback(_) => (ReleaseState::PendingRollback, "Rollback", ReleaseAction::RolledBack),
            Operation::Upgrade | Operation::Repair => {
                (ReleaseState::PendingUpgrade, "Upgrade", ReleaseAction::Upgraded)
            }
        };
        plan.background = self.background(action, Some(&record), history).await?;
        plan.background.volatile = std::mem::take(&mut provenance.volatile);
        self.run.hold_to_saved_plan(&plan, false).await?;
        let revision = history.next_revision() - u32::from(resumes);
        let first_deployed = history.baseline().and_then(|baseline| baseline.info("first_deployed"));
        if !matches!(operation, Operation::Rollback(_)) {
            provenance.patches = Some(self.options.patch_digests.clone());
            provenance.wait_for = self.options.readiness.wait_for.iter().filter_map(|it| it.text.clone()).collect();
        }
        record.start(revision, first_deployed, provenance);
        record.set_state(pending, Some(&self.describe(format!("{verb} under way"))));
        let (mut record, payload) =
            self.run.cluster.compute(move || record.shrink_to_fit().map(|payload| (record, payload))).await?;

        let Some(executor) = Executor::new(&self.run) else {
            self.report(revision, action, None);
            self.run.decide(&mut plan).await?;
            self.run.preview(&mut plan).await?;
            return self.run.await_ready(&plan.items).await.map(|()| Pass::Done);
        };
        if let Some(namespace) = plan.namespace.as_ref().filter(|it| it.is_terminating()) {
            // The chart may have looked at objects that are going with it.
            readiness::wait_gone(&self.run.cluster, vec![namespace.target()]).await?;
            return Ok(Pass::Overtaken);
        }
        // Hooks exist to change things, so with hooks the decisions are made once they have run.
        if plan.before.items.is_empty() {
            self.run.decide(&mut plan).await?;
        }
        history.baseline().into_iter().for_each(Record::compress_ahead);
        executor.apply(plan.namespace.as_mut_slice(), &[]).await?;
        let locked = if locked.is_some() { locked } else { self.lock(&executor, history).await? };
        let Some((lock, executor)) = locked else { return Ok(Pass::Overtaken) };
        let begun = match resumes {
            true => lock.resume(&record).await.map(|()| true),
            false => lock.begin(&record, payload, history.heads.first()).await,
        };
        if lock.is_lost() || !begun? {
            return Ok(Pass::Overtaken);
        }
        *attempted = Some(revision);

        let outcome = async {
            // A revision that was being uninstalled stays so: that is what makes this one an install.
            let was_cut_short = |state: ReleaseState| state.is_pending() && state != ReleaseState::Uninstalling;
            self.retire(&lock, history, revision, was_cut_short).await?;
            self.apply(&executor, &mut plan, &mut record).await?;
            self.retire(&lock, history, revision, |state| state == ReleaseState::Uninstalling).await
        }
        .await;
        if lock.is_lost() {
            return Ok(Pass::Overtaken);
        }
        discard(plan);

        let (state, description) = match (&outcome, operation) {
            (Err(error), _) => {
                self.run.journal.update(|report| report.failed_revision = report.failed_revision.or(Some(revision)));
                (ReleaseState::Failed, self.describe(format!("{verb} failed: {}", self.summary(error))))
            }
            (Ok(()), Operation::Rollback(to)) => (ReleaseState::Deployed, self.describe(format!("Rollback to {to}"))),
            (Ok(()), _) => (ReleaseState::Deployed, self.own_description().unwrap_or(format!("{verb} complete"))),
        };
        record.set_state(state, Some(&description));
        let closed = self.close(&lock, &executor, history, &record).await;
        if !outcome.and(closed)? {
            return Ok(Pass::Overtaken);
        }
        self.report(revision, action, record.info("notes"));
        Ok(Pass::Done)
    }

    /// Stores how the revision ended, updates the earlier ones and releases the lock. Returns false if another run has
    /// taken the lock. The writes are sent together, because the next run makes up for any of them that is lost.
    async fn close(&self, lock: &Lock, executor: &Executor, history: &History, record: &Record) -> Result<bool> {
        let succeeded = record.state() == ReleaseState::Deployed;
        let mut excess = self.excess(history, record.revision, succeeded);
        // One record is the usual case. Deleting many can take longer than a lock lasts once it is not renewed.
        self.delete_excess(executor, excess.split_off(excess.len().min(1))).await;
        let superseding = async {
            if succeeded {
                self.supersede(lock, history, record.revision).await;
            }
        };
        let tidying = join(superseding, self.delete_excess(executor, excess));
        if record.is_rollback() {
            // Repeating a finished rollback would undo it, so a rollback stays pending until its last write.
            tidying.await;
            return lock.release(Some(record)).await;
        }
        let tidying = async {
            // Once released, the lock is not renewed, so these writes have only a few more seconds.
            if lock.while_valid(tidying).await.is_none() {
                let name = &self.name;
                self.run
                    .journal
                    .warn(&format!("there was no time to update the old revisions of {name}; a later run does that"));
            }
        };
        join(tidying, lock.release(Some(record))).await.1
    }

    /// Repairs the objects that have drifted from the deployed revision. It takes the lock only if there is something
    /// to write.
    pub(super) async fn repair(&self, planned: PlannedRevision, history: &History) -> Result<Pass> {
        let PlannedRevision { mut record, mut plan, provenance, .. } = planned;
        let is_amended = self.amend(&mut record, provenance.ignored_fields);
        let has_drifted = self.run.find_drift(plan.crds.iter_mut().chain(&mut plan.items).collect()).await?;
        self.run.decide(&mut plan).await?;
        plan.background = self.background(ReleaseAction::Unchanged, Some(&record), history).await?;
        self.run.hold_to_saved_plan(&plan, true).await?;
        if let Some(executor) = Executor::new(&self.run) {
            // An abandoned claim is cleared, or every later run would wait for it too.
            let is_untidy = history.is_claimed() || history.deployed_before(record.revision).next().is_some();
            if has_drifted || is_amended || is_untidy {
                let Some((lock, executor)) = self.lock(&executor, history).await? else { return Ok(Pass::Overtaken) };
                let outcome = apply_repairs(&executor, &mut plan).await;
                if lock.is_lost() {
                    return Ok(Pass::Overtaken);
                }
                self.supersede(&lock, history, record.revision).await;
                outcome.and(lock.release(is_amended.then_some(&record)).await)?;
            } else {
                apply_repairs(&executor, &mut plan).await?;
            }
            self.note_owning_stack(&executor, history).await?;
        } else {
            self.run.preview(&mut plan).await?;
        }
        self.report(record.revision, ReleaseAction::Unchanged, None);
        self.run.await_ready(&plan.items).await?;
        discard(plan);
        Ok(Pass::Done)
    }

    /// Updates the record's ignored fields and secret inputs, and returns whether they changed. Both can change without
    /// a new revision, and `status` reads them from the record.
    fn amend(&self, record: &mut Record, ignored_fields: Vec<String>) -> bool {
        let masker = &self.run.journal.masker;
        let mut secrets = Vec::new();
        if masker.has_secret_inputs() {
            secrets = masker.secret_inputs_in(&record.texts(), &record.config());
            secrets.retain(|secret| !record.secret_inputs().contains(secret));
        }
        let Some(provenance) = &mut record.provenance else { return false };
        let is_outdated = provenance.ignored_fields != ignored_fields || !secrets.is_empty();
        provenance.ignored_fields = ignored_fields;
        provenance.secret_inputs.extend(secrets);
        is_outdated
    }

    async fn apply(&self, executor: &Executor, plan: &mut Plan, record: &mut Record) -> Result<()> {
        executor.apply(&mut plan.crds, &[]).await?;
        self.run_hooks(executor, &mut record.hooks, &mut plan.before).await?;
        if !plan.before.items.is_empty() {
            self.run.read_again(&mut plan.items).await?;
            for item in plan.items.iter_mut().filter(|item| item.awaits_kind()) {
                self.resolve_awaited(item).await?;
                self.check_ownership(item, false, &self.find_abandoned(vec![item]).await?)?;
            }
            self.run.decide(plan).await?;
        }
        executor.apply(&mut plan.items, &plan.dropped).await?;
        self.prune(executor, plan, false).await?;
        self.run.await_ready(&plan.items).await?;
        self.run_hooks(executor, &mut record.hooks, &mut plan.after).await
    }

    /// Deletes what the plan drops, and remembers the data that it keeps.
    pub(super) async fn prune(&self, executor: &Executor, plan: &Plan, wait: bool) -> Result<()> {
        self.remember_kept(executor, plan).await?;
        executor.prune(&plan.dropped, wait).await?;
        self.delete_strays(executor, &plan.stray_hooks).await
    }

    /// The user's description of the revision, shortened to leave room for the cause of a failure.
    fn own_description(&self) -> Option<String> {
        let text = self.options.description.as_deref().map(str::trim).filter(|text| !text.is_empty())?;
        Some(self.run.journal.mask(text).chars().take(LONGEST_OWN_DESCRIPTION).collect())
    }

    /// A revision's description, where `event` is worth telling beside the user's text.
    fn describe(&self, event: String) -> String {
        self.own_description().map(|own| format!("{own} ({event})")).unwrap_or(event)
    }

    /// An error on one line, fit to be stored.
    pub(super) fn summary(&self, error: &Error) -> String {
        let object = error.object().map(|object| format!("{object}: ")).unwrap_or_default();
        self.run.journal.mask(&format!("{object}{}", error.message())).replace('\n', " ")
    }
}

async fn apply_repairs(executor: &Executor, plan: &mut Plan) -> Result<()> {
    executor.apply(&mut plan.crds, &[]).await?;
    executor.apply(&mut plan.items, &[]).await
}
