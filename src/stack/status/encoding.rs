//! Fits a status and its history into one ConfigMap, which holds 1 MiB.
//!
//! For a small stack, both are plain JSON that anybody can read with kubectl. For a large stack, that JSON is gzipped
//! and encoded as base64.

use std::borrow::Cow;
use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::{RecordedRun, StackStatus, history};

pub(super) const PLAIN: &str = "1";
pub(super) const GZIPPED: &str = "1+gzip";
const MAX_PLAIN_STEPS: usize = 500;
const MAX_STATUS: usize = 720 << 10;
const MAX_PLAIN_HISTORY: usize = 256 << 10;
const MAX_BOTH: usize = 1000 << 10;
const MAX_UNPACKED: u64 = 64 << 20;

pub(super) struct Encoded {
    pub format: &'static str,
    pub status: String,
}

impl Encoded {
    pub fn of(status: &StackStatus) -> Self {
        let text = to_json(status);
        if status.steps.len() <= MAX_PLAIN_STEPS && text.len() <= MAX_STATUS {
            return Self { format: PLAIN, status: text };
        }
        let mut packed = pack(&text);
        if packed.len() > MAX_STATUS {
            // No run depends on the messages.
            let mut brief = status.clone();
            brief.steps.iter_mut().for_each(|step| step.message.clear());
            packed = pack(&to_json(&brief));
        }
        Self { format: GZIPPED, status: packed }
    }

    /// As much of `runs` as fits beside the status.
    pub fn history(&self, mut runs: Vec<RecordedRun>) -> String {
        let room = MAX_BOTH.saturating_sub(self.status.len());
        loop {
            let text = history::encode(&runs);
            let (text, wanted) = if self.format == PLAIN { (text, MAX_PLAIN_HISTORY) } else { (pack(&text), room) };
            if text.len() <= wanted || runs.is_empty() {
                return text;
            } else if !history::drop_one(&mut runs) {
                if text.len() <= room {
                    return text;
                }
                runs.remove(0);
            }
        }
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a status has only texts as keys")
}

pub(crate) fn pack(text: &str) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    let packed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
    BASE64_STANDARD.encode(packed.expect("writing to memory does not fail"))
}

/// The JSON in a stored text of either form.
pub(crate) fn unpack(stored: &str) -> Result<Cow<'_, str>, String> {
    // All base64 of gzip starts so.
    if !stored.starts_with("H4sI") {
        return Ok(stored.into());
    }
    let (packed, mut text) = (BASE64_STANDARD.decode(stored).map_err(|cause| cause.to_string())?, String::new());
    GzDecoder::new(&packed[..]).take(MAX_UNPACKED).read_to_string(&mut text).map_err(|cause| cause.to_string())?;
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::stack::graph::MAX_STEPS;

    /// A status and a history of three runs, with names and messages of so many random letters.
    fn largest(name_length: usize, message_length: usize) -> (StackStatus, Vec<RecordedRun>) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |length| String::from_iter((0..length).map(|_| random.lowercase()));
        let steps = Vec::from_iter((0..MAX_STEPS).map(|n| {
            let name = format!("app-{}", word(name_length));
            json!({
                "name": name, "kind": "chart", "state": "succeeded", "message": word(message_length),
                "started": "2026-01-01T10:00:00Z", "ended": "2026-01-01T10:00:09Z", "needs": ["base"],
                "seen": format!("2026-01-01T10:00:09.{:09}Z", n * 199_999), "options": {},
                "release": {"name": name, "namespace": name, "revision": 3, "source": "app", "version": "1.2.3"},
            })
        }));
        let of = |number| json!({"name": "a", "namespace": "a", "number": number, "state": "succeeded", "started": "", "steps": steps});
        (serde_json::from_value(of(0)).unwrap(), serde_json::from_value(json!([of(1), of(2), of(3)])).unwrap())
    }

    #[test]
    fn the_largest_stack_fits_with_runs_to_go_back_to() {
        for (name_length, message_length, fewest_runs) in [(12, 0, 3), (49, 400, 2)] {
            let (status, runs) = largest(name_length, message_length);
            let encoded = Encoded::of(&status);
            let stored = encoded.history(runs);
            assert!(encoded.status.len() + stored.len() < 1 << 20);
            let read: StackStatus = serde_json::from_str(&unpack(&encoded.status).unwrap()).unwrap();
            assert!(read.steps.iter().map(|step| &step.release).eq(status.steps.iter().map(|step| &step.release)));
            let runs = history::decode(Some(&stored), &read).unwrap();
            assert!(runs.len() >= fewest_runs && runs.last().unwrap().number == 3, "{} runs", runs.len());
        }
    }
}
