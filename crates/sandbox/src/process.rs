//! Child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::folder::open_log;
use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::watchdog::Watchdog;

const LOG_LINES_SHOWN: usize = 8;

/// A process group that is killed when this process ends, even by `kill -9` or with no destructor run.
///
/// Being apart from the terminal's group also keeps Ctrl-C from the servers, so that a command can still use them
/// while it cleans up.
pub(super) struct Group(Watchdog);

impl Group {
    /// `litter` is deleted if this process ends without dropping the group.
    pub(super) fn new(litter: &[&Path]) -> Result<Self> {
        Watchdog::new(litter).map(Self)
    }

    /// Starts `program` in `dir`, with its output appended to `log`.
    pub(super) fn spawn(
        &self,
        program: &Path,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        dir: &Path,
        log: PathBuf,
    ) -> Result<Process> {
        let child = Command::new(program)
            .args(args)
            .current_dir(dir)
            // Proxy settings would lead around the egress gate, and etcd takes flags from `ETCD_*`.
            .env_clear()
            // With the mark, the watchdog kills the server before it deletes the folder that the server writes to.
            .envs(self.0.mark())
            // Trades memory for the time that collecting garbage takes from a starting server.
            .env("GOGC", "200")
            .stdin(Stdio::null())
            .stdout(open_log(&log)?)
            .stderr(open_log(&log)?)
            .process_group(self.0.group())
            .spawn()
            .map_err(|cause| cannot_run(program, &cause))?;
        Ok(Process { child, program: program.to_owned(), log })
    }
}

/// A server, killed when dropped. Its data is thrown away, so there is nothing to shut down gracefully.
pub(super) struct Process {
    child: Child,
    program: PathBuf,
    log: PathBuf,
}

impl Process {
    /// Fails if the process has ended.
    pub(super) fn check(&mut self) -> Result<()> {
        match self.child.try_wait() {
            Ok(None) => Ok(()),
            Ok(Some(status)) => Err(self.error(ErrorKind::Program, &format!("ended unexpectedly ({status})"))),
            Err(cause) => Err(self.error(ErrorKind::Program, &format!("was lost: {cause}"))),
        }
    }

    /// An error that names the program and shows the end of its log.
    pub(super) fn error(&self, kind: ErrorKind, what: &str) -> Error {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        let tail = lines.rchunks(LOG_LINES_SHOWN).next().unwrap_or_default();
        Error::new(kind, format!("{} {what}", self.program.display())).with_detail(tail.join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the child is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn cannot_run(program: &Path, cause: &std::io::Error) -> Error {
    Error::io("run the program", program, cause).with_kind(ErrorKind::Program)
}
