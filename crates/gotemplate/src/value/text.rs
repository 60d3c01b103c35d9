//! Go's strings, which may hold any bytes.
//!
//! A byte that is not part of valid UTF-8 is kept as one of the last 128 private-use characters. So every string is
//! a Rust `str`, and binary data still survives `.Files.Get`, `b64dec`, `printf` and `b64enc`.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use crate::limits;

/// The character `RAW_BASE + byte` stands for a byte of 0x80 or more.
const RAW_BASE: u32 = 0x10_FF00;
/// The first byte of each such character in UTF-8.
const RAW_LEAD: u8 = 0xF4;
const OVERHEAD: usize = 16;

/// The byte that a character stands for, if it is no real character.
pub fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(RAW_BASE).and_then(|byte| u8::try_from(byte).ok()).filter(|byte| *byte >= 0x80)
}

fn has_raw_bytes(text: &str) -> bool {
    memchr::memchr(RAW_LEAD, text.as_bytes()).is_some()
}

/// The bytes that Go would have in this string. Use it to hash, encode, measure or cut by bytes.
pub fn bytes_of(text: &str) -> Cow<'_, [u8]> {
    if !has_raw_bytes(text) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Cow::Owned(bytes)
}

/// Any bytes as a string, from which [`bytes_of`] gets them back.
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !has_raw_bytes(text)
    {
        return Cow::Borrowed(text);
    }
    let stand_ins = |bytes: &[u8], text: &mut String| {
        text.extend(bytes.iter().filter_map(|byte| char::from_u32(RAW_BASE + u32::from(*byte))));
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match raw_byte(character) {
                Some(_) => stand_ins(character.encode_utf8(&mut [0; 4]).as_bytes(), &mut text),
                None => text.push(character),
            }
        }
        stand_ins(chunk.invalid(), &mut text);
    }
    Cow::Owned(text)
}

/// A shared, immutable string.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Str(Rc<str>);

impl Str {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        text_of(bytes).into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text as Go's JSON encoder sees it: U+FFFD for each byte that is not UTF-8.
    pub fn to_lossy(&self) -> Cow<'_, str> {
        if !has_raw_bytes(self) {
            return Cow::Borrowed(self);
        }
        let mut text = String::with_capacity(self.len());
        for chunk in bytes_of(self).utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
        }
        Cow::Owned(text)
    }
}

impl Drop for Str {
    #[inline]
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            limits::release(self.0.len() + OVERHEAD);
        }
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        limits::hold(text.len() + OVERHEAD);
        Self(text.into())
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Cow<'_, str>> for Str {
    fn from(text: Cow<'_, str>) -> Self {
        (*text).into()
    }
}

impl Default for Str {
    fn default() -> Self {
        "".into()
    }
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Str {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
