//! Blocks a run's writes before it has its lock, and after another run may have taken the lock.

use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use super::lease::Claim;
use super::{Cluster, LONGEST_TIMEOUT};

/// What the holder of a lock may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Permission {
    WriteUntil(Instant),
    Revoked,
}

/// A [`Lease`](super::Lease), as the requests that depend on it see it.
#[derive(Clone)]
pub(crate) struct Fence {
    pub(super) permission: watch::Receiver<Permission>,
    /// Tells a lock that is taken only when needed that it is needed now.
    pub(super) demand: Arc<Notify>,
    pub(super) holder: String,
    /// The claim that the lease has replaced.
    pub(super) abandoned: Option<Claim>,
}

impl Fence {
    /// Waits for the lock to be fresh. False if it is lost.
    pub(super) async fn opens(&mut self) -> bool {
        self.demand.notify_one();
        let settled = |permission: &Permission| match permission {
            Permission::WriteUntil(end) => Instant::now() < *end,
            Permission::Revoked => true,
        };
        self.permission.wait_for(settled).await.is_ok_and(|permission| *permission != Permission::Revoked)
    }

    /// Returns when writing is no longer safe.
    pub(super) async fn closes(mut self) {
        loop {
            let Permission::WriteUntil(end) = *self.permission.borrow_and_update() else { return };
            if Instant::now() >= end || !matches!(timeout_at(end, self.permission.changed()).await, Ok(Ok(()))) {
                return;
            }
        }
    }
}

/// Holds back the first write behind its fence, so that something can be recorded before it.
pub(crate) struct Gate {
    permission: watch::Sender<Permission>,
    demand: Arc<Notify>,
}

impl Cluster {
    /// A closed gate, and its fence for a handle like this one.
    pub fn gate(&self) -> (Gate, Fence) {
        let (sender, permission) = watch::channel(Permission::WriteUntil(Instant::now()));
        let demand = Arc::<Notify>::default();
        // A lock that is taken behind the gate is still one within the lock outside it.
        let holder = self.fences.last().map(|fence| fence.holder.clone()).unwrap_or_default();
        (Gate { permission: sender, demand: demand.clone() }, Fence { permission, demand, holder, abandoned: None })
    }
}

impl Gate {
    /// Returns when a write is waiting.
    pub async fn demanded(&self) {
        self.demand.notified().await;
    }

    pub fn open(self) {
        self.permission.send_replace(Permission::WriteUntil(Instant::now() + LONGEST_TIMEOUT));
        // A fence closes when its sender is dropped, and a run that was interrupted still has locks to give back.
        tokio::spawn(async move { self.permission.closed().await });
    }
}
