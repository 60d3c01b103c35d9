//! The values of a release: `values`, then `secrets`, then `set` and its relatives.

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::{self, node::Node};
use serde_json::{Value, json};

use super::Builder;
use crate::files::{self, IfMissing};
use crate::record::{Record, list};
use crate::tree::named_at;
use crate::vals::has_reference;
use crate::yaml::{not_a_map, relocate};

impl Builder<'_> {
    /// The merged `values` and `secrets`.
    pub(super) fn values(&self) -> Result<Value> {
        let (mut values, prefix) = (json!({}), self.spec.text_of("valuesPathPrefix").unwrap_or_default());
        for (key, are_secret) in [("values", false), ("secrets", true)] {
            for entry in self.spec.items(key) {
                for layer in self.documents(entry, prefix, are_secret)? {
                    if !layer.value.is_object() {
                        return Err(not_a_map().at(layer.at));
                    }
                    overlay(&mut values, layer.value);
                }
            }
        }
        Ok(values)
    }

    pub(super) fn add_values(&self, values: &Value, keys: &mut Node) -> Result<()> {
        if keys.get("chart").is_some() {
            keys.put_value("values", values.clone(), &self.spec.at);
            return self.add_assignments(keys);
        }
        if let Some(item) = ["set", "setString", "env"].into_iter().find_map(|key| self.spec.items(key).first()) {
            self.host.warn(format!("{}: this value has no effect, as the release has no chart to give it to", item.at));
        }
        Ok(())
    }

    /// The documents of an entry of `values`, `secrets` or a list of patches, which is a map or the name of a file.
    pub(super) fn documents(&self, entry: &Node, prefix: &str, are_secret: bool) -> Result<Vec<Document>> {
        let mut documents = match entry.text() {
            Some(name) if has_reference(name) => vec![Document { value: name.into(), at: entry.at.clone() }],
            Some(name) => self.read_documents(&format!("{prefix}{name}"), entry)?,
            None => vec![Document { value: self.inline_value(entry, are_secret)?, at: entry.at.clone() }],
        };
        for document in &mut documents {
            let expanded = self.renderer.vals.expand(self.host, &self.file.folder, &mut document.value);
            expanded.map_err(|error| error.at(document.at.clone()))?;
        }
        Ok(documents)
    }

    /// helmfile reads a map that stands in the file by its own rules. In `secrets`, it is the content of a SOPS file.
    fn inline_value(&self, entry: &Node, is_secret: bool) -> Result<Value> {
        if !is_secret {
            return Ok(crate::yaml::value_of(entry).to_json()?);
        }
        let plain = self.host.decrypt(in_written_order(entry).as_bytes(), entry.at.file())?;
        Ok(yaml::first_document(&plain, entry.at.file())?.unwrap_or_default())
    }

    /// helmfile hands a file to Helm as it is, so Helm's rules hold in it.
    fn read_documents(&self, name: &str, entry: &Node) -> Result<Vec<Document>> {
        let paths = IfMissing::of([self.spec, &self.file.spec]).find(self.host, &self.file.folder, name, entry)?;
        let path = match &paths[..] {
            [] => return Ok(Vec::new()),
            [path] => path,
            _ => {
                let error = Error::input(format!("`{name}` matches several files")).at(entry.at.clone());
                return Err(error.with_hint("in a release, name each of them"));
            }
        };
        let file = self.renderer.file(path, || Ok(self.data.clone())).map_err(|error| named_at(error, entry))?;
        let documents = yaml::documents(&file.text, "").map_err(|error| relocate(error, &|line| file.place(line)))?;
        let documents = documents.into_iter().map(|it| Document { value: it.value, at: file.place(it.line) });
        Ok(documents.collect())
    }

    fn add_assignments(&self, keys: &mut Node) -> Result<()> {
        let (mut typed, mut strings, mut from_files) = (Vec::new(), Vec::new(), Vec::new());
        for item in self.spec.items("set") {
            match item.text_of("file").filter(|_| item.given("value").is_none()) {
                Some(name) => from_files.push(self.assignment_from_file(item, name)?),
                None => typed.extend(self.assignment(item)?),
            }
        }
        for item in self.spec.items("env") {
            let name = item.text_of("value").unwrap_or_default();
            let value = self.host.variable(name).map_err(|error| error.at(item.at.clone()))?;
            if value.is_none() {
                self.host.cannot_install(
                    Error::input(format!("the environment variable {name} is not set")).at(item.at.clone()),
                )?;
            }
            typed.push(assign(item, &escape(&value.unwrap_or_default())));
        }
        for item in self.spec.items("setString") {
            strings.extend(self.assignment(item)?);
        }
        // Helm applies `--set-file` after `--set-string`.
        strings.extend(from_files);
        keys.put("set", list(typed, &self.spec.at));
        keys.put("setString", list(strings, &self.spec.at));
        Ok(())
    }

    /// The item as the argument of a `--set`. As in helmfile, one with an empty value sets nothing.
    fn assignment(&self, item: &Node) -> Result<Option<Node>> {
        let Some(mut value) = item.given("value").or(item.given("values")).map(Node::to_json) else { return Ok(None) };
        self.renderer
            .vals
            .expand(self.host, &self.file.folder, &mut value)
            .map_err(|error| error.at(item.at.clone()))?;
        let word = |value: &Value| escape(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        Ok(Some(match &value {
            Value::Array(items) => assign(item, &format!("{{{}}}", Vec::from_iter(items.iter().map(word)).join(","))),
            one => assign(item, &word(one)),
        }))
    }

    fn assignment_from_file(&self, item: &Node, name: &str) -> Result<Node> {
        let path = files::join(&self.file.folder, name);
        let label = self.host.label(&path);
        let refuse = |problem| Error::input(format!("{label} {problem}")).at(item.at.clone());
        if self.host.kind(&path)?.is_none() {
            return self.host.cannot_install(refuse("does not exist")).map(|()| assign(item, ""));
        }
        let text = String::from_utf8(self.host.read(&path)?).map_err(|_| refuse("is not UTF-8 text"))?;
        Ok(assign(item, &escape(&text.replace('\\', r"\\"))))
    }
}

/// A document of values or of a patch.
pub(super) struct Document {
    pub value: Value,
    pub at: Location,
}

fn assign(item: &Node, value: &str) -> Node {
    Node::from_json(format!("{}={value}", escape(item.text_of("name").unwrap_or_default())).into(), &item.at)
}

/// A backslash is left alone, so that `\.` in a name still means a plain dot to Helm.
fn escape(text: &str) -> String {
    text.replace('{', r"\{").replace('}', r"\}").replace(',', r"\,")
}

/// As Helm merges its files of values: maps merge, and all else replaces.
fn overlay(values: &mut Value, layer: Value) {
    match (values, layer) {
        (Value::Object(values), Value::Object(layer)) => {
            layer.into_iter().for_each(|(key, value)| overlay(values.entry(key).or_insert(Value::Null), value));
        }
        (values, layer) => *values = layer,
    }
}

/// `node` as JSON. The MAC of SOPS covers the order of the keys.
fn in_written_order(node: &Node) -> String {
    use yaml::node::Content;
    let entry = |(key, value): &(String, Node)| format!("{}: {}", json!(key), in_written_order(value));
    match &node.content {
        Content::Scalar { value, .. } => value.to_string(),
        Content::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(in_written_order)).join(", ")),
        Content::Map(entries) => format!("{{{}}}", Vec::from_iter(entries.iter().map(entry)).join(", ")),
    }
}
