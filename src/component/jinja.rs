//! The minijinja dialect of component templates and of expressions in stacks: strict, bounded, with a few more filters.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind as JinjaErrorKind, State, UndefinedBehavior, Value};
use serde_json::Value as Json;

use crate::error::{Error, ErrorKind};
use crate::fetch::url_escape;

/// One unit pays for an instruction, or for about 64 bytes of data.
const FUEL: u64 = 2_000_000;
const BYTES_PER_FUEL: usize = 64;
const MAX_VALUE_DEPTH: usize = 100;
/// Enough stack to drop or print the most deeply nested value that the fuel allows. Only the pages that are used take
/// memory.
const STACK_BYTES: usize = 512 << 20;

pub(crate) type JinjaResult<T> = Result<T, minijinja::Error>;

pub(crate) fn environment<'source>() -> Environment<'source> {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    env.set_fuel(Some(FUEL));
    // Makes errors say which variable was undefined.
    env.set_debug(true);
    // These would let data pass for template text, or are about HTML.
    for filter in ["safe", "escape", "e"] {
        env.remove_filter(filter);
    }
    env.remove_global("debug");
    env.add_filter("string", |state: &State, value: &Value| text_of(state, value));
    env.add_filter("tojson", |state: &State, value: &Value| Ok(to_json(state, value)?.to_string()));
    env.add_filter("toyaml", |state: &State, value: &Value| {
        let text = crate::yaml::to_string_lossless(&to_json(state, value)?);
        Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    });
    env.add_filter("b64encode", |state: &State, value: &Value| match value.as_bytes() {
        Some(bytes) if value.kind() == ValueKind::Bytes => Ok(BASE64.encode(bytes)),
        _ => text_of(state, value).map(|text| BASE64.encode(text)),
    });
    env.add_filter("b64decode", |text: &str| {
        let bytes = BASE64.decode(text.trim()).map_err(|_| invalid("b64decode: the value is not base64"))?;
        String::from_utf8(bytes).map_err(|_| invalid("b64decode: the result is not text"))
    });
    env.add_filter("sha256", |state: &State, value: &Value| {
        Ok(hex::encode(digest(&SHA256, text_of(state, value)?.as_bytes())))
    });
    env.add_filter("urlencode", |state: &State, value: &Value| Ok(url_escape(&text_of(state, value)?).to_string()));
    env.add_function("fail", |message: String| Err::<Value, _>(invalid(message)));
    env
}

/// Runs templates or expressions on a stack that they cannot overflow, whatever thread this is.
pub(crate) fn on_large_stack<T>(run: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_BYTES, run)
}

pub(crate) fn invalid(message: impl Into<String>) -> minijinja::Error {
    minijinja::Error::new(JinjaErrorKind::InvalidOperation, message.into())
}

pub(crate) fn from_json(value: &Json) -> Value {
    Value::from(Serde(value))
}

/// `value` as plain data, paid for with the fuel of `state`.
pub(crate) fn to_json(state: &State, value: &Value) -> JinjaResult<Json> {
    convert(state, value, 0)
}

/// Uses up the fuel for one step, and for `bytes` of data.
pub(crate) fn pay_for(state: &State, bytes: usize) -> JinjaResult<()> {
    state.consume_fuel(1 + (bytes / BYTES_PER_FUEL) as u64)
}

fn convert(state: &State, value: &Value, depth: usize) -> JinjaResult<Json> {
    if depth > MAX_VALUE_DEPTH {
        return Err(invalid(format!("a value contains itself, or is nested more than {MAX_VALUE_DEPTH} deep")));
    }
    pay_for(state, value.as_str().map_or(0, str::len))?;
    Ok(match value.kind() {
        ValueKind::Undefined => return Err(JinjaErrorKind::UndefinedError.into()),
        ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().unwrap_or_default().into(),
        ValueKind::Number => (serde_json::to_value(value).ok().filter(Json::is_number))
            .ok_or_else(|| invalid(format!("the number {value} cannot be stored")))?,
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| convert(state, &item, depth + 1)).collect::<JinjaResult<_>>()?
        }
        ValueKind::Map => (value.try_iter()?)
            .map(|key| Ok((text_of(state, &key)?, convert(state, &value.get_item(&key)?, depth + 1)?)))
            .collect::<JinjaResult<_>>()?,
        ValueKind::Bytes => return Err(invalid("a file that is not UTF-8 text must pass through `b64encode`")),
        other => return Err(invalid(format!("a value of type {other} is not data"))),
    })
}

fn text_of(state: &State, value: &Value) -> JinjaResult<String> {
    as_text(&to_json(state, value)?).map_err(invalid)
}

/// How a value reads inside a string, or why it cannot stand there.
pub(crate) fn as_text(value: &Json) -> Result<String, &'static str> {
    match value {
        Json::String(text) => Ok(text.clone()),
        Json::Bool(_) | Json::Number(_) => Ok(value.to_string()),
        Json::Null => Err("a value that is none cannot be part of a string; test it first, or use `or`"),
        Json::Array(_) => Err("a list cannot be part of a string; use the filter `join` or `tojson`"),
        Json::Object(_) => Err("a map cannot be part of a string; use the filter `tojson` or `toyaml`"),
    }
}

/// The failure itself, beneath the includes and calls that led to it.
pub(crate) fn innermost(error: &minijinja::Error) -> &minijinja::Error {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<minijinja::Error>());
    cause.filter(|cause| cause.line().is_some()).map_or(error, innermost)
}

/// Words `error` without its place. minijinja's own long form is never used, as it prints the values in scope.
pub(crate) fn describe(error: &minijinja::Error) -> Error {
    match (error.kind(), error.detail()) {
        (JinjaErrorKind::OutOfFuel, _) => {
            Error::new(ErrorKind::Limit, format!("the template takes more than {FUEL} steps, or makes too much data"))
        }
        (JinjaErrorKind::InvalidOperation, Some(detail)) if detail.contains("recursion limit") => {
            Error::new(ErrorKind::Limit, "macros or includes are nested too deep")
        }
        (JinjaErrorKind::InvalidOperation | JinjaErrorKind::UnknownFilter, Some(detail)) => {
            Error::new(ErrorKind::Template, detail)
        }
        (kind, Some(detail)) => Error::new(ErrorKind::Template, format!("{kind}: {detail}")),
        (kind, None) => Error::new(ErrorKind::Template, kind.to_string()),
    }
}
