//! Gets the dependencies that a chart's folder names and does not hold. Nothing is written into the folder.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::Requirements;
use super::load::read_archive;
use super::remote::Remote;
use crate::chart::{Chart, MissingDependency};
use crate::error::{Error, ErrorKind, Location, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, KnownRepositories, blocking};
use crate::links::LinkBoundary;

const AT_ONCE: usize = 4;
/// Folders that each name the next one twice would otherwise never end.
const MAX_FOLDERS: usize = 1000;
const MAX_DEPTH: usize = 20;

pub(super) async fn load_folder(
    folder: PathBuf,
    requirements: &Requirements,
    options: &FetchOptions,
    observer: &Observer,
) -> Result<Chart> {
    // A chart's author chooses where its dependencies live, so credentials that name no host go to none of them.
    let options = options.clone().only_for(None);
    Resolver { options, observer, known: OnceCell::new(), folders: 0.into() }
        .folder(folder, requirements, Vec::new())
        .await
}

struct Resolver<'a> {
    options: FetchOptions,
    observer: &'a Observer,
    known: OnceCell<KnownRepositories>,
    folders: AtomicUsize,
}

impl Resolver<'_> {
    /// `above` has the folders whose dependency this one is.
    fn folder<'a>(
        &'a self,
        folder: PathBuf,
        requirements: &'a Requirements,
        mut above: Vec<PathBuf>,
    ) -> BoxFuture<'a, Result<Chart>> {
        async move {
            let (path, place) = (folder.clone(), Location::of_path(&folder));
            let chart = blocking(move || Chart::from_path(&path)).await?;
            let mut chart = requirements.check_version(chart).map_err(|error| error.at(place.clone()))?;
            chart.check_lock()?;
            // One with no repository has to be vendored, which rendering reports.
            let missing: Vec<_> =
                chart.missing_dependencies().into_iter().filter(|it| !it.repository.is_empty()).collect();
            if missing.is_empty() {
                return Ok(chart);
            }
            let real = folder.canonicalize().map_err(|why| Error::io("read the folder", &folder, &why))?;
            if above.contains(&real) {
                return Err(Error::input("the chart depends on itself").at(place));
            }
            if self.folders.fetch_add(1, Ordering::Relaxed) >= MAX_FOLDERS || above.len() >= MAX_DEPTH {
                let message = format!("dependencies go past the limit of {MAX_FOLDERS} folders, or {MAX_DEPTH} levels");
                return Err(Error::new(ErrorKind::Limit, message).at(place));
            }
            above.push(real);
            let get = |dependency: MissingDependency| {
                let (folder, above, place) = (&folder, &above, &place);
                async move {
                    let got = self.dependency(&dependency, folder, above).await;
                    got.map_err(|error| error.context(format_args!("dependency {}", dependency.name)).at(place.clone()))
                }
                .boxed()
            };
            let downloads: Vec<_> = missing.into_iter().map(get).collect();
            let found: Vec<Chart> = stream::iter(downloads).buffered(AT_ONCE).try_collect().await?;
            for dependency in found {
                chart.add_dependency(dependency);
            }
            Ok(chart)
        }
        .boxed()
    }

    async fn dependency(&self, dependency: &MissingDependency, folder: &Path, above: &[PathBuf]) -> Result<Chart> {
        let MissingDependency { name, version, repository, locked } = dependency;
        let chart = if let Some(path) = repository.strip_prefix("file://") {
            let (path, requirements) = (folder.join(path), Requirements::of_version(version)?);
            self.options.check_path(&path)?;
            LinkBoundary::around(folder)?.check_path(&path)?;
            if path.is_dir() {
                self.folder(path, &requirements, above.to_vec()).await?
            } else {
                requirements.open(read_archive(&path).await?, path.display().to_string()).await?
            }
        } else {
            let requirements = Requirements::of_version(locked.as_ref().unwrap_or(version))?;
            self.remote(repository, name).await?.load(&requirements).await?.0
        };
        if chart.name() != name {
            return Err(Error::input(format!("the chart in its repository is named {}", chart.name())));
        }
        Ok(chart)
    }

    async fn remote(&self, repository: &str, name: &str) -> Result<Remote> {
        let known = self.known.get_or_try_init(|| KnownRepositories::load(&self.options)).await?;
        let (url, options) = match repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:")) {
            None => (repository.to_owned(), known.at(repository, &self.options)),
            Some(alias) => known.named(alias, &self.options).ok_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("Helm knows no repository named {alias}"))
                    .with_hint("write the repository's URL in Chart.yaml, or name it with `helm repo add`")
            })?,
        };
        Remote::in_repository(&url, name, &options, self.observer)
    }
}
