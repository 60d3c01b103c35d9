//! Lets the preview of a stack's step assume the changes that the earlier steps would make.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{Plan, Run};
use crate::report::ObjectId;

#[derive(Clone, Debug, Default)]
pub(crate) struct EarlierSteps {
    /// The CRDs that would be written, by name. Clones share them.
    definitions: Arc<Mutex<BTreeMap<String, Arc<Value>>>>,
    /// The objects that would be deleted before the first step.
    pub deleted: Arc<BTreeSet<ObjectId>>,
}

impl EarlierSteps {
    /// Starts with a copy of the CRDs in `earlier`. What is added later does not reach those.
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
    /// Whether a real run would have deleted the object by now.
    pub(super) fn would_be_gone(&self, id: &ObjectId) -> bool {
        self.options.earlier_steps.as_ref().is_some_and(|earlier_steps| earlier_steps.deleted.contains(id))
    }
}
