//! Go's `fmt` and `strconv`.

mod float;
mod printer;
mod printf;
mod quote;
mod scalar;

pub use float::format_float;
pub use printf::sprintf;
pub use quote::{is_printable, write_quoted};

use super::{CallResult, Kind, Value};
use printer::Printer;

/// The flags, width and precision of one verb.
#[derive(Clone, Copy, Default, PartialEq)]
struct Spec {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%+v`
    field_names: bool,
    /// `%#v`
    go_syntax: bool,
    width: Option<usize>,
    precision: Option<usize>,
}

/// Appends the value as `%v` prints it.
pub fn write_value(out: &mut String, value: &Value) -> CallResult<()> {
    Printer { out, spec: Spec::default() }.argument(value, 'v')
}

/// Appends the value as an action prints it: like `%v`, but following a pointer.
pub(super) fn write_action(out: &mut String, value: &Value) -> CallResult<()> {
    Printer { out, spec: Spec::default() }.value(value, 'v', 1)
}

/// `fmt.Sprint`: a space goes between two arguments if neither is a string.
pub fn sprint(args: &[Value]) -> CallResult<String> {
    let mut out = String::with_capacity(64);
    let mut follows_string = true;
    for value in args {
        let is_string = value.kind() == Kind::String;
        if !is_string && !follows_string {
            out.push(' ');
        }
        write_value(&mut out, value)?;
        follows_string = is_string;
    }
    Ok(out)
}

/// `fmt.Sprintln`
pub(super) fn sprintln(args: &[Value]) -> CallResult<String> {
    let mut out = String::new();
    for value in args {
        write_value(&mut out, value)?;
        out.push(' ');
    }
    out.pop();
    out.push('\n');
    Ok(out)
}
