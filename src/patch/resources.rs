//! A container's resources, and the quantities in them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layer::{Changes, present};
use super::names::Key;
use crate::error::nearest;
use crate::manifest::billionths;
use crate::yaml;

/// Serializes to the JSON merge patch that makes the change.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Resources {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    limits: Option<Option<Changes<ResourceName, Quantity>>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    requests: Option<Option<Changes<ResourceName, Quantity>>>,
}

#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct ResourceName(String);

impl TryFrom<String> for ResourceName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        const STANDARD: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
        if STANDARD.contains(&name.as_str()) || name.starts_with("hugepages-") || name.contains('/') {
            return Key::try_from(name).map(|key| Self(key.0));
        }
        Err(match nearest(&name, STANDARD) {
            Some(meant) => format!("unknown resource `{name}`; did you mean `{meant}`?"),
            None => format!("unknown resource `{name}`; use {}, hugepages-SIZE or DOMAIN/NAME", STANDARD.join(", ")),
        })
    }
}

#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(super) struct Quantity(String);

impl TryFrom<Value> for Quantity {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = match &value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            other => return Err(format!("expected a quantity, found {}", yaml::describe(other))),
        };
        match billionths(&value) {
            Some(0..) => Ok(Self(text)),
            Some(_) => Err(format!("the quantity `{text}` is negative")),
            None => Err(format!("`{text}` is not a quantity; write one like 2, 500m, 256Mi or 1G")),
        }
    }
}
