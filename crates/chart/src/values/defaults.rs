//! Reads a chart's own `values.yaml` straight into template values.

use deployer_core::error::{Location, Result};
use deployer_core::yaml;
use deployer_gotemplate::{Map, Value};

pub(crate) fn read_defaults(bytes: &[u8], file: &str) -> Result<Map> {
    let mut merged: Option<Map> = None;
    for document in yaml::documents_as::<Value>(&yaml::decode(bytes, file)?, file)? {
        let Value::Map(values) = document.value else {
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
