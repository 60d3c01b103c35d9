//! YAML as Kubernetes and Helm read and write it.
//!
//! Both use Go's YAML 1.1 library and pass the result through JSON, so `yes` is a boolean, `0644` is octal and
//! every key is a string. `docs/reference/yaml.md` has the rules.

mod dialect;
mod encoding;
mod json;
mod key_order;
pub mod node;
mod objects;
mod outline;
mod quick;
mod quoting;
mod read;
mod scalar;
mod split;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;
mod typed;
mod write;

pub use encoding::decode;
pub use json::{check_size, describe, to_string, to_string_lossless};
pub use objects::ObjectValue;
pub use outline::Outline;
pub use read::{Build, Document, documents, documents_as, documents_in_parallel, first_document};
pub use scalar::Scalar;
pub use typed::{from_value, typed};
pub use write::{Style, View, Writer, write};
