//! YAML as helmfile reads it, which is not as Helm does.
//!
//! helmfile uses version 3 of Go's library. There `yes` and `on` are strings, whole numbers stay integers, a date is a
//! time, and a map's own keys win over those that `<<` brings.

use std::borrow::Cow;

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::node::{Content, Node};
use deployer_core::yaml::{self, Build, Scalar};
use deployer_gotemplate::sprig::time::Moment;
use deployer_gotemplate::{Map, Value};

/// The documents of a part of a helmfile. `place` gives the place in the file for a line of `text`.
pub fn documents(text: &str, place: &dyn Fn(usize) -> Location) -> Result<Vec<Node>> {
    let read = yaml::documents_as::<Placed>(text, "").map_err(|error| relocate(error, place))?;
    let mut documents: Vec<_> = read.into_iter().map(|document| document.value.0).collect();
    documents.iter_mut().for_each(|document| place_all(document, place));
    Ok(documents)
}

fn place_all(node: &mut Node, place: &dyn Fn(usize) -> Location) {
    node.at = place(node.at.line().unwrap_or(1));
    match &mut node.content {
        Content::Scalar { .. } => {}
        Content::List(items) => items.iter_mut().for_each(|item| place_all(item, place)),
        Content::Map(entries) => entries.iter_mut().for_each(|(_, value)| place_all(value, place)),
    }
}

/// Moves an error from a line of rendered text to the line of the template that wrote it.
pub fn relocate(error: Error, place: &dyn Fn(usize) -> Location) -> Error {
    let moved =
        Error::new(error.kind(), error.message()).at(place(error.location().and_then(Location::line).unwrap_or(1)));
    error.hint().into_iter().fold(moved, Error::with_hint)
}

/// The first document of `text`.
pub fn value(text: &str) -> Result<Value> {
    Ok(yaml::first_document::<Typed>(text, "")?.map(|typed| typed.0).unwrap_or_default())
}

/// The first document of `text`, which must be a map or empty.
pub fn map(text: &str, place: &dyn Fn(usize) -> Location) -> Result<Map> {
    match value(text).map_err(|error| relocate(error, place))? {
        Value::Nil => Ok(Map::new()),
        Value::Map(map) => Ok(map),
        _ => Err(not_a_map().at(place(1))),
    }
}

pub fn not_a_map() -> Error {
    Error::input("values must be a map, with lines such as `key: value`")
}

/// What templates see of a value that stands in a helmfile.
pub fn value_of(node: &Node) -> Value {
    match &node.content {
        Content::Scalar { written: Some(written), .. } => Typed::plain(written, Scalar::of_plain(written)).0,
        Content::Scalar { value, .. } => value.as_i64().map_or_else(|| Value::from_json(value), Value::Int),
        Content::List(items) => Value::List(items.iter().map(value_of).collect()),
        Content::Map(_) => map_of(node).into(),
    }
}

pub fn map_of(node: &Node) -> Map {
    node.expect_map("").unwrap_or_default().iter().map(|(key, value)| (key.as_str(), value_of(value))).collect()
}

/// A value for templates.
struct Typed(Value);

impl Build for Typed {
    const KEYS_OF_GO_V3: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(match scalar {
            Scalar::Int(number) => Value::Int(number),
            Scalar::Uint(number) => Value::Uint64(number),
            other => Value::scalar(other),
        })
    }

    fn plain(written: &str, meaning: Scalar<'_>) -> Self {
        match meaning {
            Scalar::Bool(_) if !written.starts_with(['t', 'T', 'f', 'F']) => Self(written.into()),
            Scalar::String(text) => Self(time(text).map_or_else(|| text.into(), Value::object)),
            other => Self::scalar(other),
        }
    }

    fn list(items: Vec<Self>) -> Self {
        Self(Value::List(items.into_iter().map(|item| item.0).collect()))
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Value::map(entries.map(|(key, value)| (key, value.0))))
    }
}

fn time(text: &str) -> Option<Moment> {
    const LAYOUTS: [&str; 4] =
        ["2006-1-2", "2006-1-2T15:4:5.999999999Z07:00", "2006-1-2t15:4:5.999999999Z07:00", "2006-1-2 15:4:5.999999999"];
    let (year, _) = text.split_at_checked(4).filter(|(_, rest)| rest.starts_with('-'))?;
    year.parse::<u16>().ok()?;
    LAYOUTS.into_iter().find_map(|layout| Moment::parse(layout, text).ok())
}

/// A part of a helmfile, with its lines.
struct Placed(Node);

impl Build for Placed {
    const OWN_FORMAT: bool = true;
    const KEEPS_LINES: bool = true;
    const KEYS_OF_GO_V3: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(<Node as Build>::scalar(scalar))
    }

    fn plain(written: &str, meaning: Scalar<'_>) -> Self {
        Self(Node::plain(written, meaning))
    }

    fn list(items: Vec<Self>) -> Self {
        Self(Node::list(items.into_iter().map(|item| item.0).collect()))
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Node::map(entries.map(|(key, value)| (key, value.0))))
    }

    fn on_line(self, line: usize) -> Self {
        Self(self.0.on_line(line))
    }
}
