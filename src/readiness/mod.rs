//! What "ready" and "gone" mean, and watching for them.

mod claim;
mod columns;
pub(crate) mod contract;
mod criteria;
mod diagnosis;
mod feed;
mod fields;
mod goal;
mod path;
mod status;
mod wait;

use serde_json::Value;

pub(crate) use criteria::Readiness;
pub use criteria::{OutputField, WaitFor};
pub(crate) use path::FieldPath;
pub(crate) use wait::{not_ready, wait_gone, wait_hook, wait_ready};

use crate::cluster::Resource;
use crate::report::ObjectId;

/// An object to wait for.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub resource: Resource,
    pub id: ObjectId,
    /// The object as it was last read or written. If that already shows the goal to be reached, no request is made.
    pub live: Option<Value>,
    /// Whether this run found it as it should be, and did not write it.
    pub is_unchanged: bool,
}

/// Whether `live` is a CRD that there is no need to wait for.
pub(crate) fn is_established_crd(id: &ObjectId, live: &Value) -> bool {
    id.is_crd() && status::assess(id, live) == Verdict::Done
}

/// An object that is not ready.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct NotReady {
    /// The object.
    pub object: ObjectId,
    /// What its own status says, such as `0 of 4 pods ready`.
    pub reason: String,
    /// Lines that explain the reason, taken from the object's pods, their logs, claims and events.
    pub causes: Vec<String>,
}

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

    fn reason(&self) -> &str {
        match self {
            Self::Done => "",
            Self::Pending(reason) | Self::Failed(reason) => reason,
        }
    }
}
