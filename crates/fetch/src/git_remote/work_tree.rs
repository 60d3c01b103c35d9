//! Writes the files of a commit into a folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::pack::{Id, Objects, take};
use super::{damaged, parse_id};
use crate::{FetchOptions, quote};
use deployer_core::cancel;

const MAX_DEPTH: usize = 64;
/// What even an empty file takes on a disk. A small pack can name the same folder millions of times.
const BYTES_PER_ENTRY: u64 = 4096;
/// The target of a link that led outside. Whoever follows it gets an error, where a missing link would go unnoticed.
const NOWHERE: &str = ".git/outside-the-repository";

pub(super) fn write(objects: &Objects, commit: Id, folder: &Path, options: &FetchOptions) -> io::Result<()> {
    let commit = objects.get("commit", commit)?;
    let tree = commit.strip_prefix(b"tree ").and_then(|rest| parse_id(str::from_utf8(rest.get(..40)?).ok()?));
    let mut pending = vec![(tree.ok_or_else(|| damaged("the commit names no tree"))?, folder.to_owned(), 0)];
    let mut links = Vec::new();
    // It marks the folder as a work tree, within which a chart's links may lead anywhere.
    fs::create_dir(folder.join(".git"))?;
    while let Some((tree, parent, depth)) = pending.pop() {
        let tree = objects.get("tree", tree)?;
        let mut entries = tree.as_slice();
        while !entries.is_empty() {
            cancel::check().and_then(|()| options.spend(BYTES_PER_ENTRY)).map_err(io::Error::other)?;
            let (mode, name, id) = (word(&mut entries, b' ')?, word(&mut entries, 0)?, take(&mut entries)?);
            let path = parent.join(checked_name(&name)?);
            match mode.as_slice() {
                b"40000" | b"040000" if depth >= MAX_DEPTH => {
                    return Err(damaged(format!("its folders are nested more than {MAX_DEPTH} deep")));
                }
                b"40000" | b"040000" => fs::create_dir(&path).map(|()| pending.push((id, path, depth + 1)))?,
                b"120000" => links.push((path, id)),
                // A submodule stays empty, as after `git clone`.
                b"160000" => fs::create_dir(&path)?,
                _ => {
                    let content = objects.get("blob", id)?;
                    options.spend(content.len() as u64).map_err(io::Error::other)?;
                    File::create_new(&path)?.write_all(&content)?;
                }
            }
        }
    }
    // Links come last, so that nothing is written through one.
    for (path, target) in &links {
        symlink(OsStr::from_bytes(&objects.get("blob", *target)?), path)?;
    }
    let root = folder.canonicalize()?;
    let stays_inside = |path: &Path| path.canonicalize().is_ok_and(|target| target.starts_with(&root));
    for (path, _) in links.iter().filter(|(path, _)| !stays_inside(path)) {
        fs::remove_file(path).and_then(|()| symlink(NOWHERE, path))?;
    }
    Ok(())
}

fn word(entries: &mut &[u8], end: u8) -> io::Result<Vec<u8>> {
    let mut word = Vec::new();
    entries.read_until(end, &mut word)?;
    word.pop_if(|last| *last == end).map(|_| word).ok_or_else(|| damaged("a tree object is truncated"))
}

fn checked_name(name: &[u8]) -> io::Result<&OsStr> {
    if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.eq_ignore_ascii_case(b".git") {
        return Err(damaged(format!("it has a file with the name {:?}", quote(&String::from_utf8_lossy(name)))));
    }
    Ok(OsStr::from_bytes(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_its_folder() {
        for name in ["", ".", "..", "../a", "/a", ".git", ".GIT"] {
            assert!(checked_name(name.as_bytes()).is_err(), "{name}");
        }
        assert!(checked_name(b"..data").is_ok());
    }
}
