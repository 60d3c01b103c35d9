//! Stores a bundle as one file, which is an OCI image layout in a tar archive. The archive is not compressed, so blobs
//! can be read in place.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use super::Blobs;
use super::format::{Layout, describe, total};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fetch::registry::{MAX_MANIFEST_SIZE, Manifest, OCI_INDEX};
use crate::fetch::{Digest, Extent, Progress, write_atomically};

const BLOCK: u64 = 512;
const BLOBS: &str = "blobs/sha256/";

/// The same bundle always gives the same bytes.
pub(super) fn write(layout: &Layout, path: &Path, observer: &Observer) -> Result<()> {
    let unwritable = |why: io::Error| Error::io("write the bundle", path, &why);
    let blobs: Vec<&Extent> = [&layout.root].into_iter().chain(&layout.parts).chain(layout.blobs.0.values()).collect();
    let size = total(blobs.iter().map(|blob| blob.size));
    let mut progress = Progress::new(observer, path.display().to_string(), Some(size));
    let index =
        Manifest { schema_version: 2, manifests: Some(vec![describe(OCI_INDEX, &layout.root)]), ..Manifest::default() };
    let index = serde_json::to_string(&index).unwrap_or_default();
    let written = write_atomically(path, |file| {
        let mut out = BufWriter::new(file);
        let mut put = |bytes: &[u8]| out.write_all(bytes).map_err(unwritable);
        for (name, text) in [("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#), ("index.json", &index)] {
            put(header(name, text.len() as u64).map_err(unwritable)?.as_bytes())?;
            put(text.as_bytes())?;
            put(&padding(text.len() as u64))?;
        }
        for blob in blobs {
            put(header(&format!("{BLOBS}{}", blob.digest.hex()), blob.size).map_err(unwritable)?.as_bytes())?;
            blob.stream(|piece| {
                progress.advance(piece.len() as u64);
                put(piece)
            })?;
            put(&padding(blob.size))?;
        }
        put(&[0; 2 * BLOCK as usize])?;
        out.flush().map_err(unwritable)
    });
    progress.finish(size, &written);
    written
}

fn header(name: &str, size: u64) -> io::Result<tar::Header> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name)?;
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    Ok(header)
}

fn padding(size: u64) -> Vec<u8> {
    vec![0; (size.next_multiple_of(BLOCK) - size) as usize]
}

/// The digest of the root, and where each blob claims to lie. Only the headers are read.
pub(super) fn scan(path: &Path) -> Result<(Digest, Blobs)> {
    let unreadable = |why: io::Error| Error::io("read the bundle", path, &why);
    let mut file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    let mut magic = Vec::new();
    (&file).take(2).read_to_end(&mut magic).and_then(|_| file.rewind()).map_err(unreadable)?;
    if magic == [0x1f, 0x8b] {
        return Err(Error::input("this is not a bundle, or it is gzipped").with_hint("a bundle is a plain tar archive"));
    }
    let not_a_bundle =
        || Error::input("this is not a bundle, or it is damaged: the tar archive does not hold an OCI layout");
    let (mut index, mut blobs) = (Vec::new(), Blobs::default());
    let mut archive = tar::Archive::new(file);
    for entry in archive.entries_with_seek().map_err(unreadable)?.raw(true) {
        let entry = entry.map_err(|_| not_a_bundle())?;
        let (offset, size) = (entry.raw_file_position(), entry.size());
        if offset.saturating_add(size) > length {
            return Err(Error::input("the bundle is truncated").with_hint("copy it again"));
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        if name == "index.json" {
            index.clear();
            entry.take(MAX_MANIFEST_SIZE).read_to_end(&mut index).map_err(unreadable)?;
        } else if let Some(digest) = name.strip_prefix(BLOBS).and_then(|hex| Digest::parse(hex).ok()) {
            blobs.add(Extent { digest, path: path.to_owned(), offset, size });
        }
    }
    match Manifest::parse(&index).map_err(|_| not_a_bundle())?.children() {
        [root] => Ok((root.digest, blobs)),
        _ => Err(Error::input("this is not a bundle: it does not hold exactly one artifact")),
    }
}
