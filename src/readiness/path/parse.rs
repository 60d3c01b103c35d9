//! Reads a field path.

use std::str::FromStr;

use super::{FieldPath, Step};
use crate::error::{Error, Result};

/// No object nests deeper than this, and following a path recurses.
const MAX_STEPS: usize = 128;

/// What was expected where the parser stopped.
type Parsed<T> = std::result::Result<T, &'static str>;

impl FromStr for FieldPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::parse_prefix(text)? {
            (path, "") => Ok(path),
            (_, rest) => Err(invalid(text, rest, "'.' or '['")),
        }
    }
}

impl FieldPath {
    /// Reads the path that `text` starts with, and returns what follows it.
    pub(in crate::readiness) fn parse_prefix(text: &str) -> Result<(Self, &str)> {
        let mut parser = Parser { rest: text };
        let path = parser.path().map_err(|expected| invalid(text, parser.rest, expected))?;
        Ok((path, parser.rest))
    }
}

fn invalid(text: &str, rest: &str, expected: &str) -> Error {
    let place = if rest.is_empty() { "at its end".to_owned() } else { format!("before '{rest}'") };
    Error::input(format!("'{text}' is not a field path: expected {expected} {place}")).with_hint(
        r#"paths look like .spec.replicas, .spec.ports[0], .items[*].name, .env[?(@.name=="A")] or .labels['a.b/c']"#,
    )
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn path(&mut self) -> Parsed<FieldPath> {
        let braced = self.eat("{");
        let start = self.rest;
        self.eat("$");
        let mut steps = Vec::new();
        while steps.len() < MAX_STEPS {
            let dotted = self.eat(".");
            if self.eat("[") {
                steps.push(self.subscript()?);
                self.expect("]", "']'")?;
            } else if dotted || steps.is_empty() {
                steps.push(if self.eat("*") { Step::All } else { Step::Key(self.key()?) });
            } else {
                let text = start.strip_suffix(self.rest).unwrap_or(start).to_owned();
                if braced {
                    self.expect("}", "'}'")?;
                }
                return Ok(FieldPath { text, steps });
            }
        }
        Err("a shorter path, ending")
    }

    fn subscript(&mut self) -> Parsed<Step> {
        if self.eat("*") {
            return Ok(Step::All);
        }
        if let Some(key) = self.quoted()? {
            return Ok(Step::Key(key));
        }
        if self.eat("?(") {
            self.expect("@.", "'@.'")?;
            let filter = self.filter()?;
            self.expect(")", "')'")?;
            return Ok(filter);
        }
        if self.rest.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            let (digits, rest) = self.rest.split_at(self.rest.find(']').unwrap_or(self.rest.len()));
            let index = digits.parse().map_err(|_| "a whole number")?;
            self.rest = rest;
            return Ok(Step::Index(index));
        }
        self.filter()
    }

    fn filter(&mut self) -> Parsed<Step> {
        let mut keys = vec![self.key()?];
        while self.eat(".") {
            keys.push(self.key()?);
        }
        self.rest = self.rest.trim_start();
        let equal = self.eat("==") || self.eat("=");
        if !equal {
            self.expect("!=", "'==' or '!='")?;
        }
        self.rest = self.rest.trim_start();
        let value = match self.quoted()? {
            Some(value) => value,
            None => self.until(|c| matches!(c, ')' | ']')).trim_end().to_owned(),
        };
        self.rest = self.rest.trim_start();
        Ok(Step::Filter { keys, value, equal })
    }

    fn key(&mut self) -> Parsed<String> {
        let key = self.until(|c| c.is_whitespace() || ".[]{}()=!<>,'\"".contains(c));
        if key.is_empty() { Err("a field's name") } else { Ok(key) }
    }

    fn quoted(&mut self) -> Parsed<Option<String>> {
        let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let text = self.until(|c| quote.contains(c));
        self.expect(quote, "a closing quote")?;
        Ok(Some(text))
    }

    /// The text before the first character that `ends` it and follows no backslash.
    fn until(&mut self, ends: impl Fn(char) -> bool) -> String {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        while let Some(c) = chars.next().filter(|c| !ends(*c)) {
            text.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
            self.rest = chars.as_str();
        }
        text
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str, expected: &'static str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(expected) }
    }
}
