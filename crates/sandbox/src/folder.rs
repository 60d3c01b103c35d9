//! Where a sandbox keeps its files, and how other processes find and stop it there.
//!
//! No process id is ever stored, so none can go stale and be signalled by mistake. A sandbox runs for as long as its
//! owner holds a lock on a file, and is asked to stop by the creation of another.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{ErrorKind as IoKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempDir};

use super::POLL_INTERVAL;
use deployer_core::error::{Error, ErrorKind, Location, Result};

const LOCK: &str = "sandbox.lock";
const STOP: &str = "sandbox.stop";
const KUBECONFIG: &str = "kubeconfig";
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// The path of a Unix socket holds about 100 bytes, of which the names below the temporary folder need 40.
const MAX_TEMP_DIR_LEN: usize = 60;

pub(super) struct Folder {
    /// Keys, sockets and etcd's data.
    private: TempDir,
    /// The kubeconfig and the logs.
    public: PathBuf,
    _lock: File,
}

impl Folder {
    pub(super) async fn open(dir: Option<&Path>) -> Result<Self> {
        let private = private_dir()?;
        let public = match dir {
            Some(dir) => claim(dir)?,
            None => private.path().to_owned(),
        };
        let lock = lock(&public).await?;
        let folder = Self { private, public, _lock: lock };
        folder.remove_signs_of_life();
        Ok(folder)
    }

    pub(super) fn private(&self) -> &Path {
        self.private.path()
    }

    pub(super) fn public(&self) -> &Path {
        &self.public
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.public.join(KUBECONFIG)
    }

    pub(super) fn audit_log(&self) -> PathBuf {
        self.public.join("audit.log")
    }

    /// Deleting the folder counts as a request too: nobody could make one afterwards.
    pub(super) fn stop_requested(&self) -> bool {
        self.public.join(STOP).exists() || !self.public.join(LOCK).exists()
    }

    fn remove_signs_of_life(&self) {
        for name in [KUBECONFIG, STOP] {
            let _ = fs::remove_file(self.public.join(name));
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.remove_signs_of_life();
    }
}

fn private_dir() -> Result<TempDir> {
    let parent = Some(std::env::temp_dir())
        .filter(|dir| dir.is_absolute() && dir.as_os_str().len() <= MAX_TEMP_DIR_LEN)
        .unwrap_or_else(|| "/tmp".into());
    tempfile::Builder::new()
        .prefix("deployer-sandbox-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(&parent)
        .map_err(|cause| Error::io("create a temporary folder", &parent, &cause))
}

/// Makes sure that nothing in `dir` can be somebody's own file, such as a real `kubeconfig`.
fn claim(dir: &Path) -> Result<PathBuf> {
    let failed = |cause| Error::io("use the folder", dir, &cause);
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(failed)?;
    if fs::read_dir(dir).map_err(failed)?.next().is_some() && !dir.join(LOCK).exists() {
        return Err(Error::input("the folder holds files that are not a sandbox's")
            .at(Location::of_path(dir))
            .with_hint("name an empty folder or a new one"));
    }
    std::path::absolute(dir).map_err(failed)
}

async fn lock(dir: &Path) -> Result<File> {
    let path = dir.join(LOCK);
    let file = open_log(&path)?;
    // Another process holds the lock for a moment when it checks whether a sandbox runs here.
    for _ in 0..5 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL_INTERVAL).await,
            Err(TryLockError::Error(cause)) => return Err(Error::io("lock the file", &path, &cause)),
        }
    }
    Err(Error::new(ErrorKind::Conflict, "a sandbox is running in this folder already").at(Location::of_path(dir)))
}

fn is_locked(dir: &Path) -> Result<bool> {
    let path = dir.join(LOCK);
    match File::open(&path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(cause)) if cause.kind() == IoKind::NotFound => Ok(false),
        Err(TryLockError::Error(cause)) => Err(Error::io("check the lock", &path, &cause)),
    }
}

pub(super) async fn find_running(dir: &Path) -> Result<Option<PathBuf>> {
    let kubeconfig = dir.join(KUBECONFIG);
    while is_locked(dir)? {
        if kubeconfig.exists() {
            return std::path::absolute(kubeconfig).map(Some).map_err(|cause| Error::io("use the folder", dir, &cause));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(None)
}

pub(super) async fn stop_running(dir: &Path) -> Result<bool> {
    if !is_locked(dir)? {
        return Ok(false);
    }
    write_private(&dir.join(STOP), "")?;
    let asked = Instant::now();
    while is_locked(dir)? {
        if asked.elapsed() > STOP_TIMEOUT {
            return Err(Error::new(ErrorKind::Timeout, "the process that owns the sandbox does not stop it")
                .at(Location::of_path(dir))
                .with_hint("end that process; the servers end with it"));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(true)
}

/// Replaces the file in one step, with one that only its owner can read.
pub(super) fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|cause| Error::io("write the file", path, &cause))
}

/// Opens a file that only its owner can read, for appending.
pub(super) fn open_log(path: &Path) -> Result<File> {
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
    file.map_err(|cause| Error::io("open the file", path, &cause))
}
