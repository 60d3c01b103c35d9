//! A helmfile in a bundle.
//!
//! | Path | Holds |
//! |---|---|
//! | `stack/helmfile/index.json` | where the helmfile starts, and what it has found out about files and folders |
//! | `stack/helmfile/files/KEY` | each file that it has read, byte for byte |
//!
//! The site renders the helmfile again, so no variable and nothing decrypted is packed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Helmfile, Snapshot};
use crate::bundle::{Bundle, NewFile};
use crate::error::{Error, Result};
use crate::stack::Stack;
use crate::stack::input::BaseLocation;

const INDEX_FILE: &str = "stack/helmfile/index.json";
const FILES_FOLDER: &str = "stack/helmfile/files/";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    path: String,
    /// The name that the stack was given, if any.
    name: Option<String>,
    #[serde(flatten)]
    snapshot: Snapshot,
}

impl Stack {
    /// What a bundle holds in place of a stack file, if this stack is a helmfile.
    pub(in crate::stack) fn pack_helmfile(&self) -> Option<Vec<NewFile>> {
        let (helmfile, reading) = self.helmfile.as_ref().zip(self.reading())?;
        if let Some(hook) = self.steps.iter().filter_map(|step| self.extras(step)?.hooks.first()).next() {
            self.observer.warn(format!("{}: a bundle does not hold the programs and files that hooks use", hook.at));
        }
        let mut snapshot = helmfile.snapshot.as_deref().unwrap_or(&reading.snapshot).clone();
        let files = std::mem::take(&mut snapshot.files).into_iter();
        let name = self.options.is_named.then(|| self.name.clone());
        let index = serde_json::json!(Index { format: FORMAT, path: helmfile.path.clone(), name, snapshot });
        let files = files.map(|(key, bytes)| NewFile::from_bytes(format!("{FILES_FOLDER}{key}"), bytes));
        Some(files.chain([NewFile::from_bytes(INDEX_FILE, index.to_string())]).collect())
    }

    /// The helmfile in `bundle`, if it has one.
    pub(in crate::stack) async fn from_bundled_helmfile(bundle: &Bundle) -> Result<Option<Self>> {
        let files = bundle.contents().files();
        if files.iter().all(|file| file.path() != INDEX_FILE) {
            return Ok(None);
        }
        let unreadable = |cause| Error::input(format!("the bundle's {INDEX_FILE} cannot be read: {cause}"));
        let index: serde_json::Value = serde_json::from_slice(&bundle.read(INDEX_FILE).await?).map_err(unreadable)?;
        if index["format"] != FORMAT {
            let message =
                format!("the bundle's helmfile has format {}, but this version reads format {FORMAT}", index["format"]);
            return Err(Error::input(message).with_hint("use a newer deployer"));
        }
        let Index { path, name, mut snapshot, .. } = serde_json::from_value(index).map_err(unreadable)?;
        for file in files {
            if let Some(key) = file.path().strip_prefix(FILES_FOLDER) {
                snapshot.files.insert(key.to_owned(), bundle.read(file.path()).await?);
            }
        }
        let (helmfile, base) =
            (Some(Helmfile { path, snapshot: Some(Arc::new(snapshot)) }), BaseLocation::Bundle(None));
        let stack = Self { helmfile, context: base.default_context(), base, ..Self::new("helmfile") };
        Ok(Some(name.into_iter().fold(stack, Self::named)))
    }
}
