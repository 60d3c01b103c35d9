//! Reads the fields that many kinds share. Any of them may be missing or have the wrong type.

use serde_json::Value;

/// A string, or "" for anything else.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items, or none for anything else.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A whole number. Some controllers write theirs as strings.
pub(super) fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub(super) fn is_terminating(object: &Value) -> bool {
    !text(&object["metadata"]["deletionTimestamp"]).is_empty()
}

/// The parts that are not empty, with colons between them.
pub(super) fn join(parts: &[&str]) -> String {
    parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// An entry of `status.conditions`.
#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    pub name: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    /// Whether it says that it describes an earlier generation of the object.
    pub stale: bool,
}

impl Condition<'_> {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// `summary`, followed by the controller's own words.
    pub fn explain(&self, summary: &str) -> String {
        join(&[summary, self.reason, self.message])
    }
}

pub(super) fn conditions(object: &Value) -> impl Iterator<Item = Condition<'_>> {
    let generation = number(&object["metadata"]["generation"]);
    items(&object["status"]["conditions"]).iter().map(move |entry| Condition {
        name: text(&entry["type"]),
        status: text(&entry["status"]),
        reason: text(&entry["reason"]),
        message: text(&entry["message"]),
        // Zero is what a controller that does not track generations writes.
        stale: number(&entry["observedGeneration"]).zip(generation).is_some_and(|(seen, now)| 0 < seen && seen < now),
    })
}

pub(super) fn condition<'a>(object: &'a Value, name: &str) -> Option<Condition<'a>> {
    conditions(object).find(|condition| condition.name == name)
}

pub(super) fn true_condition<'a>(object: &'a Value, name: &str) -> Option<Condition<'a>> {
    condition(object, name).filter(Condition::is_true)
}
