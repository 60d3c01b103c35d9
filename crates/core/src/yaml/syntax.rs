//! Says why a text cannot be read. No message quotes the text, which may be a Secret.

use granit_parser::{ErrorKind as Syntax, ScanError};

use super::split::Piece;
use super::tokens::Fault;
use crate::error::{Error, ErrorKind, Location, Result};

/// The parser would take a NUL for the end of the text, and drop the rest.
pub(super) fn refuse_nul(piece: Piece, file: &str) -> Result<()> {
    let Some(at) = memchr::memchr(0, piece.text.as_bytes()) else { return Ok(()) };
    let line = piece.lines_before + piece.text[..at].matches('\n').count() + 1;
    Err(Error::input("invalid YAML: the control character U+0000 is not allowed")
        .at(Location::new(file).with_line(line)))
}

/// `line` is where the reader stood in `piece`.
pub(super) fn explain(fault: Fault, piece: Piece, line: usize, file: &str) -> Error {
    let place = |line| Location::new(file).with_line(piece.lines_before + line);
    match fault {
        Fault::Limit(message) => Error::new(ErrorKind::Limit, message).at(place(line)),
        Fault::Tab => Error::input("invalid YAML: the line is indented with a tab")
            .at(place(line))
            .with_hint("indent with spaces"),
        Fault::RepeatedKey(key) => Error::input(format!("the key `{key}` is given twice"))
            .at(place(line))
            .with_hint("remove one, or add the `- ` or `---` that is missing between them"),
        Fault::Misread(_) => {
            let message = "too much of the text is valid only in Go's dialect of YAML; rewrite such lines as YAML 1.2";
            Error::new(ErrorKind::Limit, message).at(place(line))
        }
        Fault::Invalid(cause) => Error::input(format!("invalid YAML: {cause}")).at(place(line)),
        Fault::Syntax(error) if *error.kind() == Syntax::RecursionLimitExceeded => {
            explain(Fault::too_deep(), piece, error.marker().line(), file)
        }
        Fault::Syntax(error) => match tab_indented_line(&error, piece.text) {
            Some(line) => explain(Fault::Tab, piece, line, file),
            None if let Some(line) = line_with_hard_space(&error, piece.text) => {
                Error::input("invalid YAML: a no-break space (U+00A0) stands where a space has to")
                    .at(place(line))
                    .with_hint("type the spaces of this line anew")
            }
            None => Error::input(format!("invalid YAML: {}", cause(error.kind())))
                .at(place(error.marker().line()).with_column(error.marker().col() + 1)),
        },
    }
}

/// The line whose tab caused `error`, if one did.
fn tab_indented_line(error: &ScanError, text: &str) -> Option<usize> {
    // This one is reported where the scalar before the tab starts.
    let lines = if *error.kind() == Syntax::TabInPlainScalar { usize::MAX } else { 1 };
    let is_tab_indented = |line: &str| line.trim_start_matches(' ').starts_with('\t') && !line.trim().is_empty();
    let from_error = text.lines().zip(1..).skip(error.marker().line().saturating_sub(1));
    from_error.take(lines).find(|(line, _)| is_tab_indented(line)).map(|(_, number)| number)
}

/// Text that is pasted from a web page has them. The parser takes one for a letter, and may stumble only on the next line.
fn line_with_hard_space(error: &ScanError, text: &str) -> Option<usize> {
    let is_spoilt = |line: &str| line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}");
    let near = text.lines().zip(1..).take(error.marker().line()).skip(error.marker().line().saturating_sub(2));
    near.into_iter().find(|(line, _)| is_spoilt(line)).map(|(_, number)| number)
}

fn cause(kind: &Syntax) -> String {
    let cause = match kind {
        Syntax::UnexpectedCharacter { character: '|' | '>' | '%' | '@' | '`' } => {
            "a value that starts with one of | > % @ ` needs quotes here"
        }
        Syntax::UnexpectedCharacter { character } => {
            return format!("the control character U+{:04X} is not allowed", u32::from(*character));
        }
        Syntax::MappingValueNotAllowed => {
            "a key cannot start here; check the indentation, and put a value that holds `: ` in quotes"
        }
        Syntax::SimpleKeyExpected | Syntax::InvalidSimpleKey => "expected `: ` after a key",
        Syntax::ExpectedBlockMappingKey => "expected a key; check the indentation",
        Syntax::ExpectedBlockSequenceEntry => "expected a list item (`- `); check the indentation",
        Syntax::BlockSequenceEntryNotAllowed => "a list cannot start here; put it on a line of its own",
        Syntax::ExpectedDocumentStart => "the document has ended before this; check the indentation, or add `---`",
        Syntax::UnknownAnchor => "an alias names no earlier anchor; put a value that starts with `*` in quotes",
        Syntax::UnclosedQuotedScalar | Syntax::DocumentIndicatorInQuotedScalar => "a quote is never closed",
        Syntax::UnknownQuotedScalarEscape => "unknown escape in double quotes; write `\\\\`, or use single quotes",
        Syntax::InvalidTrailingSingleQuotedScalar | Syntax::InvalidTrailingDoubleQuotedScalar => {
            "text follows a closing quote"
        }
        other => return other.to_string(),
    };
    cause.to_owned()
}
