//! Makes the flat list of steps from what the files say: `forEach` is expanded, and `needs` become names.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::declaration::Declaration;
use super::{check_expressions, defaults, fill, literal_keys};
use crate::chart::Glob;
use crate::error::{Error, Result};
use crate::spec::schema::STEP_KEYS;
use crate::spec::{Located, Options, StepSpec, read_known_keys};
use crate::stack::command_output::StdoutOutputs;
use crate::stack::expression::Scope;
use crate::stack::graph::{Graph, MAX_STEPS, too_many_steps};
use crate::stack::pace::Group;
use crate::stack::step::{Body, Need, check_name};
use crate::stack::vars::Vars;
use crate::stack::{Step, StepKind};
use crate::yaml::node::{Content, Node, suggest};

/// Gathers the steps of a stack's file, and of the files that it includes.
pub(in crate::stack) struct StepList<'a> {
    root: &'a Node,
    vars: &'a Vars,
    scope: &'a Scope,
    steps: Vec<Step>,
    /// The names, as they are written, of the steps whose `forEach` has no items.
    without_items: Vec<String>,
}

impl<'a> StepList<'a> {
    pub fn new(root: &'a Node, vars: &'a Vars, scope: &'a Scope) -> Self {
        Self { root, vars, scope, steps: Vec::new(), without_items: Vec::new() }
    }

    /// Adds the `steps` of `file`, whose paths start from `folder`.
    pub fn add_file(&mut self, file: &Node, folder: &str) -> Result<()> {
        for written in steps_in(file)? {
            let node = defaults::apply(self.root.field("defaults"), written)?;
            let kind = check_keys(&node)?;
            let (folder, stack_file) = (folder.to_owned(), Some(self.root.at.file().into()));
            let declared = Declaration { node: Arc::new(node), folder, stack_file, item: None, is_literal: false };
            self.add(declared, kind, written.get("needs").is_none())?;
        }
        Ok(())
    }

    fn add(&mut self, mut declared: Declaration, kind: StepKind, inherits_needs: bool) -> Result<()> {
        let (items, group) = match self.take_items(&mut declared)? {
            Some((items, concurrency)) => {
                (Vec::from_iter(items.into_iter().map(Some)), Some(Group { id: self.steps.len(), concurrency }))
            }
            None => (vec![None], None),
        };
        if self.steps.len() + items.len() > MAX_STEPS {
            return Err(too_many_steps().at(declared.at.clone()));
        } else if items.is_empty() {
            self.without_items.extend(declared.get("name").and_then(Node::text).map(String::from));
        }
        for item in items {
            let mut declared = Declaration { item, ..declared.clone() };
            if let Some(named) = declared.scope(self.scope).name_steps(&declared)? {
                declared.node = Arc::new(named);
            }
            let needs = check_expressions(&declared, &STEP_KEYS, self.vars, declared.item.is_some())?;
            let mut step = Step { group, ..declared_step(declared, kind, needs, self.scope)? };
            // The step that all others need by default does not wait for itself.
            step.needs.retain(|need| !(inherits_needs && !need.reads_outputs && need.step == step.name));
            if group.is_some() && self.steps.last().is_some_and(|last| last.name == step.name) {
                let error = Error::input(format!("two steps are named `{}`", step.name));
                return Err(step.place(error).with_hint("with `forEach`, put ${{ item }} into the step's name"));
            }
            self.steps.push(step);
        }
        Ok(())
    }

    /// Takes `forEach` and `concurrency` out of the step, so that no item has to evaluate them again.
    fn take_items(&self, declared: &mut Declaration) -> Result<Option<(Vec<Value>, Option<usize>)>> {
        if declared.field("forEach").is_none() {
            return Ok(None);
        }
        let entries = declared.expect_map("a step")?.iter().cloned();
        let (own, rest): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| key == "forEach" || key == "concurrency");
        let map = |entries| Node { at: declared.at.clone(), content: Content::Map(entries) };
        let (own, rest) = (map(own), map(rest));
        check_expressions(&own, &STEP_KEYS, self.vars, false)?;
        // A bundle that is made with the items unknown would lack their charts and images.
        let filled = Scope { tolerates_unset: false, ..self.scope.clone() }.fill(&own)?;
        let StepSpec { for_each, concurrency, .. } = read_known_keys(&filled)?;
        if let Some(zero) = filled.get("concurrency").filter(|_| concurrency == Some(0)) {
            return Err(Error::input("`concurrency` must be 1 or more").at(zero.at.clone()));
        }
        let items = match for_each {
            None => Vec::new(),
            Some(Located { value: Value::Array(items), .. }) => items,
            Some(Located { node: Node { content: Content::Map(entries), .. }, .. }) => {
                entries.iter().map(|(key, value)| json!({"key": key, "value": value.to_json()})).collect()
            }
            Some(other) => return Err(other.node.mismatch("`forEach`", "a list or a map")),
        };
        declared.node = Arc::new(rest);
        Ok(Some((items, concurrency)))
    }

    pub fn finish(mut self) -> Result<Vec<Step>> {
        let names = Vec::from_iter(self.steps.iter().map(|step| step.name.clone()));
        for step in &mut self.steps {
            for pattern in Vec::from_iter(step.needs.extract_if(.., |need| need.step.contains('*'))) {
                let glob = Glob::files(&pattern.step);
                let matches = |name: &&String| glob.as_ref().is_some_and(|glob| glob.matches(name));
                if !names.iter().chain(&self.without_items).any(|name| matches(&name)) {
                    let message = format!("the step `{}` needs `{}`, which matches no step", step.name, pattern.step);
                    return Err(pattern.place(Error::input(message)));
                }
                let found = names.iter().filter(matches).filter(|name| **name != step.name);
                step.needs.extend(found.map(|name| Need { step: name.clone(), ..pattern.clone() }));
            }
        }
        Graph::of(&self.steps)?;
        check_outputs(&self.steps)?;
        Ok(self.steps)
    }
}

/// A step that the reader of another format has made. `node` has the keys of a step in a stack file, and its places
/// are those that errors name. Its text holds no expressions, and its paths start from `folder`.
pub(in crate::stack) fn literal_step(node: Node, folder: &str) -> Result<Step> {
    let kind = check_keys(&node)?;
    let (node, folder) = (Arc::new(node), folder.to_owned());
    let declared = Declaration { node, folder, stack_file: None, item: None, is_literal: true };
    declared_step(declared, kind, Vec::new(), &Scope::default())
}

/// `needs` are those that follow from the outputs that the step reads.
fn declared_step(declared: Declaration, kind: StepKind, mut needs: Vec<Need>, scope: &Scope) -> Result<Step> {
    let spec = fill::only_keys(&declared, scope, &["name", "needs", "onChange"])?;
    let place = &declared.required("name", "the step")?.at;
    check_name("step", &spec.name).map_err(|error| error.at(place.clone()))?;
    for (named, is_watched) in [(spec.needs, false), (spec.on_change, true)] {
        for need in named {
            needs.push(Need {
                step: need.value,
                at: Some(need.node.at),
                reads_outputs: false,
                output: None,
                is_watched,
            });
        }
    }
    let is_enabled = declared.get("when").and_then(Node::scalar) != Some(&Value::Bool(false));
    Ok(Step { needs, is_enabled, ..Step::new(spec.name, kind, Body::Declared(declared)) })
}

pub(super) fn steps_in(file: &Node) -> Result<&[Node]> {
    file.field("steps").map_or(Ok(&[]), |steps| steps.expect_list("`steps`"))
}

/// Checks all of a step that can be checked without its variables, and says which kind it is.
pub(super) fn check_keys(node: &Node) -> Result<StepKind> {
    node.expect_keys("a step", &STEP_KEYS.keys().map(String::as_str).collect::<Vec<_>>())?;
    let name = node.required("name", "the step")?.expect_text("`name`")?;
    let kinds: Vec<_> = StepKind::of(node).collect();
    let [kind] = kinds[..] else {
        let message =
            format!("the step `{name}` must have exactly one of `yaml` or `kustomize`, `chart`, `component` and `run`");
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
    if kind == StepKind::Run {
        StdoutOutputs::read(node)?;
    }
    let literal = literal_keys(node)?;
    read_known_keys::<Options>(&literal)?;
    read_known_keys::<StepSpec>(&literal)?;
    Ok(kind)
}

fn check_outputs(steps: &[Step]) -> Result<()> {
    let by_name: HashMap<_, _> = steps.iter().map(|step| (&step.name, step)).collect();
    for need in steps.iter().flat_map(|step| &step.needs) {
        let provider = by_name.get(&need.step).and_then(|step| step.declaration());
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
