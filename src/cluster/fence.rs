//! Keeps a run from writing before it has its lock, and once another may have taken it.

use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use super::lease::Claim;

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
