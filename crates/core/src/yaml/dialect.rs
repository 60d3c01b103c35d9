//! Where Go's YAML 1.1 parser and our YAML 1.2 parser disagree, Go is followed.
//!
//! Text that only Go reads is respelled, one spot at a time and never across lines, and then parsed again.

use std::ops::Range;

use granit_parser::{ErrorKind as Syntax, ScanError};

use super::tokens::{Fault, parser};

/// Text that means to our parser what the text in `range` means to Go.
pub(super) struct Respelling {
    range: Range<usize>,
    text: String,
}

impl Respelling {
    fn space_at(at: usize) -> Self {
        Self { range: at..at, text: " ".to_owned() }
    }

    pub fn apply(&self, text: &mut String) {
        text.replace_range(self.range.clone(), &self.text);
    }
}

/// The respelling that gets past `error`, if Go would not have stopped there.
pub(super) fn respell(error: &ScanError, text: &str) -> Option<Respelling> {
    let at = error.marker().byte_offset()?;
    let (before, after) = text.split_at_checked(at)?;
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    match error.kind() {
        // `"text"# comment`
        Syntax::CommentNotSeparated if after.starts_with('#') => Some(Respelling::space_at(at)),
        // `[cat, -]`
        Syntax::PlainScalarStartsWithDashFlowIndicator if after.starts_with('-') => {
            Some(Respelling { range: at..at + 1, text: "'-'".to_owned() })
        }
        // `"it\'s"`
        Syntax::UnknownQuotedScalarEscape => {
            let backslash = at + escaped_apostrophe(after)?;
            Some(Respelling { range: backslash..backslash + 1, text: String::new() })
        }
        // `*alias: value`
        Syntax::UnknownAnchor | Syntax::SimpleKeyExpected | Syntax::InvalidSimpleKey if after.starts_with('*') => {
            let rest = after.strip_prefix('*')?.trim_start_matches(is_anchor_character);
            rest.starts_with(':').then(|| Respelling::space_at(text.len() - rest.len()))
        }
        // A `|` on a line of its own, no deeper than its key.
        Syntax::SimpleKeyExpected | Syntax::InvalidSimpleKey if after.starts_with(['|', '>']) => {
            before[line_start..].trim_start_matches(' ').is_empty().then(|| Respelling::space_at(at))
        }
        // Tabs before the items of a `[ ]` or `{ }` that spans lines.
        Syntax::TabInBlockIndentation if ends_inside_brackets(&text[..line_start]) => {
            let blanks = text[line_start..].bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            Some(Respelling { range: line_start..line_start + blanks, text: " ".repeat(blanks) })
        }
        _ => None,
    }
}

/// Where the first `\'` is in the double-quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        let (at, byte) = bytes.find(|(_, byte)| matches!(byte, b'"' | b'\\'))?;
        if byte == b'"' {
            return None;
        }
        if bytes.next()?.1 == b'\'' {
            return Some(at);
        }
    }
}

fn ends_inside_brackets(text: &str) -> bool {
    parser(text)
        .find_map(Result::err)
        .is_some_and(|error| matches!(error.kind(), Syntax::UnclosedFlowCollection { .. }))
}

/// Checks the unquoted scalar at `range`, which stands inside `[ ]` or `{ }`.
pub(super) fn check_bracketed(text: &str, range: Range<usize>) -> Result<(), Fault> {
    let (Some(scalar), Some(after)) = (text.get(range.clone()), text.get(range.end..)) else { return Ok(()) };
    if scalar.starts_with('?') {
        return Err(Fault::Misread(Respelling::space_at(range.start + 1)));
    }
    if scalar.starts_with(':') || scalar.contains('?') {
        return Err(Fault::Invalid("inside [ ] or { }, a value that starts with `:` or holds `?` needs quotes"));
    }
    // To Go, the colon in `[fe80::, x]` is part of the value and makes no key.
    if matches!(after.as_bytes(), [b':', b',' | b']' | b'}', ..]) && !scalar.is_empty() {
        let text = format!("'{}:'", scalar.replace('\'', "''"));
        return Err(Fault::Misread(Respelling { range: range.start..range.end + 1, text }));
    }
    Ok(())
}

/// YAML 1.2 allows a tab after enough spaces, before the scalar that starts `at`.
pub(super) fn check_indentation(text: &str, at: usize) -> Result<(), Fault> {
    let before = text.get(..at).unwrap_or_default();
    let earlier = before.trim_end_matches([' ', '\t']);
    let starts_line = earlier.is_empty() || earlier.ends_with('\n');
    if starts_line && before[earlier.len()..].contains('\t') { Err(Fault::Tab) } else { Ok(()) }
}

/// YAML 1.2 would take all of `password: &x!y` for an anchor, and give null.
pub(super) fn check_anchor(name: &str) -> Result<(), Fault> {
    if name.chars().all(is_anchor_character) {
        return Ok(());
    }
    Err(Fault::Invalid("an anchor's name is letters, digits, `-` and `_`; put a value that starts with `&` in quotes"))
}

fn is_anchor_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}
