//! A YAML tree that remembers where each value stands and how it was written.
//!
//! It serves files whose reader knows the type that it wants: there `007` can stay text, and an error can name a line.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Build, Scalar, documents_as};
use crate::error::{Error, Location, Result};

/// A value, and the place of the key or list item that holds it.
#[derive(Clone, Debug)]
pub struct Node {
    pub at: Location,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// `written` is the text of an unquoted scalar, which `value` may have read as a number or a boolean.
    Scalar {
        value: Value,
        written: Option<String>,
    },
    List(Vec<Node>),
    /// In the order of the file. No key occurs twice.
    Map(Vec<(String, Node)>),
}

impl Node {
    /// The documents of `text`, without the empty ones.
    pub fn parse(text: &str, file: &str) -> Result<Vec<Self>> {
        let mut documents: Vec<Self> = documents_as(text, file)?.into_iter().map(|document| document.value).collect();
        documents.iter_mut().for_each(|document| document.place_in(&Location::new(file)));
        Ok(documents)
    }

    /// `value`, with every part of it placed `at` one spot.
    pub fn from_json(value: Value, at: &Location) -> Self {
        let content = match value {
            Value::Array(items) => Content::List(items.into_iter().map(|item| Self::from_json(item, at)).collect()),
            Value::Object(map) => {
                Content::Map(map.into_iter().map(|(key, value)| (key, Self::from_json(value, at))).collect())
            }
            value => Content::Scalar { value, written: None },
        };
        Self { at: at.clone(), content }
    }

    /// The value, with unquoted scalars typed by Kubernetes' rules.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar { value, .. } => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar { value: Value::Null, .. })
    }

    /// A string, or an unquoted scalar as it was written.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { value, written } if !value.is_null() => value.as_str().or(written.as_deref()),
            _ => None,
        }
    }

    pub fn scalar(&self) -> Option<&Value> {
        match &self.content {
            Content::Scalar { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Map(entries) => entries.iter().find(|(name, _)| name == key).map(|(_, value)| value),
            _ => None,
        }
    }

    /// What sort of value this is, for messages that must not quote it.
    pub fn sort(&self) -> &'static str {
        match &self.content {
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
            Content::Scalar { value: Value::Null, .. } => "null",
            Content::Scalar { value: Value::Bool(_), .. } => "a boolean",
            Content::Scalar { value: Value::Number(number), .. } if number.is_f64() => "a fraction",
            Content::Scalar { value: Value::Number(_), .. } => "an integer",
            Content::Scalar { .. } => "a string",
        }
    }

    /// Says that `what` must be `wanted`, which this is not.
    pub fn mismatch(&self, what: &str, wanted: &str) -> Error {
        Error::input(format!("{what} must be {wanted}, not {}", self.sort())).at(self.at.clone())
    }

    pub fn expect_text(&self, what: &str) -> Result<&str> {
        self.text().ok_or_else(|| self.mismatch(what, "a string"))
    }

    pub fn expect_bool(&self, what: &str) -> Result<bool> {
        self.scalar().and_then(Value::as_bool).ok_or_else(|| self.mismatch(what, "true or false"))
    }

    pub fn expect_list(&self, what: &str) -> Result<&[Self]> {
        match &self.content {
            Content::List(items) => Ok(items),
            _ => Err(self.mismatch(what, "a list")),
        }
    }

    pub fn expect_map(&self, what: &str) -> Result<&[(String, Self)]> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            _ => Err(self.mismatch(what, "a map")),
        }
    }

    /// Checks that this is a map with none but the `known` keys.
    pub fn expect_keys(&self, what: &str, known: &[&str]) -> Result<()> {
        match self.expect_map(what)?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, value)) => Err(Error::input(format!("unknown key `{key}` in {what}"))
                .at(value.at.clone())
                .with_hint(suggest(key, known.iter().copied()))),
            None => Ok(()),
        }
    }

    /// Checks that this document is of a format, and a version of it, that we read.
    pub fn expect_format(&self, api_version: &str, kind: &str) -> Result<()> {
        self.expect_map("the file")?;
        for (key, wanted) in [("kind", kind), ("apiVersion", api_version)] {
            let (message, at) = match self.field(key) {
                Some(found) if found.text() == Some(wanted) => continue,
                Some(found) => (format!("`{key}` must be {wanted}, not {}", found.expect_text(key)?), &found.at),
                None => (format!("the file has no `{key}`"), &self.at),
            };
            let hint = format!("this version of deployer reads `apiVersion: {api_version}` with `kind: {kind}`");
            return Err(Error::input(message).at(at.clone()).with_hint(hint));
        }
        Ok(())
    }

    /// The value of `key`, unless it is absent or null.
    pub fn field(&self, key: &str) -> Option<&Self> {
        self.get(key).filter(|value| !value.is_null())
    }

    pub fn required(&self, key: &str, what: &str) -> Result<&Self> {
        self.field(key).ok_or_else(|| Error::input(format!("{what} has no `{key}`")).at(self.at.clone()))
    }

    /// Lays `over` on top: maps merge, and anything else replaces.
    pub fn merge(&mut self, over: Self) {
        match (&mut self.content, over.content) {
            (Content::Map(entries), Content::Map(newer)) => {
                let places: HashMap<_, usize> = entries.iter().map(|(key, _)| key.clone()).zip(0..).collect();
                for (key, value) in newer {
                    match places.get(&key) {
                        Some(&place) => entries[place].1.merge(value),
                        None => entries.push((key, value)),
                    }
                }
            }
            (_, content) => *self = Self { at: over.at, content },
        }
    }

    fn unplaced(content: Content) -> Self {
        Self { at: Location::new(""), content }
    }

    fn place_in(&mut self, file: &Location) {
        self.at = self.at.line().into_iter().fold(file.clone(), Location::with_line);
        match &mut self.content {
            Content::Scalar { .. } => {}
            Content::List(items) => items.iter_mut().for_each(|item| item.place_in(file)),
            Content::Map(entries) => entries.iter_mut().for_each(|(_, value)| value.place_in(file)),
        }
    }
}

/// A hint for a `word` that is not among the `known` ones.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match crate::error::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("the choices are {}", known.join(", ")),
    }
}

impl Build for Node {
    const OWN_FORMAT: bool = true;
    const KEEPS_LINES: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self::unplaced(Content::Scalar { value: Value::scalar(scalar), written: None })
    }

    fn plain(written: &str, meaning: Scalar<'_>) -> Self {
        Self::unplaced(Content::Scalar { value: Value::scalar(meaning), written: Some(written.to_owned()) })
    }

    fn list(items: Vec<Self>) -> Self {
        Self::unplaced(Content::List(items))
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let mut entries: Vec<_> = entries.map(|(key, value)| (key.into_owned(), value)).collect();
        let mut seen = HashSet::new();
        entries.reverse();
        entries.retain(|(key, _)| seen.insert(key.clone()));
        entries.reverse();
        Self::unplaced(Content::Map(entries))
    }

    fn on_line(self, line: usize) -> Self {
        Self { at: self.at.with_line(line), ..self }
    }
}
