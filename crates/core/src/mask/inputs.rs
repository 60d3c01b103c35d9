//! Inputs that the user has declared secret: secret variables, and what was decrypted.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::pattern::Pattern;
use super::{Masker, appears, decode, judge};

/// A diff may show any part of a value of several lines, so each line of this length is a secret by itself.
const SHORTEST_LINE: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Inputs {
    /// The values of secret variables. They are secret even if plain input has them too.
    variables: BTreeSet<String>,
    /// Decrypted values. They are secret unless plain input has them too.
    decrypted: BTreeSet<String>,
    /// The text of the files that are not encrypted.
    plain: BTreeSet<Arc<str>>,
}

impl Inputs {
    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.variables.union(&self.decrypted)
    }

    pub fn contains(&self, secret: &str) -> bool {
        self.variables.contains(secret) || self.decrypted.contains(secret)
    }

    fn add_unless_plain(&mut self, secret: &str) -> bool {
        !self.plain.iter().any(|text| has_whole(text, secret)) && self.decrypted.insert(secret.to_owned())
    }

    fn add_plain(&mut self, text: Arc<str>) -> bool {
        let before = self.decrypted.len();
        if self.plain.insert(text.clone()) {
            self.decrypted.retain(|secret| !has_whole(&text, secret));
        }
        self.decrypted.len() < before
    }
}

impl Masker {
    /// Adds each string and number in the value of a secret variable, however short.
    pub fn add_secret_variable(&self, value: &Value) {
        for text in leaves_of(value, &[]) {
            for form in forms_of(&text).into_iter().chain([text.trim().to_owned()]).filter(|it| !it.is_empty()) {
                self.learn(|known| known.inputs.variables.insert(form));
            }
        }
    }

    /// Adds each string and number in a decrypted document, unless it is short or also in plain input.
    pub fn add_decrypted(&self, document: &Value) {
        // Every report names the kinds of its objects.
        for form in leaves_of(document, &["apiVersion", "kind"]).iter().flat_map(|text| forms_of(text)) {
            self.learn(|known| known.inputs.add_unless_plain(&form));
        }
    }

    /// Adds what [`secret_inputs_in`](Self::secret_inputs_in) gave in an earlier run, unless it is in plain input now.
    pub fn add_recorded_input(&self, secret: &str) {
        self.learn(|known| known.inputs.add_unless_plain(secret));
    }

    /// Notes the text of a file as it is stored. Nothing in that text is secret, and masking it would reveal that a
    /// secret has the same value.
    pub fn add_plain_input(&self, text: &str) {
        self.learn(|known| known.inputs.add_plain(text.into()));
    }

    /// Adds the secret and the plain inputs that `other` knows.
    pub fn learn_inputs_from(&self, other: &Self) {
        let Inputs { variables, decrypted, plain } = other.known().inputs.clone();
        for text in plain {
            self.learn(|known| known.inputs.add_plain(text));
        }
        for secret in variables {
            self.learn(|known| known.inputs.variables.insert(secret));
        }
        decrypted.iter().for_each(|secret| self.add_recorded_input(secret));
    }

    pub fn has_secret_inputs(&self) -> bool {
        self.known().inputs.iter().next().is_some()
    }

    /// Whether one of the strings or numbers in `value` is a secret input.
    pub fn has_secret_input_among(&self, value: &Value) -> bool {
        self.has_secret_inputs() && leaves_of(value, &[]).iter().any(|text| self.known().inputs.contains(text.trim()))
    }

    /// The secret inputs that appear in any of `texts`, or in `values`.
    pub fn secret_inputs_in(&self, texts: &[&str], values: &Value) -> Vec<String> {
        let secrets: Vec<String> = self.known().inputs.iter().cloned().collect();
        if secrets.is_empty() {
            return secrets;
        }
        let leaves = leaves_of(values, &[]);
        let texts: Vec<&str> = leaves.iter().map(String::as_str).chain(texts.iter().copied()).collect();
        secrets.into_iter().filter(|secret| appears(&patterns_of(secret), &texts)).collect()
    }
}

/// A secret input is found inside other words too, unless it is so short that it would be part of many.
pub(super) fn patterns_of(secret: &str) -> Vec<Pattern> {
    if secret.len() < judge::SHORTEST {
        return vec![Pattern::PlainWord(secret.to_owned())];
    }
    let mut patterns = Pattern::of(secret);
    patterns.extend(judge::is_plain_word(secret).then(|| Pattern::Words(vec![secret.to_owned()])));
    patterns
}

/// The strings and numbers in `value`, without the strings under the keys `skipped`.
fn leaves_of(value: &Value, skipped: &[&str]) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => {
            [number.to_string()].into_iter().chain(number.as_f64().and_then(in_go_exponent_form)).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| leaves_of(item, skipped)).collect(),
        Value::Object(map) => (map.iter())
            .filter(|(key, value)| !(value.is_string() && skipped.contains(&key.as_str())))
            .flat_map(|(_, value)| leaves_of(value, skipped))
            .collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

/// A chart prints a number from a million on as `1.2345678e+07`.
fn in_go_exponent_form(number: f64) -> Option<String> {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    exponent.parse::<u32>().ok().filter(|exponent| *exponent >= 6).map(|exponent| format!("{digits}e+{exponent:02}"))
}

/// `text`, what it decodes to if it is base64, and the lines and passwords in those. None of them is short.
fn forms_of(text: &str) -> Vec<String> {
    let decoded = decode(text).filter(|decoded| !decoded.contains(|c: char| c.is_control() && !c.is_whitespace()));
    let mut forms = Vec::new();
    for whole in decoded.as_deref().into_iter().chain([text]).map(str::trim) {
        forms.push(whole);
        forms.extend(whole.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE));
        forms.extend(judge::secrets_in_entry("", whole));
    }
    forms.into_iter().filter(|form| judge::is_distinctive(form)).map(str::to_owned).collect()
}

/// Whether `secret` stands in `text`, other than as a part of a longer word or name.
fn has_whole(text: &str, secret: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || "-_.+".contains(c);
    text.match_indices(secret)
        .any(|(start, _)| !text[..start].ends_with(joins) && !text[start + secret.len()..].starts_with(joins))
}
