//! Makes a bundle.

use std::any::Any;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;

use super::contents::Catalog;
use super::format::{Layout, Parts};
use super::import::Archived;
use super::location::Place;
use super::{Blobs, BundleLocation, BundledFile, Contents, Platform, archive, images, push, several};
use crate::error::{Error, Location, Result};
use crate::fetch::{Digest, Extent, Fetcher, blocking};

deployer_core::declare! {
    /// Collects the content of a bundle. The same files, images and platforms always give the same digest, in whatever
    /// order you add them.
    #[derive(Clone, Debug)]
    #[must_use]
    pub struct BundleBuilder for (BundleBuilder) {
        name: String,
        platforms: BTreeSet<Platform>,
        /// Adds a file.
        files: Vec<NewFile> => file(file: NewFile) += file,
        /// Adds an image from a registry, named as in a pod. If you name it by its digest, all of its platforms are
        /// included, because leaving one out would change the digest.
        images: Vec<String> => image(reference: impl Into<String>) += reference.into(),
        /// Adds every image in a tar archive that `docker save` or `ctr images export` has written. An image that is in
        /// such an archive is not pulled from its registry.
        image_archives: Vec<PathBuf> => image_archive(path: impl Into<PathBuf>) += path.into(),
        /// The owners of temporary files that the others name.
        kept: Vec<Arc<dyn Any + Send + Sync>>,
    }
}

deployer_core::declare! {
    /// A file for a bundle.
    #[derive(Clone, Debug)]
    #[must_use]
    pub struct NewFile for (NewFile) {
        path: String,
        content: FileSource,
        /// Marks the file as being for one platform. Other platforms may have their own files at the same path.
        platform: Option<Platform> => platform(platform: Platform) = Some(platform),
        /// Marks it as a program.
        executable: bool => executable() = true,
    }
}

#[derive(Clone)]
enum FileSource {
    Path(PathBuf),
    Bytes(Vec<u8>),
}

impl std::fmt::Debug for FileSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
        }
    }
}

impl NewFile {
    /// The file at `source`, as `path` in the bundle. It is streamed, so it may be of any size.
    pub fn from_path(path: impl Into<String>, source: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), content: FileSource::Path(source.into()), platform: None, executable: false }
    }

    /// `bytes`, as `path` in the bundle.
    pub fn from_bytes(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: FileSource::Bytes(bytes.into()), platform: None, executable: false }
    }

    async fn stage(self, fetcher: &Fetcher) -> Result<(BundledFile, Extent)> {
        let content = match self.content {
            FileSource::Path(source) => blocking(move || Extent::of_file(&source)).await?,
            FileSource::Bytes(bytes) => fetcher.cache().await?.put(bytes).await?,
        };
        let Self { path, platform, executable, .. } = self;
        Ok((BundledFile { path, platform, digest: content.digest, size: content.size, executable }, content))
    }
}

impl BundleBuilder {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            platforms: BTreeSet::new(),
            files: Vec::new(),
            images: Vec::new(),
            image_archives: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// Adds a platform to take images for. With none, the bundle is for `linux/amd64`.
    pub fn platform(mut self, platform: Platform) -> Self {
        self.platforms.insert(platform);
        self
    }

    #[cfg(feature = "hosts")]
    pub(crate) fn keeping(mut self, owner: Arc<dyn Any + Send + Sync>) -> Self {
        self.kept.push(owner);
        self
    }

    /// Downloads the images and writes the bundle. The file appears, or the tag moves, only once the bundle is
    /// complete.
    pub async fn write(mut self, to: impl Into<BundleLocation>) -> Result<Contents> {
        let (to, _kept) = (to.into(), std::mem::take(&mut self.kept));
        let (place, fetcher) = (to.place()?, to.fetcher());
        match &place {
            Place::Registry(reference) if reference.digest.is_some() => {
                return Err(Error::input(format!("a bundle is pushed to a tag, and {to} names a digest")));
            }
            Place::File(path) if path.is_dir() => {
                return Err(Error::input("a bundle is a file, and this is a folder").at(Location::of_path(path)));
            }
            _ => {}
        }
        let layout = self.lay_out(&fetcher).await?;
        let contents = layout.contents.clone();
        to.digest.as_deref().map(Digest::parse).transpose()?.map_or(Ok(()), |it| contents.check_digest(it))?;
        match place {
            Place::File(path) => {
                let observer = fetcher.observer().clone();
                blocking(move || archive::write(&layout, &path, &observer)).await?;
            }
            Place::Registry(reference) => push::bundle(&layout, &reference, &fetcher).await?,
        }
        Ok(contents)
    }

    async fn lay_out(self, fetcher: &Fetcher) -> Result<Layout> {
        let mut platforms: Vec<_> = self.platforms.into_iter().collect();
        if platforms.is_empty() {
            platforms.push(Platform::default());
        }
        let (mut parts, mut blobs, mut files) = (Parts::new(), Blobs::default(), Vec::new());
        for (file, content) in several(self.files.into_iter().map(|file| file.stage(fetcher).boxed()).collect()).await?
        {
            parts.entry(file.platform.clone()).or_default().insert(content.digest);
            blobs.add(content);
            files.push(file);
        }
        // A fault in the files is better found before gigabytes are downloaded.
        Catalog::new(self.name.clone(), platforms.clone(), files.clone(), Vec::new())?;
        let archived = Archived::read(&self.image_archives, fetcher.cache().await?).await?;
        let images = images::pull(&self.images, &archived, &platforms, fetcher, &mut parts, &mut blobs).await?;
        Layout::new(Catalog::new(self.name, platforms, files, images)?, parts, blobs, fetcher.cache().await?).await
    }
}
