//! Lets the preview of a stack's step count on what the steps before it would do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{Plan, Run};
use crate::report::ObjectId;

#[derive(Clone, Debug, Default)]
pub(crate) struct Foresight {
    /// The CRDs that would be written, by name. Clones share them.
    definitions: Arc<Mutex<BTreeMap<String, Arc<Value>>>>,
    /// The objects that would be deleted before the first step.
    pub deleted: Arc<BTreeSet<ObjectId>>,
}

impl Foresight {
    /// Starts with the definitions that `earlier` have, and learns apart from them.
    pub fn after<'a>(earlier: impl Iterator<Item = &'a Self>) -> Self {
        let definitions = earlier.flat_map(|it| it.definitions().clone()).collect();
        Self { definitions: Arc::new(Mutex::new(definitions)), ..Self::default() }
    }

    /// Adds the definitions that a previewed plan would write.
    pub(super) fn learn(&self, plan: &Plan) {
        let is_written = |item: &&super::Item| item.prediction.as_ref().is_some_and(|it| it.change.action.is_change());
        let written = plan.wanted().filter(|item| item.is_crd()).filter(is_written);
        self.definitions().extend(written.map(|item| (item.id.name.clone(), Arc::new(item.object.body.clone()))));
    }

    pub(super) fn definitions(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Value>>> {
        self.definitions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Run {
    /// Whether the object is there only because this is a preview.
    pub(super) fn would_be_gone(&self, id: &ObjectId) -> bool {
        self.options.foresight.as_ref().is_some_and(|foresight| foresight.deleted.contains(id))
    }
}
