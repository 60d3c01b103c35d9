//! From a file's bytes to text.

use std::borrow::Cow;

use crate::error::{Error, Location, Result};

/// The text of a file, without its byte order mark. That mark may name UTF-16, and any other file must be UTF-8.
pub fn decode<'a>(bytes: &'a [u8], file: &str) -> Result<Cow<'a, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let (offset, problem) = match (text.find('\0'), is_malformed) {
        (Some(offset), _) => (offset, "holds U+0000, as UTF-32 does, and UTF-16 with no byte order mark".into()),
        (None, true) => {
            (text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default(), format!("is not valid {}", encoding.name()))
        }
        (None, false) => return Ok(text),
    };
    let before = &text[..offset];
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Err(Error::input(format!("the text {problem}"))
        .at(Location::new(file).with_line(before.matches('\n').count() + 1).with_column(column))
        .with_hint("save the file as UTF-8"))
}
