//! `metadata.managedFields`: who owns which field.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::manifest::entry;

/// The field managers that apply whole objects. When deployer first takes an object over, it removes their fields that
/// the input does not set.
const PREDECESSORS: [&str; 5] =
    ["kubectl-client-side-apply", "kubectl-last-applied", "kubectl", "before-first-apply", "deployer"];

/// How a field set names an item of a list.
pub(super) enum Member {
    Keyed(Map<String, Value>),
    Valued(Value),
}

impl Member {
    pub fn parse(key: &str) -> Option<Self> {
        match key.split_once(':')? {
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::Keyed),
            ("v", value) => serde_json::from_str(value).ok().map(Self::Valued),
            _ => None,
        }
    }

    /// The member that `item` is, in the same list as this one.
    pub fn like(&self, item: &Value) -> Self {
        let key_of = |key: &String| match &item[key] {
            Value::Null if key == "protocol" => (key.clone(), "TCP".into()),
            value => (key.clone(), value.clone()),
        };
        match self {
            Self::Valued(_) => Self::Valued(item.clone()),
            Self::Keyed(keys) => Self::Keyed(keys.keys().map(key_of).collect()),
        }
    }

    pub fn is(&self, item: &Value) -> bool {
        match self {
            Self::Valued(value) => value == item,
            Self::Keyed(keys) => keys.iter().all(|(key, value)| match &item[key] {
                Value::Null => key == "protocol" && value == "TCP",
                found => found == value,
            }),
        }
    }
}

/// Whether a field set owns its value whole, and not some parts of it.
pub(super) fn is_leaf(fields: &Map<String, Value>) -> bool {
    fields.keys().all(|key| key == ".")
}

/// Whether a field set names some parts of its value.
pub(super) fn has_parts(fields: &Value) -> bool {
    fields.as_object().is_some_and(|fields| !is_leaf(fields))
}

/// The keys of a field set that lead to a field of nested maps.
pub(super) fn field_path(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("f:{name}")).collect()
}

/// Whether a field set has the field at `path`, or a part of it.
pub(super) fn holds(fields: &Value, path: &[String]) -> bool {
    !path.iter().fold(fields, |parent, key| &parent[key]).is_null()
}

/// Whether two field sets have a value in common.
pub(super) fn overlap(left: &Value, right: &Value) -> bool {
    let parts = left.as_object().into_iter().flatten().filter(|(key, _)| *key != ".");
    parts.map(|(key, left)| (left, &right[key])).any(|(left, right)| match has_parts(left) {
        true => overlap(left, right),
        false => !right.is_null() && !has_parts(right),
    })
}

/// Removes the field at `path` from a field set.
pub(super) fn give_up(fields: &mut Value, path: &[String]) {
    let (Some(fields), Some((key, rest))) = (fields.as_object_mut(), path.split_first()) else { return };
    let Some(inner) = fields.get_mut(key).filter(|inner| holds(inner, rest)) else { return };
    give_up(inner, rest);
    // With no parts left, the set would say that the parent is owned whole.
    if rest.is_empty() || !has_parts(inner) && !key.starts_with("k:") {
        fields.remove(key);
    }
}

pub(super) fn entries(live: &Value) -> &[Value] {
    live["metadata"]["managedFields"].as_array().map_or(&[], |entries| entries)
}

pub(super) fn is_by(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["subresource"].is_null()
}

/// Splits the entries into those that are ours or become ours with our first write, and all others.
pub(super) fn inherited_and_others<'a>(live: &'a Value, manager: &str) -> (Vec<&'a Value>, Vec<&'a Value>) {
    let is_first_time = !entries(live).iter().any(|entry| is_by(entry, manager));
    entries(live).iter().partition(|entry| {
        is_by(entry, manager) || is_first_time && PREDECESSORS.iter().any(|predecessor| is_by(entry, predecessor))
    })
}

/// The entry that says that `manager` has applied `fields`.
pub(super) fn applied_entry(manager: &str, api_version: &Value, fields: &Value) -> Value {
    json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": api_version,
        "time": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    })
}

/// The fields that `manager` applied, or null.
pub(super) fn applied_by<'a>(live: &'a Value, manager: &str) -> &'a Value {
    let applied = entries(live).iter().find(|entry| is_by(entry, manager) && entry["operation"] == "Apply");
    applied.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// The part of `value` that `fields` names.
pub(super) fn owned_part(value: &Value, fields: &Value) -> Value {
    let Some(fields) = fields.as_object() else { return Value::Null };
    match value {
        _ if is_leaf(fields) => value.clone(),
        Value::Object(map) => {
            let owned = map.iter().filter_map(|(key, child)| Some((key, child, fields.get(&format!("f:{key}"))?)));
            Value::Object(owned.map(|(key, child, fields)| (key.clone(), owned_part(child, fields))).collect())
        }
        Value::Array(list) => {
            let members: Vec<_> =
                fields.iter().filter_map(|(key, fields)| Some((Member::parse(key)?, fields))).collect();
            let owned = |item| members.iter().find(|(member, _)| member.is(item)).map(|(_, it)| owned_part(item, it));
            list.iter().filter_map(owned).collect()
        }
        _ => value.clone(),
    }
}

/// `live` as `manager` applied it, or whole if that never did.
pub(super) fn as_applied(live: &Value, manager: &str) -> Value {
    let mut applied = owned_part(live, applied_by(live, manager));
    if applied.is_null() {
        return live.clone();
    }
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        if let value @ Value::String(_) = path.iter().fold(live, |parent, key| &parent[key]) {
            *entry(&mut applied, path) = value.clone();
        }
    }
    applied
}

/// Returns `fields` without the maps and lists that are empty in `desired`. The first manager that adds to one of these
/// takes it from us, and taking it back would change nothing.
pub(super) fn without_empty(fields: &Value, desired: &Value) -> Value {
    let significant = |(key, inner): (&String, &Value)| {
        let value = match key.strip_prefix("f:") {
            Some(name) => desired.get(name),
            None => Member::parse(key).and_then(|member| desired.as_array()?.iter().find(|item| member.is(item))),
        };
        let Some(value) = value else { return Some((key.clone(), inner.clone())) };
        let rest = without_empty(inner, value);
        let is_hollow =
            |it: &Value| it.as_object().is_some_and(Map::is_empty) || it.as_array().is_some_and(Vec::is_empty);
        (!(is_hollow(value) || is_hollow(&rest) && !is_hollow(inner))).then(|| (key.clone(), rest))
    };
    Value::Object(fields.as_object().into_iter().flatten().filter_map(significant).collect())
}

/// The fields of all these entries, or null if there are none.
pub(super) fn united<'a>(entries: &[&'a Value]) -> Cow<'a, Value> {
    let mut fields = Cow::Borrowed(entries.first().map_or(&Value::Null, |entry| &entry["fieldsV1"]));
    entries.iter().skip(1).for_each(|entry| unite(fields.to_mut(), &entry["fieldsV1"]));
    fields
}

pub(super) fn unite(into: &mut Value, fields: &Value) {
    if !into.is_object() {
        *into = json!({});
    }
    for (key, child) in fields.as_object().into_iter().flatten() {
        unite(&mut into[key], child);
    }
}

/// The other managers that owned a field before our write, and do not after it.
pub(super) fn taken_from(before: &Value, after: &Value, manager: &str) -> Vec<String> {
    fn lost(had: &Value, has: &Value) -> bool {
        let mut parts = had.as_object().into_iter().flatten().filter(|(key, _)| *key != ".");
        parts.any(|(key, had)| has[key].is_null() || lost(had, &has[key]))
    }

    let has_lost = |old: &&Value| {
        let is_same = |new: &&Value| ["manager", "operation", "subresource"].iter().all(|key| old[key] == new[key]);
        let kept = entries(after).iter().find(is_same).map_or(&Value::Null, |new| &new["fieldsV1"]);
        old["subresource"] != "status" && lost(&old["fieldsV1"], kept)
    };
    let (_, others) = inherited_and_others(before, manager);
    let names = others.into_iter().filter(has_lost).filter_map(|old| old["manager"].as_str());
    names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}
