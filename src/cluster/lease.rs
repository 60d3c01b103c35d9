//! Implements the lease that both a release's lock and a stack's lock use. The holder renews its claim, and a claim
//! that is not renewed expires.
//!
//! A claim is a pair of annotations on an object that exists anyway, so a lock needs no permission of its own.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::fence::{Fence, Permission};
use super::{Backoff, Cluster};
use crate::error::{ErrorKind, Result};
use crate::event::Event;

const ABANDONED_AFTER: Duration = Duration::from_secs(15);
/// How long the holder trusts its claim. It is shorter than the time that others wait, so the holder stops writing well
/// before another run may start.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
const RENEWED_EVERY: Duration = Duration::from_secs(3);
/// For giving a lock back when the run's own time is up.
pub(crate) const CLOSING_TIME: Duration = Duration::from_secs(10);

const HOLDER: &str = "deployer/lock-holder";
const RENEWED: &str = "deployer/lock-renewed";
const HOLDER_PATH: &str = "/metadata/annotations/deployer~1lock-holder";
const RENEWED_PATH: &str = "/metadata/annotations/deployer~1lock-renewed";

/// The annotations that say who holds a lock. They change with each renewal.
#[derive(Clone, PartialEq)]
pub(crate) struct Claim {
    holder: String,
    renewed: Value,
}

impl Claim {
    pub fn of(metadata: &Value) -> Option<Self> {
        let annotations = &metadata["annotations"];
        Some(Self { holder: annotations[HOLDER].as_str()?.into(), renewed: annotations[RENEWED].clone() })
    }

    /// The annotations of a merge patch that takes any claim off an object.
    pub fn erasure() -> Value {
        json!({HOLDER: null, RENEWED: null})
    }

    /// The operations of a JSON patch that takes the claim off an object.
    pub fn removal() -> Vec<Value> {
        [HOLDER_PATH, RENEWED_PATH].map(|path| json!({"op": "remove", "path": path})).into()
    }

    /// Whether the claim was made by a stack's run that is known to be dead, so that there is no need to wait for it to
    /// expire.
    pub fn is_of_abandoned_run(&self, cluster: &Cluster) -> bool {
        let mut abandoned = cluster.fences.iter().filter_map(|fence| fence.abandoned.as_ref());
        abandoned.any(|outer| self.holder.starts_with(&format!("{}/", outer.holder)))
    }

    /// Calls `read` until it gives no claim, or one that has not been renewed in time, and returns that.
    pub async fn wait_until_free<F: Future<Output = Result<Option<Self>>>>(
        mut self,
        cluster: &Cluster,
        subject: &str,
        read: impl Fn() -> F,
    ) -> Result<Option<Self>> {
        let waiting = format!("waiting for another run to finish with {subject}");
        cluster.observer().send(Event::Delayed(waiting.clone()));
        let mut backoff = Backoff::new(30, 400);
        // Our own clock decides, since the holder's may be set differently.
        let mut seen_at = Instant::now();
        loop {
            backoff.pause().await;
            let asked_at = Instant::now();
            let current = match read().await {
                Err(error) if error.kind() == ErrorKind::Timeout => return Err(cluster.timed_out(&waiting)),
                current => current?,
            };
            match current {
                Some(current) if current != self => (self, seen_at) = (current, Instant::now()),
                Some(_) if asked_at < seen_at + ABANDONED_AFTER => {}
                free_or_abandoned => return Ok(free_or_abandoned),
            }
        }
    }
}

/// What came of an attempt to renew a claim.
pub(crate) enum Renewal {
    Renewed,
    /// The object has another run's claim, or none.
    Lost,
    /// There is no answer, or it says nothing about the claim as it is now.
    Unknown,
}

/// This run's hold on a lock. It allows no write until it is [extended](Self::extend).
pub(crate) struct Lease {
    holder: String,
    permission: watch::Sender<Permission>,
    demand: Arc<Notify>,
    abandoned: Option<Claim>,
}

impl Lease {
    /// A lease within those that `cluster` is behind. `abandoned` is the claim that it replaces, if there is one.
    pub fn new(cluster: &Cluster, abandoned: Option<Claim>) -> Self {
        let outer = cluster.fences.last().map(|fence| format!("{}/", fence.holder)).unwrap_or_default();
        let permission = watch::Sender::new(Permission::WriteUntil(Instant::now()));
        Self { holder: format!("{outer}{:032x}", fastrand::u128(..)), permission, demand: Arc::default(), abandoned }
    }

    pub fn fence(&self) -> Fence {
        Fence {
            permission: self.permission.subscribe(),
            demand: self.demand.clone(),
            holder: self.holder.clone(),
            abandoned: self.abandoned.clone(),
        }
    }

    /// The annotations that claim an object as of now.
    pub fn annotations(&self) -> Value {
        json!({HOLDER: self.holder, RENEWED: now()})
    }

    pub fn is_on(&self, metadata: &Value) -> bool {
        Claim::of(metadata).is_some_and(|claim| claim.holder == self.holder)
    }

    /// A JSON patch of `operations`, which the server refuses with 422 unless the claim on the object is ours.
    pub fn guarded(&self, mut operations: Vec<Value>) -> Value {
        operations.insert(0, json!({"op": "test", "path": HOLDER_PATH, "value": self.holder}));
        operations.into()
    }

    /// Allows writes for a while, since a request that left at `sent_at` has made or renewed the claim.
    pub fn extend(&self, sent_at: Instant) {
        self.permission.send_replace(Permission::WriteUntil(sent_at + TRUSTED_FOR));
    }

    pub fn revoke(&self) {
        self.permission.send_replace(Permission::Revoked);
    }

    pub fn is_lost(&self) -> bool {
        *self.permission.borrow() == Permission::Revoked
    }

    pub async fn lost(&self) {
        let _ = self.permission.subscribe().wait_for(|permission| *permission == Permission::Revoked).await;
    }

    /// Returns when the lease is lost, or has not been renewed in time.
    pub async fn expires(&self) {
        self.fence().closes().await;
    }

    /// Returns once a write has come to the fence.
    pub async fn demanded(&self) {
        self.demand.notified().await;
    }

    /// Returns when the lease is lost. `renew` gets a handle on `cluster`, and the operations of a JSON patch to send.
    pub async fn keep_renewing<F: Future<Output = Renewal>>(
        &self,
        cluster: &Cluster,
        renew: impl Fn(Cluster, Vec<Value>) -> F,
    ) {
        let mut pause = RENEWED_EVERY;
        loop {
            tokio::time::sleep(pause).await;
            let sent_at = Instant::now();
            let operations = vec![json!({"op": "add", "path": RENEWED_PATH, "value": now()})];
            pause = match renew(cluster.with_deadline_in(Some(TRUSTED_FOR)), operations).await {
                Renewal::Renewed => {
                    self.extend(sent_at);
                    RENEWED_EVERY.saturating_sub(sent_at.elapsed())
                }
                Renewal::Lost => return self.revoke(),
                Renewal::Unknown => RENEWED_EVERY / 10,
            };
        }
    }
}

fn now() -> String {
    jiff::Timestamp::now().to_string()
}
