//! Go's `text/template` language, its values, and the Sprig functions. Knows nothing of charts.
//!
//! Parse files into [`Templates`], then run them with a [`Context`]. Values are reference-counted, so a render stays
//! on one thread. Only parsing can be shared between threads, through a [`FileParser`].

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod builtins;
mod context;
mod error;
mod eval;
pub mod fmt;
mod function;
mod intercept;
pub mod limits;
mod parsed_file;
mod reads;
pub mod sprig;
mod syntax;
mod templates;
#[cfg(test)]
mod tests;
mod value;

pub use context::{Context, Host, MissingKey};
pub use error::{CallError, CallResult};
pub use function::{Args, Function, Param};
pub use intercept::{Call, Interceptor, Site};
pub use parsed_file::{FileParser, ParsedFile};
pub use reads::Watched;
pub use templates::Templates;
pub use value::{Kind, List, Map, MapType, Object, Str, Value, bytes_of, raw_byte, text_of};
