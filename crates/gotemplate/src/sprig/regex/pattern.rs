//! Compiled patterns, kept for the next call: a chart uses the same few many times, and compiling is the slow part.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use regex::bytes::{Regex, RegexBuilder};

use super::syntax;
use crate::{CallError, CallResult, Context, limits};

const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 2 << 20;
const MAX_CACHED: usize = 64;
/// The steps that compiling a short pattern takes.
const COMPILE_STEPS: usize = 4_000;

type Cache = HashMap<String, Arc<Pattern>>;

/// The patterns compiled for ASCII text, or those for any text. The first kind compiles several times faster.
fn cache(is_ascii: bool) -> MutexGuard<'static, Cache> {
    static CACHES: LazyLock<[Mutex<Cache>; 2]> = LazyLock::new(Default::default);
    CACHES[usize::from(is_ascii)].lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Pattern {
    regex: Regex,
    names: Vec<(String, usize)>,
}

impl Pattern {
    /// The pattern `source`, fit to search `text`.
    pub(super) fn for_text(context: &Context, source: &str, text: &str) -> CallResult<Arc<Self>> {
        let is_ascii = text.is_ascii();
        if let Some(known) = cache(is_ascii).get(source) {
            return Ok(Arc::clone(known));
        }
        context.charge(COMPILE_STEPS + source.len() * 40)?;
        let pattern = Arc::new(Self::compile(source, is_ascii)?);
        let mut cache = cache(is_ascii);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(source.to_owned(), Arc::clone(&pattern));
        Ok(pattern)
    }

    fn compile(source: &str, is_ascii: bool) -> CallResult<Self> {
        let too_large = || CallError::limit("the regular expression is too large");
        let invalid = |reason: &str| CallError::new(format!("error parsing regexp: {reason}: `{source}`"));
        if source.len() > MAX_PATTERN_BYTES {
            return Err(too_large());
        }
        let syntax::Translation { pattern, names, needs_unicode } = syntax::translate(source).map_err(invalid)?;
        let mut builder = RegexBuilder::new(&pattern);
        builder.unicode(needs_unicode || !is_ascii).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(256 << 10);
        match limits::with_stack(|| builder.build()) {
            Ok(regex) => Ok(Self { regex, names }),
            Err(regex::Error::CompiledTooBig(_)) => Err(too_large()),
            Err(_) => Err(invalid("unknown character class, or groups nested too deeply")),
        }
    }

    /// Where it matches in `text`. The ranges lie on character boundaries.
    pub(super) fn matches(&self, context: &Context, text: &str) -> impl Iterator<Item = CallResult<Range<usize>>> {
        limits::spend(text.len() / 4);
        let ranges = self.regex.find_iter(text.as_bytes()).map(|found| found.range());
        ranges.filter(|range| text.get(range.clone()).is_some()).map(|range| context.charge(4).map(|()| range))
    }

    /// Appends `replacement`, with `$1`, `${name}` and `$$` filled in from the match at `start`.
    pub(super) fn expand(&self, text: &str, start: usize, replacement: &str, out: &mut String) -> CallResult<()> {
        let Some(groups) = self.regex.captures_at(text.as_bytes(), start) else { return Ok(()) };
        let mut rest = replacement;
        while let Some((before, after)) = rest.split_once('$') {
            out.push_str(before);
            let Some((name, after)) = group_name(after) else {
                out.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let group = match name.parse() {
                Ok(number) if name == "0" || !name.starts_with('0') => groups.get(number),
                _ => self.names.iter().filter(|(known, _)| known == name).find_map(|(_, number)| groups.get(*number)),
            };
            out.push_str(group.and_then(|group| text.get(group.range())).unwrap_or_default());
            limits::check_text(out.len())?;
            rest = after;
        }
        out.push_str(rest);
        Ok(())
    }
}

/// The name after a `$`, and what follows it. It is as long as can be, so `$1x` names the group `1x`.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let text = braced.unwrap_or(text);
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
