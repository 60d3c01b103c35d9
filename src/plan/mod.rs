//! Decides what has to change in a cluster, and why. Nothing here can write.
//!
//! [`Run::read`] fills a [`Plan`] with the live objects, and [`Run::decide`] gives each object its [`Decision`]. Then
//! either [`Run::preview`] reports the plan, or the executor applies it.

mod autoscalers;
mod claims;
mod clash;
mod compare;
mod data;
mod data_kinds;
mod data_owners;
mod decide;
mod deletions;
mod derived;
mod desired;
mod diff;
mod drift;
mod earlier_steps;
mod fields;
pub(crate) mod finished_jobs;
mod handover;
mod immutable;
mod item;
mod journal;
mod lists;
mod live;
mod managed;
mod merge;
mod namespaces;
mod normalise;
mod preview;
mod resolve;
mod retained;
mod review;
mod run;
mod strings;
mod submit;
mod successors;
#[cfg(test)]
mod tests;
mod update;
pub(crate) mod waves;

pub(crate) use compare::contains;
pub(crate) use decide::Decision;
pub use drift::{Drift, DriftedField};
pub(crate) use earlier_steps::EarlierSteps;
pub(crate) use fields::changed_fields;
pub(crate) use item::Item;
pub(crate) use merge::as_if_applied;
pub(crate) use review::{Background, Volatile, fits_text, not_as_planned, other_cluster};
pub(crate) use run::Run;
pub(crate) use strings::check_strings;

use crate::report::ObjectId;
use crate::spec::{ApplyOptions, Validation};

/// Everything that an install, an upgrade, a rollback or a removal does to objects. The fields are in the order of
/// execution.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    /// The run's own namespace, if it has to be created before anything else can be.
    pub namespace: Option<Item>,
    /// From a chart's `crds/`.
    pub crds: Vec<Item>,
    pub before: HookBatch,
    /// The objects of the input.
    pub items: Vec<Item>,
    /// The objects that are no longer wanted. Each is deleted or kept.
    pub dropped: Vec<Item>,
    /// Those of `dropped` that are kept for the sake of data, and that a later removal has to find.
    pub kept_data: Vec<ObjectId>,
    /// The objects of hooks that an unfinished revision did not get to delete.
    pub stray_hooks: Vec<Item>,
    pub after: HookBatch,
    pub background: Background,
}

/// The hooks of one event, in the order in which they run.
#[derive(Clone, Default)]
pub(crate) struct HookBatch {
    pub event: &'static str,
    pub items: Vec<Item>,
    /// For each item, the position of its hook in the release's record.
    pub positions: Vec<usize>,
}

impl Plan {
    pub fn hooks(&self) -> impl Iterator<Item = &Item> {
        self.before.items.iter().chain(&self.after.items)
    }

    /// The objects that may be written, apart from the namespace.
    pub fn wanted(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().chain(&self.crds).chain(self.hooks())
    }
}
