//! Prints numbers and strings. Each method says whether the verb suits the type.

use std::fmt::Write as _;
use std::iter::repeat_n;

use super::quote::{can_backquote, write_quoted_with};
use super::{Printer, Spec, format_float, is_printable};
use crate::{CallResult, bytes_of, limits};

impl Printer<'_> {
    pub(super) fn pad(&mut self, text: &str) {
        self.pad_with(text, if self.spec.zero { '0' } else { ' ' });
    }

    fn pad_with(&mut self, text: &str, filler: char) {
        let missing = self.spec.width.map_or(0, |width| width.saturating_sub(text.chars().take(width).count()));
        if missing == 0 {
            return self.out.push_str(text);
        }
        limits::spend(missing / 8);
        if self.spec.minus {
            self.out.push_str(text);
            self.out.extend(repeat_n(' ', missing));
        } else {
            self.out.extend(repeat_n(filler, missing));
            self.out.push_str(text);
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.spec {
            _ if is_negative => "-",
            Spec { plus: true, .. } => "+",
            Spec { space: true, .. } => " ",
            _ => "",
        }
    }

    /// How many characters after the sign are to be filled up with zeros.
    fn zero_width(&self, sign: &str) -> usize {
        self.spec.width.filter(|_| self.spec.zero && !self.spec.minus).unwrap_or_default().saturating_sub(sign.len())
    }

    pub(super) fn integer(&mut self, number: i128, is_signed: bool, verb: char) -> bool {
        let magnitude = number.unsigned_abs() as u64;
        let character = u32::try_from(number).ok().and_then(char::from_u32);
        let Spec { sharp, plus, space, precision, width, .. } = self.spec;
        let (digits, prefix) = match verb {
            'v' if self.spec.go_syntax && !is_signed => (format!("{magnitude:x}"), "0x"),
            'v' | 'd' if width.is_none() && precision.is_none() && !plus && !space => {
                self.out.push_str(self.sign(number < 0));
                return write!(self.out, "{magnitude}").is_ok();
            }
            'v' | 'd' => (magnitude.to_string(), ""),
            'b' => (format!("{magnitude:b}"), if sharp { "0b" } else { "" }),
            'o' => (format!("{magnitude:o}"), ""),
            'O' => (format!("{magnitude:o}"), "0o"),
            'x' => (format!("{magnitude:x}"), if sharp { "0x" } else { "" }),
            'X' => (format!("{magnitude:X}"), if sharp { "0X" } else { "" }),
            'c' | 'q' => {
                self.character(character.unwrap_or(char::REPLACEMENT_CHARACTER), verb == 'q');
                return true;
            }
            'U' => {
                let mut text =
                    format!("U+{}", zero_filled(&format!("{:X}", number as u64), precision.unwrap_or(4).max(4)));
                if let Some(character) = character.filter(|character| sharp && is_printable(*character)) {
                    text.extend([' ', '\'', character, '\'']);
                }
                self.pad_with(&text, ' ');
                return true;
            }
            _ => return false,
        };
        let sign = self.sign(number < 0);
        let digits = zero_filled(&digits, precision.unwrap_or_else(|| self.zero_width(sign)));
        let octal_zero = if sharp && matches!(verb, 'o' | 'O') && !digits.starts_with('0') { "0" } else { "" };
        let is_hidden = number == 0 && precision == Some(0);
        self.pad_with(&if is_hidden { String::new() } else { format!("{sign}{prefix}{octal_zero}{digits}") }, ' ');
        true
    }

    fn character(&mut self, character: char, is_quoted: bool) {
        let mut text = character.to_string();
        if is_quoted {
            let plain = std::mem::take(&mut text);
            write_quoted_with(&mut text, &plain, '\'', self.spec.plus);
        }
        self.pad(&text);
    }

    pub(super) fn float(&mut self, number: f64, verb: char) -> bool {
        let (format, precision) = match verb {
            'v' => ('g', self.spec.precision),
            'b' | 'g' | 'G' | 'x' | 'X' => (verb, self.spec.precision),
            'e' | 'E' | 'f' | 'F' => (verb, self.spec.precision.or(Some(6))),
            _ => return false,
        };
        let sign = self.sign(number.is_sign_negative() && !number.is_nan());
        if !number.is_finite() {
            let sign = if sign.is_empty() && !number.is_nan() { "+" } else { sign };
            self.pad_with(&format!("{sign}{}", if number.is_nan() { "NaN" } else { "Inf" }), ' ');
            return true;
        }
        let mut digits = format_float(number.abs(), format, precision);
        if self.spec.sharp && format != 'b' {
            let significant = if matches!(format, 'g' | 'G' | 'x') { precision.unwrap_or(6) } else { 0 };
            digits = with_point(&digits, significant);
        }
        self.pad_with(&[sign, &zero_filled(&digits, self.zero_width(sign))].concat(), ' ');
        true
    }

    pub(super) fn complex(&mut self, real: f64, imaginary: f64, verb: char) -> bool {
        if !"vbgGxXeEfF".contains(verb) {
            return false;
        }
        self.out.push('(');
        self.float(real, verb);
        let plus = std::mem::replace(&mut self.spec.plus, true);
        self.float(imaginary, verb);
        self.spec.plus = plus;
        self.out.push_str("i)");
        true
    }

    pub(super) fn truncated<'t>(&self, text: &'t str) -> &'t str {
        let cut = self.spec.precision.and_then(|precision| text.char_indices().nth(precision));
        cut.map_or(text, |(index, _)| &text[..index])
    }

    pub(super) fn string(&mut self, text: &str, verb: char) -> CallResult<bool> {
        let verb = if verb == 'v' && self.spec.go_syntax { 'q' } else { verb };
        let shown = self.truncated(text);
        match verb {
            'v' | 's' => self.pad(shown),
            'q' if self.spec.sharp && can_backquote(shown) => self.pad(&format!("`{shown}`")),
            'q' => {
                let mut quoted = String::new();
                write_quoted_with(&mut quoted, shown, '"', self.spec.plus);
                limits::spend(quoted.len() / 2);
                limits::check_text(quoted.len())?;
                self.pad(&quoted);
            }
            'x' | 'X' => self.hex_bytes(&bytes_of(text), verb)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn hex_bytes(&mut self, bytes: &[u8], verb: char) -> CallResult<()> {
        let mut text = String::new();
        for (index, byte) in bytes.iter().take(self.spec.precision.unwrap_or(usize::MAX)).enumerate() {
            let separator = if self.spec.space && index > 0 { " " } else { "" };
            let prefix = if self.spec.sharp && (self.spec.space || index == 0) { "0x" } else { "" };
            let _ = write!(text, "{separator}{prefix}{byte:02x}");
            limits::spend(2);
            limits::check_text(text.len())?;
        }
        if verb == 'X' {
            text.make_ascii_uppercase();
        }
        self.pad(&text);
        Ok(())
    }
}

fn zero_filled(digits: &str, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + digits
}

/// The `#` flag: always a point, and trailing zeros up to this many significant digits.
fn with_point(number: &str, significant: usize) -> String {
    let markers = if number.contains(['x', 'X']) { ['p', 'P'] } else { ['e', 'E'] };
    let (mantissa, exponent) = number.split_at(number.find(markers).unwrap_or(number.len()));
    let shown = if mantissa == "0" { 1 } else { mantissa.replace('.', "").trim_start_matches('0').len() };
    let point = if mantissa.contains('.') { "" } else { "." };
    format!("{mantissa}{point}{}{exponent}", "0".repeat(significant.saturating_sub(shown)))
}
