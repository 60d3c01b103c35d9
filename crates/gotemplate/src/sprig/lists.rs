//! Lists. No function changes the list that it is given.

use foldhash::HashSet;

use super::Family;
use super::cast::{to_int, to_list, to_text, to_texts};
use crate::Param::{Any, Int};
use crate::{Args, CallError, CallResult, Context, Function, List, Value, limits};

pub(super) const FUNCTIONS: Family = &[
    ("list tuple", Function::variadic(&[Any], |_, args| Ok(args.all().to_vec().into())).cheap()),
    ("append push mustAppend mustPush", Function::new(&[Any, Any], append)),
    ("prepend mustPrepend", Function::new(&[Any, Any], prepend)),
    ("concat", Function::variadic(&[Any], concat)),
    (
        "first mustFirst",
        Function::new(&[Any], |_, args| Ok(items(args.value(0))?.first().cloned().unwrap_or_default())).cheap(),
    ),
    (
        "last mustLast",
        Function::new(&[Any], |_, args| Ok(items(args.value(0))?.last().cloned().unwrap_or_default())).cheap(),
    ),
    ("rest mustRest", Function::new(&[Any], |_, args| Ok(remainder(items(args.value(0))?.split_first())))),
    ("initial mustInitial", Function::new(&[Any], |_, args| Ok(remainder(items(args.value(0))?.split_last())))),
    ("reverse mustReverse", Function::new(&[Any], reverse)),
    ("compact mustCompact", Function::new(&[Any], |_, args| keep(args.value(0), |item, _| Ok(item.is_true())))),
    ("uniq mustUniq", Function::new(&[Any], uniq)),
    ("without mustWithout", Function::variadic(&[Any, Any], without)),
    ("has mustHas", Function::new(&[Any, Any], has)),
    ("slice mustSlice", Function::variadic(&[Any, Any], slice)),
    ("chunk mustChunk", Function::new(&[Int, Any], chunk)),
    ("sortAlpha", Function::new(&[Any], sort_alpha)),
];

fn items(value: &Value) -> CallResult<List> {
    to_list(value).ok_or_else(|| {
        CallError::new(format!("expected a list, got {}", if value.is_nil() { "nil" } else { value.type_name() }))
    })
}

fn joined(context: &Context, parts: &[&[Value]]) -> CallResult {
    context.reserve_items(parts.iter().map(|part| part.len()).sum())?;
    Ok(parts.concat().into())
}

fn append(context: &mut Context, args: Args) -> CallResult {
    joined(context, &[&items(args.value(0))?, args.rest(1)])
}

fn prepend(context: &mut Context, args: Args) -> CallResult {
    joined(context, &[args.rest(1), &items(args.value(0))?])
}

fn concat(context: &mut Context, args: Args) -> CallResult {
    let lists = args.all().iter().map(items).collect::<CallResult<Vec<_>>>()?;
    if lists.iter().all(|list| list.is_empty()) {
        return Ok(List::nil(List::ANY).into());
    }
    joined(context, &lists.iter().map(|list| &**list).collect::<Vec<_>>())
}

fn remainder(split: Option<(&Value, &[Value])>) -> Value {
    split.map_or_else(|| List::nil(List::ANY), |(_, others)| others.to_vec().into()).into()
}

fn reverse(_: &mut Context, args: Args) -> CallResult {
    Ok(Value::List(items(args.value(0))?.iter().rev().cloned().collect()))
}

/// The items that pass a test, which also sees those kept so far.
fn keep(list: &Value, mut test: impl FnMut(&Value, &[Value]) -> CallResult<bool>) -> CallResult {
    let mut kept = Vec::new();
    for item in items(list)?.iter() {
        limits::spend(1);
        if test(item, &kept)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn holds(context: &Context, list: &[Value], wanted: &Value) -> CallResult<bool> {
    for item in list {
        context.charge(0)?;
        if item.deep_equal(wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn uniq(context: &mut Context, args: Args) -> CallResult {
    // Long lists are nearly always of strings, which need no comparison of each with each.
    let mut seen = HashSet::default();
    keep(args.value(0), |item, kept| match item {
        Value::Str(text) => context.charge(text.len() / 64).map(|()| seen.insert(text.clone())),
        _ => Ok(!holds(context, kept, item)?),
    })
}

fn without(context: &mut Context, args: Args) -> CallResult {
    keep(args.value(0), |item, _| Ok(!holds(context, args.rest(1), item)?))
}

fn has(context: &mut Context, args: Args) -> CallResult {
    Ok((!args.value(1).is_nil() && holds(context, &items(args.value(1))?, args.value(0))?).into())
}

fn slice(_: &mut Context, args: Args) -> CallResult {
    let list = items(args.value(0))?;
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    let (start, end) = (to_int(args.value(1)), args.all().get(2).map_or(list.len() as i64, to_int));
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    let Some((start, end)) = range.filter(|(start, end)| start <= end && *end <= list.len()) else {
        return Err(CallError::new(format!("slice bounds out of range [{start}:{end}] with length {}", list.len())));
    };
    Ok(match args.value(0) {
        Value::Bytes(bytes) => Value::Bytes(bytes[start..end].into()),
        _ => List::typed(list.type_name(), list[start..end].to_vec()).into(),
    })
}

fn chunk(context: &mut Context, args: Args) -> CallResult {
    let list = items(args.value(1))?;
    let Ok(size @ 1..) = usize::try_from(args.int(0)) else {
        return Err(CallError::new("the size of a chunk must be at least 1"));
    };
    context.reserve_items(list.len() + list.len() / size * 4)?;
    Ok(List::typed("[][]interface {}", list.chunks(size).map(|chunk| chunk.to_vec().into()).collect()).into())
}

fn sort_alpha(context: &mut Context, args: Args) -> CallResult {
    let mut texts = match args.value(0) {
        Value::List(list) if list.is_nil() && list.type_name() == List::STRINGS => return Ok(list.clone().into()),
        Value::Nil => vec![to_text(&Value::Nil)?],
        other => to_texts(other)?,
    };
    context.charge(texts.len() * texts.len().max(1).ilog2() as usize)?;
    texts.sort_unstable();
    Ok(List::of_strings(texts).into())
}
