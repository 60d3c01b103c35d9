//! Conversions between text and numbers. What cannot be converted is zero, never an error.

use super::Family;
use super::time::CalendarName;
use crate::{CallResult, Function, List, Param, Str, Value, fmt};

pub(super) const FUNCTIONS: Family = &[
    ("atoi", Function::new(&[Param::Str], |_, args| Ok(Value::Int(saturating_decimal(args.str(0)))))),
    ("int", Function::new(&[Param::Any], |_, args| Ok(Value::Int(to_int(args.value(0)))))),
    ("int64", Function::new(&[Param::Any], |_, args| Ok(Value::Int64(to_int(args.value(0)))))),
    ("float64", Function::new(&[Param::Any], |_, args| Ok(to_float(args.value(0)).into()))),
    ("toDecimal", Function::new(&[Param::Any], |_, args| from_octal(args.value(0)))),
    ("toString", Function::new(&[Param::Any], |_, args| Ok(to_text(args.value(0))?.into()))),
    ("toStrings", Function::new(&[Param::Any], |_, args| to_string_list(args.value(0)))),
];

pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Bool(flag) => i64::from(*flag),
        Value::Uint64(number) => number.cast_signed(),
        Value::Float(number) if number.abs() < 2f64.powi(63) => *number as i64,
        // What Go gives on x86-64 for a number that does not fit.
        Value::Float(_) => i64::MIN,
        Value::Str(text) => parse_int(without_zero_fraction(text)).unwrap_or(0),
        _ => value.as_int().or_else(|| value.as_object().map(CalendarName::number)).unwrap_or(0),
    }
}

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Uint64(number) => *number as f64,
        Value::Str(text) => parse_float(text).unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}

/// Bytes as the text that they hold, and anything else as `%v` prints it.
pub fn to_text(value: &Value) -> CallResult<Str> {
    Ok(match value {
        Value::Str(text) => text.clone(),
        Value::Bytes(bytes) => Str::from_bytes(bytes),
        _ => printed(value)?.into(),
    })
}

fn printed(value: &Value) -> CallResult<String> {
    let mut text = String::new();
    fmt::write_value(&mut text, value)?;
    Ok(text)
}

/// The items of anything that Go sees as a slice.
pub(super) fn to_list(value: &Value) -> Option<List> {
    match value {
        Value::List(list) => Some(list.clone()),
        Value::Bytes(bytes) => Some(List::typed("[]uint8", bytes.iter().copied().map(Value::Uint8).collect())),
        Value::Object(object) => to_list(&object.underlying()?),
        _ => None,
    }
}

/// Calls `each` with the text of every item that is not nil. A value that is no list stands for itself.
pub(super) fn for_each_text(value: &Value, mut each: impl FnMut(Str) -> CallResult<()>) -> CallResult<()> {
    let list = to_list(value);
    let items = list.as_deref().unwrap_or(std::slice::from_ref(value));
    items.iter().filter(|item| !item.is_nil()).try_for_each(|item| each(to_text(item)?))
}

fn to_string_list(value: &Value) -> CallResult {
    if value.type_name() == List::STRINGS {
        return Ok(value.clone());
    }
    Ok(List::of_strings(to_texts(value)?).into())
}

pub(super) fn to_texts(value: &Value) -> CallResult<Vec<Str>> {
    let (mut texts, mut size) = (Vec::new(), 0);
    for_each_text(value, |text| {
        size += text.len();
        texts.push(text);
        crate::limits::check_text(size)
    })?;
    Ok(texts)
}

fn from_octal(value: &Value) -> CallResult {
    Ok(Value::Int64(i64::from_str_radix(&printed(value)?, 8).unwrap_or(0)))
}

/// A decimal integer, or the nearest that fits, or zero if it is none.
pub(super) fn saturating_decimal(text: &str) -> i64 {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        PosOverflow => i64::MAX,
        NegOverflow => i64::MIN,
        _ => 0,
    })
}

/// `8.00` is the integer 8, though `8.5` and `8.` are none.
fn without_zero_fraction(text: &str) -> &str {
    let trimmed = text.trim_end_matches('.');
    let whole = trimmed.strip_suffix('0').and_then(|rest| rest.trim_end_matches('0').strip_suffix('.'));
    whole.unwrap_or(text)
}

/// Splits off the sign, lowers the case and drops underscores, which may stand only between digits.
fn normalize_number(text: &str) -> Option<(&str, String)> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (sign, digits) = (&text[..text.len() - digits.len()], digits.to_ascii_lowercase());
    let radix = if digits.starts_with("0x") { 16 } else { 10 };
    let is_well_placed = |(at, _)| {
        let (before, after) = digits.split_at(at);
        (matches!(before, "0x" | "0o" | "0b") || before.ends_with(|c: char| c.is_digit(radix)))
            && after[1..].starts_with(|c: char| c.is_digit(radix))
    };
    digits.match_indices('_').all(is_well_placed).then(|| (sign, digits.replace('_', "")))
}

/// An integer as Go's source writes one, so `010` is eight.
fn parse_int(text: &str) -> Option<i64> {
    let (sign, digits) = normalize_number(text)?;
    let (radix, digits) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?)))?;
    i64::from_str_radix(&format!("{}{digits}", if sign.is_empty() { "+" } else { sign }), radix).ok()
}

fn parse_float(text: &str) -> Option<f64> {
    let (sign, digits) = normalize_number(text)?;
    let size = match digits.as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" if sign.is_empty() => f64::NAN,
        _ if digits.starts_with(['+', '-']) => return None,
        _ => {
            digits.strip_prefix("0x").map_or_else(|| digits.parse().ok(), parse_hex_float).filter(|n| n.is_finite())?
        }
    };
    Some(if sign == "-" { -size } else { size })
}

/// The part of `0x1.8p3` after `0x`.
fn parse_hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p').filter(|(digits, _)| !matches!(*digits, "" | "."))?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut digits = whole.chars().chain(fraction.chars());
    let mantissa = digits.try_fold(0.0, |sum, digit| Some(sum * 16.0 + f64::from(digit.to_digit(16)?)))?;
    Some(mantissa * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2())
}
