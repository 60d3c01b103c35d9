//! Finds a secret in a text, however the text quotes, encodes or folds it.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::judge::is_plain_word;

/// A diff may show only some lines of a long secret, so a line of this length with no space in it is masked alone.
const LONG_LINE: usize = 20;
/// Shorter base64 is too likely to be part of some other base64.
const SHORTEST_BASE64: usize = 7;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pattern {
    /// These words with any white space between them, as YAML may fold a line at any space.
    Words(Vec<String>),
    /// A secret such as `postgres`, which counts only where it stands alone and starts no path, key or image.
    PlainWord(String),
    /// Part of a run of base64, all of which is masked.
    Base64(String),
}

impl Pattern {
    /// Every form in which `secret` may appear.
    pub fn of(secret: &str) -> Vec<Self> {
        let words = |text: &str| Self::Words(text.split_whitespace().map(str::to_owned).collect());
        let mut patterns = if is_plain_word(secret) {
            vec![Self::PlainWord(secret.to_owned())]
        } else {
            let in_query: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            let (json, go_json) = (in_json(secret), in_go_json(secret));
            // A file in JSON may itself be quoted in YAML, in either way.
            let quoted = [secret, &json, &go_json].into_iter();
            let quoted = quoted.flat_map(|form| [form.to_owned(), form.replace('\'', "''"), in_json(form)]);
            let forms = quoted.chain([in_query.replace('+', "%20"), in_query]).map(|form| words(&form));
            forms
                .chain(secret.lines().filter(|line| line.len() >= LONG_LINE && !line.contains(' ')).map(words))
                .collect()
        };
        // Inside a longer text, the secret may start at any of the three places of a base64 group.
        for skipped in 0..3 {
            let bytes = secret.as_bytes().get(skipped..).unwrap_or_default();
            let mut encoded = BASE64_STANDARD_NO_PAD.encode(bytes);
            encoded.truncate(bytes.len() * 4 / 3);
            patterns.extend((encoded.len() >= SHORTEST_BASE64).then_some(Self::Base64(encoded)));
        }
        patterns.sort();
        patterns.dedup();
        patterns
    }

    /// For each match, the ranges to mask. None of them spans a line break.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Vec<Range<usize>>> + 'a {
        let first = match self {
            Self::Words(words) => words.first().map_or("", String::as_str),
            Self::PlainWord(part) | Self::Base64(part) => part,
        };
        let starts = text.match_indices(first).take_while(|(_, found)| !found.is_empty());
        starts.filter_map(move |(start, _)| {
            let (before, after) = (&text[..start], &text[start + first.len()..]);
            let range = match self {
                Self::Words(words) => return match_words(text, start, words),
                Self::PlainWord(_) => {
                    let joins = |c: char| c.is_alphanumeric() || "-_".contains(c);
                    let goes_on =
                        after.strip_prefix('.').unwrap_or(after).starts_with(|c| joins(c) || ":/".contains(c));
                    let stands_alone = !before.ends_with(joins) && !goes_on;
                    stands_alone.then_some(start..start + first.len())?
                }
                Self::Base64(_) => {
                    let is_digit = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
                    let rest = after.trim_start_matches(is_digit).trim_start_matches('=');
                    before.trim_end_matches(is_digit).len()..text.len() - rest.len()
                }
            };
            Some(Vec::from([range]))
        })
    }
}

fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Go also escapes the characters that mean something in HTML.
fn in_go_json(text: &str) -> String {
    in_json(text).replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e")
}

fn match_words(text: &str, start: usize, words: &[String]) -> Option<Vec<Range<usize>>> {
    let (mut ranges, mut rest) = (Vec::<Range<usize>>::new(), &text[start..]);
    for word in words {
        let mut is_new_line = false;
        if !ranges.is_empty() {
            // In a diff, each line begins with a sign.
            let next_line = ["\n+ ", "\n- ", "\n"].iter().find_map(|line_start| rest.strip_prefix(line_start));
            is_new_line = next_line.is_some();
            rest = next_line.unwrap_or(rest).trim_start();
        }
        let start = text.len() - rest.len();
        rest = rest.strip_prefix(word.as_str())?;
        match ranges.last_mut().filter(|last| !is_new_line && !text[last.end..start].contains('\n')) {
            Some(last) => last.end = start + word.len(),
            None => ranges.push(start..start + word.len()),
        }
    }
    Some(ranges)
}
