//! Go's quoted strings and characters.

use std::fmt::Write as _;

use crate::raw_byte;

/// Go's `unicode.IsPrint`: letters, marks, numbers, punctuation, symbols and the plain space.
pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return matches!(character, ' '..='~');
    }
    // Rust escapes the same classes, and marks too if they come first.
    let mut pair = [b'a'; 5];
    let length = 1 + character.encode_utf8(&mut pair[1..]).len();
    str::from_utf8(&pair[..length]).is_ok_and(|pair| pair.escape_debug().nth(1) == Some(character))
}

/// Appends the text as `%q` and `strconv.Quote` write it.
pub fn write_quoted(out: &mut String, text: &str) {
    write_quoted_with(out, text, '"', false);
}

pub(super) fn write_quoted_with(out: &mut String, mut text: &str, quote: char, only_ascii: bool) {
    out.reserve(text.len() + 2);
    out.push(quote);
    loop {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && *byte != b'\\' && char::from(*byte) != quote;
        let (plain, rest) = text.split_at(text.bytes().take_while(is_plain).count());
        out.push_str(plain);
        let mut rest = rest.chars();
        let Some(character) = rest.next() else { break };
        write_escaped(out, character, only_ascii);
        text = rest.as_str();
    }
    out.push(quote);
}

fn write_escaped(out: &mut String, character: char, only_ascii: bool) {
    let letter = match character {
        '\\' | '"' | '\'' => character,
        '\x07' => 'a',
        '\x08' => 'b',
        '\x0c' => 'f',
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '\x0b' => 'v',
        _ if !only_ascii && is_printable(character) => return out.push(character),
        _ => {
            let _ = match (raw_byte(character), u32::from(character)) {
                (Some(byte), _) => write!(out, "\\x{byte:02x}"),
                (None, code @ ..0x80) => write!(out, "\\x{code:02x}"),
                (None, code @ ..0x1_0000) => write!(out, "\\u{code:04x}"),
                (None, code) => write!(out, "\\U{code:08x}"),
            };
            return;
        }
    };
    out.push('\\');
    out.push(letter);
}

pub(super) fn can_backquote(text: &str) -> bool {
    text.chars().all(|character| match character {
        '\t' => true,
        '`' | '\u{feff}' => false,
        _ => !character.is_ascii_control() && raw_byte(character).is_none(),
    })
}
