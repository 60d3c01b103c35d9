//! Conversions to and from `serde_json`.

use base64::Engine as _;
use serde_json::{Number, Value as Json};

use super::Value;
use crate::{CallError, CallResult, limits};

impl Value {
    /// As Go reads JSON or a values file: every number is a `float64`.
    pub fn from_json(json: &Json) -> Self {
        Self::convert(json, |number| Self::Float(number.as_f64().unwrap_or_default()))
    }

    /// As Kubernetes reads an object: whole numbers are `int64`.
    pub fn from_json_with_integers(json: &Json) -> Self {
        Self::convert(json, |number| {
            number.as_i64().map_or_else(|| Self::Float(number.as_f64().unwrap_or_default()), Self::Int64)
        })
    }

    fn convert(json: &Json, number: fn(&Number) -> Self) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(value) => number(value),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                limits::with_stack(|| Self::List(items.iter().map(|item| Self::convert(item, number)).collect()))
            }
            Json::Object(fields) => limits::with_stack(|| {
                Self::Map(fields.iter().map(|(key, value)| (key.as_str(), Self::convert(value, number))).collect())
            }),
        }
    }

    /// As Go writes JSON: a whole `float64` becomes an integer, and bytes become base64.
    pub fn to_json(&self) -> CallResult<Json> {
        self.json_at(0)
    }

    fn json_at(&self, depth: usize) -> CallResult<Json> {
        Ok(match self {
            Self::Nil => Json::Null,
            Self::Bool(value) => Json::Bool(*value),
            Self::Int(number) | Self::Int64(number) => (*number).into(),
            Self::Uint8(number) => (*number).into(),
            Self::Uint64(number) => (*number).into(),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(63) => (*number as i64).into(),
            Self::Float(number) => Number::from_f64(*number)
                .ok_or_else(|| CallError::new(format!("json: unsupported value: {number}")))?
                .into(),
            Self::Complex(..) => return Err(CallError::new("json: unsupported type: complex128")),
            Self::Str(text) => text.to_lossy().into(),
            Self::Bytes(bytes) => base64::engine::general_purpose::STANDARD.encode(bytes).into(),
            Self::List(list) if list.is_nil() => Json::Null,
            Self::Map(map) if map.is_nil() => Json::Null,
            Self::List(list) => limits::descend(depth, |depth| list.iter().map(|item| item.json_at(depth)).collect())?,
            Self::Map(map) => Json::Object(limits::descend(depth, |depth| {
                map.entries().iter().map(|(key, value)| Ok((key.to_lossy().into(), value.json_at(depth)?))).collect()
            })?),
            Self::Object(object) => limits::descend(depth, |depth| object.to_data().json_at(depth))?,
        })
    }
}
