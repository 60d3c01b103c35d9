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
                    let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST).map(String::from);
                    self.0.extend(lines.chain([BASE64.encode(text), text.escape_debug().to_string()]));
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
        for text in [&mut change.diff, &mut change.reason].into_iter().flatten() {
            *text = self.mask(text);
        }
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
