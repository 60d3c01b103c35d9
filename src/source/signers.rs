//! Who must have signed a chart.

use std::path::{Path, PathBuf};

use super::ChartSource;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::fetch::signature::{CosignKey, KeySource, Keyring};
use crate::fetch::{Digest, fetch_error};

impl ChartSource {
    /// Refuses a chart whose provenance file is missing, or is not signed by a key of the [keyring](Self::keyring), as
    /// `helm install --verify` does. The default keyring is `pubring.gpg` in `$GNUPGHOME` or `~/.gnupg`.
    #[must_use]
    pub fn verify(mut self) -> Self {
        self.trust.checks_provenance = true;
        self
    }

    /// [Verifies](Self::verify) the chart with the OpenPGP keys in this file, which `gpg --export` writes.
    #[must_use]
    pub fn keyring(mut self, path: impl Into<PathBuf>) -> Self {
        self.trust.keyring = Some(KeySource::File(path.into()));
        self.verify()
    }

    /// Works like [`keyring`](Self::keyring), but takes the content of the keyring.
    #[must_use]
    pub fn keyring_bytes(mut self, keyring: impl AsRef<[u8]>) -> Self {
        self.trust.keyring = Some(KeySource::Bytes(keyring.as_ref().into()));
        self.verify()
    }

    /// Refuses the chart unless it is in an OCI registry and has a cosign signature that matches the public key in this
    /// PEM file.
    #[must_use]
    pub fn verify_key(mut self, path: impl Into<PathBuf>) -> Self {
        self.trust.cosign_key = Some(KeySource::File(path.into()));
        self
    }

    /// Works like [`verify_key`](Self::verify_key), but takes the content of the PEM file.
    #[must_use]
    pub fn verify_key_bytes(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.trust.cosign_key = Some(KeySource::Bytes(pem.as_ref().into()));
        self
    }
}

/// The keys as the user has named them.
#[derive(Clone, Debug, Default)]
pub(super) struct Trust {
    checks_provenance: bool,
    keyring: Option<KeySource>,
    cosign_key: Option<KeySource>,
}

/// The same keys, once they have been read.
#[derive(Default)]
pub(super) struct Signers {
    pub keyring: Option<Keyring>,
    pub cosign_key: Option<CosignKey>,
}

impl Trust {
    pub async fn load(&self) -> Result<Signers> {
        let mut signers = Signers::default();
        if self.checks_provenance {
            signers.keyring = Some(Keyring::load(self.keyring.as_ref()).await?);
        }
        if let Some(source) = &self.cosign_key {
            signers.cosign_key = Some(CosignKey::load(source).await?);
        }
        Ok(signers)
    }
}

impl Signers {
    pub fn is_empty(&self) -> bool {
        self.keyring.is_none() && self.cosign_key.is_none()
    }

    /// Fails if a signature is asked for. `what` is a form of chart that cannot have one.
    pub fn refuse(&self, what: &str) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let error = Error::input(format!("you asked for a signature check, but {what} cannot be signed"));
        Err(error.with_hint("name the signed archive, or the chart in its repository or registry"))
    }

    /// Checks a local archive against the provenance file beside it, which has to call it `file_name`.
    pub async fn check_local(&self, path: &Path, file_name: &str, archive: &[u8]) -> Result<()> {
        if self.cosign_key.is_some() {
            return Err(not_in_registry().at(Location::of_path(path)));
        }
        let Some(keyring) = &self.keyring else { return Ok(()) };
        let beside = provenance_path(path);
        let checked = match tokio::fs::read(&beside).await {
            Ok(provenance) => keyring.verify_provenance(&provenance, file_name, Digest::of(archive)),
            Err(why) if why.kind() == std::io::ErrorKind::NotFound => {
                Err(unsigned().with_detail(format!("there is no {}", beside.display())))
            }
            Err(why) => Err(Error::io("read the file", &beside, &why)),
        };
        checked.map_err(|error| error.at(Location::of_path(path)))
    }
}

pub(super) fn provenance_path(archive: &Path) -> PathBuf {
    archive.with_added_extension("prov")
}

pub(super) fn unsigned() -> Error {
    fetch_error("the chart is not signed: it has no provenance file")
}

/// Turns the 404 for a provenance file into what it means.
pub(super) fn unsigned_if_absent(error: Error) -> Error {
    if error.kind() == ErrorKind::NotFound { unsigned().with_detail(error.message()) } else { error }
}

pub(super) fn not_in_registry() -> Error {
    Error::input("only a chart in an OCI registry can have a cosign signature")
        .with_hint("to check a chart's provenance file, use `keyring`")
        .naming(&["keyring"])
}
