//! How kustomize pairs and orders the items of a list.
//!
//! Some of this is surprising. It is kept, as a kustomization must give the same objects with either tool.

use deployer_core::error::Result;

use super::{Schema, Strategy, Tree, directive, key_of, merge_key, merge_map, unknown_directive};

/// The merged list, or `None` if the patch deletes it.
pub(super) fn merge<T: Tree>(
    mut items: Vec<T>,
    changes: &[T],
    strategy: Strategy<'_>,
    further_keys: &[&str],
    schema: impl Schema<T>,
) -> Result<Option<Vec<T>>> {
    if matches!(strategy, Strategy::Default | Strategy::Replace) {
        return Ok(Some(changes.to_vec()));
    }
    // A directive with nothing beside it is for the whole list.
    let is_for_list = |change: &&T| directive(*change).is_some() && change.entries().is_some_and(|it| it.count() == 1);
    let (directives, changes): (Vec<&T>, Vec<&T>) = changes.iter().partition(is_for_list);
    match directives.first().and_then(|item| directive(*item)) {
        None | Some("merge") => {}
        Some("replace") => items.clear(),
        Some("delete") => return Ok(None),
        Some(_) => return Err(unknown_directive()),
    }
    let Strategy::ByKey(key) = strategy else {
        let mut merged = Vec::new();
        for item in changes.into_iter().cloned().chain(items) {
            if !merged.contains(&item) {
                merged.push(item);
            }
        }
        return Ok(Some(merged));
    };
    let is_in_use = |key: &&str| items.iter().chain(changes.iter().copied()).any(|item| key_of(item, key).is_some());
    let further_keys: Vec<&str> = further_keys.iter().copied().filter(is_in_use).collect();
    merge_by_keys(items, &changes, &Keys { first: key, further: &further_keys }, schema).map(Some)
}

/// What tells items apart, such as a port's number and its protocol.
struct Keys<'a> {
    first: &'a str,
    further: &'a [&'a str],
}

impl Keys<'_> {
    fn are_equal<T: Tree>(&self, one: &T, other: &T) -> bool {
        self.further.iter().chain([&self.first]).all(|key| key_of(one, key) == key_of(other, key))
    }

    /// Whether two items agree in the keys that both have.
    fn are_compatible<T: Tree>(&self, one: &T, other: &T) -> bool {
        let agree = |key: &&str| key_of(one, key).zip(key_of(other, key)).is_none_or(|(one, other)| one == other);
        key_of(one, self.first) == key_of(other, self.first) && self.further.iter().all(agree)
    }
}

/// What the patch names comes first, in its order. Where items have several keys, only the new ones do.
fn merge_by_keys<T: Tree>(
    mut items: Vec<T>,
    changes: &[&T],
    keys: &Keys<'_>,
    schema: impl Schema<T>,
) -> Result<Vec<T>> {
    let is_new_list = items.is_empty();
    let mut front: Vec<T> = Vec::new();
    for (index, &change) in changes.iter().enumerate() {
        if is_new_list && key_of(change, keys.first).is_none() {
            front.push(change.clone());
            continue;
        }
        merge_key(change, keys.first)?;
        // Of a port that the patch gives both with and without a protocol, only the former counts.
        let is_complete = |item: &T| keys.further.iter().all(|key| key_of(item, key).is_some());
        if !is_complete(change) && changes.iter().any(|other| is_complete(other) && keys.are_compatible(*other, change))
        {
            continue;
        }
        // Of an item that the patch repeats, the last counts in a new list, and the first in any other.
        if changes[..index].iter().any(|earlier| keys.are_equal(*earlier, change)) {
            if let Some(earlier) = front.iter_mut().find(|item| is_new_list && keys.are_equal(&**item, change)) {
                *earlier = merge_map(T::default(), change, schema)?;
            }
            continue;
        }
        match (items.iter().position(|item| keys.are_equal(item, change)), directive(change)) {
            (Some(twin), Some("delete")) if is_complete(change) => {
                items.remove(twin);
            }
            (_, Some("delete")) => {}
            (Some(twin), directive) => {
                // kustomize cannot replace a single item, and leaves it as it is.
                if directive != Some("replace") {
                    items[twin] = merge_map(std::mem::take(&mut items[twin]), change, schema)?;
                }
                if keys.further.is_empty() {
                    front.push(items.remove(twin));
                }
            }
            // A port that has its protocol on one side only is neither merged nor added.
            (None, _) if items.iter().any(|item| keys.are_compatible(item, change)) => {}
            (None, _) => front.push(merge_map(T::default(), change, schema)?),
        }
    }
    front.append(&mut items);
    Ok(front)
}
