//! The fields that a run is told to leave to others.

use crate::error::{Error, Result};
use crate::readiness::FieldPath;
use crate::report::ObjectId;

/// A field that is left to others once its object exists.
#[derive(Clone, Debug)]
pub(crate) struct IgnoredField {
    text: String,
    kind: String,
    name: Option<String>,
    pub path: FieldPath,
}

impl IgnoredField {
    /// Reads `KIND:PATH` or `KIND/NAME:PATH`.
    pub fn parse(text: &str) -> Result<Self> {
        let Some((subject, path)) = text.split_once(':').filter(|(subject, _)| !subject.is_empty()) else {
            return Err(Error::input(format!("the field to ignore {text:?} is not KIND:PATH"))
                .with_hint("write it as in Deployment:spec.replicas"));
        };
        let (kind, name) = subject.split_once('/').map_or((subject, None), |(kind, name)| (kind, Some(name.into())));
        Ok(Self { text: text.into(), kind: kind.into(), name, path: path.parse()? })
    }

    pub fn applies_to(&self, id: &ObjectId) -> bool {
        self.kind.eq_ignore_ascii_case(&id.kind) && self.name.as_ref().is_none_or(|name| *name == id.name)
    }
}

impl std::fmt::Display for IgnoredField {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}
