//! Dates and durations. The local zone is always UTC.

mod duration;
mod layout;
mod methods;
mod moment;
mod parse;

use self::duration::{Duration, HOUR, MINUTE, SECOND};
pub(super) use self::methods::CalendarName;
use self::methods::TIME;
pub use self::moment::Moment;
use self::moment::Zone;
use super::Family;
use super::cast::saturating_decimal;
use crate::Param::{Any, Str};
use crate::{Args, CallError, CallResult, Context, Function, Value};

const HTML_DATE: &str = "2006-01-02";

// Those that take any value are unrepeatable, as they take one that is no time for the present.
pub(super) const FUNCTIONS: Family = &[
    ("now", Function::new(&[], |_, _| Ok(Value::object(Moment::now()))).unrepeatable()),
    ("ago", Function::new(&[Any], ago).unrepeatable()),
    ("date", Function::new(&[Str, Any], |context, args| show(context, args.str(0), args.value(1), "")).unrepeatable()),
    (
        "dateInZone date_in_zone",
        Function::new(&[Str, Any, Str], |context, args| show(context, args.str(0), args.value(1), args.str(2)))
            .unrepeatable(),
    ),
    ("htmlDate", Function::new(&[Any], |context, args| show(context, HTML_DATE, args.value(0), "")).unrepeatable()),
    (
        "htmlDateInZone",
        Function::new(&[Any, Str], |context, args| show(context, HTML_DATE, args.value(0), args.str(1))).unrepeatable(),
    ),
    ("durationRound", Function::new(&[Any], round_duration).unrepeatable()),
    ("duration", Function::new(&[Any], seconds_as_duration)),
    (
        "dateModify date_modify",
        Function::new(&[Str, TIME], |_, args| Ok(modify(args).unwrap_or(args.value(1).clone()))),
    ),
    ("mustDateModify must_date_modify", Function::new(&[Str, TIME], |_, args| modify(args))),
    (
        "toDate",
        Function::new(&[Str, Str], |context, args| {
            super::json::unless_failed(to_date(context, args), Value::object(Moment::ZERO))
        }),
    ),
    ("mustToDate", Function::new(&[Str, Str], to_date)),
    ("unixEpoch", Function::new(&[TIME], |_, args| Ok(args.object::<Moment>(0)?.seconds.to_string().into()))),
];

/// A time, or an integer as a Unix time. Anything else means the present, even a number from a values file.
fn moment_of(value: &Value) -> Moment {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Moment::from_unix(*seconds),
        _ => value.as_object().cloned().unwrap_or_else(Moment::now),
    }
}

fn show(context: &Context, layout: &str, time: &Value, zone: &str) -> CallResult {
    formatted(context, &moment_of(time).in_zone(Zone::named(zone)), layout)
}

fn formatted(context: &Context, moment: &Moment, layout: &str) -> CallResult {
    context.charge(20 + layout.len() * 4)?;
    Ok(moment.format(layout).into())
}

fn to_date(context: &mut Context, args: Args) -> CallResult {
    context.charge(20 + args.str(0).len() * 4)?;
    Moment::parse(args.str(0), args.str(1)).map(Value::object).map_err(CallError::new)
}

fn modify(args: Args) -> CallResult {
    let text = args.str(0);
    let change = Duration::parse(text).ok_or_else(|| CallError::new(format!("time: invalid duration {text:?}")))?;
    Ok(Value::object(args.object::<Moment>(1)?.plus(change.0.into())))
}

fn ago(_: &mut Context, args: Args) -> CallResult {
    let then = moment_of(args.value(0));
    Ok(Moment::now().since(&then).round(SECOND).to_string().into())
}

/// Only a string or an `int64` counts: `duration 95` is `0s` in Helm too.
fn seconds_as_duration(_: &mut Context, args: Args) -> CallResult {
    let seconds = match args.value(0) {
        Value::Str(text) => saturating_decimal(text),
        Value::Int64(seconds) => *seconds,
        _ => 0,
    };
    Ok(Duration(seconds.wrapping_mul(SECOND)).to_string().into())
}

/// In the largest unit that it exceeds, so exactly one hour is `60m`.
fn round_duration(_: &mut Context, args: Args) -> CallResult {
    const DAY: i64 = 24 * HOUR;
    const UNITS: [(i64, &str); 6] =
        [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let duration = match args.value(0) {
        Value::Str(text) => Duration::parse(text),
        Value::Int64(nanoseconds) => Some(Duration(*nanoseconds)),
        other => other.as_object().map(|then| Moment::now().since(then)),
    };
    let size = duration.unwrap_or_default().0.saturating_abs();
    let unit = UNITS.iter().find(|(unit, _)| size > *unit);
    Ok(unit.map_or_else(|| "0s".into(), |(unit, name)| format!("{}{name}", size / unit).into()))
}
