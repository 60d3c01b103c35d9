//! A point in time with a zone, as Go's `time.Time` is.
//!
//! The calendar is computed here because charts reach years that jiff does not hold: milliseconds passed as
//! seconds, for one. Jiff supplies the rules of named zones.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::duration::{Duration, SECOND};

const DAY: i64 = 86_400;
/// The first second of the year 1, where Go's zero time lies.
const YEAR_ONE: i64 = -62_135_596_800;
/// Moments are held within this many seconds of 1970, so that no sum here can overflow.
const HORIZON: i64 = 1 << 62;
const ZONE_FOLDERS: [&str; 4] =
    ["/usr/share/zoneinfo", "/usr/share/lib/zoneinfo", "/usr/lib/locale/TZ", "/etc/zoneinfo"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Zone {
    /// Also the local zone: what a chart renders must not depend on where it is rendered.
    Utc,
    Fixed {
        name: String,
        offset: i64,
    },
    Named(TimeZone),
}

impl Zone {
    /// The zone of that name in the system's database, or UTC as in Sprig.
    pub(super) fn named(name: &str) -> Self {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b"_+-".contains(&b));
        // Distributions link `localtime` to the machine's own zone.
        if matches!(name, "UTC" | "Local" | "localtime") || !name.split('/').all(is_word) {
            return Self::Utc;
        }
        let load = |folder| TimeZone::tzif(name, &std::fs::read(format!("{folder}/{name}")).ok()?).ok();
        ZONE_FOLDERS.into_iter().find_map(load).map_or(Self::Utc, Self::Named)
    }

    /// The abbreviation and the offset in seconds that hold at a Unix time.
    fn at(&self, seconds: i64) -> (String, i64) {
        match self {
            Self::Utc => ("UTC".to_owned(), 0),
            Self::Fixed { name, offset } => (name.clone(), *offset),
            Self::Named(zone) => {
                // The calendar repeats every 400 years, and so does a zone's last rule.
                const CYCLE: i64 = 146_097 * 86_400;
                let seconds = seconds.min(10 * CYCLE + seconds.rem_euclid(CYCLE));
                let rule = zone.to_offset_info(Timestamp::from_second(seconds).unwrap_or(Timestamp::MIN));
                (rule.abbreviation().to_owned(), rule.offset().seconds().into())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    /// Since 1970.
    pub(super) seconds: i64,
    pub(super) nanosecond: i64,
    pub(super) zone: Zone,
}

/// What a calendar and a clock show at some moment.
pub(super) struct Reading {
    pub(super) year: i64,
    pub(super) month: i64,
    pub(super) day: i64,
    pub(super) day_of_year: i64,
    /// 0 is Sunday.
    pub(super) weekday: i64,
    pub(super) hour: i64,
    pub(super) minute: i64,
    pub(super) second: i64,
    pub(super) zone_name: String,
    pub(super) offset: i64,
}

impl Moment {
    pub(super) const ZERO: Self = Self { seconds: YEAR_ONE, nanosecond: 0, zone: Zone::Utc };

    pub fn now() -> Self {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self::from_unix(0).plus(elapsed.as_nanos() as i128)
    }

    pub(super) fn from_unix(seconds: i64) -> Self {
        Self { seconds: seconds.clamp(-HORIZON, HORIZON), nanosecond: 0, zone: Zone::Utc }
    }

    /// Reads `text` by a Go layout.
    pub fn parse(layout: &str, text: &str) -> Result<Self, String> {
        super::parse::parse(layout, text)
    }

    /// Writes it by a Go layout.
    pub fn format(&self, layout: &str) -> String {
        super::layout::format(self, layout)
    }

    /// The same moment in a zone that is UTC by another name.
    pub fn with_zone_name(&self, name: &str) -> Self {
        self.in_zone(Zone::Fixed { name: name.to_owned(), offset: 0 })
    }

    pub(super) fn in_zone(&self, zone: Zone) -> Self {
        Self { zone, ..*self }
    }

    /// Since 1970.
    pub(super) fn nanoseconds(&self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.nanosecond)
    }

    pub fn plus(&self, nanoseconds: i128) -> Self {
        let (total, second) = (self.nanoseconds() + nanoseconds, i128::from(SECOND));
        let seconds = total.div_euclid(second).clamp((-HORIZON).into(), HORIZON.into()) as i64;
        Self { seconds, nanosecond: total.rem_euclid(second) as i64, zone: self.zone.clone() }
    }

    pub(super) fn since(&self, earlier: &Self) -> Duration {
        Duration::saturating(self.nanoseconds() - earlier.nanoseconds())
    }

    /// The same time of day on another date. A day past the end of a month runs into the next.
    pub(super) fn plus_date(&self, years: i32, months: i32, days: i32) -> Self {
        let now = self.read();
        let date = days_since_1970(now.year + i64::from(years), now.month + i64::from(months), now.day);
        let wall = (date + i64::from(days)) * DAY + now.hour * 3600 + now.minute * 60 + now.second;
        let (_, guess) = self.zone.at(wall);
        let (_, offset) = self.zone.at(wall - guess);
        Self { seconds: (wall - offset).clamp(-HORIZON, HORIZON), ..self.clone() }
    }

    /// Back to a multiple of `step` nanoseconds since the year 1.
    pub(super) fn truncate(&self, step: i64) -> Self {
        self.plus(-(self.nanoseconds() - Self::ZERO.nanoseconds()).rem_euclid(step.max(1).into()))
    }

    pub(super) fn read(&self) -> Reading {
        let (zone_name, offset) = self.zone.at(self.seconds);
        let (days, clock) = ((self.seconds + offset).div_euclid(DAY), (self.seconds + offset).rem_euclid(DAY));
        // 400 years have 146,097 days, which gives the year to within one.
        let estimate = 1970 + (days * 400).div_euclid(146_097);
        let year = estimate - 1 + (0..2).filter(|i| days_since_1970(estimate + i, 1, 1) <= days).count() as i64;
        let month = (1..=12).filter(|month| days_since_1970(year, *month, 1) <= days).count() as i64;
        Reading {
            year,
            month,
            day: days - days_since_1970(year, month, 0),
            day_of_year: days - days_since_1970(year, 1, 0),
            weekday: (days + 4).rem_euclid(7),
            hour: clock / 3600,
            minute: clock / 60 % 60,
            second: clock % 60,
            zone_name,
            offset,
        }
    }
}

/// Months and days outside their range carry over.
pub(super) fn days_since_1970(year: i64, month: i64, day: i64) -> i64 {
    // In years that start in March the leap day comes last, and the months' lengths follow a line.
    let months = year * 12 + month - 3;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 719_469
}
