//! Evaluates pipelines, their commands, and fields.

use super::{Frame, Slot, slot_of};
use crate::syntax::{Span, Term, TermKind};
use crate::{CallError, CallResult, Context, MissingKey, Value, limits};

/// What a command is given: its own arguments, then the value of the command before it.
pub(super) struct Inputs<'i> {
    pub(super) terms: &'i [Term],
    pub(super) piped: Option<Slot>,
}

impl Inputs<'_> {
    pub(super) const NONE: Self = Self { terms: &[], piped: None };

    pub(super) fn len(&self) -> usize {
        self.terms.len() + usize::from(self.piped.is_some())
    }
}

impl Context<'_> {
    pub(super) fn pipeline(&mut self, frame: &Frame<'_>, pipeline: Span, dot: &Slot) -> CallResult<Slot> {
        let mut terms = frame.terms(pipeline);
        limits::spend(terms.len());
        let mut piped = None;
        while let [head, rest @ ..] = terms {
            let arguments;
            (arguments, terms) = rest.split_at(head.arguments as usize);
            let value = self.command(frame, head, Inputs { terms: arguments, piped }, dot)?;
            piped = Some(value.and_then(slot_of));
        }
        Ok(piped.flatten())
    }

    /// The value of a term that is an argument.
    #[inline]
    pub(super) fn operand(&mut self, frame: &Frame<'_>, term: &Term, dot: &Slot) -> CallResult<Slot> {
        match term.kind {
            TermKind::Nil => Ok(None),
            _ => self.command(frame, term, Inputs::NONE, dot),
        }
    }

    fn command(&mut self, frame: &Frame<'_>, head: &Term, inputs: Inputs<'_>, dot: &Slot) -> CallResult<Slot> {
        match head.kind {
            TermKind::FieldsOfDot => self.fields(frame, dot.clone(), head.span, inputs, dot),
            TermKind::FieldsOfVariable(slot) => {
                self.fields(frame, self.variables[frame.base + slot as usize].clone(), head.span, inputs, dot)
            }
            TermKind::FieldsOfTerm(index) => {
                let receiver = self.operand(frame, &frame.tree.terms[index as usize], dot)?;
                self.fields(frame, receiver, head.span, inputs, dot)
            }
            TermKind::Function(index) => {
                self.call(frame, &frame.tree.functions[index as usize], head.span, None, inputs, dot).map(Some)
            }
            TermKind::And => self.first_that_is(false, frame, head.span, inputs, dot),
            TermKind::Or => self.first_that_is(true, frame, head.span, inputs, dot),
            TermKind::Store(slot) => {
                let value = inputs.piped.flatten();
                self.variables[frame.base + slot as usize].clone_from(&value);
                Ok(value)
            }
            TermKind::UnsetVariable => {
                frame.fail(head.span, format_args!("undefined variable: {}", frame.tree.text(head.span)))
            }
            _ if inputs.len() > 0 => frame.fail(head.span, "can't give argument to non-function"),
            TermKind::Dot => Ok(dot.clone()),
            TermKind::Variable(slot) => Ok(self.variables[frame.base + slot as usize].clone()),
            TermKind::Constant(index) => match frame.template.unit.constant(index, head.span) {
                Value::Uint64(number) => frame.fail(head.span, format_args!("{number} overflows int")),
                constant => Ok(Some(constant.clone())),
            },
            TermKind::Pipeline(pipeline) => self.nested(|context| context.pipeline(frame, pipeline, dot)),
            TermKind::Nil => frame.fail(head.span, "nil is not a command"),
        }
    }

    /// `and` and `or`: the first input of this truth, or else the last. Later ones are not evaluated.
    fn first_that_is(
        &mut self,
        truth: bool,
        frame: &Frame<'_>,
        name: Span,
        inputs: Inputs<'_>,
        dot: &Slot,
    ) -> CallResult<Slot> {
        if inputs.len() == 0 {
            let message = format_args!("wrong number of args for {}: want at least 1 got 0", frame.tree.text(name));
            return frame.fail(name, message);
        }
        let mut value = None;
        for term in inputs.terms {
            value = self.operand(frame, term, dot)?;
            if value.as_ref().is_some_and(Value::is_true) == truth {
                return Ok(value);
            }
        }
        Ok(inputs.piped.unwrap_or(value))
    }

    /// Follows a path such as `.a.b`. The inputs go to its last name.
    fn fields(
        &mut self,
        frame: &Frame<'_>,
        mut receiver: Slot,
        path: Span,
        inputs: Inputs<'_>,
        dot: &Slot,
    ) -> CallResult<Slot> {
        let mut rest = frame.tree.text(path);
        limits::spend(rest.len() / 8);
        loop {
            let length = rest.bytes().skip(1).position(|byte| byte == b'.').map_or(rest.len(), |length| length + 1);
            let start = path.range().end - rest.len();
            let (name, span) = (&rest[1..length], Span::new(start, start + length));
            rest = &rest[length..];
            receiver = match self.plain_entry(&receiver, name) {
                Some(entry) if !rest.is_empty() || inputs.len() == 0 => Some(entry),
                _ if rest.is_empty() => return self.field(frame, receiver, span, inputs, dot),
                _ => self.field(frame, receiver, span, Inputs::NONE, dot)?,
            };
            if rest.is_empty() {
                return Ok(receiver);
            }
        }
    }

    /// The commonest field by far: a key that a map has, and that no method hides.
    #[inline]
    fn plain_entry(&self, receiver: &Slot, name: &str) -> Option<Value> {
        let Some(Value::Map(map)) = receiver else { return None };
        if name.as_bytes().first().is_some_and(u8::is_ascii_uppercase) && (map.map_type().method)(name).is_some() {
            return None;
        }
        map.get(name)
    }

    fn field(
        &mut self,
        frame: &Frame<'_>,
        receiver: Slot,
        span: Span,
        inputs: Inputs<'_>,
        dot: &Slot,
    ) -> CallResult<Slot> {
        let name = &frame.tree.text(span)[1..];
        let Some(receiver) = receiver else {
            return match self.missing_key {
                MissingKey::Zero => Ok(None),
                MissingKey::Error => frame.fail(span, format_args!("nil data; no entry for key {name:?}")),
            };
        };
        let method = match &receiver {
            Value::Nil => {
                let error = CallError::new(format_args!("nil pointer evaluating interface {{}}.{name}"));
                return Err(frame.locate(error.with_hint(unset_hint(frame, span)), span));
            }
            Value::Map(map) => (map.map_type().method)(name),
            Value::Object(object) => object.method(name),
            _ => None,
        };
        if let Some(method) = method {
            let name = Span { start: span.start + 1, end: span.end };
            return self.call(frame, &method, name, Some(&receiver), inputs, dot).map(Some);
        }
        let field = match &receiver {
            Value::Object(object) => object.field(self, name).map_err(|error| frame.locate(error, span))?,
            _ => None,
        };
        let value = if let Some(value) = field {
            value
        } else if let Value::Map(map) = receiver.plain() {
            match map.get(name) {
                Some(value) => value,
                None if self.missing_key == MissingKey::Zero => (map.map_type().zero)(),
                None => return frame.fail(span, format_args!("map has no entry for key {name:?}")),
            }
        } else {
            return frame.fail(span, format_args!("can't evaluate field {name} in type {}", receiver.type_name()));
        };
        if inputs.len() > 0 {
            return frame.fail(span, format_args!("{name} is not a method but has arguments"));
        }
        Ok(Some(value))
    }
}

/// Says which value is missing: the path that is written before the field at `span`.
#[cold]
fn unset_hint(frame: &Frame<'_>, span: Span) -> String {
    let before = frame.tree.text(Span { start: 0, end: span.start });
    let outside = before.trim_end_matches(|character: char| character.is_alphanumeric() || "_.$".contains(character));
    match &before[outside.len()..] {
        "" => "the value of . is null here".to_owned(),
        path => format!("{path} is not set"),
    }
}
