//! Constraints such as `>=1.19-0 <2 || ^3.1`.

use super::{Parts, Version};
use crate::error::{Error, Result};

/// The longest constraint that Helm reads, in bytes.
const MAX_LENGTH: usize = 512;
/// The most `||` alternatives that Helm reads.
const MAX_ALTERNATIVES: usize = 32;

const SPACES: [char; 5] = [' ', '\t', '\n', '\r', '\x0c'];

/// Longer spellings come first, so that the first match is the right one.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::Not),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

/// A set of versions: those that meet every term of at least one alternative.
#[derive(Clone, Debug)]
pub struct Constraint {
    alternatives: Vec<Vec<Term>>,
}

#[derive(Clone, Debug)]
struct Term {
    operator: Operator,
    /// The version as written, with zeros for what was left open.
    bound: Version,
    /// How many numbers were written before a wildcard or the end: 2 in `1.4.x` and in `1.4`.
    fixed: usize,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    Not,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

impl Constraint {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::input(format!("improper constraint: it is longer than {MAX_LENGTH} bytes")));
        }
        let alternatives: Vec<_> = text
            .split("||")
            .map(read_terms)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::input(format!("improper constraint: {text:?}")))?;
        if alternatives.len() > MAX_ALTERNATIVES {
            return Err(Error::input(format!("improper constraint: it has more than {MAX_ALTERNATIVES} alternatives")));
        }
        Ok(Self { alternatives })
    }

    /// A prerelease matches only an alternative that names some prerelease itself, as `>=1.19-0` does.
    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|terms| {
            (!version.is_prerelease() || terms.iter().any(|term| term.bound.is_prerelease()))
                && terms.iter().all(|term| term.matches(version))
        })
    }
}

/// Reads terms that are parted by spaces or a comma, and ranges written `1.2 - 1.4`.
fn read_terms(text: &str) -> Option<Vec<Term>> {
    let mut terms = Vec::new();
    let mut rest = text.trim_matches(SPACES);
    loop {
        let written = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, rest.strip_prefix(sign)?)));
        let (version, after) = cut_word(written.map_or(rest, |(_, after)| after));
        rest = after;
        match rest.strip_prefix('-').filter(|after| written.is_none() && after.starts_with(SPACES)) {
            Some(after) => {
                let (upper, after) = cut_word(after);
                terms.extend([Term::read(Operator::AtLeast, version)?, Term::read(Operator::AtMost, upper)?]);
                rest = after;
            }
            None => terms.push(Term::read(written.map_or(Operator::Equal, |(operator, _)| operator), version)?),
        }
        if rest.is_empty() {
            return Some(terms);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(SPACES);
    }
}

/// The text up to a space or a comma, and what follows it; neither starts with a space.
fn cut_word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(SPACES);
    let (word, rest) = text.split_at(text.find(|c| c == ',' || SPACES.contains(&c)).unwrap_or(text.len()));
    (word, rest.trim_start_matches(SPACES))
}

impl Term {
    fn read(operator: Operator, text: &str) -> Option<Self> {
        let mut parts = Parts::split(text)?;
        let is_plausible = |number: &&str| !number.is_empty() && number.bytes().all(|b| b"0123456789xX*".contains(&b));
        if !parts.numbers.iter().flatten().all(is_plausible) {
            return None;
        }
        let fixed = parts.numbers.iter().take_while(|number| !matches!(number, None | Some("x" | "X" | "*"))).count();
        parts.numbers[fixed..].fill(None);
        Some(Self { operator, bound: parts.to_version()?, fixed })
    }

    fn matches(&self, version: &Version) -> bool {
        let Self { operator, bound, fixed } = self;
        let compare_first = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        let within = |count: usize| version >= bound && compare_first(count).is_eq();
        match (operator, *fixed) {
            (Operator::AtLeast, _) => version >= bound,
            (Operator::Below, _) => version < bound,
            (Operator::Above, 1 | 2) => compare_first(*fixed).is_gt(),
            (Operator::Above, _) => version > bound,
            (Operator::AtMost, 3) => version <= bound,
            (Operator::AtMost, 1) => compare_first(1).is_le(),
            (Operator::AtMost, _) => compare_first(2).is_le(),
            (Operator::Not, 1) => compare_first(1).is_ne(),
            (Operator::Not, 2) => compare_first(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::Not, _) => version != bound,
            (Operator::Equal, 3) => version == bound,
            // Helm reads `~0.0.0` as it reads `*`.
            (Operator::Equal | Operator::Tilde, 0 | 3) if bound.numbers() == [0; 3] => version >= bound,
            (Operator::Equal | Operator::Tilde, _) => within((*fixed).min(2)),
            (Operator::Caret, 1) => within(1),
            (Operator::Caret, _) if bound.major > 0 => within(1),
            (Operator::Caret, _) if bound.minor > 0 || *fixed == 2 => within(2),
            (Operator::Caret, _) => within(3),
        }
    }
}
