//! How a user names one object of the input.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, nearest};
use crate::report::ObjectId;

/// `KIND/NAME` or `KIND/NAMESPACE/NAME`, where the kind may be followed by its group.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    kind: String,
    namespace: Option<String>,
    name: String,
}

/// Whether `kind`, as `Kind` or `Kind.group` in any case, is that of `id`.
pub(super) fn is_kind(kind: &str, id: &ObjectId) -> bool {
    match kind.split_once('.') {
        Some((kind, group)) => kind.eq_ignore_ascii_case(&id.kind) && group.eq_ignore_ascii_case(&id.group),
        None => kind.eq_ignore_ascii_case(&id.kind),
    }
}

impl Reference {
    pub fn matches(&self, id: &ObjectId) -> bool {
        self.name == id.name && is_kind(&self.kind, id) && (self.namespace.is_none() || self.namespace == id.namespace)
    }

    pub fn is_secret(&self) -> bool {
        is_kind(&self.kind, &ObjectId::new("", "Secret", None, ""))
    }

    /// Checks that this names exactly one of `ids`.
    pub fn check(&self, ids: &[ObjectId]) -> Result<()> {
        let mut matching = ids.iter().filter(|id| self.matches(id));
        match (matching.next(), matching.next()) {
            (Some(_), None) => Ok(()),
            (Some(first), Some(second)) => Err(Error::input(format!("{self} could be {first} or {second}"))
                .with_hint("name it as KIND/NAMESPACE/NAME or KIND.GROUP/NAME")),
            (None, _) => {
                let error = Error::input(format!("{self} is not among the objects to apply"));
                Err(match self.suggestion(ids) {
                    Some(suggestion) => error.with_hint(format!("did you mean {suggestion}?")),
                    None => error,
                })
            }
        }
    }

    fn suggestion(&self, ids: &[ObjectId]) -> Option<String> {
        let spell = |id: &ObjectId| match self.namespace {
            Some(_) => id.to_string(),
            None => format!("{}/{}", id.kind, id.name),
        };
        let spelled: Vec<_> = ids.iter().map(spell).collect();
        let close = nearest(&self.to_string(), spelled.iter().map(String::as_str)).map(str::to_owned);
        close.or_else(|| ids.iter().find(|id| id.name == self.name).map(spell))
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('/').collect();
        match parts[..] {
            [kind, ref namespace @ .., name] if namespace.len() <= 1 && !parts.contains(&"") => {
                Ok(Self { kind: kind.into(), namespace: namespace.first().map(|&it| it.into()), name: name.into() })
            }
            _ => Err(Error::input(format!("'{text}' is neither KIND/NAME nor KIND/NAMESPACE/NAME"))),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
            None => write!(f, "{}/{}", self.kind, self.name),
        }
    }
}
