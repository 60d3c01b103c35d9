//! The fields of a chart's objects that differ from one render to the next, or that are computed from a secret.

use std::collections::HashMap;

use serde_json::Value;

use super::placeholders::blur;
use crate::manifest::{Object, Rendered};
use crate::plan::fields::{Fields, Items, for_each};
use crate::report::ObjectId;
use crate::saved_plan::VARIES;

/// For each kind and name, the values of those fields with placeholders in them.
#[derive(Clone, Default)]
pub(crate) struct Volatile(HashMap<(String, String), Fields>);

impl Volatile {
    /// Compares two renders of one chart, made with different random values and at different times. Names may differ
    /// between the two, so objects and fields are paired by position.
    pub fn between(rendered: &Rendered, varied: &Rendered) -> Self {
        let mut volatile = Self::default();
        for (ours, theirs) in rendered.documents().zip(varied.documents()) {
            if ours.source != theirs.source || ours.text() == theirs.text() {
                continue;
            }
            for (ours, theirs) in ours.objects().into_iter().flatten().zip(theirs.objects().into_iter().flatten()) {
                let key = (ours.kind().to_owned(), ours.name().to_owned());
                volatile.0.entry(key).or_default().extend(differences(in_order(ours), in_order(theirs)));
            }
        }
        volatile
    }

    pub(super) fn fields_of(&self, id: &ObjectId) -> Option<&Fields> {
        self.0.get(&(id.kind.clone(), id.name.clone()))
    }

    /// The object's name, with a placeholder for any part of it that varies.
    pub(super) fn name_of<'a>(&'a self, id: &'a ObjectId) -> &'a str {
        self.fields_of(id).and_then(|fields| fields.get("metadata.name")?.as_str()).unwrap_or(&id.name)
    }
}

fn in_order(mut object: Object) -> Vec<(String, Value)> {
    let mut fields = Vec::new();
    for_each(&mut object.body, "", Items::ByName, &mut |path, value| fields.push((path.to_owned(), value.take())));
    fields
}

fn differences(ours: Vec<(String, Value)>, theirs: Vec<(String, Value)>) -> Fields {
    let by_path: HashMap<&String, &Value> = theirs.iter().map(|(path, value)| (path, value)).collect();
    let has_same_shape = ours.len() == theirs.len();
    let blurred = |(position, (path, value)): (usize, (String, Value))| {
        let other = by_path.get(&path).copied().or_else(|| has_same_shape.then(|| &theirs[position].1));
        match (&value, other) {
            _ if other == Some(&value) => None,
            (Value::String(text), Some(Value::String(other))) => Some((path, blur(text, other).into())),
            _ => Some((path, VARIES.into())),
        }
    };
    ours.into_iter().enumerate().filter_map(blurred).collect()
}
