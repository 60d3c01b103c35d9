//! Hands the administrator's kubeconfig to the user.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Location, Result};
use crate::watchdog::PrivateFolder;
use crate::yaml;

const PRIVATE: u32 = 0o600;

/// Refuses to replace anything but an earlier kubeconfig of this cluster, such as `~/.kube/config`.
pub(super) fn check(path: &Path, cluster: &str) -> Result<()> {
    let refused =
        |why: &str| Err(Error::input(format!("cannot write the kubeconfig here: {why}")).at(Location::of_path(path)));
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return refused("this is not a plain file");
    }
    let bytes = match fs::read(path) {
        Err(why) if why.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        read => read.map_err(|why| Error::io("read the file", path, &why))?,
    };
    let document =
        yaml::first_document::<Value>(&String::from_utf8_lossy(&bytes), "").ok().flatten().unwrap_or_default();
    match document["clusters"].as_array().map(Vec::as_slice) {
        Some([only]) if only["name"] == cluster => Ok(()),
        _ if bytes.trim_ascii().is_empty() => Ok(()),
        _ => refused(&format!(
            "the file is not a kubeconfig of the cluster `{cluster}` alone, so deployer will not overwrite it"
        )),
    }
}

pub(super) fn write(path: &Path, kubeconfig: &str) -> Result<()> {
    let is_private = fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o777 == PRIVATE);
    if is_private && fs::read(path).is_ok_and(|bytes| bytes == kubeconfig.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let unwritable = |why| Error::io("write the kubeconfig", path, &why);
    fs::create_dir_all(folder).map_err(unwritable)?;
    let beside = PrivateFolder::within(folder, ".deployer-")?;
    // It is private from its first moment, as all temporary files are.
    let mut file = tempfile::NamedTempFile::new_in(beside.path()).map_err(unwritable)?;
    file.write_all(kubeconfig.as_bytes()).map_err(unwritable)?;
    file.persist(path).map(drop).map_err(|failure| unwritable(failure.error))
}
