//! Pushes a bundle, or the images in it, to a registry.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;

use super::format::{Layout, read_manifest};
use super::images::{self, MAX_MANIFESTS, blob_name, too_many_manifests};
use super::{Blobs, Bundle, BundledImage, several};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::registry::{Manifest, Reference, Repository};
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

/// What a registry has under an image's name.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    TheImage,
    /// No image, or one that lacks some of the bundle's platforms and is otherwise the same.
    Less,
    AnotherImage(Digest),
}

impl Bundle {
    /// Lets [`push_images`](Self::push_images) move a tag that names another image in the registry. Any workload that
    /// uses the tag gets the bundle's image on its next pull.
    #[must_use]
    pub fn overwrite_tags(mut self) -> Self {
        self.overwrite_tags = true;
        self
    }

    /// Pushes the images that `registry` (`host[:port][/prefix]`) lacks. Each keeps its path, tag and digest, so
    /// `quay.io/team/web:1` becomes `REGISTRY/team/web:1`.
    ///
    /// If one of the tags names another image there, it fails before it pushes anything.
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
        let looks = destinations.iter().map(|to| to.naming_errors(to.look(&self.blobs, &fetcher)));
        let found: Vec<_> = destinations.iter().zip(several(looks.collect()).await?).collect();

        let mut conflicts = Vec::new();
        for (Destination { reference, .. }, held) in &found {
            if let (Held::AnotherImage(other), None) = (held, reference.digest) {
                conflicts.push(format!("{reference} is {other} in the registry"));
            }
        }
        if !conflicts.is_empty() && !self.overwrite_tags {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the registry has other images under tags that the bundle uses",
            )
            .with_detail(conflicts.join("\n"))
            .with_hint("push under another path of the registry, or use `overwrite_tags` to move these tags")
            .naming(&["overwrite_tags"]));
        }
        for conflict in conflicts {
            fetcher.observer().warn(format!("{conflict}, and the bundle's image replaces it"));
        }

        let pushes = found.iter().filter(|(_, held)| push && *held != Held::TheImage).map(|(to, held)| {
            // An image that is named by its digest runs without its tag, so the other image can keep that.
            let leaves_tag = matches!(held, Held::AnotherImage(_)) && !self.overwrite_tags;
            let (name, fetcher) = (if leaves_tag { to.image.digest() } else { to.tag_or_digest.clone() }, &fetcher);
            to.naming_errors(async move {
                Pieces::of(to.image, &self.blobs).await?.push(&to.reference, &name, fetcher).await
            })
        });
        several(pushes.collect()).await?;
        let outcome = |(to, held): &(&Destination, Held)| PushedImage {
            reference: to.reference.to_string(),
            missing: *held != Held::TheImage,
        };
        Ok(found.iter().map(outcome).collect())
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
    async fn look(&self, blobs: &Blobs, fetcher: &Fetcher) -> Result<Held> {
        let Self { image, reference, tag_or_digest } = self;
        // Asking needs less permission than pushing, and is often all there is to do.
        let repository = Repository::for_pull(fetcher, reference)?;
        if reference.digest.is_some() && repository.digest_of(&image.digest()).await?.is_some() {
            return Ok(Held::TheImage);
        }
        let present = match repository.digest_of(tag_or_digest).await? {
            None => return Ok(Held::Less),
            Some(present) if present == image.digest => return Ok(Held::TheImage),
            Some(present) => present,
        };
        // A bundle keeps only its own platforms of an image, which gives the same image another digest.
        let ours = platform_manifests(blobs.get(image.digest)?).await?;
        let theirs = platform_manifests(&repository.manifest_by_digest(present).await?).await?;
        Ok(if ours.is_subset(&theirs) && reference.digest.is_none() {
            Held::TheImage
        } else if theirs.is_subset(&ours) {
            Held::Less
        } else {
            Held::AnotherImage(present)
        })
    }

    fn naming_errors<'a, T>(&'a self, work: impl Future<Output = Result<T>> + Send + 'a) -> BoxFuture<'a, Result<T>> {
        async move { work.await.map_err(|error| error.context(format_args!("image {}", self.reference))) }.boxed()
    }
}

/// The manifests that an index lists, or else the manifest itself.
async fn platform_manifests(top: &Extent) -> Result<BTreeSet<Digest>> {
    let index = Manifest::parse(&top.clone().read().await?).unwrap_or_default();
    Ok(match index.children() {
        [] => BTreeSet::from([top.digest]),
        children => children.iter().map(|child| child.digest).collect(),
    })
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
