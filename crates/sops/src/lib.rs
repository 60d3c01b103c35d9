//! Reads the files that users give, and decrypts those that SOPS has encrypted.
//!
//! Every file of values, settings, variables, objects or patches passes through a [`Decryptor`] on its way to a parser.
//! What is decrypted stays in memory, and the run's masker learns each value of it.
//!
//! Use it through the crate `deployer`. Only what that exports is stable.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod cipher;
mod file;
mod keys;
mod metadata;
mod plaintext;
mod program;
mod shamir;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use deployer_core::error::{Error, Location, Result};
use deployer_core::mask::Masker;
use deployer_core::yaml;
use file::EncryptedFile;
pub use keys::Keys;

/// Turns the bytes of a user's file into text. Clones share what they have decrypted, so a key service is asked once
/// for each file. Its methods block.
#[derive(Clone, Default)]
pub struct Decryptor {
    keys: Keys,
    masker: Masker,
    tolerates_missing_keys: bool,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    /// The plain text for each encrypted one.
    decrypted: BTreeMap<String, String>,
    /// The names of the files that got placeholders, because there was no key for them.
    locked: BTreeSet<String>,
}

/// Whether `bytes` are a file that a [`Decryptor`] would have to decrypt.
pub fn is_encrypted(bytes: &[u8]) -> bool {
    yaml::decode(bytes, "").is_ok_and(|text| !matches!(EncryptedFile::parse(&text, ""), Ok(None)))
}

impl Decryptor {
    pub fn new(keys: &Keys, masker: &Masker) -> Self {
        Self { keys: keys.clone(), masker: masker.clone(), ..Self::default() }
    }

    /// Gives a file that there is no key for a placeholder in place of each encrypted value. It is for work that
    /// installs nothing, such as making a bundle.
    #[must_use]
    pub fn tolerating_missing_keys(self) -> Self {
        Self { tolerates_missing_keys: true, ..self }
    }

    /// The names of the files that have got placeholders.
    pub fn locked_files(&self) -> BTreeSet<String> {
        self.seen().locked.clone()
    }

    /// The masker that learns what is decrypted.
    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// The text of the local file at `path`. In an error, `action` completes "cannot …".
    pub fn read(&self, path: &Path, action: &str) -> Result<String> {
        let bytes = std::fs::read(path).map_err(|error| Error::io(action, path, &error))?;
        self.file_text(&bytes, &path.display().to_string()).map(Cow::into_owned)
    }

    /// The text of a file, for a YAML parser. Each decrypted value stands on the line where its ciphertext stood.
    pub fn file_text<'a>(&self, bytes: &'a [u8], name: &str) -> Result<Cow<'a, str>> {
        let stored = yaml::decode(bytes, name)?;
        let decrypted = self.decrypt(&stored, name)?;
        self.masker.add_plain_input(&stored);
        Ok(decrypted.map_or(stored, Cow::Owned))
    }

    /// As [`file_text`](Self::file_text), for text that a program has handed over. The program may have put secrets
    /// into it, so it does not count as plain input.
    pub fn given_text<'a>(&self, text: &'a str, name: &str) -> Result<Cow<'a, str>> {
        Ok(self.decrypt(text, name)?.map_or(Cow::Borrowed(text), Cow::Owned))
    }

    /// The content of a file that is passed on whole, as for `--set-file`. Unless it is encrypted, no byte changes.
    pub fn file_content<'a>(&self, bytes: &'a [u8], name: &str) -> Result<Cow<'a, [u8]>> {
        let Ok(stored) = yaml::decode(bytes, name) else { return Ok(bytes.into()) };
        let Some(file) = EncryptedFile::parse(&stored, name)? else { return Ok(bytes.into()) };
        let text = self.open(&file)?;
        self.masker.add_plain_input(&stored);
        let content = if file.is_wrapped() { text } else { plaintext::laid_out(&text, name, file.is_json())? };
        Ok(content.into_bytes().into())
    }

    /// The text for a YAML parser, or `None` if `stored` is not encrypted.
    pub fn decrypt(&self, stored: &str, name: &str) -> Result<Option<String>> {
        EncryptedFile::parse(stored, name)?.map(|file| self.open(&file)).transpose()
    }

    fn open(&self, file: &EncryptedFile) -> Result<String> {
        if let Some(text) = self.seen().decrypted.get(file.text) {
            return Ok(text.clone());
        }
        let text = match self.unlock(file)? {
            Ok(text) => text,
            Err(_) if self.tolerates_missing_keys => {
                self.seen().locked.insert(file.name.to_owned());
                return file.unwrapped(file.with_placeholders());
            }
            Err(no_key) => return Err(no_key.at(Location::new(file.name))),
        };
        self.tell_masker(&yaml::documents(&text, file.name)?);
        let text = file.unwrapped(text)?;
        if file.is_wrapped() {
            // What was encrypted as a whole may be YAML too, whose values are then used one by one.
            self.tell_masker(&yaml::documents(&text, file.name).unwrap_or_default());
        }
        self.seen().decrypted.insert(file.text.to_owned(), text.clone());
        Ok(text)
    }

    /// The plain text. The inner error says that there is no key, and the outer one that the file is damaged.
    fn unlock(&self, file: &EncryptedFile) -> Result<Result<String>> {
        let identities = self.keys.identities()?;
        if let Some(data_key) = file.metadata.data_key(&identities) {
            return file.decrypt(&data_key).map(Ok);
        }
        let sops_may_help = file.metadata.has_keys_for_sops() || identities.has_some_for_sops;
        if sops_may_help && self.keys.may_run_sops() {
            return program::decrypt(file);
        }
        let error = Error::input("the file is encrypted with SOPS, and there is no key for it");
        let error = error.with_detail(file.metadata.describe_keys());
        if sops_may_help && self.keys.may_use_machine() {
            let hint = "decrypting it needs the program sops, and this stack may not run programs; if you trust the stack, use `allow_run`";
            return Ok(Err(error.with_hint(hint).naming(&["allow_run"])));
        }
        Ok(Err(error.with_hint(identities.hint())))
    }

    fn tell_masker(&self, documents: &[yaml::Document]) {
        documents.iter().for_each(|document| self.masker.add_decrypted(&document.value));
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
