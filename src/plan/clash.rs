//! Removes the fields of other managers that conflict with ours, such as a `hostPath` in a volume where we set
//! `emptyDir`.
//!
//! An apply keeps the fields of other managers, so the server would refuse the merged object on every run. Only the
//! server knows which fields exclude each other, so dry runs find them. A field that is not ours is removed if the
//! server has fewer complaints without it. Nothing is written unless the result is a valid object.

use std::cmp::Reverse;

use serde_json::Value;

use super::compare::contains;
use super::submit::is_immutable;
use super::update::send_whole;
use super::{Item, Run};
use crate::cluster::{ApiError, ApiResult};

/// How many fields are tried for one complaint. The nearest come first, and the first is nearly always the one.
const MOST_TRIALS: usize = 40;

/// The keys and indexes that lead to a value.
type Path = Vec<String>;

impl Run {
    pub(super) fn may_be_clash(&self, item: &Item, refusal: &ApiError) -> bool {
        // A reference to something that we drop, such as a mount of our volume, is for its author to sort out.
        let is_exclusion = |(_, message): &(String, String)| !message.starts_with("Not found");
        let is_invalid = refusal.is(422) && refusal.causes.iter().any(is_exclusion) && !is_immutable(refusal);
        is_invalid && item.live.is_some() && !self.options.fields_only
    }

    /// Returns `whole` without the fields of other managers that caused `refusal`. If there are no such fields, it
    /// returns that refusal.
    pub(super) async fn without_clashes(
        &self,
        item: &Item,
        desired: &Value,
        mut whole: Value,
        refusal: ApiError,
    ) -> ApiResult<Value> {
        if self.try_creating(item, desired).await.is_err_and(|failure| failure.is(422)) {
            return Err(refusal);
        }
        let mut causes = refusal.causes.clone();
        'complaints: loop {
            let mut suspects = foreign_fields(&whole, &item.wanted(&self.options), desired);
            suspects.sort_by_cached_key(|path| Reverse((nearness(path, &causes), path.len())));
            for suspect in suspects.iter().take(MOST_TRIALS) {
                let reduced = without(&whole, suspect);
                match send_whole(&self.dry_run(), item, &reduced).await {
                    Ok(_) => return Ok(reduced),
                    Err(failure) if failure.code.is_none() || failure.is(409) || failure.is(404) => {
                        return Err(failure);
                    }
                    Err(failure) if self.may_be_clash(item, &failure) && failure.causes.len() < causes.len() => {
                        (whole, causes) = (reduced, failure.causes);
                        continue 'complaints;
                    }
                    Err(_) => {}
                }
            }
            return Err(refusal);
        }
    }
}

/// The fields of `whole` that we neither set nor were told to leave alone, and the fields inside those.
fn foreign_fields(whole: &Value, wanted: &Value, desired: &Value) -> Vec<Path> {
    fn collect(value: &Value, ours: [&Value; 2], path: &mut Path, found: &mut Vec<Path>) {
        let children: Vec<(String, &Value, [&Value; 2])> = match value {
            Value::Object(map) => {
                map.iter().map(|(key, child)| (key.clone(), child, ours.map(|it| &it[key]))).collect()
            }
            Value::Array(list) if ours.iter().any(|it| it.is_array()) => {
                let ours_of = |item| ours.map(|list| counterpart(list, item));
                list.iter().enumerate().map(|(index, item)| (index.to_string(), item, ours_of(item))).collect()
            }
            Value::Array(list) => {
                list.iter().enumerate().map(|(index, item)| (index.to_string(), item, [&Value::Null; 2])).collect()
            }
            _ => Vec::new(),
        };
        // A map of somebody else's goes with its last field, and is not left empty.
        let goes_whole = children.len() == 1 && ours.iter().all(|it| it.is_null());
        for (step, child, ours) in children {
            path.push(step);
            if !matches!(path[0].as_str(), "metadata" | "status") {
                let is_foreign = ours.iter().all(|it| it.is_null());
                found.extend((is_foreign && !goes_whole).then(|| path.clone()));
                // An item of somebody else's goes whole, and is not left as a stump.
                if !(is_foreign && value.is_array()) {
                    collect(child, ours, path, found);
                }
            }
            path.pop();
        }
    }

    let mut found = Vec::new();
    collect(whole, [wanted, desired], &mut Vec::new(), &mut found);
    found
}

/// The item of our `list` that was merged into `item`, or null.
fn counterpart<'a>(list: &'a Value, item: &Value) -> &'a Value {
    list.as_array().into_iter().flatten().find(|ours| contains(item, ours)).unwrap_or(&Value::Null)
}

/// How many steps `path` shares with a field that the server complains of, and whether a complaint names it.
fn nearness(path: &Path, causes: &[(String, String)]) -> (usize, bool) {
    let to_cause = |(field, message): &(String, String)| {
        let steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let shared = steps.zip(path).take_while(|(step, own)| step == own).count();
        (shared, path.last().is_some_and(|name| message.contains(name)))
    };
    causes.iter().map(to_cause).max().unwrap_or_default()
}

fn without(whole: &Value, path: &[String]) -> Value {
    let mut reduced = whole.clone();
    let Some((last, steps)) = path.split_last() else { return reduced };
    let holder = steps.iter().try_fold(&mut reduced, |parent, step| match parent {
        Value::Array(list) => list.get_mut(step.parse::<usize>().ok()?),
        other => other.get_mut(step),
    });
    match (holder, last.parse::<usize>()) {
        (Some(Value::Object(map)), _) => drop(map.remove(last)),
        (Some(Value::Array(list)), Ok(index)) if index < list.len() => drop(list.remove(index)),
        _ => {}
    }
    reduced
}
