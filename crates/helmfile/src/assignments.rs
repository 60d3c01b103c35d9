//! `--state-values-set`, whose grammar is simpler than that of Helm's `--set`.

use deployer_core::error::{Error, Result};
use deployer_gotemplate::{Map, Value};

const MAX_INDEX: usize = 65_536;
const MAX_NAMES: usize = 30;

/// The values that `typed` and `strings` assign. Each is of the form `a.b=1,c[0]=x`.
pub fn values(typed: &[String], strings: &[String]) -> Result<Map> {
    let values = Map::new();
    for (lists, read) in [(strings, as_text as fn(&str) -> Value), (typed, as_typed)] {
        for assignment in lists.iter().flat_map(|list| split(list)) {
            let (key, value) = assignment.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or_else(|| {
                Error::input("a state value must be given as KEY=VALUE").with_hint("a comma starts the next one")
            })?;
            let names = names(key);
            (names.len() <= MAX_NAMES).then_some(()).and_then(|()| assign(&values, &names, read(value))).ok_or_else(
                || {
                    Error::input(format!("`{key}` cannot be the key of a state value"))
                        .with_hint("write it as in a.b[0].c")
                },
            )?;
        }
    }
    Ok(values)
}

/// Splits at each comma that is not inside a value in quotes. The quotes stay, as they do in helmfile.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut previous) = (None, ',');
    list.split(move |character| {
        match (quote, character) {
            (None, '"' | '\'') if previous == '=' => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        previous = character;
        quote.is_none() && character == ','
    })
}

/// The parts of a key between its dots. A backslash makes the next character a plain one.
fn names(key: &str) -> Vec<String> {
    let (mut names, mut name, mut characters) = (Vec::new(), String::new(), key.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.extend(characters.next()),
            '.' => names.push(std::mem::take(&mut name)),
            other => name.push(other),
        }
    }
    names.push(name);
    names
}

fn assign(map: &Map, names: &[String], value: Value) -> Option<()> {
    let (name, rest) = names.split_first()?;
    let fill = |present: Option<Value>| {
        if rest.is_empty() {
            return Some(value);
        }
        let inner = present.and_then(|it| it.as_map().cloned()).unwrap_or_default();
        assign(&inner, rest, value).map(|()| inner.into())
    };
    match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
        None => map.insert(name.as_str(), fill(map.get(name))?),
        Some((name, index)) => {
            let index = index.parse::<usize>().ok().filter(|index| *index <= MAX_INDEX)?;
            let mut items = map.get(name).and_then(|it| it.as_list().map(|list| list.to_vec())).unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Nil);
            items[index] = fill(Some(items[index].clone()))?;
            map.insert(name, items);
        }
    }
    Some(())
}

fn as_text(text: &str) -> Value {
    text.into()
}

fn as_typed(text: &str) -> Value {
    match text.to_ascii_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Nil,
        digits if digits == "0" || !digits.starts_with('0') => digits.parse().map_or_else(|_| text.into(), Value::Int),
        _ => text.into(),
    }
}
