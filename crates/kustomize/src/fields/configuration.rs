//! The field specs that `configurations` and `crds` add to the built-in ones.

use std::borrow::Cow;
use std::collections::BTreeMap;

use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::yaml;
use serde_json::Value;

use super::{FieldSpec, Kinds, defaults};
use crate::build::Kustomization;
use crate::finish::KindOrder;
use crate::keys::{Keys, Placed};
use crate::known_keys;

/// What a field spec is used for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    NamePrefix,
    NameSuffix,
    Namespace,
    /// Labels, selectors included.
    CommonLabels,
    /// Every entry of `labels`.
    Labels,
    TemplateLabels,
    Annotations,
    Vars,
    Images,
    Replicas,
    NameReference,
}

const KEYS: [(&str, Purpose); 10] = [
    ("namePrefix", Purpose::NamePrefix),
    ("nameSuffix", Purpose::NameSuffix),
    ("namespace", Purpose::Namespace),
    ("commonLabels", Purpose::CommonLabels),
    ("labels", Purpose::Labels),
    ("templateLabels", Purpose::TemplateLabels),
    ("commonAnnotations", Purpose::Annotations),
    ("varReference", Purpose::Vars),
    ("images", Purpose::Images),
    ("replicas", Purpose::Replicas),
];

/// Definitions that refer to each other can spell out far more fields than their file has.
const MAX_DEFINITION_VISITS: usize = 100_000;

type Specs = Vec<Cow<'static, FieldSpec>>;

/// The field specs of the kustomizations that have been gathered so far.
#[derive(Default)]
pub struct Configuration {
    /// The whole list for each purpose that has more than the built-in specs.
    extended: BTreeMap<Purpose, Specs>,
    /// False until it holds the specs of any kustomization, and so the built-in ones.
    is_begun: bool,
}

impl Configuration {
    pub fn specs(&self, purpose: Purpose) -> Vec<&FieldSpec> {
        match self.extended.get(&purpose) {
            Some(specs) => specs.iter().map(|spec| &**spec).collect(),
            None => defaults::specs(purpose).iter().collect(),
        }
    }

    /// Adds the specs of another kustomization.
    ///
    /// The order matters. The lists are sorted, with specs for any kind after most others, and a spec is dropped if one
    /// before it has its path. So a `metadata/name` for one kind can put an end to that for all kinds.
    pub fn extend(&mut self, mut other: Self) -> Result<()> {
        for purpose in self.extended.keys() {
            other.extended.entry(*purpose).or_insert_with(|| built_in(*purpose));
        }
        other.extended.into_iter().try_for_each(|(purpose, specs)| self.merge(purpose, specs))?;
        self.is_begun = true;
        Ok(())
    }

    fn merge(&mut self, purpose: Purpose, added: Specs) -> Result<()> {
        let specs =
            self.extended.entry(purpose).or_insert_with(|| if self.is_begun { built_in(purpose) } else { Vec::new() });
        let before = specs.len();
        for spec in added {
            // The references to one kind are taken as a whole.
            let earlier = if purpose == Purpose::NameReference { &specs[..before] } else { &specs[..] };
            if spec.is_new_among(earlier.iter().map(|spec| &**spec))? {
                specs.push(spec);
            }
        }
        if specs.len() > before {
            sort(purpose, specs);
        }
        Ok(())
    }

    /// Adds the specs of a kustomization's own keys.
    pub fn load(&mut self, kustomization: &Kustomization<'_>) -> Result<()> {
        let Kustomization { folder, keys, .. } = kustomization;
        let mut own = Self { extended: BTreeMap::new(), is_begun: true };
        for (node, name) in keys.strings("configurations")? {
            let file = folder.read(node, name)?.parse()?;
            known_keys::refuse_unknown(&file, "configuration")?;
            let mut added = Added::default();
            for (key, purpose) in KEYS {
                FieldSpec::read_all(&file, key)?.into_iter().for_each(|spec| added.add(purpose, spec));
            }
            for target in file.items("nameReference")? {
                for spec in FieldSpec::read_all(target, "fieldSpecs")? {
                    added.add(Purpose::NameReference, FieldSpec { refers_to: Kinds::read(target)?, ..spec });
                }
            }
            added.merge_into(&mut own).at(node)?;
        }
        self.extend(own).at(keys)?;
        for (node, name) in keys.strings("crds")? {
            let (file, mut added) = (folder.read(node, name)?, Added::default());
            let definitions: Value = yaml::first_document(&file.text()?, &file.label)?.unwrap_or_default();
            added.add_definitions(&definitions).and_then(|()| added.merge_into(self)).at(node)?;
        }
        Ok(())
    }
}

fn built_in(purpose: Purpose) -> Specs {
    defaults::specs(purpose).iter().map(Cow::Borrowed).collect()
}

fn sort(purpose: Purpose, specs: &mut Specs) {
    let order = KindOrder::default();
    specs.sort_by_cached_key(|spec| {
        let Kinds { group, version, kind } =
            if purpose == Purpose::NameReference { &spec.refers_to } else { &spec.kinds };
        order.key(group, version, kind)
    });
}

/// The specs of one file.
#[derive(Default)]
struct Added(BTreeMap<Purpose, Specs>);

impl Added {
    fn add(&mut self, purpose: Purpose, spec: FieldSpec) {
        self.0.entry(purpose).or_default().push(Cow::Owned(spec));
    }

    fn merge_into(self, configuration: &mut Configuration) -> Result<()> {
        self.0.into_iter().try_for_each(|(purpose, mut specs)| {
            sort(purpose, &mut specs);
            configuration.merge(purpose, specs)
        })
    }

    /// Reads the `x-kubernetes-*` marks in OpenAPI definitions, which are listed by the names of their Go types.
    fn add_definitions(&mut self, definitions: &Value) -> Result<()> {
        let types = definitions.as_object().filter(|types| types.values().all(|it| it.is_object() || it.is_null()));
        let Some(types) = types else {
            let hint = "a CustomResourceDefinition goes under `resources`";
            return Err(
                Error::input("a file under `crds` must map the names of types to their schemas").with_hint(hint)
            );
        };
        let properties_of = |name: &str| {
            let definition = types.get(name)?;
            definition.get("Schema").or(definition.get("schema"))?["properties"].as_object()
        };
        let is_object = |name: &&String| {
            properties_of(name)
                .is_some_and(|it| ["apiVersion", "kind", "metadata"].iter().all(|key| it.contains_key(*key)))
        };
        // Each has the path to a map, and the types that lead there, the kind's own first.
        let mut pending: Vec<_> =
            types.keys().filter(is_object).map(|name| (String::new(), vec![name.as_str()])).collect();
        for _ in 0..MAX_DEFINITION_VISITS {
            let Some((prefix, trail)) = pending.pop() else { return Ok(()) };
            let kinds = Kinds::new("", "", trail[0].rsplit('.').next().unwrap_or_default());
            for (name, property) in properties_of(trail[trail.len() - 1]).into_iter().flatten() {
                self.add_marks(&kinds, &format!("{prefix}{name}"), property);
                if let Some(inner) = property["$ref"].as_str().filter(|inner| !trail.contains(inner)) {
                    pending.push((format!("{prefix}{name}/"), [&trail[..], &[inner]].concat()));
                }
            }
        }
        Err(Error::new(ErrorKind::Limit, format!("the definitions have over {MAX_DEFINITION_VISITS} nested types")))
    }

    fn add_marks(&mut self, kinds: &Kinds, path: &str, property: &Value) {
        let mark = |name: &str| property[format!("x-kubernetes-{name}")].as_str();
        let purposes = [
            ("annotation", Purpose::Annotations),
            ("label-selector", Purpose::CommonLabels),
            ("identity", Purpose::NamePrefix),
        ];
        for (_, purpose) in purposes.into_iter().filter(|(name, _)| mark(name).is_some()) {
            self.add(purpose, FieldSpec::new(kinds.clone(), path, false));
        }
        if let Some((version, kind)) = mark("object-ref-api-version").zip(mark("object-ref-kind")) {
            let path = format!("{path}/{}", mark("object-ref-name-key").unwrap_or("name"));
            let spec =
                FieldSpec { refers_to: Kinds::new("", version, kind), ..FieldSpec::new(kinds.clone(), path, false) };
            self.add(Purpose::NameReference, spec);
        }
    }
}
