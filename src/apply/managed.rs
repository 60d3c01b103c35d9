//! `metadata.managedFields`: who owns which field, and handing fields over to us.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::manifest::entry;

/// Managers that applied the whole object before us. When we first take it over, what we do not set of theirs goes.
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

fn entries(live: &Value) -> &[Value] {
    live["metadata"]["managedFields"].as_array().map_or(&[], |entries| entries)
}

fn is_by(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["subresource"].is_null()
}

fn applied_entry<'a>(live: &'a Value, manager: &str) -> Option<&'a Value> {
    entries(live).iter().find(|entry| is_by(entry, manager) && entry["operation"] == "Apply")
}

/// The fields that `manager` applied, or null.
pub(super) fn applied_by<'a>(live: &'a Value, manager: &str) -> &'a Value {
    applied_entry(live, manager).map_or(&Value::Null, |entry| &entry["fieldsV1"])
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

/// `fields`, less the maps and lists that are empty in `desired`. Whoever first adds to one takes it from us, and
/// taking it back would change nothing.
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

/// The `managedFields` that `live` needs so that applying `desired` leaves nothing behind, if it has others now.
///
/// An apply removes only the fields that its manager applied before. So we claim, first, what Helm 3 wrote under our
/// name by updates, what our predecessors applied, and what the server derived from fields that are about to go.
pub(super) fn handover(live: &Value, desired: &Value, manager: &str) -> Option<Value> {
    let is_first_time = !entries(live).iter().any(|entry| is_by(entry, manager));
    let is_inherited = |entry: &&Value| {
        is_by(entry, manager) || is_first_time && PREDECESSORS.iter().any(|predecessor| is_by(entry, predecessor))
    };
    let (inherited, others): (Vec<&Value>, Vec<&Value>) = entries(live).iter().partition(is_inherited);
    let needs_folding = inherited.iter().any(|entry| entry["manager"] != manager || entry["operation"] != "Apply");
    let has_string_data = inherited.iter().any(|entry| entry["fieldsV1"].get("f:stringData").is_some());
    let stale_rollout = stale_rolling_update(live, desired);
    if !(needs_folding || has_string_data || stale_rollout.is_some()) {
        return None;
    }

    let mut fields = json!({});
    inherited.iter().for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    if let Some(keys) = fields.as_object_mut().and_then(|fields| fields.remove("f:stringData")) {
        unite(entry(&mut fields, &["f:data"]), &keys);
    }
    if let Some(strategy) = stale_rollout {
        let claim = json!({".": {}, "f:maxSurge": {}, "f:maxUnavailable": {}, "f:partition": {}});
        unite(entry(&mut fields, &["f:spec", &format!("f:{strategy}"), "f:rollingUpdate"]), &claim);
    }
    let ours = json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": inherited.first().map_or(&live["apiVersion"], |entry| &entry["apiVersion"]),
        "time": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    });
    Some(others.into_iter().cloned().chain([ours]).collect())
}

/// What `applied`, the outcome of an apply, would be had the `managedFields` been those of a [`handover`].
pub(super) fn after_handover(applied: &Value, handed_over: &Value, manager: &str) -> Value {
    let entries = handed_over.as_array().map_or(&[][..], |entries| entries);
    let (ours, others): (Vec<&Value>, Vec<&Value>) = entries.iter().partition(|entry| is_by(entry, manager));
    let mut wanted = applied_by(applied, manager).clone();
    others.iter().for_each(|entry| unite(&mut wanted, &entry["fieldsV1"]));
    let mut outcome = applied.clone();
    ours.iter().for_each(|entry| release(&mut outcome, &entry["fieldsV1"], &wanted));
    outcome
}

/// Removes from `value` the fields that are `claimed` and no longer `wanted`.
fn release(value: &mut Value, claimed: &Value, wanted: &Value) {
    for (key, claimed) in claimed.as_object().into_iter().flatten() {
        let wanted = &wanted[key];
        let is_dropped =
            wanted.is_null() && claimed.as_object().is_some_and(|it| it.is_empty() || it.contains_key("."));
        match (&mut *value, key.strip_prefix("f:"), Member::parse(key)) {
            (Value::Object(map), Some(name), _) if is_dropped => drop(map.remove(name)),
            (Value::Object(map), Some(name), _) => {
                map.get_mut(name).into_iter().for_each(|it| release(it, claimed, wanted))
            }
            (Value::Array(list), _, Some(member)) if is_dropped => list.retain(|item| !member.is(item)),
            (Value::Array(list), _, Some(member)) => {
                list.iter_mut().filter(|item| member.is(item)).for_each(|item| release(item, claimed, wanted));
            }
            _ => {}
        }
    }
}

/// The strategy field whose defaulted `rollingUpdate` would stay, and be refused, when its type changes.
pub(super) fn stale_rolling_update(live: &Value, desired: &Value) -> Option<&'static str> {
    ["strategy", "updateStrategy"].into_iter().filter(|_| live["apiVersion"] == "apps/v1").find(|field| {
        let (was, wanted) = (&live["spec"][field], &desired["spec"][field]);
        was["type"] == "RollingUpdate"
            && wanted["type"].as_str().is_some_and(|kind| kind != "RollingUpdate")
            && wanted["rollingUpdate"].is_null()
    })
}

fn unite(into: &mut Value, fields: &Value) {
    if !into.is_object() {
        *into = json!({});
    }
    for (key, child) in fields.as_object().into_iter().flatten() {
        unite(&mut into[key], child);
    }
}

/// The other managers that owned a field before our write, and do not now that we do.
pub(super) fn taken_from(before: &Value, after: &Value, manager: &str) -> Vec<String> {
    fn lost(had: &Value, has: &Value, ours: &Value) -> bool {
        had.as_object().into_iter().flatten().filter(|(key, _)| *key != "." && !ours[key].is_null()).any(
            |(key, had)| has[key].is_null() && had.as_object().is_some_and(is_leaf) || lost(had, &has[key], &ours[key]),
        )
    }

    losers(before, after, manager, |had, has| lost(had, has, applied_by(after, manager)))
}

/// The other managers that own less after a write of ours than before it.
pub(super) fn diminished(before: &Value, after: &Value, manager: &str) -> Vec<String> {
    losers(before, after, manager, |had, has| had != has)
}

fn losers(before: &Value, after: &Value, manager: &str, lost: impl Fn(&Value, &Value) -> bool) -> Vec<String> {
    let has_lost = |old: &&Value| {
        let is_same = |new: &&Value| ["manager", "operation", "subresource"].iter().all(|key| old[key] == new[key]);
        let kept = entries(after).iter().find(is_same).map_or(&Value::Null, |new| &new["fieldsV1"]);
        old["manager"] != manager && lost(&old["fieldsV1"], kept)
    };
    let names = entries(before).iter().filter(has_lost).filter_map(|old| old["manager"].as_str());
    names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}
