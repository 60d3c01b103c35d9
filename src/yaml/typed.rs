//! Reads files of our own design into structs.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::outline::Outline;
use super::read::{Document, documents_as};
use super::split;
use crate::error::{Error, Location, Result, nearest};

/// Each document of `text` that is not empty. A field of type string takes `1.10` or `no` as written.
///
/// Where a file holds Kubernetes data, in which `0644` must be a number, use [`from_document`].
pub(crate) fn typed<T: DeserializeOwned>(text: &str, file: &str) -> Result<Vec<T>> {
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

/// One of the documents of `text` as a struct, by Kubernetes' scalar rules.
pub(crate) fn from_document<T: DeserializeOwned>(document: &Document, text: &str, file: &str) -> Result<T> {
    serde_path_to_error::deserialize(&document.value).map_err(|error| {
        let path = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        let line = Outline::of_document(text, document.line).line_of(path);
        reword(&error.to_string()).at(Location::new(file).with_line(line))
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
        let path = if path.strip_suffix(": ") == Some(name) { "" } else { path };
        Some(Error::input(format!("{path}unknown {noun} `{name}`")).with_hint(hint))
    });
    unknown.unwrap_or_else(|| Error::input(message))
}
