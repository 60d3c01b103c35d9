//! What the parts of one run share.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use super::autoscalers::Autoscalers;
use super::journal::Journal;
use super::{ApplyOptions, Item, Validation};
use crate::cluster::{Cluster, Discovery, ServerVersion, Writer};
use crate::error::Result;
use crate::event::Observer;
use crate::readiness::{self, Target};
use crate::report::{Change, ObjectId, Report};
use crate::saved_plan::SavedPlan;

/// One run: the cluster that it reads, its options, and its report so far. It cannot write.
#[derive(Clone)]
pub(crate) struct Run {
    pub cluster: Cluster,
    pub options: ApplyOptions,
    pub journal: Journal,
    /// When the run began. A discovery made after this moment can be reused.
    started: Instant,
    version: Arc<OnceCell<ServerVersion>>,
    /// Whether objects are decided as soon as a list brings them.
    pub(super) decides_early: bool,
    pub(super) autoscalers: Arc<Mutex<Autoscalers>>,
    /// The CRDs that this run has written, or in a preview would have.
    changed_crds: Arc<std::sync::Mutex<HashSet<ObjectId>>>,
}

impl Run {
    /// Starts the clock. Runs that are part of a larger one pass its start, and so share one discovery.
    pub fn new(cluster: &Cluster, options: ApplyOptions, timeout: Option<Duration>, started: Instant) -> Self {
        let journal = Journal::new(cluster.observer().clone(), options.dry_run);
        let cluster = cluster.with_deadline_in(timeout).with_observer(journal.observer());
        let (version, autoscalers, changed_crds) = Default::default();
        Self { cluster, options, journal, started, version, decides_early: false, autoscalers, changed_crds }
    }

    pub fn is_preview(&self) -> bool {
        self.options.dry_run
    }

    /// A preview of this run that shows nothing to anybody.
    pub fn silent_preview(&self) -> Self {
        let mut options = self.options.clone();
        options.dry_run = true;
        let quiet = self.cluster.with_observer(Observer::default().hiding(self.journal.masker.clone()));
        Self::new(&quiet, options, Some(self.cluster.timeout()), self.started)
    }

    /// This run, for reading a plan whose input will not be changed after the read.
    pub fn deciding_early(&self) -> Self {
        Self { decides_early: true, ..self.clone() }
    }

    pub fn is_strict(&self) -> bool {
        self.options.validation == Validation::Strict
    }

    pub(super) fn dry_run(&self) -> Writer {
        self.cluster.dry_run(&self.options.manager).strict(self.is_strict())
    }

    /// Remembers a change of a CRD, as the server may go on with the old one for a while.
    pub fn note_change(&self, change: &Change) {
        if change.action.is_change() && change.object.is_crd() {
            self.changed_crds.lock().unwrap_or_else(PoisonError::into_inner).insert(change.object.clone());
        }
    }

    pub(super) fn has_changed_crd_of(&self, item: &Item) -> bool {
        let id = item.resource.definition_id();
        self.changed_crds.lock().unwrap_or_else(PoisonError::into_inner).contains(&id)
            || self
                .options
                .earlier_steps
                .as_ref()
                .is_some_and(|earlier_steps| earlier_steps.definitions().contains_key(&id.name))
    }

    pub async fn discovery(&self) -> Result<Arc<Discovery>> {
        self.cluster.discovery(self.started).await
    }

    /// The version of the API server. It is requested only once.
    pub async fn version(&self) -> Result<&ServerVersion> {
        self.version.get_or_try_init(|| self.cluster.version()).await
    }

    /// Applies the run's deadline to work that makes no request to the cluster, such as a download.
    pub async fn in_time<T>(&self, doing: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.cluster.deadline(), work)
            .await
            .unwrap_or_else(|_| Err(self.cluster.timed_out(doing)))
    }

    /// Waits for `items` if that was asked for, and reads the outputs from them. A preview does not wait.
    pub async fn await_ready(&self, items: &[Item]) -> Result<()> {
        let criteria = &self.options.readiness;
        let present = items.iter().filter(|item| item.live.is_some());
        let outputs = if self.options.earlier_steps.is_some() {
            // Later steps are previewed with the values that this one would leave.
            criteria.read_outputs(items.iter().filter_map(|item| {
                let predicted = item.prediction.as_ref().and_then(|prediction| prediction.after.as_ref());
                Some((&item.id, predicted.or(item.live.as_ref())?))
            }))
        } else if self.is_preview() {
            criteria.read_outputs(present.filter_map(|item| Some((&item.id, item.live.as_ref()?))))
        } else {
            // A wait copies its objects, and CRDs are large.
            let is_served = |it: &Item| it.live.iter().any(|live| readiness::is_established_crd(&it.id, live));
            let awaited = present.filter(|item| self.options.wait && !is_served(item) || criteria.names(&item.id));
            let targets: Vec<Target> = awaited.map(Item::target).collect();
            readiness::wait_ready(&self.cluster, targets, criteria).await?
        };
        self.journal.update(|report| report.outputs = outputs);
        Ok(())
    }

    /// The report, or the error with the part of the report that was done.
    pub fn finish(&self, outcome: Result<()>) -> Result<Report> {
        if self.options.shares_secrets {
            self.journal.share_secrets();
        }
        let mut report = self.journal.report();
        if self.options.diff && outcome.is_ok() {
            report.plan.get_or_insert_with(|| SavedPlan::new(self.cluster.address()));
        }
        match outcome {
            Ok(()) => Ok(report),
            Err(error) => Err(self.journal.redact(error).with_report(report)),
        }
    }
}
