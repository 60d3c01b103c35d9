//! Charts that have to be downloaded.

use url::Url;

use super::Requirements;
use super::signers::{Signers, not_in_registry, unsigned, unsigned_if_absent};
use crate::chart::Chart;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::event::Observer;
use crate::fetch::registry::{Descriptor, Manifest, Reference, Repository, tag_for};
use crate::fetch::signature::MAX_PROVENANCE_SIZE;
use crate::fetch::{Digest, Extent, FetchOptions, Fetcher, MAX_FILE_SIZE, Wanted, fetch_error, without_secrets};
use crate::version::Version;

/// The type of a chart's layer, and the one that Helm wrote before 3.7.
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const PROVENANCE_LAYER: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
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

/// A chart's archive, and what can show who has signed it.
pub(super) struct Download {
    pub archive: Extent,
    /// It is downloaded only if there is a keyring to check it with.
    pub provenance: Option<Extent>,
    /// For a chart in a registry, the manifest that leads to the archive. That is what cosign signs.
    manifest: Option<(Reference, Digest)>,
}

/// The layers of a chart in a registry.
struct Layers {
    archive: Descriptor,
    provenance: Option<Descriptor>,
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

    /// The chart and its archive, from the cache where that is sure to be right. Signatures are checked each time.
    pub async fn load(&self, requirements: &Requirements) -> Result<(Chart, Download)> {
        let (cache, options) = (self.fetcher.cache().await?, self.fetcher.options());
        let (selector, is_pinned) = self.selector(&requirements.wanted);
        let trusts_cache = options.offline || (!options.refresh && (is_pinned || requirements.sha256.is_some()));
        if trusts_cache
            && let Some(cached) = cache.get_named(&self.cache_name(&selector)).await
            && requirements.sha256.is_none_or(|expected| expected == cached.digest)
        {
            let chart = requirements.open(cached.clone().read().await?, self.shown()).await?;
            if let Some(download) = Box::pin(self.with_cached_evidence(cached, &requirements.signers)).await {
                match Box::pin(self.verify(&chart, &download, &requirements.signers)).await {
                    // The chart may have been signed anew since.
                    Err(_) if !options.offline => {}
                    verified => return verified.map(|()| (chart, download)),
                }
            }
        }
        let download = Box::pin(self.download(requirements)).await?;
        let archive = &download.archive;
        let chart = requirements.open(archive.clone().read().await?, self.shown()).await?;
        Box::pin(self.verify(&chart, &download, &requirements.signers)).await?;
        if let Some(provenance) = &download.provenance {
            cache.remember(&self.evidence_name("provenance", archive), provenance.digest).await?;
        }
        if let Some((_, manifest)) = download.manifest {
            cache.remember(&self.evidence_name("manifest", archive), manifest).await?;
        }
        cache.remember(&self.cache_name(&selector), archive.digest).await?;
        // Whoever pins the version that a constraint has just chosen finds it too.
        if !matches!(self.place, Place::Registry(Reference { tag: Some(_), .. } | Reference { digest: Some(_), .. })) {
            cache.remember(&self.cache_name(chart.version()), archive.digest).await?;
        }
        Ok((chart, download))
    }

    /// `None` if the cache lacks something that `signers` have to see.
    async fn with_cached_evidence(&self, archive: Extent, signers: &Signers) -> Option<Download> {
        let (cache, mut provenance, mut manifest) = (self.fetcher.cache().await.ok()?, None, None);
        if signers.keyring.is_some() {
            provenance = Some(cache.get_named(&self.evidence_name("provenance", &archive)).await?);
        }
        if signers.cosign_key.is_some() {
            let Place::Registry(reference) = &self.place else { return None };
            let top = cache.get_named(&self.evidence_name("manifest", &archive)).await?;
            let (digest, repository) = (top.digest, Repository::for_pull(&self.fetcher, reference).ok()?);
            // Anybody who can write to the cache can change a name, so the manifest has to lead to the archive.
            let leads_there = layers(&repository, top).await.ok()?.archive.digest == archive.digest;
            let is_the_one = leads_there && reference.digest.is_none_or(|pinned| pinned == digest);
            manifest = Some(is_the_one.then(|| (reference.clone(), digest))?);
        }
        Some(Download { archive, provenance, manifest })
    }

    fn evidence_name(&self, kind: &str, archive: &Extent) -> String {
        self.cache_name(&format!("{kind} of {}", archive.digest))
    }

    async fn verify(&self, chart: &Chart, download: &Download, signers: &Signers) -> Result<()> {
        let checks = async {
            if let Some(keyring) = &signers.keyring {
                let provenance = download.provenance.clone().ok_or_else(unsigned)?.read().await?;
                keyring.verify_provenance(&provenance, &self.file_name(chart), download.archive.digest)?;
            }
            if let Some(key) = &signers.cosign_key {
                let (reference, manifest) = download.manifest.as_ref().ok_or_else(not_in_registry)?;
                key.verify(&self.fetcher, &Repository::for_pull(&self.fetcher, reference)?, *manifest).await?;
            }
            Ok(())
        };
        checks.await.map_err(|error: Error| error.at(Location::new(self.shown())))
    }

    /// The name that the provenance file must have for the archive. It is derived from what the user asked for, so that
    /// a server cannot substitute another chart or version by the same signer.
    pub fn file_name(&self, chart: &Chart) -> String {
        let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        match &self.place {
            Place::Archive(url) => last(url.path()).replace("%2B", "+"),
            Place::Index { name, .. } => format!("{name}-{}.tgz", chart.version()),
            Place::Registry(Reference { path, tag, .. }) => {
                let version = tag.as_deref().and_then(version_of).unwrap_or_else(|| chart.version().to_owned());
                format!("{}-{version}.tgz", last(path))
            }
        }
    }

    /// Checks a saved copy against what the name itself says of the chart.
    pub async fn check_copy(&self, chart: &Chart, digest: Digest) -> Result<()> {
        let mismatch = match &self.place {
            Place::Index { name, .. } if name != chart.name() => format!("it is {}, not {name}", chart.name()),
            Place::Registry(reference @ Reference { digest: Some(pinned), .. }) => {
                let repository = Repository::for_pull(&self.fetcher, reference)?;
                if layers(&repository, repository.manifest_by_digest(*pinned).await?).await?.archive.digest == digest {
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

    async fn download(&self, Requirements { wanted, signers, .. }: &Requirements) -> Result<Download> {
        let (archive, (fetcher, url)) = match &self.place {
            Place::Archive(url) => {
                (self.fetcher.latest(url, MAX_FILE_SIZE).await?, (self.fetcher.clone(), url.clone()))
            }
            Place::Registry(reference) => return self.pull(reference, wanted, signers).await,
            Place::Index { repository, name } => {
                let listed = self.fetcher.find_in_index(repository, name, wanted).await?;
                if listed.link.starts_with(Reference::SCHEME) {
                    let wanted = Wanted::parse(Some(&listed.version))?;
                    return self.pull(&Reference::parse(&listed.link)?, &wanted, signers).await;
                }
                (self.fetcher.download_listed(&listed).await?, self.fetcher.for_listed(&listed)?)
            }
        };
        let mut provenance = None;
        if signers.keyring.is_some() {
            let explain = |error| unsigned_if_absent(error).at(Location::new(self.shown()));
            provenance = Some(fetcher.provenance_of(&url).await.map_err(explain)?);
        }
        Ok(Download { archive, provenance, manifest: None })
    }

    async fn pull(&self, reference: &Reference, wanted: &Wanted, signers: &Signers) -> Result<Download> {
        let name = format!("oci://{reference}");
        let repository = Repository::for_pull(&self.fetcher, reference)?;
        let manifest = if reference.tag.is_some() || reference.digest.is_some() {
            repository.manifest(reference).await?
        } else {
            manifest_by_version(&repository, wanted, &name).await?
        };
        let top = manifest.digest;
        let layers = layers(&repository, manifest).await.map_err(|error| error.context(&name))?;
        let (archive, mut provenance) = (repository.blob(&layers.archive, &name).await?, None);
        if let Some(layer) = layers.provenance.filter(|_| signers.keyring.is_some()) {
            provenance = Some(repository.blob(&layer, &name).await?);
        }
        Ok(Download { archive, provenance, manifest: Some((reference.clone(), top)) })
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
async fn layers(repository: &Repository, top: Extent) -> Result<Layers> {
    let (mut pending, mut listed, mut charts) = (vec![top], 0, Vec::<Descriptor>::new());
    let mut provenance = None;
    while let Some(manifest) = pending.pop() {
        let manifest = Manifest::parse(&manifest.read().await?)?;
        charts.extend(manifest.blobs().find(|layer| CHART_LAYERS.contains(&layer.media_type.as_str())).cloned());
        let is_provenance =
            |layer: &&Descriptor| layer.media_type == PROVENANCE_LAYER && layer.size <= MAX_PROVENANCE_SIZE;
        provenance = provenance.or(manifest.blobs().find(is_provenance).cloned());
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
    Ok(Layers { archive: layer, provenance })
}
