//! Paths to fields: the part of kubectl's JSONPath that picks values out of one object.

mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

/// A path such as `.spec.containers[?(@.name=="app")].image`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FieldPath {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Key(String),
    /// Counted from the end if negative.
    Index(isize),
    /// Every item of a list, or every value of a map.
    All,
    /// The items of a list whose field at `keys` is, or is not, `value`.
    Filter {
        keys: Vec<String>,
        value: String,
        equal: bool,
    },
}

/// A place within a map or a list.
#[derive(Clone, PartialEq)]
enum Slot {
    Key(String),
    Index(usize),
}

impl FieldPath {
    /// Every value that the path leads to. A null counts as absent.
    pub fn select<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.steps.iter().fold(vec![root], |parents, step| {
            let children = |parent| step.slots(parent).into_iter().filter_map(move |slot| slot.get(parent));
            parents.into_iter().flat_map(children).filter(|child| !child.is_null()).collect()
        })
    }

    /// The value at the path. With a wildcard it is always a list; with a filter, only if several items match.
    pub fn get(&self, root: &Value) -> Option<Value> {
        match self.select(root).as_slice() {
            [] => None,
            [only] if !self.steps.contains(&Step::All) => Some((*only).clone()),
            several => Some(several.iter().copied().cloned().collect()),
        }
    }

    /// Makes `target` agree with `source` at the path: values are copied, and removed where `source` has none.
    /// Maps on the way are made as needed, but no list grows. Items with a `name` are paired by it.
    pub fn copy(&self, source: &Value, target: &mut Value) {
        copy(&self.steps, source, target);
    }
}

fn copy(steps: &[Step], source: &Value, target: &mut Value) {
    let Some((step, rest)) = steps.split_first() else { return target.clone_from(source) };
    if let (Step::Key(key), Some(map)) = (step, target.as_object_mut())
        && map.get(key).is_none_or(Value::is_null)
    {
        let mut made = json_map();
        copy(rest, &source[key], &mut made);
        if !made.is_null() && made != json_map() {
            map.insert(key.clone(), made);
        }
        return;
    }
    // Backwards, so that a removal does not move the items still to come.
    for (position, slot) in step.slots(target).into_iter().enumerate().rev() {
        let Some(child) = slot.get_mut(target) else { continue };
        let mut candidates = step.slots(source).into_iter().filter_map(|slot| slot.get(source));
        let counterpart = match (&slot, step) {
            (Slot::Key(key), _) => source.get(key),
            (_, Step::All | Step::Filter { .. }) if child["name"].is_string() => {
                candidates.find(|candidate| candidate["name"] == child["name"])
            }
            _ => candidates.nth(position),
        };
        match counterpart {
            None if rest.is_empty() => slot.remove(target),
            _ => copy(rest, counterpart.unwrap_or(&Value::Null), child),
        }
    }
}

fn json_map() -> Value {
    Value::Object(serde_json::Map::new())
}

impl Step {
    fn slots(&self, parent: &Value) -> Vec<Slot> {
        match (self, parent) {
            (Self::Key(key), Value::Object(_)) => vec![Slot::Key(key.clone())],
            (Self::All, Value::Object(map)) => map.keys().cloned().map(Slot::Key).collect(),
            (Self::All, Value::Array(list)) => (0..list.len()).map(Slot::Index).collect(),
            (Self::Index(index), Value::Array(list)) => {
                let start = if *index < 0 { list.len() } else { 0 };
                start.checked_add_signed(*index).map(Slot::Index).into_iter().collect()
            }
            (Self::Filter { keys, value, equal }, Value::Array(list)) => {
                let is_equal = |item| {
                    scalar(keys.iter().fold(item, |item: &Value, key| &item[key])).is_some_and(|it| it == *value)
                };
                list.iter()
                    .enumerate()
                    .filter(|(_, item)| is_equal(item) == *equal)
                    .map(|(at, _)| Slot::Index(at))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Slot {
    fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => parent.get(key),
            Self::Index(index) => parent.get(index),
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => parent.get_mut(key),
            Self::Index(index) => parent.get_mut(index),
        }
    }

    fn remove(&self, parent: &mut Value) {
        match (self, parent) {
            (Self::Key(key), Value::Object(map)) => drop(map.remove(key)),
            (Self::Index(index), Value::Array(list)) if *index < list.len() => drop(list.remove(*index)),
            _ => {}
        }
    }
}

/// A string, number or boolean as a user would type it.
pub(super) fn scalar(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

/// The path as it was written, without braces.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
