//! Arithmetic and sequences. Integers wrap around, as in Go.

use super::Family;
use super::cast::{to_float, to_int};
use super::decimal::Decimal;
use crate::Param::{Any, Float, Int};
use crate::{Args, CallError, CallResult, Context, Function, List, Value};

pub(super) const FUNCTIONS: Family = &[
    ("add1", Function::new(&[Any], |_, args| Ok(Value::Int64(to_int(args.value(0)).wrapping_add(1))))),
    ("add", Function::variadic(&[Any], |_, args| integers(args, i64::wrapping_add))),
    ("sub", Function::new(&[Any, Any], |_, args| integers(args, i64::wrapping_sub))),
    ("mul", Function::variadic(&[Any, Any], |_, args| integers(args, i64::wrapping_mul))),
    ("div", Function::new(&[Any, Any], |_, args| divide(args, i64::wrapping_div))),
    ("mod", Function::new(&[Any, Any], |_, args| divide(args, i64::wrapping_rem))),
    ("max biggest", Function::variadic(&[Any, Any], |_, args| integers(args, i64::max))),
    ("min", Function::variadic(&[Any, Any], |_, args| integers(args, i64::min))),
    ("add1f", Function::new(&[Any], add_one)),
    ("addf", Function::variadic(&[Any], |context, args| decimals(context, args.all(), Decimal::plus))),
    ("subf", Function::variadic(&[Any, Any], |context, args| decimals(context, args.all(), Decimal::minus))),
    ("mulf", Function::variadic(&[Any, Any], |context, args| decimals(context, args.all(), Decimal::times))),
    ("divf", Function::variadic(&[Any, Any], |context, args| decimals(context, args.all(), Decimal::divided_by))),
    ("maxf", Function::variadic(&[Any, Any], |_, args| Ok(largest(args.all().iter().map(to_float)).into()))),
    ("minf", Function::variadic(&[Any, Any], |_, args| Ok((-largest(args.all().iter().map(|n| -to_float(n)))).into()))),
    ("floor", Function::new(&[Any], |_, args| Ok(to_float(args.value(0)).floor().into()))),
    ("ceil", Function::new(&[Any], |_, args| Ok(to_float(args.value(0)).ceil().into()))),
    ("round", Function::variadic(&[Any, Int, Float], round)),
    ("until", Function::new(&[Int], |context, args| int_list(context, 0, args.int(0), args.int(0).signum()))),
    (
        "untilStep",
        Function::new(&[Int, Int, Int], |context, args| int_list(context, args.int(0), args.int(1), args.int(2))),
    ),
    ("seq", Function::variadic(&[Int], seq)),
];

fn integers(args: Args, combine: fn(i64, i64) -> i64) -> CallResult {
    Ok(Value::Int64(args.all().iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide(args: Args, combine: fn(i64, i64) -> i64) -> CallResult {
    if to_int(args.value(1)) == 0 { Err(CallError::new("integer divide by zero")) } else { integers(args, combine) }
}

fn add_one(context: &mut Context, args: Args) -> CallResult {
    decimals(context, &[args.value(0).clone(), Value::Int(1)], Decimal::plus)
}

fn decimals(context: &Context, values: &[Value], combine: fn(Decimal, Decimal) -> CallResult<Decimal>) -> CallResult {
    let mut numbers = values.iter().map(|value| Decimal::from_float(to_float(value)));
    let first = numbers.next().unwrap_or_else(|| Decimal::from_float(0.0))?;
    let result = numbers.try_fold(first, |result, next| {
        context.charge(result.cost())?;
        combine(result, next?)
    })?;
    Ok(result.to_float().into())
}

/// Infinity beats NaN, which beats all else.
fn largest(numbers: impl Iterator<Item = f64>) -> f64 {
    let rank = |number: &f64| (*number == f64::INFINITY, number.is_nan());
    numbers.max_by(|a, b| rank(a).cmp(&rank(b)).then(a.total_cmp(b))).unwrap_or(0.0)
}

/// Goes up from a fraction of one half, or of the third argument. So a negative number always goes down.
fn round(_: &mut Context, args: Args) -> CallResult {
    let threshold = if args.all().len() > 2 { args.float(2) } else { 0.5 };
    let scale = 10f64.powi(args.int(1).clamp(-400, 400) as i32);
    let scaled = to_float(args.value(0)) * scale;
    Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
}

/// From `start` up or down to just before `stop`. There is nothing if `step` leads away from it.
fn steps(context: &Context, start: i64, stop: i64, step: i64) -> CallResult<impl Iterator<Item = i64>> {
    let leads_there = step != 0 && stop.cmp(&start) == step.cmp(&0);
    let count = if leads_there { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    context.reserve_items(count)?;
    Ok((0..count).map(move |index| start.wrapping_add(step.wrapping_mul(index as i64))))
}

fn int_list(context: &Context, start: i64, stop: i64, step: i64) -> CallResult {
    Ok(List::typed(List::INTS, steps(context, start, stop, step)?.map(Value::Int).collect()).into())
}

/// As the command of that name: `LAST`, `FIRST LAST` or `FIRST STEP LAST`.
fn seq(context: &mut Context, args: Args) -> CallResult {
    let (first, step, last) = match args.all().len() {
        1 => (1, None, args.int(0)),
        2 => (args.int(0), None, args.int(1)),
        3 => (args.int(0), Some(args.int(1)), args.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if last < first { -1 } else { 1 };
    let mut out = String::new();
    for number in steps(context, first, last.wrapping_add(direction), step.unwrap_or(direction))? {
        out.extend([if out.is_empty() { "" } else { " " }, &number.to_string()]);
        context.charge(2)?;
        context.reserve_text(out.len())?;
    }
    Ok(out.into())
}
