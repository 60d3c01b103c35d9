//! A component together with settings that fit it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::conform::Problems;
use super::definition::Definition;
use super::files::{DEFINITION, FILES, TEMPLATES};
use super::functions::ABOUT_THE_CLUSTER;
use super::{Settings, render};
use crate::error::Result;
use crate::mask::Masker;

/// The annotation in a record's chart that lists the secret settings, as JSON pointers. Helm keeps it in a rollback.
pub(crate) const SECRET_SETTINGS: &str = "deployer/secret-settings";

const SHORTEST_SECRET: usize = 4;

/// A component with validated settings, which is ready to render.
#[derive(Clone)]
pub struct ConfiguredComponent {
    pub(super) definition: Arc<Definition>,
    /// What the user gave.
    pub(crate) given: Value,
    /// The same, with every default filled in.
    pub(super) complete: Value,
}

impl ConfiguredComponent {
    pub(super) fn new(definition: Arc<Definition>, settings: &Settings) -> Result<Self> {
        let (declared, merged) = (&definition.settings, settings.merged()?);
        let (complete, given) = Problems::gather(|problems| {
            let given = declared.read(&merged, "", problems);
            (declared.complete(Some(&given), "", problems), given)
        })?;
        Ok(Self { definition, given, complete })
    }

    /// The same component with other settings.
    pub(crate) fn with_settings(&self, given: &Value) -> Result<Self> {
        Self::new(self.definition.clone(), &Settings::new().object(given))
    }

    /// The path and the content of each file that a render can see.
    pub(crate) fn contents(&self) -> Vec<&[u8]> {
        let is_seen = |path: &str| path == DEFINITION || path.starts_with(TEMPLATES) || path.starts_with(FILES);
        let files = self.definition.files.iter().filter(|(path, _)| is_seen(path));
        files.flat_map(|(path, content)| [path.as_bytes(), content]).collect()
    }

    /// Whether a render with no cluster may give something else than one with a cluster.
    pub(crate) fn asks_the_cluster(&self) -> Result<bool> {
        let env = render::environment(&self.definition)?;
        let mut variables = env.templates().flat_map(|(_, template)| template.undeclared_variables(false));
        Ok(variables.any(|variable| ABOUT_THE_CLUSTER.contains(&variable.as_str())))
    }

    /// Tells `masker` the values of the secret settings.
    pub(crate) fn tell_secrets(&self, masker: &Masker) {
        let pointers = self.definition.settings.secrets_in(&self.complete);
        pointers.iter().filter_map(|it| self.complete.pointer(it)).for_each(|value| tell_secret(masker, value));
    }

    /// What stands for it in a release's record, in place of a `Chart.yaml`.
    pub(super) fn metadata(&self) -> Value {
        let Definition { name, version, description, settings, .. } = &*self.definition;
        let mut metadata = json!({"apiVersion": "v2", "name": name, "version": version, "description": description});
        let secrets = settings.secrets_in(&self.given);
        if !secrets.is_empty() {
            metadata["annotations"] = json!({SECRET_SETTINGS: Value::from(secrets).to_string()});
        }
        metadata
    }
}

/// Adds one scalar of a secret setting to `masker`. A value such as `1` or `true` is not masked, because that would
/// garble all output and the gaps would reveal it.
pub(crate) fn tell_secret(masker: &Masker, value: &Value) {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if text.trim().len() >= SHORTEST_SECRET && !matches!(text.as_str(), "true" | "false") {
        masker.add_secret_variable(value);
        // This has the release record it, for runs that are not given the settings.
        masker.add_every_string(&text.into());
    }
}
