//! Reads a stack file, and checks all of it that can be checked without reading anything else.

mod fields;
mod keys;
mod schema;
mod work;

pub(super) use fields::Fields;
pub(super) use keys::one_or_many;
use keys::{COMPANIONS, Key, Reads, STACK_KEYS, STEP_KEYS, Sort};
pub(super) use schema::schema;
pub(super) use work::Builder;

use super::content::Home;
use super::expression::{Use, has_expression, uses};
use super::graph::Graph;
use super::step::{Body, Need, check_name};
use super::vars::Vars;
use super::{Stack, Step, StepKind};
use crate::error::{Error, Location, Result};
use crate::yaml;
use crate::yaml::node::{Content, Node, suggest};

const API_VERSION: &str = "deployer/v1";
const KIND: &str = "Stack";

pub(super) fn read(bytes: &[u8], file: &str, home: Home) -> Result<Stack> {
    let mut documents = Node::parse(&yaml::decode(bytes, file)?, file)?.into_iter();
    let root = documents.next().ok_or_else(|| Error::input("the file is empty").at(Location::new(file)))?;
    if let Some(second) = documents.next() {
        return Err(Error::input("a stack file holds one document").at(second.at));
    }
    root.expect_format(API_VERSION, KIND)?;
    root.expect_keys("the stack", &STACK_KEYS.iter().map(|key| key.name).chain(["cluster"]).collect::<Vec<_>>())?;
    let name = root.required("name", "the stack")?;
    check_name("stack", name.expect_text("`name`")?).map_err(|error| error.at(name.at.clone()))?;

    let vars = root.field("vars").map(Vars::declared_in).transpose()?.unwrap_or_default();
    for key in STACK_KEYS.iter().filter(|key| !matches!(key.sort, Sort::Steps)) {
        root.get(key.name).map(|value| check(key, value, &vars)).transpose()?;
    }
    let steps = match (root.field("steps"), root.get("cluster")) {
        (None, Some(_)) => &[],
        _ => root.required("steps", "the stack")?.expect_list("`steps`")?,
    };
    let steps = steps.iter().map(|step| read_step(step, &vars)).collect::<Result<Vec<_>>>()?;
    Graph::of(&steps)?;
    check_outputs(&steps)?;

    let stack = Stack::new(name.expect_text("`name`")?);
    Ok(Stack { steps, vars, home, file: Some(root), bytes: bytes.into(), ..stack })
}

fn read_step(node: &Node, vars: &Vars) -> Result<Step> {
    node.expect_keys("a step", &STEP_KEYS.iter().map(|key| key.name).collect::<Vec<_>>())?;
    let name = node.required("name", "the step")?;
    check_name("step", name.expect_text("`name`")?).map_err(|error| error.at(name.at.clone()))?;
    let name = name.expect_text("`name`")?;
    let kinds: Vec<_> = StepKind::ALL.into_iter().filter(|kind| node.field(kind.key()).is_some()).collect();
    let [kind] = kinds[..] else {
        let message = format!("the step `{name}` must have exactly one of `yaml`, `chart`, `component` and `run`");
        return Err(Error::input(message).at(node.at.clone()));
    };

    let mut step = Step::new(name, kind, Body::Declared(node.clone()));
    for (key, value) in STEP_KEYS.iter().filter_map(|key| Some((key, node.get(key.name)?))) {
        if !key.kinds.contains(&kind) {
            let kinds: Vec<_> = key.kinds.iter().map(|kind| format!("`{kind}`")).collect();
            let error = Error::input(format!("a `{kind}` step does not take `{}`", key.name)).at(value.at.clone());
            return Err(error.with_hint(format!("it goes with {}", kinds.join(" or "))));
        }
        step.needs.extend(check(key, value, vars)?);
    }
    for (key, other) in COMPANIONS.iter().filter(|(_, other)| node.field(other).is_none()) {
        if let Some(value) = node.field(key) {
            return Err(Error::input(format!("`{key}` needs `{other}`")).at(value.at.clone()));
        }
    }
    for need in node.get("needs").map(one_or_many).unwrap_or_default() {
        let (name, at) = (need.expect_text("a need")?.to_owned(), Some(need.at.clone()));
        step.needs.push(Need { step: name, at, reads_outputs: false, output: None });
    }
    Ok(step)
}

/// Checks a key's value as it is written, and returns the outputs that it reads.
fn check(key: &Key, value: &Node, vars: &Vars) -> Result<Vec<Need>> {
    let is_computed = matches!(value.content, Content::Scalar { .. }) && has_expression(value);
    if !is_computed {
        key.check(value)?;
    }
    if key.reads == Reads::Nothing && has_expression(value) {
        let error = Error::input(format!("`{}` cannot hold an expression", key.name)).at(value.at.clone());
        let is_set = key.name.starts_with("set");
        return Err(if is_set {
            error.with_hint("put it in `values` or `settings`, where it stays data")
        } else {
            error
        });
    }
    let is_path = |item: &Node| matches!(key.sort, Sort::FilesOrMaps) && item.text().is_some();
    let items = if matches!(key.sort, Sort::FilesOrMaps) { one_or_many(value) } else { std::slice::from_ref(value) };
    let mut needs = Vec::new();
    for item in items {
        for (used, at) in uses(item)? {
            match used {
                Use::Var(name) => drop(vars.default_of(&name).map_err(|error| error.at(at))?),
                Use::Output { .. } if key.reads < Reads::Outputs || is_path(item) => {
                    let what = if is_path(item) { "a path in " } else { "" };
                    let message =
                        format!("{what}`{}` cannot use an output, as it is read before any step runs", key.name);
                    return Err(Error::input(message).at(at));
                }
                Use::Output { step, name } => {
                    needs.push(Need { step, at: Some(at), reads_outputs: true, output: name })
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
