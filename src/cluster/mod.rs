//! Talks to the API server: connecting, discovery, and requests that are retried until a deadline.

mod config;
mod discovery;
mod failure;
mod fence;
mod identity;
mod lease;
mod limiter;
mod resource;
#[cfg(feature = "controller")]
mod tenant;
mod transport;
mod verbs;
mod watch;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;

pub use config::ConnectOptions;
pub(crate) use config::{KubeconfigSource, export_kubeconfig};
pub(crate) use discovery::{Discovery, ServerVersion};
pub(crate) use failure::{ApiError, ApiResult, Backoff};
pub(crate) use fence::Fence;
pub(crate) use lease::{CLOSING_TIME, Claim, Lease, Renewal};
pub(crate) use resource::Resource;
pub(crate) use verbs::{PAGE_SIZE, Query};
pub(crate) use watch::WatchEvent;
pub(crate) use writer::{PatchKind, Writer};

use crate::error::{Error, ErrorKind, Result, describe_chain};
use crate::event::Observer;
use crate::fetch::blocking;
use limiter::RateLimiter;

/// How many requests may be under way at once. Watches do not count.
pub(crate) const CONCURRENCY: usize = 32;
/// How many records may be compressed or parsed at once.
const CONCURRENT_COMPUTATIONS: usize = 8;
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// A server that never answered is more often a wrong address than a restart, so it gets less time.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(4);
/// Keeps the sum of an instant and a timeout from overflowing.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// A handle that reads one cluster, and tries changes in dry runs. Only a [`Writer`] can make them.
/// Clones share the client and discovery; each has its own deadline and observer.
#[derive(Clone)]
pub(crate) struct Cluster {
    shared: Arc<Shared>,
    observer: Observer,
    limiter: Option<Arc<RateLimiter>>,
    /// The locks that a write needs, the outermost first.
    fences: Vec<Fence>,
    timeout: Duration,
    deadline: Instant,
    first_contact_patience: Duration,
    /// Whether requests skip the queue, so that a lock is renewed on time however busy the run is.
    urgent: bool,
}

struct Shared {
    client: kube::Client,
    /// For messages; unknown when the caller made the client.
    address: Option<String>,
    turns: Semaphore,
    computations: Semaphore,
    has_answered: AtomicBool,
    discovery: Mutex<Option<Arc<Discovery>>>,
}

impl Cluster {
    pub fn new(mut config: kube::Config) -> Result<Self> {
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::new(ErrorKind::Config, "a client can be made only within a Tokio runtime"));
        }
        // Ours know the deadline, and also cover broken connections.
        config.default_retry = false;
        let address = address_of(&config.cluster_url);
        let client = config::client(config)?;
        Ok(Self::connected(client, Some(address)))
    }

    pub fn from_client(client: kube::Client) -> Self {
        Self::connected(client, None)
    }

    fn connected(client: kube::Client, address: Option<String>) -> Self {
        Self {
            shared: Arc::new(Shared {
                client,
                address,
                turns: Semaphore::new(CONCURRENCY),
                computations: Semaphore::new(CONCURRENT_COMPUTATIONS),
                has_answered: AtomicBool::new(false),
                discovery: Mutex::new(None),
            }),
            observer: Observer::default(),
            limiter: None,
            fences: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            deadline: Instant::now() + DEFAULT_TIMEOUT,
            first_contact_patience: FIRST_CONTACT_PATIENCE,
            urgent: false,
        }
    }

    /// Returns a handle whose requests all share one deadline, which is `timeout` from now. Every run begins by making one.
    pub fn with_deadline_in(&self, timeout: Option<Duration>) -> Self {
        let allowed = timeout.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT);
        Self {
            timeout: allowed,
            deadline: Instant::now() + allowed,
            first_contact_patience: timeout.unwrap_or(FIRST_CONTACT_PATIENCE),
            ..self.clone()
        }
    }

    /// Runs `work`, which must wait for nothing, on another thread. Such work takes turns, because the steps of a large
    /// stack would otherwise start hundreds of threads, and each thread keeps the memory that it has used.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let _turn = self.shared.computations.acquire().await;
        blocking(work).await
    }

    pub fn with_observer(&self, observer: Observer) -> Self {
        Self { observer, ..self.clone() }
    }

    pub fn with_rate_limit(&self, per_second: f64, burst: u32) -> Self {
        Self { limiter: RateLimiter::new(per_second, burst).map(Arc::new), ..self.clone() }
    }

    /// A handle on `other`'s cluster, with this one's observer and rate limit.
    pub fn redirected_to(&self, other: &Self) -> Self {
        Self { shared: other.shared.clone(), ..self.clone() }
    }

    /// A handle that writes only while `fence` is open, and those that this one is behind.
    pub fn behind(&self, fence: Fence) -> Self {
        let mut fenced = self.clone();
        fenced.fences.push(fence);
        fenced
    }

    /// Waits until this handle may write. Requests do so by themselves; this is for changes made by other means.
    pub async fn await_locks(&self) -> Result<()> {
        for fence in &self.fences {
            if !fence.clone().opens().await {
                return Err(Error::new(ErrorKind::Conflict, "another run has taken the lock over").retryable(true));
            }
        }
        Ok(())
    }

    pub fn urgent(&self) -> Self {
        Self { urgent: true, ..self.clone() }
    }

    pub fn observer(&self) -> &Observer {
        &self.observer
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The time that this handle was given.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn client(&self) -> &kube::Client {
        &self.shared.client
    }

    pub fn default_namespace(&self) -> &str {
        self.shared.client.default_namespace()
    }

    /// The error for a deadline that passed while `doing` something, as in "waiting for the lock".
    pub fn timed_out(&self, doing: &str) -> Error {
        let allowed = jiff::SignedDuration::try_from(self.timeout).unwrap_or_default();
        Error::new(ErrorKind::Timeout, format!("timed out after {allowed:#} {doing}"))
    }
}

fn address_of(url: &http::Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme_str().unwrap_or("https"), url.host().unwrap_or_default())
}

fn malformed(what: &str, cause: &serde_json::Error) -> Error {
    Error::new(ErrorKind::Unreachable, format!("the server's {what} cannot be read: {}", describe_chain(cause)))
        .with_hint("check that the kubeconfig names a Kubernetes API server")
}
