//! Dicts. `set`, `unset` and the merges change their first argument, and everything that shares it sees that.

use super::Family;
use super::cast::to_text;
use crate::Param::{self, Any, Str};
use crate::{Args, CallError, CallResult, Context, Function, List, Map, MapType, Value, limits};

const DICT: Param = Param::Map;

pub(super) const FUNCTIONS: Family = &[
    ("dict", Function::variadic(&[Any], dict).cheap()),
    (
        "get",
        Function::new(&[DICT, Str], |_, args| Ok(args.map(0).get(args.str(1)).unwrap_or_else(|| "".into()))).cheap(),
    ),
    ("hasKey", Function::new(&[DICT, Str], |_, args| Ok(args.map(0).contains_key(args.str(1)).into())).cheap()),
    ("set", Function::new(&[DICT, Str, Any], set).cheap()),
    ("unset", Function::new(&[DICT, Str], unset).cheap()),
    ("keys", Function::variadic(&[DICT], keys)),
    ("values", Function::new(&[DICT], |_, args| Ok(Value::List(args.map(0).entries().values().cloned().collect())))),
    ("pluck", Function::variadic(&[Str, DICT], pluck)),
    ("pick", Function::variadic(&[DICT, Str], pick)),
    ("omit", Function::variadic(&[DICT, Str], omit)),
    ("dig", Function::variadic(&[Any], dig).cheap()),
    ("merge mustMerge", Function::variadic(&[DICT, DICT], |context, args| merge(context, args, Winner::Target))),
    (
        "mergeOverwrite mustMergeOverwrite",
        Function::variadic(&[DICT, DICT], |context, args| merge(context, args, Winner::Source)),
    ),
    ("deepCopy mustDeepCopy", Function::new(&[Any], deep_copy)),
];

fn dict(_: &mut Context, args: Args) -> CallResult {
    let mut pairs = Vec::with_capacity(args.all().len().div_ceil(2));
    for pair in args.all().chunks(2) {
        pairs.push((to_text(&pair[0])?, pair.get(1).cloned().unwrap_or_else(|| "".into())));
    }
    Ok(Map::from(pairs).into())
}

fn set(context: &mut Context, args: Args) -> CallResult {
    let dict = args.map(0);
    if dict.is_nil() {
        return Err(CallError::new("assignment to entry in nil map"));
    }
    context.set_entry(&dict, args.string(1), args.value(2).clone());
    Ok(dict.into())
}

fn unset(_: &mut Context, args: Args) -> CallResult {
    let dict = args.map(0);
    dict.remove(args.str(1));
    Ok(dict.into())
}

fn keys(context: &mut Context, args: Args) -> CallResult {
    let mut keys = Vec::new();
    for dict in args.all().iter().filter_map(Value::as_map) {
        context.reserve_items(keys.len() + dict.len())?;
        keys.extend(dict.entries().keys().cloned().map(Value::Str));
    }
    Ok(List::typed(List::STRINGS, keys).into())
}

fn pluck(_: &mut Context, args: Args) -> CallResult {
    Ok(Value::List(args.rest(1).iter().filter_map(|dict| dict.as_map()?.get(args.str(0))).collect()))
}

fn pick(_: &mut Context, args: Args) -> CallResult {
    let dict = args.map(0);
    let entry = |index| Some((args.string(index), dict.get(args.str(index))?));
    Ok(Value::Map((1..args.all().len()).filter_map(entry).collect()))
}

fn omit(_: &mut Context, args: Args) -> CallResult {
    let dict = args.map(0).shallow_copy();
    for key in args.rest(1).iter().filter_map(Value::as_str) {
        dict.remove(key);
    }
    Ok(dict.into())
}

/// Every step must be a plain dict. As in Helm, `.Values` itself is none, though all that it holds are.
fn dig(_: &mut Context, args: Args) -> CallResult {
    let (keys, default, mut found) = match args.all() {
        [keys @ .., default, dict] if !keys.is_empty() => (keys, default, dict.clone()),
        _ => return Err(CallError::new("dig needs at least three arguments")),
    };
    let mismatch = |value: &Value, wanted: &str| {
        let actual = if value.is_nil() { "nil" } else { value.type_name() };
        CallError::new(format!("interface conversion: interface {{}} is {actual}, not {wanted}"))
    };
    if let Some(key) = keys.iter().find(|key| key.as_str().is_none()) {
        return Err(mismatch(key, "string"));
    }
    for key in keys.iter().filter_map(Value::as_str) {
        let dict = found.as_map().filter(|dict| dict.map_type().name == MapType::ANY.name);
        match dict.ok_or_else(|| mismatch(&found, MapType::ANY.name))?.get(key) {
            Some(value) => found = value,
            None => return Ok(default.clone()),
        }
    }
    Ok(found)
}

fn deep_copy(_: &mut Context, args: Args) -> CallResult {
    if args.value(0).is_nil() {
        return Err(CallError::new("nil cannot be copied"));
    }
    args.value(0).deep_copy()
}

/// Whose value stays when both dicts have one.
#[derive(Clone, Copy, PartialEq)]
enum Winner {
    /// Unless it is empty: `false`, `0` and `""` give way too.
    Target,
    /// Even if it is empty or nil.
    Source,
}

fn merge(context: &mut Context, args: Args, winner: Winner) -> CallResult {
    let mut target = args.map(0);
    for source in args.rest(1).iter().filter_map(Value::as_map).filter(|source| !source.is_nil()) {
        if target.is_nil() {
            target = Map::new();
        }
        merge_into(context, &target, source, winner, 0)?;
    }
    Ok(target.into())
}

/// Dicts merge key by key, and all else is replaced whole. What is taken from `source` is shared, not copied.
fn merge_into(context: &mut Context, target: &Map, source: &Map, winner: Winner, depth: usize) -> CallResult<()> {
    if target.is_same(source) || target.is_nil() {
        return Ok(());
    }
    for (key, offered) in source.to_vec() {
        let present = target.get(&key).unwrap_or_default();
        if let (Value::Map(present), Value::Map(offered)) = (&present, &offered) {
            limits::descend(depth, |depth| merge_into(context, present, offered, winner, depth))?;
            if !present.is_empty() {
                continue;
            }
        }
        if winner == Winner::Source || !offered.is_nil() && !present.is_true() {
            let (to, from) = (target.map_type(), source.map_type());
            if !(to.zero)().is_nil() && to.name != from.name {
                return Err(CallError::new(format!("a {} cannot be merged into a {}", from.name, to.name)));
            }
            context.set_entry(target, key, offered);
        }
    }
    context.charge(0)
}
