//! A temporary folder to write inputs to and run programs in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Args, Cmd, program};

/// A working folder, and a home folder beside it. Both are deleted with the last clone.
#[derive(Clone)]
pub struct Scratch(Arc<TempDir>);

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(Arc::new(tempfile::Builder::new().prefix("deployer-test-").tempdir().unwrap()));
        fs::create_dir(scratch.dir()).unwrap();
        fs::create_dir(scratch.home()).unwrap();
        scratch
    }

    /// The working folder of the programs that are run from here.
    pub fn dir(&self) -> PathBuf {
        self.0.path().join("work")
    }

    /// Their `HOME`, and so the place of their caches and settings.
    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir().join(path)
    }

    /// Writes a file, creating the folders above it, and returns its full path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes the files of `text`, each of which starts with a line `-- PATH`. What comes before the first is a comment.
    pub fn write_all(&self, text: &str) {
        for file in format!("\n{text}").split("\n-- ").skip(1) {
            let (path, content) = file.split_once('\n').unwrap_or((file, ""));
            self.write(path, format!("{}\n", content.trim_end_matches('\n')));
        }
    }

    /// Writes a file that only its owner can read, as Helm wants of a kubeconfig.
    pub fn write_private(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.write(path, text);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    /// Writes a shell script that can be run.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.path(path);
        // Copied by a child: were it open for writing here while another test forks, running it would fail as busy.
        let text = self.write(path.with_extension("text"), format!("#!/bin/sh\n{body}\n"));
        self.command("cp", [&text, &path]).ok();
        fs::remove_file(text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Any program, by its path or by a name that [`program`] finds. It is given no cluster.
    pub fn command(&self, name: impl AsRef<Path>, args: impl Args) -> Cmd {
        Cmd::new(&program(name), self).args(args)
    }

    pub fn deployer(&self, args: impl Args) -> Cmd {
        self.command(env!("CARGO_BIN_EXE_deployer"), args)
    }

    pub fn helm(&self, args: impl Args) -> Cmd {
        self.command("helm", args)
    }
}
