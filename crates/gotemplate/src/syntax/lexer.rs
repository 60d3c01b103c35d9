//! Splits source into text and actions, and actions into tokens.

use memchr::memmem::Finder;

use super::{Parsed, Span, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    /// A function's name, a keyword, `true`, `false` or `nil`.
    Word,
    Dot,
    /// One or more fields with nothing between them: `.a.b`.
    Fields,
    Variable,
    Number,
    Character,
    /// A string whose value is the text between its quotes.
    PlainString,
    EscapedString,
    Declare,
    Assign,
    Comma,
    Pipe,
    Open,
    Close,
    /// `}}`
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) span: Span,
    pub(super) follows_space: bool,
}

pub(super) struct Lexer<'a> {
    source: &'a str,
    opening: Finder<'static>,
    /// The parser may set this back to read tokens again.
    pub(super) position: usize,
    /// Where the current action begins.
    pub(super) action: Span,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

const IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, opening: Finder::new("{{"), position: 0, action: Span::default() }
    }

    /// Zero past the end.
    #[inline]
    fn byte(&self, index: usize) -> u8 {
        self.source.as_bytes().get(index).copied().unwrap_or(0)
    }

    fn rest(&self, index: usize) -> &'a [u8] {
        self.source.as_bytes().get(index..).unwrap_or_default()
    }

    #[inline]
    fn skip_spaces(&self, index: usize) -> usize {
        index + self.rest(index).iter().take_while(|byte| is_space(**byte)).count()
    }

    /// Reads up to and into the next action. Gives the trimmed text, and whether an action follows it.
    pub(super) fn text(&mut self) -> (Span, bool) {
        let start = self.position;
        let rest = self.rest(start);
        let found = if rest.starts_with(b"{{") { Some(0) } else { self.opening.find(rest) };
        let Some(mut length) = found else {
            self.position = self.source.len();
            return (Span::new(start, self.position), false);
        };
        self.position = start + length + 2;
        self.action = Span::new(start + length, self.position);
        if self.byte(self.position) == b'-' && is_space(self.byte(self.position + 1)) {
            self.position += 2;
            length -= rest[..length].iter().rev().take_while(|byte| is_space(**byte)).count();
        }
        (Span::new(start, start + length), true)
    }

    /// Skips the action just entered, if it is a comment.
    pub(super) fn skip_comment(&mut self) -> Parsed<bool> {
        if !self.rest(self.position).starts_with(b"/*") {
            return Ok(false);
        }
        let inside = self.position + 2;
        let Some(star) = memchr::memchr_iter(b'*', self.rest(inside)).find(|at| self.byte(inside + at + 1) == b'/')
        else {
            return refuse(self.action, "unclosed comment");
        };
        let after = inside + star + 2;
        self.position = match self.rest(after) {
            [b'}', b'}', ..] => after + 2,
            [space, b'-', b'}', b'}', ..] if is_space(*space) => self.skip_spaces(after + 4),
            _ => return refuse(Span::new(after - 2, after), "comment ends before closing delimiter"),
        };
        Ok(true)
    }

    /// The next token of the current action.
    pub(super) fn token(&mut self) -> Parsed<Token> {
        let start = self.skip_spaces(self.position);
        let follows_space = start > self.position;
        let (kind, end) = match self.rest(start) {
            [] => return refuse(self.action, "unclosed action"),
            [b'}', b'}', ..] => (TokenKind::End, start + 2),
            [b'-', b'}', b'}', ..] if follows_space => {
                self.position = self.skip_spaces(start + 3);
                return Ok(Token { kind: TokenKind::End, span: Span::new(start, start + 3), follows_space });
            }
            [b'.', b'0'..=b'9', ..] | [b'+' | b'-' | b'0'..=b'9', ..] => (TokenKind::Number, self.number(start)?),
            [b'.', ..] => self.fields(start)?,
            [b'$', ..] => (TokenKind::Variable, self.word(start + 1)?),
            [b'"', ..] => self.quoted(start, b'"')?,
            [b'\'', ..] => (TokenKind::Character, self.quoted(start, b'\'')?.1),
            [b'`', inside @ ..] => match memchr::memchr(b'`', inside) {
                Some(length) if inside[..length].contains(&b'\r') => (TokenKind::EscapedString, start + length + 2),
                Some(length) => (TokenKind::PlainString, start + length + 2),
                None => return refuse(Span::new(start, start + 1), "unterminated raw quoted string"),
            },
            [b'|', ..] => (TokenKind::Pipe, start + 1),
            [b'(', ..] => (TokenKind::Open, start + 1),
            [b')', ..] => (TokenKind::Close, start + 1),
            [b',', ..] => (TokenKind::Comma, start + 1),
            [b'=', ..] => (TokenKind::Assign, start + 1),
            [b':', b'=', ..] => (TokenKind::Declare, start + 2),
            [b':', ..] => return refuse(Span::new(start, start + 1), "expected :="),
            _ => match self.word(start)? {
                end if end > start => (TokenKind::Word, end),
                _ => return self.bad_character(start),
            },
        };
        self.position = end;
        Ok(Token { kind, span: Span::new(start, end), follows_space })
    }

    fn character(&self, index: usize) -> Option<char> {
        self.source.get(index..)?.chars().next()
    }

    #[inline]
    fn skip_word(&self, mut index: usize) -> usize {
        loop {
            index += self.rest(index).iter().take_while(|byte| IS_WORD_BYTE[usize::from(**byte)]).count();
            if self.byte(index).is_ascii() {
                return index;
            }
            match self.character(index) {
                Some(letter) if letter.is_alphanumeric() => index += letter.len_utf8(),
                _ => return index,
            }
        }
    }

    /// The end of a name, which may be empty.
    #[inline]
    fn word(&self, start: usize) -> Parsed<usize> {
        let end = self.skip_word(start);
        match self.rest(end) {
            [] | [b' ' | b'\t' | b'\r' | b'\n' | b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => {
                Ok(end)
            }
            _ => self.bad_character(end),
        }
    }

    #[cold]
    fn bad_character<T>(&self, index: usize) -> Parsed<T> {
        let character = self.character(index).unwrap_or_default();
        let span = Span::new(index, index + character.len_utf8());
        refuse(span, format_args!("bad character U+{:04X} {character:?}", u32::from(character)))
    }

    fn fields(&self, start: usize) -> Parsed<(TokenKind, usize)> {
        let mut end = start;
        while self.byte(end) == b'.' && !self.byte(end + 1).is_ascii_digit() {
            match self.word(end + 1)? {
                next if next > end + 1 => end = next,
                _ => break,
            }
        }
        Ok(if end == start { (TokenKind::Dot, start + 1) } else { (TokenKind::Fields, end) })
    }

    fn quoted(&self, start: usize, quote: u8) -> Parsed<(TokenKind, usize)> {
        let mut kind = TokenKind::PlainString;
        let mut index = start + 1;
        loop {
            index += self.rest(index).iter().take_while(|byte| ![quote, b'\\', b'\n'].contains(byte)).count();
            match self.rest(index) {
                [byte, ..] if *byte == quote => return Ok((kind, index + 1)),
                [b'\\', next, ..] if *next != b'\n' => (kind, index) = (TokenKind::EscapedString, index + 2),
                _ if quote == b'"' => return refuse(Span::new(start, start + 1), "unterminated quoted string"),
                _ => return refuse(Span::new(start, start + 1), "unterminated character constant"),
            }
        }
    }

    /// The end of something shaped like a number, or like the sum of two that makes a complex one.
    fn number(&self, start: usize) -> Parsed<usize> {
        let mut end = self.skip_number(start);
        if matches!(self.byte(end), b'+' | b'-') {
            end = self.skip_number(end);
        }
        match self.skip_word(end) {
            after if after > end => refuse(Span::new(start, after), "bad number syntax"),
            _ => Ok(end),
        }
    }

    fn skip_number(&self, start: usize) -> usize {
        let skip_one = |index: usize, set: &[u8]| index + usize::from(set.contains(&self.byte(index)));
        let skip_digits = |index: usize, radix: u32| {
            index
                + self
                    .rest(index)
                    .iter()
                    .take_while(|byte| **byte == b'_' || char::from(**byte).is_digit(radix))
                    .count()
        };
        let index = skip_one(start, b"+-");
        let (radix, exponent, index) = match self.rest(index) {
            [b'0', b'x' | b'X', ..] => (16, &b"pP"[..], index + 2),
            [b'0', b'o' | b'O', ..] => (8, &[][..], index + 2),
            [b'0', b'b' | b'B', ..] => (2, &[][..], index + 2),
            _ => (10, &b"eE"[..], index),
        };
        let mut index = skip_digits(index, radix);
        if self.byte(index) == b'.' {
            index = skip_digits(index + 1, radix);
        }
        if exponent.contains(&self.byte(index)) {
            index = skip_digits(skip_one(index + 1, b"+-"), 10);
        }
        skip_one(index, b"i")
    }
}
