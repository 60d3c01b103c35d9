//! Pushes a bundle, or the images in it, to a registry.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use serde::Serialize;

use super::format::{Layout, read_manifest};
use super::images::{self, MAX_MANIFESTS, blob_name, too_many_manifests};
use super::{Blobs, Bundle, BundledImage, several};
use crate::error::{Error, Result};
use crate::fetch::registry::{Reference, Repository};
use crate::fetch::{Digest, Extent, Fetcher};
use crate::patch::ImageRef;

/// One of a bundle's images, in a site's registry.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PushedImage {
    /// Its name there.
    pub reference: String,
    /// Whether the registry lacked it.
    pub missing: bool,
}

/// All that an image or a bundle is made of.
pub(super) struct Pieces {
    top: Extent,
    /// Each after those that it points to.
    manifests: Vec<Extent>,
    blobs: Vec<Extent>,
}

/// An image, and the name that it is stored under.
struct Destination<'a> {
    image: &'a BundledImage,
    reference: Reference,
    tag_or_digest: String,
}

impl Bundle {
    /// Pushes the images that `registry` (`host[:port][/prefix]`) lacks. Each keeps its path, tag and digest, so
    /// `quay.io/team/web:1` becomes `REGISTRY/team/web:1`.
    pub async fn push_images(&self, registry: &str) -> Result<Vec<PushedImage>> {
        self.visit_images(registry, true).await
    }

    /// Tells what [`push_images`](Self::push_images) would do, and changes nothing.
    pub async fn check_images(&self, registry: &str) -> Result<Vec<PushedImage>> {
        self.visit_images(registry, false).await
    }

    async fn visit_images(&self, registry: &str, push: bool) -> Result<Vec<PushedImage>> {
        let root = registry_root(registry)?;
        let mut options = self.fetcher.options().clone().only_for(Some(&format!("oci://{root}")));
        // Offline means that nothing is downloaded. This registry is part of the site.
        options.offline = false;
        let fetcher = Fetcher::new(options, self.fetcher.observer());
        let destinations = destinations(self.contents.images(), root)?;
        let visits = destinations.iter().map(|to| {
            let visit = to.visit(&self.blobs, &fetcher, push);
            async move { visit.await.map_err(|error| error.context(format_args!("image {}", to.reference))) }.boxed()
        });
        several(visits.collect()).await
    }
}

/// `host[:port][/prefix]`, checked.
pub(crate) fn registry_root(registry: &str) -> Result<&str> {
    let root = registry.strip_prefix(Reference::SCHEME).unwrap_or(registry).trim_end_matches('/');
    let probe = format!("{root}/image:tag");
    // A host with no dot and no port would be taken for a user of Docker Hub by the nodes.
    let is_host = |image: Reference| image.to_string().eq_ignore_ascii_case(&probe);
    if images::reference(&probe).is_ok_and(is_host) {
        return Ok(root);
    }
    let message = format!("{:?} cannot name a registry", root.rsplit('@').next().unwrap_or_default());
    Err(Error::input(message).with_hint("write it as in an image's name, with no scheme: registry.example:5000/team"))
}

fn destinations<'a>(images: &'a [BundledImage], root: &str) -> Result<Vec<Destination<'a>>> {
    let mut moved = Vec::new();
    for image in images {
        moved.push((image, images::reference(&ImageRef::parse(image.reference())?.moved_to(root).to_string())?));
    }
    // An image that is named by tag and digest gets its tag too, unless another one goes by that tag alone.
    let tag_of = |reference: &Reference| (reference.path.clone(), reference.tag.clone());
    let mut taken: BTreeSet<_> = moved.iter().filter(|(_, to)| to.digest.is_none()).map(|(_, to)| tag_of(to)).collect();
    let name = |(image, reference): (&'a BundledImage, Reference)| {
        let tag = reference.tag.clone().filter(|_| reference.digest.is_none() || taken.insert(tag_of(&reference)));
        Destination { image, tag_or_digest: tag.unwrap_or_else(|| image.digest()), reference }
    };
    Ok(moved.into_iter().map(name).collect())
}

impl Destination<'_> {
    async fn visit(&self, blobs: &Blobs, fetcher: &Fetcher, push: bool) -> Result<PushedImage> {
        let Self { image, reference, tag_or_digest } = self;
        // Asking needs less permission than pushing, and is often all there is to do.
        let asked = reference.digest.map_or_else(|| tag_or_digest.clone(), |digest| digest.to_string());
        let present = Repository::for_pull(fetcher, reference)?.digest_of(&asked).await?;
        let missing = present != Some(image.digest);
        if let Some(other) = present.filter(|_| missing) {
            fetcher
                .observer()
                .warn(format!("{reference} is {other} in the registry, and the bundle's image replaces it"));
        }
        if missing && push {
            Pieces::of(image, blobs).await?.push(reference, tag_or_digest, fetcher).await?;
        }
        Ok(PushedImage { reference: reference.to_string(), missing })
    }
}

pub(super) async fn bundle(layout: &Layout, reference: &Reference, fetcher: &Fetcher) -> Result<()> {
    let blobs = layout.blobs.0.values().cloned().collect();
    let pieces = Pieces { top: layout.root.clone(), manifests: layout.parts.clone(), blobs };
    pieces.push(reference, reference.tag_or_latest(), fetcher).await
}

impl Pieces {
    /// Fails if `blobs` lacks any of them.
    pub async fn of(image: &BundledImage, blobs: &Blobs) -> Result<Self> {
        let top = blobs.get(image.digest)?.clone();
        let (mut manifests, mut layers) = (Vec::new(), BTreeMap::<Digest, Extent>::new());
        let mut pending = vec![top.clone()];
        while let Some(extent) = pending.pop() {
            let manifest = read_manifest(&extent).await?;
            for child in manifest.children() {
                let child = blobs.get(child.digest)?;
                pending.push(child.clone());
                manifests.push(child.clone());
            }
            for blob in manifest.blobs() {
                layers.insert(blob.digest, blobs.get(blob.digest)?.clone());
            }
            if manifests.len() > MAX_MANIFESTS {
                return Err(too_many_manifests());
            }
        }
        manifests.reverse();
        Ok(Self { top, manifests, blobs: layers.into_values().collect() })
    }

    async fn push(&self, reference: &Reference, tag_or_digest: &str, fetcher: &Fetcher) -> Result<()> {
        let repository = &Repository::for_push(fetcher, reference)?;
        let uploads = self.blobs.iter().map(|blob| {
            let name = blob_name(reference, blob.digest);
            async move { repository.push_blob(blob, &name).await }.boxed()
        });
        several(uploads.collect()).await?;
        for manifest in &self.manifests {
            repository.push_manifest(&manifest.digest.to_string(), manifest).await?;
        }
        repository.push_manifest(tag_or_digest, &self.top).await
    }
}
