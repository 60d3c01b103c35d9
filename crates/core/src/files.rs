//! Paths as users write them, and files that may be of any size.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, ErrorKind, Location, Result};

/// `name` as seen from `folder`, with `.` and `..` worked out by their text alone.
pub fn join(folder: &str, name: &str) -> String {
    let folder = if name.starts_with('/') { "/" } else { folder };
    let is_absolute = folder.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." if is_absolute || parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        path if is_absolute => format!("/{path}"),
        path if path.is_empty() => ".".to_owned(),
        path => path,
    }
}

/// All that `opened` holds, unless that is more than `limit` bytes. Errors call it `path`.
pub fn read_bounded(opened: std::io::Result<impl Read>, path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = opened.and_then(|source| source.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::io("read the file", path, &cause))? as u64 > limit {
        let message = format!("the file is larger than the limit of {} MiB", limit >> 20);
        return Err(Error::new(ErrorKind::Limit, message).at(Location::of_path(path)));
    }
    Ok(bytes)
}
