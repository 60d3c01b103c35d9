//! Saves a cluster's backup on this machine.

use std::path::{Path, PathBuf};

use crate::error::{Error, Location, Result};
use crate::fetch::blocking;
use crate::hosts::{Backup, Journal, take_backup};
use crate::stack::Stack;
use crate::watchdog::PrivateFolder;

impl Stack {
    /// Saves a snapshot of etcd and the cluster's certificate authorities in a file that only its owner can read.
    /// [`ClusterBuild::restore_from`](super::ClusterBuild::restore_from) restores the cluster from that file.
    ///
    /// The file is written atomically. An existing file is replaced only if it is an earlier backup of the same
    /// cluster.
    pub async fn back_up_cluster(self, path: impl Into<PathBuf>) -> Result<()> {
        let (stack, path) = (Box::pin(self.resolve()).await?, path.into());
        let (spec, existing) = (stack.cluster_spec().await?, path.clone());
        let is_empty = |path: &Path| path.metadata().map_or(true, |found| found.is_file() && found.len() == 0);
        let earlier = blocking(move || Ok((!is_empty(&existing)).then(|| Backup::open(&existing).ok()))).await?;
        if earlier.is_some_and(|earlier| earlier.is_none_or(|earlier| earlier.cluster() != spec.name)) {
            let message =
                format!("this file is not a backup of the cluster `{}`, so deployer will not overwrite it", spec.name);
            return Err(Error::input(message).at(Location::of_path(&path)));
        }
        let unwritable = |why: &std::io::Error| Error::io("write the backup", &path, why);
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let beside = PrivateFolder::within(folder, ".deployer-")?;
        // It is private from its first moment, as all temporary files are.
        let file = tempfile::NamedTempFile::new_in(beside.path()).map_err(|why| unwritable(&why))?;
        let journal = Journal::new(stack.masking(&stack.observer), false, |_| {});
        Box::pin(take_backup(&spec, &journal, file.reopen().map_err(|why| unwritable(&why))?)).await?;
        let written = file.path().to_owned();
        blocking(move || Backup::open(&written)).await?;
        file.persist(&path).map(drop).map_err(|failure| unwritable(&failure.error))
    }
}
