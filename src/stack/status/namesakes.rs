//! Stacks of the same name in other namespaces.
//!
//! A release's record names its stack's namespace. An older record does not, and then the statuses have to tell.

use super::{StackStatus, StepRelease};

/// A status, with the time at which its stack was first run.
pub(in crate::stack) struct Namesake {
    pub created: String,
    pub status: StackStatus,
}

/// Whether one of `stacks`, other than the one in `namespace`, has a better claim to `release`. If two stacks have both
/// deployed the release, the older stack has.
pub(in crate::stack) fn has_better_right(stacks: &[Namesake], namespace: &str, release: &StepRelease) -> bool {
    let has_deployed = |stack: &&Namesake| {
        let mut releases = stack.status.steps.iter().flat_map(|step| &step.release);
        releases.any(|theirs| theirs.is_same_as(release) && theirs.revision.is_some())
    };
    let (ours, others): (Vec<_>, Vec<_>) =
        stacks.iter().filter(has_deployed).partition(|stack| stack.status.namespace == namespace);
    others.iter().any(|other| ours.iter().all(|ours| other.created <= ours.created))
}
