//! Where a bundle is kept.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::event::{Event, Observer};
use crate::fetch::registry::Reference;
use crate::fetch::signature::KeySource;
use crate::fetch::{FetchOptions, Fetcher, without_secrets};

deployer_core::declare! {
    /// The location of a bundle, which is a file or `oci://registry/path[:tag|@digest]`, and the options for reaching
    /// it.
    #[derive(Clone)]
    pub struct BundleLocation for (BundleLocation) {
        name: Name,
        /// Sets the credentials, certificates and cache for the bundle and its images. Credentials that name no host go
        /// to the bundle's registry. If the bundle is a file, they go to the registry that its images are pushed to.
        options: FetchOptions => options(options: FetchOptions) = options,
        /// Calls `observe` with progress and warnings.
        observer: Observer => on_event(observe: impl Fn(&Event) + Send + Sync + 'static) = Observer::new(observe),
        /// Refuses a bundle with any other digest.
        pub(super) digest: Option<String> => digest(digest: impl Into<String>) = Some(digest.into()),
        /// Refuses the bundle unless it is in an OCI registry and has a cosign signature that matches the public key in
        /// this PEM file.
        pub(super) cosign_key: Option<KeySource>
            => verify_key(path: impl Into<PathBuf>) = Some(KeySource::File(path.into())),
    }
}

#[derive(Clone)]
enum Name {
    File(PathBuf),
    Url(String),
}

pub(super) enum Place {
    File(PathBuf),
    Registry(Reference),
}

impl BundleLocation {
    fn new(name: Name) -> Self {
        Self { name, options: FetchOptions::new(), observer: Observer::default(), digest: None, cosign_key: None }
    }

    /// Works like [`verify_key`](Self::verify_key), but takes the content of the PEM file.
    #[must_use]
    pub fn verify_key_bytes(self, pem: impl AsRef<[u8]>) -> Self {
        Self { cosign_key: Some(KeySource::Bytes(pem.as_ref().into())), ..self }
    }

    pub(super) fn place(&self) -> Result<Place> {
        match &self.name {
            Name::File(path) => Ok(Place::File(path.clone())),
            Name::Url(url) => Reference::parse(url).map(Place::Registry),
        }
    }

    pub(crate) fn fetcher(&self) -> Fetcher {
        let options = match &self.name {
            Name::File(_) => self.options.clone(),
            Name::Url(url) => self.options.clone().only_for(Some(url)),
        };
        Fetcher::new(options, &self.observer)
    }
}

impl From<&str> for BundleLocation {
    fn from(text: &str) -> Self {
        Self::new(if text.contains("://") { Name::Url(text.to_owned()) } else { Name::File(text.into()) })
    }
}

impl From<String> for BundleLocation {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<PathBuf> for BundleLocation {
    fn from(path: PathBuf) -> Self {
        Self::new(Name::File(path))
    }
}

impl From<&Path> for BundleLocation {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl fmt::Display for BundleLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Name::File(path) => write!(f, "{}", path.display()),
            Name::Url(url) => f.write_str(&without_secrets(url)),
        }
    }
}

impl fmt::Debug for BundleLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BundleLocation({self})")
    }
}
