//! Bounds how many steps run at once: in the whole run, and among the items of one `forEach`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::graph::MAX_STEPS;
use super::{Stack, Step};

/// The default is high, because a step may depend on another that it does not name in `needs`, as every pod depends on
/// the network plugin. A low limit could keep that other step from starting.
pub(super) const DEFAULT_CONCURRENCY: usize = 500;

/// The steps that one `forEach` has made.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub id: usize,
    pub concurrency: Option<usize>,
}

pub(super) struct Pace {
    turns: Semaphore,
    groups: BTreeMap<usize, Rollout>,
}

struct Rollout {
    turns: Semaphore,
    /// The first of its steps that has failed.
    failed: OnceLock<String>,
}

/// A permit for one step to run. The next step gets it when this is dropped.
pub(super) struct Turn<'a> {
    rollout: Option<&'a Rollout>,
    _permits: [Option<SemaphorePermit<'a>>; 2],
}

impl Pace {
    pub fn of(stack: &Stack) -> Self {
        let turns = |bound: usize| Semaphore::new(bound.min(MAX_STEPS));
        let rollout = |group: Group| {
            (group.id, Rollout { turns: turns(group.concurrency.unwrap_or(MAX_STEPS)), failed: OnceLock::new() })
        };
        let groups = stack.steps.iter().filter_map(|step| step.group).map(rollout).collect();
        Self { turns: turns(stack.options.concurrency.unwrap_or(DEFAULT_CONCURRENCY)), groups }
    }

    /// Steps get their turns in the order in which they ask.
    pub async fn turn(&self, step: &Step) -> Turn<'_> {
        let rollout = step.group.and_then(|group| self.groups.get(&group.id));
        // In this order, an item that waits for its group takes no turn from the other steps.
        let in_group = match rollout {
            Some(rollout) => rollout.turns.acquire().await.ok(),
            None => None,
        };
        Turn { rollout, _permits: [in_group, self.turns.acquire().await.ok()] }
    }
}

impl Turn<'_> {
    /// Another item of the step's `forEach` that has failed, so that this one must not start.
    pub fn failed_item(&self) -> Option<String> {
        self.rollout?.failed.get().cloned()
    }

    pub fn note_failure(&self, step: &Step) {
        if let Some(rollout) = self.rollout {
            rollout.failed.get_or_init(|| step.name.clone());
        }
    }
}
