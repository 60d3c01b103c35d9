//! Reads the everyday forms of YAML, several times faster than the full parser.
//!
//! Parsing values and checking what templates print would otherwise be most of a render. This reader reports no errors:
//! at an anchor, a tag, a stray tab, a fault or anything else unusual it gives up, with `None`, and the full parser
//! starts over. A property test holds the two to the same results.

mod cursor;
mod scalars;

use std::borrow::Cow;

use cursor::Cursor;
use scalars::Stop;

use super::objects::ObjectKeys;
use super::read::{self, Build, Document};
use super::split::Piece;
use super::tokens::{MAX_DEPTH, Tag};

/// Parsers look no further than about this for the colon after a key.
const MAX_KEY_BYTES: usize = 1_000;

/// The document in `piece`, which is `None` if it is empty.
pub(super) fn document<T: Build>(piece: Piece<'_>) -> Option<Option<Document<T>>> {
    let mut cursor = Cursor::at_content(piece.text)?;
    if cursor.is_at_end() {
        return Some(None);
    }
    let line = piece.lines_before + cursor.line();
    let mut reader = Reader { entries: Vec::new(), depth: 0 };
    let value = reader.node(&mut cursor, None)?;
    // A line that is indented wrongly ends every map and list, and so is left over.
    cursor.is_at_end().then_some(Some(Document { value, line }))
}

struct Reader<'a, T> {
    /// The entries of all the maps that are open, outermost first.
    entries: Vec<(Cow<'a, str>, T)>,
    depth: usize,
}

impl<'a, T: Build> Reader<'a, T> {
    /// Reads what starts a line or follows a dash. `parent` is the column of the map or list that holds it.
    fn node(&mut self, cursor: &mut Cursor<'a>, parent: Option<usize>) -> Option<T> {
        if cursor.is_at_dash() {
            return self.nested(|reader| reader.list(cursor));
        }
        let start = *cursor;
        match Self::key(cursor) {
            Some(key) => self.nested(|reader| reader.map(cursor, key)),
            None => {
                *cursor = start;
                self.value(cursor, parent?)
            }
        }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let value = if self.depth < MAX_DEPTH { read(self) } else { None };
        self.depth -= 1;
        value
    }

    fn list(&mut self, cursor: &mut Cursor<'a>) -> Option<T> {
        let (column, mut items) = (cursor.indent, Vec::new());
        while cursor.indent == column && cursor.is_at_dash() {
            cursor.at += 1;
            cursor.indent += 1 + cursor.skip_spaces();
            if cursor.is_at_line_end() {
                cursor.finish_line()?;
            }
            items.push(if cursor.indent > column { self.node(cursor, Some(column))? } else { omitted()? });
        }
        Some(T::list(items))
    }

    fn map(&mut self, cursor: &mut Cursor<'a>, mut key: Cow<'a, str>) -> Option<T> {
        let (column, start) = (cursor.indent, self.entries.len());
        loop {
            cursor.skip_spaces();
            let value = if cursor.is_at_line_end() {
                cursor.finish_line()?;
                let is_inside = cursor.indent > column || cursor.indent == column && cursor.is_at_dash();
                if is_inside { self.node(cursor, Some(column))? } else { omitted()? }
            } else {
                self.value(cursor, column)?
            };
            self.entries.push((key, value));
            if cursor.indent != column || cursor.is_at_end() {
                return self.finish_map(start);
            }
            key = Self::key(cursor)?;
        }
    }

    /// Makes a map of the entries from `start` on.
    fn finish_map(&mut self, start: usize) -> Option<T> {
        let mut object_keys = ObjectKeys::default();
        if T::HOLDS_OBJECTS && self.entries[start..].iter().any(|(key, _)| object_keys.add(key)) {
            return None;
        }
        Some(T::map(self.entries.drain(start..)))
    }

    /// Reads a key and its colon.
    fn key(cursor: &mut Cursor<'a>) -> Option<Cow<'a, str>> {
        let start = cursor.at;
        let (text, tag) = match cursor.rest() {
            [b'"' | b'\'', ..] => (scalars::quoted(cursor, None)?, Tag::String),
            [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => return None,
            _ => (scalars::plain_start(cursor).filter(|(_, stop)| *stop == Stop::Colon)?.0.into(), Tag::Plain),
        };
        if !matches!(cursor.rest(), [b':'] | [b':', b' ' | b'\n', ..]) || cursor.at - start > MAX_KEY_BYTES {
            return None;
        }
        cursor.at += 1;
        as_key::<T>(text, tag)
    }

    /// Reads a scalar, `[ ]` or `{ }`, and goes on to the next content.
    fn value(&mut self, cursor: &mut Cursor<'a>, parent: usize) -> Option<T> {
        let value = match cursor.byte() {
            b'|' => return read::scalar(&scalars::block(cursor, parent)?, Tag::String).ok(),
            b'>' => return read::scalar(&scalars::block(cursor, parent)?, Tag::Folded).ok(),
            b'"' | b'\'' => read::scalar(&scalars::quoted(cursor, Some(parent))?, Tag::String).ok()?,
            b'[' | b'{' => self.bracketed(cursor)?,
            _ => return read::scalar(&scalars::plain(cursor, parent)?, Tag::Plain).ok(),
        };
        cursor.finish_line()?;
        Some(value)
    }

    /// Reads `[ ]`, `{ }` or a scalar within them, all on one line.
    fn bracketed(&mut self, cursor: &mut Cursor<'a>) -> Option<T> {
        match cursor.byte() {
            b'[' => self.nested(|reader| {
                let mut items = Vec::new();
                members(cursor, b']', |cursor| reader.bracketed(cursor).map(|item| items.push(item)))?;
                Some(T::list(items))
            }),
            b'{' => self.nested(|reader| {
                let start = reader.entries.len();
                members(cursor, b'}', |cursor| reader.bracketed_entry(cursor))?;
                reader.finish_map(start)
            }),
            _ => scalars::in_brackets(cursor).and_then(|(text, tag)| read::scalar(&text, tag).ok()),
        }
    }

    fn bracketed_entry(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let start = cursor.at;
        let (text, tag) = scalars::in_brackets(cursor)?;
        let is_short = cursor.at - start <= MAX_KEY_BYTES;
        (is_short && cursor.take(b':') && (cursor.skip_spaces() > 0 || tag == Tag::String)).then_some(())?;
        let entry = (as_key::<T>(text, tag)?, self.bracketed(cursor)?);
        self.entries.push(entry);
        Some(())
    }
}

/// Reads from an opening bracket to the closing one, calling `member` between the commas.
fn members<'a>(
    cursor: &mut Cursor<'a>,
    close: u8,
    mut member: impl FnMut(&mut Cursor<'a>) -> Option<()>,
) -> Option<()> {
    cursor.at += 1;
    loop {
        cursor.skip_spaces();
        if cursor.take(close) {
            return Some(());
        }
        member(cursor)?;
        cursor.skip_spaces();
        if !cursor.take(b',') {
            return cursor.take(close).then_some(());
        }
    }
}

fn as_key<T: Build>(text: Cow<'_, str>, tag: Tag) -> Option<Cow<'_, str>> {
    if text == "<<" { None } else { read::key::<T>(text, tag).ok() }
}

fn omitted<T: Build>() -> Option<T> {
    read::scalar("", Tag::Plain).ok()
}
