//! The order of writes: in waves, concurrently within each.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use super::{Item, Run, Standing};
use crate::cluster::CONCURRENCY;
use crate::error::Result;
use crate::manifest::{install_rank, is_built_in};
use crate::report::{Change, ObjectId};

/// After a failure, how long the writes under way get to finish, so that the report tells of them.
const GRACE: Duration = Duration::from_secs(2);

/// Each wave may need the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wave {
    /// What other objects live in, or are of.
    Foundations,
    Configuration,
    /// What refers to configuration and is checked against it.
    Bindings,
    Workloads,
    Custom,
    /// What calls the workloads. Any earlier, it would block writes while they start.
    Interceptors,
}

pub(super) fn wave_of(item: &Item) -> Wave {
    match item.id.kind.as_str() {
        _ if !is_built_in(&item.id.group) => Wave::Custom,
        "Namespace" | "CustomResourceDefinition" | "PriorityClass" => Wave::Foundations,
        // The token controller deletes a token whose account does not exist.
        "Secret" if item.object.body["type"] == "kubernetes.io/service-account-token" => Wave::Bindings,
        "RoleBinding" | "ClusterRoleBinding" | "PersistentVolumeClaim" | "Service" => Wave::Bindings,
        "Pod"
        | "ReplicationController"
        | "ReplicaSet"
        | "Deployment"
        | "StatefulSet"
        | "DaemonSet"
        | "Job"
        | "CronJob"
        | "HorizontalPodAutoscaler"
        | "Ingress" => Wave::Workloads,
        "APIService" => Wave::Interceptors,
        _ if item.id.group == "admissionregistration.k8s.io" => Wave::Interceptors,
        _ => Wave::Configuration,
    }
}

pub(super) fn sort(items: &mut [Item]) {
    items.sort_by_cached_key(|item| (wave_of(item), install_rank(&item.id.kind)));
}

/// The kinds whose definitions this run has written, or in a dry run would have.
#[derive(Default)]
pub(super) struct Redefined(HashSet<String>);

impl Redefined {
    pub fn includes(&self, item: &Item) -> bool {
        !self.0.is_empty() && self.0.contains(&format!("{}.{}", item.resource.plural, item.id.group))
    }
}

impl Run {
    /// Settles each item's standing without writing. Returns whether any has to be written.
    pub async fn find_drift(&self, items: &mut [Item]) -> Result<bool> {
        let mut checks = Vec::new();
        for item in items.iter_mut() {
            checks.push(self.judge(item));
        }
        let (_, outcome) = bounded(checks).await;
        outcome.map(|()| items.iter().any(|item| item.standing == Standing::Differs))
    }

    /// Makes the cluster match `items`, whose `live` has been read, and leaves them in the order of installation.
    pub async fn apply(&self, items: &mut [Item]) -> Result<()> {
        self.apply_in_place_of(items, &mut Vec::new()).await
    }

    /// As `apply`. Those of `dropped` that stand in the way are deleted first, and taken out of the list.
    pub async fn apply_in_place_of(&self, items: &mut [Item], dropped: &mut Vec<Item>) -> Result<()> {
        sort(items);
        let (built_in, later) = items.split_at_mut(items.partition_point(|item| wave_of(item) < Wave::Custom));
        self.apply_waves(built_in, dropped).await?;
        self.await_definitions(built_in).await?;
        self.apply_waves(later, dropped).await
    }

    async fn apply_waves(&self, items: &mut [Item], dropped: &mut Vec<Item>) -> Result<()> {
        for wave in items.chunk_by_mut(|left, right| wave_of(left) == wave_of(right)) {
            self.make_room(wave, dropped).await?;
            let redefined = self.redefined();
            let mut writes = Vec::new();
            for item in wave {
                writes.push(self.converge(item, &redefined));
            }
            self.record_all(writes).await?;
        }
        Ok(())
    }

    pub(super) fn redefined(&self) -> Redefined {
        let mut names = HashSet::new();
        let is_definition = |id: &ObjectId| id.is("apiextensions.k8s.io", "CustomResourceDefinition");
        self.journal.update(|report| {
            let written = report.objects.iter().filter(|change| change.action.is_change()).map(|change| &change.object);
            let hooks = report.hooks.iter().map(|hook| &hook.object);
            names.extend(written.chain(hooks).filter(|id| is_definition(id)).map(|id| id.name.clone()));
        });
        Redefined(names)
    }

    /// Runs `work` concurrently, and reports what was done in the order given.
    pub(super) async fn record_all(&self, work: Vec<impl Future<Output = Result<Change>>>) -> Result<()> {
        let (changes, outcome) = bounded(work).await;
        changes.into_iter().for_each(|change| self.journal.record(change));
        outcome
    }
}

/// Runs `work`, starting no more after a failure. Returns the results in order, and the first failure in order.
async fn bounded<T>(work: Vec<impl Future<Output = Result<T>>>) -> (Vec<T>, Result<()>) {
    async fn numbered<F: Future>(position: usize, work: F) -> (usize, F::Output) {
        (position, work.await)
    }

    let mut finished = Vec::with_capacity(work.len());
    let mut waiting = work.into_iter().enumerate();
    let mut running = FuturesUnordered::new();
    let mut give_up_at = None;
    loop {
        // More than the requests allowed, since some work waits without making any.
        while give_up_at.is_none() && running.len() < CONCURRENCY * 2 {
            let Some((position, work)) = waiting.next() else { break };
            running.push(numbered(position, work));
        }
        let next = match give_up_at {
            Some(end) => timeout_at(end, running.next()).await.ok().flatten(),
            None => running.next().await,
        };
        let Some((position, outcome)) = next else { break };
        if outcome.is_err() {
            give_up_at.get_or_insert(Instant::now() + GRACE);
        }
        finished.push((position, outcome));
    }
    finished.sort_by_key(|(position, _)| *position);
    let (mut done, mut first_failure) = (Vec::new(), Ok(()));
    for (_, outcome) in finished {
        match outcome {
            Ok(result) => done.push(result),
            Err(error) => first_failure = first_failure.and(Err(error)),
        }
    }
    (done, first_failure)
}
