//! Edits the flags in a container's `command` and `args`.

use serde::Deserialize;
use serde_json::Value;

use super::fields::Text;
use super::layer::Changes;
use super::lists::merge_at;
use super::names::is_joined;
use crate::error::{Error, Result};

const WORD_LISTS: [&str; 2] = ["command", "args"];
const FEATURE_GATES: &str = "feature-gates";

/// Written as a list of words, or as a map of names and values.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Flags(Vec<Flag>);

struct Flag {
    /// Without its dashes.
    name: String,
    /// What takes the place of every use of the flag. It may repeat the flag, and is empty to remove it.
    words: Vec<String>,
}

impl TryFrom<Value> for Flags {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let mut flags = Self::default();
        match value {
            Value::Array(words) => flags.add_words(words)?,
            Value::Object(map) => map.into_iter().try_for_each(|(name, value)| flags.add_entry(&name, value))?,
            _ => return Err("expected a list such as [--v=4], or a map such as {v: 4}".to_owned()),
        }
        Ok(flags)
    }
}

impl Flags {
    fn words_of(&mut self, name: &str) -> &mut Vec<String> {
        let position = self.0.iter().position(|flag| flag.name == name).unwrap_or_else(|| {
            self.0.push(Flag { name: name.to_owned(), words: Vec::new() });
            self.0.len() - 1
        });
        &mut self.0[position].words
    }

    fn add_words(&mut self, words: Vec<Value>) -> Result<(), String> {
        let mut awaiting_value = None;
        for (word, number) in words.into_iter().zip(1..) {
            let Text(word) = word.try_into()?;
            let name = match (split_flag(&word), awaiting_value.take()) {
                (_, Some(name)) if is_value(&word) => name,
                (Some((name, value)), _) => {
                    awaiting_value = value.is_none().then(|| name.to_owned());
                    name.to_owned()
                }
                (None, _) => return Err(format!("item {number} is not a flag such as --name or --name=value")),
            };
            self.words_of(&name).push(word);
        }
        Ok(())
    }

    fn add_entry(&mut self, key: &str, value: Value) -> Result<(), String> {
        let flag = if key.starts_with('-') { key.to_owned() } else { format!("--{key}") };
        let Some((name, None)) = split_flag(&flag) else { return Err("a key must be a flag's name alone".to_owned()) };
        let values = match value {
            Value::Null => Vec::new(),
            Value::Array(values) => values,
            value => vec![value],
        };
        let words = self.words_of(name);
        for value in values {
            words.push(format!("{flag}={}", Text::try_from(value).map_err(|cause| format!("{key}: {cause}"))?.0));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, container: &mut Value) -> Result<()> {
        self.0.iter().try_for_each(|flag| flag.apply(container))
    }
}

impl Flag {
    fn apply(&self, container: &mut Value) -> Result<()> {
        refuse_script(container)?;
        let mut replacement = Some(&self.words);
        for list in WORD_LISTS {
            let Some(Value::Array(words)) = container.get_mut(list) else { continue };
            let mut old = std::mem::take(words).into_iter().peekable();
            while let Some(word) = old.next() {
                match word.as_str().and_then(split_flag) {
                    Some((name, value)) if name == self.name => {
                        old.next_if(|next| value.is_none() && self.is_its_value(next));
                        words.extend(replacement.take().into_iter().flatten().map(|word| word.as_str().into()));
                    }
                    _ => words.push(word),
                }
            }
        }
        if let Some(new) = replacement.filter(|words| !words.is_empty()) {
            let old = container["args"].as_array().into_iter().flatten().cloned();
            let args: Vec<Value> = old.chain(new.iter().map(|word| word.as_str().into())).collect();
            merge_at(container, &["args"], &args);
        }
        Ok(())
    }

    /// Whether `next`, which follows a bare `--flag`, is its value. Only the new words tell if the flag takes one.
    fn is_its_value(&self, next: &Value) -> bool {
        let is_boolean = |word: &str| matches!(word, "true" | "false");
        let is_switch = |word: &String| match split_flag(word) {
            Some((_, value)) if !is_value(word) => value.is_none_or(is_boolean),
            _ => is_boolean(word),
        };
        let takes_value = self.words.is_empty() || !self.words.iter().all(is_switch);
        next.as_str().is_none_or(|next| is_boolean(next) || (takes_value && is_value(next)))
    }
}

/// Whether a word is no flag. A negative number is none.
fn is_value(word: &str) -> bool {
    word.strip_prefix('-').is_none_or(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The name and the value in `--name=value`, `-name=value` or `--name`.
fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    (!name.is_empty() && !name.contains(char::is_whitespace)).then_some((name, value))
}

fn words(container: &Value) -> Vec<&str> {
    WORD_LISTS.iter().filter_map(|list| container[list].as_array()).flatten().filter_map(Value::as_str).collect()
}

/// A word after `sh -c SCRIPT` reaches the program only if the script passes it on.
fn refuse_script(container: &Value) -> Result<()> {
    let is_shell = |word: &str| matches!(word.rsplit('/').next(), Some("sh" | "bash" | "ash" | "dash" | "zsh"));
    let mut after_shell = words(container).into_iter().skip_while(|word| !is_shell(word));
    let script_flag = after_shell.find(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'));
    if script_flag.is_some() && !after_shell.any(|word| word.contains("$@") || word.contains("${@")) {
        return Err(Error::input("it runs a shell script, which would ignore the flags")
            .with_hint("narrow the layer's `target`, or replace the script with `merge`"));
    }
    Ok(())
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub(super) struct GateName(String);

impl TryFrom<String> for GateName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_joined(&name, |c| c.is_ascii_alphanumeric(), "-_.:/") {
            return Ok(Self(name));
        }
        Err(format!("{name:?} is not the name of a feature gate"))
    }
}

/// Merges `changes` into the gates that the container has, and leaves them in one flag.
pub(super) fn set_feature_gates(changes: &Changes<GateName, bool>, container: &mut Value) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let words = words(container);
    let lists = words.iter().enumerate().filter_map(|(index, word)| match split_flag(word)? {
        (FEATURE_GATES, value) => value.or_else(|| words.get(index + 1).copied().filter(|next| !next.starts_with('-'))),
        _ => None,
    });
    let is_changed = |gate: &str| changes.keys().any(|name| gate.split('=').next().map(str::trim) == Some(&name.0));
    let kept = lists.flat_map(|list| list.split(',')).filter(|gate| !gate.is_empty() && !is_changed(gate));
    let set = changes.iter().filter_map(|(name, enabled)| Some(format!("{}={}", name.0, (*enabled)?)));
    let gates: Vec<String> = kept.map(str::to_owned).chain(set).collect();
    let words = Vec::from_iter((!gates.is_empty()).then(|| format!("--{FEATURE_GATES}={}", gates.join(","))));
    Flag { name: FEATURE_GATES.to_owned(), words }.apply(container)
}
