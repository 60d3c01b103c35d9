//! Makes the runs of one stack take turns as a whole.
//!
//! The lock is an annotation on the ConfigMap of the status. A run takes it only at its first write, so a run with
//! nothing to change takes no lock. The run gets the lock only if the ConfigMap has not changed since the run began.
//! Otherwise another run has written in between, so this run starts again.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{StackStatus, Store};
use crate::cluster::{CLOSING_TIME, Claim, Cluster, Lease, Renewal};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::release::Unfinished;

pub(in crate::stack) struct StackLock {
    lease: Arc<Lease>,
    /// As it was when the run began, and not behind the lease.
    store: Store,
    /// The locks of the steps' releases. They are given back first, since that is a write that needs this lock.
    of_steps: Unfinished,
    /// This lock, as a part of all that the caller's deployer has to give back.
    own: Unfinished,
}

/// What it means when the status disappears under the run.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::stack) enum IfDeleted {
    Stop,
    /// A removal may well delete the namespace that holds it.
    GoOn,
}

impl StackLock {
    /// Waits until no other run is working on the stack, and returns the current status. A preview does not wait.
    pub async fn wait_until_unlocked(
        deployer: &Deployer,
        mut store: Store,
        dry_run: bool,
    ) -> Result<(Self, Option<StackStatus>)> {
        let (subject, mut abandoned) = (format!("the stack {}", store.stack), None);
        let status = loop {
            let status = store.read().await?;
            match store.claim.clone() {
                Some(_) if dry_run => {
                    deployer
                        .cluster()
                        .observer()
                        .warn(format!("another run is working on {subject}, or was interrupted"));
                    break status;
                }
                Some(claim) if abandoned.as_ref() != Some(&claim) => {
                    // The timeout is for one step, and the other run may have all of its steps before it.
                    let steps = status.map_or(1, |status| status.steps.len().max(1) as u32);
                    let patience = store.cluster().timeout().saturating_mul(steps);
                    let cluster = deployer.cluster().with_deadline_in(Some(patience));
                    let read = || async { Ok(store.metadata(&cluster).await?.as_ref().and_then(Claim::of)) };
                    abandoned = claim.wait_until_free(&cluster, &subject, read).await?;
                }
                _ => break status,
            }
        };
        let lease = Arc::new(Lease::new(deployer.cluster(), abandoned));
        let store = store.on(deployer.cluster().urgent());
        Ok((Self { lease, store, of_steps: Unfinished::default(), own: deployer.unfinished().part() }, status))
    }

    /// A deployer whose writes wait for the lock. They make progress only within [`guard`](Self::guard).
    pub fn deployer(&self, outer: &Deployer) -> Deployer {
        outer.behind(self.lease.fence(), self.of_steps.clone())
    }

    /// The status, for writing it under the lock.
    pub fn store(&self) -> Store {
        self.store.behind(self.lease.fence())
    }

    /// Runs `work`, and holds the lock from its first write to its end. `first` is the status for a stack with none.
    ///
    /// Returns `None` if another run has got in between. The work is then dropped before it has written anything.
    pub async fn guard<T>(
        self,
        first: StackStatus,
        if_deleted: IfDeleted,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        self.guard_after(std::future::ready(Ok(())), first, if_deleted, work).await
    }

    /// As [`guard`](Self::guard), but the first write waits for `check`, and is never made if that fails.
    pub async fn guard_after<T>(
        self,
        check: impl Future<Output = Result<()>>,
        first: StackStatus,
        if_deleted: IfDeleted,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let hold = async {
            self.lease.demanded().await;
            check.await.inspect_err(|_| self.lease.revoke())?;
            let (confirm, confirmed) = oneshot::channel();
            let (_running, stopped) = oneshot::channel::<()>();
            self.keep_in_background(confirmed, stopped, if_deleted);
            if !self.take(&first).await? {
                let _ = confirm.send(false);
                return Ok(());
            }
            let _ = confirm.send(true);
            self.lease.lost().await;
            let message = format!("another run has taken the stack {} over, or its status is gone", first.name);
            Err(Error::new(ErrorKind::Conflict, message).retryable(true))
        };
        let outcome = tokio::select! {
            biased;
            overtaken = hold => overtaken.map(|()| None),
            done = work => Ok(Some(done)),
        };
        self.own.finished().await;
        outcome
    }

    async fn take(&self, first: &StackStatus) -> Result<bool> {
        let (mut store, sent_at) = (self.store.clone(), Instant::now());
        // A conflict may be with our own earlier try, whose answer was lost.
        let is_taken = store.annotate(self.lease.annotations(), first).await?
            || store.metadata(&store.cluster()).await?.is_some_and(|metadata| self.lease.is_on(&metadata));
        if is_taken {
            self.lease.extend(sent_at);
        }
        Ok(is_taken)
    }

    /// Renews the lock, and gives it back when the run has ended or was dropped. `confirmed` says whether it was
    /// taken; with no answer, it may have been.
    fn keep_in_background(
        &self,
        confirmed: oneshot::Receiver<bool>,
        stopped: oneshot::Receiver<()>,
        if_deleted: IfDeleted,
    ) {
        let (lease, store, of_steps) = (self.lease.clone(), self.store.clone(), self.of_steps.clone());
        let unfinished = self.own.token();
        tokio::spawn(async move {
            let is_taken = confirmed.await.ok();
            let cluster = store.cluster();
            if is_taken == Some(true) {
                let renew = |cluster, operations| renew(&store, cluster, lease.guarded(operations), if_deleted);
                let ended = async {
                    let _ = stopped.await;
                    of_steps.finished().await;
                };
                tokio::select! { () = ended => {}, () = lease.keep_renewing(&cluster, renew) => {} }
            }
            if is_taken != Some(false) {
                lease.revoke();
                // If this fails, the next run takes the lock over once it counts as abandoned.
                let _ =
                    store.edit(&cluster.with_deadline_in(Some(CLOSING_TIME)), &lease.guarded(Claim::removal())).await;
            }
            drop(unfinished);
        });
    }
}

async fn renew(store: &Store, cluster: Cluster, patch: Value, if_deleted: IfDeleted) -> Renewal {
    match store.edit(&cluster, &patch).await {
        Ok(_) => Renewal::Renewed,
        Err(failure) if failure.is(404) && if_deleted == IfDeleted::GoOn => Renewal::Renewed,
        Err(failure) if failure.is(404) || failure.is(422) => Renewal::Lost,
        Err(_) => Renewal::Unknown,
    }
}
