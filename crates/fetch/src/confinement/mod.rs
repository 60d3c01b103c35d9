//! The bounds on a stack whose author is not trusted: which paths and addresses it may name, and how much it may download.

mod addresses;
mod allowance;
mod root;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use addresses::AddressRule;
pub use allowance::Allowance;
use deployer_core::error::Result;
pub use root::Root;

use crate::FetchOptions;

/// It travels in the [`FetchOptions`], since those reach every place that opens something which a file names.
#[derive(Debug)]
pub struct Confinement {
    pub root: Root,
    pub addresses: AddressRule,
    pub allowance: Allowance,
}

#[doc(hidden)]
impl FetchOptions {
    /// Holds everything that is read or downloaded with these options to `confinement`. No stored login is used.
    #[must_use]
    pub fn confined(mut self, confinement: Arc<Confinement>) -> Self {
        (self.confinement, self.skips_stored_credentials) = (Some(confinement), true);
        self
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Fails if these options are confined, and `path` leads outside their root.
    pub fn check_path(&self, path: &Path) -> Result<()> {
        self.confinement.iter().try_for_each(|confinement| confinement.root.check(path))
    }

    /// Where to put temporary files that are going to be read with these options.
    pub fn scratch_folder(&self) -> PathBuf {
        self.confinement.as_ref().map_or_else(std::env::temp_dir, |confinement| confinement.root.path().to_owned())
    }

    /// Counts `bytes` that are written to the disk.
    pub(crate) fn spend(&self, bytes: u64) -> Result<()> {
        self.confinement.iter().try_for_each(|confinement| confinement.allowance.spend(bytes))
    }
}
