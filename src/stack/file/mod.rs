//! Reads a stack file, and checks all of it that can be checked without reading anything else.
//!
//! Its list of steps depends on its environment and variables, so that is made later, by [`Stack::resolve`].

mod declaration;
mod defaults;
mod fill;
mod include;
mod steps;
mod work;

pub(super) use declaration::Declaration;
pub(super) use fill::{
    context, is_enabled, is_fields_only, only_keys, placement, release, stack_keys, stack_spec, step_spec,
};
pub(super) use include::Included;
pub(super) use steps::{StepList, literal_step};
pub(super) use work::Builder;

use super::expression::{Use, has_expression, uses};
use super::input::BaseLocation;
use super::step::{Need, check_name};
use super::vars::Vars;
use super::{Stack, environment};
use crate::error::{Error, Location, Result};
use crate::spec::schema::{API_VERSION, KIND, Keys, Reads, STACK_KEYS};
use crate::spec::{StackSpec, one_or_many, read_known_keys};
use crate::yaml;
use crate::yaml::node::{Content, Node};

pub(super) fn read(bytes: &[u8], file: &str, base: BaseLocation) -> Result<Stack> {
    let root = parse(bytes, file)?;
    root.expect_format(API_VERSION, KIND)?;
    let keys = STACK_KEYS.keys().map(String::as_str).chain(["apiVersion", "kind", "steps", "cluster"]);
    root.expect_keys("the stack", &keys.collect::<Vec<_>>())?;
    let name = root.required("name", "the stack")?;
    check_name("stack", name.expect_text("`name`")?).map_err(|error| error.at(name.at.clone()))?;

    let spec: StackSpec = read_known_keys(&literal_keys(&root)?)?;
    let vars = spec.vars.map(|vars| Vars::declared_in(&vars.node)).transpose()?.unwrap_or_default();
    spec.environments.iter().try_for_each(|environments| environment::check(&environments.node))?;
    if root.get("cluster").is_none() && spec.include.is_empty() && root.field("include").is_none() {
        root.required("steps", "the stack")?;
    }
    if let Some(defaults) = spec.defaults.as_ref().map(|it| &it.node).or(root.field("defaults")) {
        defaults::check(defaults)?;
    }
    for step in steps::steps_in(&root)? {
        steps::check_keys(&defaults::apply(root.field("defaults"), step)?)?;
    }

    let context = base.default_context();
    Ok(Stack { vars, base, context, file: Some(root), bytes: bytes.into(), ..Stack::new(spec.name) })
}

fn parse(bytes: &[u8], file: &str) -> Result<Node> {
    let mut documents = Node::parse(&yaml::decode(bytes, file)?, file)?.into_iter();
    let root = documents.next().ok_or_else(|| Error::input("the file is empty").at(Location::new(file)))?;
    match documents.next() {
        Some(second) => Err(Error::input("a stack file holds one document").at(second.at)),
        None => Ok(root),
    }
}

/// `map` without the keys whose type is not known before their expressions are filled in.
fn literal_keys(map: &Node) -> Result<Node> {
    let is_computed =
        |key: &str, value: &Node| (value.scalar().is_some() || key == "valuesFrom") && has_expression(value);
    let entries = map.expect_map("the file")?.iter().filter(|(key, value)| !is_computed(key, value));
    Ok(Node { at: map.at.clone(), content: Content::Map(entries.cloned().collect()) })
}

/// Checks the expressions at the top of a stack file. Those in `defaults` are checked with each step that they go to.
pub(super) fn check_stack_expressions(root: &Node, vars: &Vars) -> Result<()> {
    let own = root.expect_map("the file")?.iter().filter(|(key, _)| key != "defaults" && STACK_KEYS.contains_key(key));
    let own = Node { at: root.at.clone(), content: Content::Map(own.cloned().collect()) };
    check_expressions(&own, &STACK_KEYS, vars, false).map(drop)
}

/// Checks that the expressions in `map` read only what their keys allow, and returns the outputs that they read.
fn check_expressions(map: &Node, keys: &Keys, vars: &Vars, has_item: bool) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for (name, reads, value) in keys.iter().filter_map(|(name, key)| Some((name, key.reads, map.get(name)?))) {
        if reads == Reads::Nothing && has_expression(value) {
            let error = Error::input(format!("`{name}` cannot hold an expression")).at(value.at.clone());
            let hint = name.starts_with("set").then_some("put it in `values` or `settings`, where it stays data");
            return Err(hint.into_iter().fold(error, Error::with_hint));
        }
        for item in one_or_many(value) {
            let is_path = reads == Reads::OutputsInMaps && item.text().is_some();
            for (used, at) in uses(item)? {
                match used {
                    Use::Var(name) => drop(vars.default_of(&name).map_err(|error| error.at(at))?),
                    Use::Item if has_item => {}
                    Use::Item => {
                        let hint = "`item` exists only in a step with `forEach`, and not in that step's `forEach` or `concurrency`";
                        return Err(Error::input("there is no `item` here").at(at).with_hint(hint));
                    }
                    Use::Output { .. } if reads == Reads::Vars || is_path => {
                        let what = if is_path { "a path in " } else { "" };
                        let message =
                            format!("{what}`{name}` cannot use an output, because it is read before any step runs");
                        return Err(Error::input(message).at(at));
                    }
                    Use::Output { step, name } => {
                        needs.push(Need { step, at: Some(at), reads_outputs: true, output: name, is_watched: false })
                    }
                }
            }
        }
    }
    Ok(needs)
}
