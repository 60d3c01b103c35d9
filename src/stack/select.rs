//! Selects the steps that a run covers.

use std::collections::{BTreeMap, BTreeSet};

use super::expression::Scope;
use super::graph::Graph;
use super::loaded::{LoadedStack, Role};
use super::status::StepStatus;
use super::step::Body;
use super::work::Work;
use super::{Stack, Step, StepKind, file};
use crate::error::{Error, Result};
use crate::event::StepState;
use crate::yaml::node::suggest;

type Tags = BTreeMap<String, String>;

/// Conditions that all have to hold, as in `tier=data,name!=db`.
struct Selector {
    text: String,
    conditions: Vec<Condition>,
}

struct Condition {
    key: String,
    value: String,
    is_negated: bool,
}

/// What a selector looks at.
struct Subject<'a> {
    name: &'a str,
    namespace: Option<&'a str>,
    tags: &'a Tags,
}

impl Selector {
    fn parse(text: &str) -> Result<Self> {
        let condition = |part: &str| {
            let (key, value) = part.split_once('=')?;
            let (key, is_negated) = key.strip_suffix('!').map_or((key, false), |key| (key, true));
            let (key, value) = (key.trim().to_owned(), value.trim().to_owned());
            let is_word = |text: &str| !text.is_empty() && !text.contains(['=', '!']);
            (is_word(&key) && is_word(&value)).then_some(Condition { key, value, is_negated })
        };
        let conditions = text.split(',').map(condition).collect::<Option<_>>().ok_or_else(|| {
            Error::input(format!("`{text}` is not a selector"))
                .with_hint("write KEY=VALUE or KEY!=VALUE, and join conditions that must all hold with commas")
        })?;
        Ok(Self { text: text.to_owned(), conditions })
    }

    fn matches(&self, subject: &Subject) -> bool {
        self.conditions.iter().all(|Condition { key, value, is_negated }| {
            let built_in = match key.as_str() {
                "name" => Some(subject.name),
                "namespace" => subject.namespace,
                _ => None,
            };
            (subject.tags.get(key).map(String::as_str).or(built_in) == Some(value)) != *is_negated
        })
    }

    fn matches_entry(&self, entry: &StepStatus) -> bool {
        let namespace = entry.release.as_ref().map(|release| release.namespace.as_str());
        self.matches(&Subject { name: &entry.name, namespace, tags: &entry.tags })
    }

    fn matches_nothing(&self) -> Error {
        Error::input(format!("no step matches the selector `{}`", self.text))
            .with_hint("a selector can test `name`, `namespace` and the keys of the steps' `tags`")
    }
}

/// The selectors of a run, and what they have matched.
pub(super) struct Selection {
    /// Each with whether it matches a step of the file.
    selectors: Vec<(Selector, bool)>,
    /// Those of each step.
    pub tags: Vec<Tags>,
}

impl Selection {
    /// Also returns the role of each step. `namespace` is that of the steps that name none.
    pub fn of(stack: &Stack, graph: &Graph, scope: &Scope, namespace: Option<&str>) -> Result<(Self, Vec<Role>)> {
        let (options, names) = (&stack.options, stack.steps.iter().map(|step| step.name.as_str()));
        if let Some(unknown) = options.only.iter().find(|only| names.clone().all(|name| name != *only)) {
            return Err(Error::input(format!("the stack has no step `{unknown}`")).with_hint(suggest(unknown, names)));
        }
        let selectors = options.selectors.iter().map(|text| Ok((Selector::parse(text)?, false)));
        let mut selectors: Vec<_> = selectors.collect::<Result<_>>()?;
        let tags = stack.steps.iter().map(|step| tags_of(step, scope)).collect::<Result<Vec<_>>>()?;

        let mut is_chosen = Vec::new();
        for (step, tags) in stack.steps.iter().zip(&tags) {
            let own = if selectors.is_empty() { None } else { namespace_of(step, scope) };
            let namespace = own.as_deref().or(namespace).or(options.context_namespace.as_deref());
            let of_helmfile = stack.selects_release(step);
            let mut is_match = of_helmfile.unwrap_or(stack.runs_every_step() || options.only.contains(&step.name));
            for (selector, has_matched) in &mut selectors {
                if of_helmfile.unwrap_or_else(|| selector.matches(&Subject { name: &step.name, namespace, tags })) {
                    (is_match, *has_matched) = (true, true);
                }
            }
            is_chosen.push(is_match);
        }
        let selection = Self { selectors, tags };
        // What is to be pruned may have left the file, and then only the status knows it.
        if !options.prune {
            selection.check_matched(&[])?;
        }
        Ok((selection, roles(stack, graph, is_chosen)))
    }

    /// Fails for a selector that matches neither a step of the file nor one that `status` has as left behind.
    pub fn check_matched(&self, status: &[StepStatus]) -> Result<()> {
        let orphans = || status.iter().filter(|entry| entry.state == StepState::Orphaned);
        let mut idle = self.selectors.iter().filter(|(_, has_matched)| !has_matched).map(|(selector, _)| selector);
        match idle.find(|selector| !orphans().any(|entry| selector.matches_entry(entry))) {
            Some(selector) => Err(selector.matches_nothing()),
            None => Ok(()),
        }
    }
}

fn roles(stack: &Stack, graph: &Graph, mut is_chosen: Vec<bool>) -> Vec<Role> {
    let (mut roles, mut providers) = (vec![Role::Untouched; stack.steps.len()], BTreeSet::new());
    for place in graph.order().into_iter().rev() {
        let step = &stack.steps[place];
        roles[place] = match () {
            () if is_chosen[place] => Role::Selected,
            () if providers.contains(&step.name) && step.kind != StepKind::Run => Role::OutputsOnly,
            () => continue,
        };
        providers.extend(step.needs.iter().filter(|need| need.reads_outputs).map(|need| &need.step));
        // The reader of a helmfile has done this, as it can tell `needs` from the order of the files.
        if stack.options.include_needs && !stack.is_helmfile() {
            graph.0[place].iter().for_each(|&need| is_chosen[need] = true);
        }
    }
    roles
}

fn tags_of(step: &Step, scope: &Scope) -> Result<Tags> {
    let Some(declared) = step.declaration().filter(|it| it.field("tags").is_some()) else { return Ok(Tags::new()) };
    match file::only_keys(declared, scope, &["tags"]) {
        // A step that is switched off may do without its variables.
        Err(_) if file::is_enabled(declared, scope)? == Some(false) => Ok(Tags::new()),
        spec => Ok(spec?.tags.map(|tags| tags.value).unwrap_or_default()),
    }
}

/// The namespace that the step names, if that can be told before any step runs.
pub(super) fn namespace_of(step: &Step, scope: &Scope) -> Option<String> {
    let namespace = match &step.body {
        Body::Declared(declared) => file::placement(declared, scope).ok()??.namespace,
        Body::Given(Work::Install(install)) => install.options.namespace.clone(),
        _ => None,
    };
    namespace.filter(|name| !name.is_empty())
}

impl Stack {
    pub(super) fn runs_every_step(&self) -> bool {
        self.options.only.is_empty() && self.options.selectors.is_empty()
    }

    /// For a look at the steps that were not asked for. Reading those prints nothing and runs no command.
    pub(super) fn with_every_step(mut self) -> Self {
        (self.observer, self.options.runs_in_previews) = Default::default();
        self.options.only.clear();
        self.options.selectors.clear();
        self
    }
}

impl LoadedStack {
    /// Those of `leftovers` that the run's selectors are about.
    pub(super) fn selected_leftovers(&self, mut leftovers: Vec<StepStatus>) -> Vec<StepStatus> {
        let selectors = &self.selection.selectors;
        if selectors.is_empty() || leftovers.is_empty() {
            return leftovers;
        }
        // A step that does not run has not claimed its release yet, which it may have had under an earlier name.
        let others = self.stack.steps.iter().zip(&self.roles).filter(|(step, role)| {
            **role != Role::Selected && !matches!(self.is_enabled(step, &self.scope), Ok(Some(false)))
        });
        let wanted: BTreeSet<_> = others
            .map(|(step, _)| {
                let release = self.release_name(step).ok().flatten().unwrap_or_else(|| step.name.clone());
                (release, namespace_of(step, &self.scope))
            })
            .collect();
        leftovers.retain(|entry| {
            let is_wanted = entry.release.as_ref().is_some_and(|release| {
                [Some(release.namespace.clone()), None]
                    .into_iter()
                    .any(|it| wanted.contains(&(release.name.clone(), it)))
            });
            !is_wanted && selectors.iter().any(|(selector, _)| selector.matches_entry(entry))
        });
        leftovers
    }

    /// The names of the selected steps, unless all are.
    pub(super) fn selected_names(&self) -> Vec<String> {
        let steps = self.stack.steps.iter().zip(&self.roles).filter(|_| !self.stack.runs_every_step());
        steps.filter(|(_, role)| **role == Role::Selected).map(|(step, _)| step.name.clone()).collect()
    }
}
