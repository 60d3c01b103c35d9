//! Reads patch files.

use std::path::Path;

use serde_json::Value;

use super::Patch;
use super::layer::Layer;
use crate::error::{Error, Location, Result};
use crate::mask::Masker;
use crate::sops::{Decryptor, Keys};
use crate::yaml::node::{Content, Node};

/// Keys that hold only text, where `1.10` and `no` must stay what they look like.
const TEXT_KEYS: [&str; 10] = [
    "target",
    "container",
    "labels",
    "annotations",
    "priorityClassName",
    "nodeSelector",
    "imagePullSecrets",
    "env",
    "extraArgs",
    "images",
];

impl Patch {
    /// The layers of a patch file: one for each YAML document. If SOPS has encrypted the file, it is decrypted with the
    /// keys of this machine.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        Self::read(path.as_ref(), &Keys::default())
    }

    /// As [`from_file`](Self::from_file), with one more age key to try.
    pub fn from_file_with_age_key(path: impl AsRef<Path>, key: impl Into<String>) -> Result<Vec<Self>> {
        let mut keys = Keys::default();
        keys.push(key.into());
        Self::read(path.as_ref(), &keys)
    }

    /// The layers of a patch file's text: one for each YAML document.
    pub fn from_yaml(text: &str) -> Result<Vec<Self>> {
        let decryptor = Decryptor::default();
        Self::parse_decrypted(&decryptor.given_text(text, "<patch>")?, "<patch>", decryptor.masker())
    }

    fn read(path: &Path, keys: &Keys) -> Result<Vec<Self>> {
        let decryptor = Decryptor::new(keys, &Masker::default());
        let text = decryptor.read(path, "read the patch file")?;
        Self::parse_decrypted(&text, &path.display().to_string(), decryptor.masker())
    }

    /// A file is read before any run begins, so its layers carry what `masker` has learned.
    fn parse_decrypted(text: &str, file: &str, masker: &Masker) -> Result<Vec<Self>> {
        let layers = Self::parse(text, file).map_err(|error| masker.mask_error(error))?;
        let decrypted = masker.has_secret_inputs().then(|| masker.clone());
        Ok(layers.into_iter().map(|layer| Self { decrypted: decrypted.clone(), ..layer }).collect())
    }

    /// Tells the masker of a run what was decrypted to read this layer.
    pub(crate) fn tell_secrets(&self, masker: &Masker) {
        self.decrypted.iter().for_each(|decrypted| masker.learn_inputs_from(decrypted));
    }

    pub(crate) fn parse(text: &str, file: &str) -> Result<Vec<Self>> {
        let documents = Node::parse(text, file)?;
        if documents.is_empty() {
            let error = Error::input("the patch file has no layer in it").at(Location::new(file));
            return Err(
                error.with_hint("running without layers would undo the earlier ones; if you mean that, write `{}`")
            );
        }
        documents.iter().map(Self::from_node).collect()
    }

    /// A layer that is a document of a patch file, or a part of another file.
    pub(crate) fn from_node(node: &Node) -> Result<Self> {
        let refuse = |message: &str, hint| Err(Error::input(message).at(node.at.clone()).with_hint(hint));
        let Content::Map(entries) = &node.content else {
            let hint = "separate layers with `---`; JSON Patch operations go under the key `jsonPatch`";
            return refuse(&format!("a patch layer must be a map, not {}", node.sort()), hint);
        };
        if node.get("apiVersion").or(node.get("spec")).is_some() {
            let hint = "put it under the key `merge`, and name the object in `target`";
            return refuse("this is a Kubernetes object or a part of one, not a patch layer", hint);
        }
        let read = |key: &str, value: &Node| if TEXT_KEYS.contains(&key) { as_written(value) } else { value.to_json() };
        let keys = entries.iter().map(|(key, value)| (key.clone(), read(key, value))).collect();
        Layer::new(&keys, |path| Some(locate(node, path)))?;
        Ok(Self { keys, origin: Some(node.at.clone()), ..Self::default() })
    }
}

/// Every scalar but null as a string, except in a variable's `valueFrom`, which can hold a boolean.
fn as_written(node: &Node) -> Value {
    let entry = |key: &str, value: &Node| if key == "valueFrom" { value.to_json() } else { as_written(value) };
    match &node.content {
        Content::Scalar { .. } => node.text().into(),
        Content::List(items) => items.iter().map(as_written).collect(),
        Content::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), entry(key, value))).collect(),
    }
}

/// The place of as much of `path` as exists.
fn locate(node: &Node, path: &[String]) -> Location {
    let child = path.split_first().and_then(|(step, rest)| match &node.content {
        Content::List(items) => Some((items.get(step.parse::<usize>().ok()?)?, rest)),
        _ => Some((node.get(step)?, rest)),
    });
    child.map_or_else(|| node.at.clone(), |(child, rest)| locate(child, rest))
}
