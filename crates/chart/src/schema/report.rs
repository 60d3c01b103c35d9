//! Words the validator's findings, without quoting any value that could be a secret.

use boon::{ErrorKind as Violation, InstanceToken, ValidationError};
use serde_json::Value;

use super::compile::Documents;
use super::go_rules::MULTIPLE_OF;
use deployer_core::error::nearest;

pub(super) struct Report<'a> {
    prefix: &'a [&'a str],
    documents: &'a Documents,
}

impl Report<'_> {
    pub fn lines(error: &ValidationError<'_, '_>, prefix: &[&str], documents: &Documents) -> Vec<String> {
        Report { prefix, documents }.describe(error)
    }

    fn describe(&self, error: &ValidationError<'_, '_>) -> Vec<String> {
        let path = self.path(error);
        let within = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        let here = if path.is_empty() { "(top level)" } else { &path };
        let mut causes: Vec<_> = error.causes.iter().map(|cause| self.describe(cause)).collect();
        causes.sort();
        causes.dedup();
        let problem = match &error.kind {
            Violation::Group | Violation::Schema { .. } | Violation::Reference { .. } | Violation::AllOf => {
                return causes.concat();
            }
            Violation::Required { want } => {
                return want.iter().map(|key| format!("{}: is required", within(key))).collect();
            }
            Violation::AdditionalProperties { got } => {
                return got
                    .iter()
                    .map(|key| format!("{}: is not a known key{}", within(key), self.suggestion(error, key)))
                    .collect();
            }
            Violation::Pattern { want, .. } => {
                format!(
                    "must match the pattern {}",
                    self.documents.rewriter.patterns.get(*want).map_or(*want, String::as_str)
                )
            }
            Violation::Not => match self.schema_of(error).and_then(|schema| schema.get(MULTIPLE_OF)) {
                Some(factor) => format!("must be a multiple of {factor}"),
                None => error.kind.to_string(),
            },
            Violation::Format { want, .. } => format!("must be a valid {want}"),
            Violation::AnyOf | Violation::OneOf(None) => "must take one of several forms, and fits none:".into(),
            other => other.to_string(),
        };
        let causes = causes.into_iter().flatten().map(|line| format!("  {line}"));
        std::iter::once(format!("{here}: {problem}")).chain(causes).collect()
    }

    fn path(&self, error: &ValidationError<'_, '_>) -> String {
        let mut path = self.prefix.join(".");
        for token in &error.instance_location.tokens {
            match token {
                InstanceToken::Prop(key) if path.is_empty() => path.push_str(key),
                InstanceToken::Prop(key) => path = format!("{path}.{key}"),
                InstanceToken::Item(index) => path = format!("{path}[{index}]"),
            }
        }
        path
    }

    /// The part of a schema that `error` is about.
    fn schema_of(&self, error: &ValidationError<'_, '_>) -> Option<&Value> {
        let (url, pointer) = error.schema_url.split_once('#').unwrap_or((error.schema_url, ""));
        self.documents.schemas.get(url)?.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
    }

    fn suggestion(&self, error: &ValidationError<'_, '_>, key: &str) -> String {
        let known = self.schema_of(error).and_then(|schema| schema["properties"].as_object());
        let near = nearest(key, known.into_iter().flat_map(|known| known.keys().map(String::as_str)));
        near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
    }
}
