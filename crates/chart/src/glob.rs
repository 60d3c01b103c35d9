//! The two dialects of file patterns that Helm uses.

use smallvec::{SmallVec, smallvec};

/// Deeper `{…}` than this is taken for a malformed pattern.
const MAX_NESTING: usize = 32;

/// A compiled pattern. Matching takes time in proportion to the pattern's length times the path's.
pub struct Glob(Vec<Part>);

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Path,
    Files,
}

enum Part {
    Char(char),
    /// `?`
    One,
    /// `*`, or `**`, which also crosses `/`.
    Many {
        crosses_folders: bool,
    },
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    Either(Vec<Vec<Part>>),
}

impl Glob {
    /// Go's `filepath.Match`, for `.helmignore` and `--show-only`: `*`, `?`, `[a-z]` and `[^a-z]`.
    pub fn path(pattern: &str) -> Option<Self> {
        Self::parse(pattern, Dialect::Path)
    }

    /// That of `.Files.Glob`: `*`, `**`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`.
    pub fn files(pattern: &str) -> Option<Self> {
        Self::parse(pattern, Dialect::Files)
    }

    fn parse(pattern: &str, dialect: Dialect) -> Option<Self> {
        Parser { chars: pattern.chars().peekable(), dialect }.sequence(0).map(Self)
    }

    pub fn matches(&self, path: &str) -> bool {
        // Most paths already differ in the plain characters at the pattern's end.
        let plain_end = self.0.iter().rev().map_while(|part| if let Part::Char(c) = part { Some(*c) } else { None });
        plain_end.zip(path.chars().rev()).all(|(wanted, found)| wanted == found)
            && advance(&self.0, path, smallvec![0]).last() == Some(&path.len())
    }
}

/// Offsets in a path, ascending.
type Offsets = SmallVec<[usize; 32]>;

/// Every offset at which `parts` can end, when they start at one of `starts`.
fn advance(parts: &[Part], path: &str, mut starts: Offsets) -> Offsets {
    for part in parts {
        let Some(&first) = starts.first() else { break };
        let mut step = |accepts: &dyn Fn(char) -> bool| {
            starts
                .retain(|at| path[*at..].chars().next().filter(|c| accepts(*c)).map(|c| *at += c.len_utf8()).is_some());
        };
        match part {
            Part::Char(wanted) => step(&|c| c == *wanted),
            Part::One => step(&|c| c != '/'),
            Part::Class { negated, ranges } => {
                step(&|c| ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated);
            }
            Part::Many { crosses_folders } => {
                let mut ends = smallvec![first];
                let mut open = false;
                for (at, c) in path[first..].char_indices().map(|(at, c)| (first + at, c)) {
                    open = (open || starts.binary_search(&at).is_ok()) && (*crosses_folders || c != '/');
                    let next = at + c.len_utf8();
                    if open || starts.binary_search(&next).is_ok() {
                        Offsets::push(&mut ends, next);
                    }
                }
                starts = ends;
            }
            Part::Either(choices) => {
                starts = choices.iter().flat_map(|choice| advance(choice, path, starts.clone())).collect();
                starts.sort_unstable();
                starts.dedup();
            }
        }
    }
    starts
}

struct Parser<'a> {
    chars: std::iter::Peekable<std::str::Chars<'a>>,
    dialect: Dialect,
}

impl Parser<'_> {
    fn sequence(&mut self, depth: usize) -> Option<Vec<Part>> {
        let files = self.dialect == Dialect::Files;
        let mut parts = Vec::new();
        while let Some(c) = self.chars.next_if(|c| depth == 0 || !matches!(c, ',' | '}')) {
            parts.push(match c {
                '*' => Part::Many { crosses_folders: files && self.chars.next_if_eq(&'*').is_some() },
                '?' => Part::One,
                '[' => self.class()?,
                '{' if files => self.either(depth + 1)?,
                '\\' => Part::Char(self.chars.next()?),
                other => Part::Char(other),
            });
        }
        Some(parts)
    }

    fn either(&mut self, depth: usize) -> Option<Part> {
        if depth > MAX_NESTING {
            return None;
        }
        let mut choices = Vec::new();
        loop {
            choices.push(self.sequence(depth)?);
            if self.chars.next() != Some(',') {
                return Some(Part::Either(choices));
            }
        }
    }

    fn class(&mut self) -> Option<Part> {
        let negated = self.chars.next_if_eq(if self.dialect == Dialect::Files { &'!' } else { &'^' }).is_some();
        let mut ranges = Vec::new();
        while ranges.is_empty() || self.chars.next_if_eq(&']').is_none() {
            let low = self.class_member()?;
            let is_range =
                (self.dialect == Dialect::Path || ranges.is_empty()) && self.chars.next_if_eq(&'-').is_some();
            ranges.push((low, if is_range { self.class_member()? } else { low }));
            // `.Files.Glob` takes one range or a list of characters, never both.
            if is_range && self.dialect == Dialect::Files && self.chars.peek() != Some(&']') {
                return None;
            }
        }
        Some(Part::Class { negated, ranges })
    }

    fn class_member(&mut self) -> Option<char> {
        match self.chars.next()? {
            ']' => None,
            '-' if self.dialect == Dialect::Path => None,
            '\\' => self.chars.next(),
            other => Some(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_patterns() {
        let cases = [
            ("a/*.json", "a/b.json", true),
            ("a/*.json", "a/b/c.json", false),
            ("a/**.json", "a/b/c.json", true),
            ("a/**/*.json", "a/b/c/d.json", true),
            ("**", "", true),
            ("*", "a/b", false),
            ("*/*", "a/b", true),
            ("a?c", "aéc", true),
            ("a?c", "a/c", false),
            ("*.{yaml,y{m,n}l}", "a.yml", true),
            ("*.{yaml,yml}", "a.json", false),
            ("[!a-c]x", "dx", true),
            ("[abc]x", "dx", false),
            (r"\*", "*", true),
        ];
        for (pattern, path, expected) in cases {
            assert_eq!(Glob::files(pattern).unwrap().matches(path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn path_patterns() {
        assert!(Glob::path("[^a-cx]{y}").unwrap().matches("d{y}"));
        assert!(!Glob::path("**").unwrap().matches("a/b"));
        for malformed in ["[", "[]", "[a-]", "a\\"] {
            assert!(Glob::path(malformed).is_none(), "{malformed}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!Glob::files(&format!("{}b", "*a".repeat(100))).unwrap().matches(&"a".repeat(200)));
    }
}
