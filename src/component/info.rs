//! What a component tells its users about itself.

use serde::Serialize;
use serde_json::Value;

use super::declaration::{Declaration, Shape, join};
use super::definition::Definition;

/// A component's name, version and settings.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ComponentInfo {
    /// Its name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// What it installs.
    pub description: String,
    /// Its settings in the order declared, each followed by its fields.
    pub settings: Vec<SettingInfo>,
}

/// One setting of a component, or one field of a setting.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SettingInfo {
    /// Its path, such as `replicas` or `ports[].name`.
    pub name: String,
    /// Its type, such as `integer` or `list of string`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Whether it must be given. For a field, whether it must be given when its parent is.
    pub required: bool,
    /// Its value when none is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// The only values allowed. Empty if any value of the type is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Value>,
    /// The regular expression that the whole of its value must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// Whether its value is masked in all output.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// What it is for.
    pub description: String,
}

impl ComponentInfo {
    pub(super) fn of(definition: &Definition) -> Self {
        let mut settings = Vec::new();
        list_fields(&definition.settings, "", &mut settings);
        Self {
            name: definition.name.clone(),
            version: definition.version.clone(),
            description: definition.description.trim().to_owned(),
            settings,
        }
    }
}

fn list_fields(parent: &Declaration, path: &str, settings: &mut Vec<SettingInfo>) {
    match &parent.shape {
        Shape::List(item) => list_fields(item, &format!("{path}[]"), settings),
        Shape::Map(item) => list_fields(item, &format!("{path}.*"), settings),
        Shape::OneOf(variants) => variants.iter().for_each(|variant| list_fields(variant, path, settings)),
        _ => {}
    }
    for (name, field) in parent.fields() {
        let name = join(path, name);
        settings.push(SettingInfo {
            name: name.clone(),
            type_name: type_name(&field.shape),
            required: field.is_required(),
            default: field.default.clone(),
            choices: field.choices.clone(),
            pattern: field.pattern.as_ref().map(|pattern| pattern.written.clone()),
            secret: field.secret,
            description: field.description.clone(),
        });
        list_fields(field, &name, settings);
    }
}

fn type_name(shape: &Shape) -> String {
    let collection = |name: &str, item: &Declaration| match item.shape {
        Shape::Any => name.to_owned(),
        _ => format!("{name} of {}", type_name(&item.shape)),
    };
    match shape {
        Shape::String => "string".into(),
        Shape::Integer => "integer".into(),
        Shape::Number => "number".into(),
        Shape::Boolean => "boolean".into(),
        Shape::Any => "any".into(),
        Shape::Object(_) => "object".into(),
        Shape::OneOf(variants) => Vec::from_iter(variants.iter().map(|it| type_name(&it.shape))).join(" or "),
        Shape::List(item) => collection("list", item),
        Shape::Map(item) => collection("map", item),
    }
}
