//! `values.schema.json`.

mod simple;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::error::Error as StdError;

use boon::{Compiler, ErrorKind as Violation, InstanceToken, Schemas, UrlLoader, ValidationError};
use bytes::Bytes;
use serde_json::Value;
use url::Url;

use super::File;
use super::tree::Node;
use crate::error::{Error, Location, Result, describe_chain, nearest};
use crate::gotemplate::{self, Map};

const FILE: &str = "values.schema.json";
const BASE_URL: &str = "file:///values.schema.json";
/// The validator recurses as deeply as the values nest. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// One chart's schema, and the values that must meet it.
pub(super) struct Check<'a> {
    place: String,
    schema: Bytes,
    values: Value,
    /// The keys that lead from the top chart's values to these.
    path: Vec<&'a str>,
}

/// The checks that need the full validator.
pub(super) fn checks<'a>(root: &Node<'a>, values: &Map) -> Result<Vec<Check<'a>>> {
    fn add<'a>(node: &Node<'a>, values: &Map, path: Vec<&'a str>, checks: &mut Vec<Check<'a>>) -> Result<()> {
        let own = gotemplate::Value::from(values.clone());
        let schema = node.chart.file(FILE).map(File::read).transpose()?;
        if let Some(schema) = schema.filter(|schema| !simple::is_met(schema, &own)) {
            let values = own.to_json()?;
            checks.push(Check { place: node.chart.place_of(FILE), schema, values, path: path.clone() });
        }
        for subchart in &node.subcharts {
            if let Some(gotemplate::Value::Map(values)) = values.get(subchart.name) {
                add(subchart, &values, [&path[..], &[subchart.name]].concat(), checks)?;
            }
        }
        Ok(())
    }
    let mut checks = Vec::new();
    add(root, values, Vec::new(), &mut checks).map(|()| checks)
}

/// Validates on another thread while `work` runs on this one. A verdict that is not an error holds warnings.
pub(super) fn validate_while<T>(checks: &[Check<'_>], work: impl FnOnce() -> T) -> (Result<Vec<String>>, T) {
    if checks.is_empty() {
        return (Ok(Vec::new()), work());
    }
    std::thread::scope(|scope| {
        let validator = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || validate(checks));
        let outcome = work();
        let verdict = match validator {
            Ok(thread) => thread.join().unwrap_or_else(|_| Err(Error::input("the chart's schema cannot be applied"))),
            Err(_) => validate(checks),
        };
        (verdict, outcome)
    })
}

fn validate(checks: &[Check<'_>]) -> Result<Vec<String>> {
    let (mut warnings, mut problems, mut first_failed) = (Vec::new(), Vec::new(), None);
    for check in checks {
        let found = check.run(&mut warnings).map_err(|error| {
            error.at(Location::new(&*check.place)).with_hint("--skip-schema-validation renders without the schema")
        })?;
        if !found.is_empty() {
            first_failed.get_or_insert(&*check.place);
        }
        problems.extend(found);
    }
    let Some(place) = first_failed else { return Ok(warnings) };
    Err(Error::input("the values do not meet the chart's schema")
        .at(Location::new(place))
        .with_detail(problems.join("\n")))
}

impl Check<'_> {
    /// One line for each problem.
    fn run(&self, warnings: &mut Vec<String>) -> Result<Vec<String>> {
        let text = crate::yaml::decode(&self.schema, &self.place)?;
        let mut schema: Value = serde_json::from_str(&text).map_err(|cause| {
            let message = cause.to_string();
            Error::input(format!(
                "the schema is not valid JSON: {}",
                message.split(" at line").next().unwrap_or_default()
            ))
            .at(Location::new(&*self.place).with_line(cause.line()).with_column(cause.column()))
        })?;
        let unchecked = |url| format!("{}: {url} is not fetched, so what it describes is not checked", self.place);
        warnings.extend(drop_remote_references(&mut schema).into_iter().map(unchecked));

        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(NoLoader));
        let unusable = |cause| match cause {
            boon::CompileError::ValidationError { src, .. } => {
                Error::input("the schema is not valid").with_detail(Report::lines(&src, &[], &Value::Null).join("\n"))
            }
            other => {
                Error::input(format!("the schema cannot be used: {}", describe_chain(&other).replace("file:///", "")))
            }
        };
        compiler.add_resource(BASE_URL, schema.clone()).map_err(unusable)?;
        let index = compiler.compile(BASE_URL, &mut schemas).map_err(unusable)?;
        Ok(schemas
            .validate(&self.values, index)
            .err()
            .map_or_else(Vec::new, |error| Report::lines(&error, &self.path, &schema)))
    }
}

/// A chart reads no file outside itself and opens no connection.
struct NoLoader;

impl UrlLoader for NoLoader {
    fn load(&self, _: &str) -> Result<Value, Box<dyn StdError>> {
        Err("a schema can refer only to its own parts".into())
    }
}

/// Removes each `$ref` to a document on the network, and returns their URLs.
fn drop_remote_references(schema: &mut Value) -> BTreeSet<String> {
    fn walk(schema: &mut Value, base: &Url, visit: &mut impl FnMut(&mut serde_json::Map<String, Value>, &Url)) {
        match schema {
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, base, visit)),
            Value::Object(map) => {
                let own = map.get("$id").and_then(|id| document_at(base, id));
                let base = own.as_ref().unwrap_or(base);
                visit(map, base);
                map.values_mut().for_each(|inner| walk(inner, base, visit));
            }
            _ => {}
        }
    }
    fn document_at(base: &Url, reference: &Value) -> Option<Url> {
        let mut url = base.join(reference.as_str().filter(|text| !text.starts_with('#'))?).ok()?;
        url.set_fragment(None);
        Some(url)
    }

    let (mut own, mut dropped) = (BTreeSet::new(), BTreeSet::new());
    let Ok(base) = Url::parse(BASE_URL) else { return dropped };
    walk(schema, &base, &mut |map, base| own.extend(map.contains_key("$id").then(|| base.clone())));
    walk(schema, &base, &mut |map, base| {
        let is_remote =
            |url: &Url| url.scheme() != "file" && url.host_str() != Some("json-schema.org") && !own.contains(url);
        if let Some(url) = map.get("$ref").and_then(|reference| document_at(base, reference)).filter(is_remote) {
            map.remove("$ref");
            dropped.insert(url.into());
        }
    });
    dropped
}

/// Words the validator's findings, without quoting any value that could be a secret.
struct Report<'a> {
    prefix: &'a [&'a str],
    schema: &'a Value,
}

impl Report<'_> {
    fn lines(error: &ValidationError<'_, '_>, prefix: &[&str], schema: &Value) -> Vec<String> {
        Report { prefix, schema }.describe(error)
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
            Violation::Pattern { want, .. } => format!("must match the pattern {want}"),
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

    fn suggestion(&self, error: &ValidationError<'_, '_>, key: &str) -> String {
        let pointer = error.schema_url.split_once('#').map_or("", |(_, pointer)| pointer);
        let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
        let known = self.schema.pointer(&pointer).and_then(|schema| schema["properties"].as_object());
        let near = nearest(key, known.into_iter().flat_map(|known| known.keys().map(String::as_str)));
        near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
    }
}
