//! Template values to and from YAML, with no other tree between.

use std::borrow::Cow;

use data_encoding::BASE64;

use crate::error::{ErrorKind, Location};
use crate::gotemplate::{CallError, CallResult, Context, Value};
use crate::yaml::{self, Build, Scalar, Style, View, Writer};

/// What `toYaml` makes of a value: a document without its last line break.
pub(in crate::chart) fn to_yaml(value: &Value) -> CallResult<String> {
    write(value, Style::Helm)
}

pub(super) fn to_pretty(value: &Value) -> CallResult {
    write(&Pretty(value), Style::Pretty).map(Value::from)
}

fn write(value: &impl View, style: Style) -> CallResult<String> {
    let mut text = yaml::write(value, style)?;
    text.pop();
    Ok(text)
}

/// The first document of `text`.
pub(super) fn read(context: &Context, text: &str) -> CallResult {
    context.charge(40 + text.len() / 2)?;
    context.reserve_items(text.len() / 2)?;
    yaml::first_document(text, "fromYaml").map(Option::unwrap_or_default).map_err(|error| {
        if error.kind() == ErrorKind::Limit {
            return CallError::limit(error.message());
        }
        let line = error.location().and_then(Location::line).map(|line| format!("line {line}: ")).unwrap_or_default();
        CallError::new(format!("error converting YAML to JSON: yaml: {line}{}", error.message()))
    })
}

/// As Helm reads values: every number is a `float64`.
impl Build for Value {
    fn scalar(scalar: Scalar<'_>) -> Self {
        match scalar {
            Scalar::Null => Self::Nil,
            Scalar::Bool(flag) => flag.into(),
            Scalar::Int(number) => (number as f64).into(),
            Scalar::Uint(number) => (number as f64).into(),
            Scalar::Float(number) => number.into(),
            Scalar::String(text) => text.into(),
        }
    }

    fn list(items: Vec<Self>) -> Self {
        items.into()
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self::Map(entries.collect())
    }
}

/// As `toYaml` sees a value, which is as its JSON.
impl View for Value {
    fn write_to(&self, writer: &mut Writer) {
        match self {
            Self::Str(text) => writer.scalar(Scalar::String(&text.to_lossy())),
            Self::Map(map) if !map.is_nil() => {
                writer.map(map.entries().iter().map(|(key, value)| (key.to_lossy(), value)));
            }
            Self::List(list) if !list.is_nil() => writer.list(list.iter()),
            Self::Nil | Self::Map(_) | Self::List(_) => writer.scalar(Scalar::Null),
            Self::Bool(flag) => writer.scalar(Scalar::Bool(*flag)),
            Self::Int(number) | Self::Int64(number) => writer.scalar(Scalar::Int(*number)),
            Self::Uint8(number) => writer.scalar(Scalar::Int((*number).into())),
            Self::Uint64(number) => writer.scalar(Scalar::Uint(*number)),
            Self::Float(number) => writer.scalar(Scalar::Float(*number)),
            // JSON has no complex numbers, and the writer refuses NaN for the same reason.
            Self::Complex(..) => writer.scalar(Scalar::Float(f64::NAN)),
            Self::Bytes(bytes) => writer.scalar(Scalar::String(&BASE64.encode(bytes))),
            Self::Object(object) => object.to_data().write_to(writer),
        }
    }
}

/// As `toYamlPretty` sees a value, which is not through JSON: nil lists are empty, and fields are in lower case.
struct Pretty<'a>(&'a Value);

impl View for Pretty<'_> {
    fn write_to(&self, writer: &mut Writer) {
        match self.0 {
            Value::Map(map) => writer.map(map.entries().iter().map(|(key, value)| (key.to_lossy(), Pretty(value)))),
            Value::List(list) => writer.list(list.iter().map(Pretty)),
            Value::Bytes(bytes) => writer.list(bytes.iter().copied().map(Value::Uint8)),
            Value::Object(object) => match object.fields() {
                fields if fields.is_empty() => Pretty(&object.to_data()).write_to(writer),
                fields => {
                    writer.fields(fields.iter().map(|(name, value)| (name.to_lowercase(), Pretty(value))).collect())
                }
            },
            scalar => scalar.write_to(writer),
        }
    }
}
