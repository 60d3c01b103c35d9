//! Releases that exist, whether we or Helm made them.
use tracing::{Instrument, info_span};

use super::Deployer;
use crate::error::Result;
use crate::release::{self, Release, ReleaseDetails, Revision, RevisionDetails, RevisionDiff};
use crate::report::Report;
use crate::spec::Options;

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

    /// Returns only when the objects are ready, or gone.
    pub fn wait(mut self) -> Self {
        self.options.wait = true;
        self
    }

    /// Has [`Deployer::status`] and [`Deployer::revision`] give decrypted values, secret variables and secret settings
    /// as they are.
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

    /// The newest revision in full, with the objects that are not ready or have drifted. It writes nothing.
    pub async fn status(&self, release: impl Into<ReleaseRef>) -> Result<ReleaseDetails> {
        let release = release.into().dry_run().open(self)?;
        Box::pin(release.details()).await.map_err(|error| release.run.journal.redact(error))
    }

    /// Any revision that is kept, in full. The release's objects are not looked at.
    pub async fn revision(&self, release: impl Into<ReleaseRef>, revision: u32) -> Result<RevisionDetails> {
        let release = release.into().open(self)?;
        Box::pin(release.revision_details(revision)).await.map_err(|error| release.run.journal.redact(error))
    }

    /// How two revisions differ. By default `to` is the newest, and `from` is the one before `to`.
    pub async fn diff(
        &self,
        release: impl Into<ReleaseRef>,
        from: Option<u32>,
        to: Option<u32>,
    ) -> Result<RevisionDiff> {
        let release = release.into().open(self)?;
        Box::pin(release.diff(from, to)).await.map_err(|error| release.run.journal.redact(error))
    }

    /// Every revision that is kept, the oldest first, each with what it changed.
    pub async fn history(&self, release: impl Into<ReleaseRef>) -> Result<Vec<Revision>> {
        release.into().open(self)?.revisions().await
    }

    /// Makes a new revision with the content of `revision`, or of the last earlier one that was deployed.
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

    /// Deletes the release's objects and records, but keeps what holds data. An absent release is no failure,
    /// unless neither the call nor the context names a namespace, and another namespace has a release of that name.
    pub async fn remove(&self, release: impl Into<ReleaseRef>) -> Result<Report> {
        let release = release.into().open(self)?;
        release.finish(Box::pin(release.remove()).instrument(info_span!("remove", release = release.name)).await).await
    }
}
