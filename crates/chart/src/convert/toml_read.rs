//! Reads TOML into the Go types that Helm gives it: integers stay `int64`, and dates are times.

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml::value::Datetime;

use deployer_gotemplate::sprig::time::Moment;
use deployer_gotemplate::{CallError, CallResult, Context, List, Value, limits};

/// TOML's dates and times without an offset: the name of the zone that marks each, and its layout.
pub(super) const LOCAL_FORMS: [(&str, &str); 3] = [
    ("datetime-local", "2006-01-02T15:04:05.999999999"),
    ("date-local", "2006-01-02"),
    ("time-local", "15:04:05.999999999"),
];
pub(super) const OFFSET_FORM: &str = "2006-01-02T15:04:05.999999999Z07:00";

pub(super) fn read(context: &Context, text: &str) -> CallResult {
    context.charge(40 + text.len())?;
    // The parser's tokens and tree take many times the room of the text.
    context.reserve_items(text.len().saturating_mul(8))?;
    let document = limits::descend(0, |_| {
        DeTable::parse(text).map_err(|error| fault(text, error.span().map_or(0, |span| span.start), error.message()))
    })?;
    table(text, document.get_ref(), 0)
}

fn fault(text: &str, offset: usize, message: &str) -> CallError {
    let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    CallError::new(format!("toml: line {line}: {message}"))
}

fn table(text: &str, table: &DeTable, depth: usize) -> CallResult {
    let entries = table.iter().map(|(key, item)| Ok((key.get_ref().as_ref(), value(text, item, depth)?)));
    entries.collect::<CallResult<_>>().map(Value::Map)
}

fn value(text: &str, item: &Spanned<DeValue>, depth: usize) -> CallResult {
    let scalar = match item.get_ref() {
        DeValue::String(string) => Some(string.as_ref().into()),
        DeValue::Boolean(flag) => Some((*flag).into()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(Value::Int64),
        DeValue::Float(number) => {
            let fits = |parsed: &f64| !parsed.is_infinite() || number.as_str().ends_with("inf");
            number.as_str().parse().ok().filter(fits).map(Value::Float)
        }
        DeValue::Datetime(datetime) => moment(*datetime).map(Value::object),
        DeValue::Table(inner) => return limits::descend(depth, |depth| table(text, inner, depth)),
        DeValue::Array(items) => {
            let has_headers = text.get(item.span()).is_some_and(|written| written.starts_with("[["))
                && items.iter().all(|item| item.get_ref().is_table());
            let items = limits::descend(depth, |depth| items.iter().map(|item| value(text, item, depth)).collect())?;
            return Ok(List::typed(if has_headers { "[]map[string]interface {}" } else { List::ANY }, items).into());
        }
    };
    scalar.ok_or_else(|| fault(text, item.span().start, "the value is out of range"))
}

fn moment(mut datetime: Datetime) -> Option<Moment> {
    if let Some(time) = &mut datetime.time {
        time.second.get_or_insert(0);
    }
    let text = datetime.to_string();
    let local = |(zone, layout): &(&str, &str)| Some(Moment::parse(layout, &text).ok()?.with_zone_name(zone));
    Moment::parse(OFFSET_FORM, &text).ok().or_else(|| LOCAL_FORMS.iter().find_map(local))
}
