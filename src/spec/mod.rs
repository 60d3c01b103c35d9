//! What the user asks for, as types.
//!
//! An option is one entry in [`options`]. The method of each builder, the key of a stack's step and that key's part
//! of the JSON Schema all come from the entry.

mod context;
mod ignored_field;
mod options;
mod read;
mod resolved;
pub(crate) mod schema;
mod step;

pub use context::Context;
pub(crate) use deployer_core::declare;
pub(crate) use ignored_field::IgnoredField;
pub(crate) use options::Options;
pub use options::{CrdPolicy, Validation};
pub(crate) use read::{Located, Text, TextMap, Tree, duration, one_or_many, read, read_known_keys};
pub(crate) use resolved::{Mode, ResolvedOptions as ApplyOptions, ResolvedOptions as ReleaseOptions};
pub(crate) use step::{CommandLine, EnvironmentSpec, PathOrMap, StackSpec, StepSpec, ValuesSource};
