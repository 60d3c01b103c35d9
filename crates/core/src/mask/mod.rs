//! Keeps secret values out of everything that is shown: diffs, notes, warnings and errors.

mod diff;
mod inputs;
mod judge;
mod pattern;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::error::Error;
use crate::event::Event;
use crate::report::Change;
use inputs::Inputs;
pub use judge::names_secret;
use pattern::Pattern;

pub const MASK: &str = "***";

/// Knows the secret values of a run. Clones share what they know.
#[derive(Clone, Default)]
pub struct Masker(Arc<Mutex<Known>>);

#[derive(Clone, Default)]
struct Known {
    /// Values that are secret for certain, such as a generated password.
    secrets: BTreeSet<String>,
    /// Those of `secrets` that are masked wherever they appear, even if they are ordinary words.
    verbatim: BTreeSet<String>,
    /// Secret variables and decrypted values.
    inputs: Inputs,
    /// The keys and base64 values of Secrets, which also hold host names and the like.
    entries: BTreeSet<(String, String)>,
    /// The input and result of each template function that rewrites text.
    computations: BTreeSet<(String, String)>,
    /// Names and namespaces, which a report shows anyway, and which Secrets often repeat.
    public: HashSet<String>,
    /// Worked out from the fields above when a text is masked. Most runs mask nothing.
    patterns: Option<Arc<Patterns>>,
}

#[derive(Default)]
struct Patterns {
    /// Each secret, with the forms in which it may appear.
    secrets: Vec<(String, Vec<Pattern>)>,
    /// Those of them that are known only from the values of Secrets, or as secret inputs.
    known_otherwise: BTreeSet<String>,
    /// Every value of a Secret, in quotes, as the API server cites one that it refuses.
    cited: Vec<String>,
}

impl Masker {
    /// Returns a masker that starts with the secrets of this one. What either learns later is not shared.
    pub fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.known().clone())))
    }

    /// Adds a value that is secret for certain.
    pub fn add(&self, secret: &str) {
        if judge::is_distinctive(secret) {
            self.learn(|known| known.secrets.insert(secret.to_owned()));
        }
    }

    /// Adds a secret for text of no known form, such as what a script prints.
    pub fn add_verbatim(&self, secret: &str) {
        self.learn(|known| known.secrets.insert(secret.to_owned()) | known.verbatim.insert(secret.to_owned()));
    }

    /// Adds each string in `value`, and what it decodes to if it is base64. A string that looks like a host name is
    /// left out, unless the value's `name` says that it is secret.
    pub fn add_strings(&self, name: &str, value: &Value) {
        for text in strings_in(value) {
            let decoded = decode(text);
            if judge::names_secret(name) || !judge::looks_public(decoded.as_deref().unwrap_or(text)) {
                decoded.as_deref().into_iter().chain([text]).for_each(|text| self.add(text));
            }
        }
    }

    /// Adds each string in `value`, even one that is an ordinary word. For text that strangers may read.
    pub fn add_every_string(&self, value: &Value) {
        for text in strings_in(value).into_iter().filter(|text| text.len() >= judge::SHORTEST) {
            self.learn(|known| known.secrets.insert(text.to_owned()));
        }
    }

    /// Adds the secrets that `other` knows and that appear in `value`.
    pub fn learn_from(&self, other: &Self, value: &Value) {
        let texts = strings_in(value);
        for (secret, forms) in &other.patterns().secrets {
            if appears(forms, &texts) {
                self.add(secret);
            }
        }
    }

    /// Adds all the secrets that `other` knows.
    pub fn learn_all_from(&self, other: &Self) {
        other.patterns().secrets.iter().for_each(|(secret, _)| self.add(secret));
    }

    pub fn finds_secret_in(&self, value: &Value) -> bool {
        let texts = strings_in(value);
        self.patterns().secrets.iter().any(|(_, forms)| appears(forms, &texts))
    }

    /// Adds those of a chart's values that are named as passwords and tokens are.
    pub fn add_credentials_in(&self, values: &Value) {
        for (key, value) in values.as_object().into_iter().flatten() {
            match value {
                Value::String(text) if judge::is_credential_setting(key, text) => self.add(text),
                Value::Array(items) => items.iter().for_each(|item| self.add_credentials_in(item)),
                _ => self.add_credentials_in(value),
            }
        }
    }

    /// Notes the name of `object`, and its values if it is a Secret.
    pub fn add_object(&self, object: &Value) {
        for name in ["name", "namespace"].into_iter().filter_map(|key| object["metadata"][key].as_str()) {
            self.learn(|known| !known.public.contains(name) && known.public.insert(name.to_owned()));
        }
        if object["kind"] != "Secret" {
            return;
        }
        let entries = |field| {
            let entries = object[field].as_object().into_iter().flatten();
            entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?)))
        };
        let encoded = entries("data").map(|(key, value)| (key, value.to_owned()));
        for entry in encoded.chain(entries("stringData").map(|(key, value)| (key, BASE64_STANDARD.encode(value)))) {
            self.learn(|known| known.entries.insert(entry));
        }
    }

    /// Notes that `result` was computed from `input`. It is secret if `input` holds a secret, now or later.
    pub fn add_computation(&self, input: &str, result: &str) {
        self.learn(|known| known.computations.insert((input.to_owned(), result.to_owned())));
    }

    /// The secrets that appear in any of `texts`, apart from the Secrets' own values and the secret inputs.
    pub fn secrets_in(&self, texts: &[&str]) -> Vec<String> {
        if matches!(&*self.known(), known if known.secrets.is_empty() && known.computations.is_empty()) {
            return Vec::new();
        }
        let patterns = self.patterns();
        let others = patterns.secrets.iter().filter(|(secret, _)| !patterns.known_otherwise.contains(secret));
        others.filter(|(_, forms)| appears(forms, texts)).map(|(secret, _)| secret.clone()).collect()
    }

    /// Masks text that is meant to be read closely, such as notes. Ordinary words stay, even if a Secret holds them.
    pub fn mask(&self, text: &str) -> String {
        let patterns = self.patterns();
        let forms = patterns.secrets.iter().flat_map(|(_, forms)| forms);
        let mut found: Vec<_> = forms.flat_map(|pattern| pattern.find(text)).flatten().collect();
        found.sort_by_key(|range| range.start);
        let (mut masked, mut done) = (String::with_capacity(text.len()), None);
        for range in found {
            // Secrets that overlap or touch get one mask.
            if done.is_none_or(|done| range.start > done) {
                masked.extend([&text[done.unwrap_or(0)..range.start], MASK]);
            }
            done = done.max(Some(range.end));
        }
        masked + &text[done.unwrap_or(0)..]
    }

    /// Masks an error or a warning, which may cite any value of a Secret.
    pub fn mask_message(&self, text: &str) -> String {
        let cited = &self.patterns().cited;
        self.mask(&cited.iter().fold(text.to_owned(), |text, value| text.replace(value, &format!("\"{MASK}\""))))
    }

    pub fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Number(number) if self.mask(&number.to_string()).contains(MASK) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(map) => map.values_mut().for_each(|value| self.mask_value(value)),
            _ => {}
        }
    }

    pub fn mask_error(&self, error: Error) -> Error {
        error.redact(|text| self.mask_message(text))
    }

    pub fn mask_change(&self, change: &mut Change) {
        change.reason = change.reason.as_ref().map(|reason| self.mask_message(reason));
        change.diff = change.diff.as_ref().map(|diff| diff::hide_replaced_values(diff, &self.mask(diff)));
    }

    pub fn mask_event(&self, event: &Event) -> Event {
        let mut event = event.clone();
        match &mut event {
            Event::Warning(text)
            | Event::Delayed(text)
            | Event::Output { text, .. }
            | Event::Waiting { reason: text, .. } => {
                *text = self.mask_message(text);
            }
            Event::Object(change) => self.mask_change(change),
            _ => {}
        }
        event
    }

    fn learn(&self, insert: impl FnOnce(&mut Known) -> bool) {
        let mut known = self.known();
        if insert(&mut known) {
            known.patterns = None;
        }
    }

    fn patterns(&self) -> Arc<Patterns> {
        let mut known = self.known();
        let patterns = known.patterns.take().unwrap_or_else(|| Arc::new(known.work_out_patterns()));
        known.patterns.insert(patterns).clone()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Masker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Masker")
    }
}

impl Known {
    fn work_out_patterns(&self) -> Patterns {
        let mut patterns = Patterns::default();
        let mut secrets = self.secrets.clone();
        for (key, encoded) in &self.entries {
            let value = decode(encoded).unwrap_or_else(|| encoded.clone());
            let value = value.trim();
            if !value.is_empty() && !self.public.contains(value) {
                patterns.cited.extend([format!("{value:?}"), format!("{encoded:?}")]);
                patterns.known_otherwise.extend(judge::secrets_in_entry(key, value).into_iter().map(str::to_owned));
            }
        }
        patterns.known_otherwise.extend(self.inputs.iter().cloned());
        patterns.known_otherwise.retain(|secret| secrets.insert(secret.clone()));

        // Each round follows one more function, as in `b64dec | upper | b64enc`.
        let mut newest: Vec<String> = secrets.iter().cloned().collect();
        while !newest.is_empty() && !self.computations.is_empty() {
            let sources = newest.iter().filter(|secret| self.inputs.contains(secret) || !judge::is_plain_word(secret));
            let sources: Vec<Pattern> = sources.flat_map(|secret| self.patterns_of(secret)).collect();
            let holds_secret = |text: &str| appears(&sources, &[text]);
            newest = (self.computations.iter())
                .filter(|(input, result)| holds_secret(input) && !holds_secret(result))
                .map(|(_, result)| result.clone())
                .filter(|result| judge::is_distinctive(result) && !judge::looks_public(result))
                .filter(|result| secrets.insert(result.clone()))
                .collect();
        }

        let hidden = secrets.into_iter().filter(|secret| !self.public.contains(secret));
        patterns.secrets = hidden.map(|secret| (secret.clone(), self.patterns_of(&secret))).collect();
        for (secret, forms) in patterns.secrets.iter_mut().filter(|(secret, _)| self.verbatim.contains(secret)) {
            forms.push(Pattern::Words(vec![secret.clone()]));
        }
        patterns
    }

    fn patterns_of(&self, secret: &str) -> Vec<Pattern> {
        if self.inputs.contains(secret) { inputs::patterns_of(secret) } else { Pattern::of(secret) }
    }
}

fn appears(patterns: &[Pattern], texts: &[&str]) -> bool {
    patterns.iter().any(|pattern| texts.iter().any(|text| pattern.find(text).next().is_some()))
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(map) => map.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

fn decode(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok()
}
