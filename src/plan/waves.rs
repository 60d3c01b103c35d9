//! The order of writes: in waves, concurrently within each.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::Item;
use crate::cluster::CONCURRENCY;
use crate::error::Result;
use crate::manifest::{install_rank, is_built_in};

/// After a failure, how long the writes under way get to finish, so that the report tells of them.
const GRACE: Duration = Duration::from_secs(2);

/// Each wave may need the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wave {
    /// Namespaces, CRDs and PriorityClasses, which other objects need.
    Foundations,
    Configuration,
    /// Objects that refer to configuration, and that the server checks against it.
    Bindings,
    Workloads,
    Custom,
    /// Webhooks and APIServices. They call the workloads, so installing them earlier would block writes until those
    /// have started.
    Interceptors,
}

pub(crate) fn wave_of(item: &Item) -> Wave {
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

pub(crate) fn sort(items: &mut [Item]) {
    items.sort_by_cached_key(|item| (wave_of(item), install_rank(&item.id.kind)));
}

/// Sorts `items` into the order of installation, and returns the waves.
pub(crate) fn waves(items: &mut [Item]) -> Vec<&mut [Item]> {
    sort(items);
    items.chunk_by_mut(|left, right| wave_of(left) == wave_of(right)).collect()
}

/// Runs `work`, and starts no more of it after a failure. Returns the results in order, and the first failure in order.
///
/// Each future is made only when its turn comes, because one takes more memory than the object that it works on.
pub(crate) fn concurrently<'a, T: Send + 'a>(
    work: impl Iterator<Item: Future<Output = Result<T>> + Send + 'a> + Send + 'a,
) -> BoxFuture<'a, (Vec<T>, Result<()>)> {
    let numbered = work.enumerate().map(|(position, work)| work.map(move |outcome| (position, outcome)).boxed());
    run_numbered(Box::new(numbered)).boxed()
}

type NumberedWork<'a, T> = Box<dyn Iterator<Item = BoxFuture<'a, (usize, Result<T>)>> + Send + 'a>;

async fn run_numbered<T>(mut waiting: NumberedWork<'_, T>) -> (Vec<T>, Result<()>) {
    let mut finished = Vec::new();
    let mut running = FuturesUnordered::new();
    let mut give_up_at = None;
    loop {
        // More than the requests allowed, since some work waits without making any.
        while give_up_at.is_none() && running.len() < CONCURRENCY * 2 {
            let Some(work) = waiting.next() else { break };
            running.push(work);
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
