//! From a file's bytes to text.

use std::borrow::Cow;

use crate::error::{Error, Location, Result};

/// The text of a file in UTF-8, UTF-16 or UTF-32, without its byte order mark.
pub fn decode<'a>(bytes: &'a [u8], file: &str) -> Result<Cow<'a, str>> {
    let decoded = match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, 0, 0, rest @ ..] => utf32(rest, u32::from_le_bytes),
        [0, 0, 0xFE, 0xFF, rest @ ..] => utf32(rest, u32::from_be_bytes),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // With no mark, the zero beside the first character gives UTF-16 away.
        [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    };
    decoded.map_err(|Undecodable { encoding, before }| {
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Error::input(format!("the text is not valid {encoding}"))
            .at(Location::new(file).with_line(before.matches('\n').count() + 1).with_column(column))
            .with_hint("save the file as UTF-8")
    })
}

struct Undecodable {
    encoding: &'static str,
    before: String,
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, Undecodable> {
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| Undecodable {
        encoding: "UTF-8",
        before: String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into_owned(),
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, Undecodable> {
    let (units, rest) = bytes.as_chunks();
    collect("UTF-16", char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok), rest)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<Cow<'static, str>, Undecodable> {
    let (units, rest) = bytes.as_chunks();
    collect("UTF-32", units.iter().copied().map(unit).map(char::from_u32), rest)
}

fn collect(
    encoding: &'static str,
    characters: impl Iterator<Item = Option<char>>,
    left_over: &[u8],
) -> Result<Cow<'static, str>, Undecodable> {
    let mut text = String::new();
    for character in characters.chain(left_over.first().map(|_| None)) {
        match character {
            Some(character) => text.push(character),
            None => return Err(Undecodable { encoding, before: text }),
        }
    }
    Ok(text.into())
}
