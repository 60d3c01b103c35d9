//! Helm charts: loading them, layering their values, and rendering them as Helm does.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod cluster_view;
mod coalesce;
mod convert;
mod crds;
mod documents;
mod downloader;
mod file;
mod functions;
mod glob;
mod load;
mod lock;
mod metadata;
mod pack;
mod parse;
mod record;
mod render;
mod schema;
mod scope;
mod tree;
mod unread;
mod values;

use aws_lc_rs::digest;

pub use cluster_view::{ClusterView, OfflineCluster, release_numbers};
pub use convert::to_pretty_yaml;
pub use crds::crds;
pub use deployer_core::manifest::{Document, Rendered, placed_in};
pub use documents::{HOOK_EVENTS, Listing, keep_templates};
pub use downloader::{Downloader, SchemaFiles};
use file::{Content, File};
pub use glob::Glob;
use metadata::{Lock, Metadata};
pub use render::{RenderOptions, render};
pub use values::UserValues;
pub use values::Values;
pub use values::set::{Step, set_assignments};

use deployer_core::error::Result;

/// A chart and its subcharts. Only `Chart.yaml` and the lock are parsed before a render.
#[derive(Clone)]
pub struct Chart {
    /// Where it came from, for errors: a path or a URL, and for a subchart the path within that.
    origin: String,
    metadata: Metadata,
    lock: Option<Lock>,
    /// Every file that is not a subchart's.
    own_files: Vec<File>,
    subcharts: Vec<Chart>,
    /// Only that of the top chart is used.
    pub downloader: Downloader,
}

/// A dependency that a chart declares but does not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingDependency {
    pub name: String,
    /// A constraint, or empty.
    pub version: String,
    pub repository: String,
    /// The version in `Chart.lock` or `requirements.lock`.
    pub locked: Option<String>,
}

impl Chart {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn version(&self) -> &str {
        &self.metadata.version
    }

    /// Covers all that a render can see. Packaging a chart, which rewrites `Chart.yaml`, does not change it.
    pub fn digest(&self) -> Result<[u8; 32]> {
        let mut context = digest::Context::new(&digest::SHA256);
        let mut add = |bytes: &[u8]| {
            context.update(&(bytes.len() as u64).to_le_bytes());
            context.update(bytes);
        };
        add(&serde_json::to_vec(&self.metadata).unwrap_or_default());
        let mut files: Vec<_> =
            self.own_files.iter().filter(|file| !matches!(&*file.name, "Chart.yaml" | "Chart.lock")).collect();
        files.sort_by_key(|file| &file.name);
        for file in files {
            add(file.name.as_bytes());
            add(&file.read()?);
        }
        let mut subcharts = self.subcharts.iter().map(Self::digest).collect::<Result<Vec<_>>>()?;
        subcharts.sort_unstable();
        add(subcharts.as_flattened());
        Ok(context.finish().as_ref().try_into().unwrap_or_default())
    }

    /// Reads what is still on disk, so that the chart stays as it is whatever happens to its folder.
    pub fn hold(&mut self) -> Result<()> {
        for file in &mut self.own_files {
            file.content = Content::Held(file.read()?);
        }
        self.subcharts.iter_mut().try_for_each(Self::hold)
    }

    /// The dependencies of the top chart that `charts/` has no chart for, each version once.
    pub fn missing_dependencies(&self) -> Vec<MissingDependency> {
        let mut missing = Vec::new();
        for (wanted, locked) in self.locked_dependencies() {
            let dependency = MissingDependency {
                name: wanted.name.clone(),
                version: wanted.version.clone(),
                repository: wanted.repository.clone(),
                locked: locked.map(|locked| locked.version.clone()),
            };
            if !self.subcharts.iter().any(|held| held.name() == wanted.name) && !missing.contains(&dependency) {
                missing.push(dependency);
            }
        }
        missing
    }

    /// Adds a subchart, as if it were in `charts/`.
    pub fn add_dependency(&mut self, subchart: Chart) {
        self.subcharts.push(subchart);
    }

    fn file(&self, name: &str) -> Option<&File> {
        self.own_files.iter().rfind(|file| file.name == name)
    }

    fn place_of(&self, file: &str) -> String {
        format!("{}/{file}", self.origin)
    }

    fn templates(&self) -> impl Iterator<Item = &File> {
        self.own_files.iter().filter(|file| file.name.starts_with("templates/"))
    }

    /// What templates see as `.Files`.
    fn plain_files(&self) -> impl Iterator<Item = &File> {
        self.own_files.iter().filter(|file| match &*file.name {
            "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json" => false,
            "requirements.yaml" | "requirements.lock" => self.metadata.api_version == "v1",
            name => !name.starts_with("templates/"),
        })
    }
}

impl std::fmt::Debug for Chart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Chart({} {})", self.name(), self.version())
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests;
