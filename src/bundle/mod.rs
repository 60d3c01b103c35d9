//! Files and container images as one OCI artifact, for a site with no network.
//!
//! ```no_run
//! use deployer::bundle::{Bundle, NewFile};
//! # async fn example() -> deployer::Result<()> {
//!
//! Bundle::builder("site")
//!     .platform("linux/arm64".parse()?)
//!     .file(NewFile::from_path("notes.txt", "docs/site.txt"))
//!     .image("registry.example/web:1.2")
//!     .write("site.tar")
//!     .await?;
//!
//! // At the site:
//! let bundle = Bundle::open("site.tar").await?;
//! bundle.push_images("registry.site:5000").await?;
//! # Ok(())
//! # }
//! ```

mod archive;
mod builder;
mod contents;
#[cfg(feature = "hosts")]
mod export;
mod format;
mod images;
mod import;
mod location;
mod open;
mod platform;
mod push;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

pub use builder::{BundleBuilder, NewFile};
pub use contents::{BundledFile, BundledImage, Contents};
#[cfg(feature = "hosts")]
pub(crate) use import::Archived;
pub use location::BundleLocation;
pub use platform::Platform;
pub use push::PushedImage;
pub(crate) use push::registry_root;

use crate::error::{Error, ErrorKind, Result};
use crate::fetch::{Digest, Extent, Fetcher, blocking, fetch_error};

/// How many transfers run at the same time.
const AT_ONCE: usize = 4;

/// A bundle that is complete on this machine, and has been verified.
#[derive(Clone)]
pub struct Bundle {
    contents: Contents,
    blobs: Arc<Blobs>,
    /// Also keeps alive a temporary cache that the blobs may lie in.
    fetcher: Fetcher,
    overwrite_tags: bool,
}

/// Where each piece of content lies.
#[derive(Default)]
struct Blobs(BTreeMap<Digest, Extent>);

impl Blobs {
    fn get(&self, digest: Digest) -> Result<&Extent> {
        self.0.get(&digest).ok_or_else(|| fetch_error(format!("the bundle is incomplete: it lacks {digest}")))
    }

    fn add(&mut self, blob: Extent) {
        self.0.insert(blob.digest, blob);
    }
}

impl Bundle {
    /// Starts a new bundle.
    pub fn builder(name: impl Into<String>) -> BundleBuilder {
        BundleBuilder::new(name.into())
    }

    /// What it holds.
    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    /// The content of the file at `path` that is for every platform.
    pub async fn read(&self, path: &str) -> Result<Vec<u8>> {
        let file = self.contents.files().iter().find(|file| file.path() == path && file.platform().is_none());
        let file = file.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the bundle has no file {path}")))?;
        self.blobs.get(file.digest)?.clone().read().await
    }

    /// Writes the files that are for every platform into `folder`, and over them those for `platform`.
    pub async fn extract(&self, folder: impl Into<PathBuf>, platform: Option<&Platform>) -> Result<()> {
        let folder = folder.into();
        for file in self.contents.files() {
            if file.platform().is_none() || file.platform() == platform {
                self.extract_as(file, folder.join(file.path())).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn extract_as(&self, file: &BundledFile, path: PathBuf) -> Result<()> {
        let (file, content) = (file.clone(), self.blobs.get(file.digest)?.clone());
        blocking(move || extract_file(&file, &content, &path)).await
    }
}

fn extract_file(file: &BundledFile, content: &Extent, path: &Path) -> Result<()> {
    let unwritable = |why: std::io::Error| Error::io("write the file", path, &why);
    crate::fetch::write_atomically(path, |out| {
        #[cfg(unix)]
        if file.is_executable() {
            out.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755)).map_err(unwritable)?;
        }
        content.stream(|piece| out.write_all(piece).map_err(unwritable))
    })
}

impl std::fmt::Debug for Bundle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Bundle").field("contents", &self.contents).finish_non_exhaustive()
    }
}

/// Runs a few jobs at a time, and gives their results in order.
async fn several<T: Send>(jobs: Vec<BoxFuture<'_, Result<T>>>) -> Result<Vec<T>> {
    let numbered: Vec<_> = jobs.into_iter().enumerate().map(|(at, job)| job.map_ok(move |done| (at, done))).collect();
    let done: BTreeMap<usize, T> = stream::iter(numbered).buffer_unordered(AT_ONCE).try_collect().await?;
    Ok(done.into_values().collect())
}
