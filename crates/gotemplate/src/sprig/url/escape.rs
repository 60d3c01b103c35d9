//! Percent-encoding, with the characters that Go leaves alone in each part of a URL.

use percent_encoding::{percent_decode, percent_encode_byte};

use super::Fault;
use crate::{bytes_of, text_of};

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Userinfo,
    Host,
    Path,
    Query,
    Fragment,
}

impl Part {
    pub(super) fn allows(self, byte: u8) -> bool {
        let marks: &[u8] = match self {
            Self::Userinfo => b"$&+,;=",
            Self::Host => b"!$&'()*+,;=:[]<>\"",
            Self::Path => b"$&+,/:;=@",
            Self::Query => b"",
            Self::Fragment => b"$&+,/:;=?@!()*",
        };
        byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || marks.contains(&byte)
    }
}

pub(crate) fn escape(text: &str, part: Part) -> String {
    let mut out = String::with_capacity(text.len());
    for &byte in bytes_of(text).iter() {
        match (byte, part) {
            (b' ', Part::Query) => out.push('+'),
            _ if part.allows(byte) => out.push(byte.into()),
            _ => out.push_str(percent_encode_byte(byte)),
        }
    }
    out
}

pub(super) fn unescape(text: &str) -> Result<String, Fault> {
    let starts_with_code = |text: &str| text.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(starts_with_code) {
        return Err("invalid URL escape");
    }
    Ok(text_of(&percent_decode(&bytes_of(text)).collect::<Vec<_>>()).into_owned())
}
