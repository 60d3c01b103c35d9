//! Downloads what a render turns out to need: values at a URL, and the schemas that a chart's own refers to.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::runtime::Handle;

use deployer_core::error::{Error, Result};
use deployer_core::event::Observer;
use deployer_fetch::{Digest, FetchOptions, block_on, without_secrets};

/// The text of schemas, each under the `schema_key` of its URL.
pub type SchemaFiles = BTreeMap<String, Vec<u8>>;

/// Its methods block, so they are for the threads that render. The default one downloads nothing.
#[derive(Clone, Default)]
pub struct Downloader {
    options: FetchOptions,
    observer: Observer,
    runtime: Option<Handle>,
    /// Set for a chart from a bundle, whose site may have no network.
    bundled_schemas: Option<Arc<SchemaFiles>>,
}

impl Downloader {
    /// Credentials that name no host are for the chart's own, and go to none of these downloads.
    pub fn new(options: &FetchOptions, observer: &Observer, bundled_schemas: Option<Arc<SchemaFiles>>) -> Self {
        let (options, observer) = (options.clone().only_for(None), observer.clone());
        Self { options, observer, runtime: Handle::try_current().ok(), bundled_schemas }
    }

    pub(super) fn file(&self, url: &str) -> Result<Vec<u8>> {
        self.download(&self.options, url)
    }

    /// `None` if the chart is from a bundle that lacks the schema.
    pub(super) fn schema(&self, url: &str) -> Result<Option<Vec<u8>>> {
        if let Some(bundled) = &self.bundled_schemas {
            return Ok(bundled.get(&schema_key(url)).cloned());
        }
        match self.file(url) {
            // A chart that is pinned and cached needs no network, and its schema must not change that.
            Err(error) if error.is_retryable() && !self.options.refresh => {
                let cached = self.download(&self.options.clone().offline(), url).map_err(|_| error.clone())?;
                self.observer.warn(format!("{}; using the copy in the cache", error.message()));
                Ok(Some(cached))
            }
            outcome => outcome.map(Some),
        }
    }

    fn download(&self, options: &FetchOptions, url: &str) -> Result<Vec<u8>> {
        let runtime = self
            .runtime
            .as_ref()
            .ok_or_else(|| Error::input(format!("{} cannot be downloaded here", without_secrets(url))))?;
        block_on(runtime, options.download(url, &self.observer))
    }
}

/// A name that shows nothing of the URL, which may hold a token.
pub(super) fn schema_key(url: &str) -> String {
    format!("{}.json", Digest::of(url.as_bytes()).hex())
}
