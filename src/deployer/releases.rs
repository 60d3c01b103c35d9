//! Releases that exist, whether we or Helm made them.

use std::time::Duration;

use super::{Deployer, Options};
use crate::error::Result;
use crate::release::{self, Release, ReleaseDetails, Revision};
use crate::report::Report;

/// Names a release, and says how to roll it back, test it or remove it. A plain name converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct ReleaseRef {
    pub(crate) name: String,
    pub(crate) options: Options,
}

impl ReleaseRef {
    /// The release `name` in the context's namespace.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), options: Options::default() }
    }

    /// The namespace that holds its records.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.options.namespace = Some(namespace.into());
        self
    }

    /// Bounds the whole run. The default is 5 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Returns only when the objects are ready, or gone.
    pub fn wait(mut self) -> Self {
        self.options.apply.wait = true;
        self
    }

    /// Writes nothing, and reports what would happen.
    pub fn dry_run(mut self) -> Self {
        self.options.apply.dry_run = true;
        self
    }

    /// A dry run whose report has a diff for each object that would change.
    pub fn diff(mut self) -> Self {
        self.options.apply.diff = true;
        self.dry_run()
    }

    /// Runs no hooks.
    pub fn no_hooks(mut self) -> Self {
        self.options.release.hooks = false;
        self
    }

    /// Takes over existing objects that belong to no release, also those that a hook would replace.
    pub fn adopt(mut self) -> Self {
        self.options.release.adopt = true;
        self
    }

    /// Also deletes what holds data, such as claims, their owners, CRDs and Namespaces. A removal also deletes what
    /// earlier runs have kept.
    pub fn delete_data(mut self) -> Self {
        self.options.apply.delete_data = true;
        self
    }

    /// In a rollback, deletes and creates an object whose immutable field changes, unless it holds data.
    pub fn recreate(mut self) -> Self {
        self.options.apply.recreate = true;
        self
    }

    /// In a rollback, takes over a release that Helm left pending.
    pub fn recover(mut self) -> Self {
        self.options.release.recover = true;
        self
    }

    /// After a rollback, keeps this many revisions; 0 keeps all. The default is 10.
    pub fn history_max(mut self, revisions: usize) -> Self {
        self.options.history_max = Some(revisions);
        self
    }

    fn open(self, deployer: &Deployer) -> Result<Release> {
        deployer.open(&self.name, &self.options)
    }
}

impl From<&str> for ReleaseRef {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for ReleaseRef {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl Deployer {
    /// The newest revision of each release in `namespace`.
    pub async fn list(&self, namespace: &str) -> Result<Vec<Revision>> {
        release::list(
            &self.cluster.with_timeout(None),
            self.storage,
            Some(&self.namespace_or_default(Some(namespace))?),
        )
        .await
    }

    /// The newest revision of each release in the cluster.
    pub async fn list_all(&self) -> Result<Vec<Revision>> {
        release::list(&self.cluster.with_timeout(None), self.storage, None).await
    }

    /// The newest revision in full, and how the cluster differs from it. It writes nothing.
    pub async fn status(&self, release: impl Into<ReleaseRef>) -> Result<ReleaseDetails> {
        let release = release.into().dry_run().open(self)?;
        Box::pin(release.details()).await.map_err(|error| release.run.journal.redact(error))
    }

    /// Every revision that is kept, the oldest first.
    pub async fn history(&self, release: impl Into<ReleaseRef>) -> Result<Vec<Revision>> {
        release.into().open(self)?.revisions().await
    }

    /// Makes a new revision with the content of `revision`, or of the last earlier one that was deployed.
    pub async fn rollback(&self, release: impl Into<ReleaseRef>, revision: Option<u32>) -> Result<Report> {
        let release = release.into().open(self)?;
        release.finish(Box::pin(release.rollback(revision)).await).await
    }

    /// Runs the chart's `test` hooks.
    pub async fn test(&self, release: impl Into<ReleaseRef>) -> Result<Report> {
        let release = release.into().open(self)?;
        release.finish(Box::pin(release.test()).await).await
    }

    /// Deletes the release's objects and records, but keeps what holds data. An absent release is no failure.
    pub async fn remove(&self, release: impl Into<ReleaseRef>) -> Result<Report> {
        let release = release.into().open(self)?;
        release.finish(Box::pin(release.remove()).await).await
    }
}
