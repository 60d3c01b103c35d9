//! Reads and writes template values as YAML, with no other tree between.

use std::borrow::Cow;

use data_encoding::BASE64;
use deployer_core::yaml::{Build, Scalar, View, Writer};

use super::Value;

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
