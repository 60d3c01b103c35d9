//! Go's time layouts, which show how the moment `Mon Jan 2 15:04:05 MST 2006` would be written.

use std::fmt::Write;

use super::moment::Moment;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Literal,
    Year,
    ShortYear,
    Month,
    MonthName,
    Day,
    DayOfYear,
    Weekday,
    Hour,
    Hour12,
    Minute,
    Second,
    Fraction,
    Meridiem,
    ZoneName,
    Offset,
}

/// Where one spelling starts another, the longer comes first.
const SPELLINGS: [(&str, Field); 33] = [
    ("January", Field::MonthName),
    ("Jan", Field::MonthName),
    ("Monday", Field::Weekday),
    ("Mon", Field::Weekday),
    ("MST", Field::ZoneName),
    ("2006", Field::Year),
    ("002", Field::DayOfYear),
    ("__2", Field::DayOfYear),
    ("01", Field::Month),
    ("02", Field::Day),
    ("_2", Field::Day),
    ("03", Field::Hour12),
    ("04", Field::Minute),
    ("05", Field::Second),
    ("06", Field::ShortYear),
    ("15", Field::Hour),
    ("1", Field::Month),
    ("2", Field::Day),
    ("3", Field::Hour12),
    ("4", Field::Minute),
    ("5", Field::Second),
    ("PM", Field::Meridiem),
    ("pm", Field::Meridiem),
    ("-070000", Field::Offset),
    ("-07:00:00", Field::Offset),
    ("-0700", Field::Offset),
    ("-07:00", Field::Offset),
    ("-07", Field::Offset),
    ("Z070000", Field::Offset),
    ("Z07:00:00", Field::Offset),
    ("Z0700", Field::Offset),
    ("Z07:00", Field::Offset),
    ("Z07", Field::Offset),
];

/// The fields of a layout, each with its spelling. Literal text comes one character at a time.
pub(super) fn fields(mut layout: &str) -> impl Iterator<Item = (Field, &str)> {
    std::iter::from_fn(move || {
        let (field, length) = first_field(layout).unwrap_or((Field::Literal, layout.chars().next()?.len_utf8()));
        let (spelling, rest) = layout.split_at(length);
        layout = rest;
        Some((field, spelling))
    })
}

fn first_field(layout: &str) -> Option<(Field, usize)> {
    if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = layout.as_bytes() {
        let rest = layout[1..].trim_start_matches(char::from(*digit));
        return (!rest.starts_with(|c: char| c.is_ascii_digit()))
            .then_some((Field::Fraction, layout.len() - rest.len()));
    }
    let (spelling, field) = SPELLINGS.iter().find(|(spelling, _)| layout.starts_with(spelling))?;
    let rest = &layout[spelling.len()..];
    match *spelling {
        "Jan" | "Mon" if rest.starts_with(|c: char| c.is_ascii_lowercase()) => None,
        "_2" if rest.starts_with("006") => None,
        _ => Some((*field, spelling.len())),
    }
}

/// A month's or weekday's name at the length that `spelling` asks for.
pub(super) fn name_like<'a>(name: &'a str, spelling: &str) -> &'a str {
    if spelling.len() == 3 { &name[..3] } else { name }
}

pub(super) fn format(moment: &Moment, layout: &str) -> String {
    let time = moment.read();
    let mut out = String::new();
    for (field, spelling) in fields(layout) {
        match field {
            Field::Literal => out.push_str(spelling),
            Field::Year => write_number(&mut out, time.year, spelling),
            Field::ShortYear => write_number(&mut out, time.year.abs() % 100, spelling),
            Field::Month => write_number(&mut out, time.month, spelling),
            Field::Day => write_number(&mut out, time.day, spelling),
            Field::DayOfYear => write_number(&mut out, time.day_of_year, spelling),
            Field::Hour => write_number(&mut out, time.hour, spelling),
            Field::Hour12 => write_number(&mut out, (time.hour + 11) % 12 + 1, spelling),
            Field::Minute => write_number(&mut out, time.minute, spelling),
            Field::Second => write_number(&mut out, time.second, spelling),
            Field::MonthName => out.push_str(name_like(MONTHS[time.month as usize - 1], spelling)),
            Field::Weekday => out.push_str(name_like(WEEKDAYS[time.weekday as usize], spelling)),
            Field::Meridiem if time.hour >= 12 => out.push_str(spelling),
            Field::Meridiem => out.push_str(if spelling == "PM" { "AM" } else { "am" }),
            Field::Fraction => write_fraction(&mut out, moment.nanosecond, spelling),
            Field::ZoneName if time.zone_name.is_empty() => write_offset(&mut out, time.offset, "-0700"),
            Field::ZoneName => out.push_str(&time.zone_name),
            Field::Offset => write_offset(&mut out, time.offset, spelling),
        }
    }
    out
}

fn write_number(out: &mut String, number: i64, spelling: &str) {
    let width = spelling.len() + usize::from(number < 0);
    let _ = if spelling.starts_with('_') { write!(out, "{number:width$}") } else { write!(out, "{number:0width$}") };
}

fn write_fraction(out: &mut String, nanosecond: i64, spelling: &str) {
    let mut text = format!("{}{nanosecond:09}", &spelling[..1]);
    text.truncate(spelling.len());
    out.push_str(if spelling.ends_with('9') { text.trim_end_matches('0').trim_end_matches(['.', ',']) } else { &text });
}

/// How many of hours, minutes and seconds an offset's spelling shows, and what stands between them.
pub(super) fn offset_shape(spelling: &str) -> (usize, &'static str) {
    (spelling.bytes().filter(u8::is_ascii_digit).count() / 2, if spelling.contains(':') { ":" } else { "" })
}

fn write_offset(out: &mut String, offset: i64, spelling: &str) {
    if offset == 0 && spelling.starts_with('Z') {
        return out.push('Z');
    }
    let ((count, separator), size) = (offset_shape(spelling), offset.abs());
    let parts = [size / 3600, size / 60 % 60, size % 60].map(|part| format!("{part:02}"));
    out.push(if offset / 60 < 0 { '-' } else { '+' });
    out.push_str(&parts[..count].join(separator));
}
