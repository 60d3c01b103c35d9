//! What a setting may hold, and how a given value is read and completed by that.

use serde_json::{Map, Value};

use crate::error::{Error, Result, nearest};
use crate::yaml::node::{Content, Node, suggest};

pub(super) struct Declaration {
    pub shape: Shape,
    pub description: String,
    pub default: Option<Value>,
    /// Whether it may be left without a value, which templates see as `none`.
    pub optional: bool,
    pub choices: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
}

pub(super) enum Shape {
    String,
    Integer,
    Number,
    Boolean,
    Any,
    List(Box<Declaration>),
    /// Any keys, with values of one sort.
    Map(Box<Declaration>),
    /// Known keys, each with a declaration.
    Object(Vec<(String, Declaration)>),
}

const TYPES: [&str; 8] = ["string", "integer", "number", "boolean", "list", "map", "object", "any"];

impl Declaration {
    /// Reads the `settings` of a `component.yaml`.
    pub fn of_settings(settings: Option<&Node>) -> Result<Self> {
        Ok(Self::of_shape(Shape::Object(settings.map(|node| parse_fields(node, "")).transpose()?.unwrap_or_default())))
    }

    fn of_shape(shape: Shape) -> Self {
        let (description, choices) = Default::default();
        Self { shape, description, default: None, optional: false, choices, minimum: None, maximum: None }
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
            "string" => (Shape::String, &["choices"]),
            "integer" => (Shape::Integer, &["choices", "minimum", "maximum"]),
            "number" => (Shape::Number, &["minimum", "maximum"]),
            "boolean" => (Shape::Boolean, &[]),
            "any" => (Shape::Any, &[]),
            "list" => (Shape::List(items()?), &["items"]),
            "map" => (Shape::Map(items()?), &["items"]),
            "object" => (Shape::Object(parse_fields(node.required("fields", &what)?, path)?), &["fields"]),
            other => {
                let error = Error::input(format!("unknown type `{other}`")).at(type_name.at.clone());
                return Err(error.with_hint(suggest(other, TYPES)));
            }
        };
        node.expect_keys(&what, &[&["type", "description", "default", "optional"], own_keys].concat())?;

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
        if let Some(choices) = node.field("choices") {
            let choices = choices.expect_list("`choices`")?.iter().map(|choice| declaration.read(choice, path));
            declaration.choices = choices.collect::<Result<_>>()?;
        }
        if let Some(default) = node.field("default") {
            declaration.default = Some(declaration.read(default, path).map_err(|error| error.context("bad default"))?);
        }
        Ok(declaration)
    }

    /// Whether the user must give it a value.
    pub fn is_required(&self) -> bool {
        let may_be_empty = match &self.shape {
            Shape::Object(fields) => !fields.iter().any(|(_, field)| field.is_required()),
            _ => false,
        };
        !self.optional && self.default.is_none() && !may_be_empty
    }

    /// Checks what was given for the setting at `path`, and types its unquoted scalars as declared.
    pub fn read(&self, node: &Node, path: &str) -> Result<Value> {
        if node.is_null() {
            return Ok(Value::Null);
        }
        let what = if path.is_empty() { "the settings".to_owned() } else { format!("the setting `{path}`") };
        let written = match &node.content {
            Content::Scalar { written, .. } => written.as_deref(),
            _ => None,
        };
        let typed = |fits: fn(&Value) -> bool| node.scalar().filter(|value| fits(value)).cloned();
        let value = match &self.shape {
            Shape::Any => node.to_json(),
            Shape::String => node.expect_text(&what)?.into(),
            Shape::Boolean => node.expect_bool(&what)?.into(),
            Shape::Integer => typed(|value| value.is_i64() || value.is_u64())
                .or_else(|| written?.parse::<i64>().ok().map(Value::from))
                .ok_or_else(|| node.mismatch(&what, "an integer"))?,
            Shape::Number => typed(Value::is_number)
                .or_else(|| written?.parse().ok().and_then(serde_json::Number::from_f64).map(Value::from))
                .ok_or_else(|| node.mismatch(&what, "a number"))?,
            Shape::List(item) => {
                let nodes = node.expect_list(&what)?.iter().enumerate();
                nodes.map(|(index, node)| item.read(node, &format!("{path}[{index}]"))).collect::<Result<_>>()?
            }
            Shape::Map(item) => {
                let entries = node.expect_map(&what)?.iter();
                entries
                    .map(|(key, node)| Ok((key.clone(), item.read(node, &join(path, key))?)))
                    .collect::<Result<_>>()?
            }
            Shape::Object(fields) => {
                let mut object = Map::new();
                for (key, node) in node.expect_map(&what)? {
                    let (_, field) = (fields.iter().find(|(name, _)| name == key))
                        .ok_or_else(|| self.unknown(key, path).at(node.at.clone()))?;
                    object.insert(key.clone(), field.read(node, &join(path, key))?);
                }
                object.into()
            }
        };
        self.check_limits(&value, &what).map_err(|error| error.at(node.at.clone()))?;
        Ok(value)
    }

    fn check_limits(&self, value: &Value, what: &str) -> Result<()> {
        if !self.choices.is_empty() && !self.choices.contains(value) {
            let choices: Vec<_> = self.choices.iter().map(plain).collect();
            let error = Error::input(format!("{what} must be one of {}", choices.join(", ")));
            return Err(match nearest(&plain(value), choices.iter().map(String::as_str)) {
                Some(choice) => error.with_hint(format!("did you mean `{choice}`?")),
                None => error,
            });
        }
        match (value.as_f64(), self.minimum, self.maximum) {
            (Some(n), Some(least), _) if n < least => Err(Error::input(format!("{what} must be at least {least}"))),
            (Some(n), _, Some(most)) if n > most => Err(Error::input(format!("{what} must be at most {most}"))),
            _ => Ok(()),
        }
    }

    pub fn fields(&self) -> &[(String, Self)] {
        match &self.shape {
            Shape::Object(fields) => fields,
            _ => &[],
        }
    }

    /// The error for a `key` that this object does not declare.
    pub fn unknown(&self, key: &str, path: &str) -> Error {
        Error::input(format!("unknown setting `{}`", join(path, key)))
            .with_hint(suggest(key, self.fields().iter().map(|(name, _)| name.as_str())))
    }

    /// Fills in defaults around a value that [`Self::read`] gave, and checks that nothing required is missing.
    pub fn complete(&self, given: Option<&Value>, path: &str) -> Result<Value> {
        let value = match (given, &self.default) {
            (Some(Value::Null), _) | (None, None) if self.optional => return Ok(Value::Null),
            (None | Some(Value::Null), Some(default)) => default.clone(),
            (None | Some(Value::Null), None) => match self.shape {
                Shape::Object(_) => Map::new().into(),
                Shape::Any if given.is_some() => Value::Null,
                _ => return Err(self.missing(path)),
            },
            (Some(given), Some(default)) => overlay(default, given),
            (Some(given), None) => given.clone(),
        };
        match (&self.shape, value) {
            (Shape::List(item), Value::Array(items)) => {
                let items = items.iter().enumerate();
                items.map(|(index, value)| item.complete(Some(value), &format!("{path}[{index}]"))).collect()
            }
            (Shape::Map(item), Value::Object(map)) => (map.iter().filter(|(_, value)| !value.is_null()))
                .map(|(key, value)| Ok((key.clone(), item.complete(Some(value), &join(path, key))?)))
                .collect(),
            (Shape::Object(fields), value) => (fields.iter())
                .map(|(name, field)| Ok((name.clone(), field.complete(value.get(name), &join(path, name))?)))
                .collect(),
            (_, value) => Ok(value),
        }
    }

    fn missing(&self, path: &str) -> Error {
        Error::input(format!("the setting `{path}` is required"))
            .with_detail(&self.description)
            .with_hint(format!("give it in a settings file, or with `set {path}=…`"))
            .naming(&["set"])
    }
}

fn parse_fields(node: &Node, path: &str) -> Result<Vec<(String, Declaration)>> {
    let entries = node.expect_map(if path.is_empty() { "`settings`" } else { "`fields`" })?.iter();
    entries.map(|(key, node)| Ok((key.clone(), Declaration::parse(node, &join(path, key))?))).collect()
}

fn overlay(default: &Value, given: &Value) -> Value {
    let (Value::Object(default), Value::Object(given)) = (default, given) else { return given.clone() };
    let mut merged = default.clone();
    for (key, value) in given {
        merged.insert(key.clone(), default.get(key).map_or_else(|| value.clone(), |under| overlay(under, value)));
    }
    merged.into()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
