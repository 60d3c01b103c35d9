//! Holds a text together with its forms after each round of base64 decoding.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::gotemplate::text_of;

/// The data of a Secret, a file in it, and a value in that file may each be base64.
const MOST_LAYERS: usize = 4;
const SHORTEST_BASE64: usize = 8;

/// Each layer is the one before it with its base64 decoded. There is at least one.
#[derive(Clone, PartialEq)]
pub(super) struct Layers(Vec<String>);

impl Layers {
    pub fn of_text(text: String) -> Self {
        Self::unfolded(vec![text])
    }

    /// For a value of a Secret's `data`, which may be binary. Charts also put random letters there as they are.
    pub fn of_base64(encoded: &str) -> Self {
        let encoded = encoded.replace(['\r', '\n'], "");
        let decoded = BASE64_STANDARD.decode(&encoded).map(|bytes| text_of(&bytes).into_owned());
        Self::unfolded([encoded].into_iter().chain(decoded).collect())
    }

    fn unfolded(mut layers: Vec<String>) -> Self {
        while let Some(last) = layers.last().filter(|_| layers.len() < MOST_LAYERS) {
            let next = decode_runs(last);
            if next == *last {
                break;
            }
            layers.push(next);
        }
        Self(layers)
    }

    /// Past the last layer there is nothing more to decode, so that one stands for all deeper ones.
    pub fn get(&self, depth: usize) -> &str {
        &self.0[depth.min(self.0.len() - 1)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The first layer that holds `needle`.
    pub fn depth_of(&self, needle: &str) -> Option<usize> {
        self.iter().position(|text| text.contains(needle))
    }
}

pub(super) fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/".contains(character)
}

/// Decodes each run of base64 that stands for text.
fn decode_runs(mut text: &str) -> String {
    let is_text = |text: &String| !text.chars().any(|c| c.is_control() && !c.is_whitespace());
    let mut decoded = String::with_capacity(text.len());
    while let Some(start) = text.find(is_base64) {
        let rest = text[start..].trim_start_matches(is_base64).trim_start_matches('=');
        let run = &text[start..text.len() - rest.len()];
        let bytes =
            Some(run).filter(|run| run.len() >= SHORTEST_BASE64).and_then(|run| BASE64_STANDARD.decode(run).ok());
        let plain = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).filter(is_text);
        decoded.extend([&text[..start], plain.as_deref().unwrap_or(run)]);
        text = rest;
    }
    decoded + text
}
