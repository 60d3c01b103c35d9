//! Bounds how much work runs at once, without letting work that only waits keep others out.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// Work that takes longer than this is usually waiting: for pods, for a lock, or for a server that does not answer.
const SLOT_TIME: Duration = Duration::from_secs(2);
/// If this many tasks for each slot have become slow, the likelier cause is an overloaded machine or API server.
const SLOW_FOR_EACH_SLOT: usize = 2;
/// Starting more would then only take more memory, so further slow work keeps its slot for this much longer.
const EXTRA_SLOT_TIME: Duration = Duration::from_secs(15);

pub(super) struct Slots {
    running: Semaphore,
    slow: Semaphore,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let semaphore = |permits: usize| Semaphore::new(permits.min(Semaphore::MAX_PERMITS));
        Self { running: semaphore(count), slow: semaphore(count.saturating_mul(SLOW_FOR_EACH_SLOT)) }
    }

    /// Starts `work` when a slot is free. Work that outlasts its slot goes on without one.
    pub async fn run<T>(&self, work: impl Future<Output = T> + Unpin) -> T {
        let (slot, mut work) = (self.running.acquire().await, work);
        let become_slow = async {
            tokio::time::sleep(SLOT_TIME).await;
            timeout(EXTRA_SLOT_TIME, self.slow.acquire()).await
        };
        let _place_among_the_slow = tokio::select! {
            outcome = &mut work => return outcome,
            place = become_slow => place,
        };
        drop(slot);
        work.await
    }
}
