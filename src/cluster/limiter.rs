//! A limit on the rate of requests.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

/// A token bucket.
pub(super) struct RateLimiter {
    per_second: f64,
    burst: f64,
    bucket: Mutex<(f64, Instant)>,
}

impl RateLimiter {
    /// A rate that is not above zero means no limit, as in kubectl.
    pub fn new(per_second: f64, burst: u32) -> Option<Self> {
        let burst = f64::from(burst.max(1));
        (per_second > 0.0).then(|| Self { per_second, burst, bucket: Mutex::new((burst, Instant::now())) })
    }

    pub async fn take_turn(&self) {
        // Sleeping with the lock held keeps the waiters in order.
        let mut bucket = self.bucket.lock().await;
        let (tokens, counted_at) = *bucket;
        let tokens = (tokens + counted_at.elapsed().as_secs_f64() * self.per_second).min(self.burst);
        if tokens < 1.0 {
            let shortfall = Duration::try_from_secs_f64((1.0 - tokens) / self.per_second);
            tokio::time::sleep(shortfall.unwrap_or(Duration::MAX)).await;
        }
        *bucket = ((tokens - 1.0).max(0.0), Instant::now());
    }
}
