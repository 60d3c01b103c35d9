//! Runs stacks from inside a cluster, as Stack resources describe them, and repairs their drift.
//!
//! The controller uses the same engine, records and locks as [`Deployer::ensure_stack`], so a stack can move between a
//! laptop, a pipeline and the controller. It acts for each Stack as that Stack's service account.
//!
//! ```no_run
//! use deployer::Deployer;
//! use deployer::controller::Controller;
//!
//! # async fn serve() -> deployer::Result<()> {
//! let controller = Controller::new(Deployer::infer().await?).on_log(|line| eprintln!("{line}"));
//! controller.run(async { drop(tokio::signal::ctrl_c().await) }).await
//! # }
//! ```

mod activity;
mod approval;
mod cache;
mod commands;
mod crd;
mod fight;
mod leader;
mod metrics;
mod probes;
mod queue;
mod reconcile;
mod removal;
mod repair;
mod resource;
mod run;
mod slots;
mod source;
mod spec;
mod status;
mod tenant;
mod watches;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;

pub use resource::ControlledStack;
pub use status::{Condition, ControllerStatus, PendingPlan, StepSummary};

use crate::cluster::{Cluster, Writer};
use crate::deployer::Deployer;
use crate::error::Result;
use crate::fetch::confinement::AddressRule;
use crate::spec::declare;
use cache::Cache;
use leader::Election;
use metrics::Metrics;
use queue::Queue;
use slots::Slots;
use watches::Watches;

const MANAGER: &str = "deployer-controller";
/// For each request that the controller makes for its own records.
const REQUEST_TIME: Duration = Duration::from_secs(30);

type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// A controller that has not started yet.
#[must_use]
pub struct Controller {
    deployer: Deployer,
    options: ControllerOptions,
}

declare! {
    #[derive(Default)]
    struct ControllerOptions for (Controller.options) {
        /// Reconciles only the Stacks in this namespace. By default, the controller reconciles all Stacks.
        namespace: Option<String> => namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// The namespace of the Lease with which replicas elect their leader. The default is the
        /// [`namespace`](Controller::namespace) if you set one, and otherwise the deployer's.
        lease_namespace: Option<String> => lease_namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// Lets Stacks connect to this loopback or link-local address: a host, `host:port`, or a network.
        allowed_sources: Vec<String> => allow_source(address: impl Into<String>) += address.into(),
        /// Serves `/healthz` and `/metrics` at this address.
        listen: Option<SocketAddr> => listen(address: SocketAddr) = Some(address),
        /// Keeps downloads beneath this folder. The default is the system's temporary folder.
        cache_dir: Option<PathBuf> => cache_dir(path: impl Into<PathBuf>) = Some(path.into()),
        /// Keeps at most this many bytes of downloads between runs. The default is 1 GiB.
        cache_size: Option<u64> => cache_size(bytes: u64) = Some(bytes),
        /// Works on this many Stacks at once, not counting those that wait. The default is 4.
        concurrency: Option<usize> => concurrency(stacks: usize) = Some(stacks),
        /// Calls `log` with a line for each thing that happens. No line holds a secret.
        log: Option<Log> => on_log(log: impl Fn(&str) + Send + Sync + 'static) = Some(Arc::new(log)),
    }
}

/// What all tasks of a controller use.
struct Shared {
    /// It has the controller's own rights, which no Stack gets.
    deployer: Deployer,
    addresses: AddressRule,
    cache: Cache,
    watches: Arc<Watches>,
    queue: Queue,
    metrics: Metrics,
    runs: Slots,
    /// Stacks that have failed queue apart, so that they hold up only each other.
    retries: Slots,
    repairs: Slots,
    log: Log,
}

impl Controller {
    /// A controller for the cluster of `deployer`, whose user must be allowed to impersonate service accounts.
    pub fn new(deployer: Deployer) -> Self {
        Self { deployer, options: ControllerOptions::default() }
    }

    /// The CustomResourceDefinition of Stacks, as YAML.
    pub fn definition() -> String {
        crate::yaml::to_string(&crd::definition())
    }

    /// Waits until this replica is the leader, and then works until `stop` returns. It fails if the replica loses its
    /// Lease.
    ///
    /// Runs that are under way at the end are interrupted, and the next leader finishes them.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { deployer, options } = self;
        deployer.check_may_impersonate()?;
        let namespace = options.namespace.as_deref();
        let lease_namespace = options.lease_namespace.as_deref().or(namespace).unwrap_or(deployer.default_namespace());
        let election = Election::new(deployer.cluster(), lease_namespace);
        resource::check_served(deployer.cluster(), namespace).boxed().await?;

        let (queue, requests) = Queue::new();
        let (concurrency, log) = (options.concurrency.unwrap_or(4).max(1), options.log.unwrap_or(Arc::new(|_| {})));
        let shared = Arc::new(Shared {
            addresses: AddressRule::except(&options.allowed_sources),
            cache: Cache::open(options.cache_dir, options.cache_size.unwrap_or(1 << 30))?,
            watches: Watches::new(log.clone()),
            metrics: Metrics::default(),
            runs: Slots::new(concurrency),
            retries: Slots::new(concurrency),
            repairs: Slots::new(concurrency * 4),
            deployer,
            queue,
            log,
        });
        let _probes = match options.listen {
            Some(address) => Some(probes::serve(address, shared.clone()).await?),
            None => None,
        };
        let lead = async {
            shared.log(&format!("waiting for the Lease {}", election.name()));
            election.win().boxed().await?;
            shared.log("this replica is the leader");
            shared.metrics.note_leading();
            tokio::select! {
                lost = election.keep_renewing().boxed() => Err(lost),
                () = queue::work(&shared, namespace, requests).boxed() => Ok(()),
            }
        };
        let outcome = tokio::select! { outcome = lead => outcome, () = stop => Ok(()) };
        shared.queue.forget_all();
        shared.deployer.settle().await;
        election.resign().boxed().await;
        outcome
    }
}

impl Shared {
    fn log(&self, line: &str) {
        (self.log)(line);
    }

    /// Reads and writes as the controller itself.
    fn writer(&self) -> Writer {
        writer(self.deployer.cluster())
    }
}

#[expect(clippy::disallowed_methods, reason = "Stacks, their plans and events, and the Lease belong to no release")]
fn writer(cluster: &Cluster) -> Writer {
    Writer::new(&cluster.with_deadline_in(Some(REQUEST_TIME)), MANAGER)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task that ends when this is dropped.
struct Task<T = ()>(tokio::task::JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
