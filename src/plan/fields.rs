//! Takes an object apart into its fields, so that two versions of it can be compared field by field.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::saved_plan::FieldChange;

/// Ends the path of a field that is not in the object: the names of a list's items, in their order.
const ORDER: &str = "[*].name";

/// Each scalar, empty map and empty list of an object, by its path.
pub(super) type Fields = BTreeMap<String, Value>;

/// How a path names an item of a list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Items {
    /// By its name, if every item has a different one. An item that somebody else adds then changes no other path.
    ByName,
    ByPosition,
}

/// Calls `visit` with each field but those that are null.
pub(super) fn for_each(value: &mut Value, path: &str, items: Items, visit: &mut dyn FnMut(&str, &mut Value)) {
    match value {
        Value::Null => {}
        Value::Object(map) if !map.is_empty() || path.is_empty() => {
            for (key, child) in map {
                let is_plain = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
                let path = match (is_plain, path) {
                    (true, "") => key.clone(),
                    (true, _) => format!("{path}.{key}"),
                    (false, _) => format!("{path}[{key:?}]"),
                };
                for_each(child, &path, items, visit);
            }
        }
        Value::Array(list) if !list.is_empty() => {
            let names: Vec<String> = list.iter().filter_map(|item| item["name"].as_str().map(Into::into)).collect();
            let is_named = items == Items::ByName && BTreeSet::from_iter(&names).len() == list.len();
            if is_named {
                visit(&format!("{path}{ORDER}"), &mut names.join(" ").into());
            }
            for (position, item) in list.iter_mut().enumerate() {
                let key = if is_named { format!("name={}", names[position]) } else { position.to_string() };
                for_each(item, &format!("{path}[{key}]"), items, visit);
            }
        }
        _ => visit(path, value),
    }
}

pub(super) fn fields(object: Option<&Value>, items: Items) -> Fields {
    let mut fields = Fields::new();
    for_each(&mut object.cloned().unwrap_or_default(), "", items, &mut |path, value| {
        fields.insert(path.to_owned(), value.take());
    });
    fields
}

pub(super) fn changes(before: &Fields, after: &Fields) -> Vec<FieldChange> {
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let change = |path: &String| {
        let (before, after) = (before.get(path), after.get(path));
        // Items that come or go are changes of their own, and leave the order of the others as it is.
        let differs =
            if path.ends_with(ORDER) { shared(before, after) != shared(after, before) } else { before != after };
        differs.then(|| FieldChange::new(path, before.cloned(), after.cloned()))
    };
    paths.into_iter().filter_map(change).collect()
}

/// The fields that differ. A map or list that was empty and is filled now, or the other way round, is no field of its own.
pub(crate) fn changed_fields(before: &Value, after: &Value) -> Vec<FieldChange> {
    let [before, after] = [before, after].map(|side| fields(Some(side), Items::ByName));
    let mut changed = changes(&before, &after);
    changed.retain(|change| {
        let is_within = |path: &String| path.strip_prefix(&change.path).is_some_and(|it| it.starts_with(['.', '[']));
        let is_container = change.before.iter().chain(&change.after).all(|it| it.is_object() || it.is_array());
        !(is_container && before.keys().chain(after.keys()).any(is_within))
    });
    changed
}

/// The names in `order` that `other` has too.
fn shared<'a>(order: Option<&'a Value>, other: Option<&'a Value>) -> Vec<&'a str> {
    let [order, other] = [order, other].map(|names| names.and_then(Value::as_str).unwrap_or_default());
    let other: BTreeSet<&str> = other.split_whitespace().collect();
    order.split_whitespace().filter(|name| other.contains(name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_added_item_moves_no_other_and_a_new_order_is_a_change() {
        let list = |names: &[&str]| {
            let items = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
            fields(Some(&json!({"a.b": items})), Items::ByName)
        };
        let paths = |after| Vec::from_iter(changes(&list(&["x", "y"]), &list(after)).into_iter().map(|it| it.path));
        assert_eq!(paths(&["new", "x", "y"]), [r#"["a.b"][name=new].name"#]);
        assert_eq!(paths(&["y", "x"]), [r#"["a.b"][*].name"#]);
    }
}
