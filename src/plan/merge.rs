//! Computes the result of an apply locally, for the cases in which the server refuses the apply.
//!
//! The object's `managedFields` stand in for its schema: they show which lists merge by key, and which values are
//! replaced whole.

use serde_json::{Map, Value, json};

use super::managed::{self, Member, has_parts, is_by};

/// `live` with the values of `desired`, and without the fields that only `manager` owns and that `desired` lacks.
pub(super) fn merged(live: &Value, desired: &Value, manager: &str) -> Value {
    let (ours, theirs): (Vec<&Value>, Vec<&Value>) = managed::entries(live).iter().partition(|it| is_by(it, manager));
    merge(live, desired, Owners { ours: &managed::united(&ours), theirs: &managed::united(&theirs) }, "")
}

/// The fields at one place that we own, and that others do. Either is null if there are none.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: &'a Value,
    theirs: &'a Value,
}

impl Owners<'_> {
    fn of_field(self, name: &str) -> Self {
        let key = format!("f:{name}");
        Self { ours: &self.ours[&key], theirs: &self.theirs[&key] }
    }

    fn of_item(self, item: &Value) -> Self {
        let [ours, theirs] =
            [self.ours, self.theirs].map(|it| member_of(it, item).map_or(&Value::Null, |found| found.1));
        Self { ours, theirs }
    }

    fn has_parts(self) -> bool {
        has_parts(self.ours) || has_parts(self.theirs)
    }
}

/// The key and the fields of the member of a list's field set that `item` is.
fn member_of<'a>(fields: &'a Value, item: &Value) -> Option<(&'a String, &'a Value)> {
    fields.as_object()?.iter().find(|(key, _)| Member::parse(key).is_some_and(|member| member.is(item)))
}

fn merge(live: &Value, desired: &Value, owners: Owners, name: &str) -> Value {
    // What nobody owns is a default, and a selector is the only default that is an atomic map.
    let is_unowned = owners.ours.is_null() && owners.theirs.is_null() && name != "selector";
    // To own an empty map looks like owning an atomic one. These two are often left empty for the server to fill.
    let is_granular = owners.has_parts() || is_unowned || matches!(name, "metadata" | "resources");
    match (live, desired) {
        (Value::Object(live), Value::Object(desired)) if is_granular => {
            let mut merged = desired.clone();
            for (key, value) in live {
                let value = match desired.get(key) {
                    Some(desired) => Some(merge(value, desired, owners.of_field(key), key)),
                    None => left_by_us(value, owners.of_field(key)),
                };
                merged.extend(value.map(|value| (key.clone(), value)));
            }
            merged.into()
        }
        (Value::Array(live), Value::Array(desired)) if owners.has_parts() => merge_items(live, desired, owners).into(),
        _ => desired.clone(),
    }
}

/// What remains of a value that the input no longer sets, once our fields are removed.
fn left_by_us(live: &Value, owners: Owners) -> Option<Value> {
    match live {
        _ if owners.ours.is_null() => Some(live.clone()),
        _ if owners.theirs.is_null() => None,
        Value::Object(_) if owners.has_parts() => Some(merge(live, &json!({}), owners, "")),
        Value::Array(_) if owners.has_parts() => Some(merge(live, &json!([]), owners, "")),
        _ => Some(live.clone()),
    }
}

/// Our items in our order, with those of others in about their places. Items that share a key stay as written.
fn merge_items(live: &[Value], desired: &[Value], owners: Owners) -> Vec<Value> {
    let members = [owners.ours, owners.theirs].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let Some(sample) = members.into_iter().find_map(|key| Member::parse(key)) else { return desired.to_vec() };
    let with_key_of = |item: &Value, list: &[Value]| -> Vec<usize> {
        let member = sample.like(item);
        (0..list.len()).filter(|position| member.is(&list[*position])).collect()
    };
    let merge_item = |item: &Value| match (&with_key_of(item, live)[..], with_key_of(item, desired).len()) {
        ([only], 1) => merge(&live[*only], item, owners.of_item(item), ""),
        _ => item.clone(),
    };
    let mut merged: Vec<Value> = desired.iter().map(merge_item).collect();
    for (position, item) in live.iter().enumerate().filter(|(_, item)| with_key_of(item, desired).is_empty()) {
        let mut owners = owners.of_item(item);
        // To own some field of an item is not to own the item.
        if has_parts(owners.theirs) && owners.theirs.get(".").is_none() {
            owners.theirs = &Value::Null;
        }
        if let Some(item) = left_by_us(item, owners) {
            merged.insert(position.min(merged.len()), item);
        }
    }
    merged
}

/// Whether `desired` has an empty map where `ours` has fields. An apply would remove the map along with those.
pub(super) fn empties_a_map(desired: &Value, ours: &Value) -> bool {
    has_parts(ours)
        && match desired {
            Value::Object(map) if map.is_empty() => true,
            Value::Object(map) => map.iter().any(|(name, value)| empties_a_map(value, &ours[format!("f:{name}")])),
            Value::Array(list) => {
                list.iter().any(|item| member_of(ours, item).is_some_and(|(_, ours)| empties_a_map(item, ours)))
            }
            _ => false,
        }
}

/// The `managedFields` that `stored`, the outcome of an update, would have if `manager` had applied `desired`.
pub(crate) fn as_if_applied(stored: &Value, desired: &Value, manager: &str) -> Value {
    let entries: Vec<&Value> = managed::entries(stored).iter().collect();
    let mut fields = fields_of(desired, stored, &managed::united(&entries));
    for identity in
        [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"], &["metadata", "uid"]]
    {
        managed::give_up(&mut fields, &managed::field_path(identity));
    }
    let others = entries.into_iter().filter(|entry| !is_by(entry, manager)).cloned();
    others.chain([managed::applied_entry(manager, &stored["apiVersion"], &fields)]).collect()
}

/// The field set of `desired`. `owned` is what anybody owns at this place.
fn fields_of(desired: &Value, stored: &Value, owned: &Value) -> Value {
    let is_atomic = !owned.is_null() && !has_parts(owned) && stored.as_object().is_some_and(|map| !map.is_empty());
    let mut fields = Map::new();
    match desired {
        Value::Object(desired) if !is_atomic => {
            for (name, value) in desired {
                let key = format!("f:{name}");
                let inner = fields_of(value, &stored[name], &owned[&key]);
                let is_hollow = !has_parts(&inner)
                    && match value {
                        Value::Array(items) => items.is_empty() && (stored[name] != *value || has_parts(&owned[&key])),
                        Value::Object(map) => {
                            !map.is_empty() && stored[name].as_object().is_none_or(|it| it.is_empty())
                        }
                        _ => false,
                    };
                fields.extend((!is_hollow).then_some((key, inner)));
            }
        }
        Value::Array(items) => {
            for item in items {
                let Some((key, owned)) = member_of(owned, item) else { continue };
                // Items that share a key are owned as one, and whole.
                let mut inner = json!({});
                if has_parts(owned) && !fields.contains_key(key) {
                    let member = Member::parse(key);
                    let is_it = |stored: &&Value| member.as_ref().is_some_and(|member| member.is(stored));
                    let stored = stored.as_array().into_iter().flatten().find(is_it).unwrap_or(&Value::Null);
                    inner = fields_of(item, stored, owned);
                    inner["."] = json!({});
                }
                fields.insert(key.clone(), inner);
            }
        }
        _ => {}
    }
    fields.into()
}
