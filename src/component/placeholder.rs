//! Keeps the values of expressions away from the YAML parser.
//!
//! `{{ … }}` writes a placeholder, a word that means nothing in YAML. The text is parsed with the placeholders in it,
//! and the values are put into the tree afterwards. So no value can change the structure, whatever it holds.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::jinja::as_text;
use crate::error::{Error, ErrorKind, Location, Result};
use crate::yaml::{Build, Scalar};

const MAX_FILLED_BYTES: usize = 64 << 20;

/// Ends a placeholder that stands for a value.
const VALUE: char = 'v';
/// Ends a placeholder that stands for the key `<<`.
const MERGE: char = 'm';

/// A parsed document with placeholders in it.
pub(super) enum Tree {
    /// A string with no quotes. Only here does a placeholder that stands alone give its value's own type.
    Unquoted(String),
    Scalar(Value),
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

impl Build for Tree {
    const HOLDS_OBJECTS: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self::Scalar(Value::scalar(scalar))
    }

    fn plain(_: &str, meaning: Scalar<'_>) -> Self {
        match meaning {
            Scalar::String(text) => Self::Unquoted(text.to_owned()),
            other => Self::scalar(other),
        }
    }

    fn list(items: Vec<Self>) -> Self {
        Self::List(items)
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self::Map(entries.map(|(key, value)| (key.into_owned(), value)).collect())
    }
}

/// The values behind the placeholders of one rendering.
pub(super) struct Placeholders {
    /// Starts every placeholder. It is random, so that no input can hold it.
    marker: String,
    values: Vec<Slot>,
    filled_bytes: usize,
}

struct Slot {
    value: Value,
    bytes: usize,
    /// The expression that gave the value.
    at: Option<Location>,
}

/// A placeholder found in some text.
struct Found<'a> {
    before: &'a str,
    index: usize,
    role: char,
    after: &'a str,
}

impl Placeholders {
    pub fn new() -> Self {
        Self { marker: format!("z{:016x}z", fastrand::u64(..)), values: Vec::new(), filled_bytes: 0 }
    }

    /// Drops the values of the templates that have run. What they have filled in still counts against the limit.
    pub fn forget_values(&mut self) {
        self.values.clear();
    }

    /// Stores `value`, and returns the word to write in its stead.
    pub fn add(&mut self, mut value: Value) -> Result<String> {
        self.fill_strings(&mut value)?;
        let bytes = value.as_str().map_or_else(|| value.to_string().len(), str::len);
        self.values.push(Slot { value, bytes, at: None });
        Ok(format!("{}{}{VALUE}", self.marker, self.values.len() - 1))
    }

    /// A value holds placeholders itself when the output of a macro or block went into it.
    pub fn fill_strings(&mut self, value: &mut Value) -> Result<()> {
        match value {
            Value::String(text) if self.occur_in(text) => *text = self.fill_text(text)?,
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill_strings(item))?,
            Value::Object(map) => {
                for (key, mut value) in std::mem::take(map) {
                    self.fill_strings(&mut value)?;
                    map.insert(self.fill_text(&key)?, value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Notes that the placeholders in `text` were written `at` a place, for errors.
    pub fn locate(&mut self, mut text: &str, at: &Location) {
        while let Some(found) = self.find(text) {
            self.values[found.index].at.get_or_insert_with(|| at.clone());
            text = found.after;
        }
    }

    pub fn occur_in(&self, text: &str) -> bool {
        text.contains(&self.marker)
    }

    fn find<'a>(&self, text: &'a str) -> Option<Found<'a>> {
        let (before, rest) = text.split_once(&self.marker)?;
        let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let index = digits.parse().ok().filter(|index| *index < self.values.len())?;
        let role = rest.chars().next().filter(|role| [VALUE, MERGE].contains(role))?;
        Some(Found { before, index, role, after: &rest[1..] })
    }

    /// The placeholder that `text` consists of.
    fn alone(&self, text: &str, role: char) -> Option<usize> {
        let found = self.find(text)?;
        (found.before.is_empty() && found.after.is_empty() && found.role == role).then_some(found.index)
    }

    /// Disguises each `<<` whose map is behind a placeholder, since the YAML reader would refuse it.
    pub fn disguise_merges(&self, yaml: &str) -> String {
        let marker = &self.marker;
        yaml.replace(&format!("<<: {marker}"), &format!("{marker}0{MERGE}: {marker}"))
    }

    /// Puts the values into a parsed document.
    pub fn fill(&mut self, tree: Tree) -> Result<Value> {
        match tree {
            Tree::Unquoted(text) if let Some(index) = self.alone(&text, VALUE) => Ok(self.take(index)?.value.clone()),
            Tree::Unquoted(text) | Tree::Scalar(Value::String(text)) => self.fill_text(&text).map(Value::String),
            Tree::Scalar(value) => Ok(value),
            Tree::List(items) => items.into_iter().map(|item| self.fill(item)).collect(),
            Tree::Map(entries) => self.fill_map(entries).map(Value::Object),
        }
    }

    fn fill_map(&mut self, entries: Vec<(String, Tree)>) -> Result<Map<String, Value>> {
        let (mut filled, mut merged, mut computed_keys) = (Map::new(), Map::new(), HashSet::new());
        for (written_key, value) in entries {
            let value = self.fill(value)?;
            if self.alone(&written_key, MERGE).is_some() {
                match value {
                    Value::Object(entries) => merged.extend(entries),
                    Value::Null => {}
                    _ => return Err(Error::new(ErrorKind::Template, "the value of `<<` must be a map")),
                }
                continue;
            }
            let key = self.fill_text(&written_key)?;
            if key != written_key {
                computed_keys.insert(key.clone());
            }
            // A value must not be able to displace a part of the template.
            if filled.insert(key.clone(), value).is_some() && computed_keys.contains(&key) {
                return Err(Error::new(
                    ErrorKind::Template,
                    format!("the template produces the key `{key}` twice in one map"),
                ));
            }
        }
        merged.extend(filled);
        Ok(merged)
    }

    /// Puts the values into a string. What is put in is never searched again.
    pub fn fill_text(&mut self, mut text: &str) -> Result<String> {
        let mut filled = String::new();
        while let Some(found) = self.find(text) {
            filled += found.before;
            if found.role == MERGE {
                filled += "<<";
            } else {
                let slot = self.take(found.index)?;
                filled += &as_text(&slot.value).map_err(|why| slot.error(why))?;
            }
            text = found.after;
        }
        if self.occur_in(text) {
            return Err(Error::new(
                ErrorKind::Template,
                "the output of a macro or block was cut in the middle of a value",
            )
            .with_hint("pass it through the filter `string` first"));
        }
        Ok(filled + text)
    }

    /// `text` with `{{ … }}` for each placeholder, for messages.
    pub fn hide(&self, mut text: &str) -> String {
        let mut shown = String::new();
        while let Some(found) = self.find(text) {
            shown = shown + found.before + if found.role == MERGE { "<<" } else { "{{ … }}" };
            text = found.after;
        }
        shown + text
    }

    /// Counts each use, since a loop or an alias can repeat a large value at little cost.
    fn take(&mut self, index: usize) -> Result<&Slot> {
        self.filled_bytes += self.values[index].bytes;
        if self.filled_bytes > MAX_FILLED_BYTES {
            let message = format!("the component makes more than {} MiB of data", MAX_FILLED_BYTES >> 20);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(&self.values[index])
    }
}

impl Slot {
    fn error(&self, message: &str) -> Error {
        self.at.iter().cloned().fold(Error::new(ErrorKind::Template, message), Error::at)
    }
}
