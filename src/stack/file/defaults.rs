//! A stack's `defaults`: the keys that its steps have unless they say otherwise.

use crate::error::{Error, Result};
use crate::spec::schema::STEP_KEYS;
use crate::stack::StepKind;
use crate::yaml::node::{Content, Node};

pub(super) fn check(defaults: &Node) -> Result<()> {
    defaults.expect_keys("`defaults`", &Vec::from_iter(STEP_KEYS.keys().map(String::as_str)))?;
    match defaults.get("name") {
        Some(name) => Err(Error::input("`name` cannot have a default").at(name.at.clone())),
        None => Ok(()),
    }
}

/// `step` over those of `defaults` that its kind takes. Maps merge, and a null in the step cancels a default.
pub(super) fn apply(defaults: Option<&Node>, step: &Node) -> Result<Node> {
    step.expect_map("a step")?;
    let Some(defaults) = defaults else { return Ok(step.clone()) };
    let kind = StepKind::of(step).chain(StepKind::of(defaults)).next();
    let is_set = |name: &str| step.get(name).or(defaults.get(name)).is_some_and(|value| !value.is_null());
    let applies = |name: &str| {
        STEP_KEYS.get(name).zip(kind).is_some_and(|(key, kind)| {
            key.steps.iter().any(|it| it == kind.key()) && key.requires.as_deref().is_none_or(is_set)
        })
    };
    let inherited = defaults.expect_map("`defaults`")?.iter().filter(|(name, _)| applies(name));
    let mut merged = Node { at: step.at.clone(), content: Content::Map(inherited.cloned().collect()) };
    merged.merge(step.clone());
    Ok(merged)
}
