//! Notices two Kubernetes objects that have run together, because the `---` between them was forgotten.
//!
//! To YAML they are one map whose keys repeat, and the later ones win. So the first object would be dropped, and
//! pruned. Any other key may repeat, as labels often do in charts.

use std::borrow::Cow;

use serde_json::Value;

use super::read::Build;
use super::scalar::Scalar;

pub(super) const RUN_TOGETHER: &str = "two objects have run together here; put a line with `---` between them";

/// Counts the keys of one map that every object, or every list of objects, has once.
#[derive(Default)]
pub(super) struct ObjectKeys {
    kinds: usize,
    contents: usize,
}

impl ObjectKeys {
    /// Returns whether the map has now turned out to hold a second object.
    pub fn add(&mut self, key: &str) -> bool {
        self.kinds += usize::from(key == "kind");
        self.contents += usize::from(key == "metadata" || key == "items");
        self.kinds > 1 && self.contents > 1
    }
}

/// A value that is read as objects to install.
#[derive(Default)]
pub struct ObjectValue(pub Value);

impl Build for ObjectValue {
    const HOLDS_OBJECTS: bool = true;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(Value::scalar(scalar))
    }

    fn list(items: Vec<Self>) -> Self {
        Self(items.into_iter().map(|item| item.0).collect())
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Value::map(entries.map(|(key, value)| (key, value.0))))
    }
}
