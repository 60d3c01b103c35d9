//! Cuts a text into documents before it is parsed, so that each is parsed by itself.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memmem};
use serde::de::IgnoredAny;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text of at most one document.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: &'a str,
    pub lines_before: usize,
}

/// `text` with one kind of line break, and without the byte order marks that joining files leaves behind.
pub(super) fn normalize(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if memchr(b'\r', text.as_bytes()).is_some() {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if text.is_ascii() {
        return text;
    }
    if text.contains('\u{85}') {
        text = text.replace('\u{85}', "\n").into();
    }
    if text.contains(BYTE_ORDER_MARK) {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches(BYTE_ORDER_MARK)).collect();
    }
    text
}

pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut cuts: Vec<usize> = markers(text, "\n---").collect();
    cuts.extend(markers(text, "\n...").map(|at| text[at..].find('\n').map_or(text.len(), |end| at + end + 1)));
    cuts.sort_unstable();
    cuts.push(text.len());

    let mut pieces = Vec::with_capacity(cuts.len());
    let (mut start, mut previous_cut, mut lines_before) = (0, 0, 0);
    for cut in cuts {
        // Comments and directives before the first `---` belong to the document that it opens.
        let is_preamble = || text[previous_cut..cut].lines().all(|line| line.starts_with('%') || is_comment(line));
        if cut == text.len() || !is_preamble() {
            for text in json_objects(&text[start..cut]) {
                pieces.push(Piece { text, lines_before });
                lines_before += memchr_iter(b'\n', text.as_bytes()).count();
            }
            start = cut;
        }
        previous_cut = cut;
    }
    pieces
}

fn is_comment(line: &str) -> bool {
    matches!(line.trim_ascii_start().as_bytes(), [] | [b'#', ..])
}

/// Where the lines start that hold `marker`. No scalar can contain such a line.
fn markers<'a>(text: &'a str, marker: &'static str) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(text.as_bytes(), marker)
        .filter(move |at| text.as_bytes().get(at + marker.len()).is_none_or(u8::is_ascii_whitespace))
        .map(|at| at + 1)
}

/// A document without the comments and the marker before it.
fn content(text: &str) -> &str {
    fn skip_comments(text: &str) -> &str {
        &text[text.split_inclusive('\n').take_while(|line| is_comment(line)).map(str::len).sum()..]
    }
    let text = skip_comments(text);
    text.strip_prefix("---").map_or(text, skip_comments)
}

/// Splits JSON objects that follow each other with no marker, as `jq` prints them. Other text stays whole.
fn json_objects(text: &str) -> impl Iterator<Item = &str> {
    let opens_object = |text: &str| text.trim_ascii_start().starts_with('{');
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let body = content(text);
        let mut values = serde_json::Deserializer::from_str(body).into_iter::<IgnoredAny>();
        if opens_object(body) && matches!(values.next(), Some(Ok(_))) {
            rest = body.get(values.byte_offset()..).filter(|after| opens_object(after));
        }
        Some(&text[..text.len() - rest.map_or(0, str::len)])
    })
}
