//! Lets a preview show a step whose inputs depend on steps that have not run yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::ensure::lock;
use super::expression::{Scope, is_unknown};
use super::render::awaiting_outputs;
use super::step::Body;
use super::{Step, StepReport};
use crate::error::{ErrorKind, Result};
use crate::event::StepState;
use crate::plan::EarlierSteps;
use crate::report::{Action, ObjectId, Report};
use crate::saved_plan::UNKNOWN;

/// What the steps of a preview pass on to later steps.
#[derive(Default)]
pub(super) struct Assumptions {
    /// The outputs of the steps that would change, as far as their previews show them.
    outputs: Mutex<BTreeMap<String, BTreeMap<String, Value>>>,
    definitions: Mutex<BTreeMap<String, EarlierSteps>>,
    /// For each context, what the removals before the first step would delete.
    deleted: Mutex<BTreeMap<Option<String>, Arc<BTreeSet<ObjectId>>>>,
}

impl Assumptions {
    /// Fills in the outputs that `step` reads and `scope` lacks. Returns the steps that they belong to.
    pub fn assume(&self, step: &Step, scope: &mut Scope) -> Vec<String> {
        let mut definitions = lock(&self.definitions);
        let inherited = EarlierSteps::after(step.needs.iter().filter_map(|need| definitions.get(&need.step)));
        definitions.insert(step.name.clone(), inherited);

        let uncertain = step.unknown_inputs(scope);
        let likely = lock(&self.outputs);
        scope.outputs.extend(uncertain.iter().filter_map(|name| Some((name.clone(), likely.get(name)?.clone()))));
        for need in step.needs.iter().filter(|need| uncertain.contains(&need.step)) {
            let Some(output) = &need.output else { continue };
            let outputs = scope.outputs.entry(need.step.clone()).or_default();
            let value = outputs.entry(output.clone()).or_insert_with(|| UNKNOWN.into());
            scope.has_unknowns |= is_unknown(value);
        }
        uncertain
    }

    /// What `step` may assume about its cluster. The step's preview adds its own CRDs to that.
    pub fn earlier_steps(&self, step: &Step, context: &Option<String>) -> Option<EarlierSteps> {
        let mut earlier_steps = lock(&self.definitions).get(&step.name).cloned()?;
        earlier_steps.deleted = lock(&self.deleted).get(context).cloned().unwrap_or_default();
        Some(earlier_steps)
    }

    pub fn note_removal(&self, context: Option<String>, removal: &Report) {
        let deleted = removal.objects.iter().filter(|change| change.action == Action::Deleted);
        Arc::make_mut(lock(&self.deleted).entry(context).or_default()).extend(deleted.map(|it| it.object.clone()));
    }

    pub fn note_outputs(&self, step: &StepReport) {
        lock(&self.outputs).extend(step.report().map(|report| (step.name.clone(), report.outputs.clone())));
    }
}

/// Marks the preview of a step as uncertain if it depends on the assumed outputs of the `uncertain` steps.
pub(super) fn qualify(
    step: &Step,
    scope: &Scope,
    uncertain: &[String],
    preview: Result<StepReport>,
) -> Result<StepReport> {
    use ErrorKind::{Conflict, Denied, Timeout, Unreachable};

    let may_lack_output = scope.has_unknowns || matches!(step.body, Body::FromOutputs(_));
    match preview {
        _ if uncertain.is_empty() => preview,
        Ok(report) if report.state == StepState::Succeeded => {
            let message = format!("{}, but {}", report.message, awaiting_outputs(uncertain));
            Ok(StepReport { state: StepState::Deferred, message, ..report })
        }
        // The placeholder may be what is wrong, as where a number is wanted.
        Err(error) if may_lack_output && !matches!(error.kind(), Conflict | Denied | Timeout | Unreachable) => {
            let cause = error.message().lines().next().unwrap_or_default();
            let message = format!("{}, and the step does not work without that: {cause}", awaiting_outputs(uncertain));
            Ok(StepReport { changed: true, ..StepReport::new(&step.name, step.kind, StepState::Deferred, message) })
        }
        _ => preview,
    }
}
