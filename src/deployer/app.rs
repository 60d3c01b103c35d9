//! The options that YAML, charts and components have in common.

use std::fmt;
use std::time::Duration;

use super::{Deployer, Options};
use crate::apply::{IgnoredField, Validation};
use crate::error::{Error, Result};
use crate::patch::Patch;
use crate::readiness::{OutputField, WaitFor};
use crate::release::{Mode, Release};

/// Something to ensure, and how. Make one as a [`Yaml`](super::Yaml), a [`ChartApp`](super::ChartApp) or a
/// [`ComponentApp`](super::ComponentApp); a function that takes `App<S>` can set the options of all three.
///
/// A mistake in an option is reported by the call that the app is given to, before any write.
#[derive(Clone)]
#[must_use]
pub struct App<S> {
    /// The release's. Only YAML can do without.
    pub(crate) name: Option<String>,
    pub(crate) source: S,
    pub(crate) patches: Vec<Patch>,
    pub(crate) options: Options,
    mistake: Option<Error>,
}

impl<S> App<S> {
    pub(super) fn of(name: Option<String>, source: S) -> Self {
        Self { name, source, patches: Vec::new(), options: Options::default(), mistake: None }
    }

    /// The namespace of the release, and of the objects that name none. The default is the context's.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        self.with(|options| options.namespace = Some(namespace.into()))
    }

    /// Creates the namespace if it is missing.
    pub fn create_namespace(self) -> Self {
        self.with(|options| options.release.create_namespace = true)
    }

    /// Adds a patch layer, over those added before.
    pub fn patch(mut self, layer: Patch) -> Self {
        self.patches.push(layer);
        self
    }

    /// Bounds the whole run, with its retries, hooks and waiting. The default is 5 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|options| options.timeout = Some(timeout))
    }

    /// Returns only when every object is ready, and gives the whole run `timeout`.
    pub fn wait(self, timeout: Duration) -> Self {
        self.wait_until_ready().timeout(timeout)
    }

    /// As [`wait`](Self::wait), leaving the timeout as it is.
    pub fn wait_until_ready(self) -> Self {
        self.with(|options| options.apply.wait = true)
    }

    /// Waits for one object to meet `criterion`, in place of the built-in rule for its kind.
    pub fn wait_for(self, criterion: WaitFor) -> Self {
        self.with(|options| options.apply.readiness.wait_for.push(criterion))
    }

    /// Waits for one object, and puts a field of it among the report's `outputs`.
    pub fn output_field(self, output: OutputField) -> Self {
        self.with(|options| options.apply.readiness.outputs.push(output))
    }

    /// Asks for a reconcile of the objects that another controller fulfils, even of those that have not changed.
    pub fn reconcile(self) -> Self {
        self.with(|options| options.apply.reconcile = true)
    }

    /// Says that `Kind` or `Kind.group` follows the contract of Gardener's extension resources.
    pub fn contract_kind(self, kind: impl Into<String>) -> Self {
        self.with(|options| options.apply.readiness.contract_kinds.push(kind.into()))
    }

    /// Writes nothing, and reports what would happen, as validated by the server.
    pub fn dry_run(self) -> Self {
        self.with(|options| options.apply.dry_run = true)
    }

    /// A dry run whose report has a diff for each object that would change.
    pub fn diff(self) -> Self {
        self.dry_run().with(|options| options.apply.diff = true)
    }

    /// Says what a field is that the object's schema does not have. By default it is an error.
    pub fn validation(self, validation: Validation) -> Self {
        self.with(|options| options.apply.validation = validation)
    }

    /// Leaves a field to others once its object exists. It is written as `KIND:PATH` or `KIND/NAME:PATH`, as in
    /// `Deployment:spec.replicas`.
    pub fn ignore_field(self, field: impl AsRef<str>) -> Self {
        match IgnoredField::parse(field.as_ref()) {
            Ok(field) => self.with(|options| options.apply.ignored.push(field)),
            Err(error) => self.mistaken(error),
        }
    }

    /// Deletes and creates an object whose immutable field changed, unless it holds data.
    pub fn recreate(self) -> Self {
        self.with(|options| options.apply.recreate = true)
    }

    /// Lets pruning delete what holds data, such as claims, their owners, CRDs and Namespaces.
    pub fn delete_data(self) -> Self {
        self.with(|options| options.apply.delete_data = true)
    }

    /// Takes over objects that exist and belong to no release.
    pub fn adopt(self) -> Self {
        self.with(|options| options.release.adopt = true)
    }

    /// Takes over a release that Helm left pending.
    pub fn recover(self) -> Self {
        self.with(|options| options.release.recover = true)
    }

    /// Runs no hooks.
    pub fn no_hooks(self) -> Self {
        self.with(|options| options.release.hooks = false)
    }

    /// Waits until ready, and after a failure goes back to the last deployed revision, or removes a first install.
    pub fn rollback_on_failure(self) -> Self {
        self.wait_until_ready().with(|options| options.release.rollback_on_failure = true)
    }

    /// Keeps this many revisions; 0 keeps all. The default is 10.
    pub fn history_max(self, revisions: usize) -> Self {
        self.with(|options| options.history_max = Some(revisions))
    }

    /// Makes a revision, and runs the upgrade hooks, although nothing changed.
    pub fn new_revision(self) -> Self {
        self.mode(Mode::NewRevision)
    }

    /// Leaves a deployed release alone, whatever the inputs, which are then not even read. A failed or pending one
    /// is an error.
    pub fn install_only(self) -> Self {
        self.mode(Mode::InstallOnly)
    }

    /// Removes the release and installs it anew, once the new inputs have rendered. Secrets and data stay.
    pub fn reinstall(self) -> Self {
        self.mode(Mode::Reinstall)
    }

    fn mode(self, mode: Mode) -> Self {
        if ![Mode::UpgradeIfChanged, mode].contains(&self.options.release.mode) {
            return self.mistaken(Error::input("a new revision, install-only and a reinstall exclude each other"));
        }
        self.with(|options| options.release.mode = mode)
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    pub(super) fn mistaken(mut self, error: Error) -> Self {
        self.mistake.get_or_insert(error);
        self
    }

    /// Fails if an option or a patch layer is not valid.
    pub(crate) fn check(&self) -> Result<()> {
        self.mistake.clone().map_or(Ok(()), Err)?;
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
        deployer.open(self.release_name(), &self.options)
    }
}

// The source may hold secrets.
impl<S> fmt::Debug for App<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = &self.options.namespace;
        f.debug_struct("App").field("name", &self.name).field("namespace", namespace).finish_non_exhaustive()
    }
}
