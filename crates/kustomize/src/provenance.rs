//! Where an object came from and what changed it, for the annotations of `buildMetadata`.

use std::path::Path;

use crate::folder::joined;
use crate::repository::Repository;
use crate::resource::Resource;

/// A file, or the generator or transformer that a file configures.
#[derive(Clone, Default)]
pub struct Origin {
    /// From the folder that is built, or from the top of the repository.
    path: String,
    repository: String,
    reference: String,
    /// The kind, the name and the namespace of the generator or transformer.
    configured: Option<[String; 3]>,
}

impl Origin {
    pub fn in_repository(repository: &Repository, folder: &str) -> Self {
        let (reference, repository) = (repository.reference.clone(), repository.to_string());
        Self { path: folder.to_owned(), repository, reference, configured: None }
    }

    pub fn joined(&self, name: &str) -> Self {
        Self { path: joined(Path::new(&self.path), name).display().to_string(), ..self.clone() }
    }

    /// The built-in of this `kind`, as a key of this kustomization file sets it up.
    pub fn configuring(&self, kind: &str) -> Self {
        Self { configured: Some([kind.to_owned(), String::new(), String::new()]), ..self.clone() }
    }

    /// The built-in that the object `configuration` sets up.
    pub fn of_plugin(configuration: &Resource) -> Self {
        let names = [configuration.kind(), configuration.name(), configuration.namespace()].map(str::to_owned);
        Self { configured: Some(names), ..configuration.history.origin.as_deref().cloned().unwrap_or_default() }
    }

    /// As YAML, with its keys in kustomize's order.
    pub fn describe(&self) -> String {
        let line = |key: &str, value: &str| match value {
            "" => String::new(),
            _ => format!("{key}: {}", deployer_core::yaml::to_string(&value.into())),
        };
        let repository = line("repo", &self.repository) + &line("ref", &self.reference);
        let Some([kind, name, namespace]) = &self.configured else { return line("path", &self.path) + &repository };
        let (file, names) = (line("configuredIn", &self.path), line("  name", name) + &line("  namespace", namespace));
        format!("{repository}{file}configuredBy:\n  apiVersion: builtin\n  kind: {kind}\n{names}")
    }
}
