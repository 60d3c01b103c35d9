//! Checks a stack before its first write, and loads all that it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::command::Action;
use super::content::Contents;
use super::expression::Scope;
use super::file::{Builder, Fields};
use super::graph::Graph;
use super::load::Loads;
use super::step::{Body, Outputs, check_name, from_closure};
use super::work::{Defaults, Work};
use super::{Stack, Step, StepKind};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::patch::{ImageRef, ImageTally, Patch};
use crate::release::check_namespace;
use crate::yaml::node::{Node, suggest};

/// What a run does with a step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Selected,
    /// It is not selected, but its outputs are wanted.
    Consulted,
    Untouched,
}

/// A stack that has passed every check that needs no cluster.
pub(super) struct Plan {
    pub stack: Stack,
    pub graph: Graph,
    pub roles: Vec<Role>,
    /// The variables, and no outputs.
    pub scope: Scope,
    pub namespace: Option<String>,
    pub contents: Contents,
    pub listed_images: Vec<ImageRef>,
    /// The file's layers for every step.
    pub shared_patches: Vec<Patch>,
    /// The patch files that several steps name.
    shared_files: BTreeSet<String>,
    /// Which `images` rules of the layers that steps share have matched.
    pub image_tally: ImageTally,
}

impl Plan {
    pub async fn of(mut stack: Stack, observer: &Observer) -> Result<Arc<Self>> {
        let graph = stack.check_structure()?;
        let roles = stack.roles(&graph)?;
        let scope = stack.scope()?;
        let top = stack.top_fields(&scope)?;

        let (mut loads, mut images) = (Loads::default(), Vec::from(top.items("images")));
        loads.add(&top, &stack)?;
        for (step, role) in stack.steps.iter().zip(&roles).filter(|(_, role)| **role != Role::Untouched) {
            let Some(node) = step.declaration() else { continue };
            if Fields::when(node, &scope)? == Some(false) {
                continue;
            }
            if step.kind == StepKind::Run && *role == Role::Selected {
                stack.check_may_run(step)?;
            }
            let fields = Fields::of_step(node, &scope)?;
            loads.add(&fields, &stack)?;
            images.extend_from_slice(fields.items("images"));
        }
        let contents = loads.run(&stack, observer).await?;

        for (step, role) in stack.steps.iter_mut().zip(&roles) {
            let is_used = step.is_enabled && *role != Role::Untouched;
            if let (Body::Given(Work::Install(install)), true) = (&mut step.body, is_used) {
                install.load(observer).await.map_err(|error| step.blame(error))?;
            }
        }
        let shared_patches = Builder { fields: &top, contents: &contents, home: &stack.home }.patches()?;
        let image = |it: &Node| ImageRef::parse(it.expect_text("an image")?).map_err(|error| error.at(it.at.clone()));
        let listed_images = images.iter().map(image).collect::<Result<_>>()?;
        for (namespace, at) in top.texts("namespace") {
            check_namespace(namespace).map_err(|error| error.at(at.clone()))?;
        }
        let namespace = stack.namespace.clone().or(top.text("namespace").map(String::from));
        let namespace = namespace.or(stack.options.default_namespace.clone());
        let (shared_files, image_tally) = (stack.patch_files_of_several_steps(), ImageTally::default());
        let mut plan = Self {
            stack,
            graph,
            roles,
            scope,
            namespace,
            contents,
            listed_images,
            shared_patches,
            shared_files,
            image_tally,
        };
        for (step, role) in plan.stack.steps.iter().zip(&plan.roles) {
            if *role != Role::Untouched {
                plan.check(step, observer).await.map_err(|error| step.blame(error))?;
            }
        }
        plan.check_image_rules().await?;
        plan.warn_of_idle_layers(observer).await;
        Ok(Arc::new(plan))
    }

    /// Makes the step's work as far as it is known, to find what is wrong with it.
    async fn check(&self, step: &Step, observer: &Observer) -> Result<()> {
        if matches!(step.body, Body::FromOutputs(_)) || self.is_enabled(step, &self.scope)? == Some(false) {
            return Ok(());
        }
        match self.work(step, &self.scope)? {
            (Work::Install(install), is_whole) => install.check(is_whole, observer).await,
            (Work::Run(run), _) => run.namespace.as_deref().map_or(Ok(()), check_namespace),
        }
    }

    /// `None` if that hangs on outputs that `scope` lacks.
    pub fn is_enabled(&self, step: &Step, scope: &Scope) -> Result<Option<bool>> {
        step.declaration().map_or(Ok(Some(step.is_enabled)), |node| Fields::when(node, scope))
    }

    pub fn context(&self, step: &Step) -> Result<Option<String>> {
        match step.declaration().and_then(|node| node.field("context")) {
            Some(node) => Ok(self.scope.fill(node)?.text().map(String::from)),
            None => Ok(step.context.clone()),
        }
    }

    /// The step's work, and whether `scope` had every output for it.
    pub fn work(&self, step: &Step, scope: &Scope) -> Result<(Work, bool)> {
        let (mut work, waits, is_whole) = match &step.body {
            Body::Given(work) => (work.clone(), step.waits, true),
            Body::FromOutputs(make) => {
                (make(&Outputs(scope.outputs.clone())).map_err(from_closure)?.into(), step.waits, true)
            }
            Body::Declared(node) => {
                let fields = Fields::of_step(node, scope)?;
                let builder = Builder { fields: &fields, contents: &self.contents, home: &self.stack.home };
                (builder.work(step)?, fields.flag("wait").unwrap_or(true), !fields.is_partial)
            }
        };
        if let (Work::Run(run), Some(unless)) = (&mut work, &step.unless) {
            run.unless = Some(Action::Closure(unless.clone()));
        }
        work.adopt(&Defaults {
            name: &step.name,
            namespace: self.namespace.as_deref(),
            waits,
            creates_namespace: step.declaration().is_none(),
            first_patches: &self.shared_patches,
            last_patches: &self.stack.patches,
            shared_files: &self.shared_files,
            image_tally: &self.image_tally,
            options: &self.stack.options,
        });
        Ok((work, is_whole))
    }

    /// The names of the steps that the one at `place` needs.
    pub fn needs(&self, place: usize) -> Vec<String> {
        self.graph.0[place].iter().map(|&need| self.stack.steps[need].name.clone()).collect()
    }
}

impl Stack {
    /// The variables, and no outputs.
    pub(super) fn scope(&self) -> Result<Scope> {
        Ok(Scope { vars: self.vars.resolve()?, tolerates_unset: self.options.tolerates_unset, ..Scope::default() })
    }

    pub(super) fn top_fields(&self, scope: &Scope) -> Result<Fields> {
        self.file.as_ref().map_or_else(|| Ok(Fields::default()), |root| Fields::of_stack(root, scope))
    }

    fn check_structure(&self) -> Result<Graph> {
        check_name("stack", &self.name)?;
        self.namespace.as_deref().map_or(Ok(()), check_namespace)?;
        #[cfg(feature = "bundle")]
        self.options.registry.as_deref().map(crate::bundle::registry_root).transpose()?;
        if self.options.prune && !self.options.only.is_empty() {
            return Err(Error::input("a run of only some steps cannot prune"));
        }
        if self.steps.is_empty() && self.own_cluster().is_none() {
            return Err(Error::input("the stack has no steps").with_hint("to remove them all, remove the stack"));
        }
        for step in &self.steps {
            check_name("step", &step.name)?;
            if step.unless.is_some() && step.kind != StepKind::Run {
                return Err(Error::input(format!("the step `{}` runs nothing, so takes no `unless`", step.name)));
            }
        }
        Graph::of(&self.steps)
    }

    fn check_may_run(&self, step: &Step) -> Result<()> {
        if self.home.is_local() || self.options.allow_run || self.options.dry_run {
            return Ok(());
        }
        let message =
            format!("the step `{}` runs a command on this machine, and the stack is not a local file", step.name);
        Err(step.place(Error::input(message)).with_hint("read the stack, and if you trust it pass --allow-run"))
    }

    fn roles(&self, graph: &Graph) -> Result<Vec<Role>> {
        let (only, names) = (&self.options.only, self.steps.iter().map(|step| step.name.as_str()));
        if let Some(unknown) = only.iter().find(|only| names.clone().all(|name| name != *only)) {
            return Err(Error::input(format!("the stack has no step `{unknown}`")).with_hint(suggest(unknown, names)));
        }
        let (mut roles, mut consulted) = (vec![Role::Untouched; self.steps.len()], BTreeSet::new());
        for place in graph.order().into_iter().rev() {
            let step = &self.steps[place];
            roles[place] = match () {
                () if only.is_empty() || only.contains(&step.name) => Role::Selected,
                () if consulted.contains(&step.name) && step.kind != StepKind::Run => Role::Consulted,
                () => continue,
            };
            consulted.extend(step.needs.iter().filter(|need| need.reads_outputs).map(|need| &need.step));
        }
        Ok(roles)
    }
}
