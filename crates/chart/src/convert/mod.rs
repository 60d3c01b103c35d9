//! Helm's own functions for YAML, TOML and JSON.
//!
//! None of the readers fails. A map comes back with the complaint under the key `Error`, and a list with the
//! complaint as its only item.

mod toml_read;
mod toml_write;
mod yaml;

pub use self::yaml::to_pretty_yaml;
pub(super) use self::yaml::to_yaml;
use deployer_gotemplate::Param::{Any, Str};
use deployer_gotemplate::sprig::json::{self, unless_failed};
use deployer_gotemplate::{CallError, CallResult, Function, Kind, List, Map, MapType, Value};

/// The function of this name. Helm's `toJson` and `mustToJson` are no different from Sprig's, but its `fromJson` is.
pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "toYaml" => Function::new(&[Any], |_, args| unless_failed(to_yaml(args.value(0)).map(Value::from), "")),
        "mustToYaml" => Function::new(&[Any], |_, args| to_yaml(args.value(0)).map(Value::from)),
        "toYamlPretty" => Function::new(&[Any], |_, args| unless_failed(yaml::to_pretty(args.value(0)), "")),
        "fromYaml" => Function::new(&[Str], |context, args| as_map(yaml::read(context, args.str(0)), &YAML)),
        "fromYamlArray" => Function::new(&[Str], |context, args| as_list(yaml::read(context, args.str(0)), &YAML)),
        "fromJson" => Function::new(&[Str], |context, args| as_map(json::read(context, args.str(0)), &JSON)),
        "fromJsonArray" => Function::new(&[Str], |context, args| as_list(json::read(context, args.str(0)), &JSON)),
        "fromToml" => Function::new(&[Str], |context, args| toml_read::read(context, args.str(0)).or_else(error_map)),
        "toToml" => Function::new(&[Any], |_, args| to_toml_or_complaint(args.value(0))),
        "mustToToml" => Function::new(&[Any], |_, args| toml_write::write(args.value(0))),
        _ => return None,
    })
}

/// How a reader treats a document of the wrong type.
struct Format {
    complaint_prefix: &'static str,
    /// Whether null gives a nil map or list, which is written as `null` again, and not an empty one.
    keeps_null: bool,
}

const JSON: Format = Format { complaint_prefix: "", keeps_null: true };
const YAML: Format = Format { complaint_prefix: "error unmarshaling JSON: while decoding JSON: ", keeps_null: false };

impl Format {
    fn mismatch(&self, found: &Value, wanted: &str) -> CallError {
        let found = match found.kind() {
            Kind::Map => "object",
            Kind::Slice => "array",
            Kind::Float64 => "number",
            other => other.name(),
        };
        CallError::new(format!(
            "{}json: cannot unmarshal {found} into Go value of type {wanted}",
            self.complaint_prefix
        ))
    }
}

fn as_map(document: CallResult, format: &Format) -> CallResult {
    match document {
        Ok(map @ Value::Map(_)) => Ok(map),
        Ok(Value::Nil) => Ok(if format.keeps_null { Map::nil() } else { Map::new() }.into()),
        Ok(other) => error_map(format.mismatch(&other, MapType::ANY.name)),
        Err(error) => error_map(error),
    }
}

fn as_list(document: CallResult, format: &Format) -> CallResult {
    let error = match document {
        Ok(list @ Value::List(_)) => return Ok(list),
        Ok(Value::Nil) if format.keeps_null => return Ok(List::nil(List::ANY).into()),
        Ok(Value::Nil) => return Ok(Vec::new().into()),
        Ok(other) => format.mismatch(&other, List::ANY),
        Err(error) => error,
    };
    Ok(vec![complaint(error)?].into())
}

fn error_map(error: CallError) -> CallResult {
    Ok(Map::from_iter([("Error", complaint(error)?)]).into())
}

/// The error as text for the template, unless it is one that must stop the render.
fn complaint(error: CallError) -> CallResult {
    if error.is_limit() { Err(error) } else { Ok(error.message().into()) }
}

/// Helm turns every failure into text, except that for nil.
fn to_toml_or_complaint(value: &Value) -> CallResult {
    toml_write::write(value).or_else(|error| if value.is_nil() { Err(error) } else { complaint(error) })
}
