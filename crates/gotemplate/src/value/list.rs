//! Go's slices.

use std::ops::Deref;
use std::rc::Rc;

use super::{Str, Value};
use crate::limits;

/// A shared, immutable list that knows its Go type. It derefs to `[Value]`.
#[derive(Clone)]
pub struct List(Rc<Inner>);

struct Inner {
    items: Vec<Value>,
    type_name: &'static str,
    is_nil: bool,
}

impl List {
    pub const ANY: &'static str = "[]interface {}";
    pub const STRINGS: &'static str = "[]string";
    pub const INTS: &'static str = "[]int";

    pub fn typed(type_name: &'static str, items: Vec<Value>) -> Self {
        Self::build(Inner { items, type_name, is_nil: false })
    }

    /// A nil slice: empty, but `null` in JSON and YAML.
    pub fn nil(type_name: &'static str) -> Self {
        Self::build(Inner { items: Vec::new(), type_name, is_nil: true })
    }

    /// A `[]string`.
    pub fn of_strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::typed(Self::STRINGS, items.into_iter().map(|item| Value::Str(item.into())).collect())
    }

    fn build(inner: Inner) -> Self {
        limits::hold(inner.weight());
        Self(Rc::new(inner))
    }

    pub fn type_name(&self) -> &'static str {
        self.0.type_name
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }
}

impl Inner {
    fn weight(&self) -> usize {
        64 + self.items.capacity() * size_of::<Value>()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        limits::release(self.weight());
        super::dispose(std::mem::take(&mut self.items));
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.items
    }
}

/// A `[]interface {}`.
impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self::typed(Self::ANY, items)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
