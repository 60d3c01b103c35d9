//! Go's `text/template` language, its values, and the Sprig functions. Knows nothing of charts.
//!
//! Parse files into [`Templates`], then run them with a [`Context`]. Values are reference-counted, so a render stays
//! on one thread.

mod builtins;
mod context;
mod error;
mod eval;
pub(crate) mod fmt;
mod function;
mod intercept;
pub(crate) mod limits;
pub(crate) mod sprig;
mod syntax;
mod templates;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use context::{Context, Host, MissingKey};
pub(crate) use error::{CallError, CallResult};
pub(crate) use function::{Args, Function, Param};
pub(crate) use intercept::{Call, Interceptor, Site};
pub(crate) use templates::Templates;
pub(crate) use value::{Kind, List, Map, MapType, Object, Str, Value, bytes_of, raw_byte, text_of};
