//! Builds a kustomization into the objects that `kustomize build` prints. `docs/guides/kustomize.md` lists what differs.
//!
//! Files, downloads, git and charts are all reached through a [`Host`].
//!
//! Use it through the crate `deployer`. Only what that exports is stable.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod build;
mod fields;
mod finish;
mod folder;
mod generate;
mod keys;
mod known_keys;
mod provenance;
mod references;
mod repository;
mod resource;
mod schema;
mod select;
mod transform;
mod tree;
mod vars;

use std::path::{Path, PathBuf};

use deployer_core::error::Result;
use serde_json::Value;

pub use build::build;
pub use repository::Repository;

/// All that a build can reach. The load restrictions are checked before a file is read.
pub trait Host {
    /// What is at `path`, if anything is.
    fn find(&self, path: &Path) -> Result<Option<Entry>>;

    fn read(&self, path: &Path) -> Result<Vec<u8>>;

    fn download(&self, url: &str) -> Result<Vec<u8>>;

    /// A folder with the repository's files, which lasts as long as the host. Its path goes through no link.
    fn check_out(&self, repository: &Repository) -> Result<PathBuf>;

    fn load_chart(&self, location: ChartLocation<'_>) -> Result<Box<dyn Chart + '_>>;

    fn warn(&self, message: String);
}

/// A file or a folder.
pub struct Entry {
    /// Absolute, and with all links followed.
    pub path: PathBuf,
    pub is_folder: bool,
}

/// Which files a local kustomization may read. A remote one is always restricted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadRestrictions {
    /// Those in and below its own folder.
    #[default]
    RootOnly,
    None,
}

pub enum ChartLocation<'a> {
    Folder(&'a Path),
    /// `version` is a version or a constraint.
    Repository {
        url: &'a str,
        name: &'a str,
        version: Option<&'a str>,
    },
}

pub trait Chart {
    /// One of the chart's own files, such as `values.yaml`.
    fn file(&self, name: &str) -> Result<Option<Vec<u8>>>;

    /// What `helm template` would print.
    fn render(&self, release: Release<'_>) -> Result<String>;
}

/// The arguments of `helm template`.
pub struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// Later ones win.
    pub values: Vec<Value>,
    pub kube_version: Option<&'a str>,
    pub api_versions: Vec<String>,
    pub include_crds: bool,
    pub skip_hooks: bool,
    pub skip_tests: bool,
}
