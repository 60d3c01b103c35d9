//! Finds the line on which a value was written.

use std::borrow::Cow;

use super::read::{Build, documents_as};
use super::scalar::Scalar;

/// The keys and lines of a document, without its values. It costs a second reading, so make it only when needed.
#[derive(Default)]
pub struct Outline {
    line: usize,
    keys: Vec<(String, Outline)>,
    items: Vec<Outline>,
}

impl Outline {
    /// One outline for each document that [`documents`](super::documents) gives.
    pub fn of_documents(text: &str) -> Vec<Self> {
        documents_as(text, "").unwrap_or_default().into_iter().map(|document| document.value).collect()
    }

    /// The line of the value at `path`, or of as much of the path as exists. A step is a key or a list index.
    pub fn line_of(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
        let mut node = self;
        for step in path {
            let step = step.as_ref();
            let by_key = node.keys.iter().rfind(|(key, _)| key == step).map(|(_, child)| child);
            let Some(child) = by_key.or_else(|| node.items.get(step.parse::<usize>().ok()?)) else { break };
            node = child;
        }
        node.line
    }
}

impl Build for Outline {
    const KEEPS_LINES: bool = true;

    fn scalar(_: Scalar<'_>) -> Self {
        Self::default()
    }

    fn list(items: Vec<Self>) -> Self {
        Self { items, ..Self::default() }
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self { keys: entries.map(|(key, child)| (key.into_owned(), child)).collect(), ..Self::default() }
    }

    fn on_line(self, line: usize) -> Self {
        Self { line, ..self }
    }
}
