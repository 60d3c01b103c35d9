//! The values of Go's literals.

use std::borrow::Cow;

use crate::{Value, bytes_of, text_of};

/// The value of a literal as it stands in the source, or `None` if it is malformed.
pub fn value(text: &str) -> Option<Value> {
    match text.as_bytes() {
        b"true" | b"false" => Some(Value::Bool(text == "true")),
        [b'"' | b'`', ..] => string(text).map(|text| Value::Str(text.into())),
        [b'\'', ..] => character(text),
        _ => number(text),
    }
}

/// A number as the type that its form suggests. One that fits only a `uint64` is that, and an error to most uses.
fn number(text: &str) -> Option<Value> {
    if let Some(parts) = text.strip_suffix('i') {
        return complex(parts);
    }
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.contains(if is_hex(digits) { ['.', 'p', 'P'] } else { ['.', 'e', 'E'] }) {
        return float(text).map(Value::Float);
    }
    let magnitude = i128::from(unsigned(digits)?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    match i64::try_from(value) {
        // Go takes the "e" of a signed hexadecimal for an exponent's.
        Ok(value) if digits != text && digits.contains(['e', 'E']) => Some(Value::Float(value as f64)),
        Ok(value) => Some(Value::Int(value)),
        Err(_) => u64::try_from(value).ok().filter(|_| digits == text).map(Value::Uint64),
    }
}

fn is_hex(digits: &str) -> bool {
    matches!(digits.as_bytes(), [b'0', b'x' | b'X', ..])
}

/// An underscore may stand only between digits, or between a base's prefix and a digit.
fn without_underscores(digits: &str) -> Option<String> {
    let radix = if is_hex(digits) { 16 } else { 10 };
    let bytes = digits.as_bytes();
    let is_digit = |index: usize| bytes.get(index).is_some_and(|byte| char::from(*byte).is_digit(radix));
    let has_prefix = matches!(bytes, [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..]);
    digits
        .match_indices('_')
        .all(|(index, _)| index > 0 && (is_digit(index - 1) || (index == 2 && has_prefix)) && is_digit(index + 1))
        .then(|| digits.replace('_', ""))
}

fn unsigned(digits: &str) -> Option<u64> {
    if digits.contains('_') {
        return unsigned(&without_underscores(digits)?);
    }
    let (radix, skipped) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'o' | b'O', ..] => (8, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', _, ..] => (8, 1),
        _ => (10, 0),
    };
    u64::from_str_radix(digits.get(skipped..).filter(|digits| !digits.starts_with('+'))?, radix).ok()
}

fn float(text: &str) -> Option<f64> {
    let digits = without_underscores(text.strip_prefix(['+', '-']).unwrap_or(text))?;
    let magnitude = if is_hex(&digits) { hex_float(&digits[2..])? } else { digits.parse().ok()? };
    magnitude.is_finite().then_some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()? as f64;
    let exponent = exponent.parse::<i32>().ok()?.saturating_sub(i32::try_from(fraction.len() * 4).ok()?);
    // In two halves, as one power may be out of range when the product is not.
    Some(mantissa * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

fn complex(parts: &str) -> Option<Value> {
    if let Some(imaginary) = float(parts) {
        return Some(Value::Complex(0.0, imaginary));
    }
    let mut splits = parts.match_indices(['+', '-']).take(3).map(|(index, _)| parts.split_at(index));
    splits.find_map(|(real, imaginary)| Some(Value::Complex(float(real)?, float(imaginary)?)))
}

enum Unit {
    Character(char),
    Byte(u8),
}

/// Takes one character or escape off the front of `rest`.
fn unit(rest: &mut &str, quote: char) -> Option<Unit> {
    let mut characters = rest.chars();
    let first = characters.next()?;
    if first != '\\' {
        *rest = characters.as_str();
        return Some(Unit::Character(first));
    }
    let escaped = characters.as_str();
    let escape = characters.next()?;
    *rest = if escape.is_digit(8) { escaped } else { characters.as_str() };
    let mut code = |length: usize, radix: u32| {
        let (digits, after) = rest.split_at_checked(length)?;
        *rest = after;
        digits.chars().try_fold(0u32, |code, digit| Some(code * radix + digit.to_digit(radix)?))
    };
    Some(Unit::Character(match escape {
        'x' => return u8::try_from(code(2, 16)?).ok().map(Unit::Byte),
        '0'..='7' => return u8::try_from(code(3, 8)?).ok().map(Unit::Byte),
        'u' => char::from_u32(code(4, 16)?)?,
        'U' => char::from_u32(code(8, 16)?)?,
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        _ if escape == '\\' || escape == quote => escape,
        _ => return None,
    }))
}

/// The value of a string, given with its quotes.
pub(super) fn string(text: &str) -> Option<Cow<'_, str>> {
    let mut rest = text.get(1..text.len().checked_sub(1)?)?;
    if text.starts_with('`') {
        return Some(rest.replace('\r', "").into());
    }
    if !rest.contains('\\') {
        return Some(rest.into());
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(backslash) = rest.find('\\') {
        bytes.extend_from_slice(&bytes_of(&rest[..backslash]));
        rest = &rest[backslash..];
        match unit(&mut rest, '"')? {
            Unit::Character(character) => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Unit::Byte(byte) => bytes.push(byte),
        }
    }
    bytes.extend_from_slice(&bytes_of(rest));
    Some(text_of(&bytes).into_owned().into())
}

/// The code of a character, given with its quotes.
fn character(text: &str) -> Option<Value> {
    let mut rest = text.get(1..text.len().checked_sub(1)?)?;
    let code = match unit(&mut rest, '\'')? {
        Unit::Character(character) => u32::from(character),
        Unit::Byte(byte) => u32::from(byte),
    };
    rest.is_empty().then_some(Value::Int(code.into()))
}
