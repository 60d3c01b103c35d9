//! Reads a bundle from a file or a registry.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;

use super::contents::Catalog;
use super::format::{MAX_CATALOG_SIZE, catalog_of, read_manifest, read_small, total};
use super::images::{MAX_MANIFESTS, blob_name, too_many_manifests};
use super::location::Place;
use super::{Blobs, Bundle, BundleLocation, Contents, archive, push, several};
use crate::error::{Error, Location, Result};
use crate::fetch::registry::{Descriptor, Reference, Repository};
use crate::fetch::signature::CosignKey;
use crate::fetch::{Digest, Extent, Fetcher, Progress, blocking, fetch_error};

impl Bundle {
    /// Downloads the parts of the bundle that are not cached, and checks all content against its digest.
    ///
    /// If the registry cannot be reached, a tag resolves to the bundle that it named last time.
    pub async fn open(location: impl Into<BundleLocation>) -> Result<Self> {
        let location = location.into();
        let (place, fetcher) = (location.place()?, location.fetcher());
        let open = async {
            let table = Table::read(place, &location, &fetcher).await?;
            let blobs = table.store.verified(&table.blobs, &location, &fetcher).await?;
            for file in table.contents.files() {
                blobs.get(file.digest)?;
            }
            for image in table.contents.images() {
                push::Pieces::of(image, &blobs).await?;
            }
            Ok((table.contents, Arc::new(blobs)))
        };
        let (contents, blobs) = open.await.map_err(|error: Error| error.at(Location::new(location.to_string())))?;
        Ok(Self { contents, blobs, fetcher, overwrite_tags: false })
    }

    /// As [`open`](Self::open), but leaves out the images and each file that `is_wanted` does not choose.
    #[cfg(feature = "controller")]
    pub(crate) async fn open_files(location: BundleLocation, is_wanted: fn(&str) -> bool) -> Result<Self> {
        let fetcher = location.fetcher();
        let open = async {
            let mut table = Table::read(location.place()?, &location, &fetcher).await?;
            table.contents.keep_only_files(is_wanted);
            let wanted = std::collections::BTreeSet::from_iter(table.contents.files().iter().map(|file| file.digest));
            table.blobs.retain(|blob| wanted.contains(&blob.digest));
            Ok((Arc::new(table.store.verified(&table.blobs, &location, &fetcher).await?), table.contents))
        };
        let (blobs, contents) = open.await.map_err(|error: Error| error.at(Location::new(location.to_string())))?;
        Ok(Self { contents, blobs, fetcher, overwrite_tags: false })
    }

    /// Reads the table of contents, and none of the files and images.
    pub async fn inspect(location: impl Into<BundleLocation>) -> Result<Contents> {
        let location = location.into();
        let table = Table::read(location.place()?, &location, &location.fetcher()).await;
        Ok(table.map_err(|error| error.at(Location::new(location.to_string())))?.contents)
    }
}

impl Contents {
    pub(super) fn check_digest(&self, expected: Digest) -> Result<()> {
        if self.digest == expected {
            return Ok(());
        }
        Err(fetch_error("the bundle does not have the expected digest")
            .with_detail(format!("expected {expected}\nfound    {}", self.digest)))
    }
}

/// A bundle of which only the documents have been read.
struct Table {
    store: Store,
    contents: Contents,
    blobs: Vec<Descriptor>,
}

enum Store {
    Archive(Blobs),
    Registry(Box<Repository>, Reference),
}

impl Table {
    async fn read(place: Place, location: &BundleLocation, fetcher: &Fetcher) -> Result<Self> {
        let expected = location.digest.as_deref().map(Digest::parse).transpose()?;
        let (store, root) = match place {
            Place::File(_) if location.cosign_key.is_some() => {
                let error =
                    Error::input("only a bundle in an OCI registry can have a cosign signature, and this is a file");
                return Err(
                    error.with_hint("verify the signature on a machine that can reach the registry, and pin the file to the verified digest")
                );
            }
            Place::File(path) => {
                let (root, blobs) = blocking(move || archive::scan(&path)).await?;
                let root = blobs.get(root)?.clone();
                (Store::Archive(blobs), root)
            }
            Place::Registry(reference) => {
                let repository = Repository::for_pull(fetcher, &reference)?;
                let root = root_in_registry(&repository, &reference, fetcher).await?;
                if let Some(source) = &location.cosign_key {
                    CosignKey::load(source).await?.verify(fetcher, &repository, root.digest).boxed().await?;
                }
                (Store::Registry(Box::new(repository), reference), root)
            }
        };
        let index = read_manifest(&root).await?;
        if index.children().len() > MAX_MANIFESTS {
            return Err(too_many_manifests());
        }
        let (mut first, mut blobs) = (None, BTreeMap::new());
        for child in index.children() {
            let part = read_manifest(&store.manifest(child.digest).await?).await?;
            catalog_of(Some(&part))?;
            blobs.extend(part.layers.iter().flatten().map(|blob| (blob.digest, blob.clone())));
            first.get_or_insert(part);
        }
        let catalog = store.blob(catalog_of(first.as_ref())?).await?;
        let catalog = Catalog::parse(&read_small(&catalog, MAX_CATALOG_SIZE).await?)?;
        let contents = Contents { digest: root.digest, size: total(blobs.values().map(|blob| blob.size)), catalog };
        expected.map_or(Ok(()), |expected| contents.check_digest(expected))?;
        Ok(Self { store, contents, blobs: blobs.into_values().collect() })
    }
}

async fn root_in_registry(repository: &Repository, reference: &Reference, fetcher: &Fetcher) -> Result<Extent> {
    match repository.manifest(reference).await {
        Err(error) if error.is_retryable() && reference.digest.is_none() && !fetcher.options().refresh => {
            let cached = repository.last_manifest(reference.tag_or_latest()).await.ok_or_else(|| error.clone())?;
            fetcher.observer().warn(format!("{}; using the cached bundle {}", error.message(), cached.digest));
            Ok(cached)
        }
        found => found,
    }
}

impl Store {
    async fn manifest(&self, digest: Digest) -> Result<Extent> {
        match self {
            Self::Archive(blobs) => blobs.get(digest).cloned(),
            Self::Registry(repository, _) => repository.manifest_by_digest(digest).await,
        }
    }

    async fn blob(&self, blob: &Descriptor) -> Result<Extent> {
        match self {
            Self::Archive(blobs) => blobs.get(blob.digest).cloned(),
            Self::Registry(repository, reference) => repository.blob(blob, &blob_name(reference, blob.digest)).await,
        }
    }

    async fn verified(&self, listed: &[Descriptor], location: &BundleLocation, fetcher: &Fetcher) -> Result<Blobs> {
        let found = several(listed.iter().map(|blob| self.blob(blob).boxed()).collect()).await?;
        let blobs = Blobs(found.into_iter().map(|blob| (blob.digest, blob)).collect());
        // The cache has checked what it gave.
        if matches!(self, Self::Registry(..)) {
            return Ok(blobs);
        }
        let size = total(blobs.0.values().map(|blob| blob.size));
        let mut progress = Progress::new(fetcher.observer(), location.to_string(), Some(size));
        blocking(move || {
            let checked = blobs.0.values().try_for_each(|blob| {
                blob.stream(|piece| {
                    progress.advance(piece.len() as u64);
                    Ok(())
                })
            });
            progress.finish(size, &checked);
            checked.map(|()| blobs)
        })
        .await
    }
}
