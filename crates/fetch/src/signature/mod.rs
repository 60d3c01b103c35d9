//! Checks who has signed a chart or a bundle: Helm's provenance files, and cosign's signatures with a key.

mod cosign;
mod pgp;
mod provenance;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub use cosign::CosignKey;
use deployer_core::error::{Error, Location, Result};
pub use pgp::Keyring;
pub use provenance::MAX_PROVENANCE_SIZE;

/// Public keys that the user trusts.
#[derive(Clone)]
pub enum KeySource {
    File(PathBuf),
    Bytes(Arc<[u8]>),
}

impl KeySource {
    /// Gives `parse` the content, and places its error.
    async fn read<T>(&self, parse: impl FnOnce(&[u8], String) -> Result<T>) -> Result<T> {
        match self {
            Self::Bytes(bytes) => parse(bytes, self.to_string()),
            Self::File(path) => {
                let bytes = tokio::fs::read(path).await.map_err(|why| Error::io("read the public key", path, &why))?;
                parse(&bytes, self.to_string()).map_err(|error| error.at(Location::of_path(path)))
            }
        }
    }
}

impl fmt::Display for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Bytes(_) => f.write_str("the keys that were given"),
        }
    }
}

impl fmt::Debug for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
