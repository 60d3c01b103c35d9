//! Lets the preview of a stack's step count on the CRDs that the steps before it would write.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::Plan;

/// Definitions by name. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Foresight(Arc<Mutex<BTreeMap<String, Arc<Value>>>>);

impl Foresight {
    /// Starts with all that `earlier` have, and learns apart from them.
    pub fn after<'a>(earlier: impl Iterator<Item = &'a Self>) -> Self {
        Self(Arc::new(Mutex::new(earlier.flat_map(|it| it.definitions().clone()).collect())))
    }

    /// Adds the definitions that a previewed plan would write.
    pub(super) fn learn(&self, plan: &Plan) {
        let is_written = |item: &&super::Item| item.prediction.as_ref().is_some_and(|it| it.change.action.is_change());
        let written = plan.wanted().filter(|item| item.is_crd()).filter(is_written);
        self.definitions().extend(written.map(|item| (item.id.name.clone(), Arc::new(item.object.body.clone()))));
    }

    pub(super) fn definitions(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Value>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
