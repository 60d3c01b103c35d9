//! Objects from YAML text, and back.

use std::borrow::Cow;
use std::cell::LazyCell;

use serde_json::Value;

use super::Object;
use crate::error::{Error, Location, Result};
use crate::yaml::{self, Build, Document, ObjectValue, Outline};

/// The objects in `text`, with the items of a `List` in its place.
pub fn parse(text: &str, file: &str) -> Result<Vec<Object>> {
    parse_as(text, file, |ObjectValue(value)| value, true)
}

/// As [`parse`], for what a release's record holds. That was installed as Helm reads it, slips and all, and has to
/// be read so that it can be upgraded or removed.
pub fn parse_stored(text: &str, file: &str) -> Result<Vec<Object>> {
    parse_as(text, file, |value: Value| value, false)
}

fn parse_as<T: Build + Send>(
    text: &str,
    file: &str,
    into_value: fn(T) -> Value,
    refuses_slips: bool,
) -> Result<Vec<Object>> {
    // kubectl and Helm end every line of a manifest, which shows in a block scalar on the last one.
    let text = &if text.ends_with(['\n', '\r']) { Cow::Borrowed(text) } else { Cow::Owned(format!("{text}\n")) };
    let start = Location::new(file);
    let outlines = LazyCell::new(|| Outline::of_documents(text));
    let mut objects = Vec::new();
    for (index, Document { value, line }) in yaml::documents_in_parallel(text, file)?.into_iter().enumerate() {
        let locate = |path: &[String]| {
            let outline = if path.is_empty() { None } else { outlines.get(index) };
            start.clone().with_line(outline.map_or(line, |outline| outline.line_of(path)))
        };
        Collector { locate: &locate, path: Vec::new(), objects: &mut objects, refuses_slips }.add(into_value(value))?;
    }
    Ok(objects)
}

/// As [`parse`], for a value that has been read already or never was text.
pub fn from_value(value: Value, origin: &Location) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    Collector { locate: &|_| origin.clone(), path: Vec::new(), objects: &mut objects, refuses_slips: true }
        .add(value)?;
    Ok(objects)
}

/// One document for each object, each after a `---` line.
pub fn to_yaml(objects: &[Object]) -> String {
    objects.iter().map(|object| format!("---\n{}", yaml::to_string_lossless(&object.body))).collect()
}

/// Gathers the objects of one document.
struct Collector<'a> {
    locate: &'a dyn Fn(&[String]) -> Location,
    /// Where in the document the current object is.
    path: Vec<String>,
    objects: &'a mut Vec<Object>,
    refuses_slips: bool,
}

impl Collector<'_> {
    fn add(&mut self, mut body: Value) -> Result<()> {
        if !body.is_object() {
            let found = yaml::describe(&body);
            return Err(self.error(&[], format!("expected a Kubernetes object, found {found}")));
        }
        let kind = self.required(&body, "kind")?.to_owned();
        // A custom kind may end in `List` too, but then it has a name.
        let is_list = kind == "List" || (kind.ends_with("List") && body["metadata"]["name"].is_null());
        if is_list && (kind == "List" || body.get("items").is_some()) {
            // Its objects are most likely under that key, and would be pruned.
            let mut keys = body.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            let stray = keys.find(|key| !["apiVersion", "kind", "metadata"].contains(key));
            if let Some(key) = stray.filter(|_| self.refuses_slips && body.get("items").is_none()) {
                let error = self.error(&[key], format!("a List has no key `{key}`"));
                return Err(error.with_hint("its objects go under `items`"));
            }
            let items = body["items"].take();
            return self.add_items(items, &body["apiVersion"], kind.strip_suffix("List").unwrap_or_default());
        }
        self.check(&body, &kind)?;
        self.objects.push(Object { body, origin: (self.locate)(&self.path) });
        Ok(())
    }

    fn add_items(&mut self, items: Value, api_version: &Value, item_kind: &str) -> Result<()> {
        let items = match items {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            other => return Err(self.mistyped(&["items"], &other, "a list")),
        };
        for (index, mut item) in items.into_iter().enumerate() {
            // The API server leaves the type out of the items of a `PodList`.
            if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                fields.entry("kind").or_insert_with(|| item_kind.into());
                fields.entry("apiVersion").or_insert_with(|| api_version.clone());
            }
            self.path.extend(["items".to_owned(), index.to_string()]);
            self.add(item)?;
            self.path.truncate(self.path.len() - 2);
        }
        Ok(())
    }

    fn check(&self, body: &Value, kind: &str) -> Result<()> {
        let api_version = self.required(body, "apiVersion")?;
        if api_version.split('/').count() > 2 || api_version.split('/').any(str::is_empty) {
            return Err(self.error(&["apiVersion"], format!("`{api_version}` is not a VERSION or a GROUP/VERSION")));
        }
        let metadata = &body["metadata"];
        if !(metadata.is_object() || metadata.is_null()) {
            return Err(self.mistyped(&["metadata"], metadata, "a map"));
        }
        for key in ["name", "generateName", "namespace"] {
            self.check_string(&["metadata", key], &metadata[key])?;
        }
        if ["name", "generateName"].iter().all(|key| metadata[key].as_str().is_none_or(str::is_empty)) {
            return Err(self.error(&[], format!("the {kind} has no `metadata.name`")));
        }
        for field in ["labels", "annotations"] {
            match &metadata[field] {
                Value::Null => {}
                Value::Object(map) => {
                    map.iter().try_for_each(|(key, value)| self.check_string(&["metadata", field, key], value))?;
                }
                other => return Err(self.mistyped(&["metadata", field], other, "a map")),
            }
        }
        Ok(())
    }

    fn required<'v>(&self, body: &'v Value, key: &str) -> Result<&'v str> {
        self.check_string(&[key], &body[key])?;
        let text = body[key].as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| self.error(&[], format!("the object has no `{key}`")))
    }

    fn check_string(&self, path: &[&str], value: &Value) -> Result<()> {
        match value {
            Value::Null | Value::String(_) => Ok(()),
            Value::Bool(_) | Value::Number(_) => Err(self.mistyped(path, value, "a string").with_hint("quote it")),
            _ => Err(self.mistyped(path, value, "a string")),
        }
    }

    fn mistyped(&self, path: &[&str], found: &Value, expected: &str) -> Error {
        self.error(path, format!("`{}` must be {expected}, not {}", path.join("."), yaml::describe(found)))
    }

    fn error(&self, path: &[&str], message: String) -> Error {
        let path: Vec<String> = self.path.iter().cloned().chain(path.iter().map(|&key| key.to_owned())).collect();
        Error::input(message).at((self.locate)(&path))
    }
}
