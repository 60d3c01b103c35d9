//! A helmfile as a stack. The crate `deployer-helmfile` reads it, and each of its releases becomes a step.

#[cfg(feature = "bundle")]
mod bundle;
mod hooks;
mod host;
mod name;
mod program;
mod removal;
mod steps;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deployer_helmfile::{Hook, Presence};

use super::input::BaseLocation;
use super::{Stack, Step};
use crate::error::{Error, Result};
use crate::fetch::blocking;
use host::Snapshot;
use name::Origin;
use program::Cleanup;

/// The path of a helmfile that was given as text.
const TEXT_PATH: &str = "<helmfile>";

/// Where a stack's helmfile is.
#[derive(Clone)]
pub(super) struct Helmfile {
    /// A file or a folder, as seen from the stack's base.
    path: String,
    /// What a bundle knows of it. That stands in for the files of this machine.
    snapshot: Option<Arc<Snapshot>>,
}

/// What reading a helmfile has given, besides its steps.
pub(super) struct Reading {
    /// The options that it was read with.
    scope: Scope,
    releases: HashMap<String, Extras>,
    /// Faults that do not keep the steps from being shown.
    problems: Vec<Error>,
    /// The files that were read, if a bundle may be made.
    #[cfg_attr(not(feature = "bundle"), expect(dead_code))]
    snapshot: Snapshot,
    _cleanup: Cleanup,
}

/// What the keys of a step cannot say of its release.
struct Extras {
    presence: Presence,
    is_selected: bool,
    /// The hooks around its installation or removal.
    hooks: Vec<Hook>,
    /// Present if it has manifests or a kustomization in place of a chart.
    folder: Option<Folder>,
}

/// What helmfile makes a chart of.
struct Folder {
    name: String,
    values: serde_json::Value,
}

/// The options that decide which releases are read, and where they go.
#[derive(PartialEq)]
struct Scope {
    namespace: Option<String>,
    context: Option<String>,
    lists: [Vec<String>; 4],
    files: Vec<PathBuf>,
    include_needs: bool,
}

impl Stack {
    /// Reads a helmfile, or each helmfile in a folder such as `helmfile.d`. Its releases become the steps.
    ///
    /// [`from_file`](Self::from_file) does the same when it is given a folder, or a file that is not a stack file.
    /// Nothing is read until the stack is used. To [prune](Self::prune) the stack, you have to give it a name with
    /// [`named`](Self::named).
    ///
    /// ```no_run
    /// use deployer::{Deployer, stack::Stack};
    ///
    /// # async fn install() -> Result<(), deployer::Error> {
    /// let stack = Stack::from_helmfile("helmfile.yaml.gotmpl").environment("prod").selector("tier=data");
    /// Deployer::infer().await?.ensure_stack(stack).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn from_helmfile(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let (folder, name) = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !path.is_dir() => (folder, name.to_string_lossy()),
            _ => (path, ".".into()),
        };
        let helmfile = Helmfile { path: name.into_owned(), snapshot: None };
        Self { helmfile: Some(helmfile), base: BaseLocation::Folder(folder.to_owned()), ..Self::new("helmfile") }
            .obeying_lock()
    }

    /// For a helmfile that is in no file. Its paths are relative to the current folder.
    pub(super) fn from_helmfile_text(text: &[u8]) -> Self {
        Self { bytes: text.into(), lock: None, ..Self::from_helmfile(TEXT_PATH) }
    }

    /// Whether the stack is read from a helmfile.
    pub fn is_helmfile(&self) -> bool {
        self.helmfile.is_some()
    }

    /// The stack's name in `stack.lock`, which does not depend on [`named`](Self::named).
    pub(super) fn name_in_lock(&self) -> &str {
        let of_file = self.file.as_ref().and_then(|root| root.get("name")?.text());
        let of_helmfile = self.helmfile.as_ref().map(|helmfile| helmfile.path.trim_end_matches(".gotmpl"));
        of_file.or(of_helmfile).unwrap_or(&self.name)
    }

    /// Gives the stack this name, instead of the name in its file or the default name of a helmfile.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        (self.name, self.options.is_named) = (name.into(), true);
        self
    }

    /// As [`resolve`](Self::resolve). A helmfile is read again if it was read for other releases.
    pub(super) async fn resolve_helmfile(self, helmfile: Helmfile) -> Result<Self> {
        self.check_prunable()?;
        if self.reading().is_some_and(|reading| reading.scope == self.helmfile_scope()) {
            return Ok(self);
        } else if !self.vars.given.is_empty() && self.options.controlled.is_none() {
            return Err(Error::input("a helmfile takes state values instead of variables")
                .with_hint("use `state_values_set KEY=VALUE` or `state_values_file FILE`")
                .naming(&["state_values_set", "state_values_file"]));
        }
        // The hooks that clean up after an earlier reading run now, before those that prepare the new one.
        blocking(move || steps::read(Self { resolved: None, ..self }.with_new_decryptor(), &helmfile)).await
    }

    /// Fails if options for a helmfile are given to a stack that has none.
    pub(super) fn refuse_state_values(&self) -> Result<()> {
        let options = &self.options;
        if options.state_values.is_empty() && options.state_strings.is_empty() && options.state_files.is_empty() {
            return Ok(());
        }
        Err(Error::input("only a helmfile has state values, and this is a stack")
            .with_hint("use `var NAME=VALUE` or `var_file FILE`")
            .naming(&["var", "var_file"]))
    }

    /// Fails if the stack has a default name. That name depends on where the file is, so moving the file would hide
    /// what has to be pruned.
    fn check_prunable(&self) -> Result<()> {
        if !self.options.prune || self.options.is_named {
            return Ok(());
        }
        Err(Error::input("a helmfile can be pruned only if its stack is given a name")
            .with_hint("use `named NAME`, with the same name in every run of this environment")
            .naming(&["named"]))
    }

    fn helmfile_scope(&self) -> Scope {
        let options = &self.options;
        Scope {
            namespace: options.namespace.clone(),
            context: options.kube_context.clone(),
            lists: [&options.only, &options.selectors, &options.state_values, &options.state_strings].map(Clone::clone),
            files: options.state_files.clone(),
            include_needs: options.include_needs,
        }
    }

    fn reading(&self) -> Option<&Reading> {
        self.resolved.as_ref()?.helmfile.as_ref()
    }

    fn extras(&self, step: &Step) -> Option<&Extras> {
        self.reading()?.releases.get(&step.name)
    }

    /// For the step of a helmfile's release, whether the run is about it. helmfile has its own rules for that.
    pub(super) fn selects_release(&self, step: &Step) -> Option<bool> {
        self.extras(step).map(|extras| extras.is_selected)
    }

    /// The values of a helmfile's release that has manifests or a kustomization in place of a chart.
    pub(super) fn values_without_chart(&self, step: &Step) -> Option<serde_json::Value> {
        Some(self.extras(step)?.folder.as_ref()?.values.clone())
    }

    /// The name of the chart that helmfile installs for such a release.
    pub(super) fn wrapping_chart(&self, step: &Step) -> Option<String> {
        Some(self.extras(step)?.folder.as_ref()?.name.clone())
    }

    /// What keeps a helmfile from being installed, but not from being shown.
    pub(super) fn helmfile_problems(&self) -> &[Error] {
        self.reading().map_or(&[], |reading| &reading.problems)
    }
}

/// Whether a file that is no stack is meant as a helmfile, going by its name and its keys. It may be a template.
pub(super) fn is_helmfile(name: &str, bytes: &[u8]) -> bool {
    let Ok(text) = crate::yaml::decode(bytes, name) else { return false };
    let has = |keys: &[&str]| text.lines().any(|line| line.split_once(':').is_some_and(|(key, _)| keys.contains(&key)));
    let is_named_so = name.ends_with(".gotmpl") || name.rsplit('/').next().is_some_and(|it| it.starts_with("helmfile"));
    !has(&["apiVersion", "kind", "steps"]) && (is_named_so || has(&["releases", "helmfiles", "bases", "repositories"]))
}
