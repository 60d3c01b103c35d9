//! A command for a host: a fixed script, and arguments and files that stay data.

use std::io::Write;

use super::records::Due;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::{Digest, Extent};
use crate::mask::Masker;

/// What a script prints first. A login script may have printed before it.
pub(super) const START: &str = "@deployer\n";

const SETUP: &str = "set -eu; umask 022; cd /; export LC_ALL=C \
    PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin; echo @deployer";
const AS_ROOT: &str = r#"[ "$(id -u)" = 0 ] || exec sudo -n "$@"; exec "$@""#;
const PRELUDE: &str = include_str!("scripts/prelude.sh");

pub(super) struct Script {
    /// What errors call it.
    pub shown: String,
    text: &'static str,
    arguments: Vec<String>,
    files: Vec<File>,
    /// What the script finds on its standard input.
    input: Vec<FileContent>,
    pub masker: Masker,
}

/// A file for a host. With a relative path it lies in the script's scratch folder, which is in memory.
#[derive(Clone)]
pub(super) struct File {
    pub path: String,
    pub mode: u32,
    pub content: FileContent,
}

#[derive(Clone)]
pub(super) enum FileContent {
    Bytes(Vec<u8>),
    Stored(Extent),
}

impl Script {
    pub fn new(shown: impl Into<String>, text: &'static str) -> Self {
        let (arguments, files, input, masker) = Default::default();
        Self { shown: shown.into(), text, arguments, files, input, masker }
    }

    /// Only writes `files`.
    pub fn copy(files: impl IntoIterator<Item = File>) -> Self {
        Self::new("copying files", "sync").files(files)
    }

    pub fn remind(work: Due) -> Self {
        Self::new("recording the unfinished work", r#"note_due "$1""#).arguments([work.name()])
    }

    /// Removes the reminders of `work`.
    pub fn clear(work: impl IntoIterator<Item = Due>) -> Self {
        let text = r#"for name; do rm -f "$state/due/$name"; done"#;
        Self::new("removing reminders", text).arguments(work.into_iter().map(Due::name))
    }

    /// Prints a file.
    pub fn read(path: &str) -> Self {
        Self::new(format!("cat {path}"), r#"cat "$1""#).arguments([path])
    }

    /// Arguments show in the host's list of processes, so secrets go into files.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn files(mut self, files: impl IntoIterator<Item = File>) -> Self {
        self.files.extend(files);
        self
    }

    pub fn scratch_file(self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files([File::private(name, content)])
    }

    pub fn input(mut self, input: Vec<FileContent>) -> Self {
        self.input = input;
        self
    }

    /// Hides `secrets` in what a failure shows.
    pub fn hiding(self, secrets: impl IntoIterator<Item = String>) -> Self {
        secrets.into_iter().for_each(|secret| self.masker.add_verbatim(&secret));
        self
    }

    pub fn command_line(&self) -> String {
        command_line(&[PRELUDE, self.text].join("\n"), &self.arguments)
    }

    /// All that goes to standard input: the files, as the prelude reads them, and then the input.
    pub fn stream(&self) -> Vec<FileContent> {
        let mut stream = Vec::new();
        for File { path, mode, content } in &self.files {
            let header = format!("{mode:o} {} {} {path}\n", content.size(), content.digest().hex());
            stream.extend([FileContent::Bytes(header.into()), content.clone()]);
        }
        stream.push(FileContent::Bytes(b"end\n".into()));
        stream.extend(self.input.iter().cloned());
        stream
    }
}

/// The line that has the user's shell run `script` as root.
pub(super) fn command_line(script: &str, arguments: &[String]) -> String {
    // sudo writes the whole line to the host's log.
    let code: Vec<_> =
        script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let script = format!("{SETUP}\n{}", code.join("\n"));
    let words = ["sh", "-c", AS_ROOT, "deployer", "sh", "-c", &script, "deployer"];
    words.into_iter().chain(arguments.iter().map(String::as_str)).map(quote).collect::<Vec<_>>().join(" ")
}

/// `text` as one word of a POSIX shell.
pub(super) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Lines of a key and a value, as scripts print them.
pub(super) fn pairs(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output.lines().filter_map(|line| line.split_once(' '))
}

impl File {
    pub fn public(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), mode: 0o644, content: FileContent::Bytes(content.into()) }
    }

    pub fn private(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { mode: 0o600, ..Self::public(path, content) }
    }
}

impl FileContent {
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Stored(extent) => extent.size,
        }
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Bytes(bytes) => Digest::of(bytes),
            Self::Stored(extent) => extent.digest,
        }
    }

    /// Fails with [`ErrorKind::Unreachable`] if the fault is with `out`.
    pub fn write_to(&self, mut out: impl Write) -> Result<()> {
        let mut write =
            |piece: &[u8]| out.write_all(piece).map_err(|why| Error::new(ErrorKind::Unreachable, why.to_string()));
        match self {
            Self::Bytes(bytes) => write(bytes),
            Self::Stored(extent) => extent.stream(write),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_quoted_word_reaches_the_program_as_it_is(word in r#"[a-c'"\\$`!*?~#;&|<>(){} \n\té-]{0,12}"#) {
            let line = format!("printf %s {}", quote(&word));
            let output = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            prop_assert_eq!(String::from_utf8_lossy(&output.stdout), word);
        }
    }

    #[test]
    fn files_stay_out_of_the_command_line_and_secrets_out_of_failures() {
        let script = Script::new("join", "true")
            .scratch_file("config", "s3cret")
            .hiding(["s3cret", "swordfish"].map(String::from));
        assert!(!script.command_line().contains("s3cret"));
        assert_eq!(script.masker.mask("s3cret is bad\nswordfish: not found"), "*** is bad\n***: not found");
    }
}
