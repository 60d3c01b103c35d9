//! Puts placeholders into a text, and finds out whether a value is one that they could stand for.

use std::collections::HashSet;

use serde_json::Value;

use crate::mask::MASK;
use crate::saved_plan::{UNKNOWN, VARIES};

const PLACEHOLDERS: [&str; 3] = [MASK, VARIES, UNKNOWN];
/// A digest that is cut shorter than this cannot be told from a word.
const SHORTEST_DIGEST: usize = 8;

pub(super) fn has_placeholder(text: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| text.contains(placeholder))
}

/// A placeholder that is the whole value stands for any value. An unknown output may also turn out to be absent.
pub(super) fn fits(planned: Option<&Value>, actual: Option<&Value>) -> bool {
    match (planned.and_then(Value::as_str), actual) {
        (Some(planned), Some(Value::String(actual))) => fits_text(planned, actual),
        (Some(planned), Some(_)) => PLACEHOLDERS.contains(&planned),
        (Some(planned), None) => planned == UNKNOWN,
        (None, _) => planned == actual,
    }
}

/// Within a longer text, a placeholder stands for a part of one line, so that no line can be slipped in beside it.
pub(crate) fn fits_text(planned: &str, actual: &str) -> bool {
    let (planned_lines, lines) = (planned.split('\n'), actual.split('\n'));
    planned == actual
        || PLACEHOLDERS.contains(&planned)
        || has_placeholder(planned)
            && planned_lines.clone().count() == lines.clone().count()
            && planned_lines.zip(lines).all(|(planned, line)| fits_line(planned, line))
}

fn fits_line(planned: &str, line: &str) -> bool {
    let [first, middle @ .., last] = &literal_parts(planned)[..] else { return planned == line };
    let rest = line.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

fn literal_parts(line: &str) -> Vec<&str> {
    PLACEHOLDERS.iter().fold(vec![line], |parts, it| parts.into_iter().flat_map(|part| part.split(it)).collect())
}

/// Returns `text` with [`VARIES`] in place of each word that differs in `varied`.
pub(super) fn blur(text: &str, varied: &str) -> String {
    if text.split('\n').count() != varied.split('\n').count() {
        return VARIES.into();
    }
    let lines = text.split('\n').zip(varied.split('\n')).map(|(line, varied)| blur_line(line, varied));
    Vec::from_iter(lines).join("\n")
}

fn blur_line(line: &str, varied: &str) -> String {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte) || !byte.is_ascii();
    let [ours, theirs] =
        [line, varied].map(|it| Vec::from_iter(it.as_bytes().chunk_by(|a, b| in_word(a) && in_word(b))));
    let head = ours.iter().zip(&theirs).take_while(|(one, other)| one == other).count();
    let tail = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(one, other)| one == other).count();
    let mut blurred = String::new();
    for (position, word) in ours.iter().enumerate() {
        if position < head || position + tail >= ours.len() || ours.len() == theirs.len() && theirs[position] == *word {
            blurred += &String::from_utf8_lossy(word);
            continue;
        }
        // The parts of a time or a UUID get one placeholder.
        let joined = blurred.strip_suffix(['-', ':', '.', ' ']).unwrap_or(&blurred);
        match joined.ends_with(VARIES) {
            true => blurred.truncate(joined.len()),
            false => blurred += VARIES,
        }
    }
    blurred
}

/// Masks what looks like a digest, as it may be a Secret's. One that names its algorithm, as an image's does, stays.
pub(super) fn hide_digests(path: &str, text: &str) -> String {
    let is_named = ["checksum", "hash"].iter().any(|word| path.to_lowercase().contains(word));
    let mut hidden = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        // A label holds 63 characters of a SHA-256.
        let is_whole =
            [63, 64, 128].contains(&word.len()) && !hidden.ends_with("sha256:") && !hidden.ends_with("sha512:");
        let is_digest =
            (is_whole || is_named && word.len() >= SHORTEST_DIGEST) && word.bytes().all(|it| it.is_ascii_hexdigit());
        hidden.extend([if is_digest { MASK } else { word }, &piece[word.len()..]]);
    }
    hidden
}

/// Hides the parts of `old` where `new` has a placeholder. They are most likely a former secret, which may be unknown.
pub(super) fn hide_replaced(old: &Value, new: &Value) -> Value {
    let (Some(old), Some(new)) = (old.as_str(), new.as_str()) else { return MASK.into() };
    if !old.contains('\n') {
        let fitting = if fits_text(new, old) { new } else { MASK };
        return if has_placeholder(old) && fitting == MASK && new != MASK { old } else { fitting }.into();
    }
    let kept: HashSet<&str> = new.split('\n').collect();
    let starts: Vec<&str> = new.lines().filter(|it| has_placeholder(it)).map(|line| literal_parts(line)[0]).collect();
    let hide = |line: &str| match starts.iter().find(|start| line.starts_with(**start) && !kept.contains(line)) {
        Some(start) => format!("{start}{MASK}"),
        None => line.to_owned(),
    };
    Vec::from_iter(old.split('\n').map(hide)).join("\n").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_stands_for_its_words_and_for_no_further_line() {
        let blurred = blur("at: 2026-01-02T03:04:05Z, id: a1\nlevel: 1", "at: 2027-02-06T16:05:06Z, id: b2\nlevel: 1");
        assert_eq!(blurred, "at: (varies), id: (varies)\nlevel: 1");
        assert!(fits_text(&blurred, "at: now, id: x\nlevel: 1"));
        assert!(!fits_text(&blurred, "at: now, id: x\nlevel: 2"));
        assert!(!fits_text(&blurred, "at: now, id: x\nadmin: true\nlevel: 1"));
    }

    #[test]
    fn digests_and_former_secrets_are_hidden_but_an_images_digest_is_not() {
        let digest = "a1".repeat(32);
        assert_eq!(hide_digests("x", &format!("{digest} app@sha256:{digest}")), format!("*** app@sha256:{digest}"));
        assert_eq!(hide_digests("annotations.checksum", "0123abcd"), MASK);
        assert_eq!(hide_replaced(&"a: 1\npass: old\n".into(), &"a: 2\npass: ***\n".into()), "a: 1\npass: ***\n");
    }
}
