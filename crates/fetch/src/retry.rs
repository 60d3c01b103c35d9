//! Trying again after a failure that may pass.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::RETRY_AFTER;
use tokio::time::Instant;

use super::Fetcher;
use deployer_core::error::{Error, Result};
use deployer_core::event::Event;

const RETRIES: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Counts the failures of one request.
pub(super) struct Retries<'a> {
    fetcher: &'a Fetcher,
    used: u32,
}

impl<'a> Retries<'a> {
    pub fn new(fetcher: &'a Fetcher) -> Self {
        Self { fetcher, used: 0 }
    }

    /// Waits until it is time to try again, or gives `error` back if that is of no use.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        if !error.is_retryable() || self.used == RETRIES {
            return Err(error);
        }
        let delay = (FIRST_DELAY * 3u32.pow(self.used)).mul_f64(0.75 + fastrand::f64() / 2.0);
        self.used += 1;
        self.fetcher.observer().send(Event::Delayed(format!("{}; trying again", error.message())));
        let own = Instant::now() + delay;
        let asked = self.fetcher.0.pause.lock().ok().and_then(|pause| *pause);
        tokio::time::sleep_until(asked.map_or(own, |asked| asked.max(own))).await;
        Ok(())
    }
}

impl Fetcher {
    pub(super) async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut retries = Retries::new(self);
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    /// Holds the next retries back for as long as the response asks, within reason.
    pub(super) fn heed_retry_after(&self, response: &Response) {
        let seconds = super::http::header(response, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
        if let (Some(seconds), Ok(mut pause)) = (seconds, self.0.pause.lock()) {
            *pause = Some(Instant::now() + Duration::from_secs(seconds).min(LONGEST_PAUSE));
        }
    }
}
