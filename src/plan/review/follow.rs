//! Finds where a run would differ from a saved plan.
//!
//! The run must make no change that is missing from the plan, and has to end in the state that the plan describes. A
//! change that an earlier run of the same plan has already made is not a difference.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::placeholders::{fits, fits_text, has_placeholder};
use super::publish::Publisher;
use super::{Intent, Intents};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::decide::Reason;
use crate::plan::fields::{Fields, Items, changes, fields};
use crate::plan::{Decision, Plan, Run};
use crate::report::{Action, ObjectId, ReleaseAction};
use crate::saved_plan::{ClusterIdentity, FieldChange, PlannedObject, PlannedRelease, PlannedStep, SavedPlan};

const MOST_SHOWN: usize = 20;

pub(crate) fn not_as_planned(mut differences: Vec<String>) -> Error {
    let more = differences.len().saturating_sub(MOST_SHOWN);
    differences.truncate(MOST_SHOWN);
    differences.extend((more > 0).then(|| format!("and {more} more")));
    Error::new(ErrorKind::Conflict, "the run would differ from the plan")
        .with_detail(differences.join("\n"))
        .needing_new_plan()
}

pub(crate) fn other_cluster(planned: &ClusterIdentity, actual: &ClusterIdentity) -> Error {
    Error::new(ErrorKind::Conflict, "the plan was made for another cluster")
        .with_detail(format!("the plan is for {planned}\nthis is {actual}"))
        .needing_new_plan()
}

pub(super) fn check(
    saved: &SavedPlan,
    cluster: &ClusterIdentity,
    plan: &Plan,
    intents: &Intents,
    publisher: &Publisher,
    run: &Run,
) -> Result<()> {
    let (release, is_removal) = (plan.background.release.as_ref(), plan.background.is_removal);
    let Some(step) = find_step(saved, cluster, release)? else {
        let does_nothing = release.is_none_or(|release| release.action == ReleaseAction::Unchanged)
            && intents.wanted.iter().chain(&intents.dropped).all(|intent| !intent.change.action.is_change());
        let what = release.map_or("these objects".into(), |it| format!("the release {}/{}", it.namespace, it.name));
        return match saved.steps.iter().find_map(|step| step.deferred.as_ref()) {
            Some(_) if does_nothing => Ok(()),
            Some(why) => Err(not_as_planned(vec![format!("{what} could not be planned: {why}")])),
            None if does_nothing && saved.steps.is_empty() => Ok(()),
            None => Err(not_as_planned(vec![format!("the plan does not cover {what}")])),
        };
    };

    let mut differences = Vec::new();
    if let Some((planned, release)) = step.release.as_ref().zip(release).filter(|_| !plan.background.is_part) {
        differences.extend(release_difference(planned, release, is_removal));
    }
    let (objects, mut seen) = (Index::of(&step.objects), HashSet::new());
    for intent in &intents.wanted {
        let (id, action) = (&intent.item.id, intent.change.action);
        let (deleted, others): (Vec<_>, Vec<_>) = objects.find(id).partition(|it| it.change.action == Action::Deleted);
        seen.extend(others.iter().map(|planned| &planned.change.object));
        // A name with a placeholder may stand for several objects.
        let closest = others.iter().map(|it| object_differences(it, intent, publisher)).min_by_key(Vec::len);
        let found = closest.unwrap_or_else(|| match (deleted.is_empty(), action.is_change()) {
            (false, _) => vec!["would stay, but the plan deletes it".into()],
            (true, true) => vec![format!("would be {action}, but is not in the plan")],
            (true, false) => Vec::new(),
        });
        differences.extend(found.into_iter().map(|difference| format!("{id} {difference}")));
    }
    // A step may put a deletion off until the other steps have run. The preview of the stack has judged it.
    let (reinstalls, may_defer) = (run.options.reinstall, run.options.stack.is_some() && !run.is_preview());
    for intent in &intents.dropped {
        let id = &intent.item.id;
        let is_planned = objects.find(id).any(|planned| planned.change.action == Action::Deleted);
        // An unfinished run of this plan has left it, under the name that it drew or halfway through a reinstall.
        let is_leftover =
            |it: &PlannedObject| it.change.action == Action::Created && (reinstalls || it.change.object != *id);
        match intent.change.action {
            Action::Deleted if !is_planned && !objects.find(id).any(is_leftover) => {
                differences.push(format!("{id} would be deleted, which the plan does not show"));
            }
            Action::Kept if is_planned && !may_defer => {
                differences.push(format!("{id} would be kept, but the plan deletes it"))
            }
            _ => {}
        }
    }
    // A namespace is part of a run only while it is missing.
    let is_due = |it: &&PlannedObject| {
        matches!(it.change.action, Action::Created | Action::Configured) && !it.change.object.is("", "Namespace")
    };
    let left_out = step.objects.iter().filter(is_due).filter(|it| !is_removal && !seen.contains(&it.change.object));
    differences.extend(left_out.map(|it| format!("{} is in the plan, but not in the input", it.change.object)));
    differences.extend(hook_differences(step, plan, intents, publisher));
    if differences.is_empty() { Ok(()) } else { Err(not_as_planned(differences)) }
}

/// A step that has moved is in the plan twice: where it is installed, and where it is removed.
fn find_step<'a>(
    saved: &'a SavedPlan,
    cluster: &ClusterIdentity,
    release: Option<&PlannedRelease>,
) -> Result<Option<&'a PlannedStep>> {
    if let Some(stack) = &saved.stack {
        return Err(not_as_planned(vec![format!("the plan is for the stack {stack}")]));
    }
    let place = |release: &PlannedRelease| (release.namespace.clone(), release.name.clone());
    let is_here = |step: &&PlannedStep| step.cluster.as_ref().is_some_and(|planned| planned.is_same(cluster));
    match saved.steps.iter().find_map(|step| step.cluster.as_ref()) {
        Some(planned) if !saved.steps.iter().any(|step| is_here(&step)) => Err(other_cluster(planned, cluster)),
        _ => Ok(saved.steps.iter().filter(is_here).find(|step| step.release.as_ref().map(place) == release.map(place))),
    }
}

fn release_difference(planned: &PlannedRelease, actual: &PlannedRelease, is_removal: bool) -> Option<String> {
    let is_done = actual.action == ReleaseAction::Unchanged && is_removal == (planned.action == ReleaseAction::Removed);
    let show =
        |chart: &Option<(String, String)>| chart.as_ref().map_or("nothing".into(), |it| format!("{} {}", it.0, it.1));
    let (what, actual, planned) = if actual.action != planned.action && !is_done {
        let [actual, planned] = [actual, planned].map(|release| format!("{:?}", release.action).to_lowercase());
        ("would be", actual, planned)
    } else if actual.chart != planned.chart {
        ("would get", show(&actual.chart), show(&planned.chart))
    } else if ![&None, &planned.former_chart, &planned.chart].contains(&&actual.former_chart) {
        ("now has", show(&actual.former_chart), show(&planned.former_chart))
    } else {
        return None;
    };
    Some(format!("the release {what} {actual}, but the plan says {planned}"))
}

fn hook_differences(step: &PlannedStep, plan: &Plan, intents: &Intents, publisher: &Publisher) -> Vec<String> {
    let is_it = |planned: &PlannedObject, intent: &Intent| {
        names(&planned.change.object, &intent.item.id) && planned.event.as_deref() == intent.event
    };
    let mut differences = Vec::new();
    for intent in &intents.hooks {
        let candidates = step.hooks.iter().filter(|planned| is_it(planned, intent));
        let closest = candidates.map(|it| content_differences(it, intent, publisher)).min_by_key(Vec::len);
        let verb = if intent.event.is_some() { "run" } else { "change" };
        let found = closest.unwrap_or_else(|| vec![format!("would {verb}, which the plan does not show")]);
        differences.extend(found.into_iter().map(|difference| format!("the hook {} {difference}", intent.item.id)));
    }
    // A removal that was cut short does not run its first hooks again.
    let events = if plan.background.is_removal { [None; 2] } else { [plan.before.event, plan.after.event].map(Some) };
    let due = step.hooks.iter().filter(|hook| hook.event.is_some() && events.contains(&hook.event.as_deref()));
    let left_out = due.filter(|planned| !intents.hooks.iter().any(|intent| is_it(planned, intent)));
    differences.extend(left_out.map(|it| format!("the hook {} is in the plan, but would not run", it.change.object)));
    differences
}

fn object_differences(planned: &PlannedObject, intent: &Intent, publisher: &Publisher) -> Vec<String> {
    let (id, action, planned_action) = (&intent.item.id, intent.change.action, planned.change.action);
    // Trying again means that a Job which has failed is run anew.
    if intent.is_recreated() && !planned.recreated && !intent.item.is_failed_job() {
        return vec!["would be deleted and created again, which the plan does not show".into()];
    }
    let asks_to_reconcile = intent.item.decision == Decision::Write(Reason::ReconcileDue);
    if action == Action::Created && planned_action != action && !planned.recreated {
        return vec![format!("would be created, but the plan says {planned_action}")];
    } else if asks_to_reconcile && !planned_action.is_change() {
        return vec!["would be reconciled, which the plan does not show".into()];
    }

    let mut differences = content_differences(planned, intent, publisher);
    let is_new = action == Action::Created || intent.is_recreated() && planned.content.is_some();
    if is_new || !action.is_change() && planned.fields.is_empty() {
        return differences;
    }
    let [old, new] = intent.fields();
    let content = fields(planned.content.as_ref(), Items::ByName);
    let mut refused = HashSet::new();
    for change in changes(&old, &new) {
        let (before, after) = (change.before.as_ref(), change.after.as_ref());
        // A value that varies changes again when an unfinished run is repeated.
        let is_repeat = |value: Option<&Value>| fits(value, before) && fits(value, after);
        let shows_it = |it: &FieldChange| {
            fits_text(&it.path, &change.path)
                && (fits(it.before.as_ref(), before) && fits(it.after.as_ref(), after) || is_repeat(it.after.as_ref()))
        };
        // The server could not say which defaults it would add.
        let is_default = before.is_none() && planned.content.is_some() && planned_action == Action::Configured;
        if !(is_default || is_repeat(content.get(&change.path)) || planned.fields.iter().any(shows_it)) {
            let planned = planned.fields.iter().find(|it| it.path == change.path);
            let planned = planned.map_or("does not show that".into(), |it| format!("has {it}"));
            differences.push(format!("would change {}, but the plan {planned}", publisher.field(id, &change)));
            refused.insert(change.path);
        }
    }

    if planned.content.is_none() {
        let end = if intent.after.is_some() { new } else { fields(intent.item.live.as_ref(), Items::ByName) };
        let input = fields(Some(&intent.input()), Items::ByName);
        let is_reached = |it: &FieldChange| [&end, &input].iter().any(|all| has(all, &it.path, it.after.as_ref()));
        let missed = planned.fields.iter().filter(|it| !refused.contains(&it.path) && !is_reached(it));
        differences.extend(missed.map(|it| format!("would not change as the plan says: {it}")));
    }
    differences
}

/// Compares the whole input with the plan's, where that has it.
fn content_differences(planned: &PlannedObject, intent: &Intent, publisher: &Publisher) -> Vec<String> {
    let Some(content) = &planned.content else { return Vec::new() };
    let [planned, input] = [content, &intent.input()].map(|object| fields(Some(object), Items::ByPosition));
    let mut changed = changes(&planned, &input);
    changed.retain(|it| match (&it.before, &it.after) {
        (None, after) => {
            !planned.iter().any(|(path, value)| fits_text(path, &it.path) && fits(Some(value), after.as_ref()))
        }
        (before, _) => !has(&input, &it.path, before.as_ref()),
    });
    let describe = |mut change: FieldChange| {
        change.after = change.after.map(|value| publisher.new_value(&intent.item.id, &change.path, &value));
        format!("differs from the plan: {change}")
    };
    changed.into_iter().map(describe).collect()
}

/// Whether `fields` has what a plan says. Both the path and the value may hold placeholders.
fn has(fields: &Fields, path: &str, planned: Option<&Value>) -> bool {
    fits(planned, fields.get(path))
        || has_placeholder(path)
            && fields.iter().any(|(other, value)| fits_text(path, other) && fits(planned, Some(value)))
}

fn names(planned: &ObjectId, id: &ObjectId) -> bool {
    planned.is(&id.group, &id.kind) && planned.namespace == id.namespace && fits_text(&planned.name, &id.name)
}

/// The objects of a step, for finding each quickly.
struct Index<'a> {
    exact: HashMap<&'a ObjectId, Vec<&'a PlannedObject>>,
    with_placeholder: Vec<&'a PlannedObject>,
}

impl<'a> Index<'a> {
    fn of(objects: &'a [PlannedObject]) -> Self {
        let mut index = Self { exact: HashMap::new(), with_placeholder: Vec::new() };
        for object in objects {
            match has_placeholder(&object.change.object.name) {
                true => index.with_placeholder.push(object),
                false => index.exact.entry(&object.change.object).or_default().push(object),
            }
        }
        index
    }

    fn find(&self, id: &ObjectId) -> std::vec::IntoIter<&'a PlannedObject> {
        let matching = || self.with_placeholder.iter().copied().filter(|it| names(&it.change.object, id)).collect();
        self.exact.get(id).cloned().unwrap_or_else(matching).into_iter()
    }
}
