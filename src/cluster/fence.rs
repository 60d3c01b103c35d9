//! Keeps a run from writing once another may have taken its lock.

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// What the holder of a lock may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    WriteUntil(Instant),
    Revoked,
}

#[derive(Clone)]
pub(crate) struct Fence(pub watch::Receiver<Permission>);

impl Fence {
    /// Waits for the lock to be fresh. False if it is lost.
    pub(super) async fn opens(&mut self) -> bool {
        let settled = |permission: &Permission| match permission {
            Permission::WriteUntil(end) => Instant::now() < *end,
            Permission::Revoked => true,
        };
        self.0.wait_for(settled).await.is_ok_and(|permission| *permission != Permission::Revoked)
    }

    /// Returns when writing is no longer safe.
    pub(super) async fn closes(&mut self) {
        loop {
            let Permission::WriteUntil(end) = *self.0.borrow_and_update() else { return };
            if !matches!(timeout_at(end, self.0.changed()).await, Ok(Ok(()))) {
                return;
            }
        }
    }
}
