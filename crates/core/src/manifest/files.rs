//! Finds the files of objects in a folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Location, Result};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The file at `path`, or the YAML and JSON files in and below a folder, in the order of their names.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    find_files(path, &mut HashSet::new(), &mut files)?;
    if files.is_empty() {
        return Err(Error::input("the folder holds no .yaml, .yml or .json file").at(Location::of_path(path)));
    }
    Ok(files)
}

/// Links are followed, and `visited` keeps a loop of them from going round.
fn find_files(folder: &Path, visited: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = |error| Error::io("read the folder", folder, &error);
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).map_err(unreadable)?;
    // Hidden names are other programs' business: `.git`, an editor's lock, the `..data` of a mounted ConfigMap.
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = visible.map(fs::DirEntry::path).collect();
    paths.sort();
    for path in paths {
        // A link that leads nowhere may have led to a folder, whose objects would now be pruned.
        let found = fs::metadata(&path)
            .map_err(|error| Error::io(if path.is_symlink() { "follow the link" } else { "read it" }, &path, &error))?;
        if found.is_dir() {
            find_files(&path, visited, files)?;
        } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
        {
            files.push(path);
        }
    }
    Ok(())
}
