//! Gives the reader of helmfiles what the stack's [`Context`](crate::Context) allows.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind as Io;
use std::path::{Path, PathBuf};

use deployer_helmfile::{Command, FileKind, Host, Purpose};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;

use super::program::Runner;
use super::{Helmfile, Origin, TEXT_PATH};
use crate::error::{Error, Result};
use crate::fetch::{Digest, block_on, is_url, without_secrets};
use crate::files::read_bounded;
use crate::kustomization::Kustomization;
use crate::manifest;
use crate::spec::StepSpec;
use crate::stack::Stack;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Everything that the helmfile reader has asked about files, with the answers. A bundle holds the snapshot, so that
/// the helmfile can be read again at the site.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Snapshot {
    pub origin: Origin,
    pub environment: String,
    /// For each path, whether it is a folder. `None` if nothing is there.
    is_folder: BTreeMap<String, Option<bool>>,
    listings: BTreeMap<String, Vec<String>>,
    /// By the [`key`] of their paths, as they are stored: what is encrypted stays so.
    #[serde(skip)]
    pub files: BTreeMap<String, Vec<u8>>,
}

/// A path may be a URL with a token in it, so only its last part is shown.
fn key(path: &str) -> String {
    let name = path.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let name = name.replace(|character: char| !character.is_ascii_alphanumeric() && !"._".contains(character), "-");
    format!("{}-{name}", &Digest::of(path.as_bytes()).hex()[..16])
}

/// One of the maps of a snapshot, for reading and for writing.
type Table<T> = (fn(&Snapshot) -> &BTreeMap<String, T>, fn(&mut Snapshot) -> &mut BTreeMap<String, T>);

pub(super) struct Machine<'a> {
    pub stack: &'a Stack,
    pub helmfile: &'a Helmfile,
    pub runner: &'a Runner,
    /// The files of state values. The user has named them, so they are always read, and never packed.
    pub given_files: &'a [String],
    pub findings: RefCell<Findings>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub snapshot: Snapshot,
    pub problems: Vec<Error>,
    warnings: BTreeSet<String>,
}

impl Machine<'_> {
    fn is_given(&self, path: &str) -> bool {
        self.given_files.iter().any(|file| file == path || Path::new(file).parent() == Some(Path::new(path)))
    }

    /// Answers from the bundle if the stack is from one, and else from this machine.
    fn answer<T: Clone>(
        &self,
        path: &str,
        key: String,
        table: Table<T>,
        find: impl FnOnce(&dyn Fn() -> Result<PathBuf>) -> Result<T>,
    ) -> Result<T> {
        if self.is_given(path) {
            return find(&|| Ok(path.into()));
        } else if let Some(snapshot) = &self.helmfile.snapshot {
            return table.0(snapshot).get(&key).cloned().ok_or_else(|| {
                Error::input(format!("the bundle does not hold {}", without_secrets(path))).with_hint(
                    "a bundle holds only the files that the helmfile used with the environment and values given to `bundle create`",
                )
            });
        }
        let found = find(&|| self.stack.local_path(path))?;
        if self.stack.options.tolerates_unset {
            table.1(&mut self.findings.borrow_mut().snapshot).insert(key, found.clone());
        }
        Ok(found)
    }

    /// Fails unless the helmfile may run a program of its choice. `what` names that program.
    pub fn check_may_run(&self, what: &str) -> Result<()> {
        let message = match &self.stack {
            stack if !stack.context.commands => format!("the helmfile is not allowed to run {what} on this machine"),
            stack if stack.options.dry_run && !stack.options.runs_in_previews => {
                format!("a preview does not run {what}")
            }
            _ => return Ok(()),
        };
        Err(needs_consent(message))
    }
}

fn needs_consent(message: String) -> Error {
    Error::input(message).with_hint("read the helmfile, and if you trust it, use `allow_run`").naming(&["allow_run"])
}

impl Host for Machine<'_> {
    fn label(&self, path: &str) -> String {
        match self.stack.base.label(path) {
            label if path == "." && label != "." => label.trim_end_matches("/.").to_owned(),
            label => label,
        }
    }

    fn kind(&self, path: &str) -> Result<Option<FileKind>> {
        if path == TEXT_PATH {
            return Ok(Some(FileKind::File));
        }
        let is_folder = self.answer(path, path.into(), (|it| &it.is_folder, |it| &mut it.is_folder), |locate| {
            let path = locate()?;
            match std::fs::metadata(&path) {
                Err(cause) if matches!(cause.kind(), Io::NotFound | Io::NotADirectory) => Ok(None),
                found => Ok(Some(found.map_err(|cause| Error::io("read it", &path, &cause))?.is_dir())),
            }
        })?;
        Ok(is_folder.map(|is_folder| if is_folder { FileKind::Folder } else { FileKind::File }))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.answer(folder, folder.into(), (|it| &it.listings, |it| &mut it.listings), |locate| {
            let path = locate()?;
            let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
            let names = std::fs::read_dir(&path).and_then(|entries| entries.map(|entry| entry.map(name)).collect());
            let mut names: Vec<_> = names.map_err(|cause| Error::io("read the folder", &path, &cause))?;
            names.sort();
            Ok(names)
        })
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.answer(path, key(path), (|it| &it.files, |it| &mut it.files), |locate| {
            if path == TEXT_PATH {
                return Ok(self.stack.bytes.to_vec());
            } else if is_url(path) {
                let options = self.stack.fetch_options_for(&StepSpec::default())?;
                return block_on(&Handle::current(), options.download(path, &self.stack.observer));
            }
            let path = locate()?;
            read_bounded(std::fs::File::open(&path), &path, MAX_FILE_BYTES)
        })
    }

    fn decrypt(&self, content: &[u8], label: &str) -> Result<String> {
        Ok(self.stack.decryptor.file_text(content, label)?.into_owned())
    }

    fn kustomize(&self, folder: &str, overlay: &Map<String, Value>) -> Result<Vec<u8>> {
        let key = key(&format!("{}/{folder}/objects.yaml", Digest::of(json!(overlay).to_string().as_bytes()).hex()));
        self.answer(folder, key, (|it| &it.files, |it| &mut it.files), |locate| {
            let (base, overlay) = (locate()?, overlay.clone());
            let unusable = |cause| Error::io("lay a kustomization over it", &base, &cause);
            let top = tempfile::tempdir_in(self.stack.fetch_options.scratch_folder()).map_err(unusable)?;
            // kustomize takes no absolute path for a base.
            let depth = top.path().canonicalize().map_err(unusable)?.components().count() - 1;
            let way = format!("{}{}", vec![".."; depth].join("/"), base.canonicalize().map_err(unusable)?.display());
            let keys = Map::from_iter(overlay.into_iter().chain([("resources".to_owned(), json!([way]))]));
            std::fs::write(top.path().join("kustomization.yaml"), json!(keys).to_string()).map_err(unusable)?;
            let (options, context) = (self.stack.fetch_options_for(&StepSpec::default())?, self.stack.context);
            let build = Kustomization::new(top.path()).builder(options, context, &self.runner.observer);
            Ok(manifest::to_yaml(&build()?).into())
        })
    }

    fn variable(&self, name: &str) -> Result<Option<String>> {
        if !self.stack.context.commands {
            let message = format!("the helmfile is not allowed to read the environment variable {name}");
            return Err(needs_consent(message));
        }
        Ok(std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    fn run(&self, command: &Command, input: &[u8], purpose: Purpose) -> Result<Vec<u8>> {
        if purpose == Purpose::Exec || !self.stack.context.commands {
            self.check_may_run(&format!("`{}`", command.program))?;
        }
        self.runner.run(command, input)
    }

    fn hide(&self, secrets: &Value) {
        self.stack.masker().add_decrypted(secrets);
    }

    fn warn(&self, message: String) {
        if self.findings.borrow_mut().warnings.insert(message.clone()) {
            self.runner.observer.warn(message);
        }
    }

    fn cannot_install(&self, error: Error) -> Result<()> {
        if !self.stack.options.dry_run {
            return Err(error);
        }
        self.findings.borrow_mut().problems.push(error);
        Ok(())
    }
}
