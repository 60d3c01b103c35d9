//! The functions that helmfile adds to Sprig's, or has in another form.

use deployer_core::error::ErrorKind;
use deployer_gotemplate::Param::{self, Any, Str, Uint32};
use deployer_gotemplate::{Args, CallError, CallResult, Context, Function, List, Value, sprig};

use crate::yaml;

const LIST: Param = Param::Named(List::ANY);

/// A function whose answer comes from the [`Machine`](super::Machine).
macro_rules! asking {
    ($kind:ident, $name:literal, $params:expr) => {
        Function::$kind($params, |context, args| context.ask($name, args.all()))
    };
}

pub fn find(name: &str) -> Option<Function> {
    Some(match name {
        "env" => asking!(new, "env", &[Str]),
        "requiredEnv" => asking!(new, "requiredEnv", &[Str]),
        "expandenv" => asking!(new, "expandenv", &[Str]),
        "exec" => asking!(variadic, "exec", &[Str, LIST, Str]),
        "envExec" => asking!(variadic, "envExec", &[Param::Map, Str, LIST, Str]),
        "isFile" => asking!(new, "isFile", &[Str]),
        "isDir" => asking!(new, "isDir", &[Str]),
        "readFile" => asking!(new, "readFile", &[Str]),
        "readDir" => asking!(new, "readDir", &[Str]),
        "readDirEntries" => asking!(new, "readDirEntries", &[Str]),
        "fetchSecretValue" => asking!(new, "vals", &[Str]),
        "expandSecretRefs" => asking!(new, "vals", &[Param::Map]),
        "derivePassword" => asking!(new, "derivePassword", &[Uint32, Str, Str, Str, Str]),
        "getHostByName" => Function::new(&[Str], |_, _| Err(CallError::new("looking up hosts is not supported"))),
        "include" => Function::new(&[Str, Any], |context, args| context.include(args.str(0), args.value(1))),
        "tpl" => Function::new(&[Str, Any], |context, args| context.tpl(&args.string(0), args.value(1))),
        "required" => Function::new(&[Str, Any], required).cheap(),
        "toYaml" => Function::new(&[Any], |_, args| to_yaml(args.value(0)).map(Value::from)),
        "fromYaml" => Function::new(&[Str], from_yaml),
        "get" => Function::variadic(&[Str, Any], get).cheap(),
        "getOrNil" => {
            Function::new(&[Str, Any], |_, args| Ok(follow(args.str(0), args.value(1)).unwrap_or_default())).cheap()
        }
        "setValueAtPath" => Function::new(&[Str, Any, Param::Map], set_value_at_path).cheap(),
        "sprigGet" => return sprig::find("get"),
        _ => return sprig::find(name),
    })
}

/// Unlike Helm's, it indents lists and keeps the last line break.
pub fn to_yaml(value: &Value) -> CallResult<String> {
    deployer_chart::to_pretty_yaml(value)
}

fn from_yaml(context: &mut Context, args: Args) -> CallResult {
    context.charge(40 + args.str(0).len() / 2)?;
    context.reserve_items(args.str(0).len() / 2)?;
    yaml::value(args.str(0)).map_err(|error| match error.location().and_then(|at| at.line()) {
        _ if error.kind() == ErrorKind::Limit => CallError::limit(error.message()),
        Some(line) => CallError::new(format_args!("line {line}: {}", error.message())),
        None => CallError::new(error.message()),
    })
}

fn required(_: &mut Context, args: Args) -> CallResult {
    match args.value(1) {
        value if value.is_nil() || value.as_str() == Some("") => Err(CallError::from_author(args.str(0))),
        value => Ok(value.clone()),
    }
}

/// Where a path such as `a.b.c` could not be followed.
enum Stop<'a> {
    Missing(&'a str),
    NotInMap(&'a str),
}

fn follow<'a>(path: &'a str, start: &Value) -> Result<Value, Stop<'a>> {
    path.split_terminator('.').try_fold(start.clone(), |value, key| match &value {
        Value::Map(map) => map.get(key).ok_or(Stop::Missing(key)),
        Value::Object(object) => {
            object.fields().into_iter().find(|(name, _)| *name == key).map(|(_, it)| it).ok_or(Stop::Missing(key))
        }
        _ => Err(Stop::NotInMap(key)),
    })
}

/// `get PATH [DEFAULT] MAP`. The default is for a key that is missing, and not for a null.
fn get(_: &mut Context, args: Args) -> CallResult {
    let (default, start) = match args.rest(1) {
        [start] => (None, start),
        [default, start] => (Some(default), start),
        _ => return Err(CallError::new("it takes a path, perhaps a default, and a map")),
    };
    match (follow(args.str(0), start), default) {
        (Ok(value), _) => Ok(value),
        (Err(Stop::Missing(_)), Some(default)) => Ok(default.clone()),
        (Err(Stop::Missing(key)), None) => Err(CallError::new(format_args!("there is no key {key:?}"))),
        (Err(Stop::NotInMap(key)), _) => Err(CallError::new(format_args!("what should hold {key:?} is not a map"))),
    }
}

fn set_value_at_path(context: &mut Context, args: Args) -> CallResult {
    let (parents, key) = args.str(0).rsplit_once('.').unwrap_or(("", args.str(0)));
    match follow(parents, args.value(2)) {
        Ok(Value::Map(map)) if !map.is_nil() => context.set_entry(&map, key.into(), args.value(1).clone()),
        _ => return Err(CallError::new(format_args!("there is no map at {parents:?}"))),
    }
    Ok(args.value(2).clone())
}
