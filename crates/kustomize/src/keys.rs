//! Reads the keys of a kustomization, and of the files that configure it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::node::{Content, Node};
use deployer_core::yaml::{self, Build, Scalar};
use serde_json::Value;

use crate::tree::Yaml;

/// A node that is read by Go's rules, which let a key repeat.
struct GoNode(Node);

impl Build for GoNode {
    const KEEPS_LINES: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(<Node as Build>::scalar(scalar))
    }

    fn plain(written: &str, meaning: Scalar<'_>) -> Self {
        Self(Node::plain(written, meaning))
    }

    fn list(items: Vec<Self>) -> Self {
        Self(<Node as Build>::list(items.into_iter().map(|item| item.0).collect()))
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Node::map(entries.map(|(key, value)| (key, value.0))))
    }

    fn on_line(self, line: usize) -> Self {
        Self(self.0.on_line(line))
    }
}

/// The first document of `text`. An empty one is an empty map.
pub fn parse(text: &str, file: &str) -> Result<Node> {
    fn place(node: &mut Node, file: &Location) {
        node.at = node.at.line().into_iter().fold(file.clone(), Location::with_line);
        match &mut node.content {
            Content::Scalar { .. } => {}
            Content::List(items) => items.iter_mut().for_each(|item| place(item, file)),
            Content::Map(entries) => entries.iter_mut().for_each(|(_, value)| place(value, file)),
        }
    }
    let document = yaml::first_document::<GoNode>(text, file)?;
    let mut node = document.map_or_else(|| Node::map(std::iter::empty()), |document| document.0);
    place(&mut node, &Location::new(file));
    Ok(node)
}

/// An object as the configuration of a generator or transformer.
pub fn of_object(body: &Yaml, at: &Location) -> Node {
    let content = match body {
        Yaml::Scalar(scalar) => Content::Scalar { value: body.clone().into_json(), written: Some(scalar.text.clone()) },
        Yaml::List(items) => Content::List(items.iter().map(|item| of_object(item, at)).collect()),
        Yaml::Map(fields) => Content::Map(fields.iter().map(|(key, it)| (key.clone(), of_object(it, at))).collect()),
    };
    Node { at: at.clone(), content }
}

/// YAML that is written in the string `node`, moved down so that an error in it names a line of the file.
pub fn inline_text(node: &Node, text: &str) -> String {
    let first_line = node.at.line().unwrap_or(1) + usize::from(text.contains('\n'));
    "\n".repeat(first_line.saturating_sub(1)) + text
}

/// As in Go, a key's case does not matter, and a null is as good as no key.
pub trait Keys {
    fn key(&self, name: &str) -> Option<&Node>;

    fn error(&self, message: impl Into<String>) -> Error;

    fn string(&self, name: &str) -> Result<&str> {
        self.key(name).map_or(Ok(""), |value| value.expect_text(&format!("`{name}`")))
    }

    /// The key's node and its text, unless that is empty.
    fn given(&self, name: &str) -> Result<Option<(&Node, &str)>> {
        Ok(self.key(name).zip(Some(self.string(name)?).filter(|text| !text.is_empty())))
    }

    fn flag(&self, name: &str) -> Result<bool> {
        self.key(name).map_or(Ok(false), |value| value.expect_bool(&format!("`{name}`")))
    }

    fn integer(&self, name: &str) -> Result<i64> {
        let Some(value) = self.key(name) else { return Ok(0) };
        value.scalar().and_then(Value::as_i64).ok_or_else(|| value.mismatch(&format!("`{name}`"), "an integer"))
    }

    fn items(&self, name: &str) -> Result<&[Node]> {
        self.key(name).map_or(Ok(&[]), |value| value.expect_list(&format!("`{name}`")))
    }

    /// The items of a list of strings, each with its text.
    fn strings(&self, name: &str) -> Result<Vec<(&Node, &str)>> {
        let what = format!("an item of `{name}`");
        self.items(name)?.iter().map(|item| Ok((item, item.expect_text(&what)?))).collect()
    }

    fn string_map(&self, name: &str) -> Result<BTreeMap<&str, &str>> {
        let entries = self.key(name).map_or(Ok(&[][..]), |value| value.expect_map(&format!("`{name}`")))?;
        let mut map = BTreeMap::new();
        for (key, value) in entries {
            map.insert(key.as_str(), if value.is_null() { "" } else { value.expect_text(&format!("`{key}`"))? });
        }
        Ok(map)
    }
}

impl Keys for Node {
    fn key(&self, name: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().rfind(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null()).map(|(_, value)| value)
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::input(message).at(self.at.clone())
    }
}

/// Gives an error the place of the node that caused it.
pub trait Placed {
    fn at(self, node: &Node) -> Self;
}

impl<T> Placed for Result<T> {
    fn at(self, node: &Node) -> Self {
        self.map_err(|error| error.at(node.at.clone()))
    }
}
