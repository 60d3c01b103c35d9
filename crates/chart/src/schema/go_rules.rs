//! Makes the validator judge as Helm's does, which is written in Go.
//!
//! It takes formats from us, but has its own idea of patterns and of `multipleOf`. So those are rewritten in the
//! schema, into forms that it reads as Go reads the originals.

use std::collections::BTreeMap;
use std::error::Error as StdError;

use boon::{Compiler, Format};
use num_bigint::BigInt;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Number, Value, json};

use deployer_gotemplate::sprig::{regex, url};

/// Stands in for the format `regex`, which cannot be replaced.
const GO_REGEX: &str = "regular expression";
/// The key under which a rewritten `multipleOf` keeps its number, for the error.
pub(super) const MULTIPLE_OF: &str = "x-multipleOf";
/// What Go allows in a URL's fragment and the validator does not.
const NOT_IN_FRAGMENT: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) fn register_formats(compiler: &mut Compiler) {
    let formats = [
        Format { name: "uri", func: |value| check(value, is_absolute_url) },
        Format { name: "iri", func: |value| check(value, is_absolute_url) },
        Format { name: "uri-reference", func: |value| check(value, is_url_reference) },
        Format { name: "iri-reference", func: |value| check(value, is_url_reference) },
        Format { name: "uri-template", func: |value| check(value, is_url_template) },
        Format { name: GO_REGEX, func: |value| check(value, |text| regex::from_go_syntax(text).is_some()) },
        // Helm does not know these two.
        Format { name: "idn-hostname", func: |_| Ok(()) },
        Format { name: "idn-email", func: |_| Ok(()) },
    ];
    formats.into_iter().for_each(|format| compiler.register_format(format));
}

fn check(value: &Value, is_valid: fn(&str) -> bool) -> Result<(), Box<dyn StdError>> {
    if value.as_str().is_none_or(is_valid) { Ok(()) } else { Err("it does not have the format".into()) }
}

fn is_absolute_url(text: &str) -> bool {
    url_scheme(text).is_some_and(|scheme| !scheme.is_empty())
}

fn is_url_reference(text: &str) -> bool {
    !text.contains('\\') && url_scheme(text).is_some()
}

/// In each segment of its path, braces come in pairs and do not nest.
fn is_url_template(text: &str) -> bool {
    let is_paired = |segment: &str| segment.matches(['{', '}']).collect::<String>().replace("{}", "").is_empty();
    url_scheme(text).is_some() && text.split(['?', '#']).take(1).flat_map(|path| path.split('/')).all(is_paired)
}

/// `None` if it is no URL. Go's parser lets several hosts with ports pass, and Helm's validator does not.
fn url_scheme(text: &str) -> Option<String> {
    let (scheme, host) = url::scheme_and_host(text)?;
    (host.starts_with('[') || host.matches(':').count() < 2).then_some(scheme)
}

/// Rewrites schemas for one set of values.
#[derive(Default)]
pub(super) struct Rewriter {
    /// Each number in the values, once.
    numbers: Vec<Number>,
    /// For each rewritten pattern, what the chart's author wrote.
    pub patterns: BTreeMap<String, String>,
}

impl Rewriter {
    pub fn for_values(values: &Value) -> Self {
        let (mut pending, mut numbers) = (vec![values], BTreeMap::new());
        while let Some(value) = pending.pop() {
            match value {
                Value::Number(number) => drop(numbers.insert(decimal(number), number.clone())),
                Value::Array(items) => pending.extend(items),
                Value::Object(map) => pending.extend(map.values()),
                _ => {}
            }
        }
        Self { numbers: numbers.into_values().collect(), ..Self::default() }
    }

    pub fn rewrite(&mut self, schema: &mut Value) {
        match schema {
            Value::Array(schemas) => schemas.iter_mut().for_each(|schema| self.rewrite(schema)),
            Value::Object(schema) => {
                schema.iter_mut().for_each(|(keyword, value)| self.rewrite_keyword(keyword, value));
                self.rewrite_multiple_of(schema);
            }
            _ => {}
        }
    }

    fn rewrite_keyword(&mut self, keyword: &str, value: &mut Value) {
        match (keyword, value) {
            ("const" | "enum" | "default" | "examples", _) => {}
            ("pattern", Value::String(pattern)) => *pattern = self.pattern(pattern),
            ("format", Value::String(format)) if format == "regex" => *format = GO_REGEX.into(),
            ("$ref" | "$id", Value::String(reference)) => *reference = self.reference(reference),
            ("patternProperties", Value::Object(schemas)) => {
                for (pattern, mut schema) in std::mem::take(schemas) {
                    self.rewrite(&mut schema);
                    let pattern = self.pattern(&pattern);
                    // Two patterns can come to the same, as `\d` and `[0-9]` do.
                    let earlier = schemas.remove(&pattern);
                    schemas
                        .insert(pattern, earlier.into_iter().fold(schema, |one, other| json!({"allOf": [one, other]})));
                }
            }
            ("properties" | "$defs" | "definitions" | "dependencies" | "dependentSchemas", Value::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| self.rewrite(schema));
            }
            (_, value) => self.rewrite(value),
        }
    }

    /// A pattern that Go refuses is left for the validator to report.
    fn pattern(&mut self, original: &str) -> String {
        let rewritten = regex::from_go_syntax(original).unwrap_or_else(|| original.to_owned());
        self.patterns.insert(rewritten.clone(), original.to_owned());
        rewritten
    }

    /// Escapes the fragment, and makes a pointer that leads through a pattern name the rewritten one.
    fn reference(&mut self, original: &str) -> String {
        let Some((document, fragment)) = original.split_once('#') else { return original.to_owned() };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let mut steps: Vec<_> = fragment.split('/').map(str::to_owned).collect();
        for at in 1..steps.len() {
            if steps[at - 1] == "patternProperties" {
                // A rewritten pattern has no `/` or `~` left to escape.
                steps[at] = self.pattern(&steps[at].replace("~1", "/").replace("~0", "~"));
            }
        }
        format!("{document}#{}", utf8_percent_encode(&steps.join("/"), NOT_IN_FRAGMENT))
    }

    /// The validator divides floats, by which 0.3 is no multiple of 0.1. All the numbers that it will meet are known,
    /// so the schema can list those that fail.
    fn rewrite_multiple_of(&self, schema: &mut Map<String, Value>) {
        let factor = schema.get("multipleOf").and_then(Value::as_number).filter(|factor| factor.as_f64() > Some(0.0));
        let Some(factor) = factor.cloned() else { return };
        schema.remove("multipleOf");
        let others: Vec<_> = self.numbers.iter().filter(|number| !is_multiple(number, &factor)).collect();
        if !others.is_empty()
            && let Value::Array(rules) = schema.entry("allOf").or_insert(json!([]))
        {
            rules.push(json!({"not": {"enum": others}, MULTIPLE_OF: factor}));
        }
    }
}

fn is_multiple(number: &Number, factor: &Number) -> bool {
    let ((number, number_scale), (factor, factor_scale)) = (decimal(number), decimal(factor));
    let ten = BigInt::from(10);
    factor != BigInt::ZERO && (number * ten.pow(factor_scale)) % (factor * ten.pow(number_scale)) == BigInt::ZERO
}

/// A number as it is written: its digits, and how many of them follow the point.
fn decimal(number: &Number) -> (BigInt, u32) {
    let text =
        number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |float| float.to_string());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    ([whole, fraction].concat().parse().unwrap_or_default(), fraction.len() as u32)
}
