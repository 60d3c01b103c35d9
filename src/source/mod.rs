//! Where a chart or plain YAML comes from.

mod dependencies;
mod load;
mod manifests;
mod remote;
mod signers;

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use deployer_core::declare;

use crate::chart::{Chart, SchemaFiles};
use crate::error::Result;
use crate::fetch::{Digest, FetchOptions, Wanted};
pub(crate) use manifests::Manifests;
use signers::{Signers, Trust};

declare! {
    /// Where a chart comes from. Nothing is read or downloaded until the chart is used.
    ///
    /// | Text | Means |
    /// |---|---|
    /// | `charts/web`, `web-1.2.0.tgz` | a folder or an archive |
    /// | `https://example.com/web-1.2.0.tgz` | an archive to download |
    /// | `web`, with [`repo`](Self::repo) | a chart in that repository |
    /// | `stable/web` | a chart in a repository that `helm repo add` has named, unless that path exists |
    /// | `oci://registry.example/charts/web`, with `:1.2.0` or `@sha256:…` | a chart in an OCI registry |
    ///
    /// ```
    /// use deployer::{ChartSource, FetchOptions};
    ///
    /// let local = ChartSource::from("charts/web");
    /// let newest = ChartSource::from("web").repo("https://charts.example").version("^1.2");
    /// let kept = ChartSource::from("https://charts.example/web-1.2.0.tgz").save_to("charts/web-1.2.0.tgz");
    /// let private = ChartSource::from("oci://registry.example/charts/web:1.2.0")
    ///     .options(FetchOptions::new().credentials("robot", "s3cret"));
    /// ```
    #[derive(Clone, Debug)]
    pub struct ChartSource for (ChartSource) {
        origin: Origin,
        /// What a path in `origin`'s text is relative to.
        base: PathBuf,
        /// Looks the chart's name up in the repository at `url`.
        repo: Option<Reference> => repo(url: impl Into<String>) = Some(Reference(url.into())),
        /// Uses the newest version that meets `constraint`, such as `1.2.0` or `^1.2`. If you name the chart by its
        /// path or URL, its version has to meet the constraint.
        version: Option<String> => version(constraint: impl Into<String>) = Some(constraint.into()),
        /// Refuses an archive with any other SHA-256 digest, given in hexadecimal.
        sha256: Option<String> => sha256(digest: impl Into<String>) = Some(digest.into()),
        /// Uses the archive at `path` if there is one, and otherwise downloads the chart to there.
        save_to: Option<PathBuf> => save_to(path: impl Into<PathBuf>) = Some(path.into()),
        options: Box<FetchOptions>,
        trust: Box<Trust>,
        bundled_schemas: Option<Arc<SchemaFiles>>,
    }
}

#[derive(Clone)]
enum Origin {
    Path(PathBuf),
    Text(Reference),
    Archive(Bytes),
    /// With the name that it was loaded by.
    Loaded(Arc<Chart>, String),
}

/// Text from the user that may be a URL with a password in it.
#[derive(Clone)]
struct Reference(String);

/// What a chart has to be.
struct Requirements {
    wanted: Wanted,
    sha256: Option<Digest>,
    signers: Arc<Signers>,
}

impl Requirements {
    /// Any chart whose version meets `constraint`.
    fn of_version(constraint: &str) -> Result<Self> {
        Ok(Self { wanted: Wanted::parse(Some(constraint))?, sha256: None, signers: Arc::default() })
    }
}

impl ChartSource {
    fn new(origin: Origin) -> Self {
        let (base, options, trust, bundled_schemas) = Default::default();
        Self { origin, base, repo: None, version: None, sha256: None, save_to: None, options, trust, bundled_schemas }
    }

    /// A packaged chart that is in memory, such as one from `include_bytes!`.
    pub fn from_bytes(archive: impl Into<Cow<'static, [u8]>>) -> Self {
        Self::new(Origin::Archive(match archive.into() {
            Cow::Borrowed(bytes) => Bytes::from_static(bytes),
            Cow::Owned(bytes) => bytes.into(),
        }))
    }

    /// Sets the credentials, certificates and cache for the chart, its dependencies and schemas, and values at a URL.
    #[must_use]
    pub fn options(mut self, options: FetchOptions) -> Self {
        *self.options = options;
        self
    }

    /// Takes the schemas that the chart's own refer to from `schemas`, and downloads none.
    #[cfg(feature = "bundle")]
    pub(crate) fn bundled_schemas(mut self, schemas: SchemaFiles) -> Self {
        self.bundled_schemas = Some(Arc::new(schemas));
        self
    }

    /// Resolves a chart path that was given as text relative to `folder`.
    pub(crate) fn relative_to(mut self, folder: impl Into<PathBuf>) -> Self {
        self.base = folder.into();
        self
    }
}

impl From<String> for ChartSource {
    fn from(text: String) -> Self {
        Self::new(Origin::Text(Reference(text)))
    }
}

impl From<&str> for ChartSource {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for ChartSource {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<PathBuf> for ChartSource {
    fn from(path: PathBuf) -> Self {
        Self::new(Origin::Path(path))
    }
}

impl From<&Path> for ChartSource {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl From<&PathBuf> for ChartSource {
    fn from(path: &PathBuf) -> Self {
        path.clone().into()
    }
}

/// The chart as it was named, without any password.
impl fmt::Display for ChartSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.origin, f)
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{}", path.display()),
            Self::Text(text) => text.fmt(f),
            Self::Archive(_) => f.write_str("embedded chart"),
            Self::Loaded(_, name) => f.write_str(name),
        }
    }
}

impl fmt::Debug for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::fetch::without_secrets(&self.0))
    }
}
