//! The draws of a revision, as its record stores them.
//!
//! Most values could be read from the manifest again, but two kinds cannot: the key of a CA, and a value of which only
//! a hash is used.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::draw::{Kind, text_of};
use super::places::Place;
use crate::gotemplate::Value;
use crate::gotemplate::sprig::crypto::Pair;

const FORMAT: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    format: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) draws: Vec<Remembered>,
    /// For some checksums, what they begin with instead. See the module `checksums`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) checksums: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Remembered {
    /// The function, and for random text and keys its arguments, as in `randAlphaNum 16`.
    pub call: String,
    pub value: String,
    /// The private key of a certificate, if it is known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    pub places: BTreeSet<Place>,
}

impl Memory {
    pub(super) fn new() -> Self {
        Self { format: FORMAT, ..Self::default() }
    }

    /// Whether this version knows the format. If it does not, the revision is treated like one that Helm made.
    pub fn is_readable(&self) -> bool {
        self.format == FORMAT
    }

    pub(super) fn add(&mut self, call: String, result: &Value, places: BTreeSet<Place>) {
        let key = Pair::of(result).map(|pair| pair.key.to_string()).unwrap_or_default();
        self.draws.push(Remembered { call, value: text_of(result), key, places });
    }
}

impl Remembered {
    pub fn kind(&self) -> Option<Kind> {
        self.call.split(' ').next().and_then(Kind::of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let stored: serde_json::Value =
            serde_json::from_str(include_str!("../../testdata/formats/generated-1.json")).unwrap();
        let memory = Memory::deserialize(&stored).unwrap();
        assert!(memory.is_readable() && memory.draws[1].kind() == Some(Kind::Certificate));
        assert_eq!(serde_json::to_value(memory).unwrap(), stored);
    }
}
