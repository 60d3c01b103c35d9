//! Holds the objects of a chart's `crds/` until a revision is planned. They can be most of a run's memory.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::manifest::Object;

pub(super) struct ChartCrds {
    /// Small copies, which are enough to tell the names and the kinds.
    pub without_schemas: Vec<Object>,
    whole: Mutex<Option<Vec<Object>>>,
}

impl ChartCrds {
    pub fn new(crds: Vec<Object>) -> Self {
        let copies = crds.iter().map(|crd| Object { body: without_schemas(&crd.body), origin: crd.origin.clone() });
        Self { without_schemas: copies.collect(), whole: Mutex::new(Some(crds)) }
    }

    /// Hands the whole objects over, so that they are not held twice. Only the first caller gets them.
    pub fn take(&self) -> Option<Vec<Object>> {
        self.whole.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn without_schemas(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| *key != "openAPIV3Schema");
            kept.map(|(key, field)| (key.clone(), without_schemas(field))).collect()
        }
        Value::Array(items) => items.iter().map(without_schemas).collect(),
        scalar => scalar.clone(),
    }
}
