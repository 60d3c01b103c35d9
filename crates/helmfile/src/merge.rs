//! helmfile's ways to merge state values. None changes its inputs, but the result shares their parts.

use deployer_gotemplate::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    /// Between the entries of one `values` list: whatever is no map replaces, also a null.
    Entries,
    /// Between layers, such as the defaults and an environment. A null changes nothing, and a list with a null in it
    /// changes only its other items.
    Layers,
    /// For `--state-values-set`: as [`Merge::Layers`], but every list changes only the items that it has.
    Assignments,
}

impl Merge {
    pub fn maps(self, base: &Map, over: &Map) -> Map {
        if base.is_empty() {
            return over.clone();
        }
        let merged = base.shallow_copy();
        for (key, value) in over.to_vec() {
            let value = match (merged.get(&key), value) {
                (Some(Value::List(base)), Value::List(over)) if self.is_by_index(&over) => self.lists(&base, &over),
                (Some(base), value) => self.values(base, value),
                (None, value) => value,
            };
            merged.insert(key, value);
        }
        merged
    }

    fn values(self, base: Value, over: Value) -> Value {
        match (base, over) {
            (Value::Map(base), Value::Map(over)) => self.maps(&base, &over).into(),
            (base, Value::Nil) if self != Self::Entries => base,
            (_, over) => over,
        }
    }

    fn is_by_index(self, list: &[Value]) -> bool {
        self == Self::Assignments || (self == Self::Layers && list.iter().any(Value::is_nil))
    }

    fn lists(self, base: &[Value], over: &[Value]) -> Value {
        let item = |list: &[Value], index: usize| list.get(index).cloned().unwrap_or_default();
        Value::List(
            (0..base.len().max(over.len())).map(|index| self.values(item(base, index), item(over, index))).collect(),
        )
    }
}
