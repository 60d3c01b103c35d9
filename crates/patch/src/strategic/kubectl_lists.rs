//! How kubectl pairs and orders the items of a list.

use deployer_core::error::{Error, Result};

use super::{Schema, Strategy, Tree, directive, key_of, merge_key, merge_map, unknown_directive};

pub(super) fn merge<T: Tree>(
    mut items: Vec<T>,
    changes: &[T],
    wanted_order: Option<&[T]>,
    strategy: Strategy<'_>,
    schema: impl Schema<T>,
) -> Result<Vec<T>> {
    let (directives, changes): (Vec<_>, Vec<_>) =
        changes.iter().cloned().partition(|change| directive(change).is_some());
    for item in &directives {
        match (directive(item), strategy) {
            (Some("replace"), _) => items.clear(),
            (Some("delete"), Strategy::ByKey(key)) => {
                let unwanted = merge_key(item, key)?;
                items.retain(|item| item.field(key) != Some(unwanted));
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
            Strategy::ByKey(key) => find_twin(&items, change, key, merge_key(change, key)?, &changes),
            Strategy::Set => items.iter().position(|item| item == change),
            Strategy::Default | Strategy::Replace => None,
        };
        let index = existing.unwrap_or(items.len());
        items.resize(items.len().max(index + 1), T::default());
        items[index] = match change.entries() {
            Some(_) => merge_map(std::mem::take(&mut items[index]), change, schema)?,
            None => change.clone(),
        };
    }
    Ok(match (strategy, wanted_order) {
        (Strategy::Default | Strategy::Replace, _) => items,
        (_, wanted) => order.arrange(items, wanted.unwrap_or(&changes)),
    })
}

/// Puts a list that the patch does not change into the `wanted` order.
pub(super) fn reorder<T: Tree>(items: Vec<T>, wanted: &[T], strategy: Strategy<'_>) -> Vec<T> {
    Order { strategy, original: items.clone() }.arrange(items, wanted)
}

/// The item that `change` is for. Where the patch lists one port for two protocols, it means two items.
fn find_twin<T: Tree>(items: &[T], change: &T, key: &str, wanted: &T, changes: &[T]) -> Option<usize> {
    let protocol = |item: &T| item.field("protocol").and_then(T::as_str).unwrap_or("TCP").to_owned();
    let has_key = |item: &T| item.field(key) == Some(wanted);
    let is_shared = changes.iter().any(|other| has_key(other) && protocol(other) != protocol(change));
    items.iter().position(|item| has_key(item) && (!is_shared || protocol(item) == protocol(change)))
}

struct Order<'a, T> {
    strategy: Strategy<'a>,
    original: Vec<T>,
}

impl<T: Tree> Order<'_, T> {
    fn position(&self, item: &T, list: &[T]) -> Option<usize> {
        list.iter().position(|other| match self.strategy {
            Strategy::ByKey(key) => key_of(other, key) == key_of(item, key),
            _ => other == item,
        })
    }

    /// The items that `wanted` names come in its order. Any other item goes before one of those only if it stood
    /// before it, so new items come first.
    fn arrange(&self, items: Vec<T>, wanted: &[T]) -> Vec<T> {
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
