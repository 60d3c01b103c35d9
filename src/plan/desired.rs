//! What an object is to become, given its input and its live state, and how a write has changed it.

use std::borrow::Cow;

use serde_json::Value;

use super::{ApplyOptions, Decision, Item, diff, managed};
use crate::manifest::entry;
use crate::readiness::{FieldPath, contract};
use crate::report::{Action, Change};

#[derive(PartialEq)]
pub(super) enum Difference {
    None,
    Ownership,
    Content,
}

impl Item {
    /// The fields that deployer leaves to other managers once the object exists.
    pub(super) fn left_to_others<'a>(&'a self, options: &'a ApplyOptions) -> impl Iterator<Item = &'a FieldPath> {
        let ignored = options.ignored.iter().filter(|ignored| ignored.applies_to(&self.id));
        ignored.map(|ignored| &ignored.path).chain(self.autoscaled.iter().map(|count| &count.path))
    }

    /// What the object is to end up as: the input, with the live values of the fields that are left to others.
    pub fn wanted(&self, options: &ApplyOptions) -> Cow<'_, Value> {
        let mut wanted = Cow::Borrowed(&self.object.body);
        if let Some(live) = &self.live {
            self.left_to_others(options).for_each(|path| path.copy(live, wanted.to_mut()));
        }
        wanted
    }

    /// The body to apply: the input, with the parts that depend on the live object.
    pub(super) fn desired(&self, options: &ApplyOptions) -> Cow<'_, Value> {
        let mut desired = Cow::Borrowed(&self.object.body);
        let Some(live) = &self.live else { return desired };
        let owned = || {
            let (mut ours, _) = managed::inherited_and_others(live, &options.manager);
            ours.retain(|entry| !options.fields_only || managed::is_by(entry, &options.manager));
            managed::owned_part(live, &managed::united(&ours))
        };
        // Leaving out a field that is still ours would remove it, so that one is sent as it is.
        self.left_to_others(options).for_each(|path| path.copy(&owned(), desired.to_mut()));
        if self.follows_contract(options) {
            let owned = owned();
            for key in contract::REQUEST_ANNOTATIONS {
                carry_annotation(desired.to_mut(), key, &owned["metadata"]["annotations"][key]);
            }
        }
        for mut version in dropped_stored_versions(self) {
            version["storage"] = false.into();
            if let Some(versions) = desired.to_mut()["spec"]["versions"].as_array_mut() {
                versions.push(version);
            }
        }
        desired
    }

    /// Works like `desired`, and adds a new request to reconcile if the object is one of Gardener's extension
    /// resources.
    pub fn body_to_write(&self, options: &ApplyOptions) -> Cow<'_, Value> {
        let mut body = self.desired(options);
        if self.follows_contract(options) {
            for (key, value) in contract::reconcile_request(self.live.as_ref()) {
                *entry(body.to_mut(), &["metadata", "annotations", key]) = value.into();
            }
        }
        body
    }

    pub fn follows_contract(&self, options: &ApplyOptions) -> bool {
        !options.fields_only && options.readiness.follows_contract(&self.id)
    }

    pub(super) fn difference(&self, options: &ApplyOptions, before: &Value, after: &Value) -> Difference {
        let owned = |live| managed::without_empty(managed::applied_by(live, &options.manager), &self.object.body);
        if !diff::has_same_content(before, after, self.resource.has_status) {
            Difference::Content
        } else if owned(before) != owned(after) {
            Difference::Ownership
        } else {
            Difference::None
        }
    }

    /// The report's line for a write that turns `before` into `after`. `remark` says what is unusual about the write.
    pub fn describe(
        &self,
        options: &ApplyOptions,
        before: Option<&Value>,
        after: &Value,
        remark: Option<String>,
    ) -> Change {
        let mut change = Change::new(self.id.clone(), Action::Created);
        change.reason = remark;
        let Some(before) = before else { return change };
        change.action = Action::Configured;
        let difference = match self.difference(options, before, after) {
            // The answer to a dry run does not show a handover that is yet to be made.
            Difference::None if self.decision != Decision::Written && self.handover(options).is_some() => {
                Difference::Ownership
            }
            difference => difference,
        };
        match difference {
            Difference::None => change.action = Action::Unchanged,
            Difference::Ownership if self.autoscaling_note().is_some() => {}
            // A handover may remove fields, which no dry run shows. Without one, the object stays just as it is.
            Difference::Ownership => {
                change.reason = Some("only the ownership of its fields changed".into());
                if (Self { live: Some(before.clone()), ..self.clone() }).handover(options).is_none() {
                    change.action = Action::Unchanged;
                }
            }
            Difference::Content if change.reason.is_some() => {}
            Difference::Content => change.taken_from = managed::taken_from(before, after, &options.manager),
        }
        if self.moved.is_some() && change.reason.is_none() {
            (change.action, change.reason) = (Action::Moved, self.moved.clone());
        }
        change.reason = change.reason.or_else(|| self.autoscaling_note());
        change
    }
}

/// The versions of a CRD that the input drops, although objects may be stored in them.
pub(super) fn dropped_stored_versions(item: &Item) -> Vec<Value> {
    let live = item.live.as_ref().filter(|_| item.is_crd());
    let Some((live, wanted)) = live.zip(item.object.body["spec"]["versions"].as_array()) else { return Vec::new() };
    let is_stored = |name| live["status"]["storedVersions"].as_array().is_some_and(|stored| stored.contains(name));
    let versions = live["spec"]["versions"].as_array().into_iter().flatten();
    versions
        .filter(|it| is_stored(&it["name"]) && wanted.iter().all(|new| new["name"] != it["name"]))
        .cloned()
        .collect()
}

/// Copies an annotation that asks for a reconcile, if we still own it. If the controller has removed it, it is not sent
/// again.
fn carry_annotation(desired: &mut Value, key: &str, ours: &Value) {
    if ours.is_string() {
        *entry(desired, &["metadata", "annotations", key]) = ours.clone();
    } else if let Some(annotations) = desired["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.remove(key);
    }
}
