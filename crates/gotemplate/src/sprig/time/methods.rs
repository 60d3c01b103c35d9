//! What templates can do with a time, a duration, a month and a weekday.

use super::duration::{Duration, HOUR, MINUTE, SECOND};
use super::layout::{MONTHS, WEEKDAYS};
use super::moment::{Moment, Reading, Zone};
use crate::Param::{self, Int, Str};
use crate::{Args, CallError, CallResult, Context, Function, Object, Value};

pub(super) const TIME: Param = Param::Named("time.Time");
/// A constant can be a duration, so the check is left to [`nanoseconds`].
const DURATION: Param = Param::Any;

impl Object for Moment {
    fn type_name(&self) -> &'static str {
        "time.Time"
    }

    fn method(&self, name: &str) -> Option<Function> {
        Some(match name {
            "Year" => Function::new(&[], |_, args| Ok(Value::Int(reading(args)?.year))),
            "Month" => Function::new(&[], |_, args| Ok(Value::object(CalendarName::Month(reading(args)?.month)))),
            "Day" => Function::new(&[], |_, args| Ok(Value::Int(reading(args)?.day))),
            "YearDay" => Function::new(&[], |_, args| Ok(Value::Int(reading(args)?.day_of_year))),
            "Weekday" => Function::new(&[], |_, args| Ok(Value::object(CalendarName::Weekday(reading(args)?.weekday)))),
            "Hour" => Function::new(&[], |_, args| Ok(Value::Int(reading(args)?.hour))),
            "Minute" => Function::new(&[], |_, args| Ok(Value::Int(reading(args)?.minute))),
            "Second" => Function::new(&[], |_, args| Ok(Value::Int(reading(args)?.second))),
            "Nanosecond" => Function::new(&[], |_, args| Ok(Value::Int(moment(args)?.nanosecond))),
            "Unix" => Function::new(&[], |_, args| unix(args, SECOND)),
            "UnixMilli" => Function::new(&[], |_, args| unix(args, 1_000_000)),
            "UnixMicro" => Function::new(&[], |_, args| unix(args, 1_000)),
            "UnixNano" => Function::new(&[], |_, args| unix(args, 1)),
            "UTC" | "Local" => Function::new(&[], |_, args| Ok(Value::object(moment(args)?.in_zone(Zone::Utc)))),
            "IsZero" => Function::new(&[], |_, args| Ok((moment(args)?.since(&Self::ZERO).0 == 0).into())),
            "Format" => Function::new(&[Str], |context, args| super::formatted(context, moment(args)?, args.str(0))),
            "String" => STRING,
            "Add" => {
                Function::new(&[DURATION], |_, args| Ok(Value::object(moment(args)?.plus(nanoseconds(args)?.into()))))
            }
            "AddDate" => Function::new(&[Int, Int, Int], add_date),
            "Truncate" => {
                Function::new(&[DURATION], |_, args| Ok(Value::object(moment(args)?.truncate(nanoseconds(args)?))))
            }
            "Round" => Function::new(&[DURATION], round),
            "Sub" => Function::new(&[TIME], |_, args| Ok(Value::object(difference(args)?))),
            "Compare" => Function::new(&[TIME], |_, args| Ok(Value::Int(difference(args)?.0.signum()))),
            "Before" => Function::new(&[TIME], |_, args| Ok((difference(args)?.0 < 0).into())),
            "After" => Function::new(&[TIME], |_, args| Ok((difference(args)?.0 > 0).into())),
            "Equal" => Function::new(&[TIME], |_, args| Ok((difference(args)?.0 == 0).into())),
            _ => return None,
        })
    }

    fn to_text(&self) -> Option<String> {
        Some(self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }

    fn to_data(&self) -> Value {
        self.format("2006-01-02T15:04:05.999999999Z07:00").into()
    }
}

const STRING: Function = Function::new(&[], |_, args| Ok(crate::sprig::cast::to_text(args.receiver())?.into()));

fn moment(args: Args<'_>) -> CallResult<&Moment> {
    args.this()
}

fn reading(args: Args) -> CallResult<Reading> {
    Ok(moment(args)?.read())
}

fn unix(args: Args, unit: i64) -> CallResult {
    Ok(Value::Int64(moment(args)?.nanoseconds().div_euclid(unit.into()) as i64))
}

fn difference(args: Args) -> CallResult<Duration> {
    Ok(moment(args)?.since(args.object(0)?))
}

fn nanoseconds(args: Args) -> CallResult<i64> {
    match args.value(0) {
        Value::Int(number) => Ok(*number),
        Value::Float(number) if number.fract() == 0.0 => Ok(*number as i64),
        other => other.as_object().map(|Duration(number)| *number).ok_or_else(|| {
            CallError::new(format!("wrong type for value; expected time.Duration; got {}", other.type_name()))
        }),
    }
}

fn add_date(_: &mut Context, args: Args) -> CallResult {
    let part = |index| i32::try_from(args.int(index)).map_err(|_| CallError::new("the date is out of range"));
    Ok(Value::object(moment(args)?.plus_date(part(0)?, part(1)?, part(2)?)))
}

fn round(_: &mut Context, args: Args) -> CallResult {
    let step = nanoseconds(args)?.max(0);
    Ok(Value::object(moment(args)?.plus((step / 2).into()).truncate(step)))
}

impl Object for Duration {
    fn type_name(&self) -> &'static str {
        "time.Duration"
    }

    fn method(&self, name: &str) -> Option<Function> {
        fn this(args: Args) -> CallResult<Duration> {
            args.this().copied()
        }
        fn truncate(_: &mut Context, args: Args) -> CallResult {
            let Duration(length) = this(args)?;
            Ok(Value::object(Duration(length - length % nanoseconds(args)?.max(1))))
        }
        Some(match name {
            "Hours" => Function::new(&[], |_, args| Ok(this(args)?.count(HOUR).into())),
            "Minutes" => Function::new(&[], |_, args| Ok(this(args)?.count(MINUTE).into())),
            "Seconds" => Function::new(&[], |_, args| Ok(this(args)?.count(SECOND).into())),
            "Milliseconds" => Function::new(&[], |_, args| Ok(Value::Int64(this(args)?.0 / 1_000_000))),
            "Microseconds" => Function::new(&[], |_, args| Ok(Value::Int64(this(args)?.0 / 1_000))),
            "Nanoseconds" => Function::new(&[], |_, args| Ok(Value::Int64(this(args)?.0))),
            "Abs" => Function::new(&[], |_, args| Ok(Value::object(Self(this(args)?.0.saturating_abs())))),
            "Round" => Function::new(&[DURATION], |_, args| Ok(Value::object(this(args)?.round(nanoseconds(args)?)))),
            "Truncate" => Function::new(&[DURATION], truncate),
            "String" => STRING,
            _ => return None,
        })
    }

    fn to_text(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Int64(self.0))
    }
}

/// A number that prints as a name.
pub enum CalendarName {
    /// 1 is January.
    Month(i64),
    /// 0 is Sunday.
    Weekday(i64),
}

impl CalendarName {
    pub fn number(&self) -> i64 {
        let (Self::Month(number) | Self::Weekday(number)) = self;
        *number
    }
}

impl Object for CalendarName {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Month(_) => "time.Month",
            Self::Weekday(_) => "time.Weekday",
        }
    }

    fn method(&self, name: &str) -> Option<Function> {
        (name == "String").then_some(STRING)
    }

    fn to_text(&self) -> Option<String> {
        let name = match *self {
            Self::Month(number) => MONTHS.get(number as usize - 1),
            Self::Weekday(number) => WEEKDAYS.get(number as usize),
        };
        name.map(ToString::to_string)
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Int(self.number()))
    }
}
