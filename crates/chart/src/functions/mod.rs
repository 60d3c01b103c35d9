//! The functions that Helm adds to Sprig's.

use super::scope::Question;
use deployer_gotemplate::{CallError, Function, Param, Value, sprig};

/// What a chart's templates can call.
pub(super) fn for_charts(name: &str) -> Option<Function> {
    Some(match name {
        "include" => {
            Function::new(&[Param::Str, Param::Any], |context, args| context.include(args.str(0), args.value(1)))
        }
        "tpl" => Function::new(&[Param::Str, Param::Any], |context, args| context.tpl(&args.string(0), args.value(1))),
        "lookup" => {
            Function::new(&[Param::Str; 4], |context, args| context.ask(Question::LOOKUP, args.all())).unrepeatable()
        }
        "required" => Function::new(&[Param::Str, Param::Any], |_, args| match args.value(1) {
            Value::Nil => Err(CallError::from_author(args.str(0))),
            Value::Str(text) if text.is_empty() => Err(CallError::from_author(args.str(0))),
            value => Ok(value.clone()),
        })
        .cheap(),
        "fail" => Function::new(&[Param::Str], |_, args| Err(CallError::from_author(args.str(0)))),
        _ => return super::convert::find(name).or_else(|| sprig::find(name)),
    })
}

/// What a values template can call: only what gives the same answer on every run.
pub(super) fn for_values(name: &str) -> Option<Function> {
    for_charts(name).filter(Function::is_repeatable)
}

#[cfg(test)]
mod tests;
