//! Gives a bundle's content piece by piece, for sending it to hosts.

use std::collections::BTreeMap;

use super::format::{describe, read_manifest};
use super::{Bundle, BundledFile, BundledImage, Platform};
use crate::error::Result;
use crate::fetch::Extent;
use crate::fetch::registry::Descriptor;

/// What an image is made of.
pub(crate) struct ImagePieces {
    pub top: Descriptor,
    /// With the top.
    pub manifests: Vec<Extent>,
    pub blobs: Vec<Extent>,
}

impl Bundle {
    pub(crate) fn content_of(&self, file: &BundledFile) -> Result<Extent> {
        self.blobs.get(file.digest).cloned()
    }

    /// With a `platform`, leaves out what only others need.
    pub(crate) async fn pieces_of(&self, image: &BundledImage, platform: Option<&Platform>) -> Result<ImagePieces> {
        let is_wanted = |child: &&Descriptor| {
            platform.zip(child.platform.as_ref()).is_none_or(|(platform, machine)| platform.takes(machine))
        };
        let top = self.blobs.get(image.digest)?;
        let (mut manifests, mut blobs, mut pending) = (Vec::new(), BTreeMap::new(), vec![top.clone()]);
        while let Some(extent) = pending.pop() {
            let manifest = read_manifest(&extent).await?;
            for child in manifest.children().iter().filter(is_wanted) {
                pending.push(self.blobs.get(child.digest)?.clone());
            }
            for blob in manifest.blobs() {
                blobs.insert(blob.digest, self.blobs.get(blob.digest)?.clone());
            }
            manifests.push(extent);
        }
        let top = describe(read_manifest(top).await?.media_type(), top);
        Ok(ImagePieces { top, manifests, blobs: blobs.into_values().collect() })
    }
}

impl Platform {
    /// Whether content for this platform runs on a `host`, whose variant is not known.
    pub(crate) fn runs_on(&self, host: &Self) -> bool {
        host.takes(&self.to_machine())
    }
}
