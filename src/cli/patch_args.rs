//! The flags that lay patches over any source.

use std::path::PathBuf;

use clap::Args;
use deployer::Patch;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Patches")]
pub struct PatchArgs {
    /// A file of patch layers, one for each YAML document (repeatable; layers apply in order)
    #[arg(long = "patch", value_name = "FILE")]
    patch_files: Vec<PathBuf>,

    /// Set a label on every object and pod template (repeatable)
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,

    /// Set an annotation on every object and pod template (repeatable)
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = annotation)]
    annotations: Vec<(String, String)>,

    /// Set the priority class of every pod
    #[arg(long, value_name = "NAME", value_parser = priority_class)]
    priority_class: Option<String>,
}

impl PatchArgs {
    /// The layers of the files in order, then one for the shorthands.
    pub fn layers(&self) -> anyhow::Result<Vec<Patch>> {
        let mut layers = Vec::new();
        for file in &self.patch_files {
            layers.extend(Patch::from_file(file)?);
        }
        let shorthands = self.priority_class.iter().fold(Patch::new(), Patch::priority_class);
        let shorthands = self.labels.iter().fold(shorthands, |patch, (key, value)| patch.label(key, value));
        let shorthands = self.annotations.iter().fold(shorthands, |patch, (key, value)| patch.annotation(key, value));
        layers.extend(Some(shorthands).filter(|patch| !patch.is_empty()));
        Ok(layers)
    }
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = pair(text)?;
    check(&Patch::new().label(&key, &value)).map(|()| (key, value))
}

fn annotation(text: &str) -> Result<(String, String), String> {
    let (key, value) = pair(text)?;
    check(&Patch::new().annotation(&key, &value)).map(|()| (key, value))
}

fn priority_class(name: &str) -> Result<String, String> {
    check(&Patch::new().priority_class(name)).map(|()| name.to_owned())
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}

fn check(patch: &Patch) -> Result<(), String> {
    patch.validate().map_err(|error| error.to_string())
}
