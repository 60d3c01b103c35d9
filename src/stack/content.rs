//! The one place where what a stack file names becomes content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

use super::Stack;
use crate::component::Component;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, blocking, is_url, without_secrets};
use crate::manifest::{self, Object};
use crate::source::ChartSource;

/// Something that a stack file names, as it is written there once its variables are filled in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reference {
    /// Values, settings or patches.
    File(String),
    /// A file, folder or URL of objects.
    Manifests(String),
    Chart(ChartReference),
    Component(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChartReference {
    pub chart: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub sha256: Option<String>,
    pub save_to: Option<String>,
}

/// What the [`Reference`] of the same position stands for.
#[derive(Clone)]
pub(super) enum Content {
    File(Vec<u8>),
    Manifests(Vec<Object>),
    Chart(ChartSource),
    Component(Component),
}

pub(super) type Contents = BTreeMap<Reference, Content>;

/// Where a stack came from, which is what its paths are relative to.
#[derive(Clone)]
pub(super) enum Home {
    Folder(PathBuf),
    Url(Url),
    /// With the folder that the files of its commands are unpacked to, if it has any.
    #[cfg(feature = "bundle")]
    Bundle(Option<std::sync::Arc<crate::watchdog::PrivateFolder>>),
}

enum Place {
    Path(PathBuf),
    Url(String),
}

#[cfg(feature = "bundle")]
impl Reference {
    pub fn name(&self) -> &str {
        match self {
            Self::File(name) | Self::Manifests(name) | Self::Component(name) => name,
            Self::Chart(chart) => &chart.chart,
        }
    }
}

impl Home {
    /// Whether the person who runs the stack can be taken to have read it.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Folder(_))
    }

    /// Where its commands run.
    pub fn folder(&self) -> &Path {
        match self {
            Self::Folder(folder) if folder != Path::new("") => folder,
            #[cfg(feature = "bundle")]
            Self::Bundle(Some(folder)) => folder.path(),
            _ => Path::new("."),
        }
    }

    /// A stack from a URL can name only URLs, so it cannot send a local file to a cluster.
    fn locate(&self, name: &str) -> Result<Place> {
        match self {
            _ if is_url(name) => Ok(Place::Url(name.to_owned())),
            Self::Folder(folder) => Ok(Place::Path(folder.join(name))),
            Self::Url(url) => match url.join(name) {
                Ok(url) if ["https", "http", "oci"].contains(&url.scheme()) => Ok(Place::Url(url.into())),
                _ => Err(Error::input(format!("a stack from a URL cannot name `{}`", without_secrets(name)))),
            },
            #[cfg(feature = "bundle")]
            Self::Bundle(_) => Ok(Place::Path(name.into())),
        }
    }

    /// What messages call the file `name`.
    pub fn label(&self, name: &str) -> String {
        match self.locate(name) {
            Ok(Place::Path(path)) => path.display().to_string(),
            Ok(Place::Url(url)) => without_secrets(&url).to_string(),
            Err(_) => name.to_owned(),
        }
    }
}

impl Stack {
    /// Reads or downloads what `reference` names. A chart is only located.
    pub(super) async fn fetch(
        &self,
        reference: &Reference,
        options: FetchOptions,
        observer: &Observer,
    ) -> Result<Content> {
        #[cfg(feature = "bundle")]
        match (self.unpack(reference).await?, &self.home) {
            (Some(content), _) => return Ok(content),
            (None, Home::Bundle(_)) => {
                return Err(Error::input(format!("the bundle does not hold {}", without_secrets(reference.name())))
                    .with_hint("a bundle holds what the stack named with the variables that it was made with"));
            }
            (None, _) => {}
        }
        Ok(match reference {
            Reference::File(name) => Content::File(match self.home.locate(name)? {
                Place::Url(url) => options.download(&url, observer).await?,
                Place::Path(path) => {
                    tokio::fs::read(&path).await.map_err(|error| Error::io("read the file", &path, &error))?
                }
            }),
            Reference::Manifests(name) => Content::Manifests(match self.home.locate(name)? {
                Place::Path(path) => blocking(move || manifest::load(&path)).await?,
                Place::Url(url) => {
                    let bytes = options.download(&url, observer).await?;
                    blocking(move || manifest::read(&bytes, &without_secrets(&url))).await?
                }
            }),
            Reference::Component(name) => Content::Component(match self.home.locate(name)? {
                _ if Component::is_built_in_name(name) => Component::built_in(name),
                Place::Path(path) => Component::from_path(path),
                Place::Url(url) => Component::from_bytes(options.download(&url, observer).await?),
            }),
            Reference::Chart(chart) => Content::Chart(self.chart_source(chart)?.options(options)),
        })
    }

    fn chart_source(&self, reference: &ChartReference) -> Result<ChartSource> {
        let ChartReference { chart, repo, version, sha256, save_to } = reference;
        let mut source = match (repo, self.home.locate(chart)?) {
            (Some(repo), _) => ChartSource::from(chart).repo(repo),
            _ if chart.starts_with("oci://") => chart.into(),
            (None, Place::Url(url)) => url.into(),
            (None, Place::Path(_)) => ChartSource::from(chart).relative_to(self.home.folder()),
        };
        source = version.iter().fold(source, ChartSource::version);
        source = sha256.iter().fold(source, ChartSource::sha256);
        match (save_to, &self.home) {
            (None, _) => Ok(source),
            (Some(path), Home::Folder(folder)) => Ok(source.save_to(folder.join(path))),
            (Some(_), _) => Err(Error::input("a stack from a URL cannot use `saveTo`")),
        }
    }
}
