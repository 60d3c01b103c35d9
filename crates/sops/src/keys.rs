//! The keys that a run may use, and where they are found.

use std::path::PathBuf;
use std::{env, fmt, fs};

use age::{Identity, IdentityFile};
use deployer_core::error::{Error, Result};
use deployer_core::yaml;

const KEY_VARIABLE: &str = "SOPS_AGE_KEY";
const FILE_VARIABLE: &str = "SOPS_AGE_KEY_FILE";
const COMMAND_VARIABLE: &str = "SOPS_AGE_KEY_CMD";

/// What may be used to decrypt. By default that is the keys of this machine, and its `sops` program.
#[derive(Clone, Default)]
pub struct Keys {
    /// Each is the text of an age key, or of a file of them.
    given: Vec<String>,
    skips_machine: bool,
    skips_sops: bool,
}

/// The age keys that were found.
#[derive(Default)]
pub(crate) struct Identities {
    pub usable: Vec<Box<dyn Identity + Send + Sync>>,
    /// Whether there are keys that only `sops` can use: those of a plugin or a command, or behind a passphrase.
    pub has_some_for_sops: bool,
    /// The usual file of keys, if this machine was searched.
    usual_file: Option<PathBuf>,
    /// Why the file that the environment names could not be read.
    unreadable: Option<Error>,
}

impl Keys {
    /// Adds the text of an age key, or of a file of them.
    pub fn push(&mut self, age_key: String) {
        self.given.push(age_key);
    }

    /// Adds the age keys that `other` was given.
    pub fn extend(&mut self, other: &Self) {
        self.given.extend_from_slice(&other.given);
    }

    /// Says whether the keys of this machine may be used, and whether programs may be run.
    #[must_use]
    pub fn allowing(self, machine: bool, programs: bool) -> Self {
        Self { skips_machine: !machine, skips_sops: !programs, ..self }
    }

    pub(crate) fn may_use_machine(&self) -> bool {
        !self.skips_machine
    }

    /// `sops` finds the keys of this machine by itself, so it needs both permissions.
    pub(crate) fn may_run_sops(&self) -> bool {
        self.may_use_machine() && !self.skips_sops
    }

    pub(crate) fn identities(&self) -> Result<Identities> {
        let mut found = Identities::default();
        self.given.iter().for_each(|text| found.add(text.as_bytes()));
        if found.has_some_for_sops {
            let error = Error::input("an age key that was given is not valid");
            return Err(error.with_hint("give what `age-keygen` prints; the key starts with AGE-SECRET-KEY-"));
        }
        if self.may_use_machine() {
            found.search_machine();
        }
        Ok(found)
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Keys({} given)", self.given.len())
    }
}

impl Identities {
    /// Looks in all the places where `sops` does.
    fn search_machine(&mut self) {
        self.add(env::var(KEY_VARIABLE).unwrap_or_default().as_bytes());
        if let Some(path) = path_in(FILE_VARIABLE) {
            match fs::read(&path) {
                Ok(bytes) => self.add(&bytes),
                Err(why) => self.unreadable = Some(Error::io(&format!("read {FILE_VARIABLE}"), &path, &why)),
            }
        }
        let in_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
        let folder = path_in("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(in_home)));
        let usual_file = folder.unwrap_or_default().join("sops/age/keys.txt");
        if usual_file.is_absolute() {
            self.add(&fs::read(&usual_file).unwrap_or_default());
        }
        self.usual_file = Some(usual_file);
        self.has_some_for_sops |= path_in(COMMAND_VARIABLE).is_some();
    }

    /// Takes the keys one by one, so that one which is for a plugin does not hide the others.
    fn add(&mut self, bytes: &[u8]) {
        let Ok(text) = yaml::decode(bytes, "") else {
            self.has_some_for_sops = true;
            return;
        };
        for word in text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace) {
            match IdentityFile::from_buffer(word.as_bytes()).ok().and_then(|file| file.into_identities().ok()) {
                Some(identities) => self.usable.extend(identities),
                None => self.has_some_for_sops = true,
            }
        }
    }

    /// What to do when none of these keys fits.
    pub fn hint(&self) -> String {
        match (&self.unreadable, &self.usual_file) {
            (Some(error), _) => error.to_string(),
            (None, Some(usual_file)) => {
                let usual_file = usual_file.display();
                format!(
                    "put an age key for it in {usual_file}, in {KEY_VARIABLE}, or in the file that {FILE_VARIABLE} names"
                )
            }
            (None, None) => "this stack may not use the keys of this machine, so give it one with `age_key`".to_owned(),
        }
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
