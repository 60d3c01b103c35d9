//! The entries of a map, always sorted by key, as Go ranges over, prints and encodes them.

use std::collections::BTreeMap;

use super::{Str, Value};

/// Past this size, inserting into a vector would make building a map quadratic.
const MAX_SMALL: usize = 256;
/// Up to this size, comparing lengths one by one beats a binary search.
const MAX_SCANNED: usize = 48;

/// Keys and values, sorted by key.
#[derive(Clone)]
pub struct Entries(Store);

#[derive(Clone)]
enum Store {
    Small(Vec<(Str, Value)>),
    Large(BTreeMap<Str, Value>),
}

impl Default for Entries {
    fn default() -> Self {
        Self(Store::Small(Vec::new()))
    }
}

/// Keys are short and mostly differ early, so a loop beats a call to `memcmp`.
#[inline]
fn compare(left: &str, right: &str) -> std::cmp::Ordering {
    match (left.as_bytes().first(), right.as_bytes().first()) {
        (a, b) if a != b => a.cmp(&b),
        _ => left.cmp(right),
    }
}

fn search(pairs: &[(Str, Value)], key: &str) -> Result<usize, usize> {
    pairs.binary_search_by(|(other, _)| compare(other, key))
}

impl Entries {
    pub fn len(&self) -> usize {
        match &self.0 {
            Store::Small(pairs) => pairs.len(),
            Store::Large(tree) => tree.len(),
        }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        match &self.0 {
            Store::Small(pairs) if pairs.len() <= MAX_SCANNED => {
                pairs.iter().find(|(other, _)| other.as_str() == key).map(|(_, value)| value)
            }
            Store::Small(pairs) => search(pairs, key).ok().map(|index| &pairs[index].1),
            Store::Large(tree) => tree.get(key),
        }
    }

    pub(super) fn insert(&mut self, key: Str, value: Value) -> Option<Value> {
        match &mut self.0 {
            Store::Large(tree) => tree.insert(key, value),
            Store::Small(pairs) => match search(pairs, &key) {
                Ok(index) => Some(std::mem::replace(&mut pairs[index].1, value)),
                Err(index) if pairs.len() < MAX_SMALL => {
                    pairs.insert(index, (key, value));
                    None
                }
                Err(_) => {
                    self.0 = Store::Large(pairs.drain(..).chain([(key, value)]).collect());
                    None
                }
            },
        }
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Value> {
        match &mut self.0 {
            Store::Small(pairs) => search(pairs, key).ok().map(|index| pairs.remove(index).1),
            Store::Large(tree) => tree.remove(key),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Value)> {
        let (small, large) = match &self.0 {
            Store::Small(pairs) => (pairs.as_slice(), None),
            Store::Large(tree) => (&[][..], Some(tree)),
        };
        small.iter().map(|(key, value)| (key, value)).chain(large.into_iter().flatten())
    }

    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.iter().map(|(_, value)| value)
    }

    /// The same keys with other values.
    pub fn try_map<E>(&self, mut change: impl FnMut(&Value) -> Result<Value, E>) -> Result<Self, E> {
        let mut pairs = Vec::with_capacity(self.len());
        for (key, value) in self.iter() {
            pairs.push((key.clone(), change(value)?));
        }
        Ok(Self::from_sorted(pairs))
    }

    fn from_sorted(pairs: Vec<(Str, Value)>) -> Self {
        Self(if pairs.len() > MAX_SMALL { Store::Large(pairs.into_iter().collect()) } else { Store::Small(pairs) })
    }
}

/// Of pairs with the same key, the last wins.
impl From<Vec<(Str, Value)>> for Entries {
    fn from(mut pairs: Vec<(Str, Value)>) -> Self {
        pairs.sort_by(|(left, _), (right, _)| compare(left, right));
        pairs.dedup_by(|later, earlier| {
            let is_repeat = later.0 == earlier.0;
            if is_repeat {
                std::mem::swap(later, earlier);
            }
            is_repeat
        });
        Self::from_sorted(pairs)
    }
}
