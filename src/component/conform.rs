//! Checks given values against their declarations, and completes them with the defaults.

use serde_json::{Map, Value};

use super::declaration::{Declaration, Form, Pattern, Shape, join};
use crate::error::{Error, Result, nearest};
use crate::yaml::node::{Content, Node, suggest};

const MOST_SHOWN: usize = 50;

/// All that is wrong with some settings.
#[derive(Default)]
pub(super) struct Problems {
    errors: Vec<Error>,
    /// The settings that were given wrongly, and so must not be reported as missing too.
    paths: Vec<String>,
}

impl Problems {
    /// What `check` returns, unless it finds a problem.
    pub fn gather<T>(check: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut problems = Self::default();
        let checked = check(&mut problems);
        let errors = problems.errors;
        match &errors[..] {
            [] => Ok(checked),
            [only] => Err(only.clone()),
            _ => {
                let error = Error::input(format!("{} settings are wrong or missing", errors.len()));
                let more = errors.len().saturating_sub(MOST_SHOWN);
                let lines = errors.iter().take(MOST_SHOWN).map(on_one_line);
                Err(lines.chain((more > 0).then(|| format!("and {more} more"))).fold(error, Error::with_detail))
            }
        }
    }

    /// Whether a problem has been noted for `path`, for a setting that holds it, or for one inside it.
    fn concerns(&self, path: &str) -> bool {
        let holds = |outer: &str, inner: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| outer.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.paths.iter().any(|wrong| holds(wrong, path) || holds(path, wrong))
    }
}

fn on_one_line(error: &Error) -> String {
    let place = error.location().map(|location| format!("{location}: ")).unwrap_or_default();
    // How to give a setting is the same for all that are missing, and they have no place.
    let hint = error.hint().filter(|_| error.location().is_some());
    let help = error.detail().or(hint).map(|help| format!(" ({})", help.replace('\n', " ")));
    format!("{place}{}{}", error.message(), help.unwrap_or_default())
}

impl Declaration {
    /// Checks what was given for the setting at `path`, and types its unquoted scalars as declared. A value that does
    /// not fit becomes null.
    pub fn read(&self, node: &Node, path: &str, problems: &mut Problems) -> Value {
        self.try_read(node, path, problems).unwrap_or_else(|error| {
            problems.errors.push(error.at(node.at.clone()));
            problems.paths.push(path.to_owned());
            Value::Null
        })
    }

    fn try_read(&self, node: &Node, path: &str, problems: &mut Problems) -> Result<Value> {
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
                nodes.map(|(index, node)| item.read(node, &format!("{path}[{index}]"), problems)).collect()
            }
            Shape::Map(item) => {
                let mut map = Map::new();
                for (key, node) in node.expect_map(&what)? {
                    let mismatch = mismatch(self.key_pattern.as_ref(), key, &format!("the key `{key}` of `{path}`"));
                    problems.errors.extend(mismatch.map(|error| error.at(node.at.clone())));
                    map.insert(key.clone(), item.read(node, &join(path, key), problems));
                }
                map.into()
            }
            Shape::Object(_) => self.read_fields(node.expect_map(&what)?, path, problems),
            Shape::OneOf(variants) => {
                let forms = || Vec::from_iter(variants.iter().map(|variant| variant.shape.with_article())).join(" or ");
                let variant = self.variant(Form::of_node(node)).ok_or_else(|| node.mismatch(&what, &forms()))?;
                variant.try_read(node, path, problems)?
            }
        };
        self.check_limits(&value, &what).map(|()| value)
    }

    fn read_fields(&self, entries: &[(String, Node)], path: &str, problems: &mut Problems) -> Value {
        let mut object = Map::new();
        for (key, node) in entries {
            if let Some((_, field)) = self.fields().iter().find(|(name, _)| name == key) {
                object.insert(key.clone(), field.read(node, &join(path, key), problems));
            } else {
                problems.errors.push(self.unknown(key, path).at(node.at.clone()));
                let meant = nearest(key, self.fields().iter().map(|(name, _)| name.as_str()));
                problems.paths.push(join(path, meant.unwrap_or(key)));
            }
        }
        object.into()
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
        if let Some(error) = value.as_str().and_then(|text| mismatch(self.pattern.as_ref(), text, what)) {
            return Err(error.with_detail(&self.description));
        }
        match (value.as_f64(), self.minimum, self.maximum) {
            (Some(n), Some(least), _) if n < least => Err(Error::input(format!("{what} must be at least {least}"))),
            (Some(n), _, Some(most)) if n > most => Err(Error::input(format!("{what} must be at most {most}"))),
            _ => Ok(()),
        }
    }

    /// The error for a `key` that this object does not declare.
    pub fn unknown(&self, key: &str, path: &str) -> Error {
        Error::input(format!("unknown setting `{}`", join(path, key)))
            .with_hint(suggest(key, self.fields().iter().map(|(name, _)| name.as_str())))
    }

    /// Fills in defaults around a value that [`Self::read`] gave, and checks that nothing required is missing.
    pub fn complete(&self, given: Option<&Value>, path: &str, problems: &mut Problems) -> Value {
        let value = match (given, &self.default) {
            (Some(Value::Null), _) | (None, None) if self.optional => return Value::Null,
            (None | Some(Value::Null), Some(default)) => default.clone(),
            (None | Some(Value::Null), None) => match self.shape {
                Shape::Object(_) => Map::new().into(),
                Shape::Any if given.is_some() => Value::Null,
                _ => {
                    problems.errors.extend((!problems.concerns(path)).then(|| self.missing(path)));
                    return Value::Null;
                }
            },
            (Some(given), Some(default)) => overlay(default, given),
            (Some(given), None) => given.clone(),
        };
        match (&self.shape, value) {
            (Shape::List(item), Value::Array(items)) => {
                let items = items.iter().enumerate();
                items.map(|(index, value)| item.complete(Some(value), &format!("{path}[{index}]"), problems)).collect()
            }
            (Shape::Map(item), Value::Object(map)) => (map.iter().filter(|(_, value)| !value.is_null()))
                .map(|(key, value)| (key.clone(), item.complete(Some(value), &join(path, key), problems)))
                .collect(),
            (Shape::Object(fields), value) => {
                let given = self.exactly_one_of.iter().filter(|name| !value[name].is_null()).count();
                if !self.exactly_one_of.is_empty() && given != 1 && !problems.concerns(path) {
                    let names = self.exactly_one_of.join(", ");
                    problems.errors.push(Error::input(format!("the setting `{path}` needs exactly one of {names}")));
                }
                (fields.iter())
                    .map(|(name, field)| (name.clone(), field.complete(value.get(name), &join(path, name), problems)))
                    .collect()
            }
            (_, value) => match self.variant(Form::of(&value)) {
                Some(variant) => variant.complete(Some(&value), path, problems),
                None => value,
            },
        }
    }

    fn missing(&self, path: &str) -> Error {
        Error::input(format!("the setting `{path}` is required"))
            .with_detail(&self.description)
            .with_hint(format!("give it in a settings file, or with `set {path}=…`"))
            .naming(&["set"])
    }

    /// The JSON pointer of each secret scalar in `value`.
    pub fn secrets_in(&self, value: &Value) -> Vec<String> {
        let mut pointers = Vec::new();
        self.find_secrets(value, "", false, &mut pointers);
        pointers
    }

    fn find_secrets(&self, value: &Value, pointer: &str, is_inside_one: bool, pointers: &mut Vec<String>) {
        let is_secret = is_inside_one || self.secret;
        if let Some(variant) = self.variant(Form::of(value)) {
            return variant.find_secrets(value, pointer, is_secret, pointers);
        }
        let children: Vec<(String, &Value)> = match value {
            Value::Null => Vec::new(),
            Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), item)).collect(),
            _ => return pointers.extend(is_secret.then(|| pointer.to_owned())),
        };
        for (key, child) in children {
            let declaration = match &self.shape {
                Shape::List(item) | Shape::Map(item) => item,
                _ => self.fields().iter().find(|(name, _)| *name == key).map_or(self, |(_, field)| field),
            };
            let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
            declaration.find_secrets(child, &pointer, is_secret, pointers);
        }
    }
}

fn mismatch(pattern: Option<&Pattern>, text: &str, what: &str) -> Option<Error> {
    let unmet = pattern.filter(|pattern| !pattern.whole.is_match(text))?;
    Some(Error::input(format!("{what} must match the pattern {}", unmet.written)))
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
