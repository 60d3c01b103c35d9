//! Rolls a release back to an earlier revision, on request or after a failure.

use super::content::Draft;
use super::history::History;
use super::plan::Operation;
use super::record::{Record, ReleaseState};
use super::remove::AlsoKeep;
use super::{Pass, Release};
use crate::error::{Error, ErrorKind, Result};
use crate::spec::IgnoredField;

impl Release {
    /// Without a revision, goes to the last one before the newest that was deployed, or finishes the newest if that
    /// is a rollback that did not finish.
    pub async fn rollback(&self, revision: Option<u32>) -> Result<()> {
        loop {
            let history = self.wait_until_unlocked().await?;
            self.refuse_if_helm_is_pending(&history)?;
            let (target, content) = self.rollback_target(&history, revision).await?;
            if let Pass::Done = Box::pin(self.as_recorded(&history).roll_back_to(target, content, &history)).await? {
                return Ok(());
            }
        }
    }

    /// Rolls back the revision that failed with `error`, and adds the result of the rollback to the error.
    pub(super) async fn undo(&self, failed: u32, error: Error) -> Error {
        // The failure may well have been that the time ran out.
        let mut release = self.clone();
        release.run.cluster = self.run.cluster.with_deadline_in(Some(self.run.cluster.timeout()));
        release.run.options.readiness.wait_for.clear();
        release.run.options.readiness.outputs.clear();
        release.run.options.follows = None;
        release.options.description = None;
        error.with_detail(match Box::pin(release.try_undo(failed)).await {
            Ok(outcome) => outcome,
            Err(second) => format!("rolling back failed too: {}", self.summary(&second)),
        })
    }

    async fn try_undo(&self, failed: u32) -> Result<String> {
        let history = self.history().await?;
        let is_as_we_left_it =
            history.heads.first().is_some_and(|head| head.revision == failed) && !history.is_claimed();
        let (pass, outcome) = match history.baseline() {
            _ if !is_as_we_left_it => (Pass::Overtaken, String::new()),
            Some(baseline) => (
                Box::pin(self.roll_back_to(baseline.revision, baseline.clone(), &history)).await?,
                format!("the release was rolled back to revision {}", baseline.revision),
            ),
            None if history.recent.iter().flat_map(|record| &record.provenance).any(|it| it.receives) => {
                (Pass::Done, "the release was not removed, because objects have moved to it from another step".into())
            }
            None => {
                (Box::pin(self.uninstall(&history, AlsoKeep::Adopted)).await?, "the release was removed again".into())
            }
        };
        Ok(if let Pass::Done = pass {
            outcome
        } else {
            "the release was not rolled back, because another run holds its lock".into()
        })
    }

    /// The revision to go back to, and a record with its content.
    async fn rollback_target(&self, history: &History, revision: Option<u32>) -> Result<(u32, Record)> {
        let Some(newest) = history.newest() else { return Err(self.not_found().await) };
        // The unfinished revision is a copy of its target, whose own record may have been trimmed away since.
        if let Some(target) = unfinished_rollback(newest).filter(|target| revision.is_none_or(|it| it == *target)) {
            return Ok((target, newest.clone()));
        }
        let previous = history.heads.iter().skip(1).find(|head| head.state.was_deployed());
        let missing = |what: String| {
            Error::new(ErrorKind::NotFound, format!("the release {} has no {what}", self.name))
                .with_hint("`deployer history` shows its revisions")
        };
        let revision = revision.or(previous.map(|head| head.revision));
        let revision = revision.ok_or_else(|| missing("earlier revision that was deployed".into()))?;
        Ok((revision, self.record(revision).await?.ok_or_else(|| missing(format!("revision {revision}")))?))
    }

    async fn roll_back_to(&self, target: u32, content: Record, history: &History) -> Result<Pass> {
        let draft = self.run.cluster.compute(move || Draft::of_record(content)).await?;
        let mut planned = Box::pin(self.plan(Operation::Rollback(target), draft, history)).await?;
        planned.provenance.rollback_to = Some(target);
        let adopted = self.keep_adopted(&mut planned.plan.dropped, target, history).await?;
        planned.provenance.leftovers.retain(|id| !adopted.contains(id));
        planned.provenance.adopted.retain(|id| !adopted.contains(id));
        planned.provenance.adopted.extend(adopted);
        Box::pin(self.deploy(planned, None, history, &mut None)).await
    }

    /// This handle, with the options of the newest revision that say how its objects are to be treated.
    pub(super) fn as_recorded(&self, history: &History) -> Self {
        let mut release = self.clone();
        let options = &mut release.run.options;
        if let Some(provenance) = history.newest().and_then(|record| record.provenance.as_ref()) {
            options.ignored.extend(provenance.ignored_fields.iter().filter_map(|text| IgnoredField::parse(text).ok()));
            options.readiness.contract_kinds.extend(provenance.contract_kinds.iter().cloned());
        }
        release
    }
}

/// The revision that `record` was going back to, if it is a rollback that did not finish.
fn unfinished_rollback(record: &Record) -> Option<u32> {
    let by_helm = || record.info("description")?.strip_prefix("Rollback to ")?.parse().ok();
    let target = record.provenance.as_ref().and_then(|provenance| provenance.rollback_to).or_else(by_helm);
    target.filter(|_| matches!(record.state(), ReleaseState::PendingRollback | ReleaseState::Failed))
}
