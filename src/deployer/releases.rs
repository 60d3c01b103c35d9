//! Lists, inspects, rolls back, tests and removes releases, whether deployer or Helm installed them.
use tracing::{Instrument, info_span};

use super::Deployer;
use crate::error::Result;
use crate::release::{self, Release, ReleaseDetails, Revision, RevisionDetails, RevisionDiff};
use crate::report::Report;
use crate::spec::Options;

/// Names a release, and holds the options for rolling it back, testing it or removing it. A plain name converts into a
/// `ReleaseRef`.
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

    /// Waits until the objects are ready after a rollback, or gone after a removal.
    pub fn wait(mut self) -> Self {
        self.options.wait = true;
        self
    }

    /// Makes [`Deployer::status`] and [`Deployer::revision`] return decrypted values, secret variables and secret
    /// settings unmasked.
    pub fn show_secrets(mut self) -> Self {
        self.options.show_secrets = true;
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
    /// Returns the newest revision of each release in `namespace`.
    pub async fn list(&self, namespace: &str) -> Result<Vec<Revision>> {
        release::list(
            &self.cluster.with_deadline_in(None),
            self.storage,
            Some(&self.namespace_or_default(Some(namespace))?),
        )
        .await
    }

    /// Returns the newest revision of each release in the cluster.
    pub async fn list_all(&self) -> Result<Vec<Revision>> {
        release::list(&self.cluster.with_deadline_in(None), self.storage, None).await
    }

    /// Returns the details of the newest revision, with the objects that are not ready or have drifted. It writes
    /// nothing.
    pub async fn status(&self, release: impl Into<ReleaseRef>) -> Result<ReleaseDetails> {
        let release = release.into().dry_run().open(self)?;
        Box::pin(release.details()).await.map_err(|error| release.run.journal.redact(error))
    }

    /// Returns the details of any revision that is still stored. It does not read the live objects.
    pub async fn revision(&self, release: impl Into<ReleaseRef>, revision: u32) -> Result<RevisionDetails> {
        let release = release.into().open(self)?;
        Box::pin(release.revision_details(revision)).await.map_err(|error| release.run.journal.redact(error))
    }

    /// Compares two revisions. By default `to` is the newest revision, and `from` is the one before `to`.
    pub async fn diff(
        &self,
        release: impl Into<ReleaseRef>,
        from: Option<u32>,
        to: Option<u32>,
    ) -> Result<RevisionDiff> {
        let release = release.into().open(self)?;
        Box::pin(release.diff(from, to)).await.map_err(|error| release.run.journal.redact(error))
    }

    /// Returns every stored revision, oldest first, and says what each one changed.
    pub async fn history(&self, release: impl Into<ReleaseRef>) -> Result<Vec<Revision>> {
        release.into().open(self)?.revisions().await
    }

    /// Makes a new revision with the content of `revision`. With `None`, it goes back to the last revision before the
    /// newest that was deployed.
    pub async fn rollback(&self, release: impl Into<ReleaseRef>, revision: Option<u32>) -> Result<Report> {
        let release = release.into().open(self)?;
        release
            .finish(
                Box::pin(release.rollback(revision)).instrument(info_span!("rollback", release = release.name)).await,
            )
            .await
    }

    /// Runs the chart's `test` hooks.
    pub async fn test(&self, release: impl Into<ReleaseRef>) -> Result<Report> {
        let release = release.into().open(self)?;
        release.finish(Box::pin(release.test()).instrument(info_span!("test", release = release.name)).await).await
    }

    /// Deletes the release's objects and records, but keeps the objects that hold data. Removing a release that does
    /// not exist succeeds. The exception is when neither you nor the context named a namespace, and another namespace
    /// has a release of that name.
    pub async fn remove(&self, release: impl Into<ReleaseRef>) -> Result<Report> {
        let release = release.into().open(self)?;
        release.finish(Box::pin(release.remove()).instrument(info_span!("remove", release = release.name)).await).await
    }
}
