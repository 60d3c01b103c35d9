//! Small edits to the maps and lists of an object.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::manifest::entry;

/// Merges `changes` into the field at `path` as a JSON merge patch. Removing what is not there adds no empty map.
pub(super) fn merge_at(parent: &mut Value, path: &[&str], changes: &impl Serialize) {
    let patch = path.iter().rfold(json!(changes), |inner, key| Map::from_iter([((*key).to_owned(), inner)]).into());
    if let Some(patch) = effective(parent, patch) {
        json_patch::merge(parent, &patch);
    }
}

/// `patch` without the parts that only remove from maps that `current` lacks.
fn effective(current: &Value, patch: Value) -> Option<Value> {
    match patch {
        Value::Null => (!current.is_null()).then_some(Value::Null),
        Value::Object(map) => {
            let keep = |(key, patch): (String, Value)| effective(&current[&key], patch).map(|patch| (key, patch));
            Some(map.into_iter().filter_map(keep).collect::<Map<_, _>>()).filter(|map| !map.is_empty()).map(Value::from)
        }
        other => Some(other),
    }
}

/// Puts `item` into the list `key`, in place of the items with the same `identity` or else at the end.
pub(super) fn upsert<I: PartialEq>(parent: &mut Value, key: &str, item: &Value, identity: impl Fn(&Value) -> I) {
    let list = entry(parent, &[key]);
    let mut items = if let Value::Array(items) = list.take() { items } else { Vec::new() };
    let wanted = identity(item);
    let position = items.iter().position(|other| identity(other) == wanted).unwrap_or(items.len());
    items.retain(|other| identity(other) != wanted);
    items.insert(position, item.clone());
    *list = items.into();
}

pub(super) fn remove_named(parent: &mut Value, key: &str, name: &Value) {
    if let Some(Value::Array(items)) = parent.get_mut(key) {
        items.retain(|item| item["name"] != *name);
    }
}

pub(super) fn by_name(item: &Value) -> Value {
    item["name"].clone()
}
