//! Go's durations: nanoseconds, written like `1h30m0.5s`.

use std::fmt;

pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;

const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", MINUTE),
    ("h", HOUR),
];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Duration(pub(super) i64);

impl Duration {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Some(Self(0));
        }
        let is_numeric = |c: char| c == '.' || c.is_ascii_digit();
        let mut total = 0i128;
        loop {
            let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
            let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
            let (_, unit) = UNITS.iter().find(|(name, _)| *name == unit)?;
            total = total.checked_add(scale(number, *unit)?)?;
            if after.is_empty() {
                return i64::try_from(if text.starts_with('-') { -total } else { total }).ok().map(Self);
            }
            rest = after;
        }
    }

    /// The nearest duration to a number of nanoseconds.
    pub(super) fn saturating(nanoseconds: i128) -> Self {
        Self(nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// The nearest multiple of `step`, with halves going away from zero.
    pub(super) fn round(self, step: i64) -> Self {
        if step <= 0 {
            return self;
        }
        let (size, step) = (i128::from(self.0).abs(), i128::from(step));
        Self::saturating((size + step / 2) / step * step * i128::from(self.0.signum()))
    }

    /// Its length as a number of `unit`s.
    pub(super) fn count(self, unit: i64) -> f64 {
        (self.0 / unit) as f64 + (self.0 % unit) as f64 / unit as f64
    }
}

/// A decimal number of units, in nanoseconds.
fn scale(number: &str, unit: i64) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
        return None;
    }
    let read = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok() };
    let fraction = &fraction[..fraction.len().min(18)];
    let part = read(fraction)? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
    Some(i128::from(read(whole)?) * i128::from(unit) + part as i128)
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.unsigned_abs();
        if self.0 < 0 {
            f.write_str("-")?;
        }
        let (hours, minutes) = (size / HOUR as u64, size / MINUTE as u64);
        if hours > 0 {
            write!(f, "{hours}h")?;
        }
        if minutes > 0 {
            write!(f, "{}m", minutes % 60)?;
        }
        let (unit, places) = match size {
            1..1_000 => ("ns", 0),
            1_000..1_000_000 => ("\u{b5}s", 3),
            1_000_000..1_000_000_000 => ("ms", 6),
            _ => ("s", 9),
        };
        let (rest, one) = (size % MINUTE as u64, 10u64.pow(places as u32));
        let fraction = format!(".{:0places$}", rest % one);
        write!(f, "{}{}{unit}", rest / one, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}
