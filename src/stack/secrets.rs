//! Keeps values that may be secret out of messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use crate::event::Event;
use crate::report::Change;

pub(super) const MASK: &str = "***";
/// Masking a shorter text would garble messages, and give it away by the gaps.
const SHORTEST: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds each string in `value`, in every form that it may be quoted in.
    pub fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                let decoded = BASE64.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                for text in decoded.iter().chain([text]).filter(|text| text.len() >= SHORTEST) {
                    // YAML may fold a line at any space, and doubles a quote.
                    let parts = text.lines().map(str::trim).chain(text.split_whitespace());
                    let parts = parts.filter(|part| part.len() >= SHORTEST);
                    self.0.extend(parts.flat_map(|part| [part.to_owned(), part.replace('\'', "''")]));
                    self.0.extend([BASE64.encode(text), text.escape_debug().to_string()]);
                }
                self.0.sort_by_key(|text| std::cmp::Reverse(text.len()));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(map) => map.values().for_each(|value| self.add(value)),
            _ => {}
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    pub fn mask_change(&self, change: &mut Change) {
        change.reason = change.reason.as_ref().map(|reason| self.mask(reason));
        change.diff = change.diff.as_ref().map(|diff| self.mask_diff(diff));
    }

    /// What a secret replaces is most likely its former value, which we do not know.
    fn mask_diff(&self, diff: &str) -> String {
        let lines: Vec<&str> = diff.split_inclusive('\n').collect();
        let is_edit = |line: &str| line.starts_with(['-', '+']);
        let mut masked = String::new();
        for run in lines.chunk_by(|one, next| is_edit(one) && is_edit(next)) {
            let adds_secret = run.iter().any(|line| line.starts_with('+') && self.mask(line) != *line);
            for line in run {
                masked += &match line.strip_prefix('-').filter(|_| adds_secret) {
                    Some(removed) => format!("-{}{MASK}\n", key_of(removed)),
                    None => self.mask(line),
                };
            }
        }
        masked
    }

    pub fn mask_event(&self, event: &Event) -> Event {
        let mut event = event.clone();
        match &mut event {
            Event::Warning(text) | Event::Delayed(text) | Event::Waiting { reason: text, .. } => {
                *text = self.mask(text)
            }
            Event::Object(change) => self.mask_change(change),
            _ => {}
        }
        event
    }
}

/// A line of YAML up to its value.
fn key_of(line: &str) -> &str {
    let rest = line.trim_start_matches([' ', '-']);
    let after_key = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_./".contains(c));
    &line[..line.len() - after_key.strip_prefix(": ").unwrap_or(rest).len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_neither_a_quoted_secret_nor_the_one_before_it() {
        let mut secrets = Secrets::default();
        secrets.add(&"it's s3cret".into());
        let diff = " url: 'u:it''s s3cret@h'\n-  value: former\n+  value: it's\n+    s3cret\n a: b\n-c: 1\n+c: 2\n";
        assert_eq!(
            secrets.mask_diff(diff),
            " url: 'u:***@h'\n-  value: ***\n+  value: ***\n+    ***\n a: b\n-c: 1\n+c: 2\n"
        );
    }
}
