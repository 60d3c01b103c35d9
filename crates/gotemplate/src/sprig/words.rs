//! Shortening and wrapping text. Sprig does these by bytes, whatever the text holds, and so does this.

use crate::{CallResult, Value, bytes_of, limits, text_of};

const DOTS: &[u8] = b"...";

/// At most `width` bytes that include the one at `focus`, with dots for what is left out.
pub(super) fn abbreviate(text: &str, focus: i64, width: i64) -> Value {
    let bytes = bytes_of(text);
    let narrowest = if focus > 0 { 7 } else { 4 };
    let Some(width) = usize::try_from(width).ok().filter(|width| (narrowest..bytes.len()).contains(width)) else {
        return text.into();
    };
    let room = width - DOTS.len();
    let tail = bytes.len() - room;
    let pieces: &[&[u8]] = match usize::try_from(focus).unwrap_or(0).min(tail) {
        ..=4 => &[&bytes[..room], DOTS],
        start if start < tail => &[DOTS, &bytes[start..start + room - DOTS.len()], DOTS],
        _ => &[DOTS, &bytes[tail..]],
    };
    text_of(&pieces.concat()).into()
}

fn is_space(byte: &u8) -> bool {
    char::from(*byte).is_whitespace()
}

pub(super) fn initials(text: &str) -> String {
    bytes_of(text).split(is_space).filter_map(|word| word.first().copied().map(char::from)).collect()
}

pub(super) fn without_spaces(text: &str) -> String {
    let bytes = bytes_of(text);
    if !bytes.iter().any(is_space) {
        return text.to_owned();
    }
    bytes.iter().filter(|byte| !is_space(byte)).copied().map(char::from).collect()
}

/// Breaks lines at spaces. A word that is longer than a line is cut only if `cut_words` says so.
pub(super) fn wrap(text: &str, width: i64, line_end: &str, cut_words: bool) -> CallResult {
    let (bytes, width) = (bytes_of(text), usize::try_from(width).unwrap_or(0).max(1));
    let line_end = bytes_of(if line_end.is_empty() { "\n" } else { line_end });
    let (mut rest, mut out) = (&*bytes, Vec::new());
    while rest.len() > width {
        if let [b' ', after @ ..] = rest {
            rest = after;
            continue;
        }
        let space = memchr::memrchr(b' ', &rest[..=width]);
        let (end, next) = match space.or_else(|| if cut_words { None } else { memchr::memchr(b' ', rest) }) {
            Some(space) => (space, space + 1),
            None if cut_words => (width, width),
            None => break,
        };
        out.extend_from_slice(&rest[..end]);
        out.extend_from_slice(&line_end);
        limits::check_text(out.len())?;
        limits::spend(1);
        rest = &rest[next..];
    }
    out.extend_from_slice(rest);
    Ok(text_of(&out).into())
}
