//! Reading into and writing from `serde_json` values.

use std::borrow::Cow;

use serde_json::Value;

use super::read::Build;
use super::scalar::Scalar;
use super::tokens::MAX_DEPTH;
use super::write::{Style, View, Writer};
use crate::error::{Error, ErrorKind, Result};

/// What Helm's `toYaml` gives, with the final newline.
pub fn to_string(value: &Value) -> String {
    Writer::unlimited(Style::Helm).document(value)
}

/// As [`to_string`], except for the few strings that would not read back the same.
pub fn to_string_lossless(value: &Value) -> String {
    Writer::unlimited(Style::Lossless).document(value)
}

/// The type of `value` in words, for messages that must not show the value itself.
pub fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// Refuses a value that has grown past what the reader would accept.
pub fn check_size(value: &Value) -> Result<()> {
    const MAX_MIB: usize = 16;
    let mut bytes = 0;
    let mut pending = vec![(value, 1)];
    while let Some((value, depth)) = pending.pop() {
        bytes += size_of::<Value>() + value.as_str().map_or(0, str::len);
        let before = pending.len();
        pending.extend(value.as_array().into_iter().flatten().map(|item| (item, depth + 1)));
        for (key, child) in value.as_object().into_iter().flatten() {
            bytes += key.len();
            pending.push((child, depth + 1));
        }
        if bytes > MAX_MIB << 20 || (depth > MAX_DEPTH && pending.len() > before) {
            let message = format!("the value nests more than {MAX_DEPTH} deep or is larger than {MAX_MIB} MiB");
            return Err(Error::new(ErrorKind::Limit, message));
        }
    }
    Ok(())
}

impl Build for Value {
    fn scalar(scalar: Scalar<'_>) -> Self {
        match scalar.through_json() {
            Scalar::Null => Self::Null,
            Scalar::Bool(flag) => flag.into(),
            Scalar::Int(number) => number.into(),
            Scalar::Uint(number) => number.into(),
            Scalar::Float(number) => number.into(),
            Scalar::String(text) => text.into(),
        }
    }

    fn list(items: Vec<Self>) -> Self {
        Self::Array(items)
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let mut map = serde_json::Map::new();
        map.extend(entries.map(|(key, value)| (key.into_owned(), value)));
        Self::Object(map)
    }
}

impl View for Value {
    fn write_to(&self, writer: &mut Writer) {
        match self {
            Self::Null => writer.scalar(Scalar::Null),
            Self::Bool(flag) => writer.scalar(Scalar::Bool(*flag)),
            Self::Number(number) => {
                let whole = number.as_i64().map(Scalar::Int).or(number.as_u64().map(Scalar::Uint));
                writer.scalar(whole.or(number.as_f64().map(Scalar::Float)).unwrap_or(Scalar::Null));
            }
            Self::String(text) => writer.scalar(Scalar::String(text)),
            Self::Array(items) => writer.list(items),
            Self::Object(map) => writer.map(map),
        }
    }
}
