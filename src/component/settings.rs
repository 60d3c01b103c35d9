//! The settings that a user gives a component.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::chart::{Step, set_assignments};
use crate::error::{Error, Location, Result};
use crate::sops::Decryptor;
use crate::yaml::{
    self,
    node::{Content, Node},
};

/// Values for a component's settings, added in layers. Maps are merged, and any other value in a later layer replaces
/// the earlier one.
///
/// Nothing is read or checked until the component is rendered. Files and text that SOPS has encrypted are decrypted.
///
/// ```
/// let settings = deployer::Settings::new()
///     .object(serde_json::json!({"image": "registry.example/web:1", "replicas": 2}))
///     .set("env.PIN=007");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Settings {
    layers: Vec<Layer>,
    decryptor: Decryptor,
}

#[derive(Clone)]
enum Layer {
    File(PathBuf),
    Yaml(Vec<u8>),
    Tree(Result<Node>),
    Set { assignments: String, as_strings: bool },
}

impl Settings {
    /// No settings: the component's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a YAML or JSON file. An unquoted value takes the type that the component declares for it.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.with(Layer::File(path.into()))
    }

    /// Adds YAML or JSON text, read as a file is.
    pub fn yaml(self, text: impl Into<Vec<u8>>) -> Self {
        self.with(Layer::Yaml(text.into()))
    }

    /// Adds a struct or map. Its values must have the declared types.
    pub fn object(self, settings: impl Serialize) -> Self {
        let tree = serde_json::to_value(settings)
            .map(|value| Node::from_json(value, &Location::new("settings")))
            .map_err(|error| Error::input(format!("the settings cannot be serialized: {error}")));
        self.with(Layer::Tree(tree))
    }

    /// Adds assignments as `--set` takes them, such as `replicas=2,ports[0].port=80`. Each value takes the type that
    /// the component declares for it.
    pub fn set(self, assignments: impl Into<String>) -> Self {
        self.with(Layer::Set { assignments: assignments.into(), as_strings: false })
    }

    /// As [`set`](Self::set), but every value is a string.
    pub fn set_string(self, assignments: impl Into<String>) -> Self {
        self.with(Layer::Set { assignments: assignments.into(), as_strings: true })
    }

    /// Adds the layers of `other` on top.
    pub fn and(mut self, other: Self) -> Self {
        self.layers.extend(other.layers);
        self
    }

    /// Whether there are no layers.
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    pub(crate) fn node(self, node: Node) -> Self {
        self.with(Layer::Tree(Ok(node)))
    }

    /// Reads the layers with the keys of a run, whose masker then learns what is decrypted.
    pub(crate) fn decrypting_with(self, decryptor: &Decryptor) -> Self {
        Self { decryptor: decryptor.clone(), ..self }
    }

    fn with(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }

    pub(crate) fn merged(&self) -> Result<Node> {
        let mut merged = Node::from_json(Map::new().into(), &Location::new("settings"));
        for layer in &self.layers {
            let documents = match layer {
                Layer::File(path) => {
                    Node::parse(&self.decryptor.read(path, "read the settings")?, &path.display().to_string())?
                }
                Layer::Yaml(text) => {
                    Node::parse(&self.decryptor.given_text(&yaml::decode(text, "settings")?, "settings")?, "settings")?
                }
                Layer::Tree(tree) => vec![tree.clone()?],
                Layer::Set { assignments, as_strings } => {
                    assign(&mut merged, assignments, *as_strings)?;
                    continue;
                }
            };
            for document in documents.into_iter().filter(|document| !document.is_null()) {
                document.expect_map("the settings")?;
                merged.merge(document);
            }
        }
        Ok(merged)
    }
}

// Settings may be secret.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Settings({} layers)", self.layers.len())
    }
}

fn assign(tree: &mut Node, assignments: &str, as_strings: bool) -> Result<()> {
    let flag = Location::new(if as_strings { "--set-string" } else { "--set" });
    let blank = || Node::from_json(Value::Null, &flag);
    for (steps, value) in set_assignments(assignments).map_err(|error| error.at(flag.clone()))? {
        let mut node = &mut *tree;
        for step in steps {
            // What is in the way is replaced, and the declarations then say what is wrong with the result.
            match (&step, &node.content) {
                (Step::Name(_), Content::Map(_)) | (Step::Index(_), Content::List(_)) => {}
                (Step::Name(_), _) => *node = Node { at: flag.clone(), content: Content::Map(Vec::new()) },
                (Step::Index(_), _) => *node = Node { at: flag.clone(), content: Content::List(Vec::new()) },
            }
            node = match (step, &mut node.content) {
                (Step::Name(name), Content::Map(entries)) => {
                    let place = entries.iter().position(|(key, _)| *key == name).unwrap_or(entries.len());
                    entries.extend((place == entries.len()).then(|| (name, blank())));
                    &mut entries[place].1
                }
                (Step::Index(index), Content::List(items)) if index <= items.len() => {
                    items.extend((index == items.len()).then(blank));
                    &mut items[index]
                }
                _ => {
                    return Err(Error::input("an index leaves a gap in its list")
                        .at(flag.clone())
                        .with_hint("number the items from 0, in order; a list that is set replaces its default"));
                }
            };
        }
        *node = Node::from_json(value, &flag);
        if !as_strings {
            unquote(node);
        }
    }
    Ok(())
}

/// Makes the strings of `--set` count as unquoted. Where no type is declared, they are typed as Helm would.
fn unquote(node: &mut Node) {
    match &mut node.content {
        Content::Scalar { value, written } => {
            let text = written.insert(value.as_str().unwrap_or_default().to_owned());
            match (text.as_str(), text.parse::<i64>()) {
                ("null", _) => *value = Value::Null,
                ("true" | "false", _) => *value = (text == "true").into(),
                (_, Ok(number)) if number.to_string() == *text => *value = number.into(),
                _ => {}
            }
        }
        Content::List(items) => items.iter_mut().for_each(unquote),
        Content::Map(_) => {}
    }
}
