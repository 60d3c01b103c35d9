//! One file of a chart.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use deployer_core::error::{Error, Result};

#[derive(Clone)]
pub(super) struct File {
    /// The path within the chart, with forward slashes.
    pub name: String,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Held(Bytes),
    /// Read whenever it is used. A render needs no README, and each template or large file only for a moment.
    OnDisk {
        path: Arc<Path>,
        size: u64,
    },
}

impl File {
    pub fn new(name: String, data: Vec<u8>) -> Self {
        Self { name, content: Content::Held(without_mark(data)) }
    }

    pub fn read(&self) -> Result<Bytes> {
        self.content.read()
    }

    pub fn size(&self) -> usize {
        match &self.content {
            Content::Held(data) => data.len(),
            Content::OnDisk { size, .. } => *size as usize,
        }
    }
}

impl crate::Chart {
    /// The content of a file that is not a subchart's, such as `values.yaml`.
    pub fn read_file(&self, name: &str) -> Result<Option<Bytes>> {
        self.file(name).map(File::read).transpose()
    }

    /// Tells `masker` that a decrypted value which is also among the chart's defaults is no secret.
    pub fn tell_plain_input(&self, masker: &deployer_core::mask::Masker) -> Result<()> {
        if masker.has_secret_inputs() {
            masker.add_plain_input(&String::from_utf8_lossy(&self.read_file("values.yaml")?.unwrap_or_default()));
        }
        Ok(())
    }
}

impl Content {
    pub fn read(&self) -> Result<Bytes> {
        match self {
            Self::Held(data) => Ok(data.clone()),
            Self::OnDisk { path, size } => read_sized(path, *size).map(without_mark),
        }
    }
}

/// The first `size` bytes, which the caller has counted against the chart's limits.
pub(super) fn read_sized(path: &Path, size: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut bytes));
    read.map(|()| bytes).map_err(|cause| Error::io("read the file", path, &cause))
}

fn without_mark(data: Vec<u8>) -> Bytes {
    let start = if data.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    Bytes::from(data).slice(start..)
}
