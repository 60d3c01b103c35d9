//! Reads JSON into values. Every number becomes a `float64`.
//!
//! Helm's `fromJson` hands its error to the template as data, so the messages are worded as Go's are.

use crate::{CallError, CallResult, Context, Map, Str, Value, bytes_of, fmt, limits};

pub fn read(context: &Context, text: &str) -> CallResult {
    context.charge(text.len() / 8)?;
    let mut reader = Reader { context, rest: &bytes_of(text), values: 0 };
    let value = reader.value(0)?;
    reader.skip_spaces();
    if reader.rest.is_empty() { Ok(value) } else { Err(reader.unexpected("after top-level value")) }
}

struct Reader<'a> {
    context: &'a Context<'a>,
    rest: &'a [u8],
    /// How many were read so far.
    values: usize,
}

impl Reader<'_> {
    fn unexpected(&self, place: &str) -> CallError {
        // Go feeds its scanner a space at the end, which is an error of its own inside a word or a number.
        let ends_in_word = place.starts_with("in ") && place != "in string literal" || place.starts_with("after dec");
        let character = match self.rest.first() {
            Some(byte) => char::from(*byte),
            None if ends_in_word => ' ',
            None => return CallError::new("unexpected end of JSON input"),
        };
        let mut quoted = String::new();
        fmt::write_quoted(&mut quoted, character.encode_utf8(&mut [0; 4]));
        let shown = match character {
            '\'' => "\\'",
            '"' => "\"",
            _ => quoted.trim_matches('"'),
        };
        CallError::new(format!("invalid character '{shown}' {place}"))
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> usize {
        let count = self.rest.iter().take_while(|byte| test(**byte)).count();
        self.rest = &self.rest[count..];
        count
    }

    fn skip_spaces(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    /// Takes the next byte if it is one of `wanted`.
    fn eat(&mut self, wanted: &[u8]) -> bool {
        let found = self.rest.first().is_some_and(|byte| wanted.contains(byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn eat_token(&mut self, wanted: u8) -> bool {
        self.skip_spaces();
        self.eat(&[wanted])
    }

    fn value(&mut self, depth: usize) -> CallResult {
        self.values += 1;
        self.context.reserve_items(self.values)?;
        self.skip_spaces();
        match self.rest.first() {
            Some(b'{') => limits::descend(depth, |depth| self.object(depth)),
            Some(b'[') => limits::descend(depth, |depth| self.array(depth)),
            Some(b'"') => self.string().map(Value::Str),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word("true", true.into()),
            Some(b'f') => self.word("false", false.into()),
            Some(b'n') => self.word("null", Value::Nil),
            _ => Err(self.unexpected("looking for beginning of value")),
        }
    }

    /// Reads from an opening bracket to the closing one, calling `member` between the commas.
    fn members(
        &mut self,
        close: u8,
        after: &str,
        mut member: impl FnMut(&mut Self) -> CallResult<()>,
    ) -> CallResult<()> {
        self.eat(b"{[");
        if self.eat_token(close) {
            return Ok(());
        }
        member(self)?;
        while self.eat_token(b',') {
            member(self)?;
        }
        if self.eat_token(close) { Ok(()) } else { Err(self.unexpected(after)) }
    }

    fn array(&mut self, depth: usize) -> CallResult {
        let mut items = Vec::new();
        self.members(b']', "after array element", |reader| reader.value(depth).map(|item| items.push(item)))?;
        Ok(items.into())
    }

    fn object(&mut self, depth: usize) -> CallResult {
        let mut pairs = Vec::new();
        self.members(b'}', "after object key:value pair", |reader| {
            reader.skip_spaces();
            if !reader.rest.starts_with(b"\"") {
                return Err(reader.unexpected("looking for beginning of object key string"));
            }
            let key = reader.string()?;
            if !reader.eat_token(b':') {
                return Err(reader.unexpected("after object key"));
            }
            reader.value(depth).map(|value| pairs.push((key, value)))
        })?;
        Ok(Map::from(pairs).into())
    }

    fn word(&mut self, word: &str, meaning: Value) -> CallResult {
        match word.bytes().find(|letter| !self.eat(&[*letter])) {
            Some(letter) => Err(self.unexpected(&format!("in literal {word} (expecting '{}')", char::from(letter)))),
            None => Ok(meaning),
        }
    }

    fn digits(&mut self, place: &str) -> CallResult<()> {
        if self.take_while(|byte| byte.is_ascii_digit()) > 0 { Ok(()) } else { Err(self.unexpected(place)) }
    }

    fn number(&mut self) -> CallResult {
        let start = self.rest;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.eat(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let text = String::from_utf8_lossy(&start[..start.len() - self.rest.len()]);
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        number.map(Value::Float).ok_or_else(|| {
            CallError::new(format!("json: cannot unmarshal number {text} into Go value of type float64"))
        })
    }

    fn string(&mut self) -> CallResult<Str> {
        self.eat(b"\"");
        let mut out = String::new();
        loop {
            let start = self.rest;
            let length = self.take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\'));
            for chunk in start[..length].utf8_chunks() {
                out.push_str(chunk.valid());
                out.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
            }
            if self.eat(b"\"") {
                return Ok(Str::from_bytes(out.as_bytes()));
            } else if !self.eat(b"\\") {
                return Err(self.unexpected("in string literal"));
            }
            out.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> CallResult<char> {
        if !self.eat(b"u") {
            let known = b"\"\\/bfnrt".iter().zip("\"\\/\x08\x0c\n\r\t".chars()).find(|(name, _)| self.eat(&[**name]));
            return known.map(|(_, meaning)| meaning).ok_or_else(|| self.unexpected("in string escape code"));
        }
        let first = self.code_unit()?;
        let after_first = self.rest;
        if (0xd800..0xdc00).contains(&first)
            && self.eat(b"\\")
            && self.eat(b"u")
            && let Some(Ok(pair)) = char::decode_utf16([first, self.code_unit()?]).next()
        {
            return Ok(pair);
        }
        self.rest = after_first;
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&mut self) -> CallResult<u16> {
        (0..4).try_fold(0, |unit, _| {
            let digit = self.rest.first().and_then(|byte| char::from(*byte).to_digit(16));
            let digit = digit.ok_or_else(|| self.unexpected("in \\u hexadecimal character escape"))?;
            self.rest = &self.rest[1..];
            Ok(unit << 4 | digit as u16)
        })
    }
}
