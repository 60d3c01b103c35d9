//! The functions that Go itself gives every template. `and` and `or` are the evaluator's.

mod compare;
mod escape;

use super::Param::{Any, Str as Text};
use super::{CallError, CallResult, Function, List, Str, Value, bytes_of, fmt, limits};
use compare::{equals, is_at_most, is_less};

pub(super) fn find(name: &str) -> Option<Function> {
    let function = match name {
        "not" => Function::new(&[Any], |_, args| Ok((!args.value(0).is_true()).into())),
        "eq" => Function::variadic(&[Any, Any], |_, args| Ok(equals(args.value(0), args.rest(1))?.into())),
        "ne" => Function::new(&[Any, Any], |_, args| Ok((!equals(args.value(0), args.rest(1))?).into())),
        "lt" => Function::new(&[Any, Any], |_, args| Ok(is_less(args.value(0), args.value(1))?.into())),
        "le" => Function::new(&[Any, Any], |_, args| Ok(is_at_most(args.value(0), args.value(1))?.into())),
        "gt" => Function::new(&[Any, Any], |_, args| Ok((!is_at_most(args.value(0), args.value(1))?).into())),
        "ge" => Function::new(&[Any, Any], |_, args| Ok((!is_less(args.value(0), args.value(1))?).into())),
        "len" => Function::new(&[Any], |_, args| length(args.value(0))),
        "index" => Function::variadic(&[Any, Any], |_, args| index(args.value(0), args.rest(1))),
        "slice" => Function::variadic(&[Any, Any], |_, args| slice(args.value(0), args.rest(1))),
        "print" => Function::variadic(&[Any], |_, args| Ok(fmt::sprint(args.all())?.into())),
        "println" => Function::variadic(&[Any], |_, args| Ok(fmt::sprintln(args.all())?.into())),
        "printf" => Function::variadic(&[Text, Any], |_, args| Ok(fmt::sprintf(args.str(0), args.rest(1))?.into())),
        "html" => Function::variadic(&[Any], |_, args| escape::escaped(args.all(), escape::html)),
        "js" => Function::variadic(&[Any], |_, args| escape::escaped(args.all(), escape::js)),
        "urlquery" => Function::variadic(&[Any], |_, args| escape::escaped(args.all(), escape::url_query)),
        // No value that a template can reach is a function.
        "call" => Function::variadic(&[Any, Any], |_, args| {
            Err(CallError::new(format_args!("non-function of type {}", args.value(0).type_name())))
        }),
        _ => return None,
    };
    Some(function.cheap())
}

fn scanned_bytes(text: &str) -> std::borrow::Cow<'_, [u8]> {
    limits::spend(text.len() / 256);
    let bytes = bytes_of(text);
    limits::spend(text.len() - bytes.len());
    bytes
}

fn length(value: &Value) -> CallResult {
    let length = match value.plain() {
        Value::Str(text) => scanned_bytes(&text).len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        Value::Nil => return Err(CallError::new("len of nil pointer")),
        _ => return Err(CallError::new(format_args!("len of type {}", value.type_name()))),
    };
    Ok(Value::Int(length as i64))
}

/// An index below `end`.
fn position(index: &Value, end: usize) -> CallResult<usize> {
    let Some(number) = index.plain().as_int() else {
        return Err(CallError::new(format_args!("cannot index slice/array with type {}", index.type_name())));
    };
    let position = usize::try_from(number).ok().filter(|position| *position < end);
    position.ok_or_else(|| CallError::new(format_args!("index out of range: {number}")))
}

fn index(container: &Value, keys: &[Value]) -> CallResult {
    if container.is_nil() {
        return Err(CallError::new("index of untyped nil"));
    }
    let byte = |bytes: &[u8], key| Ok(Value::Uint8(bytes[position(key, bytes.len())?]));
    keys.iter().try_fold(container.clone(), |container, key| match (container.plain(), key) {
        (Value::Map(map), Value::Str(key)) => Ok(map.get(key).unwrap_or_else(map.map_type().zero)),
        (Value::Map(_), Value::Nil) => Err(CallError::new("value is nil; should be of type string")),
        (Value::Map(_), _) => Err(CallError::new(format_args!("value has type {}; should be string", key.type_name()))),
        (Value::List(list), _) => Ok(list[position(key, list.len())?].clone()),
        (Value::Str(text), _) => byte(&scanned_bytes(&text), key),
        (Value::Bytes(bytes), _) => byte(&bytes, key),
        (Value::Nil, _) => Err(CallError::new("index of nil pointer")),
        _ => Err(CallError::new(format_args!("can't index item of type {}", container.type_name()))),
    })
}

fn slice(container: &Value, indexes: &[Value]) -> CallResult {
    let range = |length: usize| {
        let mut bounds = [0, length, length];
        for (bound, index) in bounds.iter_mut().zip(indexes) {
            *bound = position(index, length + 1)?;
        }
        match bounds.windows(2).find(|pair| pair[0] > pair[1]) {
            Some(pair) => Err(CallError::new(format_args!("invalid slice index: {} > {}", pair[0], pair[1]))),
            None => Ok(bounds[0]..bounds[1]),
        }
    };
    match container.plain() {
        _ if indexes.len() > 3 => Err(CallError::new(format_args!("too many slice indexes: {}", indexes.len()))),
        Value::Str(_) if indexes.len() == 3 => Err(CallError::new("cannot 3-index slice a string")),
        Value::Str(text) => {
            let bytes = scanned_bytes(&text);
            Ok(Str::from_bytes(&bytes[range(bytes.len())?]).into())
        }
        Value::Bytes(bytes) => Ok(Value::Bytes(bytes[range(bytes.len())?].into())),
        Value::List(list) => Ok(List::typed(list.type_name(), list[range(list.len())?].to_vec()).into()),
        _ => Err(CallError::new(format_args!("can't slice item of type {}", container.type_name()))),
    }
}
