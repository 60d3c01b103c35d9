//! Where a generated value can end up: a key of a Secret, or some other object as a whole.

use std::collections::BTreeMap;
use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layers::Layers;
use crate::chart::Rendered;
use crate::manifest::Object;
use crate::report::ObjectId;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    #[serde(flatten)]
    pub object: ObjectId,
    /// Present for a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Place {
    pub fn is_secret(&self) -> bool {
        self.key.is_some()
    }
}

/// The text at each place.
#[derive(Default)]
pub(super) struct Contents(pub BTreeMap<Place, Layers>);

impl Contents {
    /// What is wrong with a document is reported when the release is planned, so here it is passed over.
    pub fn of_rendered(rendered: &Rendered, namespace: &str, with_other_objects: bool) -> Self {
        let documents = rendered.documents().filter(|document| with_other_objects || document.may_hold_secrets());
        let objects: Vec<Object> = documents.flat_map(|document| document.objects().unwrap_or_default()).collect();
        Self::of_objects(&objects, namespace, with_other_objects)
    }

    pub fn of_objects<'a>(objects: impl IntoIterator<Item = &'a Object>, namespace: &str, with_others: bool) -> Self {
        let mut contents = Self::default();
        for object in objects {
            let id =
                ObjectId::new(object.group(), object.kind(), object.namespace().or(Some(namespace)), object.name());
            if id.is("", "Secret") {
                contents.add_secret(&id, &object.body);
            } else if with_others {
                let mut text = String::new();
                // A ConfigMap's labels change with the chart's version, and say nothing about what pods read from it.
                let part = if id.is("", "ConfigMap") { &object.body["data"] } else { &object.body };
                write_strings(part, "", &mut text);
                contents.0.insert(Place { object: id, key: None }, Layers::of_text(text));
            }
        }
        contents
    }

    /// An empty value counts as none.
    pub fn add_secret(&mut self, id: &ObjectId, secret: &Value) {
        for field in ["data", "stringData"] {
            for (key, value) in secret[field].as_object().into_iter().flatten() {
                let Some(value) = value.as_str().filter(|value| !value.is_empty()) else { continue };
                let encoded = if field == "data" { value.to_owned() } else { BASE64_STANDARD.encode(value) };
                self.0.insert(Place { object: id.clone(), key: Some(key.clone()) }, Layers::of_base64(&encoded));
            }
        }
    }

    pub fn get(&self, place: &Place) -> Option<&Layers> {
        self.0.get(place)
    }

    /// The places whose text is another in `other`, each with both texts.
    pub fn changed_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Place, &'a Layers, &'a Layers)> {
        let both = self.0.iter().filter_map(|(place, ours)| Some((place, ours, other.get(place)?)));
        both.filter(|(_, ours, theirs)| ours != theirs)
    }
}

/// Writes a line for each string in `value`, after the name of its field.
fn write_strings(value: &Value, field: &str, text: &mut String) {
    match value {
        Value::String(string) => drop(writeln!(text, "{field}: {string}")),
        Value::Array(items) => items.iter().for_each(|item| write_strings(item, field, text)),
        Value::Object(map) if field != "openAPIV3Schema" => {
            map.iter().for_each(|(field, value)| write_strings(value, field, text));
        }
        _ => {}
    }
}
