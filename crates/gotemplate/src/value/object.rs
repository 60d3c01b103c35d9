//! Values that the host defines: Go's structs, and named types with methods.

use std::any::Any;

use super::Value;
use crate::{CallResult, Context, Function};

/// A Go struct, a pointer to one, or a named type such as `time.Month`.
pub trait Object: Any {
    /// What `typeOf` prints. A name that begins with `*` makes it a pointer.
    fn type_name(&self) -> &'static str;

    /// A struct's fields in order, as `%v` prints them.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// One field, or `None` if there is no such field. Override it where fields are read often, or ask the host.
    fn field(&self, _context: &mut Context<'_>, name: &str) -> CallResult<Option<Value>> {
        Ok(self.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value))
    }

    /// A method. Its body finds this object with [`Args::this`](crate::Args::this).
    fn method(&self, _name: &str) -> Option<Function> {
        None
    }

    /// The result of Go's `String` method, if the type has one. Printing prefers it.
    fn to_text(&self) -> Option<String> {
        None
    }

    /// For a named map, slice, string or number, the plain value that `if`, `range`, `len`, `index` and `eq` see.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// What Go's JSON encoder makes of it, as plain values.
    fn to_data(&self) -> Value {
        self.underlying().unwrap_or_else(|| Value::Map(self.fields().into_iter().collect()))
    }
}
