//! Reads patch files.

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;

use super::Patch;
use super::layer::Layer;
use crate::error::{Error, Location, Result};
use crate::yaml::{self, Build, Outline, Scalar};

/// Keys that hold only text, where `1.10` and `no` must stay what they look like.
const TEXT_KEYS: [&str; 9] = [
    "target",
    "container",
    "labels",
    "annotations",
    "priorityClassName",
    "nodeSelector",
    "imagePullSecrets",
    "extraArgs",
    "images",
];

impl Patch {
    /// The layers of a patch file: one for each YAML document.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| Error::io("read the patch file", path, &error))?;
        let file = path.display().to_string();
        Self::parse(&yaml::decode(&bytes, &file)?, &file)
    }

    /// The layers of a patch file's text: one for each YAML document.
    pub fn from_yaml(text: &str) -> Result<Vec<Self>> {
        Self::parse(text, "<patch>")
    }

    pub(crate) fn parse(text: &str, file: &str) -> Result<Vec<Self>> {
        let documents = yaml::documents(text, file)?.into_iter().zip(yaml::documents_as::<AsWritten>(text, file)?);
        documents
            .map(|(document, written)| {
                let line_of = |path: &[String]| match path {
                    [] => document.line,
                    _ => Outline::of_document(text, document.line).line_of(path),
                };
                Self::from_document(document.value, written.value.0, |path| {
                    Location::new(file).with_line(line_of(path))
                })
            })
            .collect()
    }

    /// A layer from two readings of the same YAML: `value` by Kubernetes' scalar rules, and `written` with every
    /// scalar but null as a string. `locate` gives the place of a path in it.
    pub(crate) fn from_document(
        value: Value,
        mut written: Value,
        locate: impl Fn(&[String]) -> Location,
    ) -> Result<Self> {
        let origin = locate(&[]);
        let Value::Object(mut keys) = value else {
            let error = Error::input(format!("a patch layer must be a map, not {}", yaml::describe(&value)));
            let hint = "separate layers with `---`; JSON Patch operations go under the key `jsonPatch`";
            return Err(error.at(origin).with_hint(hint));
        };
        if keys.contains_key("apiVersion") || keys.contains_key("spec") {
            let error = Error::input("this is a Kubernetes object or a part of one, not a patch layer");
            return Err(error.at(origin).with_hint("put it under the key `merge`, and name the object in `target`"));
        }
        for (key, value) in &mut keys {
            match written.get_mut(key).map(Value::take) {
                Some(written) if TEXT_KEYS.contains(&key.as_str()) => *value = written,
                Some(written) if key == "env" => *value = env_as_written(value, written),
                _ => {}
            }
        }
        Layer::new(&keys, |path| Some(locate(path)))?;
        Ok(Self { keys, origin: Some(origin), failure: None })
    }
}

/// Names and values of variables are text, but a `valueFrom` can hold a boolean.
fn env_as_written(typed: &Value, mut written: Value) -> Value {
    let restore = |variable: &mut Value, typed: Option<&Value>| {
        if let (Some(source), Some(typed)) = (variable.get_mut("valueFrom"), typed) {
            *source = typed["valueFrom"].clone();
        }
    };
    match &mut written {
        Value::Array(list) => list.iter_mut().enumerate().for_each(|(index, item)| restore(item, typed.get(index))),
        Value::Object(map) => map.iter_mut().for_each(|(name, item)| restore(item, typed.get(name))),
        _ => {}
    }
    written
}

struct AsWritten(Value);

impl Build for AsWritten {
    const OWN_FORMAT: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(Value::scalar(scalar))
    }

    fn plain(written: &str, meaning: Scalar<'_>) -> Self {
        Self(if meaning == Scalar::Null { Value::Null } else { written.into() })
    }

    fn list(items: Vec<Self>) -> Self {
        Self(items.into_iter().map(|item| item.0).collect())
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Value::map(entries.map(|(key, value)| (key, value.0))))
    }
}
