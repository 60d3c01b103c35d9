//! Reads a helmfile as helmfile 1.5 does, and gives each release as the step of a stack.
//!
//! [`Helmfile::read`] finds the releases. Their values are worked out one release at a time, by [`Helmfile::step`],
//! because a release that is not selected may lack what its values need. Files, variables, programs and decryption are
//! reached only through a [`Host`].

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod assignments;
mod environment;
mod files;
mod hooks;
mod host;
mod merge;
mod order;
mod record;
mod release;
mod schema;
mod selector;
mod state;
mod step;
mod template;
mod tree;
mod vals;
mod yaml;

use deployer_core::error::Result;

pub use hooks::{Event, Hook};
pub use host::{Command, FileKind, Host, Purpose};
pub use release::{Presence, Release};
pub use step::Step;

use template::Renderer;
use tree::File;

/// What helmfile takes from its command line.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The default is `HELMFILE_ENVIRONMENT`, and then `default`.
    pub environment: Option<String>,
    /// Replaces the namespace of every release.
    pub namespace: Option<String>,
    /// Replaces the kubeconfig context of every release.
    pub context: Option<String>,
    /// A release is selected if it matches any of these, each of the form `a=b,c!=d`.
    pub selectors: Vec<String>,
    /// As for `--state-values-file`.
    pub values_files: Vec<String>,
    /// State values over those of the files.
    pub values: serde_json::Map<String, serde_json::Value>,
    /// As for `--state-values-set`.
    pub assignments: Vec<String>,
    /// As for `--state-values-set-string`.
    pub string_assignments: Vec<String>,
    /// Whether nothing is going to be installed. Hooks then see `diff` as the command.
    pub is_preview: bool,
}

/// A helmfile and those that it names, read for one environment.
pub struct Helmfile<'h> {
    renderer: Renderer<'h>,
    options: Options,
    environment: String,
    files: Vec<File>,
    releases: Vec<Release>,
}

impl<'h> Helmfile<'h> {
    /// Reads the file at `path`, or each file in that folder.
    pub fn read(path: &str, mut options: Options, host: &'h dyn Host) -> Result<Self> {
        let or_variable =
            |given: Option<String>, name| given.or_else(|| host.setting(name)).filter(|it| !it.is_empty());
        options.namespace = or_variable(options.namespace, "HELMFILE_NAMESPACE");
        options.context = or_variable(options.context, "HELMFILE_KUBE_CONTEXT");
        let environment = or_variable(options.environment.clone(), "HELMFILE_ENVIRONMENT");
        let environment = environment.unwrap_or_else(|| environment::DEFAULT.to_owned());

        let renderer = Renderer::new(host);
        let files = tree::read(&renderer, &options, &environment, path)?;
        let mut releases = Vec::new();
        for (place, file) in files.iter().enumerate() {
            releases.extend(release::read_all(&renderer, file, place)?);
        }
        let mut releases = order::without_duplicates(releases)?;
        order::link(&mut releases, &files, |error| host.cannot_install(error))?;
        Ok(Self { renderer, options, environment, files, releases })
    }

    /// The name of the environment.
    pub fn environment(&self) -> &str {
        &self.environment
    }

    /// All releases. Those of a nested helmfile come before those of the file that names it.
    pub fn releases(&self) -> &[Release] {
        &self.releases
    }
}
