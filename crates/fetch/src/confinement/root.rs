//! The one folder that somebody else's file may name paths in.

use std::path::{Component, Path, PathBuf};

use deployer_core::error::{Error, Result};

/// A folder that paths have to stay beneath.
///
/// Readers follow the links that they find within a folder, so whoever fills this one must leave none that leads outside.
#[derive(Debug)]
pub struct Root(PathBuf);

impl Root {
    pub fn new(folder: &Path) -> Result<Self> {
        folder.canonicalize().map(Self).map_err(|cause| Error::io("read the folder", folder, &cause))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Fails if `path` leads outside. The path need not exist.
    ///
    /// It is followed one name at a time, and refused as soon as it strays, so the answer tells nothing of what exists
    /// outside.
    pub fn check(&self, path: &Path) -> Result<()> {
        let outside = || Error::input("this path leads outside the stack's source");
        let mut real = PathBuf::new();
        for part in std::path::absolute(path).map_err(|_| outside())?.components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::CurDir => {}
                name => real.push(name),
            }
            if !real.starts_with(&self.0) && !self.0.starts_with(&real) {
                return Err(outside());
            } else if real.is_symlink() {
                real = real.canonicalize().map_err(|_| outside())?;
            }
        }
        if real.starts_with(&self.0) { Ok(()) } else { Err(outside()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_path_leads_outside() {
        let parent = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(parent.path().join("root/a/b")).unwrap();
        let root = Root::new(&parent.path().join("root")).unwrap();
        for (link, target) in [("a/up", ".."), ("a/out", "../.."), ("deep", "a/b"), ("dangling", "absent")] {
            std::os::unix::fs::symlink(target, root.path().join(link)).unwrap();
        }
        for inside in ["", "absent/file", "a/../a/b", "a/up/a", "deep/../..", "../root/a"] {
            assert!(root.check(&root.path().join(inside)).is_ok(), "{inside}");
        }
        for outside in ["..", "../other", "../other/../root", "a/up/..", "a/out", "a/out/other", "dangling", "/etc"] {
            assert!(root.check(&root.path().join(outside)).is_err(), "{outside}");
        }
    }
}
