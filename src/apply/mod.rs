//! Compares objects with the cluster, and writes the difference.

mod autoscalers;
mod claims;
mod clash;
mod compare;
mod converge;
mod data;
mod data_kinds;
mod data_owners;
mod definitions;
mod derived;
mod diff;
mod finished_jobs;
mod handover;
mod item;
mod journal;
mod live;
mod managed;
mod merge;
mod namespaces;
mod normalise;
mod options;
mod prune;
mod retained;
mod submit;
mod successors;
mod update;
mod waves;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

pub(crate) use compare::contains;
pub(crate) use item::{Item, Standing};
pub(crate) use journal::Journal;
pub(crate) use namespaces::{check_namespaces, forget_doomed, namespaces_of};
pub use options::Validation;
pub(crate) use options::{ApplyOptions, IgnoredField};

use crate::cluster::{Cluster, Discovery, ServerVersion, WriteOptions};
use crate::error::Result;
use crate::readiness::{self, Target};
use crate::report::Report;

/// One run of the pipeline: where it writes, how, and what it has done so far.
#[derive(Clone)]
pub(crate) struct Run {
    pub cluster: Cluster,
    pub options: ApplyOptions,
    pub journal: Journal,
    /// Discovery from this moment on is fresh enough.
    started: Instant,
    version: Arc<OnceCell<ServerVersion>>,
    autoscalers: Arc<Mutex<autoscalers::Autoscalers>>,
}

impl Run {
    /// Starts the clock. Runs that are part of a larger one pass its start, and so share one discovery.
    pub fn new(cluster: &Cluster, options: ApplyOptions, timeout: Option<Duration>, started: Instant) -> Self {
        let journal = Journal::new(cluster.observer().clone(), options.dry_run);
        let cluster = cluster.with_timeout(timeout).with_observer(journal.observer());
        Self { cluster, options, journal, started, version: Arc::default(), autoscalers: Arc::default() }
    }

    pub async fn discovery(&self) -> Result<Arc<Discovery>> {
        self.cluster.discovery(self.started).await
    }

    /// The server's, asked for once.
    pub async fn version(&self) -> Result<&ServerVersion> {
        self.version.get_or_try_init(|| self.cluster.version()).await
    }

    /// Bounds work that is not the cluster's, such as a download, by the run's deadline.
    pub async fn in_time<T>(&self, doing: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.cluster.deadline(), work)
            .await
            .unwrap_or_else(|_| Err(self.cluster.timed_out(doing)))
    }

    /// Waits for `items` if that was asked for, and reads the outputs from them.
    pub async fn await_ready(&self, items: &[Item]) -> Result<()> {
        let criteria = &self.options.readiness;
        let present = items.iter().filter(|item| item.live.is_some());
        let outputs = if self.options.dry_run {
            criteria.read_outputs(present.filter_map(|item| Some((&item.id, item.live.as_ref()?))))
        } else {
            let targets: Vec<Target> =
                present.filter(|item| self.options.wait || criteria.names(&item.id)).map(Item::target).collect();
            readiness::wait_ready(&self.cluster, targets, criteria).await?
        };
        self.journal.update(|report| report.outputs = outputs);
        Ok(())
    }

    /// The report, or the error with the part of the report that was done.
    pub fn finish(&self, outcome: Result<()>) -> Result<Report> {
        let report = self.journal.report();
        match outcome {
            Ok(()) => Ok(report),
            Err(error) => Err(self.journal.redact(error).with_report(report)),
        }
    }

    pub fn write_options(&self) -> WriteOptions<'_> {
        WriteOptions {
            dry_run: self.options.dry_run,
            strict: self.options.validation == Validation::Strict,
            ..WriteOptions::by(&self.options.manager)
        }
    }
}
