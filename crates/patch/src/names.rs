//! The syntax of names, label keys and label values, and patterns that match names.

use deployer_core::yaml;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A string. A whole number or a boolean counts as its spelling, but not a fraction: `1.10` may have been `1.1`.
#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub struct Text(pub String);

impl TryFrom<Value> for Text {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if number.is_f64() => Err("expected a string; put the number in quotes".to_owned()),
            Value::Bool(_) | Value::Number(_) => Ok(Self(value.to_string())),
            other => Err(format!("expected a string, found {}", yaml::describe(&other))),
        }
    }
}

/// The key of a label or annotation.
#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Key(pub String);

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let (prefix, name) = key.split_once('/').map_or((None, key.as_str()), |(prefix, name)| (Some(prefix), name));
        if !prefix.is_none_or(is_domain) {
            return Err(format!("`{key}` is not a valid key: the part before `/` must be a domain name in lower case"));
        }
        if !is_word(name) {
            return Err(format!("`{key}` is not a valid key: after an optional `domain/`, {WORD}"));
        }
        Ok(Self(key))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub struct LabelValue(pub String);

impl TryFrom<Value> for LabelValue {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let Text(text) = value.try_into()?;
        if text.is_empty() || is_word(&text) {
            return Ok(Self(text));
        }
        Err(format!("{text:?} is not a valid label value: {WORD}"))
    }
}

/// The name of an object.
#[derive(Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_domain(&name) {
            return Ok(Self(name));
        }
        Err(format!("{name:?} is not a valid name: use lower-case letters and digits, with `-` and `.` between them"))
    }
}

const WORD: &str = "use at most 63 letters, digits, `-`, `_` and `.`, starting and ending with a letter or digit";

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_joined(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_joined(part, is_lower_alphanumeric, "-"))
}

pub fn is_lower_alphanumeric(character: char) -> bool {
    character.is_ascii_lowercase() || character.is_ascii_digit()
}

/// Whether `text` is made of letters, with `separators` only inside.
pub fn is_joined(text: &str, is_letter: fn(char) -> bool, separators: &str) -> bool {
    text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|c| is_letter(c) || separators.contains(c))
}

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
