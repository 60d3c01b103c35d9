//! Go's `fmt` and `strconv`.

use super::{CallError, CallResult, Value};

/// `fmt.Sprintf`
pub(crate) fn sprintf(_format: &str, _args: &[Value]) -> CallResult<String> {
    Err(CallError::new("printing is not built yet"))
}

/// `fmt.Sprint`
pub(crate) fn sprint(args: &[Value]) -> CallResult<String> {
    sprintf("%v", args)
}

/// Appends the value as `%v` prints it.
pub(crate) fn write_value(out: &mut String, value: &Value) -> CallResult<()> {
    out.push_str(&sprint(std::slice::from_ref(value))?);
    Ok(())
}

/// Appends the text as `%q` and `strconv.Quote` write it.
pub(crate) fn write_quoted(out: &mut String, text: &str) {
    out.push_str(&format!("{text:?}"));
}

/// `strconv.FormatFloat`, for the formats `e`, `f` and `g`. No precision means the fewest digits that are exact.
pub(crate) fn format_float(number: f64, _format: char, _precision: Option<usize>) -> String {
    number.to_string()
}
