//! Reads a moment by a Go layout.

use std::ops::RangeInclusive;

use super::layout::{Field, MONTHS, WEEKDAYS, fields, name_like, offset_shape};
use super::moment::{Moment, Zone, days_since_1970};

pub(super) fn parse(layout: &str, text: &str) -> Result<Moment, String> {
    let fault = |reason: &str| format!("parsing time {text:?} as {layout:?}: {reason}");
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut fields = fields(layout).peekable();
    while let Some((field, spelling)) = fields.next() {
        let before = reader.rest;
        reader.field(field, spelling).ok_or_else(|| fault(&format!("cannot parse {before:?} as {spelling:?}")))?;
        // Seconds may carry a fraction that the layout does not mention.
        if field == Field::Second && !matches!(fields.peek(), Some((Field::Fraction, _))) {
            reader.fraction();
        }
        // A run of spaces in the layout stands for any run of spaces.
        while spelling == " " && fields.next_if(|(_, next)| *next == " ").is_some() {}
    }
    if !reader.rest.is_empty() {
        return Err(fault(&format!("extra text: {:?}", reader.rest)));
    }
    reader.finish().ok_or_else(|| fault("day out of range"))
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i64,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    hour: i64,
    minute: i64,
    second: i64,
    nanosecond: i64,
    is_afternoon: Option<bool>,
    is_utc: bool,
    zone_name: &'a str,
    offset: Option<i64>,
}

impl Reader<'_> {
    fn field(&mut self, field: Field, spelling: &str) -> Option<()> {
        // A leading zero in the layout demands every digit.
        let least = if spelling.starts_with('0') { spelling.len() } else { 1 };
        for _ in spelling.matches('_').filter(|_| field != Field::Literal) {
            self.eat(" ");
        }
        match field {
            Field::Literal if spelling == " " => {
                (self.rest.is_empty() || self.rest.starts_with(' ')).then_some(())?;
                self.rest = self.rest.trim_start_matches(' ');
            }
            Field::Literal => self.eat(spelling)?,
            Field::Year => self.year = self.number(4..=4, 0..=9999)?,
            Field::ShortYear => self.year = 1969 + (self.number(2..=2, 0..=99)? + 31) % 100,
            Field::Month => self.month = Some(self.number(least..=2, 1..=12)?),
            Field::MonthName => self.month = Some(self.name(&MONTHS, spelling)? + 1),
            Field::Weekday => _ = self.name(&WEEKDAYS, spelling)?,
            Field::Day => self.day = Some(self.number(least..=2, 1..=31)?),
            Field::DayOfYear => self.day_of_year = Some(self.number(least..=3, 1..=366)?),
            Field::Hour => self.hour = self.number(1..=2, 0..=23)?,
            Field::Hour12 => self.hour = self.number(least..=2, 0..=12)?,
            Field::Minute => self.minute = self.number(least..=2, 0..=59)?,
            Field::Second => self.second = self.number(least..=2, 0..=59)?,
            Field::Fraction if spelling.ends_with('9') => _ = self.fraction(),
            Field::Fraction => {
                let (digits, rest) = self.rest.split_at_checked(spelling.len())?;
                self.rest = digits;
                self.fraction().filter(|()| self.rest.is_empty())?;
                self.rest = rest;
            }
            Field::Meridiem => {
                let is_afternoon = self.eat(spelling).is_some();
                if !is_afternoon {
                    self.eat(if spelling == "PM" { "AM" } else { "am" })?;
                }
                self.is_afternoon = Some(is_afternoon);
            }
            Field::Offset if spelling.starts_with('Z') && self.eat("Z").is_some() => self.is_utc = true,
            Field::Offset => self.offset = Some(self.offset(spelling)?),
            Field::ZoneName if self.eat("UTC").is_some() => self.is_utc = true,
            Field::ZoneName => (self.zone_name, self.rest) = self.rest.split_at(zone_name_length(self.rest)?),
        }
        Some(())
    }

    fn eat(&mut self, prefix: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(prefix)?;
        Some(())
    }

    fn number(&mut self, digits: RangeInclusive<usize>, allowed: RangeInclusive<i64>) -> Option<i64> {
        let length = self.rest.bytes().take(*digits.end()).take_while(u8::is_ascii_digit).count();
        let (number, rest) = self.rest.split_at(length);
        self.rest = rest;
        number.parse().ok().filter(|number| digits.contains(&length) && allowed.contains(number))
    }

    fn name(&mut self, names: &[&str], spelling: &str) -> Option<i64> {
        let (index, rest) = names.iter().enumerate().find_map(|(index, name)| {
            let name = name_like(name, spelling);
            let (start, rest) = self.rest.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name).then_some((index, rest))
        })?;
        self.rest = rest;
        Some(index as i64)
    }

    fn fraction(&mut self) -> Option<()> {
        let digits = self.rest.strip_prefix(['.', ','])?;
        let length = digits.bytes().take_while(u8::is_ascii_digit).count();
        let kept = length.min(9);
        self.nanosecond = digits[..kept].parse::<i64>().ok()? * 10i64.pow(9 - kept as u32);
        self.rest = &digits[length..];
        Some(())
    }

    fn offset(&mut self, spelling: &str) -> Option<i64> {
        let sign = self.eat("+").map(|()| 1).or_else(|| self.eat("-").map(|()| -1))?;
        let (count, separator) = offset_shape(spelling);
        let mut seconds = self.number(2..=2, 0..=24)? * 3600;
        for unit in [60, 1].into_iter().take(count - 1) {
            self.eat(separator)?;
            seconds += self.number(2..=2, 0..=60)? * unit;
        }
        Some(sign * seconds)
    }

    /// The date in days since 1970, unless the calendar has no such day.
    fn date(&self) -> Option<i64> {
        let (month, day) = (self.month.unwrap_or(1), self.day.unwrap_or(1));
        let days = match self.day_of_year {
            Some(day_of_year) => days_since_1970(self.year, 1, day_of_year),
            None => days_since_1970(self.year, month, day),
        };
        let found = Moment::from_unix(days * 86_400).read();
        let agrees = |given: Option<i64>, found| given.is_none_or(|given| given == found);
        (found.year == self.year && agrees(self.month, found.month) && agrees(self.day, found.day)).then_some(days)
    }

    fn finish(&self) -> Option<Moment> {
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let wall = self.date()? * 86_400 + hour * 3600 + self.minute * 60 + self.second;
        let name = self.zone_name.to_owned();
        let (seconds, zone) = match self.offset {
            _ if self.is_utc => (wall, Zone::Utc),
            None | Some(0) if name.is_empty() => (wall, Zone::Utc),
            Some(offset) => (wall - offset, Zone::Fixed { name, offset }),
            // An abbreviation alone does not move the moment, though `GMT+2` changes how it is shown.
            None => {
                let hours = name.strip_prefix("GMT").and_then(|hours| hours.parse::<i64>().ok());
                (wall, Zone::Fixed { name, offset: hours.unwrap_or(0) * 3600 })
            }
        };
        Some(Moment { seconds, nanosecond: self.nanosecond, zone })
    }
}

/// The length of what Go takes for a zone's abbreviation at the start of `text`.
fn zone_name_length(text: &str) -> Option<usize> {
    let signed_hours = |text: &str| {
        let digits = text.strip_prefix(['+', '-'])?;
        let length = digits.bytes().take_while(u8::is_ascii_digit).count();
        digits[..length].parse().ok().filter(|hours: &u8| *hours < 24).map(|_| length + 1)
    };
    if let Some(rest) = text.strip_prefix("GMT") {
        return Some(3 + signed_hours(rest).unwrap_or(0));
    }
    if text.starts_with("ChST") || text.starts_with("MeST") {
        return Some(4);
    }
    match &text[..text.bytes().take_while(u8::is_ascii_uppercase).count()] {
        "" if text.len() >= 3 => signed_hours(text),
        name if name.len() == 3 || name == "WITA" || matches!(name.len(), 4 | 5) && name.ends_with('T') => {
            Some(name.len())
        }
        _ => None,
    }
}
