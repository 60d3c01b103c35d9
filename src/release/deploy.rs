//! Carries out a plan under the lock, and records how it went.

use super::awaited_kinds::awaits_kind;
use super::history::History;
use super::lock::Lock;
use super::plan::{Operation, Plan};
use super::record::{Record, ReleaseState};
use super::{Pass, Release};
use crate::apply::{Item, Standing};
use crate::error::{Error, Result};
use crate::fetch::blocking;
use crate::readiness;
use crate::report::{Action, Change, ReleaseAction};

impl Release {
    /// Makes a new revision. `attempted` is set once it is stored.
    pub(super) async fn deploy(&self, mut plan: Plan, history: &History, attempted: &mut Option<u32>) -> Result<Pass> {
        if let Some(namespace) = plan.namespace.as_ref().filter(|it| it.is_terminating() && !self.run.options.dry_run) {
            // The chart may have looked at objects that are going with it.
            readiness::wait_gone(&self.run.cluster, vec![namespace.target()]).await?;
            return Ok(Pass::Overtaken);
        }
        let (pending, verb, action) = match plan.operation {
            Operation::Install => (ReleaseState::PendingInstall, "Install", ReleaseAction::Installed),
            Operation::Rollback(_) => (ReleaseState::PendingRollback, "Rollback", ReleaseAction::RolledBack),
            Operation::Upgrade | Operation::Repair => {
                (ReleaseState::PendingUpgrade, "Upgrade", ReleaseAction::Upgraded)
            }
        };
        let revision = history.next_revision();
        let first_deployed = history.baseline().and_then(|baseline| baseline.info("first_deployed"));
        plan.record.start(revision, first_deployed, std::mem::take(&mut plan.provenance));
        plan.record.set_state(pending, Some(&format!("{verb} under way")));
        let mut record = plan.record.clone();
        let payload;
        (plan.record, payload) = blocking(move || record.shrink_to_fit().map(|payload| (record, payload))).await?;

        self.run.apply(plan.namespace.as_mut_slice()).await?;
        if self.run.options.dry_run {
            self.report(revision, action, None);
            return self.carry_out(&mut plan).await.map(|()| Pass::Done);
        }
        let Some((lock, release)) = self.lock(history.heads.first()).await? else { return Ok(Pass::Overtaken) };
        let begun = lock.begin(&plan.record, payload, history.heads.first()).await;
        if lock.is_lost() || !begun? {
            return Ok(Pass::Overtaken);
        }
        *attempted = Some(revision);

        let outcome = async {
            // A revision that was being uninstalled stays so: that is what makes this one an install.
            let was_cut_short = |state: ReleaseState| state.is_pending() && state != ReleaseState::Uninstalling;
            retire(&lock, history, was_cut_short, ReleaseState::Failed, Some("Interrupted")).await?;
            release.carry_out(&mut plan).await?;
            retire(&lock, history, |state| state == ReleaseState::Uninstalling, ReleaseState::Uninstalled, None)
                .await?;
            // In this order a kill leaves no two deployed revisions, and the next run knows where it stands.
            retire(&lock, history, |state| state == ReleaseState::Deployed, ReleaseState::Superseded, None).await
        }
        .await;
        if lock.is_lost() {
            return Ok(Pass::Overtaken);
        }
        release.trim_history(history, outcome.is_ok()).await;

        let record = &mut plan.record;
        match (&outcome, plan.operation) {
            (Err(error), _) => {
                record.set_state(ReleaseState::Failed, Some(&format!("{verb} failed: {}", self.summary(error))))
            }
            (Ok(()), Operation::Rollback(to)) => {
                record.set_state(ReleaseState::Deployed, Some(&format!("Rollback to {to}")))
            }
            (Ok(()), _) => record.set_state(ReleaseState::Deployed, Some(&format!("{verb} complete"))),
        }
        if !outcome.and(lock.release(Some(record)).await)? {
            return Ok(Pass::Overtaken);
        }
        self.report(revision, action, record.info("notes"));
        Ok(Pass::Done)
    }

    /// Puts back what has drifted from the deployed revision. Takes the lock only if there is something to do.
    pub(super) async fn repair(&self, mut plan: Plan, history: &History) -> Result<Pass> {
        let (crds_drifted, drifted) =
            tokio::try_join!(self.run.find_drift(&mut plan.crds), self.run.find_drift(&mut plan.items))?;
        // An abandoned claim is cleared, or every later run would wait for it too.
        if (crds_drifted || drifted || history.is_claimed()) && !self.run.options.dry_run {
            let Some((lock, release)) = self.lock(history.heads.first()).await? else { return Ok(Pass::Overtaken) };
            let outcome = release.put_back(&mut plan).await;
            if lock.is_lost() {
                return Ok(Pass::Overtaken);
            }
            outcome.and(lock.release(None).await)?;
        } else {
            self.put_back(&mut plan).await?;
        }
        self.note_owning_stack(history).await?;
        self.report(plan.record.revision, ReleaseAction::Unchanged, None);
        self.run.await_ready(&plan.items).await.map(|()| Pass::Done)
    }

    async fn put_back(&self, plan: &mut Plan) -> Result<()> {
        self.run.apply(&mut plan.crds).await?;
        self.run.apply(&mut plan.items).await
    }

    async fn carry_out(&self, plan: &mut Plan) -> Result<()> {
        self.run.apply(&mut plan.crds).await?;
        self.run_hooks(&mut plan.record.hooks, &mut plan.before).await?;
        if !plan.before.steps.is_empty() && !self.run.options.dry_run {
            // Hooks exist to change things.
            let undecided = plan.items.iter_mut().filter(|item| !item.is_exempt() && !awaits_kind(item));
            self.run.read_live(undecided.collect()).await?;
        }
        self.admit_awaited(&mut plan.items).await?;
        self.run.apply_in_place_of(&mut plan.items, &mut plan.dropped).await?;
        self.prune(std::mem::take(&mut plan.dropped)).await?;
        if !self.run.options.dry_run {
            self.delete_strays(&plan.stray_hooks).await?;
        }
        self.run.await_ready(&plan.items).await?;
        self.run_hooks(&mut plan.record.hooks, &mut plan.after).await
    }

    /// Resolves and checks the objects whose kinds the hooks had to bring.
    async fn admit_awaited(&self, items: &mut [Item]) -> Result<()> {
        for item in items.iter_mut().filter(|item| awaits_kind(item)) {
            if self.run.options.dry_run {
                let change = Change::new(item.id.clone(), Action::Created);
                item.standing =
                    Standing::Exempt(Box::new(change.because("not validated: a hook has to bring its kind")));
            } else {
                self.resolve_awaited(item).await?;
                self.check_ownership(item, false, &self.find_abandoned(vec![item]).await?)?;
            }
        }
        Ok(())
    }

    /// Deletes the oldest records beyond the limit. After a failure, the last good one stays whatever its age.
    async fn trim_history(&self, history: &History, succeeded: bool) {
        let Some(earlier_kept) = self.options.history_max.checked_sub(1) else { return };
        let spared = history.baseline().filter(|_| !succeeded).map(|baseline| baseline.revision);
        let candidates = history.heads.iter().filter(|head| Some(head.revision) != spared);
        let excess: Vec<_> = candidates.skip(earlier_kept.saturating_sub(spared.iter().len())).collect();
        for head in excess.into_iter().rev() {
            if let Err(error) = self.delete_record(head).await {
                return self.run.journal.warn(&format!(
                    "cannot delete old revisions of {}: {}",
                    self.name,
                    error.message()
                ));
            }
        }
    }

    /// An error on one line, fit to be stored.
    pub(super) fn summary(&self, error: &Error) -> String {
        let object = error.object().map(|object| format!("{object}: ")).unwrap_or_default();
        self.run.journal.mask(&format!("{object}{}", error.message())).replace('\n', " ")
    }
}

/// Moves the recent revisions that are in some states to another.
async fn retire(
    lock: &Lock,
    history: &History,
    is_due: fn(ReleaseState) -> bool,
    state: ReleaseState,
    description: Option<&str>,
) -> Result<()> {
    for record in history.recent.iter().filter(|record| is_due(record.state())).collect::<Vec<_>>() {
        let mut record = Record::clone(record);
        record.set_state(state, description);
        lock.rewrite(&record).await?;
    }
    Ok(())
}
