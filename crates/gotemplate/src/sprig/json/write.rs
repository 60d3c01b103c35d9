//! Writes values as JSON.

use std::fmt::Write;

use crate::{CallError, CallResult, Object, Value, limits, raw_byte};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// On one line, with `<`, `>` and `&` escaped.
    Compact,
    /// As `Compact`, but indented.
    Pretty,
    /// As `Compact`, but with `<`, `>` and `&` as they are.
    Raw,
}

pub(super) fn write(value: &Value, style: Style) -> CallResult {
    let mut writer = Writer { out: String::new(), style, level: 0 };
    writer.value(value, 0)?;
    Ok(writer.out.into())
}

struct Writer {
    out: String,
    style: Style,
    /// How many lists and maps are open.
    level: usize,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> CallResult<()> {
        limits::spend(2);
        match value {
            Value::Str(text) => self.string(text)?,
            Value::Float(number) => self.float(*number)?,
            Value::List(list) if !list.is_nil() => {
                self.group(['[', ']'], list.iter().map(|item| (None, item)), depth)?
            }
            Value::Map(map) if !map.is_nil() => {
                self.group(['{', '}'], map.entries().iter().map(|(key, value)| (Some(key.as_str()), value)), depth)?;
            }
            Value::Object(object) => limits::descend(depth, |depth| self.object(&**object, depth))?,
            other => _ = write!(self.out, "{}", other.to_json()?),
        }
        limits::check_text(self.out.len())
    }

    /// A struct keeps the order of its fields, where JSON knows them by the same names.
    fn object(&mut self, object: &dyn Object, depth: usize) -> CallResult<()> {
        let (data, fields) = (object.to_data(), object.fields());
        let Some(map) = data.as_map().filter(|map| !map.is_nil()) else { return self.value(&data, depth) };
        let mut entries = map.to_vec();
        entries.sort_by_key(|(key, _)| fields.iter().position(|(name, _)| name.eq_ignore_ascii_case(key)));
        self.group(['{', '}'], entries.iter().map(|(key, value)| (Some(key.as_str()), value)), depth)
    }

    fn group<'a>(
        &mut self,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
        depth: usize,
    ) -> CallResult<()> {
        self.out.push(open);
        self.level += 1;
        let mut is_empty = true;
        limits::descend(depth, |depth| {
            for (key, value) in members {
                if !std::mem::take(&mut is_empty) {
                    self.out.push(',');
                }
                self.new_line();
                if let Some(key) = key {
                    self.string(key)?;
                    self.out.push_str(if self.style == Style::Pretty { ": " } else { ":" });
                }
                self.value(value, depth)?;
            }
            Ok(())
        })?;
        self.level -= 1;
        if !is_empty {
            self.new_line();
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self) {
        if self.style == Style::Pretty {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", self.level));
        }
    }

    /// As JavaScript prints numbers.
    fn float(&mut self, number: f64) -> CallResult<()> {
        let _ = match number.abs() {
            size if !size.is_finite() => return Err(CallError::new(format!("json: unsupported value: {number}"))),
            0.0 | 1e-6..1e21 => write!(self.out, "{number}"),
            ..1.0 => write!(self.out, "{number:e}"),
            _ => self.out.write_str(&format!("{number:e}").replace('e', "e+")),
        };
        Ok(())
    }

    fn string(&mut self, mut text: &str) -> CallResult<()> {
        let is_plain = |byte: u8| matches!(byte, b' '..=0x7f) && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
        self.out.push('"');
        loop {
            let (plain, rest) = text.split_at(text.bytes().position(|byte| !is_plain(byte)).unwrap_or(text.len()));
            self.out.push_str(plain);
            let Some(special) = rest.chars().next() else { break };
            self.character(special);
            limits::check_text(self.out.len())?;
            text = &rest[special.len_utf8()..];
        }
        self.out.push('"');
        Ok(())
    }

    fn character(&mut self, character: char) {
        match character {
            '"' | '\\' => self.out.extend(['\\', character]),
            '\x08' => self.out.push_str("\\b"),
            '\x0c' => self.out.push_str("\\f"),
            '\n' => self.out.push_str("\\n"),
            '\r' => self.out.push_str("\\r"),
            '\t' => self.out.push_str("\\t"),
            '<' | '>' | '&' if self.style == Style::Raw => self.out.push(character),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                _ = write!(self.out, "\\u{:04x}", u32::from(character))
            }
            _ if raw_byte(character).is_some() => self.out.push_str("\\ufffd"),
            _ => self.out.push(character),
        }
    }
}
