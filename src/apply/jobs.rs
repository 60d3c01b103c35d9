//! Writes and deletes the ConfigMaps that remember [finished Jobs](crate::plan::finished_jobs).

use futures::future::try_join_all;
use serde_json::json;

use super::Executor;
use crate::cluster::PatchKind;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::finished_jobs::{FORMAT, JOB_LABEL, digest, record_of};
use crate::plan::{Decision, Item};

/// The annotation on a Job that repeats the digest in its ConfigMap.
const RECORDED: &str = "deployer/recorded-digest";
/// This differs from the run's field manager, whose next apply would remove the annotation.
const MANAGER: &str = "deployer-jobs";

impl Executor {
    /// Records each Job of `items` that is in the cluster as the input describes it, and deletes the records of failed
    /// Jobs.
    pub async fn record_jobs(&self, items: &[Item]) -> Result<()> {
        let jobs = items.iter().filter(|item| item.deletes_itself() && item.live.is_some());
        let writes: Vec<_> = jobs.map(|job| self.record_job(job)).collect();
        try_join_all(writes).await.map(drop)
    }

    async fn record_job(&self, job: &Item) -> Result<()> {
        if job.is_failed_job() {
            return self.forget_job(job).await;
        }
        let digest = digest(job);
        let is_in_place = matches!(job.decision, Decision::Unchanged | Decision::Written);
        if !is_in_place || job.live_metadata()["annotations"][RECORDED] == digest {
            return Ok(());
        }
        let mut record = record_of(job);
        record.object.set_label(JOB_LABEL, &job.id.name);
        record.object.body["data"] = json!({"format": FORMAT, "digest": digest});
        let writer = self.writer.by(MANAGER);
        match writer.patch(&record.resource, &record.id, PatchKind::Apply, &record.object.body).await {
            Err(failure) if failure.is(403) => {
                let message = failure.message();
                self.run.journal.warn(&format!("{} will run again once its TTL has removed it: {message}", job.id));
                return Ok(());
            }
            outcome => outcome.map_err(|failure| record.blame(failure))?,
        };
        job.merge_patch(&writer, &json!({"metadata": {"annotations": {RECORDED: digest}}})).await
    }

    /// Forgets the Jobs whose failure may have ended a wait with `error`, so that a later run tries them again.
    pub async fn forget_failed_jobs(&self, items: &mut [Item], error: &Error) -> Result<()> {
        let is_suspect = |item: &&mut Item| item.deletes_itself() && item.live.is_some();
        for job in items.iter_mut().filter(is_suspect).filter(|_| error.kind() == ErrorKind::Failed) {
            self.run.read_one(job).await?;
            // With a short TTL it is gone already. An error about several objects names none.
            if job.is_failed_job() || job.live.is_none() && error.object().is_none_or(|id| *id == job.id) {
                self.forget_job(job).await?;
            }
        }
        Ok(())
    }

    async fn forget_job(&self, job: &Item) -> Result<()> {
        let Some(record) = self.run.read_job_record(job).await? else { return Ok(()) };
        record.delete(&self.writer).await.map(drop)
    }
}
