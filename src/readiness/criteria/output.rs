//! Reads outputs, which are fields of ready objects that a run returns.

use std::str::FromStr;

use serde_json::Value;

use super::reference::Reference;
use crate::error::{Error, Result};
use crate::readiness::path::FieldPath;

/// A field to read from an object once it is ready, into [`Report::outputs`](crate::Report::outputs).
///
/// ```
/// use deployer::OutputField;
///
/// let cidr = OutputField::new("cidr", "Infrastructure/main:.status.nodesCIDR")?;
/// let egress = OutputField::new("egress", "Infrastructure/main:.status.egressCIDRs")?.optional();
/// let address: OutputField = "ip=Service/web:.status.loadBalancer.ingress[0].ip".parse()?;
/// # Ok::<(), deployer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OutputField {
    name: String,
    pub(super) object: Reference,
    path: FieldPath,
    optional: bool,
}

impl OutputField {
    /// Describes the output `name`, which is read from `field`. Write the field as `KIND/NAME:.path`.
    ///
    /// A `?` after the name or after the path makes it [optional](Self::optional).
    pub fn new(name: &str, field: &str) -> Result<Self> {
        let optional = name.ends_with('?') || field.ends_with('?');
        let [name, field] = [name, field].map(|text| text.strip_suffix('?').unwrap_or(text));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
            return Err(malformed(format!("'{name}' cannot name an output: use letters, digits, '_', '-' and '.'")));
        }
        // A name may hold colons too, so the one that a path evidently follows is preferred.
        let evident = [":.", ":{", ":$", ":["].into_iter().filter_map(|start| field.find(start)).min();
        let Some(colon) = evident.or_else(|| field.find(':')) else {
            return Err(malformed(format!("output {name}: '{field}' names no field")));
        };
        let (object, path) = (&field[..colon], &field[colon + 1..]);
        Ok(Self { name: name.into(), object: object.parse()?, path: path.parse()?, optional })
    }

    /// Leaves the output out if the ready object lacks the field. Without this, the run succeeds only once the field is
    /// set.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// The output's key in the report.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is read from a Secret, and so should not be shown.
    pub fn is_secret(&self) -> bool {
        self.object.is_secret()
    }

    pub(crate) fn is_optional(&self) -> bool {
        self.optional
    }

    pub(super) fn read(&self, object: &Value) -> Option<Value> {
        self.path.get(object)
    }

    /// A complaint, if the field is required and the object lacks it.
    pub(super) fn missing(&self, object: &Value) -> Option<String> {
        (!self.optional && self.path.select(object).is_empty())
            .then(|| format!("{} is not set, which the output {} needs", self.path, self.name))
    }
}

fn malformed(message: String) -> Error {
    Error::input(message).with_hint("write NAME=KIND/NAME:.status.field, or NAME?=… for an optional output")
}

/// Reads `NAME=KIND/NAME:.path`, or `NAME?=KIND/NAME:.path` for an optional output.
impl FromStr for OutputField {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, field) =
            text.split_once('=').ok_or_else(|| malformed(format!("the output '{text}' has no name")))?;
        Self::new(name, field)
    }
}
