//! The grammar of `--set` and its relatives: `a.b[0].c=value,list={x,y}`.

use serde_json::{Map, Value};

use super::files::Files;
use deployer_core::error::{Error, ErrorKind, Result};

/// The highest list index, as in Helm.
const MAX_INDEX: usize = 65_536;
/// The most dots in one key, as in Helm.
const MAX_DOTS: usize = 30;
/// The most names and indexes in one key.
const MAX_STEPS: usize = 100;
/// The most nulls that one expression may pad lists with.
const MAX_PADDING: usize = 1 << 20;

/// How the right side of each `=` is read. The order is the one in which Helm applies them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SetKind {
    /// A JSON value.
    Json,
    /// A boolean, null or integer if it looks like one, or else a string.
    Typed,
    /// A string.
    String,
    /// The path or URL of a file that holds the string.
    File,
    /// One string, to the end of the expression, with no escapes.
    Literal,
}

impl SetKind {
    fn flag(self) -> &'static str {
        match self {
            Self::Json => "--set-json",
            Self::Typed => "--set",
            Self::String => "--set-string",
            Self::File => "--set-file",
            Self::Literal => "--set-literal",
        }
    }
}

/// Applies the assignments in `expression` to `values`. Errors name keys but never quote a value.
pub(super) fn apply_set(values: &mut Map<String, Value>, kind: SetKind, expression: &str, files: &Files) -> Result<()> {
    let mut reader = Reader { rest: expression, kind, files, last_key: None, padding: 0 };
    let mut apply = || {
        if kind == SetKind::Json && expression.trim_start().starts_with('{') {
            let object = serde_json::from_str(expression).map_err(|error| not_json("the object", &error))?;
            if let Value::Object(object) = super::as_read_from_file(object) {
                super::overlay(values, object);
            }
            return Ok(());
        }
        while !reader.rest.is_empty() {
            reader.assignment(values)?;
        }
        Ok(())
    };
    apply().map_err(|error: Error| error.context(kind.flag()))
}

/// The assignments in `expression`, with no types guessed: each value is a string or a list of strings.
pub fn set_assignments(expression: &str) -> Result<Vec<(Vec<Step>, Value)>> {
    let files = &Files::default();
    let mut reader = Reader { rest: expression, kind: SetKind::String, files, last_key: None, padding: 0 };
    let mut found = Vec::new();
    while !reader.rest.is_empty() {
        let start = reader.rest;
        let earlier = reader.last_key;
        found.push(match reader.next()? {
            (_, steps, Assigned::Value(value)) => (steps, value),
            (_, steps, Assigned::Empty) => (steps, "".into()),
            (_, _, Assigned::Nothing) => {
                return Err(Reader { last_key: earlier, ..reader }.bad_key(start, "has no value"));
            }
        });
    }
    Ok(found)
}

/// One part of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Name(String),
    Index(usize),
}

/// What follows a key.
enum Assigned {
    Value(Value),
    /// The expression ends right after the `=`.
    Empty,
    /// The expression ends after a `.` or an index, which Helm lets pass.
    Nothing,
}

struct Reader<'a> {
    rest: &'a str,
    kind: SetKind,
    files: &'a Files,
    last_key: Option<&'a str>,
    padding: usize,
}

impl<'a> Reader<'a> {
    /// A key as it is written, its steps, and its value.
    fn next(&mut self) -> Result<(&'a str, Vec<Step>, Assigned)> {
        let start = self.rest;
        let (steps, has_value) = self.key()?;
        let key = start[..start.len() - self.rest.len()].trim_end_matches('=');
        let assigned = if has_value { self.value(key)? } else { Assigned::Nothing };
        self.last_key = Some(key);
        Ok((key, steps, assigned))
    }

    fn assignment(&mut self, values: &mut Map<String, Value>) -> Result<()> {
        let (key, steps, assigned) = self.next()?;
        let mut root = Value::Object(std::mem::take(values));
        let outcome = self.assign(&mut root, &steps, assigned).map_err(|error| error.context(format!("key `{key}`")));
        if let Value::Object(root) = root {
            *values = root;
        }
        outcome
    }

    /// The steps of a key, and whether an `=` ends it.
    fn key(&mut self) -> Result<(Vec<Step>, bool)> {
        let ends: &[char] = if self.kind == SetKind::Literal { &['=', '[', '.'] } else { &['=', '[', '.', ','] };
        let start = self.rest;
        let mut steps = Vec::new();
        for _ in 0..=MAX_DOTS {
            let (name, mut end) = self.until(ends);
            match end {
                None if name.is_empty() => return Ok((steps, false)),
                None | Some(',') => return Err(self.bad_key(start, "has no value")),
                _ => steps.push(Step::Name(name)),
            }
            while end == Some('[') {
                let (index, close) = self.until(&[']']);
                match (index.parse::<i64>().map(usize::try_from), close) {
                    (Ok(Ok(index)), Some(_)) if index <= MAX_INDEX => steps.push(Step::Index(index)),
                    _ => return Err(self.bad_key(start, &format!("needs an index from 0 to {MAX_INDEX} in `[]`"))),
                }
                let (stray, next) = self.until(&['[', '.', '=']);
                if !stray.is_empty() {
                    return Err(self.bad_key(start, "needs `=`, `.` or `[` after its index"));
                }
                if steps.len() > MAX_STEPS {
                    return Err(self.bad_key(start, "is nested too deeply").with_kind(ErrorKind::Limit));
                }
                end = next;
            }
            if end != Some('.') {
                return Ok((steps, end.is_some()));
            }
        }
        Err(self.bad_key(start, &format!("has more than {MAX_DOTS} dots")).with_kind(ErrorKind::Limit))
    }

    /// What follows a comma may be the rest of a password, so only a first key is quoted.
    fn bad_key(&self, start: &str, problem: &str) -> Error {
        match self.last_key {
            Some(last) => Error::input(format!("the key that follows `{last}` {problem}"))
                .with_hint("write `\\,` for a comma within a value, or use `set_literal`")
                .naming(&["set_literal"]),
            None => Error::input(format!("key `{}` {problem}", start.split(['=', ',']).next().unwrap_or_default()))
                .with_hint("write KEY=VALUE, as in `image.tag=1.2` or `hosts[0]=a`"),
        }
    }

    fn value(&mut self, key: &str) -> Result<Assigned> {
        let kind = self.kind;
        let value = match kind {
            SetKind::Literal => std::mem::take(&mut self.rest).into(),
            SetKind::Json => self.json(key)?,
            _ if self.rest.is_empty() => return Ok(Assigned::Empty),
            _ if self.skip('{') => self.list(key)?,
            _ => {
                let (text, _) = self.until(&[',']);
                self.scalar(text)?
            }
        };
        Ok(Assigned::Value(value))
    }

    fn json(&mut self, key: &str) -> Result<Value> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.skip(',') {
            return Ok(Value::Null);
        }
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = stream.next().transpose().map_err(|error| not_json(&format!("the value of `{key}`"), &error))?;
        self.rest = self.rest[stream.byte_offset()..].trim_start();
        self.skip(',');
        Ok(super::as_read_from_file(value.unwrap_or_default()))
    }

    fn list(&mut self, key: &str) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            let (text, end) = self.until(&[',', '}']);
            let end = end.ok_or_else(|| Error::input(format!("the list for `{key}` must end with `}}`")))?;
            items.push(self.scalar(text)?);
            if end == '}' {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    fn scalar(&self, text: String) -> Result<Value> {
        Ok(match self.kind {
            SetKind::File => self.files.whole_text(text.as_ref())?.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("true") => true.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("false") => false.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("null") => Value::Null,
            // A leading zero marks a string, such as a file mode.
            SetKind::Typed if text == "0" || !text.starts_with('0') => {
                text.parse::<i64>().map_or(text.into(), Into::into)
            }
            _ => text.into(),
        })
    }

    /// The unescaped text before the first of `ends`, and which of them it was.
    fn until(&mut self, ends: &[char]) -> (String, Option<char>) {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        let end = loop {
            match chars.next() {
                Some('\\') if self.kind != SetKind::Literal => text.extend(chars.next()),
                Some(other) if !ends.contains(&other) => text.push(other),
                end => break end,
            }
        };
        self.rest = chars.as_str();
        (text, end)
    }

    fn skip(&mut self, expected: char) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    /// Sets what `steps` lead to within `parent`, which is the map or list that the first step needs.
    fn assign(&mut self, parent: &mut Value, steps: &[Step], assigned: Assigned) -> Result<()> {
        let Some((step, deeper)) = steps.split_first() else { return Ok(()) };
        let wants_list = matches!(deeper.first(), Some(Step::Index(_)));
        let complete = matches!(assigned, Assigned::Value(_));
        let existing = match step {
            Step::Name(name) => parent.get_mut(name),
            Step::Index(index) => parent.get_mut(index),
        };
        let in_list = matches!(step, Step::Index(_));
        let empty = || if wants_list { Value::Array(Vec::new()) } else { Value::Object(Map::new()) };
        let child = match (existing, assigned) {
            (_, Assigned::Nothing) if deeper.is_empty() => return Ok(()),
            (_, Assigned::Empty) if deeper.is_empty() => "".into(),
            (_, Assigned::Value(value)) if deeper.is_empty() => value,
            (Some(child), assigned) => {
                if !(if wants_list { child.is_array() } else { child.is_object() }) {
                    if !in_list || (wants_list && !child.is_null()) {
                        let wanted = if wants_list { "list" } else { "map" };
                        return Err(Error::input(format!(
                            "it leads through a value that is set and is not a {wanted}"
                        )));
                    }
                    *child = empty();
                }
                return self.assign(child, deeper, assigned);
            }
            (None, assigned) => {
                // Helm keeps no new list item for a key that is left unfinished, as in `a[0].b=`.
                let unfinished = matches!(assigned, Assigned::Nothing)
                    || (!complete && matches!(deeper.last(), Some(Step::Name(_))));
                let mut child = empty();
                self.assign(&mut child, deeper, assigned)?;
                match child.as_object().is_some_and(Map::is_empty) {
                    _ if in_list && unfinished => return Ok(()),
                    true if !in_list && complete => return Err(Error::input("it has an empty name after a dot")),
                    true if !in_list => return Ok(()),
                    _ => child,
                }
            }
        };
        self.put(parent, step, child)
    }

    fn put(&mut self, parent: &mut Value, step: &Step, child: Value) -> Result<()> {
        match (parent, step) {
            (Value::Object(map), Step::Name(name)) if !name.is_empty() => {
                map.insert(name.clone(), child);
            }
            (Value::Array(list), &Step::Index(index)) => {
                self.padding += index.saturating_sub(list.len());
                if self.padding > MAX_PADDING {
                    return Err(Error::new(ErrorKind::Limit, format!("it leaves over {MAX_PADDING} list items unset")));
                }
                list.resize(list.len().max(index + 1), Value::Null);
                list[index] = child;
            }
            _ => {}
        }
        Ok(())
    }
}

fn not_json(what: &str, error: &serde_json::Error) -> Error {
    Error::input(format!("{what} is not valid JSON: {error}"))
}

#[cfg(test)]
mod tests;
