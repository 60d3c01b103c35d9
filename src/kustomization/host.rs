//! What a build gets of this machine and of the network.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::ErrorKind as IoKind;
use std::path::{Path, PathBuf};

use deployer_kustomize::{ChartLocation, Entry, Host, Release, Repository};
use futures::FutureExt;
use tokio::runtime::Handle;

use super::git::Checkout;
use crate::chart::Chart;
use crate::deployer::{ChartApp, TemplateOptions};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, Fetcher, MAX_FILE_SIZE, block_on};
use crate::files::read_bounded;
use crate::source::ChartSource;
use crate::spec::Context;

pub(super) struct Machine {
    pub options: FetchOptions,
    pub context: Context,
    pub observer: Observer,
    pub runtime: Handle,
    pub checkouts: RefCell<HashMap<Repository, Checkout>>,
}

impl Host for Machine {
    fn find(&self, path: &Path) -> Result<Option<Entry>> {
        self.options.check_path(path)?;
        // Most paths that are asked about are absent, which this finds out with a single call.
        match path.metadata().and_then(|found| Ok(Entry { is_folder: found.is_dir(), path: path.canonicalize()? })) {
            Err(cause) if matches!(cause.kind(), IoKind::NotFound | IoKind::NotADirectory) => Ok(None),
            found => found.map(Some).map_err(|cause| Error::io("read it", path, &cause)),
        }
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.options.check_path(path)?;
        read_bounded(std::fs::File::open(path), path, MAX_FILE_SIZE)
    }

    fn download(&self, url: &str) -> Result<Vec<u8>> {
        block_on(&self.runtime, self.options.download(url, &self.observer).boxed())
    }

    fn check_out(&self, repository: &Repository) -> Result<PathBuf> {
        if !self.context.commands && !self.options.is_confined() {
            let error = Error::input(format!("getting {repository} runs git, and the stack may not run commands"));
            return Err(error.with_hint("read the stack, and if you trust it use `allow_run`").naming(&["allow_run"]));
        } else if repository.is_local() && !self.context.files {
            return Err(Error::input(format!("a stack that may not use local files cannot name {repository}")));
        }
        if let Some(checkout) = self.checkouts.borrow().get(repository) {
            return Ok(checkout.path.clone());
        }
        let fetcher = Fetcher::new(self.options.clone(), &self.observer);
        let checkout = block_on(&self.runtime, Checkout::of(repository, &fetcher).boxed())?;
        let path = checkout.path.clone();
        self.checkouts.borrow_mut().insert(repository.clone(), checkout);
        Ok(path)
    }

    fn load_chart(&self, location: ChartLocation<'_>) -> Result<Box<dyn deployer_kustomize::Chart + '_>> {
        let source = match location {
            ChartLocation::Folder(folder) => ChartSource::from(folder),
            ChartLocation::Repository { url, name, version } => {
                let source = match url.starts_with("oci://") {
                    true => ChartSource::from(format!("{}/{name}", url.trim_end_matches('/'))),
                    false => ChartSource::from(name).repo(url),
                };
                version.into_iter().fold(source, ChartSource::version)
            }
        };
        let loading = async {
            let source = source.options(self.options.clone()).preloaded(&self.observer).await?;
            Ok((source.load(&self.observer).await?, source))
        };
        let (chart, source) = block_on(&self.runtime, Box::pin(loading))?;
        Ok(Box::new(LoadedChart { machine: self, chart, source }))
    }

    fn warn(&self, message: String) {
        self.observer.warn(message);
    }
}

struct LoadedChart<'a> {
    machine: &'a Machine,
    chart: Chart,
    /// Holds the same chart.
    source: ChartSource,
}

impl deployer_kustomize::Chart for LoadedChart<'_> {
    fn file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.chart.read_file(name)?.map(Vec::from))
    }

    fn render(&self, release: Release<'_>) -> Result<String> {
        let app = ChartApp::new(release.name, self.source.clone()).namespace(release.namespace);
        let app = release.values.iter().fold(app, ChartApp::values);
        let mut options = TemplateOptions::reporting_to(&self.machine.observer);
        options = release.kube_version.into_iter().fold(options, TemplateOptions::kube_version);
        options = release.api_versions.iter().fold(options, TemplateOptions::api_version);
        let switches = [
            (release.include_crds, TemplateOptions::include_crds as fn(_) -> _),
            (release.skip_hooks, TemplateOptions::no_hooks),
            (release.skip_tests, TemplateOptions::skip_tests),
        ];
        options = switches.into_iter().filter(|(is_on, _)| *is_on).fold(options, |options, (_, set)| set(options));
        block_on(&self.machine.runtime, Box::pin(app.template(options)))
    }
}
