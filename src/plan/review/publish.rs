//! Prepares a plan for publishing, by replacing secrets, digests and random values with placeholders.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::placeholders::{fits, hide_digests, hide_replaced};
use super::{Intent, Intents, Volatile};
use crate::mask::{MASK, Masker, names_secret};
use crate::plan::fields::{Items, changes, fields, for_each};
use crate::plan::{Plan, diff};
use crate::report::{Action, ObjectId};
use crate::saved_plan::{FieldChange, PlannedObject, PlannedStep, VARIES};

/// A shorter value is likely to be a part of a Secret's by accident.
const SHORTEST_PART: usize = 4;

pub(super) struct Publisher<'a> {
    pub masker: &'a Masker,
    pub volatile: &'a Volatile,
}

impl Publisher<'_> {
    pub fn step(&self, plan: &Plan, intents: &Intents) -> PlannedStep {
        let mut step = PlannedStep::default();
        step.release.clone_from(&plan.background.release);
        if let (Some(release), Some((before, after))) = (&mut step.release, &plan.background.values) {
            release.values = self.values(before, after, plan);
        }
        step.objects = intents.wanted.iter().chain(&intents.dropped).map(|it| self.object(it, false)).collect();
        step.hooks = intents.hooks.iter().map(|it| self.object(it, true)).collect();
        step
    }

    fn object(&self, intent: &Intent, is_hook: bool) -> PlannedObject {
        let id = &intent.item.id;
        let mut planned = PlannedObject::new(intent.change.clone());
        planned.change.object.name = self.volatile.name_of(id).to_owned();
        (planned.recreated, planned.event) = (!is_hook && intent.is_recreated(), intent.event.map(Into::into));
        let is_unjudged = intent.change.reason.as_ref().is_some_and(|reason| reason.starts_with("not validated"));
        if is_hook || is_unjudged || planned.recreated || intent.change.action == Action::Created {
            let content = planned.content.insert(intent.input());
            for_each(content, "", Items::ByName, &mut |path, value| *value = self.new_value(id, path, value));
        }

        let [old, new] = intent.fields();
        let exists_throughout = intent.before.is_some() && intent.after.is_some();
        let changed = if exists_throughout { changes(&old, &new) } else { Vec::new() };
        planned.fields = changed.iter().map(|change| self.field(id, change)).collect();

        // A change that the placeholders hide must still show in the diff.
        let hidden = changed.iter().zip(&planned.fields).filter(|(_, shown)| shown.before == shown.after);
        let hidden: HashSet<&str> = hidden.map(|(change, _)| change.path.as_str()).collect();
        let marked = |path: &str, value: Value, side: &str| match value.as_str() {
            Some(text) if hidden.contains(path) => format!("{text} ({side})").into(),
            _ => value,
        };
        let (mut before, mut after) = (intent.before.clone(), intent.after.clone());
        if let Some(before) = &mut before {
            for_each(before, "", Items::ByName, &mut |path, value| {
                *value = marked(path, self.old_value(id, path, value, new.get(path)), "before");
            });
        }
        if let Some(after) = &mut after {
            for_each(after, "", Items::ByName, &mut |path, value| {
                *value = marked(path, self.new_value(id, path, value), "after");
            });
        }
        // Outside a Secret, the mask looks as it does in a report's diff, where it is put into the finished text.
        let unquote = |diff: String| if id.is("", "Secret") { diff } else { diff.replace(" '***'\n", " ***\n") };
        planned.change.diff = diff::hunks(before.as_ref(), after.as_ref()).map(unquote);
        planned
    }

    pub fn field(&self, id: &ObjectId, change: &FieldChange) -> FieldChange {
        let FieldChange { path, before, after, .. } = change;
        let mut shown_path = path.clone();
        // A path holds the names of list items, which may vary too.
        for (name_path, name) in self.volatile.fields_of(id).into_iter().flatten() {
            if let Some(item) = name_path.strip_suffix("].name")
                && let (Some(rest), Some((list, _))) = (path.strip_prefix(item), item.rsplit_once("[name="))
                && rest.starts_with(']')
                && !item.ends_with('*')
            {
                shown_path = format!("{list}[name={}{rest}", name.as_str().unwrap_or(VARIES));
            }
        }
        let before = before.as_ref().map(|value| self.old_value(id, path, value, after.as_ref()));
        FieldChange::new(shown_path, before, after.as_ref().map(|value| self.new_value(id, path, value)))
    }

    pub fn new_value(&self, id: &ObjectId, path: &str, value: &Value) -> Value {
        match self.volatile.fields_of(id).and_then(|fields| fields.get(path)) {
            Some(blurred) if fits(Some(blurred), Some(value)) => self.masked(id, path, blurred),
            Some(_) => self.masked(id, path, &VARIES.into()),
            None => self.masked(id, path, value),
        }
    }

    fn old_value(&self, id: &ObjectId, path: &str, old: &Value, new: Option<&Value>) -> Value {
        match new.map(|new| (new, self.new_value(id, path, new))) {
            Some((new, shown)) if new == old => shown,
            Some((new, shown)) if *new != shown => hide_replaced(&self.masked(id, path, old), &shown),
            _ => self.masked(id, path, old),
        }
    }

    fn masked(&self, id: &ObjectId, path: &str, value: &Value) -> Value {
        let is_data = matches!(path.split(['.', '[']).next(), Some("data" | "stringData"));
        if id.is("", "Secret") && is_data { MASK.into() } else { self.without_secrets(path, value) }
    }

    fn without_secrets(&self, path: &str, value: &Value) -> Value {
        let text = text_of(value);
        match hide_digests(path, &self.masker.mask(&text)) {
            masked if masked == text => value.clone(),
            // How many lines a secret has is no part of the plan.
            masked if masked.replace(MASK, "").trim().is_empty() => MASK.into(),
            masked => masked.into(),
        }
    }

    /// Compares two sets of values, and hides each value that is in a Secret. That includes the short and ordinary
    /// words that the masker ignores.
    fn values(&self, before: &Value, after: &Value, plan: &Plan) -> Vec<FieldChange> {
        let background = &plan.background;
        let items = plan.wanted().chain(&plan.dropped).chain(&background.hooks).chain(&background.former_hooks);
        let secrets = items.filter(|item| item.id.is("", "Secret"));
        let versions = secrets.flat_map(|item| item.live.iter().chain(&item.former).chain([&item.object.body]));
        let encoded =
            versions.filter_map(|secret| secret["data"].as_object()).flatten().filter_map(|(_, it)| it.as_str());
        let mut in_secrets = Vec::new();
        for encoded in encoded {
            let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            in_secrets.extend([encoded.to_owned(), String::from_utf8_lossy(&decoded).into_owned()]);
        }
        let is_secret = |path: &str, value: &Value| {
            let text = text_of(value);
            let holds_it = |secret: &String| *secret == text || text.len() >= SHORTEST_PART && secret.contains(&text);
            in_secrets.iter().any(holds_it) || self.without_secrets(path, value) != *value
        };

        let mut changed = changes(&fields(Some(before), Items::ByName), &fields(Some(after), Items::ByName));
        for FieldChange { path, before, after, .. } in &mut changed {
            let mut keys = path.rsplit('.').map(str::to_lowercase);
            let is_named_so = keys.next().is_some_and(|key| names_secret(&key))
                || keys.any(|key| ["secret", "credential", "password"].iter().any(|word| key.contains(word)));
            if is_named_so || before.iter().chain(&*after).any(|value| is_secret(path, value)) {
                before.iter_mut().chain(after).for_each(|value| *value = MASK.into());
            }
        }
        changed
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
