//! Patches in all their spellings, and the objects that each is for.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::{self, node::Node};
use deployer_patch::strategic::{self, DIRECTIVE, Schema, Strategy, Tree};

use super::json_patch::JsonPatch;
use crate::folder::Folder;
use crate::keys::{self, Keys};
use crate::resource::{self, Resource};
use crate::schema::{OpenApi, Place};
use crate::select::Selector;
use crate::tree::Yaml;

/// An entry of `patches`: strategic merge patches or a JSON patch, in a file or in place.
pub(super) fn apply(resources: &mut Vec<Resource>, keys: &Node, folder: &Folder<'_>) -> Result<()> {
    let schema = &folder.build.schema;
    let (text, file) = source(keys, "patch", str::trim, folder)?;
    let target = keys.key("target").map(Selector::read).transpose()?;
    let documents = yaml::documents_as::<Yaml>(&text, &file)?;
    if documents.first().is_some_and(|first| !first.value.items().is_empty()) {
        let target = target.ok_or_else(|| keys.error("a JSON patch needs a `target`"))?;
        let patch = JsonPatch::parse(&text, &file)?;
        return resources.iter_mut().filter(|resource| target.selects(resource)).try_for_each(|resource| {
            resource.remember_id();
            patch.apply(resource, schema)
        });
    }
    let allows = |key| keys.key("options").map_or(Ok(false), |options| options.flag(key));
    let may_change = MayChange { name: allows("allowNameChange")?, kind: allows("allowKindChange")? };
    let mut patches = Resource::of_documents(documents, &file, schema)?;
    match (target, &mut patches[..]) {
        (None, patches) => {
            patches.iter().try_for_each(|patch| merge_into_namesake(resources, patch, may_change, schema))
        }
        (Some(_), []) => Ok(()),
        (Some(target), [patch]) => {
            spell_out_metadata(patch);
            for resource in resources.iter_mut().filter(|resource| target.selects(resource)) {
                merge(resource, patch, may_change, schema)?;
            }
            resources.retain(|resource| !resource.body.is_null());
            Ok(())
        }
        (Some(_), _) => Err(keys.error("a patch with a `target` must be a single document")),
    }
}

/// An entry of `patchesJson6902`. Unlike with `patches`, references do not follow a name that it changes.
pub(super) fn apply_json(resources: &mut [Resource], keys: &Node, inline_key: &str, folder: &Folder<'_>) -> Result<()> {
    let target = keys.key("target").filter(|target| target.key("name").is_some());
    let target = Selector::read(target.ok_or_else(|| keys.error("the patch needs a `target` with a `name`"))?)?;
    let (text, file) = source(keys, inline_key, |text| text, folder)?;
    let patch = JsonPatch::parse(&text, &file)?;
    let mut chosen = resources.iter_mut().filter(|resource| target.selects(resource));
    chosen.try_for_each(|resource| patch.apply(resource, &folder.build.schema))
}

/// `patchesStrategicMerge`, where each source is a file's name or the patch itself.
pub(super) fn merge_all(resources: &mut Vec<Resource>, sources: &[(&Node, &str)], folder: &Folder<'_>) -> Result<()> {
    let schema = &folder.build.schema;
    for &(node, source) in sources {
        let patches = if source.contains('\n') || source.starts_with('{') {
            Resource::parse(&keys::inline_text(node, source), node.at.file(), schema)?
        } else {
            let file = folder.read(node, source)?;
            Resource::parse(&file.text()?, &file.label, schema)?
        };
        for mut patch in patches {
            spell_out_metadata(&mut patch);
            merge_into_namesake(resources, &patch, MayChange::default(), schema)?;
        }
    }
    Ok(())
}

/// The text of a patch, and the file that it is in.
fn source(keys: &Node, inline_key: &str, tidy: fn(&str) -> &str, folder: &Folder<'_>) -> Result<(String, String)> {
    match (keys.given("path")?, keys.given(inline_key)?.filter(|(_, text)| !text.trim().is_empty())) {
        (Some((node, name)), None) => {
            let file = folder.read(node, name)?;
            Ok((file.text()?.into_owned(), file.label))
        }
        (None, Some((node, text))) => Ok((keys::inline_text(node, tidy(text)), node.at.file().to_owned())),
        _ => Err(keys.error(format!("a patch needs either a `path` or a `{inline_key}`"))),
    }
}

/// With a `target`, and under `patchesStrategicMerge`, even a null label is a string to kustomize.
fn spell_out_metadata(patch: &mut Resource) {
    patch.spell_out("labels");
    patch.spell_out("annotations");
}

#[derive(Clone, Copy, Default)]
struct MayChange {
    name: bool,
    kind: bool,
}

fn merge_into_namesake(
    resources: &mut Vec<Resource>,
    patch: &Resource,
    may_change: MayChange,
    schema: &OpenApi,
) -> Result<()> {
    let found = resource::find(resources, patch.id()).map_err(|error| error.at(patch.at.clone()))?;
    let Some(position) = found else {
        let error = Error::input("the patch is for an object that the kustomization does not have");
        let similar = resources.iter().filter(|it| it.kind() == patch.kind()).take(10);
        let similar = similar.map(|it| format!("there is {} ({})\n", it.object_id(), it.body.at("apiVersion").text()));
        return Err(error.with_detail(similar.collect::<String>()).on(patch.object_id()).at(patch.at.clone()));
    };
    merge(&mut resources[position], patch, may_change, schema)?;
    if resources[position].body.is_null() {
        resources.remove(position);
    }
    Ok(())
}

/// A patch that deletes the object leaves a null for its body.
fn merge(resource: &mut Resource, patch: &Resource, may_change: MayChange, schema: &OpenApi) -> Result<()> {
    if may_change.name || may_change.kind {
        resource.remember_id();
    }
    match patch.body.at(DIRECTIVE).text() {
        "delete" => resource.body = Yaml::default(),
        // kustomize cannot replace a whole object, and leaves it as it is.
        "replace" => {}
        _ => {
            let [api_version, kind] = ["apiVersion", "kind"].map(|key| resource.body.at(key).clone());
            let [name, namespace] = ["name", "namespace"].map(|key| resource.metadata(key).clone());
            // A merge that fails leaves no body to name the object by.
            let id = resource.object_id();
            resource.edit(|body| {
                strategic_merge(body, &patch.body, schema).map_err(|error| error.on(id).at(patch.at.clone()))
            })?;
            *resource.body.entry("apiVersion") = api_version;
            if !may_change.kind {
                *resource.body.entry("kind") = kind;
            }
            let metadata = resource.body.entry("metadata");
            if !may_change.name {
                *metadata.entry("name") = name;
            }
            metadata.remove("namespace");
            if !namespace.text().is_empty() {
                *metadata.entry("namespace") = namespace;
            }
            resource.learn_scope(schema);
        }
    }
    Ok(())
}

pub fn strategic_merge(body: &mut Yaml, patch: &Yaml, schema: &OpenApi) -> Result<()> {
    let place = schema.for_merging(body, patch);
    tidy(body, place);
    strategic::merge(body, patch, place)
}

/// A merge also changes what its patch does not mention: blank fields go, and so do repeats in lists with keys.
fn tidy(node: &mut Yaml, place: Place<'_>) {
    let Some(fields) = node.as_map_mut() else { return };
    fields.retain(|_, value| !value.is_blank());
    for (name, value) in fields.iter_mut().filter(|(_, value)| !matches!(value, Yaml::Scalar(_))) {
        let inner = place.inside(name, value);
        match (value, place.strategy(name)) {
            (Yaml::List(items), Strategy::ByKey(key)) => {
                items.iter_mut().for_each(|item| tidy(item, inner));
                *items = without_repeats(std::mem::take(items), key, place.further_keys(name));
            }
            (value, _) => tidy(value, inner),
        }
    }
}

/// The last of the items with the same keys stays. With a single key, it takes the place of the first.
fn without_repeats(items: Vec<Yaml>, key: &str, mut further_keys: Vec<&str>) -> Vec<Yaml> {
    further_keys.retain(|key| items.iter().any(|item| item.field(key).is_some()));
    let mut kept: Vec<Yaml> = Vec::with_capacity(items.len());
    for item in items {
        let is_repeated = |earlier: &Yaml| {
            item.field(key).is_some_and(|value| earlier.at(key) == value)
                && further_keys.iter().all(|key| item.field(key).is_none_or(|value| earlier.at(key) == value))
        };
        match kept.iter().position(is_repeated) {
            Some(first) if further_keys.is_empty() => kept[first] = item,
            _ => {
                kept.retain(|earlier| !is_repeated(earlier));
                kept.push(item);
            }
        }
    }
    kept
}
