//! `stack.lock`, which pins the charts and URLs that a stack downloads.
//!
//! This module checks downloads against their pins. It sees only the references of resolved steps, so it works for
//! stack files and helmfiles alike.

mod format;
mod write;

use std::io::ErrorKind::NotFound;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

pub use write::{LockChange, LockReport, LockUpdate};

use super::input::{BaseLocation, ChartReference, join};
use super::{Stack, environment};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Observer;
use crate::fetch::{Digest, FetchOptions, KnownRepositories, fetch_error, is_url};
use crate::source::ChartSource;
use crate::spec::StepSpec;
use format::{LockFile, Pin, Source};

const FILE: &str = "stack.lock";

/// The lock file beside a stack. It is read at the first download, so a stack that has none does not look for it.
#[derive(Clone, Default)]
pub(super) struct Lock(Arc<OnceCell<Option<LockFile>>>);

impl Stack {
    /// Has the stack obey the lock file in the folder, or beside the URL, that its paths start from.
    pub(super) fn obeying_lock(self) -> Self {
        Self { lock: Some(Lock::default()), ..self }
    }

    /// `chart`, held to the version and the digest that the lock has for `reference`.
    pub(super) async fn pinned_chart(
        &self,
        chart: ChartSource,
        reference: &ChartReference,
        options: &FetchOptions,
    ) -> Result<ChartSource> {
        let pin = self.pin_of_chart(reference, options).await?;
        Ok(match pin {
            Some(pin) => pin.version.iter().fold(chart, ChartSource::version).sha256(pin.digest.hex()),
            None => chart,
        })
    }

    pub(super) async fn locked_version(&self, reference: &ChartReference, step: &StepSpec) -> Result<Option<String>> {
        let pin = self.pin_of_chart(reference, &self.fetch_options_for(step)?).await?;
        Ok(pin.and_then(|pin| pin.version.clone()))
    }

    async fn pin_of_chart(&self, reference: &ChartReference, options: &FetchOptions) -> Result<Option<&Pin>> {
        if self.lock.is_none() || !self.is_remote(reference, options).await? {
            return Ok(None);
        }
        Ok(self.pins_of(&Source::of_chart(reference)).await?.first().copied())
    }

    /// Downloads `url`, which the stack calls `name`, and refuses content that the lock does not have.
    pub(super) async fn download(
        &self,
        name: &str,
        url: &str,
        options: &FetchOptions,
        observer: &Observer,
    ) -> Result<Vec<u8>> {
        // What lies beside a stack from a URL is a part of that stack, as the lock is.
        let pins = if is_url(name) { self.pins_of(&Source::of_url(name)).await? } else { Vec::new() };
        let bytes = options.download(url, observer).await?;
        let Some(first) = pins.first() else { return Ok(bytes) };
        let found = Digest::of(&bytes);
        if pins.iter().any(|pin| pin.digest == found) {
            return Ok(bytes);
        }
        Err(fetch_error(format!("{} has changed since {FILE} was written", first.source))
            .with_detail(format!("expected {}\nfound    {found}", first.digest))
            .with_hint("if the new content is wanted, run `deployer stack lock --update`"))
    }

    /// None if there is no lock. There are several for URLs that differ only in their queries.
    async fn pins_of(&self, source: &Source) -> Result<Vec<&Pin>> {
        let Some(lock) = &self.lock else { return Ok(Vec::new()) };
        let Some(file) = lock.0.get_or_try_init(|| Box::pin(self.read_lock())).await? else { return Ok(Vec::new()) };
        let environment = self.environment_name().or(self.options.environment.as_deref());
        let pins = file.pins(self.name_in_lock(), environment.unwrap_or(environment::DEFAULT));
        let pins = Vec::from_iter(pins.iter().filter(|pin| pin.source == *source));
        if pins.is_empty() {
            let place = environment.map(|name| format!(" in the environment `{name}`")).unwrap_or_default();
            return Err(Error::input(format!("{FILE} is out of date: it has no pin for {source}{place}"))
                .with_hint("run `deployer stack lock`, with the variables of this run"));
        }
        Ok(pins)
    }

    async fn read_lock(&self) -> Result<Option<LockFile>> {
        let bytes = match &self.base {
            BaseLocation::Folder(folder) => read_if_there(&folder.join(FILE)).await?,
            BaseLocation::Url(url) => {
                let (url, options) =
                    (url.join(FILE).unwrap_or(url.clone()), self.fetch_options_for(&StepSpec::default())?);
                match options.download(url.as_str(), &self.observer).await {
                    // Object stores deny what they do not have.
                    Err(error)
                        if options.offline || matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Denied) =>
                    {
                        None
                    }
                    bytes => Some(bytes?),
                }
            }
            #[cfg(feature = "bundle")]
            BaseLocation::Bundle(_) => None,
        };
        bytes.map(|bytes| LockFile::parse(&bytes, &self.base.label(FILE))).transpose()
    }

    async fn is_remote(&self, reference: &ChartReference, options: &FetchOptions) -> Result<bool> {
        let ChartReference { chart, repo, folder, .. } = reference;
        if repo.is_some() || is_url(chart) || chart.starts_with("oci://") {
            return Ok(true);
        }
        // `stable/web` is in a repository that Helm knows, unless that path exists.
        let is_absent = self.local_path(&join(folder, chart)).is_ok_and(|path| !path.exists());
        match chart.split_once('/').filter(|_| is_absent) {
            Some((name, _)) => Ok(KnownRepositories::load(options).await?.named(name, options).is_some()),
            None => Ok(false),
        }
    }
}

async fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match tokio::fs::read(path).await {
        Err(cause) if cause.kind() == NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| Error::io("read the lock file", path, &cause)),
    }
}
