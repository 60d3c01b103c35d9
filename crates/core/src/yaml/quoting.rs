//! Chooses how a string is written.

use super::scalar::Scalar;
use super::write::Style;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    Plain,
    Single,
    Double,
    /// A `|` block.
    Literal,
}

pub(super) fn choose(text: &str, style: Style) -> Quoting {
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/'));
    if !is_word && needs_escapes(text, style) {
        Quoting::Double
    } else if !is_word && text.contains('\n') {
        if text.ends_with(' ') { Quoting::Double } else { Quoting::Literal }
    } else if reads_as_another_type(text) || (style == Style::Lossless && text == "<<") {
        Quoting::Double
    } else if !is_word && text.contains(is_break) {
        if has_pair(text, is_break, |c| c == ' ') { Quoting::Double } else { Quoting::Single }
    } else if starts_like_syntax(text) || (!is_word && holds_syntax(text)) {
        Quoting::Single
    } else {
        Quoting::Plain
    }
}

pub(super) fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Go's emitter counts neither tabs nor emoji as printable.
pub(super) fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

fn needs_escapes(text: &str, style: Style) -> bool {
    let tabs_allowed = style == Style::Pretty && text.contains('\n');
    let mut previous = '\0';
    text.chars().any(|character| {
        let after_space = std::mem::replace(&mut previous, character) == ' ';
        match character {
            '\t' => !tabs_allowed,
            '\n' => after_space,
            '\u{2028}' | '\u{2029}' => after_space || style == Style::Lossless,
            _ => !is_printable(character),
        }
    })
}

fn has_pair(text: &str, first: fn(char) -> bool, second: fn(char) -> bool) -> bool {
    text.split(first).skip(1).any(|after| after.starts_with(second))
}

fn starts_like_syntax(text: &str) -> bool {
    match text.as_bytes() {
        [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
        [] => false,
    }
}

fn holds_syntax(text: &str) -> bool {
    text.ends_with([' ', ':']) || text.as_bytes().windows(2).any(|pair| matches!(pair, b": " | b" #"))
}

/// Dates and `12:30` are strings to Kubernetes, but are quoted for the sake of other readers.
fn reads_as_another_type(text: &str) -> bool {
    !matches!(Scalar::of_plain(text), Scalar::String(_)) || is_base_60(text) || timestamp(text).is_some()
}

fn is_base_60(text: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.split_once(':').is_some_and(|(first, rest)| {
        let below_60 = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
        digits(first) && digits(fraction) && rest.split(':').all(below_60)
    })
}

/// Matches a real date, alone, with a space and a time, or with `T`, a time and a zone.
fn timestamp(text: &str) -> Option<()> {
    let mut rest = text;
    let year = field(&mut rest, "", 4..=4)?;
    let (month, day) = (field(&mut rest, "-", 1..=2)?, field(&mut rest, "-", 1..=2)?);
    jiff::civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    if rest.is_empty() {
        return Some(());
    }
    let zoned = rest.starts_with(['T', 't']);
    rest = if zoned { &rest[1..] } else { rest.strip_prefix(' ')?.trim_start_matches(' ') };
    for (separator, limit) in [("", 24), (":", 60), (":", 60)] {
        field(&mut rest, separator, 1..=2).filter(|value| *value < limit)?;
    }
    if let [b'.' | b',', b'0'..=b'9', ..] = rest.as_bytes() {
        rest = rest[1..].trim_start_matches(|c: char| c.is_ascii_digit());
    }
    if zoned && rest == "Z" {
        return Some(());
    }
    if zoned {
        rest = rest.strip_prefix(['+', '-'])?;
        field(&mut rest, "", 2..=2).filter(|hours| *hours <= 24)?;
        field(&mut rest, ":", 2..=2).filter(|minutes| *minutes <= 60)?;
    }
    rest.is_empty().then_some(())
}

/// Takes `separator` and a number of so many digits off the front of `rest`.
fn field(rest: &mut &str, separator: &str, digits: std::ops::RangeInclusive<usize>) -> Option<i16> {
    let text = rest.strip_prefix(separator)?;
    let (number, after) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    digits.contains(&number.len()).then(|| number.parse().ok())?
}
