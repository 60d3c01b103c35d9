//! Defaults, emptiness and types. Sprig's "empty" is exactly what `if` takes for false.

use super::Family;
use crate::Param::{Any, Bool, Str};
use crate::{Args, CallError, CallResult, Context, Function, Value};

pub(super) const FUNCTIONS: Family = &[
    (
        "default",
        Function::variadic(&[Any, Any], |_, args| Ok(args.value(args.value(1).is_true().into()).clone())).cheap(),
    ),
    ("empty", Function::new(&[Any], |_, args| Ok((!args.value(0).is_true()).into())).cheap()),
    ("coalesce", Function::variadic(&[Any], coalesce).cheap()),
    ("all", Function::variadic(&[Any], |_, args| Ok(args.all().iter().all(Value::is_true).into())).cheap()),
    ("any", Function::variadic(&[Any], |_, args| Ok(args.all().iter().any(Value::is_true).into())).cheap()),
    ("ternary", Function::new(&[Any, Any, Bool], |_, args| Ok(args.value((!args.bool(2)).into()).clone())).cheap()),
    ("fail", Function::new(&[Str], |_, args| Err(CallError::from_author(args.str(0))))),
    ("deepEqual", Function::new(&[Any, Any], |_, args| Ok(args.value(0).deep_equal(args.value(1))?.into()))),
    ("typeOf", Function::new(&[Any], |_, args| Ok(args.value(0).type_name().into())).cheap()),
    ("typeIs", Function::new(&[Str, Any], |_, args| Ok((args.str(0) == args.value(1).type_name()).into())).cheap()),
    ("typeIsLike", Function::new(&[Str, Any], type_is_like).cheap()),
    ("kindOf", Function::new(&[Any], |_, args| Ok(args.value(0).kind().name().into())).cheap()),
    ("kindIs", Function::new(&[Str, Any], |_, args| Ok((args.str(0) == args.value(1).kind().name()).into())).cheap()),
];

fn coalesce(_: &mut Context, args: Args) -> CallResult {
    Ok(args.all().iter().find(|value| value.is_true()).cloned().unwrap_or_default())
}

fn type_is_like(_: &mut Context, args: Args) -> CallResult {
    let (wanted, actual) = (args.str(0), args.value(1).type_name());
    Ok((actual == wanted || actual.strip_prefix('*') == Some(wanted)).into())
}
