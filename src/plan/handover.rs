//! Changes who owns which field, so that the apply that follows leaves nothing behind.
//!
//! An apply removes only the fields that its manager applied before, and that no other manager owns. So deployer first
//! takes ownership of four kinds of field: those that Helm 3 wrote with updates, those that kubectl applied, shared
//! fields that the input no longer sets, and fields that the server derived from others that are about to change.

use serde_json::Value;

use super::compare::{contains, is_same_value};
use super::managed::{self, Member, has_parts, holds, is_by, unite};
use super::{ApplyOptions, Item, derived};
use crate::manifest::entry;

impl Item {
    /// The `managedFields` that the live object needs before it is applied, or `None` if it has them already.
    pub fn handover(&self, options: &ApplyOptions) -> Option<Value> {
        let live = self.live.as_ref().filter(|_| !options.fields_only)?;
        let (manager, wanted) = (&options.manager, self.wanted(options));
        let (inherited, others) = managed::inherited_and_others(live, manager);
        let mut others: Vec<Value> = others.into_iter().cloned().collect();
        let mut ours = managed::united(&inherited);
        let mut is_needed = inherited.iter().any(|entry| !is_by(entry, manager) || entry["operation"] != "Apply");

        if ours.get("f:stringData").is_some() {
            let keys = ours.to_mut().as_object_mut().and_then(|fields| fields.remove("f:stringData"));
            unite(entry(ours.to_mut(), &["f:data"]), &keys.unwrap_or_default());
            is_needed = true;
        }
        for other in others.iter_mut().filter(|other| other["subresource"] != "status") {
            let root = Place { name: "", ours: &ours, former: self.former.iter().collect(), wanted: &wanted, live };
            if let Some(dropped) = other.get_mut("fieldsV1").and_then(|theirs| take_dropped(theirs, &root)) {
                unite(ours.to_mut(), &dropped);
                is_needed = true;
            }
        }
        let mut api_version = inherited.first().map_or(&live["apiVersion"], |entry| &entry["apiVersion"]);
        for stale in derived::stale_fields(self, &wanted, &ours) {
            // A tool that wrote the same object before us holds the defaults too, and has not chosen them.
            let has_chosen = |theirs: &Value| holds(theirs, &stale.path) && !managed::overlap(theirs, &ours);
            if stale.is_left_to_others && others.iter().any(|other| has_chosen(&other["fieldsV1"])) {
                continue;
            }
            others.iter_mut().for_each(|other| managed::give_up(&mut other["fieldsV1"], &stale.path));
            unite(ours.to_mut(), &stale.fields());
            (is_needed, api_version) = (true, &live["apiVersion"]);
        }
        // A field that nobody owns stays as it is.
        if let Some(count) = self.autoscaled.as_ref().filter(|count| holds(&ours, &count.field)) {
            managed::give_up(ours.to_mut(), &count.field);
            is_needed = true;
        }
        is_needed.then(|| others.into_iter().chain([managed::applied_entry(manager, api_version, &ours)]).collect())
    }
}

/// One place in an object, as each side has it. What a side lacks is null.
struct Place<'a> {
    name: &'a str,
    /// The fields that we own here.
    ours: &'a Value,
    /// The values that earlier revisions declared.
    former: Vec<&'a Value>,
    wanted: &'a Value,
    live: &'a Value,
}

impl<'a> Place<'a> {
    /// The place that a key of a field set names.
    fn enter(&self, key: &'a str) -> Self {
        let (name, member) = (key.strip_prefix("f:"), Member::parse(key));
        let child = |parent: &'a Value| match (name, &member) {
            (Some(name), _) => &parent[name],
            (_, Some(member)) => {
                parent.as_array().into_iter().flatten().find(|it| member.is(it)).unwrap_or(&Value::Null)
            }
            _ => &Value::Null,
        };
        Self {
            name: name.unwrap_or(self.name),
            ours: &self.ours[key],
            former: self.former.iter().map(|value| child(value)).filter(|value| !value.is_null()).collect(),
            wanted: child(self.wanted),
            live: child(self.live),
        }
    }

    /// Whether an item of a list is as we declared it. Others may have added to it, as the server does with defaults.
    fn has_our_item(&self, theirs: &Value) -> bool {
        if !self.former.is_empty() {
            return self.former.iter().any(|former| contains(self.live, former));
        }
        // Whoever changes a value takes it from us. With no record, that shows only where an item is a name and a value.
        ["f:value", "f:valueFrom"].iter().all(|key| theirs[key].is_null() || !self.ours[key].is_null())
    }
}

/// Finds the fields that we used to set and no longer do, and that still have our value. It removes them from another
/// manager's field set, and returns them.
fn take_dropped(theirs: &mut Value, place: &Place) -> Option<Value> {
    let mut taken = serde_json::Map::new();
    theirs.as_object_mut()?.retain(|key, held| {
        let inner = place.enter(key);
        if inner.live.is_null() || inner.ours.is_null() && inner.former.is_empty() {
            return true;
        }
        let (is_dropped, is_item) = (inner.wanted.is_null(), !key.starts_with("f:"));
        if is_dropped && (is_item || !has_parts(held)) {
            let is_as_declared = |former: &&Value| is_same_value(former, inner.live, place.name, inner.name);
            let has_our_value = match is_item {
                true => inner.has_our_item(held),
                false => !inner.ours.is_null() || inner.former.iter().any(is_as_declared),
            };
            taken.extend(has_our_value.then(|| (key.clone(), held.clone())));
            return !has_our_value;
        }
        let Some(parts) = take_dropped(held, &inner) else { return true };
        taken.insert(key.clone(), parts);
        has_parts(held) || !is_dropped && held.get(".").is_some()
    });
    (!taken.is_empty()).then(|| taken.into())
}
