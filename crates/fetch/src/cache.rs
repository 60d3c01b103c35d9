//! Downloads on disk, by content.
//!
//! ```text
//! v1/blobs/sha256/HEX   content, named by its digest
//! v1/names/HEX          JSON: the digest that a URL, a version or a tag last stood for
//! v1/tmp/               files being written
//! ```
//!
//! A file is written under `tmp` and renamed into place, so processes share the cache with no lock. Content is
//! checked against its name whenever it is used, so a damaged file costs a download and nothing more.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

use super::{Digest, Hasher, blocking};
use deployer_core::error::{Error, Result};
use deployer_core::event::Observer;

const LAYOUT: &str = "v1";
/// A file in `tmp` that has not grown for this long was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
pub(super) const BUFFER_SIZE: usize = 256 << 10;

#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    /// Set if the cache lasts only as long as this value, for want of a cache folder.
    _temporary: Option<Arc<TempDir>>,
}

/// What a name last stood for.
#[derive(Serialize, Deserialize)]
pub(super) struct Named {
    pub digest: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

/// Content with a known digest, as a run of bytes in a file.
#[derive(Clone, Debug)]
pub struct Extent {
    pub digest: Digest,
    pub path: PathBuf,
    pub offset: u64,
    pub size: u64,
}

impl Cache {
    pub(super) fn open(chosen: Option<PathBuf>, observer: &Observer) -> Result<Self> {
        if let Some(folder) = chosen.or_else(|| path_from_env("DEPLOYER_CACHE_DIR")) {
            return Self::create(&folder, None);
        }
        // An installer in a container often has no home that it may write to.
        if let Some(cache) = user_cache_folder().and_then(|folder| Self::create(&folder.join("deployer"), None).ok()) {
            return Ok(cache);
        }
        observer.warn("downloads are not cached, because there is no writable cache folder; set DEPLOYER_CACHE_DIR");
        let folder = TempDir::new().map_err(|why| Error::io("make a folder", &std::env::temp_dir(), &why))?;
        let folder = Arc::new(folder);
        Self::create(folder.path(), Some(folder.clone()))
    }

    fn create(folder: &Path, temporary: Option<Arc<TempDir>>) -> Result<Self> {
        let root = folder.join(LAYOUT);
        let mut builder = fs::DirBuilder::new();
        // What was downloaded with a password is not for other users to read.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        for part in ["blobs/sha256", "names", "tmp"] {
            builder.recursive(true).create(root.join(part)).map_err(|why| Error::io("make the cache", folder, &why))?;
        }
        for entry in fs::read_dir(root.join("tmp")).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|data| data.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED_AFTER) {
                fs::remove_file(entry.path()).ok();
            }
        }
        Ok(Self { root, _temporary: temporary })
    }

    fn blob_path(&self, digest: Digest) -> PathBuf {
        self.root.join("blobs/sha256").join(digest.hex())
    }

    // Names are hashed because a URL may hold a token.
    fn name_path(&self, name: &str) -> PathBuf {
        self.root.join("names").join(Digest::of(name.as_bytes()).hex())
    }

    /// The content with this digest, if it is here and whole.
    pub async fn get(&self, digest: Digest) -> Option<Extent> {
        let path = self.blob_path(digest);
        blocking(move || Extent::of_file(&path)).await.ok().filter(|found| found.digest == digest)
    }

    /// The content that `name` last stood for, if it is still here.
    pub async fn get_named(&self, name: &str) -> Option<Extent> {
        self.get(self.lookup(name).await?.digest).await
    }

    pub(super) async fn lookup(&self, name: &str) -> Option<Named> {
        serde_json::from_slice(&tokio::fs::read(self.name_path(name)).await.ok()?).ok()
    }

    pub async fn remember(&self, name: &str, digest: Digest) -> Result<()> {
        self.record(name, &Named { digest, etag: None }).await
    }

    pub(super) async fn record(&self, name: &str, named: &Named) -> Result<()> {
        self.write(self.name_path(name), serde_json::to_vec(named).unwrap_or_default()).await
    }

    pub async fn put(&self, bytes: Vec<u8>) -> Result<Extent> {
        let digest = Digest::of(&bytes);
        let extent = Extent { digest, path: self.blob_path(digest), offset: 0, size: bytes.len() as u64 };
        self.write(extent.path.clone(), bytes).await?;
        Ok(extent)
    }

    pub(super) async fn remove(&self, digest: Digest) {
        tokio::fs::remove_file(self.blob_path(digest)).await.ok();
    }

    async fn write(&self, path: PathBuf, bytes: Vec<u8>) -> Result<()> {
        let cache = self.clone();
        blocking(move || {
            let mut file = cache.scratch_file()?;
            file.write_all(&bytes).map_err(|why| cache.write_error(&why))?;
            file.persist(path).map(drop).map_err(|why| cache.write_error(&why.error))
        })
        .await
    }

    /// A file that is removed when dropped, unless it is given to [`Self::adopt`].
    pub(super) fn scratch_file(&self) -> Result<NamedTempFile> {
        NamedTempFile::new_in(self.root.join("tmp")).map_err(|why| self.write_error(&why))
    }

    pub(super) fn adopt(&self, file: NamedTempFile, digest: Digest, size: u64) -> Result<Extent> {
        let path = self.blob_path(digest);
        file.persist(&path).map_err(|why| self.write_error(&why.error))?;
        Ok(Extent { digest, path, offset: 0, size })
    }

    pub(super) fn write_error(&self, cause: &io::Error) -> Error {
        Error::io("write to the cache", &self.root, cause)
            .with_hint("choose another folder with `cache_dir` or DEPLOYER_CACHE_DIR")
            .naming(&["cache_dir"])
    }
}

impl Extent {
    /// Reads a whole file to learn its digest.
    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = Hasher::default();
        let size = File::open(path)
            .and_then(|file| io::copy(&mut BufReader::with_capacity(BUFFER_SIZE, file), &mut hasher))
            .map_err(|why| Error::io("read the file", path, &why))?;
        Ok(Self { digest: hasher.finish(), path: path.to_owned(), offset: 0, size })
    }

    /// Passes the content to `take` piece by piece. Fails at the end if it was not what the digest says.
    pub fn stream(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let unreadable = |why: io::Error| Error::io("read the file", &self.path, &why);
        let mut reader = self.open().map_err(unreadable)?.take(self.size);
        let mut buffer = vec![0; usize::try_from(self.size).map_or(BUFFER_SIZE, |size| size.min(BUFFER_SIZE))];
        let mut hasher = Hasher::default();
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => {
                    hasher.update(&buffer[..count]);
                    take(&buffer[..count])?;
                }
                Err(why) if why.kind() == io::ErrorKind::Interrupted => {}
                Err(why) => return Err(unreadable(why)),
            }
        }
        if hasher.finish() != self.digest {
            let message = format!("the file is damaged or has changed: it does not hold {}", self.digest);
            return Err(super::fetch_error(message).at(deployer_core::error::Location::of_path(&self.path)));
        }
        Ok(())
    }

    /// The file, at the start of the content.
    pub(super) fn open(&self) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(file)
    }

    pub async fn read(self) -> Result<Vec<u8>> {
        blocking(move || {
            let mut bytes = Vec::with_capacity(usize::try_from(self.size).unwrap_or_default());
            self.stream(|piece| {
                bytes.extend_from_slice(piece);
                Ok(())
            })?;
            Ok(bytes)
        })
        .await
    }
}

pub(super) fn path_from_env(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn user_cache_folder() -> Option<PathBuf> {
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    path_from_env("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(in_home)))
}
