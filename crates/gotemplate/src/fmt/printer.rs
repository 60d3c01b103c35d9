//! Prints a value of any type with one verb.

use std::fmt::Write as _;
use std::rc::Rc;

use super::Spec;
use crate::{CallResult, Kind, List, Map, Object, Value, limits, text_of};

pub(super) struct Printer<'o> {
    pub(super) out: &'o mut String,
    pub(super) spec: Spec,
}

impl Printer<'_> {
    /// A whole argument, as opposed to a part of one.
    pub(super) fn argument(&mut self, value: &Value, verb: char) -> CallResult<()> {
        match (value, verb) {
            (Value::Nil, 'v' | 'T') => self.pad("<nil>"),
            (Value::Nil, _) => self.out.extend(["%!", verb.encode_utf8(&mut [0; 4]), "(<nil>)"]),
            (_, 'T') => self.pad(self.truncated(value.type_name())),
            (_, 'p') => match address(value) {
                Some(address) => {
                    self.pad(&if self.spec.sharp { format!("{address:x}") } else { format!("{address:#x}") })
                }
                None => self.bad_verb(value, verb)?,
            },
            (_, 'w') => self.bad_verb(value, verb)?,
            _ => self.value(value, verb, 0)?,
        }
        Ok(())
    }

    fn bad_verb(&mut self, value: &Value, verb: char) -> CallResult<()> {
        let _ = write!(self.out, "%!{verb}({}=", value.type_name());
        self.value(value, 'v', 0)?;
        self.out.push(')');
        Ok(())
    }

    pub(super) fn value(&mut self, value: &Value, verb: char, depth: usize) -> CallResult<()> {
        let suits = match value {
            Value::Str(text) => self.string(text, verb)?,
            Value::Int(number) | Value::Int64(number) => self.integer(i128::from(*number), true, verb),
            Value::Uint8(number) => self.integer(i128::from(*number), false, verb),
            Value::Uint64(number) => self.integer(i128::from(*number), false, verb),
            Value::Float(number) => self.float(*number, verb),
            Value::Complex(real, imaginary) => self.complex(*real, *imaginary, verb),
            Value::Bool(_) if !matches!(verb, 't' | 'v') => false,
            Value::Bytes(bytes) if matches!(verb, 's' | 'q' | 'x' | 'X') => self.string(&text_of(bytes), verb)?,
            _ => {
                self.composite(value, verb, depth)?;
                true
            }
        };
        if !suits {
            self.bad_verb(value, verb)?;
        }
        limits::spend(1);
        limits::check_text(self.out.len())
    }

    /// The values that take any verb, or pass it on to their parts.
    fn composite(&mut self, value: &Value, verb: char, depth: usize) -> CallResult<()> {
        match value {
            Value::Bool(value) => self.pad(if *value { "true" } else { "false" }),
            Value::Bytes(bytes) if verb == 'v' && self.spec == Spec::default() => self.decimal_bytes(bytes)?,
            Value::Bytes(bytes) => {
                let name = if depth == 0 { "[]byte" } else { "[]uint8" };
                self.items(name, bytes.iter().copied().map(Value::Uint8), verb, depth)?;
            }
            Value::List(list) => self.list(list, verb, depth)?,
            Value::Map(map) => self.map(map, verb, depth)?,
            Value::Object(object) => limits::descend(depth, |_| self.object(&**object, verb, depth))?,
            _ => self.out.push_str(self.choose("interface {}(nil)", "<nil>")),
        }
        Ok(())
    }

    /// Prints bytes as `items` would, but far faster. A chart that prints its whole context prints all its files so.
    fn decimal_bytes(&mut self, bytes: &[u8]) -> CallResult<()> {
        self.out.push('[');
        for (index, byte) in bytes.iter().enumerate() {
            self.separate(index);
            let first_digit = usize::from(*byte < 100) + usize::from(*byte < 10);
            for digit in &[byte / 100, byte / 10 % 10, byte % 10][first_digit..] {
                self.out.push(char::from(b'0' + digit));
            }
            limits::check_text(self.out.len())?;
        }
        self.out.push(']');
        limits::spend(bytes.len());
        Ok(())
    }

    fn choose(&self, go_syntax: &'static str, plain: &'static str) -> &'static str {
        if self.spec.go_syntax { go_syntax } else { plain }
    }

    fn list(&mut self, list: &List, verb: char, depth: usize) -> CallResult<()> {
        if self.spec.go_syntax && list.is_nil() {
            self.out.extend([list.type_name(), "(nil)"]);
            return Ok(());
        }
        self.items(list.type_name(), list.iter().cloned(), verb, depth)
    }

    fn items(
        &mut self,
        name: &'static str,
        items: impl Iterator<Item = Value>,
        verb: char,
        depth: usize,
    ) -> CallResult<()> {
        self.out.extend([self.choose(name, ""), self.choose("{", "[")]);
        limits::descend(depth, |depth| {
            for (index, item) in items.enumerate() {
                self.separate(index);
                self.value(&item, verb, depth)?;
            }
            Ok(())
        })?;
        self.out.push_str(self.choose("}", "]"));
        Ok(())
    }

    fn separate(&mut self, index: usize) {
        if index > 0 {
            self.out.push_str(self.choose(", ", " "));
        }
    }

    fn map(&mut self, map: &Map, verb: char, depth: usize) -> CallResult<()> {
        self.out.push_str(self.choose(map.map_type().name, "map"));
        if self.spec.go_syntax && map.is_nil() {
            self.out.push_str("(nil)");
            return Ok(());
        }
        self.out.push_str(self.choose("{", "["));
        limits::descend(depth, |depth| {
            for (index, (key, value)) in map.entries().iter().enumerate() {
                self.separate(index);
                self.value(&key.clone().into(), verb, depth)?;
                self.out.push(':');
                self.value(value, verb, depth)?;
            }
            Ok(())
        })?;
        self.out.push_str(self.choose("}", "]"));
        Ok(())
    }

    fn object(&mut self, object: &dyn Object, verb: char, depth: usize) -> CallResult<()> {
        if !self.spec.go_syntax
            && matches!(verb, 'v' | 's' | 'q' | 'x' | 'X')
            && let Some(text) = object.to_text()
        {
            return self.string(&text, verb).map(|_| ());
        }
        if let Some(value) = object.underlying() {
            return self.value(&value, verb, depth + 1);
        }
        let name = object.type_name();
        if name.starts_with('*') && depth == 0 {
            self.out.push('&');
        }
        self.out.extend([self.choose(name.trim_start_matches('*'), ""), "{"]);
        for (index, (name, value)) in object.fields().iter().enumerate() {
            self.separate(index);
            if self.spec.field_names || self.spec.go_syntax {
                self.out.extend([name, ":"]);
            }
            self.value(value, verb, depth + 1)?;
        }
        self.out.push('}');
        Ok(())
    }
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Map(map) => Some(map.address()),
        Value::List(list) => Some(list.as_ptr().addr()),
        Value::Bytes(bytes) => Some(bytes.as_ptr().addr()),
        Value::Object(object) if value.kind() == Kind::Pointer => Some(Rc::as_ptr(object).addr()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_print_like_a_list_of_numbers() {
        for bytes in [Vec::new(), Vec::from_iter(0..=u8::MAX)] {
            let numbers = Vec::from_iter(bytes.iter().map(u8::to_string));
            let mut out = String::new();
            super::super::write_value(&mut out, &Value::Bytes(bytes.into())).unwrap();
            assert_eq!(out, format!("[{}]", numbers.join(" ")));
        }
    }
}
