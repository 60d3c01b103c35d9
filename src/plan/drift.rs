//! Says in which fields a live object differs from its input, and who has changed them.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::fields::{Items, changed_fields, fields, for_each};
use super::managed::{self, Member};
use super::waves::concurrently;
use super::{Decision, Item, Run, contains, diff};
use crate::error::Result;
use crate::report::{Action, ObjectId};
use crate::saved_plan::FieldChange;

/// A dry run gets little time, because a webhook that is down fails every one, and users need a status most at such
/// times.
const DRY_RUN_TIME: Duration = Duration::from_secs(5);

/// An object that differs from the manifest of its release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Drift {
    /// The object.
    pub object: ObjectId,
    /// What a repair would do: `Created` if the object is missing, and `Configured` otherwise.
    pub action: Action,
    /// The fields that differ. Their values are left out, as they may be secret.
    pub fields: Vec<DriftedField>,
}

/// A field that somebody has changed or removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftedField {
    /// The path of the field, such as `spec.template.spec.containers[name=app].image`.
    pub path: String,
    /// Whether the field is missing from the live object.
    pub removed: bool,
    /// The field manager that set it, such as `kubectl-edit`. Kubernetes does not record who removes a field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// When that manager last wrote the object, in RFC 3339 form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
}

impl Run {
    /// Those of `items` whose content an apply would change. They must have been read.
    pub async fn describe_drift(&self, items: &mut [Item]) -> Result<Vec<Drift>> {
        let (found, outcome) = concurrently(items.iter_mut().map(|item| self.drift_of(item))).await;
        outcome.map(|()| found.into_iter().flatten().collect())
    }

    async fn drift_of(&self, item: &mut Item) -> Result<Option<Drift>> {
        self.decide_write(item).await?;
        if item.decision == Decision::Unchanged || item.is_left_alone() {
            return Ok(None);
        }
        let applied = self.stored_if_applied(item).await?;
        let Some(live) = item.live.as_ref().filter(|_| !item.is_terminating()) else {
            return Ok(Some(Drift { object: item.id.clone(), action: Action::Created, fields: Vec::new() }));
        };
        let wanted = item.wanted(&self.options);
        let [before, after] =
            [live, applied.as_ref().unwrap_or(&*wanted)].map(|side| diff::content(side, item.resource.has_status));
        let mut changes = changed_fields(&before, &after);
        if applied.is_none() {
            // The input lacks all that the server adds, so only the values that it does have can be compared.
            let is_unmet = |it: &FieldChange| {
                it.after.as_ref().is_some_and(|value| !contains(it.before.as_ref().unwrap_or(&Value::Null), value))
            };
            let differs = !contains(&before, &after);
            changes.retain(|change| differs && is_unmet(change));
        }
        if changes.is_empty() {
            return Ok(None);
        }

        let is_ours = |entry: &Value| managed::is_by(entry, &self.options.manager) && entry["operation"] == "Apply";
        let others = managed::entries(live).iter().filter(|it| !is_ours(it) && it["subresource"] != "status");
        let holders = Vec::from_iter(others.map(|entry| (entry, paths_held([&before, &after], &entry["fieldsV1"]))));
        let describe = |change: FieldChange| {
            let entries = holders.iter().filter(|(_, paths)| paths.contains(&change.path)).map(|(entry, _)| *entry);
            let latest = entries.max_by_key(|entry| entry["time"].as_str());
            let [manager, time] = ["manager", "time"].map(|key| latest?[key].as_str().map(String::from));
            DriftedField { path: self.journal.mask(&change.path), removed: change.before.is_none(), manager, time }
        };
        let fields = changes.into_iter().map(describe).collect();
        Ok(Some(Drift { object: item.id.clone(), action: Action::Configured, fields }))
    }

    /// What the server would store if the object were applied. Returns `None` if the dry run fails, as it does for a
    /// user who may only read.
    async fn stored_if_applied(&self, item: &mut Item) -> Result<Option<Value>> {
        if item.live.is_none() {
            return Ok(None);
        }
        let mut brief = self.clone();
        brief.cluster = self.cluster.with_deadline_in(Some(DRY_RUN_TIME));
        let stored = brief.try_submitting(item, &item.desired(&self.options)).await.ok();
        self.catch_up(item, stored.as_ref()).await.map(|()| stored)
    }
}

/// The paths of the fields that a field set holds in either version of an object.
fn paths_held(versions: [&Value; 2], field_set: &Value) -> BTreeSet<String> {
    let mut held = BTreeSet::new();
    for version in versions {
        let mut paths = version.clone();
        for_each(&mut paths, "", Items::ByName, &mut |path, value| *value = path.into());
        collect_held(version, &paths, field_set, &mut held);
    }
    held
}

/// `paths` has the shape of `value`, with its own path in the place of each field.
fn collect_held(value: &Value, paths: &Value, field_set: &Value, held: &mut BTreeSet<String>) {
    let Some(parts) = field_set.as_object() else { return };
    match value {
        _ if parts.is_empty() => {
            held.extend(fields(Some(paths), Items::ByPosition).values().filter_map(Value::as_str).map(String::from));
        }
        Value::Object(map) => {
            for (key, child) in map {
                collect_held(child, &paths[key], &field_set[format!("f:{key}")], held);
            }
        }
        Value::Array(items) => {
            for (member, inner) in parts.iter().filter_map(|(key, inner)| Some((Member::parse(key)?, inner))) {
                for (position, item) in items.iter().enumerate().filter(|(_, item)| member.is(item)) {
                    collect_held(item, &paths[position], inner, held);
                }
            }
        }
        _ => {}
    }
}
