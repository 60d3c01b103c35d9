//! What a bundle holds. The catalog in a bundle is these types as JSON.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Platform;
use crate::error::{Error, Result};
use crate::fetch::{Digest, fetch_error};

const VERSION: u32 = 1;

/// The table of a bundle's contents.
#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    pub(super) digest: Digest,
    pub(super) size: u64,
    #[serde(flatten)]
    pub(super) catalog: Catalog,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Catalog {
    version: u32,
    name: String,
    platforms: Vec<Platform>,
    files: Vec<BundledFile>,
    images: Vec<BundledImage>,
}

/// A file in a bundle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BundledFile {
    pub(super) path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) platform: Option<Platform>,
    pub(super) digest: Digest,
    pub(super) size: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) executable: bool,
}

/// A container image in a bundle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BundledImage {
    pub(super) reference: String,
    pub(super) digest: Digest,
    pub(super) size: u64,
    pub(super) platforms: Vec<Platform>,
}

impl Contents {
    /// The bundle's name.
    pub fn name(&self) -> &str {
        &self.catalog.name
    }

    /// The bundle's digest, as `sha256:…`. It covers all content, and is the same in a file and in a registry.
    pub fn digest(&self) -> String {
        self.digest.to_string()
    }

    /// The size of all files and images in bytes. Content that they share is counted once.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The platforms that it was made for.
    pub fn platforms(&self) -> &[Platform] {
        &self.catalog.platforms
    }

    /// The files, by path.
    pub fn files(&self) -> &[BundledFile] {
        &self.catalog.files
    }

    /// The images, by reference.
    pub fn images(&self) -> &[BundledImage] {
        &self.catalog.images
    }

    #[cfg(feature = "controller")]
    pub(super) fn keep_only_files(&mut self, is_wanted: fn(&str) -> bool) {
        self.catalog.files.retain(|file| is_wanted(&file.path));
        self.catalog.images.clear();
    }
}

impl BundledFile {
    /// Its path in the bundle, with `/` between folders.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The one platform that it is for, unless it is for all.
    pub fn platform(&self) -> Option<&Platform> {
        self.platform.as_ref()
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether it is a program.
    pub fn is_executable(&self) -> bool {
        self.executable
    }
}

impl BundledImage {
    /// Where it came from, in full: `docker.io/library/nginx:1.27`.
    pub fn reference(&self) -> &str {
        &self.reference
    }

    /// The digest that it has in a registry that it is pushed to.
    pub fn digest(&self) -> String {
        self.digest.to_string()
    }

    /// The bytes of its layers, for all of its platforms.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The platforms that the bundle holds it for.
    pub fn platforms(&self) -> &[Platform] {
        &self.platforms
    }
}

impl Catalog {
    /// Puts everything in order, so that the same content gives the same bytes.
    pub fn new(
        name: String,
        platforms: Vec<Platform>,
        mut files: Vec<BundledFile>,
        mut images: Vec<BundledImage>,
    ) -> Result<Self> {
        sort_files(&mut files);
        files.dedup_by(|a, b| {
            (&a.path, &a.platform, a.digest, a.executable) == (&b.path, &b.platform, b.digest, b.executable)
        });
        images.sort_by(|a, b| a.reference.cmp(&b.reference));
        Self { version: VERSION, name, platforms, files, images }.checked()
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let unreadable = |why| fetch_error("the bundle's catalog cannot be read").because(why);
        let Versioned { version } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if version != VERSION {
            let message = format!("the bundle has format version {version}, and this program reads version {VERSION}");
            return Err(Error::input(message).with_hint("use a newer deployer"));
        }
        let mut catalog: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        sort_files(&mut catalog.files);
        catalog.checked()
    }

    fn checked(self) -> Result<Self> {
        if self.name.is_empty() || self.name.contains(char::is_control) {
            return Err(Error::input(format!("{:?} cannot be the name of a bundle", self.name)));
        }
        let paths: BTreeSet<&str> = self.files.iter().map(BundledFile::path).collect();
        let mut seen = BTreeSet::new();
        for BundledFile { path, platform, .. } in &self.files {
            let is_name =
                |part: &str| !["", ".", ".."].contains(&part) && !part.contains(|c: char| c == '\\' || c.is_control());
            let mut folders = path.match_indices('/').filter_map(|(end, _)| path.get(..end));
            let fault = if !path.split('/').all(is_name) {
                "is not a plain relative path"
            } else if !seen.insert((path, platform)) {
                "is there twice, with different content"
            } else if folders.any(|folder| paths.contains(folder)) {
                "lies within another file"
            } else if platform.as_ref().is_some_and(|platform| !self.platforms.contains(platform)) {
                "is for a platform that the bundle is not for"
            } else {
                continue;
            };
            return Err(Error::input(format!("the bundle's file {path:?} {fault}")));
        }
        self.images.iter().try_for_each(|image| super::images::reference(&image.reference).map(drop))?;
        Ok(self)
    }
}

/// By path, and the file for every platform before those that replace it.
fn sort_files(files: &mut [BundledFile]) {
    files.sort_by(|a, b| (&a.path, &a.platform).cmp(&(&b.path, &b.platform)));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(version: u32, paths: &[&str]) -> Result<Catalog> {
        let files: Vec<_> =
            paths.iter().map(|path| json!({"path": path, "digest": Digest::of(b""), "size": 0})).collect();
        let catalog =
            json!({"version": version, "name": "site", "platforms": [], "files": files, "images": [], "new": 1});
        Catalog::parse(catalog.to_string().as_bytes())
    }

    #[test]
    fn a_file_cannot_leave_its_folder_or_clash() {
        assert!(parse(1, &["a/b", "a/c", "a..b"]).is_ok());
        for paths in [&["../a"][..], &["/a"], &["a/../../b"], &["a\\..\\b"], &[""], &["a", "a"], &["a", "a/b"]] {
            assert!(parse(1, paths).is_err(), "{paths:?}");
        }
    }

    #[test]
    fn a_later_format_is_named_as_such() {
        assert!(parse(2, &[]).unwrap_err().message().contains("format version 2"));
    }
}
