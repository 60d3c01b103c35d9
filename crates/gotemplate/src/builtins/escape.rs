//! `html`, `js` and `urlquery`.

use std::fmt::Write as _;

use crate::context::NO_VALUE;
use crate::sprig::url::escape::{Part, escape};
use crate::{CallResult, Value, fmt, limits, raw_byte};

/// The arguments as `print` joins them, with each character escaped.
pub(super) fn escaped(args: &[Value], escape: fn(char, &mut String)) -> CallResult {
    let args: Vec<_> = args.iter().map(|value| if value.is_nil() { NO_VALUE.into() } else { value.clone() }).collect();
    let text = fmt::sprint(&args)?;
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        escape(character, &mut out);
        limits::check_text(out.len())?;
    }
    limits::spend(out.len() / 2);
    Ok(out.into())
}

pub(super) fn html(character: char, out: &mut String) {
    match character {
        '\0' => out.push(char::REPLACEMENT_CHARACTER),
        '"' => out.push_str("&#34;"),
        '\'' => out.push_str("&#39;"),
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        _ => out.push(character),
    }
}

pub(super) fn js(character: char, out: &mut String) {
    let is_kept = character == '\x7f' || fmt::is_printable(character) || raw_byte(character).is_some();
    match character {
        '\\' | '\'' | '"' => out.extend(['\\', character]),
        _ if is_kept && !"<>&=".contains(character) => out.push(character),
        _ => {
            let _ = write!(out, "\\u{:04X}", u32::from(character));
        }
    }
}

pub(super) fn url_query(character: char, out: &mut String) {
    out.push_str(&escape(character.encode_utf8(&mut [0; 4]), Part::Query));
}
