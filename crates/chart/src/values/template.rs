//! Values made by a Go template.

use super::Table;
use crate::{documents, functions};
use deployer_core::error::{Error, Location, Result};
use deployer_gotemplate::{self as gotemplate, Context, MissingKey, Templates};

pub(super) fn evaluate(name: &str, template: &str, context: &Table) -> Result<Table> {
    let mut templates = Templates::new(functions::for_values);
    templates.parse(name, template)?;
    // Whole numbers are integers here, so that a port or a size never prints as `1e+06`.
    let context = gotemplate::Value::from_json_with_integers(&super::UserValues(context.clone()).to_json());
    let output = Context::new(&templates, MissingKey::Error).execute(name, &context)?;
    let output = documents::without_missing_values(output);
    super::parse(&output, name).map_err(|error| {
        let line = error.location().and_then(Location::line).unwrap_or(1);
        Error::new(error.kind(), format!("the template's output is not valid values: {}", error.message()))
            .at(Location::new(name))
            .with_detail(documents::excerpt(&output, line, true))
    })
}
