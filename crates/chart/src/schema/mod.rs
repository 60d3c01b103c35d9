//! `values.schema.json`.

mod compile;
mod go_rules;
mod report;
mod simple;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use serde_json::Value;

use self::compile::{Compiled, compile};
use self::report::Report;
use super::tree::Node;
use super::{Downloader, File};
use deployer_core::error::{Error, Location, Result};
use deployer_gotemplate::{self as gotemplate, Map};

const FILE: &str = "values.schema.json";
/// The validator recurses as deeply as the values nest. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// One chart's schema, and the values that must meet it.
pub(super) struct Check<'a> {
    place: String,
    schema: Bytes,
    values: Value,
    /// The keys that lead from the top chart's values to these.
    path: Vec<&'a str>,
    downloader: &'a Downloader,
}

/// The checks that need the full validator.
pub(super) fn checks<'a>(root: &Node<'a>, values: &Map) -> Result<Vec<Check<'a>>> {
    fn add<'a>(
        node: &Node<'a>,
        values: &Map,
        path: Vec<&'a str>,
        downloader: &'a Downloader,
        checks: &mut Vec<Check<'a>>,
    ) -> Result<()> {
        let own = gotemplate::Value::from(values.clone());
        let schema = node.chart.file(FILE).map(File::read).transpose()?;
        if let Some(schema) = schema.filter(|schema| !simple::is_met(schema, &own)) {
            let values = own.to_json()?;
            checks.push(Check { place: node.chart.place_of(FILE), schema, values, path: path.clone(), downloader });
        }
        for subchart in &node.subcharts {
            if let Some(gotemplate::Value::Map(values)) = values.get(subchart.name) {
                add(subchart, &values, [&path[..], &[subchart.name]].concat(), downloader, checks)?;
            }
        }
        Ok(())
    }
    let mut checks = Vec::new();
    add(root, values, Vec::new(), &root.chart.downloader, &mut checks).map(|()| checks)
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
        let Compiled { schemas, root, documents } = compile(&self.schema, &self.place, &self.values, self.downloader)?;
        let unchecked = |why| format!("{}: {why}, so what it describes is not checked", self.place);
        warnings.extend(documents.unchecked.iter().map(unchecked));
        let verdict = schemas.validate(&self.values, root);
        Ok(verdict.err().map_or_else(Vec::new, |error| Report::lines(&error, &self.path, &documents)))
    }
}

impl super::Chart {
    /// Downloads the schemas that those of this chart and its subcharts refer to, for a bundle.
    ///
    /// A schema that cannot be used adds none. It may belong to a subchart that is off, and a render reports it if not.
    pub fn referred_schemas(&self) -> Result<super::SchemaFiles> {
        let (mut pending, mut found) = (vec![self], super::SchemaFiles::new());
        while let Some(chart) = pending.pop() {
            pending.extend(&chart.subcharts);
            let Some(schema) = chart.file(FILE).map(File::read).transpose()? else { continue };
            let downloaded =
                || compile(&schema, FILE, &Value::Null, &self.downloader).map(|it| it.documents.downloaded);
            found.extend(stacker::grow(STACK_BYTES, downloaded).unwrap_or_default());
        }
        Ok(found)
    }
}
