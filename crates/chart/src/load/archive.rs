//! Reads a chart from a gzipped tar archive. Nothing is unpacked to disk.

use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use super::budget::{Budget, too_large};
use crate::File;
use deployer_core::error::{Error, Result};

/// The files in `archive`, named from within its top folder.
pub(super) fn read(archive: &[u8], budget: &mut Budget) -> Result<Vec<File>> {
    if !archive.starts_with(&[0x1f, 0x8b]) {
        return Err(Error::input("this is not a chart: expected a folder or a gzipped tar archive (.tgz)"));
    }
    // The stream is capped too, since headers and padding can be as large as any file.
    let (remaining, allowed) = (budget.remaining(), budget.remaining() + 1);
    let mut tar = tar::Archive::new(MultiGzDecoder::new(archive).take(allowed));
    let files = entries(&mut tar, budget);
    let mut stream = tar.into_inner();
    if stream.limit() == 0 {
        return Err(too_large());
    }
    let files = files?;
    // The checksum comes last. Whatever follows it is not the chart's.
    match io::copy(&mut stream, &mut io::sink()) {
        Err(cause) if cause.to_string().contains("checksum") => return Err(damaged(cause)),
        _ => budget.spend((allowed - stream.limit()).saturating_sub(remaining - budget.remaining()))?,
    }
    Ok(files)
}

fn entries(tar: &mut tar::Archive<impl Read>, budget: &mut Budget) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in tar.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        budget.admit(&path, entry.size())?;
        if kind.is_dir() || kind.is_pax_global_extensions() || is_apple_metadata(&path) {
            continue;
        }
        let name = name_within_chart(&path)?;
        let mut bytes = Vec::with_capacity(entry.size() as usize);
        if entry.read_to_end(&mut bytes).map_err(damaged)? as u64 != entry.size() {
            return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
        }
        files.push(File::new(name, bytes));
    }
    Ok(files)
}

/// macOS's tar adds a `._NAME` beside each file and folder that has extended attributes.
fn is_apple_metadata(path: &str) -> bool {
    crate::base_name(path).starts_with("._")
}

fn name_within_chart(path: &str) -> Result<String> {
    let outside = || Error::input(format!("the archive's entry {path:?} is outside the chart's folder"));
    let (_, inner) = path
        .split_once(['/', '\\'])
        .ok_or_else(|| outside().with_hint("a chart's archive holds one folder, with Chart.yaml in it"))?;
    let has_drive = matches!(inner.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    if has_drive || inner.starts_with(['/', '\\']) {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in inner.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(outside)?),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { Err(outside()) } else { Ok(parts.join("/")) }
}

fn damaged(cause: io::Error) -> Error {
    Error::input(format!("the archive is damaged: {cause}"))
}
