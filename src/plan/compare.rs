//! Tells from a read alone that applying an object would change nothing.
//!
//! The server's record of which fields we own stands in for a schema: it shows which lists merge by key and which
//! values are replaced whole. A "no" here only means "not sure", and is then settled by a dry run.

use serde_json::{Map, Value};

use super::managed::{self, Member};
use crate::manifest::{is_built_in, same_quantity};

/// What the server adds inside values that are replaced whole: the parent, the key, and the value as JSON.
const DEFAULTS: [(&str, &str, &str); 12] = [
    ("fieldRef", "apiVersion", r#""v1""#),
    ("resourceFieldRef", "divisor", r#""0""#),
    ("serviceAccountToken", "expirationSeconds", "3600"),
    ("ports", "protocol", r#""TCP""#),
    ("rules", "scope", r#""*""#),
    ("roleRef", "apiGroup", r#""rbac.authorization.k8s.io""#),
    ("subjects", "apiGroup", r#""rbac.authorization.k8s.io""#),
    ("volumeClaimTemplates", "apiVersion", r#""v1""#),
    ("volumeClaimTemplates", "kind", r#""PersistentVolumeClaim""#),
    ("volumeClaimTemplates", "status", r#"{"phase":"Pending"}"#),
    ("spec", "volumeMode", r#""Filesystem""#),
    ("metadata", "creationTimestamp", "null"),
];

/// Fields inside such values that the server leaves out when they are empty: the parent and the key.
const OMITTED_WHEN_EMPTY: [(&str, &str); 10] = [
    ("env", "value"),
    ("subjects", "apiGroup"),
    ("subjects", "namespace"),
    ("tolerations", "key"),
    ("tolerations", "value"),
    ("tolerations", "effect"),
    ("additionalPrinterColumns", "priority"),
    ("versions", "deprecated"),
    ("metadata", "labels"),
    ("metadata", "annotations"),
];

/// Whether `live` has every value of `desired`, and `owned` is exactly the fields of `desired`.
pub(super) fn surely_matches(desired: &Value, live: &Value, owned: &Value, group: &str) -> bool {
    let place = Place { built_in: is_built_in(group), parent: "", name: "" };
    let (Some(desired), Some(owned)) = (desired.as_object(), owned.as_object()) else { return false };
    fields_match(desired, live, owned, place)
}

/// Whether `live` has every value of `desired`, whoever set it and whatever else it has.
pub(crate) fn contains(live: &Value, desired: &Value) -> bool {
    match (desired, live) {
        (Value::Object(desired), _) => desired.iter().all(|(key, value)| contains(&live[key], value)),
        (Value::Array(desired), Value::Array(live)) => {
            desired.iter().all(|wanted| live.iter().any(|item| contains(item, wanted)))
        }
        (_, Value::Null) => is_empty(desired),
        _ => desired == live || is_empty(desired) && !desired.is_boolean() || same_quantity(desired, live),
    }
}

/// Whether `live` is `declared` as the server stores it. It is the value of the field `name`, within `parent`.
pub(super) fn is_same_value(declared: &Value, live: &Value, parent: &str, name: &str) -> bool {
    wholly_matches(declared, live, Place { built_in: true, parent, name })
}

#[derive(Clone, Copy)]
struct Place<'a> {
    built_in: bool,
    parent: &'a str,
    name: &'a str,
}

impl<'a> Place<'a> {
    fn enter(self, name: &'a str) -> Self {
        Self { parent: self.name, name, ..self }
    }

    /// An object's identity is owned by nobody.
    fn is_identity(self) -> bool {
        matches!((self.parent, self.name), ("", "apiVersion" | "kind"))
    }

    fn holds_quantity(self) -> bool {
        self.built_in
            && (matches!(self.parent, "limits" | "requests" | "hard" | "capacity")
                || matches!((self.parent, self.name), ("emptyDir", "sizeLimit") | ("resourceFieldRef", "divisor")))
    }
}

fn matches(desired: &Value, live: &Value, owned: &Map<String, Value>, place: Place) -> bool {
    match desired {
        // We own it, so it was last applied as it is now, and the server stored nothing for it.
        _ if managed::is_leaf(owned) && live.is_null() => desired.is_null() || place.built_in && is_empty(desired),
        _ if managed::is_leaf(owned) => wholly_matches(desired, live, place),
        Value::Object(desired) => fields_match(desired, live, owned, place),
        Value::Array(desired) => items_match(desired, live.as_array().map_or(&[], |live| live), owned, place),
        _ => false,
    }
}

fn fields_match(desired: &Map<String, Value>, live: &Value, owned: &Map<String, Value>, place: Place) -> bool {
    let is_root_metadata = (place.parent, place.name) == ("", "metadata");
    let nothing_dropped =
        owned.keys().all(|key| key == "." || key.strip_prefix("f:").is_some_and(|key| desired.contains_key(key)));
    nothing_dropped
        && desired.iter().all(|(key, value)| {
            let inner = place.enter(key);
            match owned.get(&["f:", key].concat()).and_then(Value::as_object) {
                Some(owned) => matches(value, &live[key], owned, inner),
                None if inner.is_identity() || is_root_metadata && matches!(inner.name, "name" | "namespace") => true,
                // Nobody owns an empty list that merges by key, nor a map that holds only such lists.
                None => match value {
                    Value::Object(fields) if !fields.is_empty() => fields_match(fields, &live[key], &Map::new(), inner),
                    Value::Array(items) => {
                        items.is_empty() && (live[key] == *value || place.built_in && live[key].is_null())
                    }
                    other => other.is_null() && live[key].is_null(),
                },
            }
        })
}

fn items_match(desired: &[Value], live: &[Value], owned: &Map<String, Value>, place: Place) -> bool {
    let members: Vec<(Member, &Value)> =
        owned.iter().filter_map(|(key, fields)| Some((Member::parse(key)?, fields))).collect();
    // Order matters: init containers run in it, and variables refer back along it.
    let mut rest_of_live = live.iter();
    // Items may share a key, and then are one member.
    let is_complete = |(member, _): &(Member, &Value)| {
        let [desired, live] = [desired, live].map(|list| list.iter().filter(|item| member.is(item)).count());
        desired > 0 && desired == live
    };
    members.iter().all(is_complete)
        && desired.iter().all(|item| {
            let Some((member, fields)) = members.iter().find(|(member, _)| member.is(item)) else { return false };
            let counterpart = rest_of_live.find(|candidate| member.is(candidate));
            counterpart.zip(fields.as_object()).is_some_and(|(live, fields)| matches(item, live, fields, place))
        })
}

/// Compares a value that an apply replaces as a whole, so anything extra in `live` counts as a difference.
fn wholly_matches(desired: &Value, live: &Value, place: Place) -> bool {
    match (desired, live) {
        (Value::Object(desired), Value::Object(live)) => {
            let is_omitted = |key: &str, value: &Value| {
                place.built_in
                    && is_empty(value)
                    && (value.is_array() || OMITTED_WHEN_EMPTY.contains(&(place.name, key)))
            };
            let is_default =
                |key: &str, value: &Value| place.built_in && DEFAULTS.contains(&(place.name, key, &value.to_string()));
            desired.iter().all(|(key, value)| match live.get(key) {
                Some(live) => wholly_matches(value, live, place.enter(key)),
                None => is_omitted(key, value),
            }) && live.iter().all(|(key, value)| desired.contains_key(key) || is_default(key, value))
        }
        (Value::Array(desired), Value::Array(live)) => {
            desired.len() == live.len()
                && desired.iter().zip(live).all(|(item, live)| wholly_matches(item, live, place))
        }
        _ => desired == live || place.holds_quantity() && same_quantity(desired, live),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec_matches(desired: Value, live: Value, owned: Value) -> bool {
        surely_matches(&json!({"spec": desired}), &json!({"spec": live}), &json!({"f:spec": owned}), "apps")
    }

    #[test]
    fn fields_of_others_do_not_matter() {
        assert!(spec_matches(json!({"a": 1}), json!({"a": 1, "b": 2}), json!({"f:a": {}})));
    }

    #[test]
    fn a_field_that_was_dropped_or_taken_is_noticed() {
        assert!(!spec_matches(json!({"a": 1}), json!({"a": 1, "b": 2}), json!({"f:a": {}, "f:b": {}})));
        assert!(!spec_matches(json!({"a": 1, "b": 2}), json!({"a": 1, "b": 2}), json!({"f:a": {}})));
    }

    #[test]
    fn inside_a_whole_value_nothing_may_be_missing_or_extra() {
        let owned = || json!({"f:from": {}});
        assert!(!spec_matches(json!({"from": [{"a": 1}]}), json!({"from": [{"a": 1, "b": 2}]}), owned()));
        assert!(!spec_matches(json!({"from": [{"a": 1, "podSelector": {}}]}), json!({"from": [{"a": 1}]}), owned()));
    }

    #[test]
    fn keyed_items_keep_their_order() {
        let item = json!({".": {}, "f:name": {}});
        let owned = || json!({"f:env": {r#"k:{"name":"a"}"#: item, r#"k:{"name":"b"}"#: item}});
        let live = || json!({"env": [{"name": "a"}, {"name": "injected"}, {"name": "b"}]});
        assert!(spec_matches(json!({"env": [{"name": "a"}, {"name": "b"}]}), live(), owned()));
        assert!(!spec_matches(json!({"env": [{"name": "b"}, {"name": "a"}]}), live(), owned()));
    }

    #[test]
    fn only_quantities_are_compared_as_amounts() {
        assert!(spec_matches(
            json!({"limits": {"cpu": 0.5}}),
            json!({"limits": {"cpu": "500m"}}),
            json!({"f:limits": {"f:cpu": {}}})
        ));
        assert!(!spec_matches(json!({"value": "1000"}), json!({"value": "1k"}), json!({"f:value": {}})));
    }
}
