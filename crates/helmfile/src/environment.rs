//! The state values that templates see as `.Values`, and the layers that they come from.

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::node::Node;
use deployer_gotemplate::{Map, Value};

use crate::files::{self, IfMissing};
use crate::merge::Merge;
use crate::record::Record;
use crate::template::{Renderer, Struct};
use crate::yaml;

pub const DEFAULT: &str = "default";

#[derive(Clone, Default)]
pub struct Environment {
    pub name: String,
    pub context: String,
    /// The lowest layer: a helmfile's own `values`.
    pub defaults: Map,
    /// From `environments`, from `--state-values-file`, and from the file that names this one.
    pub values: Map,
    /// The highest layer: `--state-values-set`.
    pub assigned: Map,
}

impl Environment {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// What the next part of a helmfile starts from: this environment, with each layer of `overrides` over its own.
    pub fn carried_on(&self, overrides: Option<&Self>) -> Self {
        let mut next = self.clone();
        if let Some(overrides) = overrides {
            next.values = Merge::Layers.maps(&self.values, &overrides.values);
            next.assigned = Merge::Assignments.maps(&self.assigned, &overrides.assigned);
        }
        Self { defaults: reread(&next.defaults), values: reread(&next.values), ..next }
    }

    /// All layers, merged into a copy that templates may change.
    pub fn merged(&self) -> Result<Value> {
        copy(Merge::Assignments.maps(&Merge::Layers.maps(&self.defaults, &self.values), &self.assigned))
    }

    /// `.Environment`
    pub fn to_value(&self) -> Result<Value> {
        let fields = vec![
            ("Name", self.name.as_str().into()),
            ("KubeContext", self.context.as_str().into()),
            ("Values", copy(self.values.clone())?),
            ("Defaults", copy(self.defaults.clone())?),
            ("CLIOverrides", copy(self.assigned.clone())?),
        ];
        Ok(Struct::value("environment.Environment", fields))
    }

    /// What the template of a helmfile, or of a file of state values, sees.
    pub fn template_data(&self, namespace: &str) -> Result<Value> {
        let shown = Self { values: Merge::Assignments.maps(&self.values, &self.assigned), ..self.clone() };
        let values = self.merged()?;
        let fields = vec![
            ("Environment", shown.to_value()?),
            ("Namespace", namespace.into()),
            ("Values", values.clone()),
            ("StateValues", values),
        ];
        Ok(Struct::value("state.EnvironmentTemplateData", fields))
    }

    /// This environment with the values that one part of a helmfile adds. Paths are relative to `folder`.
    pub fn with_part(&self, renderer: &Renderer, part: &Node, folder: &str) -> Result<Self> {
        let mut next = self.clone();
        if let Some(spec) = part.get("environments").and_then(|all| all.get(&self.name)) {
            let first_wins = spec.text_of("mergeStrategy") == Some("fallback");
            let secrets = self.load_secrets(renderer, spec.items("secrets"), folder, IfMissing::of([spec, part]))?;
            let values = self.load(renderer, spec.items("values"), folder, IfMissing::of([spec]), first_wins)?;
            next.values = Merge::Layers.maps(&self.values, &Merge::Entries.maps(&values, &secrets));
            if next.context.is_empty() {
                next.context = spec.text_of("kubeContext").unwrap_or_default().to_owned();
            }
        }
        let defaults = self.load(renderer, part.items("values"), folder, IfMissing::Fail, false)?;
        next.defaults = Merge::Entries.maps(&self.defaults, &defaults);
        Ok(next)
    }

    /// Merges a list of files and maps. A template among them sees this environment. It sees the entries before it
    /// only if the first one wins.
    pub fn load(
        &self,
        renderer: &Renderer,
        entries: &[Node],
        folder: &str,
        if_missing: IfMissing,
        first_wins: bool,
    ) -> Result<Map> {
        let add = |sum: &Map, next: &Map| {
            if first_wins { Merge::Layers.maps(next, sum) } else { Merge::Entries.maps(sum, next) }
        };
        let mut sum = Map::new();
        for entry in entries {
            let Some(name) = entry.text() else {
                sum = add(&sum, &yaml::map_of(entry));
                continue;
            };
            for path in if_missing.find(renderer.host, folder, name, entry)? {
                refuse_hcl(&path, entry)?;
                let data = || match first_wins {
                    true => {
                        Self { defaults: Merge::Entries.maps(&sum, &self.defaults), ..self.clone() }.template_data("")
                    }
                    false => self.template_data(""),
                };
                let file = renderer.file(&path, data)?;
                sum = add(&sum, &yaml::map(&file.text, &|line| file.place(line))?);
            }
        }
        Ok(sum)
    }

    fn load_secrets(&self, renderer: &Renderer, entries: &[Node], folder: &str, if_missing: IfMissing) -> Result<Map> {
        let (host, mut sum) = (renderer.host, Map::new());
        for entry in entries {
            for path in if_missing.find(host, folder, entry.text().unwrap_or_default(), entry)? {
                refuse_hcl(&path, entry)?;
                let text = files::plain_text(host, &path)?;
                let secrets = yaml::map(&text, &|_| Location::new(host.label(&path)))?;
                sum = Merge::Entries.maps(&sum, &secrets);
            }
        }
        Ok(sum)
    }
}

/// helmfile copies values by writing and reading them, after which `1.0` is an integer.
fn reread(map: &Map) -> Map {
    fn item(value: &Value) -> Value {
        match value {
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e6 => Value::Int(*number as i64),
            Value::List(list) => Value::List(list.iter().map(item).collect()),
            Value::Map(map) => reread(map).into(),
            other => other.clone(),
        }
    }
    map.entries().iter().map(|(key, value)| (key.clone(), item(value))).collect()
}

fn copy(map: Map) -> Result<Value> {
    Ok(Value::from(map).deep_copy()?)
}

fn refuse_hcl(path: &str, entry: &Node) -> Result<()> {
    if !path.ends_with(".hcl") {
        return Ok(());
    }
    Err(Error::input("values in HCL are not supported").at(entry.at.clone()).with_hint("write them as YAML"))
}
