//! Remembers the Jobs that delete themselves when done, where no release's record does.
//!
//! Each such Job has a ConfigMap beside it with the digest of its input. The Job is annotated once that exists, so a
//! run that finds the Job unchanged reads nothing more, and a run that was cut short is made up for by the next.

use futures::future::try_join_all;
use serde_json::json;

use super::{Item, Run};
use crate::cluster::{PatchKind, Resource, WriteOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::Digest;

const FORMAT: &str = "1";
/// On a record, the name of its Job.
const JOB_LABEL: &str = "deployer/job";
/// On a Job, the digest that its record has.
const RECORDED: &str = "deployer/recorded-digest";
/// Apart from the run's own manager, whose next apply would remove the annotation.
const MANAGER: &str = "deployer-jobs";

impl Run {
    /// Spares from being written each Job that its TTL has removed, and that has not changed since it ran.
    pub async fn skip_finished_jobs(&self, items: &mut [Item]) -> Result<()> {
        // What a namespace that is being deleted remembers goes with it.
        let is_doomed = |item: &&Item| item.id.is("", "Namespace") && (item.live.is_none() || item.is_terminating());
        let doomed: Vec<_> = items.iter().filter(is_doomed).map(|item| Some(item.id.name.clone())).collect();
        let may_skip = |job: &&mut Item| job.has_expired() && !doomed.contains(&job.id.namespace);
        let mut checks = Vec::new();
        for job in items.iter_mut().filter(may_skip).filter(|_| !self.options.recreate) {
            checks.push(self.skip_if_finished(job));
        }
        try_join_all(checks).await.map(drop)
    }

    async fn skip_if_finished(&self, job: &mut Item) -> Result<()> {
        let Some(record) = self.read_record(job).await?.and_then(|record| record.live) else { return Ok(()) };
        if record["data"]["format"] != FORMAT {
            let message = format!("its record has format {}, which this version cannot read", record["data"]["format"]);
            return Err(job.blame(Error::input(message).with_hint("use a newer version of deployer")));
        }
        if record["data"]["digest"] == digest(job) && !job.is_failed_job() {
            job.live = None;
            job.leave("it has run, and was removed by its TTL");
        }
        Ok(())
    }

    /// Records the Jobs that are in the cluster as `items` have them, and forgets those that have failed.
    pub async fn record_jobs(&self, items: &[Item]) -> Result<()> {
        let mut writes = Vec::new();
        for job in items.iter().filter(|item| item.deletes_itself() && item.live.is_some() && !self.options.dry_run) {
            writes.push(self.record_job(job));
        }
        try_join_all(writes).await.map(drop)
    }

    async fn record_job(&self, job: &Item) -> Result<()> {
        if job.is_failed_job() {
            return self.forget_job(job).await;
        }
        let digest = digest(job);
        if !job.is_in_place() || job.live_metadata()["annotations"][RECORDED] == digest {
            return Ok(());
        }
        let mut record = record_of(job);
        record.object.set_label(JOB_LABEL, &job.id.name);
        record.object.body["data"] = json!({"format": FORMAT, "digest": digest});
        let options = WriteOptions::by(MANAGER);
        match self.cluster.patch(&record.resource, &record.id, PatchKind::Apply, &record.object.body, options).await {
            Err(failure) if failure.is(403) => {
                let message = failure.message();
                self.journal.warn(&format!("{} will run again once its TTL has removed it: {message}", job.id));
                return Ok(());
            }
            outcome => outcome.map_err(|failure| record.blame(failure))?,
        };
        let annotation = json!({"metadata": {"annotations": {RECORDED: digest}}});
        match self.cluster.patch(&job.resource, &job.id, PatchKind::Merge, &annotation, options).await {
            Err(failure) if !failure.is(404) => Err(job.blame(failure)),
            _ => Ok(()),
        }
    }

    /// Forgets the Jobs whose failure may have ended a wait with `error`, so that a later run tries them again.
    pub async fn forget_failed_jobs(&self, items: &mut [Item], error: &Error) -> Result<()> {
        let is_suspect = |item: &&mut Item| item.deletes_itself() && item.live.is_some();
        for job in items.iter_mut().filter(is_suspect).filter(|_| error.kind() == ErrorKind::Failed) {
            self.read_one(job).await?;
            // With a short TTL it is gone already. An error about several objects names none.
            if job.is_failed_job() || job.live.is_none() && error.object().is_none_or(|id| *id == job.id) {
                self.forget_job(job).await?;
            }
        }
        Ok(())
    }

    async fn forget_job(&self, job: &Item) -> Result<()> {
        let Some(record) = self.read_record(job).await? else { return Ok(()) };
        self.cluster.delete(&record.resource, &record.id, None, false).await.map_err(|failure| record.blame(failure))
    }

    /// The records of the Jobs among `items`, to be deleted with them.
    pub async fn job_records(&self, items: &[Item]) -> Result<Vec<Item>> {
        let mut reads = Vec::new();
        for job in
            items.iter().filter(|item| item.id.is("batch", "Job") && !(item.is_exempt() || item.has_keep_policy()))
        {
            reads.push(self.read_record(job));
        }
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn read_record(&self, job: &Item) -> Result<Option<Item>> {
        let mut record = record_of(job);
        match self.read_one(&mut record).await {
            // Such a user has written no record either, and is warned of that.
            Err(error) if error.kind() == ErrorKind::Denied => return Ok(None),
            outcome => outcome?,
        }
        Ok(Some(record).filter(|record| record.live_metadata()["labels"][JOB_LABEL] == job.id.name))
    }
}

fn record_of(job: &Item) -> Item {
    let config_maps = Resource::built_in("v1", "ConfigMap", "configmaps", true);
    Item::named(config_maps, job.id.namespace.as_deref(), &format!("deployer.job.{}", job.id.name))
}

fn digest(job: &Item) -> String {
    let mut body = job.object.body.clone();
    // A program that uses this library may have made maps keep their order.
    body.sort_all_objects();
    Digest::of(body.to_string().as_bytes()).to_string()
}
