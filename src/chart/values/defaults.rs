//! Reads a chart's own `values.yaml` straight into template values.

use std::borrow::Cow;

use crate::error::{Location, Result};
use crate::gotemplate::{Map, Value};
use crate::yaml::{self, Build, Scalar};

pub(in crate::chart) fn read_defaults(bytes: &[u8], file: &str) -> Result<Map> {
    let mut merged: Option<Map> = None;
    for document in yaml::documents_as::<Read>(&yaml::decode(bytes, file)?, file)? {
        let Value::Map(values) = document.value.0 else {
            return Err(super::not_a_map().at(Location::new(file).with_line(document.line)));
        };
        match &merged {
            Some(earlier) => overlay(earlier, &values),
            None => merged = Some(values),
        }
    }
    Ok(merged.unwrap_or_default())
}

fn overlay(values: &Map, over: &Map) {
    for (key, value) in over.to_vec() {
        match (values.get(&key), value) {
            (Some(Value::Map(under)), Value::Map(over)) => overlay(&under, &over),
            (_, value) => values.insert(key, value),
        }
    }
}

struct Read(Value);

impl Build for Read {
    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(match scalar {
            Scalar::Null => Value::Nil,
            Scalar::Bool(flag) => flag.into(),
            Scalar::Int(number) => (number as f64).into(),
            Scalar::Uint(number) => (number as f64).into(),
            Scalar::Float(number) => number.into(),
            Scalar::String(text) => text.into(),
        })
    }

    fn list(items: Vec<Self>) -> Self {
        Self(Value::List(items.into_iter().map(|item| item.0).collect()))
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        Self(Value::Map(entries.map(|(key, value)| (key, value.0)).collect()))
    }
}
