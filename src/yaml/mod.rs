//! YAML as Kubernetes and Helm read and write it.
//!
//! Both use Go's YAML 1.1 library and pass the result through JSON, so `yes` is a boolean, `0644` is octal and
//! every key is a string. `docs/yaml.md` has the rules.

mod dialect;
mod encoding;
mod json;
mod key_order;
pub(crate) mod node;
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

pub(crate) use encoding::decode;
pub(crate) use json::{check_size, describe, to_string, to_string_lossless};
pub(crate) use objects::ObjectValue;
pub(crate) use outline::Outline;
pub(crate) use read::{Build, Document, documents, documents_as, first_document};
pub(crate) use scalar::Scalar;
pub(crate) use typed::{from_value, typed};
pub(crate) use write::{Style, View, Writer, write};
