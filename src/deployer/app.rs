//! What YAML, charts and components have in common. The methods that set options come from `spec::Options`.

use std::fmt;
use std::time::Duration;

use super::Deployer;
use crate::error::Result;
use crate::mask::Masker;
use crate::patch::Patch;
use crate::release::{Release, patch_digests};
use crate::sops::Decryptor;
use crate::spec::Options;

/// Something to install, together with its options. Create one as a [`Yaml`](super::Yaml), a
/// [`ChartApp`](super::ChartApp) or a [`ComponentApp`](super::ComponentApp). A function that takes `App<S>` can set the
/// options of all three.
///
/// Setting an option never fails. If an option is not valid, the call that you pass the app to fails before it writes
/// anything.
#[derive(Clone)]
#[must_use]
pub struct App<S> {
    /// The name of the release. Only YAML can be installed without one.
    pub(crate) name: Option<String>,
    pub(crate) source: S,
    pub(crate) patches: Vec<Patch>,
    pub(crate) options: Options,
}

impl<S> App<S> {
    pub(super) fn of(name: Option<String>, source: S) -> Self {
        Self { name, source, patches: Vec::new(), options: Options::default() }
    }

    pub(crate) fn map_source<T>(self, change: impl FnOnce(S) -> T) -> App<T> {
        App { name: self.name, source: change(self.source), patches: self.patches, options: self.options }
    }

    /// Adds a patch layer. Layers are applied in the order in which you add them.
    pub fn patch(mut self, layer: Patch) -> Self {
        self.patches.push(layer);
        self
    }

    /// Returns only when every object is ready, and gives the whole run `timeout`.
    pub fn wait(self, timeout: Duration) -> Self {
        self.wait_until_ready().timeout(timeout)
    }

    /// Adds an age key that decrypts SOPS files. Pass the text `AGE-SECRET-KEY-…`, or the content of a key file.
    /// deployer also tries the keys that it finds on this machine.
    pub fn age_key(mut self, key: impl Into<String>) -> Self {
        self.options.keys.push(key.into());
        self
    }

    /// Returns the decryptor for the app's files. `masker` learns the secrets in those files and in the patch layers.
    pub(crate) fn decryptor(&self, masker: &Masker) -> Decryptor {
        self.patches.iter().for_each(|layer| layer.tell_secrets(masker));
        Decryptor::new(&self.options.keys, masker)
    }

    /// Fails if an option or a patch layer is not valid.
    pub(crate) fn check(&self) -> Result<()> {
        self.options.check()?;
        self.patches.iter().try_for_each(Patch::validate)
    }

    pub(crate) fn release_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The namespace to assume when there is no cluster to ask.
    pub(super) fn offline_namespace(&self) -> &str {
        self.options.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
    }

    pub(super) fn open(&self, deployer: &Deployer) -> Result<Release> {
        self.check()?;
        deployer
            .open(self.release_name(), &Options { patch_digests: patch_digests(&self.patches), ..self.options.clone() })
    }
}

// The source may hold secrets.
impl<S> fmt::Debug for App<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = &self.options.namespace;
        f.debug_struct("App").field("name", &self.name).field("namespace", namespace).finish_non_exhaustive()
    }
}
