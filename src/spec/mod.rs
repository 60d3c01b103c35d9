//! What the user asks for.

mod options;

pub(crate) use options::{ApplyOptions, Mode, ReleaseOptions};
pub use options::{CrdPolicy, Validation};
