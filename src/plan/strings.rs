//! Finds a number or a boolean where Kubernetes needs a string, as in `port: 8080` in a ConfigMap.
//!
//! The API server would refuse such an object only after other objects have been written, and its message would name Go
//! types.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::manifest::{Object, is_built_in};
use crate::yaml;

/// The maps and lists that hold only strings, in any of Kubernetes' own kinds.
const OF_STRINGS: [&str; 12] = [
    "annotations",
    "args",
    "binaryData",
    "command",
    "data",
    "labels",
    "matchLabels",
    "nodeSelector",
    "parameters",
    "selector",
    "stringData",
    "volumeAttributes",
];
/// The lists whose items have strings as their `name`, `key`, `value` and `values`.
const OF_PAIRS: [&str; 6] = ["env", "httpHeaders", "matchExpressions", "matchFields", "sysctls", "tolerations"];
const MOST_SHOWN: usize = 20;

/// Checks the fields where this mistake is common. [`reword_refusal`] covers all others.
pub(crate) fn check_strings(object: &Object) -> Result<()> {
    // These hold data of any form, under the same names.
    let is_free_form =
        matches!(object.group(), "apiextensions.k8s.io" | "resource.k8s.io") || object.is("apps", "ControllerRevision");
    let mut found = Vec::new();
    if is_built_in(object.group()) && !is_free_form {
        search(&object.body, &mut Vec::new(), &mut found);
    }
    unquoted(found).map_or(Ok(()), |error| Err(object.blame(error)))
}

/// Rewords a refusal of the API server, if all its complaints are about values that should be strings.
pub(super) fn reword_refusal(message: &str) -> Option<Error> {
    let read = |line: &str| {
        let (path, value) = line.split_once(": expected string, got ")?;
        let value = value.split_once("{Value:")?.1.strip_suffix('}')?;
        let value = value.parse::<Value>().ok().filter(|value| value.is_number() || value.is_boolean())?;
        let path = path.split_once("): ").map_or(path, |(_, path)| path);
        Some((path.trim().trim_start_matches('.').to_owned(), value))
    };
    unquoted(message.lines().filter(|line| !line.ends_with("errors:")).map(read).collect::<Option<_>>()?)
}

fn unquoted(found: Vec<(String, Value)>) -> Option<Error> {
    let mut lines =
        found.iter().map(|(path, value)| format!("`{path}` must be a string, not {}", yaml::describe(value)));
    let error = Error::input(lines.next()?).with_hint("quote it");
    Some(lines.take(MOST_SHOWN).fold(error, Error::with_detail))
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

fn search<'a>(value: &'a Value, path: &mut Vec<Step<'a>>, found: &mut Vec<(String, Value)>) {
    let mut descend = |step, child| {
        path.push(step);
        search(child, path, found);
        path.pop();
    };
    match value {
        Value::Object(map) => map.iter().for_each(|(key, child)| descend(Step::Key(key), child)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| descend(Step::Index(index), item)),
        Value::Bool(_) | Value::Number(_) if needs_string(path) => found.push((spell(path), value.clone())),
        _ => {}
    }
}

fn needs_string(path: &[Step<'_>]) -> bool {
    use Step::{Index, Key};
    match path {
        [.., Key(list), Index(_), Key("name" | "key" | "value")]
        | [.., Key(list), Index(_), Key("values"), Index(_)] => OF_PAIRS.contains(list),
        [.., Key(collection), _] => OF_STRINGS.contains(collection),
        _ => false,
    }
}

fn spell(path: &[Step<'_>]) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => format!(".{key}"),
        Step::Index(index) => format!("[{index}]"),
    });
    steps.collect::<String>().trim_start_matches('.').to_owned()
}
