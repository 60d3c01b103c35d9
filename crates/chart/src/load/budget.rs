//! Limits on a chart's size. One budget covers a chart and all the archives nested in it.

use deployer_core::error::{Error, ErrorKind, Result};

pub(super) const MAX_FILE_BYTES: u64 = 5 << 20;
pub(super) const MAX_CHART_BYTES: u64 = 100 << 20;
const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub(super) struct Budget {
    bytes: u64,
    entries: usize,
}

impl Budget {
    /// Counts a file or a folder, before it is read.
    pub fn admit(&mut self, path: &str, size: u64) -> Result<()> {
        if size > MAX_FILE_BYTES {
            return Err(past_limit(format!("{path} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(past_limit(format!("the chart has more than the limit of {MAX_ENTRIES} files")));
        }
        self.spend(size + path.len() as u64)
    }

    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MAX_CHART_BYTES { Err(too_large()) } else { Ok(()) }
    }

    pub fn remaining(&self) -> u64 {
        MAX_CHART_BYTES.saturating_sub(self.bytes)
    }
}

pub(super) fn too_large() -> Error {
    past_limit(format!(
        "the chart, unpacked with its subcharts, is larger than the limit of {} MiB",
        MAX_CHART_BYTES >> 20
    ))
}

pub(super) fn past_limit(message: String) -> Error {
    Error::new(ErrorKind::Limit, message)
}
