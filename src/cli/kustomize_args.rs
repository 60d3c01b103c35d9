//! The flags that name kustomizations.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use deployer::{Kustomization, LoadRestrictor, Yaml};

// For a command that takes `-f`.
#[derive(clap::Args)]
pub struct KustomizeArgs {
    /// A folder with a kustomization, or its address in a git repository (repeatable)
    #[arg(short = 'k', long, value_name = "DIR")]
    kustomize: Vec<PathBuf>,
    /// Which files a local kustomization may read [default: LoadRestrictionsRootOnly]
    #[arg(long, value_name = "WHICH", value_parser = load_restrictor(), requires = "kustomize")]
    load_restrictor: Option<LoadRestrictor>,
}

fn load_restrictor() -> impl TypedValueParser<Value = LoadRestrictor> {
    PossibleValuesParser::new(["LoadRestrictionsRootOnly", "LoadRestrictionsNone"])
        .try_map(|name| serde_json::from_value(name.into()))
}

impl KustomizeArgs {
    pub fn add_to(&self, yaml: Yaml) -> Yaml {
        let restrictor = self.load_restrictor.unwrap_or_default();
        let kustomizations = self.kustomize.iter().map(|target| Kustomization::new(target).load_restrictor(restrictor));
        kustomizations.map(Yaml::from_kustomization).fold(yaml, Yaml::and)
    }
}
