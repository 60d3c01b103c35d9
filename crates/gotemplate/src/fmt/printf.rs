//! Reads a format string, reporting its faults in the output as Go does.

use super::{Printer, Spec, write_value};
use crate::{CallResult, Value, limits};

/// The largest width, precision or index.
const MAX_NUMBER: usize = 1_000_000;

/// `fmt.Sprintf`
pub fn sprintf(format: &str, args: &[Value]) -> CallResult<String> {
    let out = String::with_capacity(format.len() + 56);
    let mut state = Formatter { rest: format, args, next: 0, is_reordered: false, has_bad_index: false, out };
    while let Some(percent) = state.rest.bytes().position(|byte| byte == b'%') {
        state.out.push_str(&state.rest[..percent]);
        state.rest = &state.rest[percent + 1..];
        state.verb()?;
        limits::spend(1 + percent / 32);
        limits::check_text(state.out.len())?;
        limits::check_budget(0)?;
    }
    state.out.push_str(state.rest);
    state.extra_arguments()?;
    Ok(state.out)
}

struct Formatter<'f> {
    rest: &'f str,
    args: &'f [Value],
    /// The index of the next argument.
    next: usize,
    is_reordered: bool,
    has_bad_index: bool,
    out: String,
}

impl Formatter<'_> {
    fn eat(&mut self, expected: char) -> bool {
        self.rest.strip_prefix(expected).inspect(|rest| self.rest = rest).is_some()
    }

    /// Everything after a `%`, up to and including its verb.
    fn verb(&mut self) -> CallResult<()> {
        self.has_bad_index = false;
        let mut spec = self.flags();
        let mut follows_index = self.index();
        if self.eat('*') {
            let width = self.number_argument();
            spec.minus |= width.is_some_and(i64::is_negative);
            spec.width = width.map(|width| width.unsigned_abs() as usize);
            self.out.push_str(if width.is_none() { "%!(BADWIDTH)" } else { "" });
            follows_index = false;
        } else {
            spec.width = self.number();
            self.has_bad_index |= follows_index && spec.width.is_some();
        }
        if self.rest.len() > 1 && self.eat('.') {
            self.has_bad_index |= follows_index;
            follows_index = self.index();
            if self.eat('*') {
                spec.precision = self.number_argument().and_then(|precision| usize::try_from(precision).ok());
                self.out.push_str(if spec.precision.is_none() { "%!(BADPREC)" } else { "" });
                follows_index = false;
            } else {
                spec.precision = self.number().or(Some(0));
            }
        }
        if !follows_index {
            self.index();
        }

        let mut rest = self.rest.chars();
        let verb = rest.next();
        self.rest = rest.as_str();
        match (verb, self.args.get(self.next)) {
            (None, _) => self.out.push_str("%!(NOVERB)"),
            (Some('%'), _) => self.out.push('%'),
            (Some(verb), _) if self.has_bad_index => self.out.push_str(&format!("%!{verb}(BADINDEX)")),
            (Some(verb), None) => self.out.push_str(&format!("%!{verb}(MISSING)")),
            (Some(verb), Some(value)) => {
                if matches!(verb, 'v' | 'w') {
                    spec.go_syntax = std::mem::take(&mut spec.sharp);
                    spec.field_names = std::mem::take(&mut spec.plus);
                }
                self.next += 1;
                Printer { out: &mut self.out, spec }.argument(value, verb)?;
            }
        }
        Ok(())
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            match self.rest.as_bytes().first() {
                Some(b'#') => spec.sharp = true,
                Some(b'0') => spec.zero = true,
                Some(b'+') => spec.plus = true,
                Some(b'-') => spec.minus = true,
                Some(b' ') => spec.space = true,
                _ => return spec,
            }
            self.rest = &self.rest[1..];
        }
    }

    /// A number written in the format. An absurd one swallows the rest of the format.
    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        if digits.is_empty() {
            return None;
        }
        let number = digits.parse().ok().filter(|number: &usize| number / 10 <= MAX_NUMBER);
        self.rest = if number.is_some() { rest } else { "" };
        number
    }

    /// The number for a `*`.
    fn number_argument(&mut self) -> Option<i64> {
        let value = self.args.get(self.next)?;
        self.next += 1;
        value.plain().as_int().filter(|number| number.unsigned_abs() <= MAX_NUMBER as u64)
    }

    /// Follows an index such as `[2]`, and says whether there was a well-formed one.
    fn index(&mut self) -> bool {
        if !self.eat('[') {
            return false;
        }
        self.is_reordered = true;
        let mut index = None;
        match self.rest.split_once(']').filter(|_| self.rest.len() >= 2) {
            Some((digits, rest)) => {
                self.rest = rest;
                index =
                    digits.parse::<usize>().ok().filter(|index| !digits.starts_with('+') && index / 10 <= MAX_NUMBER);
            }
            None => limits::spend(self.rest.len() / 256),
        }
        match index {
            Some(index) if (1..=self.args.len()).contains(&index) => self.next = index - 1,
            _ => self.has_bad_index = true,
        }
        index.is_some()
    }

    fn extra_arguments(&mut self) -> CallResult<()> {
        if self.is_reordered || self.next >= self.args.len() {
            return Ok(());
        }
        for (index, value) in self.args[self.next..].iter().enumerate() {
            self.out.push_str(if index == 0 { "%!(EXTRA " } else { ", " });
            if !value.is_nil() {
                self.out.extend([value.type_name(), "="]);
            }
            write_value(&mut self.out, value)?;
        }
        self.out.push(')');
        Ok(())
    }
}
