//! Lets the user define when one object is ready.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;

use super::reference::Reference;
use crate::error::{Error, Result};
use crate::readiness::fields::conditions;
use crate::readiness::path::{FieldPath, scalar};
use crate::readiness::status;
use crate::report::ObjectId;

/// What makes one object ready, in place of the built-in rule for its kind.
///
/// A status that describes an earlier generation still does not count, and a failure still ends the wait.
///
/// ```
/// use deployer::WaitFor;
///
/// let issued: WaitFor = "Certificate/web:condition=Issued".parse()?;
/// let running: WaitFor = "Database/main:jsonpath={.status.phase}=Running".parse()?;
/// let quorate = WaitFor::custom("Etcd/main", |etcd| etcd["status"]["members"].as_u64() >= Some(2))?;
/// # Ok::<(), deployer::Error>(())
/// ```
#[derive(Clone)]
pub struct WaitFor {
    pub(super) object: Reference,
    test: Test,
    /// As it was written. One that is a function has no text.
    pub(crate) text: Option<String>,
}

#[derive(Clone)]
enum Test {
    Condition { name: String, status: String },
    Field { path: FieldPath, value: Option<String> },
    Custom(Arc<dyn Fn(&Value) -> bool + Send + Sync>),
}

impl WaitFor {
    /// Waits until `is_ready` accepts the live object that `object` names, as `KIND/NAME` or `KIND/NAMESPACE/NAME`.
    ///
    /// It is called whenever the object changes, and must not block.
    pub fn custom(object: &str, is_ready: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { object: object.parse()?, test: Test::Custom(Arc::new(is_ready)), text: None })
    }

    /// Why the object does not meet the criterion, if it does not.
    pub(super) fn unmet(&self, id: &ObjectId, object: &Value) -> Option<String> {
        match &self.test {
            Test::Condition { name, status } => unmet_condition(object, name, status),
            Test::Field { path, value } => unmet_field(object, path, value.as_deref(), id.is("", "Secret")),
            Test::Custom(is_ready) => (!is_ready(object)).then(|| "the installer's own check has not passed".into()),
        }
    }
}

fn unmet_condition(object: &Value, name: &str, wanted: &str) -> Option<String> {
    match conditions(object).find(|condition| condition.name.eq_ignore_ascii_case(name)) {
        None => Some(format!("it has no condition {name} yet")),
        Some(found) if found.stale => Some(status::unobserved(object)),
        Some(found) if found.status.eq_ignore_ascii_case(wanted) => None,
        Some(found) => Some(found.explain(&format!("condition {} is {}", found.name, found.status))),
    }
}

fn unmet_field(object: &Value, path: &FieldPath, wanted: Option<&str>, is_secret: bool) -> Option<String> {
    let found = path.select(object);
    if found.is_empty() {
        return Some(format!("{path} is not set"));
    }
    let wanted = wanted?;
    let other = found.into_iter().map(scalar).find(|value| value.as_deref() != Some(wanted))?;
    Some(match other {
        _ if is_secret => format!("{path} has another value"),
        Some(value) => format!("{path} is {value:?}, not {wanted:?}"),
        None => format!("{path} is a list or a map, not {wanted:?}"),
    })
}

/// Reads `KIND/NAME:condition=TYPE[=STATUS]` or `KIND/NAME:jsonpath={PATH}[=VALUE]`.
impl FromStr for WaitFor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            Error::input(format!("'{text}' does not say what to wait for"))
                .with_hint("write KIND/NAME:condition=TYPE or KIND/NAME:jsonpath={.status.phase}=VALUE")
        };
        // A name may hold colons, but no equals sign.
        let (head, argument) = text.split_once('=').ok_or_else(malformed)?;
        let (object, form) = head.rsplit_once(':').ok_or_else(malformed)?;
        let test = match form {
            "condition" => match argument.split_once('=').unwrap_or((argument, "True")) {
                ("", _) | (_, "") => return Err(malformed()),
                (name, status) => Test::Condition { name: name.into(), status: status.into() },
            },
            "jsonpath" => match FieldPath::parse_prefix(argument)? {
                (path, "") => Test::Field { path, value: None },
                (path, rest) => Test::Field { path, value: Some(rest.strip_prefix('=').ok_or_else(malformed)?.into()) },
            },
            _ => return Err(malformed()),
        };
        Ok(Self { object: object.parse()?, test, text: Some(text.to_owned()) })
    }
}

impl fmt::Debug for WaitFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitFor").field("object", &self.object.to_string()).finish_non_exhaustive()
    }
}
