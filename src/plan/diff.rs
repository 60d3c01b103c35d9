//! Shows how an object changes, without the server's bookkeeping and without secrets.

use serde_json::{Map, Value, json};

use super::journal::MASK;
use crate::yaml;

const BOOKKEEPING: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];
/// Annotations that a diff leaves out. The first repeats the whole object, including a Secret's values.
const BOOKKEEPING_ANNOTATIONS: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
];

/// The object as its author would write it.
pub(super) fn content(object: &Value, has_status: bool) -> Value {
    let mut content = object.clone();
    if let Some(fields) = content.as_object_mut().filter(|_| has_status) {
        fields.remove("status");
    }
    if let Some(metadata) = content.get_mut("metadata").and_then(Value::as_object_mut) {
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.retain(|key, _| !BOOKKEEPING_ANNOTATIONS.contains(&key.as_str()));
        }
        let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
        metadata.retain(|key, value| !BOOKKEEPING.contains(&key.as_str()) && !is_empty(value));
    }
    content
}

/// Whether two objects have the same [`content`]. Only their metadata is copied, as the rest can be large.
pub(super) fn has_same_content(left: &Value, right: &Value, has_status: bool) -> bool {
    let metadata = |object: &Value| content(&json!({"metadata": object["metadata"]}), has_status);
    let is_content = |(key, _): &(&String, &Value)| *key != "metadata" && !(has_status && *key == "status");
    let [left_rest, right_rest] = [left, right].map(|it| it.as_object().into_iter().flatten().filter(is_content));
    left_rest.eq(right_rest) && metadata(left) == metadata(right)
}

/// The hunks of a unified diff; none if there is no difference.
pub(super) fn unified(before: Option<&Value>, after: Option<&Value>, has_status: bool) -> Option<String> {
    let [mut before, mut after] = [before, after].map(|side| side.map(|object| content(object, has_status)));
    if before.iter().chain(&after).any(|object| object["kind"] == "Secret" && object["apiVersion"] == "v1") {
        let masked_before = before.as_ref().map(|secret| masked(secret, after.as_ref(), "before"));
        after = after.map(|secret| masked(&secret, before.as_ref(), "after"));
        before = masked_before;
    }
    hunks(before.as_ref(), after.as_ref())
}

/// As `unified`, for objects that are fit to be shown.
pub(super) fn hunks(before: Option<&Value>, after: Option<&Value>) -> Option<String> {
    let [before, after] = [before, after].map(|side| side.map(yaml::to_string).unwrap_or_default());
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&before, &after);
    (before != after).then(|| diff.unified_diff().to_string())
}

/// A value that differs from the other side's gets a mask that differs too, so that its key shows in the diff.
fn masked(secret: &Value, other: Option<&Value>, side: &str) -> Value {
    let mut secret = secret.clone();
    for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let changed = other.and_then(|other| other["data"].get(key)).is_some_and(|other| other != value);
        *value = if changed { format!("{MASK} ({side})") } else { MASK.to_owned() }.into();
    }
    secret
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_shows_which_keys_changed_and_no_value() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "data": data});
        let (before, after) =
            (secret(json!({"a": "b2xk", "same": "eA=="})), secret(json!({"a": "bmV3", "same": "eA=="})));
        let diff = unified(Some(&before), Some(&after), false).unwrap();
        assert!(diff.contains("-  a: '*** (before)'\n+  a: '*** (after)'\n   same: '***'\n"), "{diff}");
    }
}
