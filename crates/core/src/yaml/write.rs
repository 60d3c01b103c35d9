//! Writes values as YAML, byte for byte as Helm does.

use std::fmt::Write;

use super::key_order;
use super::quoting::{self, Quoting, is_break, is_printable};
use super::scalar::{Scalar, spell_float};
use crate::error::{Error, ErrorKind, Result};

const INDENT: usize = 2;
/// A line is folded at the first space past this column.
const WIDTH: usize = 80;
/// A longer key is written after `? `.
const MAX_INLINE_KEY: usize = 128;
/// Limits for trees that can hold themselves, or one value many times over.
const MAX_DEPTH: usize = 200;
const MAX_MIB: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Helm's `toYaml`.
    Helm,
    /// Helm's `toYamlPretty`: lists are indented, lines are not folded, and a float stays one (`1e+06`).
    Pretty,
    /// As `Helm`, but with quotes wherever a reader would otherwise get another value.
    Lossless,
}

/// A tree that can be written as YAML.
pub trait View {
    /// Calls exactly one of [`Writer::scalar`], [`Writer::list`] and [`Writer::map`].
    fn write_to(&self, writer: &mut Writer);
}

impl<T: View + ?Sized> View for &T {
    fn write_to(&self, writer: &mut Writer) {
        T::write_to(self, writer);
    }
}

/// `value` as one document with a final newline.
///
/// Fails with `ErrorKind::Limit` on a tree that is too deep or too large, and with `ErrorKind::Input` where
/// `toYaml` fails too: on an infinite number or NaN.
pub fn write(value: &impl View, style: Style) -> Result<String> {
    let mut writer = Writer { limited: true, ..Writer::unlimited(style) };
    let text = writer.document(value);
    writer.failure.map_or(Ok(text), Err)
}

/// What stands before a value on its line.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    /// `key:`
    Key,
    /// `-`, `?` or a lone `:`
    Indicator,
}

pub struct Writer {
    text: String,
    style: Style,
    after: After,
    /// How many maps and lists are open.
    depth: usize,
    /// The column of the lines inside the value that is being written.
    indent: usize,
    /// Where the current line starts in `text`.
    line_start: usize,
    limited: bool,
    failure: Option<Error>,
}

impl Writer {
    pub(super) fn unlimited(style: Style) -> Self {
        let (text, after) = (String::new(), After::Nothing);
        Self { text, style, after, depth: 0, indent: 0, line_start: 0, limited: false, failure: None }
    }

    pub(super) fn document(&mut self, value: &impl View) -> String {
        value.write_to(self);
        self.start_line(0);
        std::mem::take(&mut self.text)
    }

    pub fn scalar(&mut self, scalar: Scalar<'_>) {
        self.separate();
        match if self.style == Style::Pretty { scalar } else { scalar.through_json() } {
            Scalar::Null => self.text.push_str("null"),
            Scalar::Bool(flag) => self.print(format_args!("{flag}")),
            Scalar::Int(number) => self.print(format_args!("{number}")),
            Scalar::Uint(number) => self.print(format_args!("{number}")),
            Scalar::Float(number) if !number.is_finite() && self.style != Style::Pretty => {
                self.failure = Some(Error::input(format!("{number} cannot be written as YAML")));
            }
            Scalar::Float(number) => self.text.push_str(&spell_float(number)),
            Scalar::String(text) => self.string(text, self.style != Style::Pretty),
        }
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = impl View>) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            return self.empty("[]");
        }
        let hangs = self.after == After::Key && self.style != Style::Pretty;
        let column = if hangs { self.indent - INDENT } else { self.indent };
        for item in items {
            if self.has_failed() {
                return;
            }
            self.start_entry(column);
            self.text.push('-');
            self.child(&item, After::Indicator, column);
        }
    }

    /// The entries may come in any order.
    pub fn map<K: AsRef<str>, V: View>(&mut self, entries: impl IntoIterator<Item = (K, V)>) {
        let mut entries: Vec<(K, V)> = entries.into_iter().collect();
        key_order::sort(&mut entries, &|(key, _)| key.as_ref(), self.style);
        self.fields(entries);
    }

    /// A map whose entries keep the order given.
    pub fn fields<K: AsRef<str>, V: View>(&mut self, entries: Vec<(K, V)>) {
        if entries.is_empty() {
            return self.empty("{}");
        }
        let column = self.indent;
        for (key, value) in &entries {
            if self.has_failed() {
                return;
            }
            let key = key.as_ref();
            self.start_entry(column);
            let after = if key.len() <= MAX_INLINE_KEY && !key.contains(is_break) {
                self.string(key, false);
                After::Key
            } else {
                self.text.push('?');
                self.child(&Text(key), After::Indicator, column);
                self.start_line(column);
                After::Indicator
            };
            self.text.push(':');
            self.child(value, after, column);
        }
    }

    fn child(&mut self, value: &impl View, after: After, column: usize) {
        (self.after, self.indent) = (after, column + INDENT);
        self.depth += 1;
        value.write_to(self);
        self.depth -= 1;
        self.after = After::Nothing;
    }

    fn has_failed(&mut self) -> bool {
        if self.limited && self.failure.is_none() {
            let excess = if self.depth >= MAX_DEPTH {
                format!("the value holds itself, or nests more than {MAX_DEPTH} deep")
            } else if self.text.len() > MAX_MIB << 20 {
                format!("the value is larger than {MAX_MIB} MiB as YAML")
            } else {
                return false;
            };
            self.failure = Some(Error::new(ErrorKind::Limit, excess));
        }
        self.failure.is_some()
    }

    fn print(&mut self, text: std::fmt::Arguments) {
        // Writing to a `String` cannot fail.
        let _ = self.text.write_fmt(text);
    }

    fn separate(&mut self) {
        if self.after != After::Nothing {
            self.text.push(' ');
        }
    }

    fn empty(&mut self, brackets: &str) {
        self.separate();
        self.text.push_str(brackets);
    }

    /// The first entry of a map or list shares the line of a `-` before it.
    fn start_entry(&mut self, column: usize) {
        match std::mem::replace(&mut self.after, After::Nothing) {
            After::Indicator => self.text.push(' '),
            After::Key | After::Nothing => self.start_line(column),
        }
    }

    fn start_line(&mut self, column: usize) {
        if self.text.len() > self.line_start {
            self.line_break('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', column));
    }

    fn line_break(&mut self, character: char) {
        self.text.push(character);
        self.line_start = self.text.len();
    }

    fn string(&mut self, text: &str, fold: bool) {
        let indent = self.indent.max(INDENT);
        match quoting::choose(text, self.style) {
            Quoting::Plain => self.words(text, fold, indent, false, String::push_str),
            Quoting::Single => {
                self.text.push('\'');
                self.lines(text, indent, |writer, line| {
                    writer.words(line, fold, indent, false, |out, word| out.push_str(&word.replace('\'', "''")));
                });
                self.text.push('\'');
            }
            Quoting::Double => {
                self.text.push('"');
                if text.starts_with('\u{feff}') {
                    // Go takes every character of such a string for a byte order mark.
                    text.chars().for_each(|character| escape(&mut self.text, character));
                } else {
                    self.words(text, fold, indent, true, push_escaped);
                }
                self.text.push('"');
            }
            Quoting::Literal => {
                self.literal_header(text);
                self.lines(text, indent, |writer, line| writer.text.push_str(line));
            }
        }
    }

    fn literal_header(&mut self, text: &str) {
        self.text.push('|');
        if text.starts_with(|first| first == ' ' || is_break(first)) {
            self.print(format_args!("{INDENT}"));
        }
        match text.strip_suffix(is_break) {
            None => self.text.push('-'),
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.text.push('+'),
            Some(_) => {}
        }
        self.line_break('\n');
    }

    /// Writes each line with `write`, and indents those that start a line of the output and are not empty.
    fn lines(&mut self, text: &str, indent: usize, write: impl Fn(&mut Self, &str)) {
        for line in text.split_inclusive(is_break) {
            let content = line.trim_end_matches(is_break);
            if !content.is_empty() && self.text.len() == self.line_start {
                self.start_line(indent);
            }
            write(self, content);
            line[content.len()..].chars().for_each(|end| self.line_break(end));
        }
    }

    /// Writes `text` word by word, and folds the line at a space once it is too long. A run of spaces can be
    /// folded only where `escapes` are understood.
    fn words(&mut self, text: &str, fold: bool, indent: usize, escapes: bool, push: impl Fn(&mut String, &str)) {
        if !fold || !text.contains(' ') {
            return push(&mut self.text, text);
        }
        let (mut column, mut counted) = (0, self.line_start);
        let mut rest = text;
        while let Some((word, after)) = rest.split_once(' ') {
            push(&mut self.text, word);
            column += self.text[counted..].chars().count();
            counted = self.text.len();
            let in_run = after.starts_with(' ');
            if column > WIDTH && !word.is_empty() && !after.is_empty() && (escapes || !in_run) {
                self.start_line(indent);
                self.text.extend(in_run.then_some('\\'));
                (column, counted) = (0, self.line_start);
            } else {
                self.text.push(' ');
            }
            rest = after;
        }
        push(&mut self.text, rest);
    }
}

struct Text<'a>(&'a str);

impl View for Text<'_> {
    fn write_to(&self, writer: &mut Writer) {
        writer.scalar(Scalar::String(self.0));
    }
}

fn push_escaped(out: &mut String, text: &str) {
    for character in text.chars() {
        if is_printable(character) && !is_break(character) && !matches!(character, '"' | '\\') {
            out.push(character);
        } else {
            escape(out, character);
        }
    }
}

fn escape(out: &mut String, character: char) {
    out.push('\\');
    out.push(match character {
        '"' | '\\' => character,
        '\0' => '0',
        '\u{7}' => 'a',
        '\u{8}' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\u{b}' => 'v',
        '\u{c}' => 'f',
        '\r' => 'r',
        '\u{1b}' => 'e',
        '\u{85}' => 'N',
        '\u{a0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        _ => {
            return out.push_str(&match u32::from(character) {
                code @ ..=0xFF => format!("x{code:02X}"),
                code @ ..=0xFFFF => format!("u{code:04X}"),
                code => format!("U{code:08X}"),
            });
        }
    });
}
