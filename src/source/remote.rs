//! Charts that have to be downloaded.

use url::Url;

use super::Demands;
use crate::chart::Chart;
use crate::error::{Error, ErrorKind, Result};
use crate::event::Observer;
use crate::fetch::registry::{Descriptor, Manifest, Reference, Repository, tag_for};
use crate::fetch::{Digest, Extent, FetchOptions, Fetcher, MAX_FILE_SIZE, Wanted, fetch_error, without_secrets};
use crate::version::Version;

/// The type of a chart's layer, and the one that Helm wrote before 3.7.
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
/// The most manifests that are searched for a chart, in an index and the indexes within it.
const MAX_MANIFESTS: usize = 100;

/// A chart on a server, and the means to get it.
pub(super) struct Remote {
    fetcher: Fetcher,
    place: Place,
}

enum Place {
    Archive(Url),
    Index { repository: Url, name: String },
    Registry(Reference),
}

impl Remote {
    /// The archive at an HTTP URL, or the chart at an OCI reference.
    pub fn at(url: &str, options: &FetchOptions, observer: &Observer) -> Result<Self> {
        if url.starts_with(Reference::SCHEME) {
            let place = Place::Registry(Reference::parse(url)?);
            return Ok(Self { fetcher: Fetcher::new(options.clone().only_for(Some(url)), observer), place });
        }
        let (fetcher, url) = Fetcher::for_url(options, url, observer)?;
        Ok(Self { fetcher, place: Place::Archive(url) })
    }

    /// The chart called `name` in a repository, which may be a path in a registry.
    pub fn in_repository(repository: &str, name: &str, options: &FetchOptions, observer: &Observer) -> Result<Self> {
        if repository.starts_with(Reference::SCHEME) {
            return Self::at(&format!("{}/{name}", repository.trim_end_matches('/')), options, observer);
        }
        let (fetcher, repository) = Fetcher::for_url(options, repository, observer)?;
        Ok(Self { fetcher, place: Place::Index { repository, name: name.to_owned() } })
    }

    /// The chart and its archive, from the cache where that is sure to be right.
    pub async fn load(&self, demands: &Demands) -> Result<(Chart, Extent)> {
        let (cache, options) = (self.fetcher.cache().await?, self.fetcher.options());
        let (selector, is_pinned) = self.selector(&demands.wanted);
        let trusts_cache = options.offline || (!options.refresh && (is_pinned || demands.sha256.is_some()));
        if trusts_cache
            && let Some(cached) = cache.get_named(&self.cache_name(&selector)).await
            && demands.sha256.is_none_or(|expected| expected == cached.digest)
        {
            return Ok((demands.open(cached.clone().read().await?, self.shown()).await?, cached));
        }
        let archive = self.download(&demands.wanted).await?;
        let chart = demands.open(archive.clone().read().await?, self.shown()).await?;
        cache.remember(&self.cache_name(&selector), archive.digest).await?;
        // Whoever pins the version that a constraint has just chosen finds it too.
        if !matches!(self.place, Place::Registry(Reference { tag: Some(_), .. } | Reference { digest: Some(_), .. })) {
            cache.remember(&self.cache_name(chart.version()), archive.digest).await?;
        }
        Ok((chart, archive))
    }

    /// Checks a saved copy against what the name itself says of the chart.
    pub async fn check_copy(&self, chart: &Chart, digest: Digest) -> Result<()> {
        let mismatch = match &self.place {
            Place::Index { name, .. } if name != chart.name() => format!("it is {}, not {name}", chart.name()),
            Place::Registry(reference @ Reference { digest: Some(pinned), .. }) => {
                let repository = Repository::for_pull(&self.fetcher, reference)?;
                if chart_layer(&repository, repository.manifest_by_digest(*pinned).await?).await?.digest == digest {
                    return Ok(());
                }
                format!("it is not the archive of {pinned}")
            }
            Place::Registry(Reference { tag: Some(tag), .. }) => match version_of(tag) {
                Some(version) if !Wanted::parse(Some(&version))?.accepts(chart.version()) => {
                    format!("it is version {}, not {version}", chart.version())
                }
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        Err(Error::input(mismatch))
    }

    /// What picks one chart at this place, and whether it always picks the same.
    fn selector(&self, wanted: &Wanted) -> (String, bool) {
        match &self.place {
            Place::Registry(Reference { digest: Some(digest), .. }) => (digest.to_string(), true),
            Place::Registry(Reference { tag: Some(tag), .. }) => {
                version_of(tag).map_or_else(|| (format!(":{tag}"), false), |version| (version, true))
            }
            _ => (wanted.exact().unwrap_or(wanted.as_str()).to_owned(), wanted.exact().is_some()),
        }
    }

    fn cache_name(&self, selector: &str) -> String {
        match &self.place {
            Place::Archive(url) => format!("chart {url} {selector}"),
            Place::Index { repository, name } => {
                format!("chart {} {name} {selector}", repository.as_str().trim_end_matches('/'))
            }
            Place::Registry(Reference { host, path, .. }) => format!("chart {host}/{path} {selector}"),
        }
    }

    fn shown(&self) -> String {
        match &self.place {
            Place::Archive(url) => without_secrets(url.as_str()),
            Place::Index { repository, name } => format!("{name} from {}", without_secrets(repository.as_str())),
            Place::Registry(reference) => format!("oci://{reference}"),
        }
    }

    async fn download(&self, wanted: &Wanted) -> Result<Extent> {
        match &self.place {
            Place::Archive(url) => self.fetcher.latest(url, MAX_FILE_SIZE).await,
            Place::Registry(reference) => self.pull(reference, wanted).await,
            Place::Index { repository, name } => {
                let listed = self.fetcher.find_in_index(repository, name, wanted).await?;
                if listed.link.starts_with(Reference::SCHEME) {
                    return self.pull(&Reference::parse(&listed.link)?, &Wanted::parse(Some(&listed.version))?).await;
                }
                self.fetcher.download_listed(&listed).await
            }
        }
    }

    async fn pull(&self, reference: &Reference, wanted: &Wanted) -> Result<Extent> {
        let name = format!("oci://{reference}");
        let repository = Repository::for_pull(&self.fetcher, reference)?;
        let manifest = if reference.tag.is_some() || reference.digest.is_some() {
            repository.manifest(reference).await?
        } else {
            manifest_by_version(&repository, wanted, &name).await?
        };
        let layer = chart_layer(&repository, manifest).await.map_err(|error| error.context(&name))?;
        repository.blob(&layer, &name).await
    }
}

/// The version that a tag spells, if it is a whole one.
fn version_of(tag: &str) -> Option<String> {
    let version = tag.replace('_', "+");
    Version::parse_strict(version.strip_prefix('v').unwrap_or(&version)).is_ok().then_some(version)
}

async fn manifest_by_version(repository: &Repository, wanted: &Wanted, name: &str) -> Result<Extent> {
    // As for Helm, `1.2` is the tag of that name before it is a constraint.
    if let Some(version) = wanted.literal() {
        match repository.manifest_by_tag(&tag_for(version)).await {
            // It may be there in another spelling, and if not, the list of tags makes for a better error.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => return found,
        }
    }
    let versions: Vec<_> = repository.tags().await?.iter().filter_map(|tag| version_of(tag)).collect();
    repository.manifest_by_tag(&tag_for(wanted.choose(&versions, |version| version, name)?)).await
}

/// The chart in a manifest, or in one of those that an index lists, where it may lie beside images.
async fn chart_layer(repository: &Repository, top: Extent) -> Result<Descriptor> {
    let (mut pending, mut listed, mut charts) = (vec![top], 0, Vec::<Descriptor>::new());
    while let Some(manifest) = pending.pop() {
        let manifest = Manifest::parse(&manifest.read().await?)?;
        charts.extend(manifest.blobs().find(|layer| CHART_LAYERS.contains(&layer.media_type.as_str())).cloned());
        listed += manifest.children().len();
        if listed > MAX_MANIFESTS {
            return Err(Error::new(ErrorKind::Limit, format!("its index lists more than {MAX_MANIFESTS} manifests")));
        }
        for child in manifest.children() {
            pending.push(repository.manifest_by_digest(child.digest).await?);
        }
    }
    let layer = charts
        .pop()
        .ok_or_else(|| fetch_error("this is not a Helm chart, but an image or another kind of artifact"))?;
    if charts.iter().any(|other| other.digest != layer.digest) {
        return Err(fetch_error("its index lists several charts").with_hint("name one by the digest of its manifest"));
    }
    if layer.size > MAX_FILE_SIZE {
        let message = format!("the chart is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(layer)
}
