//! Passes values that meet a simple schema, as most charts' are, without the full validator.
//!
//! That one takes longer to compile a schema than the chart takes to render. Whatever is not passed here goes to it: a
//! schema with any other keyword, a malformed one, and values that fail.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashMap;
use regex::Regex;
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use deployer_gotemplate::Value;
use deployer_gotemplate::sprig::regex::from_go_syntax;

/// The drafts in which the keywords that are read here all mean the same.
const DRAFTS: [&str; 4] = ["schema", "draft-07/schema", "draft/2019-09/schema", "draft/2020-12/schema"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
/// The keywords of those drafts that are left to the full validator, with all that start with `$`.
#[rustfmt::skip]
const OTHER_KEYWORDS: &[&str] = &[
    "additionalItems", "allOf", "contains", "contentEncoding", "contentMediaType", "contentSchema",
    "definitions", "dependencies", "dependentRequired", "dependentSchemas", "deprecated", "else", "exclusiveMaximum",
    "exclusiveMinimum", "format", "if", "maxContains", "maxItems", "maxLength", "maxProperties", "minContains",
    "minItems", "minLength", "minProperties", "multipleOf", "not", "patternProperties", "prefixItems",
    "propertyNames", "readOnly", "then", "unevaluatedItems", "unevaluatedProperties", "uniqueItems", "writeOnly",
];

pub(super) fn is_met(schema: &[u8], values: &Value) -> bool {
    let Ok(text) = str::from_utf8(schema) else { return false };
    let mut reader = serde_json::Deserializer::from_str(text);
    let schema = reader.deserialize_any(Schema { is_root: true, ..Schema::default() });
    schema.is_ok_and(|schema| reader.end().is_ok() && schema.accepts(values))
}

/// An empty list stands for a keyword that is absent.
#[derive(Default)]
struct Schema<'a> {
    is_root: bool,
    is_false: bool,
    types: Vec<String>,
    /// Of `enum`.
    choices: Vec<Json>,
    /// Of `const`.
    constant: Option<Json>,
    pattern: Option<Regex>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    required: Vec<String>,
    properties: HashMap<&'a str, Box<Self>>,
    additional_properties: Option<Box<Self>>,
    items: Option<Box<Self>>,
    any_of: Vec<Self>,
    one_of: Vec<Self>,
}

impl Schema<'_> {
    fn accepts(&self, value: &Value) -> bool {
        !self.is_false
            && (self.types.is_empty() || self.types.iter().any(|name| is_of_type(value, name)))
            && (self.choices.is_empty() || self.choices.iter().any(|choice| is_same(value, choice)))
            && self.constant.as_ref().is_none_or(|constant| is_same(value, constant))
            && (self.any_of.is_empty() || self.any_of.iter().any(|form| form.accepts(value)))
            && (self.one_of.is_empty() || self.one_of.iter().filter(|form| form.accepts(value)).count() == 1)
            && self.accepts_content(value)
    }

    fn accepts_content(&self, value: &Value) -> bool {
        match value {
            Value::Map(map) => {
                let schema_of = |key: &str| self.properties.get(key).or(self.additional_properties.as_ref());
                self.required.iter().all(|key| map.contains_key(key))
                    && map.entries().iter().all(|(key, value)| schema_of(key).is_none_or(|own| own.accepts(value)))
            }
            Value::List(list) => self.items.as_ref().is_none_or(|items| list.iter().all(|item| items.accepts(item))),
            Value::Str(text) => self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text)),
            _ => number(value).is_none_or(|number| {
                self.minimum.is_none_or(|least| number >= least) && self.maximum.is_none_or(|most| number <= most)
            }),
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    if let Value::Float(number) = value { Some(*number) } else { value.as_int().map(|number| number as f64) }
}

/// Whether [`is_same`] can judge it. Numbers, lists and maps are left to the full validator.
fn is_comparable(constant: &Json) -> bool {
    constant.is_null() || constant.is_boolean() || constant.is_string()
}

fn is_same(value: &Value, constant: &Json) -> bool {
    match value {
        Value::Nil => constant.is_null(),
        Value::Bool(flag) => constant == flag,
        Value::Str(text) => constant == text.as_str(),
        _ => false,
    }
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match (name, value) {
        ("null", Value::Nil) | ("boolean", Value::Bool(_)) | ("string", Value::Str(_)) => true,
        ("array", Value::List(_)) | ("object", Value::Map(_)) => true,
        ("number", _) => number(value).is_some(),
        ("integer", _) => number(value).is_some_and(|number| number.fract() == 0.0),
        _ => false,
    }
}

impl<'a> Deserialize<'a> for Schema<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Schema::default())
    }
}

impl<'a> Visitor<'a> for Schema<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a schema")
    }

    fn visit_bool<E>(self, accepts: bool) -> Result<Self, E> {
        Ok(Self { is_false: !accepts, ..self })
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(keyword) = map.next_key()? {
            if !self.read(keyword, &mut map)? {
                return Err(M::Error::custom("the schema is not simple"));
            }
        }
        Ok(self)
    }
}

impl<'a> Schema<'a> {
    /// Reads the value of `keyword`, and says whether it is understood and well formed.
    fn read<M: MapAccess<'a>>(&mut self, keyword: &str, map: &mut M) -> Result<bool, M::Error> {
        let is_set = |names: &[String]| names.len() < 2 || BTreeSet::from_iter(names).len() == names.len();
        match keyword {
            "type" => {
                self.types = match map.next_value()? {
                    Json::String(name) => vec![name],
                    list => Vec::deserialize(list).unwrap_or_default(),
                };
                let is_known = self.types.iter().all(|name| TYPES.contains(&name.as_str()));
                return Ok(is_known && is_set(&self.types) && !self.types.is_empty());
            }
            "enum" => {
                self.choices = map.next_value()?;
                let texts = Vec::from_iter(self.choices.iter().map(Json::to_string));
                return Ok(self.choices.iter().all(is_comparable) && is_set(&texts) && !texts.is_empty());
            }
            "required" => {
                self.required = map.next_value()?;
                return Ok(is_set(&self.required));
            }
            "anyOf" | "oneOf" => {
                let forms = if keyword == "anyOf" { &mut self.any_of } else { &mut self.one_of };
                *forms = map.next_value()?;
                return Ok(!forms.is_empty());
            }
            "const" => return Ok(is_comparable(self.constant.insert(map.next_value()?))),
            "pattern" => {
                self.pattern = from_go_syntax(&map.next_value::<String>()?).and_then(|it| Regex::new(&it).ok());
                return Ok(self.pattern.is_some());
            }
            // It only gives a base to references, and a simple schema has none.
            "$id" if self.is_root => return Ok(is_plain_url(map.next_value()?)),
            "minimum" => self.minimum = Some(map.next_value()?),
            "maximum" => self.maximum = Some(map.next_value()?),
            "properties" => self.properties = map.next_value()?,
            "additionalProperties" => self.additional_properties = Some(map.next_value()?),
            "items" => self.items = Some(map.next_value()?),
            "title" | "description" | "$comment" => return Ok(map.next_value::<&RawValue>()?.get().starts_with('"')),
            "examples" => drop(map.next_value::<Vec<IgnoredAny>>()?),
            "$schema" => return Ok(is_known_draft(map.next_value()?)),
            _ if keyword.starts_with('$') || OTHER_KEYWORDS.contains(&keyword) => return Ok(false),
            _ => _ = map.next_value::<IgnoredAny>()?,
        }
        Ok(true)
    }
}

fn is_plain_url(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/._-".contains(&byte))
        && url::Url::parse(text).is_ok_and(|url| url.scheme() == "https" && url.as_str() == text)
}

fn is_known_draft(url: &str) -> bool {
    let path = ["http://json-schema.org/", "https://json-schema.org/"].iter().find_map(|site| url.strip_prefix(site));
    path.is_some_and(|path| DRAFTS.contains(&path.strip_suffix('#').unwrap_or(path)))
}
