//! Pulls images for a bundle.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;

use super::format::{Parts, read_manifest, read_small, total};
use super::import::Archived;
use super::platform::list;
use super::{Blobs, BundledImage, Platform, several};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::registry::{Descriptor, MAX_MANIFEST_SIZE, Machine, Manifest, Reference, Repository};
use crate::fetch::{Digest, Extent, Fetcher, fetch_error};
use crate::patch::ImageRef;

/// The most manifests that one image may be made of.
pub(super) const MAX_MANIFESTS: usize = 500;

/// An image as a pod names it, in full.
pub(super) fn reference(image: &str) -> Result<Reference> {
    let mut reference = Reference::parse(&format!("oci://{}", ImageRef::parse(image)?))?;
    if reference.tag.is_none() && reference.digest.is_none() {
        reference.tag = Some("latest".to_owned());
    }
    Ok(reference)
}

/// An image whose manifests are known, and whose layers are not downloaded yet.
struct ImageCopy<'a> {
    reference: Reference,
    source: Source<'a>,
    digest: Digest,
    platforms: BTreeSet<Platform>,
    /// Each with the part that it goes into.
    manifests: Vec<(Option<Platform>, Extent)>,
    blobs: Vec<(Option<Platform>, Descriptor)>,
}

enum Source<'a> {
    Registry(Box<Repository>),
    Archive(&'a Blobs),
}

impl Source<'_> {
    async fn manifest(&self, digest: Digest) -> Result<Extent> {
        match self {
            Self::Registry(repository) => repository.manifest_by_digest(digest).await,
            Self::Archive(blobs) => blobs.get(digest).cloned(),
        }
    }

    async fn blob(&self, blob: &Descriptor, image: &Reference) -> Result<Extent> {
        match self {
            Self::Registry(repository) => repository.blob(blob, &blob_name(image, blob.digest)).await,
            Self::Archive(blobs) => blobs.get(blob.digest).cloned(),
        }
    }
}

/// Downloads `images` into the cache, and adds them and the `archived` ones to `parts` and `blobs`.
pub(super) async fn pull(
    images: &[String],
    archived: &Archived,
    platforms: &[Platform],
    fetcher: &Fetcher,
    parts: &mut Parts,
    blobs: &mut Blobs,
) -> Result<Vec<BundledImage>> {
    let references =
        images.iter().chain(archived.names()).map(|image| reference(image).map(|parsed| (parsed.to_string(), parsed)));
    let references: BTreeMap<_, _> = references.collect::<Result<_>>()?;
    let copies = references.into_iter().map(|(name, reference)| {
        let copy = ImageCopy::new(reference, archived, platforms, fetcher);
        async move { copy.await.map_err(|error| error.context(format_args!("image {name}"))) }.boxed()
    });
    let copies = several(copies.collect()).await?;
    refuse_clashes(&copies)?;

    let mut downloads = BTreeMap::new();
    for copy in &copies {
        for (part, manifest) in &copy.manifests {
            parts.entry(part.clone()).or_default().insert(manifest.digest);
            blobs.add(manifest.clone());
        }
        for (part, blob) in &copy.blobs {
            parts.entry(part.clone()).or_default().insert(blob.digest);
            downloads.entry(blob.digest).or_insert_with(|| copy.download(blob).boxed());
        }
    }
    several(downloads.into_values().collect()).await?.into_iter().for_each(|blob| blobs.add(blob));
    Ok(copies.iter().map(ImageCopy::summary).collect())
}

/// Images keep their path when they move to a site's registry, and lose their host.
fn refuse_clashes(copies: &[ImageCopy]) -> Result<()> {
    let mut owners = BTreeMap::new();
    for copy in copies.iter().filter(|copy| copy.reference.digest.is_none()) {
        let Reference { path, tag, .. } = &copy.reference;
        if let Some(other) = owners.insert((path, tag), copy).filter(|other| other.digest != copy.digest) {
            let (one, other) = (&other.reference, &copy.reference);
            let message = format!("the images {one} and {other} differ, and would have the same name in one registry");
            return Err(Error::input(message).with_hint("name one of them by its digest"));
        }
    }
    Ok(())
}

impl<'a> ImageCopy<'a> {
    async fn new(reference: Reference, archived: &'a Archived, wanted: &[Platform], fetcher: &Fetcher) -> Result<Self> {
        let (mut top, source) = match archived.tops.get(&reference.to_string()) {
            Some(top) => (archived.blobs.get(*top)?.clone(), Source::Archive(&archived.blobs)),
            None => {
                let repository = Repository::for_pull(fetcher, &reference)?;
                (repository.manifest(&reference).await?, Source::Registry(Box::new(repository)))
            }
        };
        let manifest = read_manifest(&top).await?;
        let offered: Vec<Machine> = match &manifest.config {
            Some(config) => vec![machine_of(&source, config, &reference).await?],
            None => manifest.children().iter().filter_map(|child| child.platform.clone()).collect(),
        };
        check_platforms(&reference, &offered, wanted, fetcher)?;
        if reference.digest.is_none() && manifest.config.is_none() {
            top = narrowed(top, &manifest, wanted, fetcher).await?;
        }
        let machine = offered.into_iter().next().filter(|_| manifest.config.is_some());
        let (platforms, manifests, blobs) = Default::default();
        let mut copy = Self { reference, source, digest: top.digest, platforms, manifests, blobs };
        let mut pending = vec![(top, machine)];
        while let Some((extent, machine)) = pending.pop() {
            let manifest = read_manifest(&extent).await?;
            if copy.manifests.len() + pending.len() + manifest.children().len() > MAX_MANIFESTS {
                return Err(too_many_manifests());
            }
            for child in manifest.children() {
                pending.push((copy.source.manifest(child.digest).await?, child.platform.clone()));
            }
            copy.add(extent, &manifest, machine.as_ref(), wanted);
        }
        Ok(copy)
    }

    fn add(&mut self, extent: Extent, manifest: &Manifest, machine: Option<&Machine>, wanted: &[Platform]) {
        self.platforms.extend(machine.and_then(Platform::of));
        let takers = wanted.iter().filter(|platform| machine.is_some_and(|machine| platform.takes(machine)));
        let mut parts: Vec<_> = takers.cloned().map(Some).collect();
        if parts.is_empty() {
            parts.push(None);
        }
        for part in parts {
            self.blobs.extend(manifest.blobs().map(|blob| (part.clone(), blob.clone())));
            self.manifests.push((part, extent.clone()));
        }
    }

    async fn download(&self, blob: &Descriptor) -> Result<Extent> {
        let downloaded = self.source.blob(blob, &self.reference).await;
        downloaded.map_err(|error| error.context(format_args!("image {}", self.reference)))
    }

    fn summary(&self) -> BundledImage {
        let sizes: BTreeMap<_, _> = self.blobs.iter().map(|(_, blob)| (blob.digest, blob.size)).collect();
        BundledImage {
            reference: self.reference.to_string(),
            digest: self.digest,
            size: total(sizes.into_values()),
            platforms: self.platforms.iter().cloned().collect(),
        }
    }
}

pub(super) fn too_many_manifests() -> Error {
    Error::new(ErrorKind::Limit, format!("the image has more than the limit of {MAX_MANIFESTS} manifests"))
}

/// What to call a blob in progress events.
pub(super) fn blob_name(Reference { host, path, .. }: &Reference, digest: Digest) -> String {
    format!("{host}/{path} {:.12}", digest.hex())
}

/// The platform of an image that has no index.
async fn machine_of(source: &Source<'_>, config: &Descriptor, reference: &Reference) -> Result<Machine> {
    let config = source.blob(config, reference).await?;
    Ok(serde_json::from_slice(&read_small(&config, MAX_MANIFEST_SIZE).await?).unwrap_or_default())
}

fn check_platforms(reference: &Reference, offered: &[Machine], wanted: &[Platform], fetcher: &Fetcher) -> Result<()> {
    let lacking: Vec<_> =
        wanted.iter().filter(|it| !offered.iter().any(|machine| it.takes(machine))).cloned().collect();
    let offered: Vec<_> = offered.iter().filter_map(Platform::of).collect();
    if offered.is_empty() {
        return Err(fetch_error("this is not a container image: it names no platform"));
    }
    if lacking.len() == wanted.len() {
        let message = format!("it is not built for {}, only for {}", list(wanted), list(&offered));
        return Err(Error::new(ErrorKind::NotFound, message)
            .with_hint("choose the bundle's platforms with `platform`")
            .naming(&["platform"]));
    }
    // A mixed cluster may well run some images on only some of its nodes.
    if !lacking.is_empty() {
        fetcher.observer().warn(format!("the image {reference} is not built for {}", list(&lacking)));
    }
    Ok(())
}

/// The index without the platforms that are not wanted, since a registry refuses one whose images it lacks.
async fn narrowed(index: Extent, parsed: &Manifest, wanted: &[Platform], fetcher: &Fetcher) -> Result<Extent> {
    let is_wanted = |child: &Descriptor| child.platform.iter().any(|machine| wanted.iter().any(|it| it.takes(machine)));
    if parsed.children().iter().all(is_wanted) {
        return Ok(index);
    }
    let mut document: serde_json::Value = serde_json::from_slice(&index.read().await?).unwrap_or_default();
    if let Some(children) = document.get_mut("manifests").and_then(serde_json::Value::as_array_mut) {
        let mut keep = parsed.children().iter().map(is_wanted);
        children.retain(|_| keep.next() == Some(true));
    }
    // Another crate may have switched serde_json to keeping the order of keys, which must not change the digest.
    document.sort_all_objects();
    fetcher.cache().await?.put(document.to_string().into_bytes()).await
}
