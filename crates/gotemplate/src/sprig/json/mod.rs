//! JSON, as Go's `encoding/json` writes and reads it.

mod read;
mod write;

pub use read::read;
use write::{Style, write};

use super::Family;
use crate::Param::{Any, Str};
use crate::{CallResult, Function, Value};

pub(super) const FUNCTIONS: Family = &[
    ("toJson", Function::new(&[Any], |_, args| unless_failed(write(args.value(0), Style::Compact), ""))),
    ("mustToJson", Function::new(&[Any], |_, args| write(args.value(0), Style::Compact))),
    ("toPrettyJson", Function::new(&[Any], |_, args| unless_failed(write(args.value(0), Style::Pretty), ""))),
    ("mustToPrettyJson", Function::new(&[Any], |_, args| write(args.value(0), Style::Pretty))),
    ("toRawJson mustToRawJson", Function::new(&[Any], |_, args| write(args.value(0), Style::Raw))),
    ("fromJson", Function::new(&[Str], |context, args| unless_failed(read(context, args.str(0)), Value::Nil))),
    ("mustFromJson", Function::new(&[Str], |context, args| read(context, args.str(0)))),
];

/// Swallows a failure as Sprig and Helm do, unless a limit was passed.
pub fn unless_failed(result: CallResult, fallback: impl Into<Value>) -> CallResult {
    result.or_else(|error| if error.is_limit() { Err(error) } else { Ok(fallback.into()) })
}
