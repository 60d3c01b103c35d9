//! A folder of downloads for each Stack, and a bound on all of them together.
//!
//! Stacks share no downloads. Otherwise a tenant who only knows a digest could get content that needed a password.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::lock;
use crate::error::{Error, Result};
use crate::fetch::blocking;
use crate::fetch::confinement::{AddressRule, Allowance, Confinement, Root};

/// The most that one run may download and unpack, unless the whole cache is smaller.
const MAX_BYTES_PER_RUN: u64 = 512 << 20;
const MAX_REPLICAS: u32 = 1000;

pub(super) struct Cache {
    root: PathBuf,
    limit: u64,
    /// The size of each folder that no run is using, and when that run ended.
    idle: Arc<Mutex<HashMap<PathBuf, (u64, Instant)>>>,
    _claim: File,
}

/// One Stack's folder, while a run uses it.
pub(super) struct Workspace {
    folder: PathBuf,
    size_before: u64,
    pub confinement: Arc<Confinement>,
}

impl Cache {
    /// Takes the first folder in `parent` that no running controller has, and empties it.
    pub fn open(parent: Option<PathBuf>, limit: u64) -> Result<Self> {
        let parent = parent.unwrap_or_else(std::env::temp_dir);
        let unusable = |cause| Error::io("make the cache", &parent, &cause);
        fs::create_dir_all(&parent).map_err(unusable)?;
        let user = tempfile::tempfile_in(&parent).and_then(|file| file.metadata()).map_err(unusable)?.uid();
        for number in 0..MAX_REPLICAS {
            let root = parent.canonicalize().map_err(unusable)?.join(format!("deployer-controller-{number}"));
            // The parent may be one that every user can write to.
            let is_ours = |found: fs::Metadata| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
            let _ = fs::DirBuilder::new().mode(0o700).create(&root);
            let claim = root.symlink_metadata().is_ok_and(is_ours).then(|| File::open(&root).ok()).flatten();
            if let Some(claim) = claim.filter(|claim| claim.try_lock().is_ok()) {
                fs::read_dir(&root).map_err(unusable)?.flatten().for_each(|left| drop(fs::remove_dir_all(left.path())));
                return Ok(Self { root, limit, idle: Arc::default(), _claim: claim });
            }
        }
        Err(unusable(std::io::ErrorKind::AlreadyExists.into()))
    }

    pub fn size(&self) -> u64 {
        lock(&self.idle).values().map(|(size, _)| size).sum()
    }

    /// The folder of the Stack with this UID. It is not evicted before it is [given back](Self::give_back).
    pub fn take(&self, uid: &str, addresses: &AddressRule) -> Result<Workspace> {
        let folder = self.root.join(uid);
        let size_before = lock(&self.idle).remove(&folder).map_or(0, |(size, _)| size);
        let files = folder.join("files");
        fs::create_dir_all(&files).map_err(|cause| Error::io("make the folder", &files, &cause))?;
        let allowance = Allowance::of(MAX_BYTES_PER_RUN.min(self.limit));
        let confinement = Confinement { root: Root::new(&files)?, addresses: addresses.clone(), allowance };
        Ok(Workspace { folder, size_before, confinement: Arc::new(confinement) })
    }

    /// Then removes the folders that have been unused the longest, until all fit.
    pub async fn give_back(&self, Workspace { folder, size_before, confinement }: Workspace) {
        let (idle, limit) = (self.idle.clone(), self.limit);
        let evict = move || {
            let size = if confinement.allowance.spent() == 0 { size_before } else { size_of(&folder) };
            let mut idle = lock(&idle);
            idle.insert(folder.clone(), (size, Instant::now()));
            let mut total: u64 = idle.values().map(|(size, _)| size).sum();
            let mut doomed = Vec::new();
            while total > limit {
                let oldest = idle.iter().filter(|(_, (size, _))| *size > 0).min_by_key(|(_, (_, used))| *used);
                // One that is too large by itself goes first, or it would take all others with it.
                let next = if size > limit && doomed.is_empty() { Some(&folder) } else { oldest.map(|(path, _)| path) };
                let Some((path, (freed, _))) = next.cloned().and_then(|path| idle.remove_entry(&path)) else { break };
                total -= freed;
                doomed.push(set_aside(&path));
            }
            drop(idle);
            doomed.into_iter().for_each(|path| drop(fs::remove_dir_all(path)));
            Ok(())
        };
        let _ = blocking(evict).await;
    }

    /// Removes the folder of a Stack that is gone.
    pub fn remove(&self, uid: &str) {
        let folder = self.root.join(uid);
        lock(&self.idle).remove(&folder);
        tokio::task::spawn_blocking(move || fs::remove_dir_all(folder));
    }
}

impl Workspace {
    /// For what the stack must not name as a file.
    pub fn private(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn files(&self) -> &Path {
        self.confinement.root.path()
    }
}

/// Renames a folder, so that its Stack can make a new one while this is being removed.
fn set_aside(folder: &Path) -> PathBuf {
    let aside = folder.with_extension(format!("{:x}", fastrand::u64(..)));
    fs::rename(folder, &aside).map_or(folder.to_owned(), |()| aside)
}

/// The room that a folder takes on the disk.
fn size_of(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => found.blocks() * 512 + size_of(&entry.path()),
        found => found.map_or(0, |found| found.blocks() * 512),
    };
    entries.map(size).sum()
}
