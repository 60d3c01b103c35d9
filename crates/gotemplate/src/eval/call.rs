//! Calls functions and methods, checking their arguments as Go does.

use smallvec::SmallVec;

use super::pipeline::Inputs;
use super::{Frame, Slot};
use crate::syntax::{Span, Term, TermKind};
use crate::{Args, Call, CallResult, Context, Function, List, MapType, Param, Value, limits};

impl Context<'_> {
    pub(super) fn call(
        &mut self,
        frame: &Frame<'_>,
        function: &Function,
        name: Span,
        receiver: Option<&Value>,
        inputs: Inputs<'_>,
        dot: &Slot,
    ) -> CallResult {
        let (given, fixed) = (inputs.len(), function.params.len().saturating_sub(usize::from(function.is_variadic)));
        if given < fixed || (given > fixed && !function.is_variadic) {
            let (text, at_least) = (frame.tree.text(name), if function.is_variadic { "at least " } else { "" });
            return frame
                .fail(name, format_args!("wrong number of args for {text}: want {at_least}{fixed} got {given}"));
        }
        let param = |index: usize| function.params.get(index.min(fixed)).copied().unwrap_or(Param::Any);
        let mut values = SmallVec::<[Value; 4]>::new();
        for (index, term) in inputs.terms.iter().enumerate() {
            values.push(self.argument(frame, term, param(index), dot)?);
        }
        if let Some(piped) = inputs.piped {
            values.push(checked(frame, name, piped, param(given - 1))?);
        }

        let scanned = if function.scans_arguments { values.iter().map(scan_steps).sum() } else { 0 };
        let args = Args::with_receiver(receiver, &values);
        let result = self.charge(1 + scanned).and_then(|()| match self.interceptor {
            None => (function.body)(self, args),
            Some(interceptor) => {
                let source = frame.template.source_name();
                let call = Call { name: frame.tree.text(name), args: &values, source, offset: name.start };
                interceptor.call(&call, &mut || (function.body)(self, args))
            }
        });
        match result {
            Ok(Value::Str(text)) => limits::check_text(text.len()).map(|()| Value::Str(text)),
            other => other,
        }
        .map_err(|error| frame.locate(error.in_function(frame.tree.text(name)), name))
    }

    #[inline]
    fn argument(&mut self, frame: &Frame<'_>, term: &Term, param: Param, dot: &Slot) -> CallResult {
        match term.kind {
            TermKind::Constant(index) if param != Param::Any => {
                let constant = frame.template.unit.constant(index, term.span);
                match convert_constant(constant, param) {
                    Some(value) => Ok(value),
                    None => frame
                        .fail(term.span, format_args!("expected {}; found {}", type_name(param), constant.type_name())),
                }
            }
            _ => {
                let value = self.operand(frame, term, dot)?;
                checked(frame, term.span, value, param)
            }
        }
    }
}

fn scan_steps(value: &Value) -> usize {
    match value {
        Value::Str(text) => text.len() / 8,
        Value::List(list) => list.len() / 8,
        _ => 0,
    }
}

fn type_name(param: Param) -> &'static str {
    match param {
        Param::Any => "interface {}",
        Param::Str => "string",
        Param::Bool => "bool",
        Param::Int => "int",
        Param::Uint32 => "uint32",
        Param::Float => "float64",
        Param::Map => MapType::ANY.name,
        Param::Named(name) => name,
    }
}

/// A literal has no type of its own: a number takes that of any parameter which it fits.
fn convert_constant(constant: &Value, param: Param) -> Option<Value> {
    let real = || match *constant {
        Value::Int(number) => Some(number as f64),
        Value::Uint64(number) => Some(number as f64),
        Value::Float(number) | Value::Complex(number, 0.0) => Some(number),
        _ => None,
    };
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < 2f64.powi(63);
    let whole = || constant.as_int().or_else(|| real().filter(is_whole).map(|number| number as i64));
    match (param, constant) {
        (Param::Str, Value::Str(_)) | (Param::Bool, Value::Bool(_)) => Some(constant.clone()),
        (Param::Int, _) => whole().map(Value::Int),
        (Param::Named("time.Duration"), _) => whole().map(Value::Int64),
        (Param::Uint32, _) => whole().filter(|number| *number >= 0).map(|number| Value::Int64(number & 0xFFFF_FFFF)),
        (Param::Float, _) => real().map(Value::Float),
        _ => None,
    }
}

/// Any other argument must have the parameter's type already.
#[inline]
fn checked(frame: &Frame<'_>, span: Span, value: Slot, param: Param) -> CallResult {
    match (param, value) {
        (Param::Any, value) => Ok(value.unwrap_or_default()),
        (Param::Str, Some(value @ Value::Str(_))) => Ok(value),
        (_, value) => checked_slowly(frame, span, value, param),
    }
}

fn checked_slowly(frame: &Frame<'_>, span: Span, value: Slot, param: Param) -> CallResult {
    let expected = type_name(param);
    let Some(value) = value else {
        return match param {
            Param::Map => Ok(Value::Nil),
            Param::Named(name) if name.starts_with("[]") => Ok(List::nil(name).into()),
            Param::Named(name) if name.starts_with('*') || name.starts_with("map[") => Ok(Value::Nil),
            _ => frame.fail(span, format_args!("invalid value; expected {expected}")),
        };
    };
    let is_unnamed = param == Param::Map || expected.starts_with("[]");
    let plain = if is_unnamed { value.plain() } else { value.clone() };
    let fits = match (param, &plain) {
        (Param::Map, Value::Map(map)) => (map.map_type().zero)().is_nil(),
        // Go follows or takes a pointer as needed.
        _ => plain.type_name().trim_start_matches('*') == expected.trim_start_matches('*'),
    };
    if fits {
        return Ok(plain);
    }
    let found = if value.is_nil() { "interface {}" } else { value.type_name() };
    frame.fail(span, format_args!("wrong type for value; expected {expected}; got {found}"))
}
