//! Transformers: those that the keys of a kustomization stand for, and those that it configures by objects.

mod embedded;
mod json_patch;
mod metadata;
mod patches;
mod replacements;
mod value_add;
mod workloads;

use std::rc::Rc;

use deployer_core::error::Result;
use deployer_core::yaml::node::Node;

pub use patches::strategic_merge;

use crate::build::{Gathered, Kustomization, Plugin};
use crate::fields::{Configuration, FieldSpec, Kinds, Purpose};
use crate::folder::Folder;
use crate::keys::{Keys, Placed};
use crate::provenance::Origin;
use crate::resource::Resource;
use metadata::{Affix, NamespaceRule};

/// Runs the transformers of one kustomization. The order is kustomize's, whatever the order of the keys.
pub fn run(kustomization: &Kustomization<'_>, gathered: &mut Gathered) -> Result<()> {
    let Kustomization { folder, keys, .. } = kustomization;
    let Gathered { resources, configuration, .. } = gathered;
    let specs = |purpose| configuration.specs(purpose);
    let mut step = |kind: &str, node: &Node, transform: &dyn Fn(&mut Vec<Resource>) -> Result<()>| {
        transform(resources).at(node).map(|()| record(resources, kustomization.origin_of(kind)))
    };
    let filled = |key: &str| keys.items(key).map(|items| keys.key(key).filter(|_| !items.is_empty()));

    if let Some(node) = filled("patchesStrategicMerge")? {
        let sources = keys.strings("patchesStrategicMerge")?;
        step("PatchStrategicMergeTransformer", node, &|it| patches::merge_all(it, &sources, folder))?;
    }
    for item in keys.items("patches")? {
        step("PatchTransformer", item, &|it| patches::apply(it, item, folder))?;
    }
    if let Some((node, namespace)) = keys.given("namespace")? {
        step("NamespaceTransformer", node, &|it| NamespaceRule::new(namespace).apply(it, &specs(Purpose::Namespace)))?;
    }
    if let Some((node, prefix)) = keys.given("namePrefix")? {
        step("PrefixTransformer", node, &|it| Affix::Prefix.add(it, prefix, &specs(Purpose::NamePrefix)))?;
    }
    if let Some((node, suffix)) = keys.given("nameSuffix")? {
        step("SuffixTransformer", node, &|it| Affix::Suffix.add(it, suffix, &specs(Purpose::NameSuffix)))?;
    }
    for item in keys.items("labels")? {
        step("LabelTransformer", item, &|it| add_labels(it, item, configuration))?;
    }
    let (labels, annotations) = (keys.string_map("commonLabels")?, keys.string_map("commonAnnotations")?);
    if let Some(node) = keys.key("commonLabels").filter(|_| !labels.is_empty()).or(filled("labels")?) {
        step("LabelTransformer", node, &|it| metadata::add_entries(it, &labels, &specs(Purpose::CommonLabels)))?;
    }
    if let Some(node) = keys.key("commonAnnotations").filter(|_| !annotations.is_empty()) {
        step("AnnotationsTransformer", node, &|it| {
            metadata::add_entries(it, &annotations, &specs(Purpose::Annotations))
        })?;
    }
    for item in keys.items("patchesJson6902")? {
        step("PatchJson6902Transformer", item, &|it| patches::apply_json(it, item, "patch", folder))?;
    }
    for item in keys.items("replicas")? {
        step("ReplicaCountTransformer", item, &|it| workloads::set_replicas(it, item, &specs(Purpose::Replicas)))?;
    }
    for item in keys.items("images")?.iter().chain(keys.items("imageTags")?) {
        step("ImageTagTransformer", item, &|it| workloads::set_image(it, item, &specs(Purpose::Images)))?;
    }
    if let Some(node) = filled("replacements")? {
        step("ReplacementTransformer", node, &|it| replacements::apply_all(it, keys, folder))?;
    }
    for plugin in kustomization.plugins("transformers")? {
        run_plugin(&plugin, resources, folder).at(&plugin.keys)?;
        record(resources, plugin.origin);
    }
    for plugin in kustomization.plugins("validators")? {
        let mut copy = resources.clone();
        run_plugin(&plugin, &mut copy, folder).at(&plugin.keys)?;
        if !copy.iter().map(|it| &it.body).eq(resources.iter().map(|it| &it.body)) {
            return Err(plugin.keys.error("a validator must not change any object"));
        }
    }
    Ok(())
}

/// kustomize notes a transformer on every object, whether or not it changed that one.
fn record(resources: &mut [Resource], transformer: Option<Rc<Origin>>) {
    if let Some(transformer) = transformer {
        resources.iter_mut().for_each(|resource| resource.history.transformers.push(transformer.clone()));
    }
}

/// One entry of `labels`.
fn add_labels(resources: &mut [Resource], keys: &Node, configuration: &Configuration) -> Result<()> {
    let (own, of_object) =
        (FieldSpec::read_all(keys, "fields")?, FieldSpec::new(Kinds::default(), "metadata/labels", true));
    let further = match (keys.flag("includeSelectors")?, keys.flag("includeTemplates")?) {
        (true, _) => configuration.specs(Purpose::CommonLabels),
        (false, true) => configuration.specs(Purpose::TemplateLabels),
        (false, false) => vec![&of_object],
    };
    let mut specs = Vec::from_iter(&own);
    for spec in configuration.specs(Purpose::Labels).into_iter().chain(further) {
        if spec.is_new_among(specs.iter().copied())? {
            specs.push(spec);
        }
    }
    metadata::add_entries(resources, &keys.string_map("pairs")?, &specs)
}

/// A transformer that is configured by an object has only the field specs that the object lists.
fn run_plugin(Plugin { kind, keys, .. }: &Plugin, resources: &mut Vec<Resource>, folder: &Folder<'_>) -> Result<()> {
    let specs = FieldSpec::read_all(keys, "fieldSpecs")?;
    let specs = Vec::from_iter(&specs);
    let required = |key: &str| keys.key(key).ok_or_else(|| keys.error(format!("the {kind} needs `{key}`")));
    match kind.as_str() {
        "AnnotationsTransformer" => metadata::add_entries(resources, &keys.string_map("annotations")?, &specs),
        "LabelTransformer" => metadata::add_entries(resources, &keys.string_map("labels")?, &specs),
        "NamespaceTransformer" => NamespaceRule::read(keys)?.apply(resources, &specs),
        "PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer" => {
            required("fieldSpecs")?;
            let affixes = [(Affix::Prefix, "Prefix"), (Affix::Suffix, "Suffix")];
            let mut affixes = affixes.into_iter().filter(|(_, key)| kind.contains(key));
            affixes.try_for_each(|(affix, key)| affix.add(resources, keys.string(key)?, &specs))
        }
        "ImageTagTransformer" => workloads::set_image(resources, required("imageTag")?, &specs),
        "ReplicaCountTransformer" => workloads::set_replicas(resources, required("replica")?, &specs),
        "PatchTransformer" => patches::apply(resources, keys, folder),
        "PatchJson6902Transformer" => patches::apply_json(resources, keys, "jsonOp", folder),
        "PatchStrategicMergeTransformer" => patches::merge_all(
            resources,
            &[keys.strings("paths")?, Vec::from_iter(keys.given("patches")?)].concat(),
            folder,
        ),
        "ReplacementTransformer" => replacements::apply_all(resources, keys, folder),
        "ValueAddTransformer" => value_add::apply(resources, keys, folder),
        "HashTransformer" => resources.iter_mut().try_for_each(crate::generate::add_hash),
        _ => Err(keys.error(format!("{kind} is not a built-in transformer"))),
    }
}
