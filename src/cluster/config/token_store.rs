//! Reads and writes a user's OIDC tokens in the kubeconfig file that they came from.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use kube::config::AuthProviderConfig;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::oidc::{ID_TOKEN, REFRESH_TOKEN, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::yaml;

/// Where a provider's settings were read. It travels with them, through kube's merging and its `Config`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    pub file: PathBuf,
    pub user: String,
}

impl Origin {
    const KEY: &str = "deployer-origin";

    pub fn attach_to(self, provider: &mut AuthProviderConfig) {
        provider.other.insert(Self::KEY.into(), serde_json::to_value(self).unwrap_or_default());
    }

    pub fn of(provider: &AuthProviderConfig) -> Option<Self> {
        Self::deserialize(provider.other.get(Self::KEY)?).ok()
    }

    /// Removes any origin that the text of a kubeconfig sets itself, because it could name another file.
    pub fn detach_from(provider: &mut AuthProviderConfig) {
        provider.other.remove(Self::KEY);
    }
}

/// A kubeconfig file, locked so that two runs do not spend the same refresh token.
pub(super) struct TokenStore {
    pub settings: Settings,
    pub is_writable: bool,
    origin: Origin,
    file: File,
    document: Value,
}

impl TokenStore {
    /// `None` if the file no longer has the user, or never was a file that can be read again.
    pub fn lock(origin: &Origin) -> Option<Self> {
        let path = Some(&origin.file).filter(|path| path.is_file())?;
        let writable = File::options().read(true).write(true).open(path);
        let is_writable = writable.is_ok();
        let mut file = writable.or_else(|_| File::open(path)).ok()?;
        // Some file systems have no locks.
        file.lock().ok();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let documents = yaml::documents(&yaml::decode(&bytes, "").ok()?, "").ok()?;
        let mut document = documents.into_iter().map(|document| document.value).find(|value| !value.is_null())?;
        let settings = Settings::deserialize(&*settings_in(&mut document, &origin.user)?).ok()?;
        Some(Self { settings, is_writable, origin: origin.clone(), file, document })
    }

    /// Writes in place, as kubectl does. That keeps the file's owner and mode, and works through a link or a mount.
    pub fn save(mut self, settings: &Settings) -> Result<()> {
        if let Some(stored) = settings_in(&mut self.document, &self.origin.user) {
            for (key, token) in [ID_TOKEN, REFRESH_TOKEN].iter().filter_map(|key| settings.get_key_value(*key)) {
                stored[key] = token.as_str().into();
            }
        }
        let text = yaml::to_string(&self.document);
        let written = match self.is_writable {
            true => self.file.write_all_at(text.as_bytes(), 0).and_then(|()| self.file.set_len(text.len() as u64)),
            false => Err(std::io::ErrorKind::PermissionDenied.into()),
        };
        written.map_err(|cause| {
            Error::io("save the new refresh token", &self.origin.file, &cause).with_kind(ErrorKind::Config)
        })
    }
}

fn settings_in<'a>(document: &'a mut Value, user: &str) -> Option<&'a mut Value> {
    let mut users = document.get_mut("users")?.as_array_mut()?.iter_mut();
    let entry = users.find(|entry| entry["name"].as_str().unwrap_or_default() == user)?;
    entry.pointer_mut("/user/auth-provider/config").filter(|settings| settings.is_object())
}
