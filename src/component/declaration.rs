//! What a setting may hold.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use super::conform::Problems;
use crate::error::{Error, Result};
use crate::yaml::node::{Content, Node, suggest};

#[derive(Default)]
pub(super) struct Declaration {
    pub shape: Shape,
    pub description: String,
    pub default: Option<Value>,
    /// Whether it may be left without a value, which templates see as `none`.
    pub optional: bool,
    /// Whether all that it holds is masked in the output.
    pub secret: bool,
    pub choices: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub pattern: Option<Pattern>,
    pub key_pattern: Option<Pattern>,
    /// Fields of an object, of which one and no more must have a value.
    pub exactly_one_of: Vec<String>,
}

pub(super) struct Pattern {
    pub written: String,
    /// The same, anchored at both ends.
    pub whole: Regex,
}

#[derive(Default)]
pub(super) enum Shape {
    String,
    Integer,
    Number,
    Boolean,
    #[default]
    Any,
    List(Box<Declaration>),
    /// Any keys, with values of one sort.
    Map(Box<Declaration>),
    /// Known keys, each with a declaration.
    Object(Vec<(String, Declaration)>),
    /// A declaration for each of several forms.
    OneOf(Vec<Declaration>),
}

/// What tells the variants of a `oneOf` apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Scalar,
    List,
    Map,
}

const TYPES: [&str; 9] = ["string", "integer", "number", "boolean", "list", "map", "object", "oneOf", "any"];

impl Declaration {
    /// Reads the `settings` of a `component.yaml`.
    pub fn of_settings(settings: Option<&Node>) -> Result<Self> {
        Ok(Self::of_shape(Shape::Object(settings.map(|node| parse_fields(node, "")).transpose()?.unwrap_or_default())))
    }

    fn of_shape(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }

    fn parse(node: &Node, path: &str) -> Result<Self> {
        let what = format!("the declaration of `{path}`");
        node.expect_map(&what)?;
        let type_name = node.required("type", &what)?;
        let items = || match node.field("items") {
            Some(items) => Self::parse(items, &format!("{path}[]")).map(Box::new),
            None => Ok(Box::new(Self::of_shape(Shape::Any))),
        };
        let (shape, own_keys): (_, &[&str]) = match type_name.expect_text("`type`")? {
            "string" => (Shape::String, &["choices", "pattern"]),
            "integer" => (Shape::Integer, &["choices", "minimum", "maximum"]),
            "number" => (Shape::Number, &["minimum", "maximum"]),
            "boolean" => (Shape::Boolean, &[]),
            "any" => (Shape::Any, &[]),
            "list" => (Shape::List(items()?), &["items"]),
            "map" => (Shape::Map(items()?), &["items", "keyPattern"]),
            "object" => {
                (Shape::Object(parse_fields(node.required("fields", &what)?, path)?), &["fields", "exactlyOneOf"])
            }
            "oneOf" => (Shape::OneOf(parse_variants(node.required("variants", &what)?, path)?), &["variants"]),
            other => {
                let error = Error::input(format!("unknown type `{other}`")).at(type_name.at.clone());
                return Err(error.with_hint(suggest(other, TYPES)));
            }
        };
        node.expect_keys(&what, &[&["type", "description", "default", "optional", "secret"], own_keys].concat())?;

        let mut declaration = Self::of_shape(shape);
        let bound = |key| {
            let number = |bound: &Node| {
                bound.scalar().and_then(Value::as_f64).ok_or_else(|| bound.mismatch(&format!("`{key}`"), "a number"))
            };
            node.field(key).map(number).transpose()
        };
        (declaration.minimum, declaration.maximum) = (bound("minimum")?, bound("maximum")?);
        if let Some(description) = node.field("description") {
            declaration.description = description.expect_text("`description`")?.trim().to_owned();
        }
        if let Some(optional) = node.field("optional") {
            declaration.optional = optional.expect_bool("`optional`")?;
        }
        if let Some(secret) = node.field("secret") {
            declaration.secret = secret.expect_bool("`secret`")?;
        }
        declaration.pattern = Pattern::parse(node, "pattern")?;
        declaration.key_pattern = Pattern::parse(node, "keyPattern")?;
        if let Some(names) = node.field("exactlyOneOf") {
            let names = names.expect_list("`exactlyOneOf`")?.iter().map(|name| declaration.optional_field(name));
            declaration.exactly_one_of = names.collect::<Result<_>>()?;
        }
        if let Some(choices) = node.field("choices") {
            let choices = choices.expect_list("`choices`")?.iter().map(|choice| declaration.read_own(choice, path));
            declaration.choices = choices.collect::<Result<_>>()?;
        }
        if let Some(default) = node.field("default") {
            declaration.default =
                Some(declaration.read_own(default, path).map_err(|error| error.context("bad default"))?);
        }
        Ok(declaration)
    }

    /// Reads a value that is part of the declaration itself.
    fn read_own(&self, node: &Node, path: &str) -> Result<Value> {
        Problems::gather(|problems| self.read(node, path, problems))
    }

    fn optional_field(&self, name: &Node) -> Result<String> {
        let text = name.expect_text("an item of `exactlyOneOf`")?;
        if self.fields().iter().any(|(own, field)| own == text && field.optional && field.default.is_none()) {
            return Ok(text.to_owned());
        }
        let message = format!("`exactlyOneOf` names `{text}`, which is not an optional field without a default");
        Err(Error::input(message).at(name.at.clone()))
    }

    /// Whether the user must give it a value.
    pub fn is_required(&self) -> bool {
        let may_be_empty = match &self.shape {
            Shape::Object(fields) => {
                self.exactly_one_of.is_empty() && !fields.iter().any(|(_, field)| field.is_required())
            }
            _ => false,
        };
        !self.optional && self.default.is_none() && !may_be_empty
    }

    pub fn fields(&self) -> &[(String, Self)] {
        match &self.shape {
            Shape::Object(fields) => fields,
            _ => &[],
        }
    }

    /// For a `oneOf`, its variant for values of this form.
    pub fn variant(&self, form: Form) -> Option<&Self> {
        let Shape::OneOf(variants) = &self.shape else { return None };
        variants.iter().find(|variant| variant.shape.form() == Some(form))
    }
}

impl Shape {
    fn form(&self) -> Option<Form> {
        match self {
            Self::String | Self::Integer | Self::Number | Self::Boolean => Some(Form::Scalar),
            Self::List(_) => Some(Form::List),
            Self::Map(_) | Self::Object(_) => Some(Form::Map),
            Self::Any | Self::OneOf(_) => None,
        }
    }

    pub fn with_article(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Boolean => "a boolean",
            Self::List(_) => "a list",
            Self::Map(_) | Self::Object(_) => "a map",
            Self::Any | Self::OneOf(_) => "a value",
        }
    }
}

impl Form {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Array(_) => Self::List,
            Value::Object(_) => Self::Map,
            _ => Self::Scalar,
        }
    }

    pub fn of_node(node: &Node) -> Self {
        match node.content {
            Content::List(_) => Self::List,
            Content::Map(_) => Self::Map,
            Content::Scalar { .. } => Self::Scalar,
        }
    }
}

impl Pattern {
    fn parse(node: &Node, key: &str) -> Result<Option<Self>> {
        let Some(node) = node.field(key) else { return Ok(None) };
        let written = node.expect_text(&format!("`{key}`"))?.to_owned();
        let whole = Regex::new(&format!("^(?:{written})$")).map_err(|cause| {
            let cause = cause.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::input(format!("`{key}` is not a regular expression: {cause}")).at(node.at.clone())
        })?;
        Ok(Some(Self { written, whole }))
    }
}

fn parse_variants(node: &Node, path: &str) -> Result<Vec<Declaration>> {
    let variants = node.expect_list("`variants`")?.iter().map(|variant| Declaration::parse(variant, path));
    let variants: Vec<Declaration> = variants.collect::<Result<_>>()?;
    let forms: BTreeSet<Form> = variants.iter().filter_map(|variant| variant.shape.form()).collect();
    if forms.len() < variants.len().max(2) {
        let message = "the `variants` must be two or three of these: a scalar, a list, and a map or an object";
        return Err(Error::input(message).at(node.at.clone()));
    }
    Ok(variants)
}

fn parse_fields(node: &Node, path: &str) -> Result<Vec<(String, Declaration)>> {
    let entries = node.expect_map(if path.is_empty() { "`settings`" } else { "`fields`" })?.iter();
    entries.map(|(key, node)| Ok((key.clone(), Declaration::parse(node, &join(path, key))?))).collect()
}

pub(super) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
