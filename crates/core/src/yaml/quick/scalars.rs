//! The forms of a scalar. `parent` is the column of the map or list that holds it, past which its lines must start.

use std::borrow::Cow;
use std::iter::repeat_n;

use memchr::memchr3;

use super::cursor::Cursor;
use crate::yaml::tokens::Tag;

/// What ends a line of unquoted text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    Colon,
    Comment,
    LineBreak,
}

fn can_start_plain(rest: &[u8]) -> bool {
    match rest {
        [] | [b'-' | b'?' | b':'] | [b'-' | b'?' | b':', b' ' | b'\n', ..] => false,
        [first, ..] => !matches!(
            first,
            b',' | b'['
                | b']'
                | b'{'
                | b'}'
                | b'#'
                | b'&'
                | b'*'
                | b'!'
                | b'|'
                | b'>'
                | b'\''
                | b'"'
                | b'%'
                | b'@'
                | b'`'
        ),
    }
}

/// The first line of an unquoted scalar.
pub(super) fn plain_start<'a>(cursor: &mut Cursor<'a>) -> Option<(&'a str, Stop)> {
    if can_start_plain(cursor.rest()) { plain_line(cursor) } else { None }
}

fn plain_line<'a>(cursor: &mut Cursor<'a>) -> Option<(&'a str, Stop)> {
    let start = cursor.at;
    let stop = loop {
        cursor.at += memchr3(b':', b'#', b'\n', cursor.rest()).unwrap_or(cursor.rest().len());
        match cursor.rest() {
            [] | [b'\n', ..] => break Stop::LineBreak,
            [b':'] | [b':', b' ' | b'\n', ..] => break Stop::Colon,
            [b'#', ..] if cursor.text.as_bytes()[..cursor.at].ends_with(b" ") => break Stop::Comment,
            _ => cursor.at += 1,
        }
    };
    let line = &cursor.text[start..cursor.at];
    (!cursor.has_tabs || !line.contains('\t')).then(|| (line.trim_ascii_end(), stop))
}

/// Reads an unquoted value, and goes on to the next content.
pub(super) fn plain<'a>(cursor: &mut Cursor<'a>, parent: usize) -> Option<Cow<'a, str>> {
    let (first, mut stop) = plain_start(cursor)?;
    let mut text = Cow::Borrowed(first);
    while stop == Stop::LineBreak {
        let gap = cursor.next_content();
        if cursor.indent <= parent || gap.has_comment {
            return Some(text);
        }
        let line;
        (line, stop) = plain_line(cursor)?;
        fold(text.to_mut(), gap.line_breaks);
        text.to_mut().push_str(line);
    }
    cursor.finish_line().map(|()| text)
}

/// One line break stands for a space, and each further one for itself.
fn fold(text: &mut String, line_breaks: usize) {
    match line_breaks {
        1 => text.push(' '),
        _ => text.extend(repeat_n('\n', line_breaks - 1)),
    }
}

/// A scalar inside `[ ]` or `{ }`, on one line.
pub(super) fn in_brackets<'a>(cursor: &mut Cursor<'a>) -> Option<(Cow<'a, str>, Tag)> {
    if matches!(cursor.byte(), b'"' | b'\'') {
        return Some((quoted(cursor, None)?, Tag::String));
    }
    let (start, rest) = (cursor.at, cursor.rest());
    cursor.at += rest.iter().position(|byte| b",[]{}:?#\t\n".contains(byte))?;
    let text = cursor.text[start..cursor.at].trim_ascii_end();
    can_start_plain(text.as_bytes()).then_some((text.into(), Tag::Plain))
}

/// With no `parent`, it must end on its line.
pub(super) fn quoted<'a>(cursor: &mut Cursor<'a>, parent: Option<usize>) -> Option<Cow<'a, str>> {
    let quote = cursor.byte();
    let escape = if quote == b'"' { b'\\' } else { quote };
    cursor.at += 1;
    let mut text = String::new();
    loop {
        let start = cursor.at;
        cursor.at += memchr3(quote, escape, b'\n', cursor.rest())?;
        let run = &cursor.text[start..cursor.at];
        match *cursor.rest() {
            [b'\n', ..] => {
                text.push_str(run.trim_ascii_end());
                fold(&mut text, next_quoted_line(cursor, parent?)?);
            }
            [b'\\', b'\n', ..] => {
                text.push_str(run);
                cursor.at += 1;
                text.extend(repeat_n('\n', next_quoted_line(cursor, parent?)? - 1));
            }
            [b'\\', second, ..] | [b'\'', second @ b'\'', ..] => {
                text.push_str(run);
                text.push(match second {
                    b'\'' | b'"' | b'\\' | b' ' => second.into(),
                    b'n' => '\n',
                    b'r' => '\r',
                    b't' => '\t',
                    _ => return None,
                });
                cursor.at += 2;
            }
            _ => return cursor.take(quote).then(|| if text.is_empty() { run.into() } else { (text + run).into() }),
        }
    }
}

/// Gives the number of line breaks.
fn next_quoted_line(cursor: &mut Cursor<'_>, parent: usize) -> Option<usize> {
    let (mut line_breaks, mut indent) = (0, 0);
    while cursor.take(b'\n') {
        line_breaks += 1;
        indent = cursor.skip_spaces();
    }
    (indent > parent && cursor.byte() != b'\t').then_some(line_breaks)
}

/// Reads a `|` or `>` and its lines, and goes on to the next content.
pub(super) fn block(cursor: &mut Cursor<'_>, parent: usize) -> Option<String> {
    let is_folded = cursor.byte() == b'>';
    cursor.at += 1;
    let kept_breaks = match cursor.byte() {
        b'-' => 0,
        b'+' => usize::MAX,
        _ => 1,
    };
    cursor.at += usize::from(kept_breaks != 1);
    cursor.skip_comment()?;
    cursor.take(b'\n');
    let indent = block_indent(*cursor, parent)?;

    let (mut text, mut line_breaks, mut after_prose) = (String::new(), 0, false);
    loop {
        let start = cursor.at;
        let spaces = cursor.skip_spaces();
        if spaces > indent || spaces == indent && cursor.byte() != b'\n' {
            cursor.skip_line();
            let line = &cursor.text[start + indent..cursor.at];
            let is_prose = is_folded && !line.starts_with([' ', '\t']);
            if after_prose && is_prose {
                fold(&mut text, line_breaks);
            } else {
                text.extend(repeat_n('\n', line_breaks));
            }
            text.push_str(line);
            (line_breaks, after_prose) = (0, is_prose);
        } else if cursor.byte() != b'\n' {
            cursor.at = start;
            break;
        }
        if !cursor.take(b'\n') {
            break;
        }
        line_breaks += 1;
    }
    if !text.is_empty() || kept_breaks > 1 {
        text.extend(repeat_n('\n', line_breaks.min(kept_breaks)));
    }
    cursor.next_content();
    Some(text)
}

/// That of the first line that is not blank, or any that is too deep for it if the block is empty.
fn block_indent(mut cursor: Cursor<'_>, parent: usize) -> Option<usize> {
    let mut widest = 0;
    loop {
        let spaces = cursor.skip_spaces();
        widest = widest.max(spaces);
        if !cursor.take(b'\n') {
            return match cursor.byte() {
                b'\t' => None,
                b'\n' => Some(usize::MAX),
                _ if spaces <= parent => Some(usize::MAX),
                _ => (spaces == widest).then_some(spaces),
            };
        }
    }
}
