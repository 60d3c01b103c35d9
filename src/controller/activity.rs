//! Follows the events of a run, to tell when it can be interrupted at no cost.

use std::collections::{HashMap, HashSet};

use crate::event::{Event, StepState};
use crate::report::ObjectId;

#[derive(Default)]
pub(super) struct Activity {
    /// For each step that is under way, whether all that it does is wait for its objects.
    running: HashMap<String, bool>,
    hooks: HashSet<ObjectId>,
    pub warnings: Vec<String>,
}

impl Activity {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Step { step, state: StepState::Running, .. } => drop(self.running.insert(step.clone(), false)),
            Event::Step { step, .. } => drop(self.running.remove(step)),
            Event::Warning(warning) => self.warnings.push(warning.clone()),
            Event::InStep { step, event, .. } => {
                let only_waits = match &**event {
                    Event::Waiting { object, .. } => !self.hooks.contains(object),
                    Event::Hook(hook) => {
                        self.hooks.insert(hook.object.clone());
                        false
                    }
                    Event::Object(_) => false,
                    Event::Warning(warning) => return self.warnings.push(format!("step `{step}`: {warning}")),
                    _ => return,
                };
                self.running.get_mut(step).into_iter().for_each(|waits| *waits = only_waits);
            }
            _ => {}
        }
    }

    /// Whether every running step has written its objects and is only waiting for them. Waiting for a hook does not
    /// count, because a hook may be a migration.
    pub fn only_waits(&self) -> bool {
        !self.running.is_empty() && self.running.values().all(|waits| *waits)
    }
}
