//! Changes to JSON or YAML that is held in a string, such as a file in a ConfigMap.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::{self, Outline};
use serde_json::Value;

use crate::tree::{Form, Scalar, Yaml, with_go_escapes};

/// Lets `change` edit the document in `holder`. It returns how many fields it has written.
pub(super) fn edit(holder: &mut Scalar, change: impl FnOnce(&mut Yaml) -> Result<usize>) -> Result<usize> {
    let Some(before) = parse(&holder.text)?.filter(|it| !matches!(it, Yaml::Scalar(_))) else { return Ok(0) };
    let mut after = before.clone();
    let written = change(&mut after)?;
    let text = if holder.text.trim_start().starts_with(['{', '[']) {
        let is_indented = holder.text.contains('\n') && holder.text.contains("  ");
        let json = after.into_json();
        with_go_escapes(&if is_indented { format!("{json:#}") } else { json.to_string() })
    } else {
        let edited = edit_lines(&holder.text, &before, &after);
        let json = after.into_json();
        let is_right = |text: &String| parse(text).ok().flatten().is_some_and(|found| found.into_json() == json);
        edited.filter(is_right).unwrap_or_else(|| yaml::to_string_lossless(&json)).trim().to_owned()
    };
    if written > 0 {
        holder.set_text(text);
    }
    Ok(written)
}

/// The parser's message could quote a secret.
fn parse(text: &str) -> Result<Option<Yaml>> {
    yaml::first_document(text, "")
        .map_err(|_| Error::input("the path leads into a string that is neither YAML nor JSON"))
}

/// Rewrites only the scalars that have changed, so that comments, quotes and the order of keys stay.
fn edit_lines(text: &str, before: &Yaml, after: &Yaml) -> Option<String> {
    let mut changes = Vec::new();
    find_changes(before, after, &mut Vec::new(), &mut changes)?;
    let outline = Outline::of_documents(text).into_iter().next()?;
    let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
    for (path, old, new) in changes {
        let line = lines.get_mut(outline.line_of(&path).checked_sub(1)?)?;
        let key = path.last().and_then(|key| Some(line.find(&format!("{key}:"))? + key.len())).unwrap_or(0);
        let start = key + line[key..].find(&old.text)?;
        let would_be_misread =
            new.form == Form::Bare && !matches!(yaml::Scalar::of_plain(&new.text), yaml::Scalar::String(_));
        let spelling = if would_be_misread { Value::from(new.text.as_str()).to_string() } else { new.text.clone() };
        line.replace_range(start..start + old.text.len(), &spelling);
    }
    Some(lines.join("\n"))
}

type Change<'a> = (Vec<String>, &'a Scalar, &'a Scalar);

/// `None` if more than scalars has changed.
fn find_changes<'a>(
    before: &'a Yaml,
    after: &'a Yaml,
    path: &mut Vec<String>,
    found: &mut Vec<Change<'a>>,
) -> Option<()> {
    let children: Vec<(String, &Yaml, &Yaml)> = match (before, after) {
        (Yaml::Scalar(old), Yaml::Scalar(new)) => {
            found.extend((old != new).then(|| (path.clone(), old, new)));
            return Some(());
        }
        (Yaml::List(old), Yaml::List(new)) if old.len() == new.len() => {
            old.iter().zip(new).enumerate().map(|(index, (old, new))| (index.to_string(), old, new)).collect()
        }
        (Yaml::Map(old), Yaml::Map(new)) if old.keys().eq(new.keys()) => {
            old.iter().zip(new.values()).map(|((key, old), new)| (key.clone(), old, new)).collect()
        }
        _ => return None,
    };
    for (step, old, new) in children {
        path.push(step);
        find_changes(old, new, path, found)?;
        path.pop();
    }
    Some(())
}
