//! Undoes an edit by somebody else that cannot stand beside ours, such as a `value` where we set `valueFrom`.
//!
//! An apply keeps the fields of others, so it would merge the two into an object that the server refuses for good.

use serde_json::{Value, json};

use super::compare::contains;
use crate::cluster::ApiError;

/// How the server says that two fields, or two items of a list, exclude each other.
const SIGNS: [&str; 4] =
    ["may not specify more than", "may not have more than", "may not be specified when", "Duplicate value"];

/// A JSON patch that puts our version in the place of each part of `live` that `refusal` complains of.
pub(super) fn remedy(refusal: &ApiError, desired: &Value, live: &Value) -> Option<Value> {
    let mut operations = Vec::new();
    for (field, _) in refusal.causes.iter().filter(|(_, message)| SIGNS.iter().any(|sign| message.contains(sign))) {
        // The indexes are those of the merged object, which we never see.
        let path: Vec<&str> = field.split('.').filter_map(|step| step.split('[').next()).collect();
        if let [holder @ .., _] = path.as_slice()
            && holder.len() > 1
        {
            replace_within(desired, live, holder, "", &mut operations);
        }
    }
    let version =
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
    (!operations.is_empty()).then(|| operations.into_iter().chain([version]).collect())
}

fn replace_within(desired: &Value, live: &Value, path: &[&str], pointer: &str, operations: &mut Vec<Value>) {
    match (desired, live, path) {
        (Value::Array(desired), Value::Array(live), _) => {
            for (index, item) in live.iter().enumerate() {
                if let Some(ours) = desired.iter().find(|ours| ours["name"].is_string() && ours["name"] == item["name"])
                {
                    replace_within(ours, item, path, &format!("{pointer}/{index}"), operations);
                }
            }
        }
        (Value::Object(_), Value::Object(_), [key, rest @ ..]) => {
            replace_within(&desired[key], &live[key], rest, &format!("{pointer}/{key}"), operations);
        }
        (Value::Object(_), Value::Object(_), []) if !contains(live, desired) => {
            operations.push(json!({"op": "replace", "path": pointer, "value": desired}));
        }
        _ => {}
    }
}
