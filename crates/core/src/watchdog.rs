//! Ends child processes and deletes private files when this process ends, even by `kill -9`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::error::{Error, ErrorKind, Result};

/// Waits for the end of its input, whose last line may name a process group. That group is killed first and at once,
/// so that no script in it goes on without its files. Then come the processes that have left the group, as daemons and
/// `timeout` do: they still have the mark in their environment, which Linux shows.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
mark=$1; shift
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
for round in 1 2 3 4 5; do
  marked=$(grep -lsF "$mark=" /proc/[0-9]*/environ | cut -d / -f 3)
  [ -n "$marked" ] || break
  kill -s KILL $marked
done
rm -rf -- "$@"
kill -s KILL 0
"#;

/// A shell that reads from a pipe whose other end only we hold, and cleans up when that closes. Dropping it ends the
/// shell with nothing done.
///
/// It leads a process group of its own, so a signal to ours does not reach it.
pub struct Watchdog {
    shell: Child,
    mark: String,
}

impl Watchdog {
    /// `litter` are files and folders to delete.
    pub fn new(litter: &[&Path]) -> Result<Self> {
        let (program, mark) = (Path::new("/bin/sh"), format!("DEPLOYER_CHILD_{:016X}", fastrand::u64(..)));
        let mut folders = std::env::var_os("PATH").unwrap_or("/bin".into());
        folders.push(":/usr/bin:/bin");
        let shell = Command::new(program)
            .args(["-c", SCRIPT, "deployer-watchdog", &mark])
            .args(litter)
            .env_clear()
            .env("PATH", folders)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|cause| Error::io("run the program", program, &cause).with_kind(ErrorKind::Program))?;
        Ok(Self { shell, mark })
    }

    /// An environment variable for a child, by which that child and all that it starts are found.
    pub fn mark(&self) -> [(&str, &str); 1] {
        [(&self.mark, "1")]
    }

    /// Its own process group, which it kills last.
    pub fn group(&self) -> i32 {
        self.shell.id().cast_signed()
    }

    /// Has it kill the process group that `leader` leads.
    pub fn watch_group(&mut self, leader: u32) {
        // This fails only if somebody has killed the shell.
        let _ = self.shell.stdin.as_mut().map(|input| writeln!(input, "{leader}"));
    }

    /// Has it clean up now, and waits for that.
    pub fn fire(&mut self) {
        // Waiting closes its input first.
        let _ = self.shell.wait();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Both fail only if the shell is gone already.
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// A temporary folder that only the user can enter, and that is deleted however this process ends.
pub struct PrivateFolder {
    folder: TempDir,
    pub watchdog: Watchdog,
}

impl PrivateFolder {
    pub fn new(prefix: &str) -> Result<Self> {
        Self::within(&std::env::temp_dir(), prefix)
    }

    pub fn within(parent: &Path, prefix: &str) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(prefix).permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent);
        let folder = folder.map_err(|cause| Error::io("make a temporary folder", parent, &cause))?;
        Ok(Self { watchdog: Watchdog::new(&[folder.path()])?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
