//! Works out what a source names, and loads it.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::remote::Remote;
use super::signers::provenance_path;
use super::{ChartSource, Origin, Requirements, dependencies};
use crate::chart::{Chart, Downloader};
use crate::error::{Error, ErrorKind, Location, Result, nearest};
use crate::event::Observer;
use crate::fetch::registry::Reference;
use crate::fetch::{self, Digest, KnownRepositories, MAX_FILE_SIZE, Wanted, blocking, fetch_error, without_secrets};

enum Located {
    Loaded(Arc<Chart>),
    Memory(Bytes),
    Path(PathBuf),
    Remote(Box<Remote>),
}

impl ChartSource {
    /// The chart, with the dependencies that a folder lacks.
    pub(crate) async fn load(&self, observer: &Observer) -> Result<Chart> {
        let mut chart = self.load_for_one_use(observer).await?;
        blocking(move || chart.hold().map(|()| chart)).await
    }

    /// As [`load`](Self::load), but a folder's templates and larger files stay on disk.
    pub(crate) async fn load_for_one_use(&self, observer: &Observer) -> Result<Chart> {
        let mut chart = self.read(observer).await?;
        chart.downloader = self.downloader(observer);
        Ok(chart)
    }

    /// What gets the chart's remote schemas, and values at a URL.
    pub(crate) fn downloader(&self, observer: &Observer) -> Downloader {
        match &self.origin {
            Origin::Loaded(chart, _) => chart.downloader.clone(),
            _ => Downloader::new(&self.options, observer, self.bundled_schemas.clone()),
        }
    }

    async fn read(&self, observer: &Observer) -> Result<Chart> {
        let sha256 = self.sha256.as_deref().map(|digest| Digest::parse(digest.trim())).transpose()?;
        let signers = Arc::new(self.trust.load().await?);
        let requirements = Requirements { wanted: Wanted::parse(self.version.as_deref())?, sha256, signers };
        match (self.locate(observer).await?, &self.save_to) {
            (Located::Remote(remote), Some(path)) => Box::pin(load_saved(&remote, path, &requirements)).await,
            (Located::Remote(remote), None) => Ok(remote.load(&requirements).await?.0),
            (_, Some(_)) => Err(Error::input(format!("only a download can be saved, and {self} is not one"))),
            (Located::Loaded(chart), None) => Ok(Chart::clone(&chart)),
            (Located::Memory(archive), None) => {
                requirements.signers.refuse("an archive in memory")?;
                requirements.open(archive, self.to_string()).await
            }
            (Located::Path(path), None) if path.is_dir() => {
                if requirements.sha256.is_some() {
                    let error = Error::input("only an archive has a SHA-256 digest, and this is a folder");
                    return Err(error.at(Location::of_path(&path)));
                }
                requirements.signers.refuse("a folder").map_err(|error| error.at(Location::of_path(&path)))?;
                dependencies::load_folder(path, &requirements, &self.options, observer).await
            }
            (Located::Path(path), None) => {
                let archive = read_archive(&path).await?;
                let file_name = path.file_name().unwrap_or_default().to_string_lossy();
                requirements.signers.check_local(&path, &file_name, &archive).await?;
                requirements.open(archive, path.display().to_string()).await
            }
        }
    }

    /// Loads the chart now, and gives a source that holds it.
    pub(crate) async fn preloaded(self, observer: &Observer) -> Result<Self> {
        Ok(Self::new(Origin::Loaded(Arc::new(self.load(observer).await?), self.to_string())))
    }

    async fn locate(&self, observer: &Observer) -> Result<Located> {
        let remote = match (&self.origin, &self.repo) {
            (Origin::Text(name), Some(repository)) if !name.0.contains("://") => {
                let options = KnownRepositories::load(&self.options).await?.at(&repository.0, &self.options);
                Remote::in_repository(&repository.0, &name.0, &options, observer)
            }
            (_, Some(_)) => {
                return Err(Error::input(format!("with a repository, give the name of the chart instead of {self}")));
            }
            (Origin::Archive(archive), None) => return Ok(Located::Memory(archive.clone())),
            (Origin::Loaded(chart, _), None) => return Ok(Located::Loaded(chart.clone())),
            (Origin::Path(path), None) => return self.options.check_path(path).map(|()| Located::Path(path.clone())),
            (Origin::Text(text), None) => match text.0.as_str() {
                url if url.starts_with(Reference::SCHEME) => Remote::at(url, &self.options, observer),
                url if fetch::is_url(url) => {
                    Remote::at(url, &KnownRepositories::load(&self.options).await?.at(url, &self.options), observer)
                }
                text => match self.local_path(text)? {
                    absent if matches!(absent.try_exists(), Ok(false)) => {
                        self.in_known_repository(text, absent, observer).await
                    }
                    // A path that cannot be looked at gets its error from being read.
                    path => return Ok(Located::Path(path)),
                },
            },
        };
        Ok(Located::Remote(Box::new(remote?)))
    }

    fn local_path(&self, text: &str) -> Result<PathBuf> {
        let path = self.base.join(text.strip_prefix("file://").unwrap_or(text));
        self.options.check_path(&path).map(|()| path)
    }

    async fn in_known_repository(&self, text: &str, absent: PathBuf, observer: &Observer) -> Result<Remote> {
        if text.contains("://") && !text.starts_with("file://") {
            let error = Error::input(format!("a chart cannot be fetched from {}", without_secrets(text)));
            return Err(error.with_hint("the schemes are https://, http:// and oci://"));
        }
        if text.split_once('@').is_some_and(|(login, _)| login.contains(':') && !login.contains('/')) {
            return Err(Error::input(
                "the chart's address has a password, but does not start with https://, http:// or oci://",
            ));
        }
        let missing = Error::new(ErrorKind::NotFound, "there is no such chart").at(Location::of_path(&absent));
        let is_name = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".tgz");
        match text.split('/').collect::<Vec<_>>()[..] {
            [name] if is_name(name) => {
                Err(missing.with_hint("for a chart in a repository, give its URL with `repo`").naming(&["repo"]))
            }
            [repository, name] if is_name(repository) && is_name(name) => {
                let known = KnownRepositories::load(&self.options).await?;
                if let Some((url, options)) = known.named(repository, &self.options) {
                    return Remote::in_repository(&url, name, &options, observer);
                }
                let other = nearest(repository, known.names()).map(|other| format!("; did you mean {other}/{name}?"));
                let hint = format!("Helm knows no repository named {repository} either{}", other.unwrap_or_default());
                Err(missing.with_hint(hint))
            }
            [host, _, _, ..] if is_name(host) && host.contains(['.', ':']) && !text.contains("://") => {
                Err(missing.with_hint("for a chart in a registry, put oci:// before its name"))
            }
            _ => Err(missing),
        }
    }
}

async fn load_saved(remote: &Remote, path: &Path, requirements: &Requirements) -> Result<Chart> {
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        let error =
            Error::input("this path is a folder, and the chart has to be saved as a file").at(Location::of_path(path));
        return Err(error.with_hint("add a file name that ends in .tgz"));
    }
    if path.exists() {
        let archive = Bytes::from(read_archive(path).await?);
        let checked = async {
            let digest = Digest::of(&archive);
            let chart = requirements.open(archive.clone(), path.display().to_string()).await?;
            remote.check_copy(&chart, digest).await?;
            let signers = requirements.signers.clone();
            if signers.cosign_key.is_none() && provenance_path(path).exists() {
                signers.check_local(path, &remote.file_name(&chart), &archive).await?;
            } else if !signers.is_empty() {
                // The signature is in the cache or on the server.
                remote
                    .load(&Requirements { sha256: Some(digest), signers, ..Requirements::of_version(chart.version())? })
                    .await?;
            }
            Ok::<_, Error>(chart)
        };
        return checked.await.map_err(|error| {
            let error = error.at(Location::of_path(path));
            if error.hint().is_some() { error } else { error.with_hint("remove the file to download the chart again") }
        });
    }
    let (chart, download) = remote.load(requirements).await?;
    for (path, content) in [(provenance_path(path), download.provenance), (path.to_owned(), Some(download.archive))] {
        let Some(content) = content else { continue };
        blocking(move || {
            fetch::write_atomically(&path, |file| {
                content.stream(|piece| file.write_all(piece).map_err(|why| Error::io("write the file", &path, &why)))
            })
        })
        .await?;
    }
    Ok(chart)
}

pub(super) async fn read_archive(path: &Path) -> Result<Vec<u8>> {
    let path = path.to_owned();
    blocking(move || {
        let mut archive = Vec::new();
        std::fs::File::open(&path)
            .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut archive))
            .map_err(|why| Error::io("read the chart", &path, &why))?;
        if archive.len() as u64 > MAX_FILE_SIZE {
            let message = format!("the chart is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20);
            return Err(Error::new(ErrorKind::Limit, message).at(Location::of_path(&path)));
        }
        Ok(archive)
    })
    .await
}

impl Requirements {
    /// Loads an archive, if it is the one asked for.
    pub(super) async fn open(&self, archive: impl Into<Bytes>, name: String) -> Result<Chart> {
        let (archive, expected, place) = (archive.into(), self.sha256, Location::new(name.as_str()));
        let chart = blocking(move || match expected.map(|expected| (expected, Digest::of(&archive))) {
            Some((expected, found)) if expected != found => {
                Err(fetch_error("the archive does not have the expected digest")
                    .with_detail(format!("expected {expected}\nfound    {found}")))
            }
            _ => Chart::from_archive(&archive, &name),
        });
        chart.await.and_then(|chart| self.check_version(chart)).map_err(|error| error.at(place))
    }

    pub(super) fn check_version(&self, chart: Chart) -> Result<Chart> {
        if self.wanted.accepts(chart.version()) {
            return Ok(chart);
        }
        let (name, version, wanted) = (chart.name(), chart.version(), self.wanted.as_str());
        Err(Error::input(format!("the chart is {name} {version}, but version {wanted} was requested")))
    }
}
