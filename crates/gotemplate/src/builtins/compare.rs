//! `eq` and `lt`. Integers of any type compare with each other, but not with floats.

use std::rc::Rc;

use super::scanned_bytes;
use crate::{CallError, CallResult, Kind, Value, limits};

fn integer(value: &Value) -> Option<i128> {
    match value {
        Value::Uint64(number) => Some(i128::from(*number)),
        _ => value.as_int().map(i128::from),
    }
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    }
}

fn incompatible(left: &Value, right: &Value) -> CallError {
    CallError::new(format_args!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name()))
}

/// Whether `value` equals any of the others.
pub(super) fn equals(value: &Value, others: &[Value]) -> CallResult<bool> {
    if others.is_empty() {
        return Err(CallError::new("missing argument for comparison"));
    }
    for other in others {
        let is_equal = match (value, other) {
            (Value::Object(_), _) | (_, Value::Object(_)) => is_equal(&value.plain(), &other.plain())?,
            _ => is_equal(value, other)?,
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_equal(left: &Value, right: &Value) -> CallResult<bool> {
    if let (Some(left), Some(right)) = (integer(left), integer(right)) {
        return Ok(left == right);
    }
    match (left, right) {
        (Value::Str(a), Value::Str(b)) => {
            limits::spend(a.len().min(b.len()) / 256);
            Ok(a == b)
        }
        (Value::Nil, other) | (other, Value::Nil) => Ok(is_nil(other)),
        _ if left.kind() != right.kind() => Err(incompatible(left, right)),
        _ if is_nil(left) || is_nil(right) => Ok(is_nil(left) == is_nil(right)),
        (Value::Bytes(_) | Value::List(_) | Value::Map(_), _) => {
            Err(CallError::new(format_args!("non-comparable type {}", right.type_name())))
        }
        (Value::Object(a), Value::Object(b)) if left.kind() == Kind::Pointer => Ok(Rc::ptr_eq(a, b)),
        _ => left.deep_equal(right),
    }
}

pub(super) fn is_less(left: &Value, right: &Value) -> CallResult<bool> {
    let (left, right) = (left.plain(), right.plain());
    if let (Some(left), Some(right)) = (integer(&left), integer(&right)) {
        return Ok(left < right);
    }
    let is_ordered = |value: &Value| integer(value).is_some() || matches!(value, Value::Float(_) | Value::Str(_));
    match (&left, &right) {
        (Value::Float(left), Value::Float(right)) => Ok(left < right),
        (Value::Str(left), Value::Str(right)) => Ok(scanned_bytes(left) < scanned_bytes(right)),
        _ => Err(match [&left, &right].into_iter().find(|value| !is_ordered(value)) {
            Some(value) => CallError::new(format_args!("invalid type for comparison: {}", value.type_name())),
            None => incompatible(&left, &right),
        }),
    }
}

pub(super) fn is_at_most(left: &Value, right: &Value) -> CallResult<bool> {
    Ok(is_less(left, right)? || equals(left, std::slice::from_ref(right))?)
}
