//! Go's maps with string keys: shared, and changed in place.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use super::{Entries, Str, Value};
use crate::{Function, limits};

const MAP_WEIGHT: usize = 96;
const ENTRY_WEIGHT: usize = 64;

/// The Go type of a map. Declare other types as `static`s, with `..MapType::ANY`.
pub struct MapType {
    /// What `typeOf` prints.
    pub name: &'static str,
    /// What a missing key gives. A type is passed as a `map[string]interface {}` only if this is nil.
    pub zero: fn() -> Value,
    /// The type's methods, which hide keys of the same name. Their names begin with a capital.
    pub method: fn(&str) -> Option<Function>,
}

impl MapType {
    pub const ANY: Self = Self { name: "map[string]interface {}", zero: || Value::Nil, method: |_| None };
    pub const STRINGS: Self = Self { name: "map[string]string", zero: || "".into(), ..Self::ANY };
}

/// A handle to a map. Clones see each other's changes.
#[derive(Clone)]
pub struct Map {
    pub(super) shared: Rc<Shared>,
    map_type: &'static MapType,
}

pub(super) struct Shared {
    entries: RefCell<Entries>,
    is_nil: bool,
}

impl Map {
    /// An empty `map[string]interface {}`.
    pub fn new() -> Self {
        Entries::default().into()
    }

    /// A nil map: empty, but `null` in JSON and YAML. Go refuses to write to one; the writer must check.
    pub fn nil() -> Self {
        Self::build(Entries::default(), true)
    }

    fn build(entries: Entries, is_nil: bool) -> Self {
        limits::hold(MAP_WEIGHT + entries.len() * ENTRY_WEIGHT);
        Self::from_shared(Rc::new(Shared { entries: RefCell::new(entries), is_nil }))
    }

    pub(super) fn from_shared(shared: Rc<Shared>) -> Self {
        Self { shared, map_type: &MapType::ANY }
    }

    pub fn address(&self) -> usize {
        Rc::as_ptr(&self.shared).addr()
    }

    pub(super) fn clear(&self) {
        let entries = self.shared.entries.take();
        limits::release(entries.len() * ENTRY_WEIGHT);
    }

    /// The same map, seen as another Go type.
    pub fn with_type(mut self, map_type: &'static MapType) -> Self {
        self.map_type = map_type;
        self
    }

    /// The same map, seen as a `map[string]interface {}`.
    pub fn untyped(&self) -> Self {
        self.clone().with_type(&MapType::ANY)
    }

    pub fn map_type(&self) -> &'static MapType {
        self.map_type
    }

    pub fn is_nil(&self) -> bool {
        self.shared.is_nil
    }

    /// Whether both are handles to one map.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.entries().get(key).is_some()
    }

    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) {
        let (key, value) = (key.into(), value.into());
        let replaced = self.shared.entries.borrow_mut().insert(key, value);
        if replaced.is_none() {
            limits::hold(ENTRY_WEIGHT);
        }
    }

    pub fn remove(&self, key: &str) -> Option<Value> {
        let removed = self.shared.entries.borrow_mut().remove(key);
        removed.inspect(|_| limits::release(ENTRY_WEIGHT))
    }

    /// Borrows the entries. Change no map while holding them, as it could be this one: use [`Map::to_vec`] for that.
    #[inline]
    pub fn entries(&self) -> Ref<'_, Entries> {
        self.shared.entries.borrow()
    }

    /// The entries as they are now, sorted by key.
    pub fn to_vec(&self) -> Vec<(Str, Value)> {
        limits::spend(self.len());
        self.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// A new map of the same type, with the same keys and the same, shared, values.
    pub fn shallow_copy(&self) -> Self {
        Self::from(self.entries().clone()).with_type(self.map_type)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let entries = self.entries.take();
        limits::release(MAP_WEIGHT + entries.len() * ENTRY_WEIGHT);
        super::dispose(entries);
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Entries> for Map {
    fn from(entries: Entries) -> Self {
        Self::build(entries, false)
    }
}

/// The fastest way to build a map. Of pairs with the same key, the last wins.
impl From<Vec<(Str, Value)>> for Map {
    fn from(pairs: Vec<(Str, Value)>) -> Self {
        Entries::from(pairs).into()
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        pairs.into_iter().map(|(key, value)| (key.into(), value)).collect::<Vec<_>>().into()
    }
}
