//! What an unquoted word means, and how a number is spelled.

/// A value that holds no others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// The reader gives this only above `i64::MAX`.
    Uint(u64),
    /// The reader gives only finite ones.
    Float(f64),
    String(&'a str),
}

impl<'a> Scalar<'a> {
    /// The meaning of `text` when it has no quotes and no tag.
    pub fn of_plain(text: &'a str) -> Self {
        let special = match text.as_bytes().first() {
            None => Some(Self::Null),
            Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text),
            Some(_) if text.len() <= "false".len() => keyword(text),
            Some(_) => None,
        };
        special.unwrap_or(Self::String(text))
    }

    /// What is left of a number after a trip through JSON, where `1.0` is written `1`.
    pub(super) fn through_json(self) -> Self {
        match self {
            Self::Float(number) if number.fract() == 0.0 => integer(&number.to_string()).unwrap_or(self),
            _ => self,
        }
    }
}

fn keyword(text: &str) -> Option<Scalar<'static>> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(Scalar::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(Scalar::Bool(false))
        }
        "~" | "null" | "Null" | "NULL" => Some(Scalar::Null),
        _ => None,
    }
}

fn number(text: &str) -> Option<Scalar<'static>> {
    match text.strip_prefix(['+', '-']).unwrap_or(text) {
        ".inf" | ".Inf" | ".INF" if text.starts_with('-') => Some(Scalar::Float(f64::NEG_INFINITY)),
        ".inf" | ".Inf" | ".INF" => Some(Scalar::Float(f64::INFINITY)),
        ".nan" | ".NaN" | ".NAN" if text.starts_with('.') => Some(Scalar::Float(f64::NAN)),
        _ if !text.contains('_') => integer(text).or_else(|| float(text)),
        // Underscores count for nothing anywhere, but after a leading dot they must stand between digits.
        _ if text.starts_with('.') && !underscores_join_digits(text) => None,
        _ => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
    }
}

fn underscores_join_digits(text: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(digit) && text[at + 1..].starts_with(digit))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    if let Some(Ok(number)) = text.strip_prefix("0b").map(|digits| i64::from_str_radix(digits, 2)) {
        return Some(Scalar::Int(number));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') {
        return 0_i64.checked_sub_unsigned(magnitude).map(Scalar::Int);
    }
    i64::try_from(magnitude).map(Scalar::Int).ok().or((!text.starts_with('+')).then_some(Scalar::Uint(magnitude)))
}

fn float(text: &str) -> Option<Scalar<'static>> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
}

/// The shortest digits that give `number` back, with an exponent below 0.0001 and from a million on.
pub(super) fn spell_float(number: impl std::fmt::LowerExp + std::fmt::Display) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if scientific == "inf" => ".inf".to_owned(),
        None if scientific == "-inf" => "-.inf".to_owned(),
        None => ".nan".to_owned(),
    }
}
