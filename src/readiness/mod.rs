//! What "ready" and "gone" mean, and watching for them.

pub(crate) mod contract;
mod criteria;
mod fields;
mod path;
mod status;

pub(crate) use criteria::Readiness;
pub use criteria::{OutputField, WaitFor};
pub(crate) use path::FieldPath;

/// What one look at an object says.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Verdict {
    /// There is nothing left to wait for.
    Done,
    /// Not yet, for this reason.
    Pending(String),
    /// Waiting will not help, for this reason.
    Failed(String),
}

impl Verdict {
    fn pending(reason: impl Into<String>) -> Self {
        Self::Pending(reason.into())
    }
}
