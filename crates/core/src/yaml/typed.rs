//! Reads files of our own design into structs.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::outline::Outline;
use super::read::documents_as;
use super::split;
use crate::error::{Error, Location, Result, nearest};

/// Each document of `text` that is not empty. A field of type string takes `1.10` or `no` as written.
///
/// Where a file holds Kubernetes data, in which `0644` must be a number, use [`from_value`].
pub fn typed<T: DeserializeOwned>(text: &str, file: &str) -> Result<Vec<T>> {
    // Our own reader goes first, for its limits and its messages.
    documents_as::<Outline>(text, file)?;
    let text = split::normalize(text);
    let read = |document| Option::<T>::deserialize(document).transpose();
    serde_yaml::Deserializer::from_str(&text).filter_map(read).collect::<Result<_, _>>().map_err(|error| {
        let message = error.to_string();
        let Some(at) = error.location() else { return reword(&message).at(Location::new(file)) };
        reword(&message.replace(&format!(" at line {} column {}", at.line(), at.column()), ""))
            .at(Location::new(file).with_line(at.line()))
    })
}

/// A map that has been read already, as a struct. `locate` gives the place of a path in it, for errors.
pub fn from_value<T: DeserializeOwned>(
    fields: &Map<String, Value>,
    locate: impl Fn(&[String]) -> Option<Location>,
) -> Result<T> {
    serde_path_to_error::deserialize(fields).map_err(|error| {
        let step = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let place = locate(&error.path().iter().map(step).collect::<Vec<_>>());
        place.into_iter().fold(reword(&error.to_string()), Error::at)
    })
}

/// Turns serde's list of every allowed name into a hint at the likely one.
fn reword(message: &str) -> Error {
    let unknown = [("unknown field `", "key"), ("unknown variant `", "value")].into_iter().find_map(|(start, noun)| {
        let (path, rest) = message.split_once(start)?;
        let (name, expected) = rest.split_once("`, expected ")?;
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        let hint = match nearest(name, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the {noun}s are {}", known.join(", ")),
        };
        let path = path.trim_end_matches(": ");
        let path = path.strip_suffix(name).unwrap_or(path).trim_end_matches('.');
        let error = Error::input(format!("unknown {noun} `{name}`")).with_hint(hint);
        Some(if path.is_empty() { error } else { error.context(path) })
    });
    unknown.or_else(|| mistyped(message)).unwrap_or_else(|| Error::input(message))
}

/// Says a wrong type in YAML's words, and leaves out the value, which may be secret.
fn mistyped(message: &str) -> Option<Error> {
    let (path, rest) = message.split_once("invalid type: ")?;
    let (found, expected) = rest.rsplit_once(", expected ")?;
    let found = match found.split(' ').next()? {
        "boolean" => "a boolean",
        "integer" | "floating" => "a number",
        "string" => "a string",
        "sequence" => "a list",
        "map" => "a map",
        _ => "null",
    };
    Some(Error::input(format!("{path}expected {}, found {found}", expected.replace("a sequence", "a list"))))
}
