//! Reads a stack file, and checks all of it that can be checked without reading anything else.

mod fill;
mod work;

pub(super) use fill::{context, is_enabled, is_fields_only, placement, release, stack_spec, step_spec};
pub(super) use work::Builder;

use super::expression::{Use, has_expression, uses};
use super::graph::Graph;
use super::input::BaseLocation;
use super::step::{Body, Need, check_name};
use super::vars::Vars;
use super::{Stack, Step, StepKind};
use crate::error::{Error, Location, Result};
use crate::spec::schema::{API_VERSION, KIND, Keys, Reads, STACK_KEYS, STEP_KEYS};
use crate::spec::{Options, StackSpec, StepSpec, one_or_many, read_known_keys};
use crate::yaml;
use crate::yaml::node::{Content, Node, suggest};

pub(super) fn read(bytes: &[u8], file: &str, base: BaseLocation) -> Result<Stack> {
    let mut documents = Node::parse(&yaml::decode(bytes, file)?, file)?.into_iter();
    let root = documents.next().ok_or_else(|| Error::input("the file is empty").at(Location::new(file)))?;
    if let Some(second) = documents.next() {
        return Err(Error::input("a stack file holds one document").at(second.at));
    }
    root.expect_format(API_VERSION, KIND)?;
    let keys = STACK_KEYS.keys().map(String::as_str).chain(["apiVersion", "kind", "steps", "cluster"]);
    root.expect_keys("the stack", &keys.collect::<Vec<_>>())?;
    let name = root.required("name", "the stack")?;
    check_name("stack", name.expect_text("`name`")?).map_err(|error| error.at(name.at.clone()))?;

    let spec: StackSpec = read_known_keys(&literal_keys(&root)?)?;
    let vars = spec.vars.map(|vars| Vars::declared_in(&vars.node)).transpose()?.unwrap_or_default();
    check_expressions(&root, &STACK_KEYS, &vars)?;
    let steps = match (root.field("steps"), root.get("cluster")) {
        (None, Some(_)) => &[],
        _ => root.required("steps", "the stack")?.expect_list("`steps`")?,
    };
    let steps = steps.iter().map(|step| read_step(step, &vars)).collect::<Result<Vec<_>>>()?;
    Graph::of(&steps)?;
    check_outputs(&steps)?;

    let context = base.default_context();
    Ok(Stack { steps, vars, base, context, file: Some(root), bytes: bytes.into(), ..Stack::new(spec.name) })
}

fn read_step(node: &Node, vars: &Vars) -> Result<Step> {
    node.expect_keys("a step", &STEP_KEYS.keys().map(String::as_str).collect::<Vec<_>>())?;
    let name = node.required("name", "the step")?;
    check_name("step", name.expect_text("`name`")?).map_err(|error| error.at(name.at.clone()))?;
    let name = name.expect_text("`name`")?;
    let kinds: Vec<_> = StepKind::ALL.into_iter().filter(|kind| node.field(kind.key()).is_some()).collect();
    let [kind] = kinds[..] else {
        let message = format!("the step `{name}` must have exactly one of `yaml`, `chart`, `component` and `run`");
        return Err(Error::input(message).at(node.at.clone()));
    };

    for (name, key, value) in STEP_KEYS.iter().filter_map(|(name, key)| Some((name, key, node.get(name)?))) {
        if !key.steps.iter().any(|it| it == kind.key()) {
            let error = Error::input(format!("a `{kind}` step does not take `{name}`")).at(value.at.clone());
            return Err(error.with_hint(format!("it goes with `{}`", key.steps.join("` or `"))));
        }
        if let Some(other) = key.requires.as_ref().filter(|other| !value.is_null() && node.field(other).is_none()) {
            return Err(Error::input(format!("`{name}` needs `{other}`")).at(value.at.clone()));
        }
    }
    let literal = literal_keys(node)?;
    read_known_keys::<Options>(&literal)?;
    let spec: StepSpec = read_known_keys(&literal)?;

    let mut needs = check_expressions(node, &STEP_KEYS, vars)?;
    for need in spec.needs {
        needs.push(Need { step: need.value, at: Some(need.node.at), reads_outputs: false, output: None });
    }
    let step = Step::new(spec.name, kind, Body::Declared(node.clone()));
    Ok(Step { needs, is_enabled: spec.when != Some(false), ..step })
}

/// `map` without the keys whose whole value comes from an expression, and so has no type yet.
fn literal_keys(map: &Node) -> Result<Node> {
    let is_computed = |value: &Node| value.scalar().is_some() && has_expression(value);
    let entries = map.expect_map("the file")?.iter().filter(|(_, value)| !is_computed(value));
    Ok(Node { at: map.at.clone(), content: Content::Map(entries.cloned().collect()) })
}

/// Checks that the expressions in `map` read only what their keys allow, and returns the outputs that they read.
fn check_expressions(map: &Node, keys: &Keys, vars: &Vars) -> Result<Vec<Need>> {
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
                    Use::Output { .. } if reads == Reads::Vars || is_path => {
                        let what = if is_path { "a path in " } else { "" };
                        let message =
                            format!("{what}`{name}` cannot use an output, as it is read before any step runs");
                        return Err(Error::input(message).at(at));
                    }
                    Use::Output { step, name } => {
                        needs.push(Need { step, at: Some(at), reads_outputs: true, output: name })
                    }
                }
            }
        }
    }
    Ok(needs)
}

fn check_outputs(steps: &[Step]) -> Result<()> {
    for need in steps.iter().flat_map(|step| &step.needs) {
        let provider = steps.iter().find(|step| step.name == need.step).and_then(Step::declaration);
        let (Some(wanted), Some(provider)) = (&need.output, provider) else { continue };
        let declared = provider.field("outputs").map(|outputs| outputs.expect_map("`outputs`")).transpose()?;
        let declared: Vec<_> =
            declared.unwrap_or_default().iter().map(|(name, _)| name.trim_end_matches('?')).collect();
        if !declared.contains(&wanted.as_str()) {
            let error = Error::input(format!("the step `{}` has no output `{wanted}`", need.step));
            return Err(need.place(error).with_hint(suggest(wanted, declared)));
        }
    }
    Ok(())
}
