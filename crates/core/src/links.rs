//! How far the symbolic links in a folder may lead.
//!
//! Whoever wrote a chart chose its links. Without a limit, one to `~/.kube/config` would put that file in the release.

use std::path::{Path, PathBuf};

use crate::error::{Error, Location, Result};

const GIT: &str = ".git";

/// The folder that links have to stay within.
pub struct LinkBoundary(PathBuf);

impl LinkBoundary {
    /// For the links in `folder`: its git work tree, or with none its parent folder. Where that is the home folder or
    /// one above it, the boundary is `folder` itself.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(|cause| Error::io("read the folder", folder, &cause))?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
        let work_tree = folder.ancestors().find(|above| above.join(GIT).exists());
        let wider = work_tree.or(folder.parent()).filter(|wider| !home.starts_with(wider));
        Ok(Self(wider.unwrap_or(&folder).to_owned()))
    }

    /// Where `link` leads in the end, unless that is out of bounds.
    pub fn follow(&self, link: &Path) -> Result<PathBuf> {
        let target = link.canonicalize().map_err(|cause| Error::io("follow the link", link, &cause))?;
        let place = match target.strip_prefix(&self.0) {
            // Git's own files are no part of the work tree, and CI systems keep their token among them.
            Ok(inner) if inner.iter().any(|part| part == GIT) => "among git's own files".to_owned(),
            Ok(_) if target.join(GIT).exists() && target == self.0 => "a folder with git's own files".to_owned(),
            Ok(_) => return Ok(target),
            Err(_) => format!("outside {}", self.0.display()),
        };
        Err(Error::input(format!("the link leads to {}, which is {place}", target.display()))
            .at(Location::of_path(link))
            .with_hint("if its content is meant to be used, put a copy in the link's place"))
    }

    /// Checks each link that `path` goes through, of those that lie within the boundary.
    pub fn check_path(&self, path: &Path) -> Result<()> {
        let lies_within = |link: &Path| {
            let folder = link.parent().map(|folder| Path::new(".").join(folder));
            folder.and_then(|folder| folder.canonicalize().ok()).is_some_and(|folder| folder.starts_with(&self.0))
        };
        // A slash at the end would make the system look through the last link.
        let path: PathBuf = path.components().collect();
        let mut links = path.ancestors().filter(|step| step.is_symlink() && lies_within(step));
        links.try_for_each(|link| self.follow(link).map(drop))
    }
}
