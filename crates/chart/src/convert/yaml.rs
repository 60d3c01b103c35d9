//! `toYaml`, `toYamlPretty` and `fromYaml`.

use deployer_core::error::{ErrorKind, Location};
use deployer_core::yaml::{self, Style, View, Writer};
use deployer_gotemplate::{CallError, CallResult, Context, Value};

/// What `toYaml` makes of a value: a document without its last line break.
pub(crate) fn to_yaml(value: &Value) -> CallResult<String> {
    write(value, Style::Helm)
}

pub(super) fn to_pretty(value: &Value) -> CallResult {
    write(&Pretty(value), Style::Pretty).map(Value::from)
}

/// A whole document, as version 3 of Go's library writes it.
pub fn to_pretty_yaml(value: &Value) -> CallResult<String> {
    Ok(yaml::write(&Pretty(value), Style::Pretty)?)
}

fn write(value: &impl View, style: Style) -> CallResult<String> {
    let mut text = yaml::write(value, style)?;
    text.pop();
    Ok(text)
}

/// The first document of `text`.
pub(super) fn read(context: &Context, text: &str) -> CallResult {
    context.charge(40 + text.len() / 2)?;
    context.reserve_items(text.len() / 2)?;
    yaml::first_document(text, "fromYaml").map(Option::unwrap_or_default).map_err(|error| {
        if error.kind() == ErrorKind::Limit {
            return CallError::limit(error.message());
        }
        let line = error.location().and_then(Location::line).map(|line| format!("line {line}: ")).unwrap_or_default();
        CallError::new(format!("error converting YAML to JSON: yaml: {line}{}", error.message()))
    })
}

/// As `toYamlPretty` sees a value, which is not through JSON: nil lists are empty, and fields are in lower case.
struct Pretty<'a>(&'a Value);

impl View for Pretty<'_> {
    fn write_to(&self, writer: &mut Writer) {
        match self.0 {
            Value::Map(map) => writer.map(map.entries().iter().map(|(key, value)| (key.to_lossy(), Pretty(value)))),
            Value::List(list) => writer.list(list.iter().map(Pretty)),
            Value::Bytes(bytes) => writer.list(bytes.iter().copied().map(Value::Uint8)),
            Value::Object(object) => match object.fields() {
                fields if fields.is_empty() => Pretty(&object.to_data()).write_to(writer),
                fields => {
                    writer.fields(fields.iter().map(|(name, value)| (name.to_lowercase(), Pretty(value))).collect())
                }
            },
            scalar => scalar.write_to(writer),
        }
    }
}
