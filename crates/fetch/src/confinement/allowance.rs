//! A bound on what a number of downloads may put on the disk together.

use std::sync::atomic::{AtomicU64, Ordering};

use deployer_core::error::{Error, ErrorKind, Result};

#[derive(Debug)]
pub struct Allowance {
    limit: u64,
    spent: AtomicU64,
}

impl Allowance {
    pub fn of(bytes: u64) -> Self {
        Self { limit: bytes, spent: AtomicU64::new(0) }
    }

    pub fn spent(&self) -> u64 {
        self.spent.load(Ordering::Relaxed)
    }

    pub(super) fn spend(&self, bytes: u64) -> Result<()> {
        if self.spent.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes) <= self.limit {
            return Ok(());
        }
        let message = format!("the downloads are larger than the limit of {} MiB for one run", self.limit >> 20);
        Err(Error::new(ErrorKind::Limit, message))
    }
}
