//! `jsonPatches` and `strategicMergePatches`, as patch layers.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use serde_json::{Map, Value, json};

use super::Builder;
use super::values::Document;
use crate::record::{Record, list};

impl Builder<'_> {
    pub(super) fn add_patches(&self, keys: &mut Node) -> Result<()> {
        type Convert = fn(Value) -> Result<Value>;
        let mut layers = Vec::new();
        for (key, convert) in [("jsonPatches", json_patch as Convert), ("strategicMergePatches", merge_patch)] {
            for entry in self.spec.items(key) {
                for Document { value, at } in self.documents(entry, "", false)? {
                    layers.push(Node::from_json(convert(value).map_err(|error| error.at(at.clone()))?, &at));
                }
            }
        }
        keys.put("patches", list(layers, &self.spec.at));
        Ok(())
    }
}

/// As in kustomize, its target may match nothing.
fn json_patch(patch: Value) -> Result<Value> {
    let Value::Object(mut patch) = patch else { return Err(Error::input("a JSON patch must be a map")) };
    let (Some(Value::Object(written)), Some(operations), true) =
        (patch.remove("target"), patch.remove("patch"), patch.is_empty())
    else {
        return Err(Error::input("a JSON patch must have `target` and `patch`, and no other key"));
    };
    let mut target = Map::new();
    for (key, value) in written.into_iter().filter(|(_, value)| value != "") {
        let value = match key.as_str() {
            // A chart has each object in one version.
            "version" => continue,
            "labelSelector" => value,
            "group" | "kind" | "name" | "namespace" => wildcards(value.as_str().unwrap_or_default())?.into(),
            _ => return Err(Error::input(format!("`{key}` is not supported in the target of a JSON patch"))),
        };
        target.insert(key, value);
    }
    Ok(json!({"target": target, "optional": true, "jsonPatch": operations}))
}

/// kustomize matches by regular expressions, and a layer by `*`.
fn wildcards(expression: &str) -> Result<String> {
    let plain = expression.trim_start_matches('^').trim_end_matches('$').replace(r"\.", ".");
    if plain.replace(".*", "").contains(|character| r"*+?()[]{}|\".contains(character)) {
        return Err(Error::input(format!("`{expression}` is not supported in a target"))
            .with_hint("of regular expressions, only `.*` is; write a patch for each name"));
    }
    Ok(plain.replace(".*", "*"))
}

/// The patch names its own target, which has to exist.
fn merge_patch(mut patch: Value) -> Result<Value> {
    let mut take = |parent: &str, key: &str| patch.pointer_mut(parent)?.as_object_mut()?.remove(key);
    let (api_version, kind) = (take("", "apiVersion"), take("", "kind"));
    let (name, namespace) = (take("/metadata", "name"), take("/metadata", "namespace"));
    let (kind, name) =
        kind.zip(name).ok_or_else(|| Error::input("a strategic merge patch must have `kind` and `metadata.name`"))?;
    let mut target = json!({"kind": kind, "name": name});
    if let Some(api_version) = api_version.as_ref().and_then(Value::as_str) {
        target["group"] = api_version.split_once('/').map_or("", |(group, _)| group).into();
    }
    namespace.into_iter().filter(|it| it != "" && !it.is_null()).for_each(|it| target["namespace"] = it);
    Ok(json!({"target": target, "merge": patch}))
}
