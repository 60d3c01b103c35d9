//! Runs a program apart from the developer's own settings, and asserts on what it did.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{PATIENCE, Scratch, eventually};

/// All that a program inherits. The rest could name a real cluster, proxy or credential.
const INHERITED: &[&str] = &["PATH", "TMPDIR", "KUBEBUILDER_ASSETS", "RUST_BACKTRACE", "LLVM_PROFILE_FILE"];

/// Finds a program in `KUBEBUILDER_ASSETS` or on `PATH`. An absolute path is taken as it is.
#[track_caller]
pub fn program(name: impl AsRef<Path>) -> PathBuf {
    let name = name.as_ref();
    let assets = std::env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = assets.into_iter().chain(std::env::split_paths(&path)).map(|dir| dir.join(name));
    match candidates.find(|candidate| candidate.is_file()) {
        Some(found) => std::path::absolute(found).unwrap(),
        None => panic!("{} is neither in KUBEBUILDER_ASSETS nor on PATH; scripts/test sets it up", name.display()),
    }
}

/// Arguments: a list, or one text that is split at whitespace and knows no quotes.
pub trait Args {
    fn into_args(self) -> Vec<OsString>;
}

impl Args for &str {
    fn into_args(self) -> Vec<OsString> {
        self.split_whitespace().map(OsString::from).collect()
    }
}

impl Args for String {
    fn into_args(self) -> Vec<OsString> {
        self.as_str().into_args()
    }
}

impl Args for &String {
    fn into_args(self) -> Vec<OsString> {
        self.as_str().into_args()
    }
}

impl<T: AsRef<OsStr>> Args for &[T] {
    fn into_args(self) -> Vec<OsString> {
        self.iter().map(OsString::from).collect()
    }
}

impl<T: AsRef<OsStr>, const N: usize> Args for [T; N] {
    fn into_args(self) -> Vec<OsString> {
        self.as_slice().into_args()
    }
}

impl<T: AsRef<OsStr>> Args for Vec<T> {
    fn into_args(self) -> Vec<OsString> {
        self.as_slice().into_args()
    }
}

/// A command that has not run yet.
#[must_use = "a command does nothing until it is run"]
pub struct Cmd {
    command: Command,
    stdin: Vec<u8>,
    scratch: Scratch,
}

impl Cmd {
    pub(super) fn new(program: &Path, scratch: &Scratch) -> Self {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| INHERITED.iter().any(|inherited| name == inherited)))
            .env("HOME", scratch.home())
            .env("KUBECONFIG", "/dev/null")
            .current_dir(scratch.dir())
            // So that it behaves the same whether or not the tests run in a terminal.
            .process_group(0);
        Self { command, stdin: Vec::new(), scratch: scratch.clone() }
    }

    /// One more argument, taken whole.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl Args) -> Self {
        self.command.args(args.into_args());
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn kubeconfig(self, path: impl AsRef<OsStr>) -> Self {
        self.env("KUBECONFIG", path)
    }

    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.stdin = input.as_ref().to_owned();
        self
    }

    /// Starts it in the background.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        // Files, unlike pipes, never fill up, and can be read while the program runs.
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(&self.stdin).and_then(|()| stdin.rewind()).unwrap();
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        self.command.stdin(stdin).stdout(append(&stdout)).stderr(append(&stderr));

        let name = Path::new(self.command.get_program()).file_name().unwrap();
        let words: Vec<_> = [name].into_iter().chain(self.command.get_args()).map(OsStr::to_string_lossy).collect();
        let line = words.join(" ");
        let child = self.command.spawn().unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
        Running { child, line, stdout, stderr, _scratch: self.scratch }
    }

    /// Runs it to its end, whatever that is.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs it, and asserts that it succeeds.
    #[track_caller]
    pub fn ok(self) -> Outcome {
        self.run().ok()
    }

    /// Runs it, and asserts that it fails with `text` on stderr.
    #[track_caller]
    pub fn fails_with(self, text: &str) -> Outcome {
        self.run().fails_with(text)
    }
}

/// A program in the background, killed when this is dropped.
pub struct Running {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    _scratch: Scratch,
}

impl Running {
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has written to stderr so far.
    pub fn log(&self) -> String {
        read(&self.stderr)
    }

    /// Waits until stdout or stderr holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        eventually(&format!("`{}` prints {text:?}", self.line), || {
            let running = self.is_running();
            let found = read(&self.stdout).contains(text) || read(&self.stderr).contains(text);
            assert!(found || running, "ended without printing {text:?}: {}", self.outcome());
            found
        });
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "ended before the signal: {}", self.outcome());
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As `kill -9` does.
    pub fn kill(mut self) -> Outcome {
        self.child.kill().unwrap();
        self.outcome()
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let started = Instant::now();
        while self.is_running() {
            if started.elapsed() > PATIENCE {
                panic!("still ran after {PATIENCE:?}: {}", self.kill());
            }
            std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(20)));
        }
        self.outcome()
    }

    fn outcome(&mut self) -> Outcome {
        let status = self.child.wait().unwrap();
        Outcome { line: self.line.clone(), status, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

/// What a program did. Its assertions chain, and show all of this when they fail.
pub struct Outcome {
    line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit code {code}: {self}");
        self
    }

    /// It failed, not by a panic or a signal, with `text` on stderr.
    #[track_caller]
    pub fn fails_with(self, text: &str) -> Self {
        assert!(!matches!(self.status.code(), None | Some(0 | 101)), "expected an orderly failure: {self}");
        self.says(text)
    }

    /// Stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout: {self}");
        self
    }

    /// Stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr: {self}");
        self
    }

    /// Neither stdout nor stderr holds `text`.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect {text:?}: {self}");
        self
    }

    /// Stdout, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }

    /// Stdout, as YAML documents.
    #[track_caller]
    pub fn documents(&self) -> Vec<Value> {
        super::api::documents(&self.stdout)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, status, stdout, stderr } = self;
        write!(f, "`{line}` ({status})\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
