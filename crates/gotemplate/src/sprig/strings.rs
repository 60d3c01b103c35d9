//! Trimming, cutting, joining and indenting. Positions and lengths count bytes, as in Go.

use super::cast::{for_each_text, to_text};
use super::{Family, words};
use crate::Param::{Any, Int, Str};
use crate::{
    Args, CallError, CallResult, Context, Function, List, Map, MapType, Value, bytes_of, fmt, limits, text_of,
};

pub(super) const FUNCTIONS: Family = &[
    ("hello", Function::new(&[], |_, _| Ok("Hello!".into()))),
    ("trim", Function::new(&[Str], |_, args| part_of(args, 0, args.str(0).trim()))),
    ("trimAll trimall", Function::new(&[Str, Str], trim_all)),
    ("trimPrefix", Function::new(&[Str, Str], trim_prefix)),
    ("trimSuffix", Function::new(&[Str, Str], trim_suffix)),
    ("contains", Function::new(&[Str, Str], |_, args| Ok(args.str(1).contains(args.str(0)).into()))),
    ("hasPrefix", Function::new(&[Str, Str], |_, args| Ok(args.str(1).starts_with(args.str(0)).into()))),
    ("hasSuffix", Function::new(&[Str, Str], |_, args| Ok(args.str(1).ends_with(args.str(0)).into()))),
    ("trunc", Function::new(&[Int, Str], trunc)),
    ("substr", Function::new(&[Int, Int, Str], substr)),
    ("repeat", Function::new(&[Int, Str], repeat)),
    ("replace", Function::new(&[Str, Str, Str], replace)),
    ("indent", Function::new(&[Int, Str], |context, args| indent(context, "", args))),
    ("nindent", Function::new(&[Int, Str], |context, args| indent(context, "\n", args))),
    ("quote", Function::variadic(&[Any], |_, args| spaced(args, write_double_quoted))),
    ("squote", Function::variadic(&[Any], |_, args| spaced(args, write_single_quoted))),
    ("cat", Function::variadic(&[Any], |_, args| spaced(args, fmt::write_value))),
    ("plural", Function::new(&[Str, Str, Int], |_, args| Ok(args.value((args.int(2) != 1).into()).clone()))),
    ("join", Function::new(&[Str, Any], join)),
    ("splitList", Function::new(&[Str, Str], split_list)),
    ("split", Function::new(&[Str, Str], |context, args| split_dict(context, args.str(0), -1, args.str(1)))),
    (
        "splitn",
        Function::new(&[Str, Int, Str], |context, args| split_dict(context, args.str(0), args.int(1), args.str(2))),
    ),
    ("abbrev", Function::new(&[Int, Str], |_, args| Ok(words::abbreviate(args.str(1), 0, args.int(0))))),
    (
        "abbrevboth",
        Function::new(&[Int, Int, Str], |_, args| Ok(words::abbreviate(args.str(2), args.int(0), args.int(1)))),
    ),
    ("initials", Function::new(&[Str], |_, args| Ok(words::initials(args.str(0)).into()))),
    ("nospace", Function::new(&[Str], |_, args| Ok(words::without_spaces(args.str(0)).into()))),
    ("wrap", Function::new(&[Int, Str], |_, args| words::wrap(args.str(1), args.int(0), "\n", false))),
    ("wrapWith", Function::new(&[Int, Str, Str], |_, args| words::wrap(args.str(2), args.int(0), args.str(1), true))),
];

/// `part` of an argument, which is the argument itself if nothing was cut off.
fn part_of(args: Args, index: usize, part: &str) -> CallResult {
    Ok(if part.len() == args.str(index).len() { args.value(index).clone() } else { part.into() })
}

fn trim_all(context: &mut Context, args: Args) -> CallResult {
    let (characters, text) = (args.str(0), args.str(1));
    context.charge(text.len().saturating_mul(characters.len() / 256))?;
    part_of(args, 1, text.trim_matches(|character| characters.contains(character)))
}

fn trim_prefix(_: &mut Context, args: Args) -> CallResult {
    part_of(args, 1, args.str(1).strip_prefix(args.str(0)).unwrap_or(args.str(1)))
}

fn trim_suffix(_: &mut Context, args: Args) -> CallResult {
    part_of(args, 1, args.str(1).strip_suffix(args.str(0)).unwrap_or(args.str(1)))
}

/// A negative count keeps the end.
fn trunc(_: &mut Context, args: Args) -> CallResult {
    let bytes = bytes_of(args.str(1));
    Ok(match usize::try_from(args.int(0).unsigned_abs()) {
        Ok(count) if count < bytes.len() && args.int(0) < 0 => text_of(&bytes[bytes.len() - count..]).into(),
        Ok(count) if count < bytes.len() => text_of(&bytes[..count]).into(),
        _ => args.value(1).clone(),
    })
}

fn substr(_: &mut Context, args: Args) -> CallResult {
    let (start, end, bytes) = (args.int(0), args.int(1), bytes_of(args.str(2)));
    let part = match (usize::try_from(start), usize::try_from(end)) {
        (Ok(start), Ok(end)) => bytes.get(start..end.min(bytes.len())),
        (Ok(start), Err(_)) => bytes.get(start..),
        (Err(_), Ok(end)) => bytes.get(..end),
        (Err(_), Err(_)) => None,
    };
    let length = bytes.len();
    part.map(|part| text_of(part).into())
        .ok_or_else(|| CallError::new(format!("slice bounds out of range [{start}:{end}] with length {length}")))
}

fn count_of(number: i64) -> CallResult<usize> {
    usize::try_from(number).map_err(|_| CallError::new(format!("the count {number} is negative")))
}

fn repeat(context: &mut Context, args: Args) -> CallResult {
    let (count, text) = (count_of(args.int(0))?, args.str(1));
    context.reserve_text(text.len().saturating_mul(count))?;
    Ok(text.repeat(count).into())
}

fn replace(context: &mut Context, args: Args) -> CallResult {
    let (old, new, text) = (args.str(0), args.str(1), args.str(2));
    if !text.contains(old) {
        return Ok(args.value(2).clone());
    }
    if let Some(growth @ 1..) = new.len().checked_sub(old.len()) {
        context.reserve_text(text.matches(old).count().saturating_mul(growth).saturating_add(text.len()))?;
    }
    context.charge(text.len() / 4)?;
    Ok(text.replace(old, new).into())
}

fn indent(context: &mut Context, before: &str, args: Args) -> CallResult {
    let (width, text) = (count_of(args.int(0))?, args.str(1));
    let line_ends = || memchr::memchr_iter(b'\n', text.as_bytes());
    let lines = line_ends().count() + 1;
    let size = lines.saturating_mul(width).saturating_add(before.len() + text.len());
    context.reserve_text(size)?;
    context.charge(lines)?;
    let (padding, mut out, mut start) = (" ".repeat(width), String::with_capacity(size), 0);
    out.push_str(before);
    for end in line_ends().map(|at| at + 1).chain([text.len()]) {
        out.push_str(&padding);
        out.push_str(&text[start..end]);
        start = end;
    }
    Ok(out.into())
}

/// Writes every argument that is not nil, with spaces between.
fn spaced(args: Args, write: fn(&mut String, &Value) -> CallResult<()>) -> CallResult {
    let mut out = String::with_capacity(args.str(0).len() + 8);
    for (index, value) in args.all().iter().filter(|value| !value.is_nil()).enumerate() {
        if index > 0 {
            out.push(' ');
        }
        write(&mut out, value)?;
        limits::check_text(out.len())?;
    }
    Ok(out.into())
}

fn write_double_quoted(out: &mut String, value: &Value) -> CallResult<()> {
    fmt::write_quoted(out, &to_text(value)?);
    Ok(())
}

fn write_single_quoted(out: &mut String, value: &Value) -> CallResult<()> {
    out.push('\'');
    fmt::write_value(out, value)?;
    out.push('\'');
    Ok(())
}

fn join(_: &mut Context, args: Args) -> CallResult {
    let (mut out, mut separator) = (String::new(), "");
    for_each_text(args.value(1), |text| {
        limits::spend(1);
        limits::check_text(out.len() + separator.len() + text.len())?;
        out.extend([separator, &text]);
        separator = args.str(0);
        Ok(())
    })?;
    Ok(out.into())
}

/// At most `most` parts, or all if that is negative. An empty separator splits after each character.
fn split<'a>(context: &Context, separator: &str, most: i64, text: &'a str) -> CallResult<Vec<&'a str>> {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    let count = most.min(if separator.is_empty() { text.chars().count() } else { text.matches(separator).count() + 1 });
    // Each part is also a string of its own, and perhaps a key.
    context.reserve_items(count.saturating_mul(8))?;
    Ok(if separator.is_empty() {
        text.splitn(count + 1, "").skip(1).collect()
    } else {
        text.splitn(count, separator).collect()
    })
}

fn split_list(context: &mut Context, args: Args) -> CallResult {
    Ok(List::of_strings(split(context, args.str(0), -1, args.str(1))?).into())
}

fn split_dict(context: &Context, separator: &str, most: i64, text: &str) -> CallResult {
    let parts = split(context, separator, most, text)?.into_iter().enumerate();
    let dict: Map = parts.map(|(index, part)| (format!("_{index}"), part.into())).collect();
    Ok(dict.with_type(&MapType::STRINGS).into())
}
