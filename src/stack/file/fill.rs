//! Fills in the expressions of a step, or of the stack, and reads the result as its type.

use super::Declaration;
use crate::error::{Error, Result};
use crate::release::check_name;
use crate::spec::schema::{Keys, Reads, STACK_KEYS, STEP_KEYS};
use crate::spec::{Options, StackSpec, StepSpec, one_or_many, read, read_known_keys};
use crate::stack::StepKind;
use crate::stack::expression::{OPEN, Scope, has_expression};
use crate::yaml::node::{Content, Node};

/// The keys of a patch layer that refuse a null.
const NEVER_NULL: [&str; 3] = ["target", "container", "optional"];

/// The keys at the top of a stack file that are read apart from the others.
const READ_APART: [&str; 6] = ["vars", "environments", "defaults", "include", "context", "namespace"];

pub(in crate::stack) fn stack_spec(root: &Node, scope: &Scope) -> Result<StackSpec> {
    read_known_keys(&fill(root, scope, &STACK_KEYS, |key| !READ_APART.contains(&key))?.0)
}

pub(in crate::stack) fn stack_keys(root: &Node, scope: &Scope, keys: &[&str]) -> Result<StackSpec> {
    read_known_keys(&fill(root, scope, &STACK_KEYS, |key| keys.contains(&key))?.0)
}

pub(in crate::stack) fn step_spec(step: &Declaration, scope: &Scope) -> Result<StepSpec> {
    let (filled, is_partial) =
        fill(step, &step.scope(scope), &STEP_KEYS, |key| !["when", "needs", "onChange"].contains(&key))?;
    let mut options: Options = read_known_keys(&filled)?;
    options.wait |= filled.field("wait").is_none();
    options.create_namespace |= filled.field("createNamespace").is_none() && !options.fields_only;
    let mut spec = StepSpec { options, is_partial, ..read_known_keys(&filled)? };
    step.rebase(&mut spec);
    Ok(spec)
}

/// Reads only `keys`, none of which may be an option or a path.
pub(in crate::stack) fn only_keys(step: &Declaration, scope: &Scope, keys: &[&str]) -> Result<StepSpec> {
    read_known_keys(&fill(step, &step.scope(scope), &STEP_KEYS, |key| keys.contains(&key))?.0)
}

/// Reads only `when`, as the rest of a step that is switched off may well be unusable. `None` if it is not known yet.
pub(in crate::stack) fn is_enabled(step: &Declaration, scope: &Scope) -> Result<Option<bool>> {
    let Some(written) = step.get("when") else { return Ok(Some(true)) };
    // All of it is a test, to which a variable with no value is false.
    let scope = Scope { tolerates_unset: true, ..step.scope(scope) };
    if !scope.knows(written)? {
        return Ok(None);
    }
    let value = scope.fill(written)?;
    if value.is_null() && has_expression(written) { Ok(Some(false)) } else { read(&value, "`when`").map(Some) }
}

pub(in crate::stack) fn context(step: &Declaration, scope: &Scope) -> Result<Option<String>> {
    if step.get("context").is_none() { Ok(None) } else { Ok(only_keys(step, scope, &["context"])?.context) }
}

pub(in crate::stack) fn release(step: &Declaration, scope: &Scope) -> Result<Option<String>> {
    let name = only_keys(step, scope, &["release"])?.release;
    name.map(|name| name.parse_with(check_name).map(|()| name.value)).transpose()
}

/// Only the options that say whether the step has a release, and in which namespace. `None` if that is not known yet.
pub(in crate::stack) fn placement(step: &Declaration, scope: &Scope) -> Result<Option<Options>> {
    let is_wanted = |key: &str| ["namespace", "fieldsOnly"].contains(&key);
    let (filled, is_partial) = fill(step, &step.scope(scope), &STEP_KEYS, is_wanted)?;
    (!is_partial).then(|| read_known_keys(&filled)).transpose()
}

/// Whether the step only sets fields, as far as that can be told without the rest of it.
pub(in crate::stack) fn is_fields_only(step: &Declaration, scope: &Scope) -> bool {
    let filled = fill(step, &step.scope(scope), &STEP_KEYS, |key| key == "fieldsOnly");
    filled.and_then(|(filled, _)| read_known_keys(&filled)).is_ok_and(|options: Options| options.fields_only)
}

/// The wanted keys of `map`, filled in, and whether something is left out because it reads an unknown output.
fn fill(map: &Node, scope: &Scope, keys: &Keys, is_wanted: impl Fn(&str) -> bool) -> Result<(Node, bool)> {
    let (mut entries, mut is_partial) = (Vec::new(), false);
    for (name, written) in map.expect_map("a step")? {
        let Some(key) = keys.get(name).filter(|_| is_wanted(name)) else { continue };
        if !scope.knows(written)? {
            is_partial = true;
            scope.check_known_expressions(written)?;
            entries.extend(known_value(name, key.reads, written, scope)?.map(|known| (name.clone(), known)));
            continue;
        }
        let value = scope.fill(written)?;
        // A variable that was left unset must not send a step to the default cluster or namespace.
        let is_blank = value.text().is_none_or(str::is_empty);
        if is_blank && ["name", "context", "namespace", "release"].contains(&name.as_str()) && has_expression(written) {
            return Err(Error::input(format!("the expression in `{name}` gives no name")).at(value.at));
        }
        if value.is_null() && StepKind::is_made_by(name) {
            return Err(Error::input(format!("`{name}` is null")).at(value.at));
        }
        entries.push((name.clone(), value));
    }
    Ok((Node { at: map.at.clone(), content: Content::Map(entries) }, is_partial))
}

/// As much of a value that reads unknown outputs as can be loaded or checked already.
fn known_value(name: &str, reads: Reads, written: &Node, scope: &Scope) -> Result<Option<Node>> {
    let is_command = ["run", "unless"].contains(&name);
    if reads != Reads::OutputsInMaps && !is_command {
        return if name == "settings" { known_part(written, scope) } else { Ok(None) };
    }
    let mut items = Vec::new();
    for item in one_or_many(written) {
        if scope.knows(item)? {
            items.push(scope.fill(item)?);
        } else if is_command {
            // The words of a command keep their places.
            items.push(Node::from_json("".into(), &item.at));
        } else if name == "patches" {
            items.extend(known_part(item, scope)?);
        }
    }
    Ok(Some(Node { at: written.at.clone(), content: Content::List(items) }))
}

/// A map with null for each value that is not known yet, so that its keys can still be checked.
fn known_part(map: &Node, scope: &Scope) -> Result<Option<Node>> {
    let Content::Map(entries) = &map.content else { return Ok(None) };
    let mut known = Vec::new();
    for (key, value) in entries.iter().filter(|(key, _)| !key.contains(OPEN)) {
        if scope.knows(value)? {
            known.push((key.clone(), scope.fill(value)?));
        } else if !NEVER_NULL.contains(&key.as_str()) {
            known.push((key.clone(), Node::from_json(serde_json::Value::Null, &value.at)));
        }
    }
    Ok(Some(Node { at: map.at.clone(), content: Content::Map(known) }))
}
