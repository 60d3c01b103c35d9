//! Finds the large documents that a new revision repeats from an earlier one, so that they are parsed only once.
//!
//! These are usually CRDs. They can be nearly all of a manifest, and most upgrades leave them as they are.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;

use super::record::Record;
use crate::error::Result;
use crate::manifest::{Document, Object, objects_of};

/// To parse a smaller document again takes no longer than to search for it.
const LARGE_BYTES: usize = 8 << 10;

/// The large documents of a new revision's manifest.
#[derive(Clone, Default)]
pub(super) struct LargeDocuments {
    manifest: Arc<str>,
    /// Where each is in the manifest, and its objects with nothing but their names.
    documents: Vec<(Range<usize>, Vec<Object>)>,
}

impl LargeDocuments {
    /// Joins `documents` to a manifest, and parses them.
    pub fn of(documents: Vec<Document>) -> Result<(Self, Vec<Object>)> {
        let (mut manifest, mut places) = (String::new(), Vec::new());
        for document in &documents {
            let start = manifest.len();
            document.append_to(&mut manifest);
            places.push(start..manifest.len());
        }
        let objects = objects_of(documents)?;
        let large = places.into_iter().zip(&objects).filter(|(place, _)| place.len() >= LARGE_BYTES);
        let documents = large.map(|(place, objects)| (place, objects.iter().map(name_only).collect())).collect();
        Ok((Self { manifest: manifest.into(), documents }, objects.into_iter().flatten().collect()))
    }

    pub fn manifest(&self) -> Arc<str> {
        self.manifest.clone()
    }

    /// Returns the objects of `earlier` in two lists. The first has those that may have changed. The second has only
    /// the names of those that the new revision repeats word for word.
    pub fn split(&self, earlier: &Record) -> Result<[Vec<Object>; 2]> {
        let (mut rest, mut others, mut repeated) = (&*earlier.manifest, String::new(), Vec::new());
        // Documents keep their order from one revision to the next. One that does not is simply parsed.
        for (place, names) in &self.documents {
            if let Some((before, after)) = around_document(rest, &self.manifest[place.clone()]) {
                others.push_str(before);
                repeated.extend_from_slice(names);
                rest = after;
            }
        }
        let mut shortened = earlier.clone();
        if !repeated.is_empty() {
            shortened.manifest = (others + rest).into();
        }
        Ok([shortened.objects()?, repeated])
    }
}

/// The text before and after `document`, which begins with its `---` line, if `manifest` has it as a whole document.
fn around_document<'a>(manifest: &'a str, document: &str) -> Option<(&'a str, &'a str)> {
    let start = memchr::memmem::find(manifest.as_bytes(), document.as_bytes())?;
    let (before, after) = (&manifest[..start], &manifest[start + document.len()..]);
    let is_whole = (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with("---\n"));
    is_whole.then_some((before, after))
}

fn name_only(object: &Object) -> Object {
    let metadata = json!({"name": object.name(), "namespace": object.namespace()});
    let body = json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata});
    Object { body, origin: object.origin.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config_map(name: &str, size: usize, last_line: &str) -> Document {
        let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  a: ");
        Document::new("templates/all.yaml".into(), format!("{text}{}{last_line}", "x".repeat(size)))
    }

    #[test]
    fn only_a_large_document_that_is_repeated_whole_is_not_parsed() {
        let large = |name, last_line| config_map(name, LARGE_BYTES, last_line);
        let old = [large("same", ""), config_map("small", 1, ""), large("cut", "\n  b: c"), large("edited", "y")];
        let new = [large("same", ""), config_map("small", 1, ""), large("cut", ""), large("edited", "z")];
        let mut earlier = Record::new("app", "home", &json!({}), &json!({}));
        let [old, new] = [old, new].map(|documents| [&documents[..], &[large("last", "")]].concat());
        earlier.manifest = LargeDocuments::of(old).unwrap().0.manifest();

        let [parsed, repeated] = LargeDocuments::of(new).unwrap().0.split(&earlier).unwrap();
        assert_eq!(Vec::from_iter(repeated.iter().map(Object::name)), ["same", "last"]);
        assert_eq!(Vec::from_iter(parsed.iter().map(Object::name)), ["small", "cut", "edited"]);
        assert_eq!(parsed[1].body["data"]["b"], "c");
    }
}
