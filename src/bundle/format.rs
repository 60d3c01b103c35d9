//! A bundle as OCI documents.
//!
//! The root is an index of *parts*: one for what all platforms need, and one for each platform's own content. A
//! part is a manifest whose configuration is the catalog and whose layers are opaque blobs. An image's manifests are
//! blobs too, so no registry or copying tool converts them, and their digests hold.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::Catalog;
use super::{Blobs, Contents, Platform};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::registry::{Descriptor, MAX_MANIFEST_SIZE, Manifest, OCI_INDEX, OCI_MANIFEST};
use crate::fetch::{Cache, Digest, Extent};

const ARTIFACT: &str = "application/vnd.deployer.bundle";
const CATALOG: &str = "application/vnd.deployer.bundle.catalog+json";
const BLOB: &str = "application/vnd.deployer.bundle.blob";

/// The blobs that each platform needs. `None` stands for all of them.
pub(super) type Parts = BTreeMap<Option<Platform>, BTreeSet<Digest>>;

/// The documents of a bundle, and the blobs that they list.
pub(super) struct Layout {
    pub root: Extent,
    pub parts: Vec<Extent>,
    /// With the catalog.
    pub blobs: Blobs,
    pub contents: Contents,
}

impl Layout {
    pub async fn new(catalog: Catalog, mut parts: Parts, mut blobs: Blobs, cache: &Cache) -> Result<Self> {
        let size = total(blobs.0.values().map(|blob| blob.size));
        let config = store(&catalog, MAX_CATALOG_SIZE, cache).await?;
        parts.entry(None).or_default();
        let (mut children, mut manifests) = (Vec::new(), Vec::new());
        for (platform, digests) in &parts {
            let layers = digests.iter().map(|digest| blobs.get(*digest).map(|blob| describe(BLOB, blob)));
            let part = Manifest {
                config: Some(describe(CATALOG, &config)),
                layers: Some(layers.collect::<Result<_>>()?),
                ..document(OCI_MANIFEST)
            };
            let part = store(&part, MAX_MANIFEST_SIZE, cache).await?;
            let platform = platform.as_ref().map(Platform::to_machine);
            children.push(Descriptor { platform, ..describe(OCI_MANIFEST, &part) });
            manifests.push(part);
        }
        let root = Manifest { manifests: Some(children), ..document(OCI_INDEX) };
        let root = store(&root, MAX_MANIFEST_SIZE, cache).await?;
        blobs.add(config);
        Ok(Self { contents: Contents { digest: root.digest, size, catalog }, root, parts: manifests, blobs })
    }
}

pub(super) const MAX_CATALOG_SIZE: u64 = 16 << 20;

/// The catalog that a part points to.
pub(super) fn catalog_of(part: Option<&Manifest>) -> Result<&Descriptor> {
    let config = part.and_then(|part| part.config.as_ref());
    config
        .filter(|config| config.media_type == CATALOG)
        .ok_or_else(|| Error::input("this is not a bundle, but an image or another kind of artifact"))
}

pub(super) fn describe(media_type: &str, content: &Extent) -> Descriptor {
    Descriptor::new(media_type, content.digest, content.size)
}

pub(super) fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

fn document(media_type: &str) -> Manifest {
    let (media_type, artifact_type) = (Some(media_type.to_owned()), Some(ARTIFACT.to_owned()));
    Manifest { schema_version: 2, media_type, artifact_type, ..Manifest::default() }
}

async fn store(document: &impl serde::Serialize, limit: u64, cache: &Cache) -> Result<Extent> {
    let bytes = serde_json::to_vec(document).ok().filter(|bytes| bytes.len() as u64 <= limit).ok_or_else(|| {
        Error::new(
            ErrorKind::Limit,
            format!("the bundle's list of contents is larger than the limit of {} MiB", limit >> 20),
        )
    })?;
    cache.put(bytes).await
}

/// Reads a document, unless it claims to be larger than any that we write.
pub(super) async fn read_small(document: &Extent, limit: u64) -> Result<Vec<u8>> {
    if document.size > limit {
        let message = format!("{} is larger than the limit of {} MiB", document.digest, limit >> 20);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    document.clone().read().await
}

pub(super) async fn read_manifest(document: &Extent) -> Result<Manifest> {
    Manifest::parse(&read_small(document, MAX_MANIFEST_SIZE).await?)
}
