//! Kubernetes' strategic merge patch.
//!
//! kubectl and kustomize merge maps alike, but pair and order the items of lists each in its own way.

mod kubectl_lists;
mod kustomize_lists;
mod merge_keys;
mod tree;

use deployer_core::error::{Error, Result};

pub use merge_keys::{BuiltInKind, Strategy};
pub use tree::{Fields, Tree};

pub const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";
const SET_ORDER: &str = "$setElementOrder/";

/// Whose rules a merge follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Kubectl,
    /// Knows no directive but `$patch`, and refuses to change a map or a list into something else.
    Kustomize,
}

/// What a kind's schema says about one map in an object.
pub trait Schema<T>: Copy {
    const DIALECT: Dialect;

    fn strategy(&self, field: &str) -> Strategy<'_>;

    /// The schema of the map in `field`, or of the maps in that list. `value` is what the field holds.
    fn inside(self, field: &str, value: &T) -> Self;

    /// The keys that tell the items of the list `field` apart, besides that of its strategy.
    fn further_keys(&self, _field: &str) -> Vec<&str> {
        Vec::new()
    }
}

/// Merges the map `patch` into `body`.
pub fn merge<T: Tree>(body: &mut T, patch: &T, schema: impl Schema<T>) -> Result<()> {
    *body = merge_map(std::mem::take(body), patch, schema)?;
    Ok(())
}

pub fn is_directive(key: &str) -> bool {
    key == DIRECTIVE || key == RETAIN_KEYS || key.starts_with(DELETE_FROM) || key.starts_with(SET_ORDER)
}

/// What is new is merged into nothing rather than copied, so that no directive or null is left in the result.
fn merge_map<T: Tree, S: Schema<T>>(original: T, patch: &T, schema: S) -> Result<T> {
    let is_kubectl = S::DIALECT == Dialect::Kubectl;
    let mut merged = match directive(patch) {
        None => original.into_fields(),
        Some("merge") if !is_kubectl => original.into_fields(),
        Some("replace") => Fields::new(),
        Some("delete") => return Ok(T::from_fields(Fields::new())),
        Some(_) => return Err(unknown_directive()),
    };
    if let Some(retained) = patch.field(RETAIN_KEYS).filter(|_| is_kubectl) {
        retain_keys(&mut merged, patch, as_list(retained, RETAIN_KEYS)?)?;
    }
    for (key, change) in patch.entries().into_iter().flatten().filter(|(key, _)| *key != DIRECTIVE) {
        if !(is_kubectl && is_directive(key)) {
            let value = merge_field(merged.remove(key), patch, key, change, schema);
            merged.extend(value.map_err(|error| error.context(key))?.map(|value| (key.clone(), value)));
        } else if let Some(name) = key.strip_prefix(DELETE_FROM) {
            let unwanted = as_list(change, key)?;
            edit_list(&mut merged, name, |items| items.into_iter().filter(|item| !unwanted.contains(item)).collect());
        } else if let Some(name) = key.strip_prefix(SET_ORDER).filter(|name| patch.field(name).is_none()) {
            let wanted = as_list(change, key)?;
            edit_list(&mut merged, name, |items| kubectl_lists::reorder(items, wanted, schema.strategy(name)));
        }
    }
    Ok(T::from_fields(merged))
}

/// The new value of the field `key`, which is `change` in the map `patch`.
fn merge_field<T: Tree, S: Schema<T>>(
    original: Option<T>,
    patch: &T,
    key: &str,
    change: &T,
    schema: S,
) -> Result<Option<T>> {
    let is_kustomize = S::DIALECT == Dialect::Kustomize;
    if change.is_null() || (directive(change) == Some("delete") && (is_kustomize || original.is_none())) {
        return Ok(None);
    }
    let original = original.unwrap_or_default();
    if is_kustomize && !original.is_null() && shape(&original) != shape(change) {
        return Err(Error::input(format!("the patch has {} where the object has {}", shape(change), shape(&original))));
    }
    let inner = schema.inside(key, if original.is_null() { change } else { &original });
    let strategy = schema.strategy(key);
    match change.as_list() {
        Some(changes) if is_kustomize => {
            let merged =
                kustomize_lists::merge(original.into_list(), changes, strategy, &schema.further_keys(key), inner);
            Ok(merged?.map(T::from))
        }
        Some(changes) => {
            let order = patch.field(&format!("{SET_ORDER}{key}")).map(|order| as_list(order, SET_ORDER));
            Ok(Some(kubectl_lists::merge(original.into_list(), changes, order.transpose()?, strategy, inner)?.into()))
        }
        None if change.entries().is_none() => Ok(Some(change.in_place_of(&original))),
        None if strategy == Strategy::Replace => merge_map(T::default(), change, inner).map(Some),
        None => merge_map(original, change, inner).map(Some),
    }
}

fn shape(value: &impl Tree) -> &'static str {
    match (value.as_list(), value.entries()) {
        (Some(_), _) => "a list",
        (_, Some(_)) => "a map",
        _ => "a single value",
    }
}

/// The `$patch` of a map. One that is not text is as unknown as an empty one.
fn directive(patch: &impl Tree) -> Option<&str> {
    patch.field(DIRECTIVE).map(|directive| directive.as_str().unwrap_or_default())
}

fn edit_list<T: Tree>(fields: &mut Fields<T>, name: &str, edit: impl FnOnce(Vec<T>) -> Vec<T>) {
    if let Some(list) = fields.get_mut(name).filter(|value| value.as_list().is_some()) {
        *list = edit(std::mem::take(list).into_list()).into();
    }
}

fn retain_keys<T: Tree>(merged: &mut Fields<T>, patch: &T, retained: &[T]) -> Result<()> {
    let is_retained = |key: &str| retained.iter().any(|name| name.as_str() == Some(key));
    let mut entries = patch.entries().into_iter().flatten();
    if let Some((key, _)) = entries.find(|(key, value)| !(value.is_null() || is_directive(key) || is_retained(key))) {
        return Err(Error::input(format!("`{key}` is set, but `{RETAIN_KEYS}` does not list it")));
    }
    merged.retain(|key, _| is_retained(key));
    Ok(())
}

/// The value of `key` in an item of a list, unless it is absent or null.
fn key_of<'a, T: Tree>(item: &'a T, key: &str) -> Option<&'a T> {
    item.field(key).filter(|value| !value.is_null())
}

fn merge_key<'a, T: Tree>(item: &'a T, key: &str) -> Result<&'a T> {
    key_of(item, key).ok_or_else(|| Error::input(format!("each item needs a `{key}`, by which it is matched")))
}

fn as_list<'a, T: Tree>(value: &'a T, directive: &str) -> Result<&'a [T]> {
    value.as_list().ok_or_else(|| Error::input(format!("`{directive}` must be a list")))
}

fn unknown_directive() -> Error {
    Error::input("`$patch` must be `replace` or `delete`")
}
