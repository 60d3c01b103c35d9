//! Reads and merges the maps of a helmfile, once they have passed the schema.

use deployer_core::error::Location;
use deployer_core::yaml::node::{Content, Node};
use serde_json::Value;

/// What becomes of a list that two records have.
#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Append,
    Replace,
}

pub trait Record {
    /// The value of `key`, unless it is absent or empty: `false`, 0, `""`, `[]` or `{}`.
    fn given(&self, key: &str) -> Option<&Node>;
    /// The text of `key`, unless it is absent or empty.
    fn text_of(&self, key: &str) -> Option<&str>;
    fn flag_of(&self, key: &str) -> Option<bool>;
    fn items(&self, key: &str) -> &[Node];
    fn entries(&self, key: &str) -> &[(String, Node)];
    fn get_mut(&mut self, key: &str) -> Option<&mut Node>;
    fn take(&mut self, key: &str) -> Option<Node>;
    fn put(&mut self, key: &str, value: Node);
    /// Sets `key` to a value that stems from the place `at`.
    fn put_value(&mut self, key: &str, value: impl Into<Value>, at: &Location);
    /// Lays `later` on top. As in helmfile, an empty value replaces nothing, so `false` does not undo `true`.
    fn absorb(&mut self, later: Node, lists: Lists);
}

pub fn empty_map(at: &Location) -> Node {
    Node { at: at.clone(), content: Content::Map(Vec::new()) }
}

pub fn list(items: Vec<Node>, at: &Location) -> Node {
    Node { at: at.clone(), content: Content::List(items) }
}

pub fn into_items(node: Option<Node>) -> Vec<Node> {
    if let Some(Node { content: Content::List(items), .. }) = node { items } else { Vec::new() }
}

pub fn into_entries(node: Option<Node>) -> Vec<(String, Node)> {
    if let Some(Node { content: Content::Map(entries), .. }) = node { entries } else { Vec::new() }
}

fn is_empty(node: &Node) -> bool {
    match &node.content {
        Content::Scalar { value, .. } => value == "" || *value == false || *value == 0,
        Content::List(items) => items.is_empty(),
        Content::Map(entries) => entries.is_empty(),
    }
}

impl Record for Node {
    fn given(&self, key: &str) -> Option<&Node> {
        self.get(key).filter(|value| !is_empty(value))
    }

    fn text_of(&self, key: &str) -> Option<&str> {
        self.given(key)?.text()
    }

    fn flag_of(&self, key: &str) -> Option<bool> {
        self.get(key)?.scalar()?.as_bool()
    }

    fn items(&self, key: &str) -> &[Node] {
        if let Some(Content::List(items)) = self.get(key).map(|it| &it.content) { items } else { &[] }
    }

    fn entries(&self, key: &str) -> &[(String, Node)] {
        if let Some(Content::Map(entries)) = self.get(key).map(|it| &it.content) { entries } else { &[] }
    }

    fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        entries.iter_mut().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    fn take(&mut self, key: &str) -> Option<Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        let place = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(place).1)
    }

    fn put(&mut self, key: &str, value: Node) {
        if let Some(present) = self.get_mut(key) {
            *present = value;
        } else if let Content::Map(entries) = &mut self.content {
            entries.push((key.to_owned(), value));
        }
    }

    fn put_value(&mut self, key: &str, value: impl Into<Value>, at: &Location) {
        self.put(key, Node::from_json(value.into(), at));
    }

    fn absorb(&mut self, later: Node, lists: Lists) {
        for (key, value) in into_entries(Some(later)) {
            let Some(present) = self.get_mut(&key) else {
                self.put(&key, value);
                continue;
            };
            match &mut present.content {
                _ if is_empty(&value) => {}
                Content::Map(_) if key == "helmDefaults" => present.absorb(value, lists),
                // A label, a template or an environment is replaced whole.
                Content::Map(_) => into_entries(Some(value)).into_iter().for_each(|(name, it)| present.put(&name, it)),
                Content::List(items) if lists == Lists::Append => items.extend(into_items(Some(value))),
                _ => *present = value,
            }
        }
    }
}
