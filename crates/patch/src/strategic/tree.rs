//! The values that a patch can be merged into.

use std::collections::BTreeMap;

use serde_json::Value;

pub type Fields<T> = BTreeMap<String, T>;

/// A tree of maps, lists and scalars. Its default is null.
pub trait Tree: Clone + Default + PartialEq + From<Vec<Self>> {
    fn is_null(&self) -> bool;
    fn as_str(&self) -> Option<&str>;
    fn as_list(&self) -> Option<&[Self]>;
    /// The entries, if it is a map.
    fn entries(&self) -> Option<impl Iterator<Item = (&String, &Self)>>;
    fn field(&self, key: &str) -> Option<&Self>;
    /// Empty unless it is a list.
    fn into_list(self) -> Vec<Self>;
    /// Empty unless it is a map.
    fn into_fields(self) -> Fields<Self>;
    fn from_fields(fields: Fields<Self>) -> Self;

    /// This scalar of a patch, as it stands once it has taken the place of another.
    fn in_place_of(&self, _former: &Self) -> Self {
        self.clone()
    }
}

impl Tree for Value {
    fn is_null(&self) -> bool {
        self.is_null()
    }

    fn as_str(&self) -> Option<&str> {
        self.as_str()
    }

    fn as_list(&self) -> Option<&[Self]> {
        self.as_array().map(Vec::as_slice)
    }

    fn entries(&self) -> Option<impl Iterator<Item = (&String, &Self)>> {
        self.as_object().map(|map| map.iter())
    }

    fn field(&self, key: &str) -> Option<&Self> {
        self.get(key)
    }

    fn into_list(self) -> Vec<Self> {
        if let Self::Array(items) = self { items } else { Vec::new() }
    }

    fn into_fields(self) -> Fields<Self> {
        if let Self::Object(map) = self { map.into_iter().collect() } else { Fields::new() }
    }

    fn from_fields(fields: Fields<Self>) -> Self {
        fields.into_iter().collect()
    }
}
