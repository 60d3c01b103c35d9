//! Updates and deletes the records of the revisions that a new revision replaces.

use super::Release;
use super::history::{History, RecordMetadata};
use super::lock::Lock;
use super::record::ReleaseState;
use crate::apply::Executor;
use crate::error::Result;

impl Release {
    /// Marks the deployed revisions before `newest` as superseded. A failure is only a warning, because deployer and
    /// Helm both go by the newest deployed revision, and the next run tries again.
    pub(super) async fn supersede(&self, lock: &Lock, history: &History, newest: u32) {
        for head in history.deployed_before(newest) {
            if let Err(error) = self.change_state(lock, history, head, ReleaseState::Superseded, None).await {
                let (revision, name, cause) = (head.revision, &self.name, error.message());
                self.run.journal.warn(&format!("cannot mark revision {revision} of {name} as superseded: {cause}"));
            }
        }
    }

    /// Gives a final state to each revision before `newest` that was left in a state for which `is_due` holds.
    pub(super) async fn retire(
        &self,
        lock: &Lock,
        history: &History,
        newest: u32,
        is_due: fn(ReleaseState) -> bool,
    ) -> Result<()> {
        let earlier = history.heads.iter().zip(&history.recent).filter(|(head, _)| head.revision < newest);
        for (head, record) in earlier.filter(|(_, record)| is_due(record.state())) {
            let (state, description) = match record.state() {
                ReleaseState::Uninstalling => (ReleaseState::Uninstalled, None),
                _ => (ReleaseState::Failed, Some("Interrupted")),
            };
            self.change_state(lock, history, head, state, description).await?;
        }
        Ok(())
    }

    async fn change_state(
        &self,
        lock: &Lock,
        history: &History,
        head: &RecordMetadata,
        state: ReleaseState,
        description: Option<&str>,
    ) -> Result<()> {
        let record = match history.recent.iter().find(|record| record.revision == head.revision) {
            Some(record) => Some(record.clone()),
            None => self.record(head.revision).await?,
        };
        let Some(mut record) = record else { return Ok(()) };
        record.set_state(state, description);
        lock.rewrite(head, &record).await
    }

    /// The records beyond the limit, the newest first. After a failure, the last good one stays whatever its age.
    pub(super) fn excess<'a>(&self, history: &'a History, newest: u32, succeeded: bool) -> Vec<&'a RecordMetadata> {
        let Some(earlier_kept) = self.options.history_max.checked_sub(1) else { return Vec::new() };
        let spared = history.baseline().filter(|_| !succeeded).map(|baseline| baseline.revision);
        let candidates = history.heads.iter().filter(|head| head.revision < newest && Some(head.revision) != spared);
        candidates.skip(earlier_kept.saturating_sub(spared.iter().len())).collect()
    }

    pub(super) async fn delete_excess(&self, executor: &Executor, excess: Vec<&RecordMetadata>) {
        if let Err(error) = self.delete_records(executor, excess).await {
            self.run.journal.warn(&format!("cannot delete old revisions of {}: {}", self.name, error.message()));
        }
    }
}
