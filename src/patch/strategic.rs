//! Kubernetes' strategic merge patch.

use serde_json::{Map, Value};

use super::merge_keys::{Strategy, strategy};
use crate::error::{Error, Result};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";
const SET_ORDER: &str = "$setElementOrder/";

type Fields = Map<String, Value>;

pub(super) fn merge(body: &mut Value, patch: &Fields, kind: &str) -> Result<()> {
    *body = Merger { kind }.map(body.take(), patch, "")?.into();
    Ok(())
}

pub(super) fn is_directive(key: &str) -> bool {
    key == DIRECTIVE || key == RETAIN_KEYS || key.starts_with(DELETE_FROM) || key.starts_with(SET_ORDER)
}

/// What is new is merged into nothing rather than copied, so that no directive or null is left in the result.
struct Merger<'a> {
    kind: &'a str,
}

impl Merger<'_> {
    /// `field` is the name of the map, or of the list that it is in.
    fn map(&self, original: Value, patch: &Fields, field: &str) -> Result<Fields> {
        let mut merged = match (patch.get(DIRECTIVE), original) {
            (None, Value::Object(original)) => original,
            (None, _) => Fields::new(),
            (Some(directive), _) if directive == "replace" => Fields::new(),
            (Some(directive), _) if directive == "delete" => return Ok(Fields::new()),
            (Some(_), _) => return Err(unknown_directive()),
        };
        if let Some(retained) = patch.get(RETAIN_KEYS) {
            retain_keys(&mut merged, patch, as_list(retained, RETAIN_KEYS)?)?;
        }
        for (key, change) in patch {
            if let Some(name) = key.strip_prefix(DELETE_FROM) {
                let unwanted = as_list(change, key)?;
                if let Some(Value::Array(items)) = merged.get_mut(name) {
                    items.retain(|item| !unwanted.contains(item));
                }
            } else if let Some(name) = key.strip_prefix(SET_ORDER) {
                if let (Some(Value::Array(items)), None) = (merged.get_mut(name), patch.get(name)) {
                    let order = Order { strategy: strategy(self.kind, field, name), original: items.clone() };
                    *items = order.arrange(std::mem::take(items), as_list(change, key)?);
                }
            } else if !is_directive(key) {
                let original = merged.remove(key);
                let value = self.field(original, patch, field, key).map_err(|error| error.context(key))?;
                merged.extend(value.map(|value| (key.clone(), value)));
            }
        }
        Ok(merged)
    }

    /// The new value of the field `key` of the map that `patch` is for.
    fn field(&self, original: Option<Value>, patch: &Fields, parent: &str, key: &str) -> Result<Option<Value>> {
        let strategy = strategy(self.kind, parent, key);
        Ok(match &patch[key] {
            Value::Null => None,
            Value::Object(change) if original.is_none() && change.get(DIRECTIVE).is_some_and(|d| d == "delete") => None,
            Value::Object(change) => {
                let original = original.filter(|_| strategy != Strategy::Replace).unwrap_or_default();
                Some(self.map(original, change, key)?.into())
            }
            Value::Array(changes) => {
                let original = if let Some(Value::Array(items)) = original { items } else { Vec::new() };
                let order = patch.get(&format!("{SET_ORDER}{key}")).map(|order| as_list(order, SET_ORDER));
                Some(self.list(original, changes, order.transpose()?, strategy, key)?.into())
            }
            scalar => Some(scalar.clone()),
        })
    }

    fn list(
        &self,
        mut items: Vec<Value>,
        changes: &[Value],
        wanted_order: Option<&[Value]>,
        strategy: Strategy,
        field: &str,
    ) -> Result<Vec<Value>> {
        let (directives, changes): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(|change| change.get(DIRECTIVE).is_some());
        for directive in directives {
            match (directive[DIRECTIVE].as_str(), strategy) {
                (Some("replace"), _) => items.clear(),
                (Some("delete"), Strategy::ByKey(key)) => {
                    let unwanted = merge_key(&directive, key)?;
                    items.retain(|item| item[key] != *unwanted);
                }
                (Some("delete"), _) => {
                    let error = Error::input("this list has no merge key, so `$patch: delete` cannot pick an item");
                    return Err(error.with_hint("give the whole list, or use `jsonPatch`"));
                }
                _ => return Err(unknown_directive()),
            }
        }
        let order = Order { strategy, original: items.clone() };
        if matches!(strategy, Strategy::Default | Strategy::Replace) {
            items.clear();
        }
        for change in &changes {
            let existing = match strategy {
                Strategy::ByKey(key) => {
                    let wanted = merge_key(change, key)?;
                    find_twin(&items, change, key, wanted, &changes)
                }
                Strategy::Set => items.iter().position(|item| item == change),
                Strategy::Default | Strategy::Replace => None,
            };
            let index = existing.unwrap_or(items.len());
            items.resize(items.len().max(index + 1), Value::Null);
            items[index] = match change {
                Value::Object(change) => self.map(items[index].take(), change, field)?.into(),
                other => other.clone(),
            };
        }
        Ok(match (strategy, wanted_order) {
            (Strategy::Default | Strategy::Replace, _) => items,
            (_, wanted) => order.arrange(items, wanted.unwrap_or(&changes)),
        })
    }
}

/// The item that `change` is for. Where the patch lists one port for two protocols, it means two items.
fn find_twin(items: &[Value], change: &Value, key: &str, wanted: &Value, changes: &[Value]) -> Option<usize> {
    let protocol = |item: &Value| item["protocol"].as_str().unwrap_or("TCP").to_owned();
    let is_shared = changes.iter().any(|other| other[key] == *wanted && protocol(other) != protocol(change));
    items.iter().position(|item| item[key] == *wanted && (!is_shared || protocol(item) == protocol(change)))
}

/// Orders a merged list as kubectl does.
struct Order {
    strategy: Strategy,
    original: Vec<Value>,
}

impl Order {
    fn position(&self, item: &Value, list: &[Value]) -> Option<usize> {
        list.iter().position(|other| match self.strategy {
            Strategy::ByKey(key) => other[key] == item[key],
            _ => other == item,
        })
    }

    /// The items that `wanted` names come in its order. Any other item goes before one of those only if it stood
    /// before it, so new items come first.
    fn arrange(&self, items: Vec<Value>, wanted: &[Value]) -> Vec<Value> {
        let (mut named, mut others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| self.position(item, wanted).is_some());
        named.sort_by_key(|item| self.position(item, wanted));
        others.sort_by_key(|item| self.position(item, &self.original));
        let mut others = others.into_iter().peekable();
        let mut arranged = Vec::new();
        for item in named {
            let stood_at = self.position(&item, &self.original);
            arranged
                .extend(std::iter::from_fn(|| others.next_if(|other| self.position(other, &self.original) < stood_at)));
            arranged.push(item);
        }
        arranged.extend(others);
        arranged
    }
}

fn retain_keys(merged: &mut Fields, patch: &Fields, retained: &[Value]) -> Result<()> {
    let is_retained = |key: &str| retained.iter().any(|name| name == key);
    if let Some((key, _)) =
        patch.iter().find(|(key, value)| !(value.is_null() || is_directive(key) || is_retained(key)))
    {
        return Err(Error::input(format!("`{key}` is set, but `{RETAIN_KEYS}` does not list it")));
    }
    merged.retain(|key, _| is_retained(key));
    Ok(())
}

fn merge_key<'a>(item: &'a Value, key: &str) -> Result<&'a Value> {
    let found = item.get(key).filter(|value| !value.is_null());
    found.ok_or_else(|| Error::input(format!("each item needs a `{key}`, by which it is matched")))
}

fn as_list<'a>(value: &'a Value, directive: &str) -> Result<&'a [Value]> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| Error::input(format!("`{directive}` must be a list")))
}

fn unknown_directive() -> Error {
    Error::input("`$patch` must be `replace` or `delete`")
}
