//! Reads a chart's files from a folder.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::budget::{Budget, MAX_FILE_BYTES, past_limit};
use super::ignore::Ignore;
use crate::file::{Content, File, read_sized};
use deployer_core::error::{Error, Location, Result};
use deployer_core::links::LinkBoundary;

const MAX_FOLDER_DEPTH: usize = 100;
const READ_LATER_FROM: u64 = 8 << 10;

/// The files under `root` that `.helmignore` leaves in. Symbolic links are followed within their boundary.
pub(super) fn read(root: &Path, budget: &mut Budget) -> Result<Vec<File>> {
    if !root.join("Chart.yaml").exists() {
        return Err(Error::input("the folder is not a chart: it has no Chart.yaml").at(Location::of_path(root)));
    }
    let rules = root.join(".helmignore");
    let boundary = LinkBoundary::around(root)?;
    if rules.is_file() {
        boundary.check_path(&rules)?;
    }
    let bytes = if rules.is_file() { contents(&rules, 0)? } else { Vec::new() };
    let name = rules.display().to_string();
    // Comments in a legacy encoding do no harm.
    let text = deployer_core::yaml::decode(&bytes, &name).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
    let ignore = Ignore::parse(&text, &name)?;
    let mut walk = Walk { ignore, boundary, budget, files: Vec::new(), links: Vec::new() };
    walk.folder(root, "", 0).map_err(|error| error.at(Location::of_path(root)))?;
    Ok(walk.files)
}

struct Walk<'a> {
    ignore: Ignore,
    boundary: LinkBoundary,
    budget: &'a mut Budget,
    files: Vec<File>,
    /// The targets of the links that the walk is within.
    links: Vec<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, prefix: &str, depth: usize) -> Result<()> {
        if depth > MAX_FOLDER_DEPTH {
            return Err(past_limit(format!("folders are nested deeper than the limit of {MAX_FOLDER_DEPTH}")));
        }
        let mut entries = fs::read_dir(folder)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|cause| Error::io("read the folder", folder, &cause))?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let metadata = match if is_link { fs::metadata(&path) } else { entry.metadata() } {
                Ok(metadata) if self.ignore.excludes(&name, metadata.is_dir()) => continue,
                Ok(metadata) => metadata,
                Err(_) if self.ignore.excludes(&name, false) => continue,
                Err(cause) => return Err(Error::io(if is_link { "follow the link" } else { "read" }, &path, &cause)),
            };
            let target = is_link.then(|| self.boundary.follow(&path)).transpose()?;
            if metadata.is_file() {
                self.budget.admit(&name, metadata.len())?;
                let is_template = prefix.split('/').any(|folder| folder == "templates");
                self.files.push(match metadata.len() {
                    size @ 1.. if is_template || size >= READ_LATER_FROM => {
                        File { name, content: Content::OnDisk { path: path.into(), size } }
                    }
                    size => File::new(name, contents(&path, size)?),
                });
            } else if metadata.is_dir() {
                self.budget.admit(&name, 0)?;
                let outside = self.links.len();
                if let Some(target) = target {
                    self.enter_link(&path, target)?;
                }
                self.folder(&path, &format!("{name}/"), depth + 1)?;
                self.links.truncate(outside);
            } else {
                return Err(Error::input("a chart can hold only files and folders").at(Location::of_path(&path)));
            }
        }
        Ok(())
    }

    fn enter_link(&mut self, link: &Path, target: PathBuf) -> Result<()> {
        if self.links.contains(&target) {
            return Err(Error::input("the link leads back to a folder that holds it").at(Location::of_path(link)));
        }
        self.links.push(target);
        Ok(())
    }
}

fn contents(path: &Path, size: u64) -> Result<Vec<u8>> {
    if size > 0 {
        return read_sized(path, size);
    }
    // Some files, as under /proc, state no size.
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|cause| Error::io("read the file", path, &cause))
}
