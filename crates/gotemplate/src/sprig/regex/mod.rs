//! Regular expressions with Go's syntax and Go's rules for replacing and splitting.

mod pattern;
mod syntax;

use self::pattern::Pattern;
use super::Family;
use crate::Param::{Int, Str};
use crate::{Args, CallError, CallResult, Context, Function, List, Value, limits};

/// A pattern in Go's syntax, as the regex crate has to be given it. `None` if Go refuses it.
pub fn from_go_syntax(pattern: &str) -> Option<String> {
    syntax::translate(pattern).ok().map(|translation| translation.pattern)
}

pub(super) const FUNCTIONS: Family = &[
    ("regexMatch", Function::new(&[Str, Str], |context, args| is_match(context, args).or_else(no_match))),
    ("mustRegexMatch", Function::new(&[Str, Str], is_match)),
    ("regexFind mustRegexFind", Function::new(&[Str, Str], find)),
    ("regexFindAll mustRegexFindAll", Function::new(&[Str, Str, Int], find_all)),
    (
        "regexReplaceAll mustRegexReplaceAll",
        Function::new(&[Str, Str, Str], |context, args| replace(context, args, true)),
    ),
    (
        "regexReplaceAllLiteral mustRegexReplaceAllLiteral",
        Function::new(&[Str, Str, Str], |context, args| replace(context, args, false)),
    ),
    ("regexSplit mustRegexSplit", Function::new(&[Str, Str, Int], split)),
    ("regexQuoteMeta", Function::new(&[Str], quote_meta)),
];

fn pattern(context: &Context, args: Args) -> CallResult<std::sync::Arc<Pattern>> {
    Pattern::for_text(context, args.str(0), args.str(1))
}

fn is_match(context: &mut Context, args: Args) -> CallResult {
    Ok(pattern(context, args)?.matches(context, args.str(1)).next().transpose()?.is_some().into())
}

/// To `regexMatch`, a faulty pattern is one that matches nothing.
fn no_match(error: CallError) -> CallResult {
    if error.is_limit() { Err(error) } else { Ok(false.into()) }
}

fn find(context: &mut Context, args: Args) -> CallResult {
    let found = pattern(context, args)?.matches(context, args.str(1)).next().transpose()?;
    Ok(args.str(1)[found.unwrap_or_default()].into())
}

/// A negative number means no limit.
fn limit(number: i64) -> usize {
    usize::try_from(number).unwrap_or(usize::MAX)
}

fn find_all(context: &mut Context, args: Args) -> CallResult {
    let (pattern, text) = (pattern(context, args)?, args.str(1));
    let mut found = Vec::new();
    for range in pattern.matches(context, text).take(limit(args.int(2))) {
        context.reserve_items(found.len() * 2)?;
        found.push(text[range?].into());
    }
    Ok(if found.is_empty() { List::nil(List::STRINGS) } else { List::typed(List::STRINGS, found) }.into())
}

/// An empty match at either end of the text makes no empty part.
fn split(context: &mut Context, args: Args) -> CallResult {
    let (pattern, text, most) = (pattern(context, args)?, args.str(1), limit(args.int(2)));
    if most == 0 {
        return Ok(List::nil(List::STRINGS).into());
    }
    let (mut parts, mut start) = (Vec::<Value>::new(), 0);
    let mut has_tail = !text.is_empty() || !args.str(0).is_empty();
    for range in pattern.matches(context, text).filter(|range| !matches!(range, Ok(range) if range.end == 0)) {
        if parts.len() + 1 == most {
            break;
        }
        let range = range?;
        context.reserve_items(parts.len() * 2)?;
        parts.push(text[start..range.start].into());
        (start, has_tail) = (range.end, range.start < text.len());
    }
    parts.extend(has_tail.then(|| text[start..].into()));
    Ok(List::typed(List::STRINGS, parts).into())
}

fn replace(context: &mut Context, args: Args, expands: bool) -> CallResult {
    let (pattern, text, replacement) = (pattern(context, args)?, args.str(1), args.str(2));
    let expands = expands && replacement.contains('$');
    let (mut out, mut done) = (String::new(), 0);
    for range in pattern.matches(context, text) {
        let range = range?;
        out.push_str(&text[done..range.start]);
        if expands {
            context.charge(replacement.len())?;
            pattern.expand(text, range.start, replacement, &mut out)?;
        } else {
            out.push_str(replacement);
        }
        limits::check_text(out.len())?;
        done = range.end;
    }
    out.push_str(&text[done..]);
    Ok(out.into())
}

fn quote_meta(context: &mut Context, args: Args) -> CallResult {
    context.charge(args.str(0).len() / 2)?;
    let mut out = String::new();
    for character in args.str(0).chars() {
        out.extend(r"\.+*?()|[]{}^$".contains(character).then_some('\\'));
        out.push(character);
    }
    Ok(out.into())
}
