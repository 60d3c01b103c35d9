//! Runs the programs that belong to reading a helmfile: `exec`, `vals`, and the `prepare` and `cleanup` hooks.
//!
//! They run before a cluster is chosen, so they get the environment of this process as it is.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use deployer_helmfile::{Command, Hook};

use crate::error::{Error, ErrorKind, Result};
use crate::event::Observer;
use crate::watchdog::Watchdog;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// How much of what a failed program has printed is shown.
const TAIL_LINES: usize = 20;

#[derive(Clone)]
pub(super) struct Runner {
    /// What the folders of the commands are relative to.
    pub base: PathBuf,
    pub timeout: Duration,
    pub observer: Observer,
}

impl Runner {
    /// Returns the standard output. An error names only the program, since its arguments may be secret.
    pub fn run(&self, command: &Command, input: &[u8]) -> Result<Vec<u8>> {
        let name = &command.program;
        let cannot_run = |cause| Error::new(ErrorKind::Program, format!("cannot run `{name}`")).because(cause);
        let folder = std::path::absolute(self.base.join(&command.folder)).map_err(cannot_run)?;
        let program = if name.contains('/') { folder.join(name) } else { Path::new(name).to_owned() };
        let mut watchdog = Watchdog::new(&[])?;
        let mut child = std::process::Command::new(program)
            .args(&command.arguments)
            .current_dir(folder)
            .envs(command.variables.iter().cloned())
            .envs(watchdog.mark())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let (stdin, input) = (child.stdin.take(), input.to_vec());
        // A program need not read its input.
        thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        let streams = [read_all(child.stdout.take()), read_all(child.stderr.take())];

        let started = Instant::now();
        let status = loop {
            let problem = match child.try_wait().map_err(cannot_run)? {
                Some(status) if streams.iter().all(JoinHandle::is_finished) => break status,
                _ if started.elapsed() < self.timeout => deployer_core::cancel::check().err(),
                _ => Some(Error::new(ErrorKind::Timeout, format!("`{name}` did not finish within {:?}", self.timeout))),
            };
            if let Some(error) = problem {
                watchdog.fire();
                // Both fail only if it has ended already.
                let _ = child.kill().and_then(|()| child.wait());
                return Err(error);
            }
            thread::sleep((started.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(50)));
        };
        let [stdout, stderr] = streams.map(|stream| stream.join().unwrap_or_default());
        if stdout.len() as u64 > MAX_OUTPUT_BYTES {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("`{name}` has printed more than {} MiB", MAX_OUTPUT_BYTES >> 20),
            ));
        } else if status.success() {
            return Ok(stdout);
        }
        let complaint = self.observer.masker().mask_message(&String::from_utf8_lossy(&stderr));
        let lines = Vec::from_iter(complaint.lines());
        Err(Error::new(ErrorKind::Program, format!("`{name}` ended with {status}"))
            .with_detail(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")))
    }

    pub fn run_hook(&self, hook: &Hook) -> Result<()> {
        let output = self
            .run(hook.command.as_ref().map_err(Clone::clone)?, &[])
            .map_err(|error| super::hooks::blame(hook, error))?;
        super::hooks::show_output(hook, &String::from_utf8_lossy(&output), &self.observer);
        Ok(())
    }
}

fn read_all(stream: Option<impl Read + Send + 'static>) -> JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        // A pipe that breaks shows in how the program ends.
        let _ = stream.map(|stream| stream.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes));
        bytes
    })
}

/// Runs the `cleanup` hooks once the stack is no longer used, however its run or its preview has ended.
pub(super) struct Cleanup {
    pub runner: Runner,
    pub hooks: Vec<Hook>,
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        for error in self.hooks.iter().filter_map(|hook| self.runner.run_hook(hook).err()) {
            self.runner.observer.warn(error.to_string());
        }
    }
}
