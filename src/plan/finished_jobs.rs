//! Records the Jobs that delete themselves when they finish, for objects that are not part of a release.
//!
//! Each such Job gets a ConfigMap with the digest of its input. Once the ConfigMap exists, the Job is annotated. So a
//! run that finds the Job unchanged need not read the ConfigMap, and the next run finishes the work of an interrupted
//! one.

use futures::future::try_join_all;

use super::{Item, Run};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::Digest;

pub const FORMAT: &str = "1";
/// The label on the ConfigMap that names its Job.
pub const JOB_LABEL: &str = "deployer/job";

impl Run {
    /// Skips each Job that its TTL has removed, unless its input has changed since it ran.
    pub async fn skip_finished_jobs(&self, items: &mut [Item]) -> Result<()> {
        // What a namespace that is being deleted remembers goes with it.
        let is_doomed = |item: &&Item| item.id.is("", "Namespace") && (item.live.is_none() || item.is_terminating());
        let doomed: Vec<_> = items.iter().filter(is_doomed).map(|item| Some(item.id.name.clone())).collect();
        let may_skip = |job: &&mut Item| job.has_expired() && !doomed.contains(&job.id.namespace);
        let jobs = items.iter_mut().filter(may_skip).filter(|_| !self.options.recreate);
        let checks: Vec<_> = jobs.map(|job| self.skip_if_finished(job)).collect();
        try_join_all(checks).await.map(drop)
    }

    async fn skip_if_finished(&self, job: &mut Item) -> Result<()> {
        let Some(record) = self.read_job_record(job).await?.and_then(|record| record.live) else { return Ok(()) };
        if record["data"]["format"] != FORMAT {
            let message = format!("its record has format {}, which this version cannot read", record["data"]["format"]);
            return Err(job.blame(Error::input(message).with_hint("use a newer version of deployer")));
        }
        if record["data"]["digest"] == digest(job) && !job.is_failed_job() {
            job.live = None;
            job.skip("it has run, and was removed by its TTL");
        }
        Ok(())
    }

    /// The records of the Jobs among `items`, to be deleted with them.
    pub async fn job_records(&self, items: &[Item]) -> Result<Vec<Item>> {
        let goes = |item: &&Item| item.id.is("batch", "Job") && !item.is_left_alone() && !item.has_keep_policy();
        let reads: Vec<_> = items.iter().filter(goes).map(|job| self.read_job_record(job)).collect();
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    pub async fn read_job_record(&self, job: &Item) -> Result<Option<Item>> {
        let mut record = record_of(job);
        match self.read_one(&mut record).await {
            // Such a user has written no record either, and is warned of that.
            Err(error) if error.kind() == ErrorKind::Denied => return Ok(None),
            outcome => outcome?,
        }
        Ok(Some(record).filter(|record| record.live_metadata()["labels"][JOB_LABEL] == job.id.name))
    }
}

pub fn record_of(job: &Item) -> Item {
    Item::named(Resource::config_maps(), job.id.namespace.as_deref(), &format!("deployer.job.{}", job.id.name))
}

pub fn digest(job: &Item) -> String {
    let mut body = job.object.body.clone();
    // A program that uses this library may have made maps keep their order.
    body.sort_all_objects();
    Digest::of(body.to_string().as_bytes()).to_string()
}
