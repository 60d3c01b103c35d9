//! Bounds how much work runs at once, without letting work that only waits keep others out.

use std::time::Duration;

use tokio::sync::Semaphore;

/// Work that takes longer than this is nearly always waiting: for pods, for a lock, or for a server that does not answer.
const SLOT_TIME: Duration = Duration::from_secs(2);

pub(super) struct Slots(Semaphore);

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Semaphore::new(count.min(Semaphore::MAX_PERMITS)))
    }

    /// Starts `work` when a slot is free. Work that outlasts its slot goes on without one.
    pub async fn run<T>(&self, work: impl Future<Output = T> + Unpin) -> T {
        let (slot, mut work) = (self.0.acquire().await, work);
        if let Ok(outcome) = tokio::time::timeout(SLOT_TIME, &mut work).await {
            return outcome;
        }
        drop(slot);
        work.await
    }
}
