//! Checks a stack before its first write, and loads all that it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;

use super::command::Action;
use super::expression::Scope;
use super::file::{self, Builder};
use super::graph::Graph;
use super::input::Inputs;
use super::load::Loads;
use super::rollback::keep_way_back;
use super::select::Selection;
use super::step::{Body, Outputs, check_name, from_closure};
use super::work::{Install, Work};
use super::{Stack, Step, StepKind};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::patch::{ImageRef, ImageRule, ImageTally, Patch};
use crate::release::check_namespace;
use crate::spec::StepSpec;

/// What a run does with a step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Selected,
    /// It is not selected, but its outputs are wanted.
    OutputsOnly,
    Untouched,
}

/// A stack that has passed every check that needs no cluster.
pub(super) struct LoadedStack {
    pub stack: Stack,
    pub graph: Graph,
    pub roles: Vec<Role>,
    pub selection: Selection,
    /// The variables, and no outputs.
    pub scope: Scope,
    pub namespace: Option<String>,
    pub inputs: Inputs,
    pub listed_images: Vec<ImageRef>,
    /// The file's layers for every step.
    pub shared_patches: Vec<Patch>,
    /// The patch files that several steps name.
    shared_files: BTreeSet<String>,
    /// Which `images` rules of the layers that steps share have matched.
    pub image_tally: ImageTally,
}

impl LoadedStack {
    pub async fn of(stack: Stack, observer: &Observer) -> Result<Arc<Self>> {
        let stack = stack.resolve().boxed().await?;
        let (observer, masker) = (stack.masking(observer), stack.masker().clone());
        Self::of_resolved(stack, &observer).boxed().await.map_err(|error| masker.mask_error(error))
    }

    async fn of_resolved(mut stack: Stack, observer: &Observer) -> Result<Arc<Self>> {
        // A bundle is made before the site has what an installation needs.
        for problem in stack.helmfile_problems() {
            match stack.options.tolerates_unset {
                true => observer.warn(problem.to_string()),
                false => return Err(problem.clone()),
            }
        }
        let graph = stack.check_structure()?;
        let scope = stack.scope()?;
        let namespace = stack.own_namespace(&scope)?;
        let (selection, roles) = Selection::of(&stack, &graph, &scope, namespace.as_deref())?;
        let top = stack.file.as_ref().map(|root| file::stack_spec(root, &scope)).transpose()?.unwrap_or_default();
        let shared = StepSpec { patches: top.patches, ..StepSpec::default() };

        let (mut loads, mut images) = (Loads::default(), top.images);
        loads.add(&shared, &stack)?;
        for (step, role) in stack.steps.iter().zip(&roles).filter(|(_, role)| **role != Role::Untouched) {
            let Some(node) = step.declaration() else { continue };
            if file::is_enabled(node, &scope)? == Some(false) {
                continue;
            }
            if step.kind == StepKind::Run && *role == Role::Selected {
                stack.check_may_run(step)?;
            }
            let spec = file::step_spec(node, &scope)?;
            loads.add(&spec, &stack)?;
            images.extend(spec.images);
        }
        let inputs = loads.run(&stack, observer).await?;

        for (step, role) in stack.steps.iter_mut().zip(&roles) {
            let is_used = step.is_enabled && *role != Role::Untouched;
            if let (Body::Given(Work::Install(install)), true) = (&mut step.body, is_used) {
                install.load(observer).await.map_err(|error| step.blame(error))?;
            }
        }
        let locked_files = stack.decryptor.locked_files();
        for file in &locked_files {
            observer.warn(format!(
                "there is no key for {file}, so placeholders stand in for its values; \
                 if those choose steps, charts or images, some may be missed"
            ));
        }
        let shared_patches = match (Builder { spec: &shared, inputs: &inputs, stack: &stack }).patches() {
            Err(_) if stack.names_locked_file(&shared) => Vec::new(),
            layers => layers?,
        };
        let listed_images = images.iter().map(|it| it.parse_with(ImageRef::parse)).collect::<Result<_>>()?;
        let (shared_files, image_tally) = (stack.patch_files_of_several_steps(), ImageTally::default());
        let mut loaded = Self {
            stack,
            graph,
            roles,
            selection,
            scope,
            namespace,
            inputs,
            listed_images,
            shared_patches,
            shared_files,
            image_tally,
        };
        for (step, role) in loaded.stack.steps.iter().zip(&loaded.roles) {
            if *role != Role::Untouched && !loaded.lacks_key_for(step) {
                loaded.check(step, observer).await.map_err(|error| step.blame(error))?;
            }
        }
        if locked_files.is_empty() {
            loaded.check_image_rules().await?;
            loaded.warn_of_idle_layers(observer).await;
        }
        Ok(Arc::new(loaded))
    }

    /// Makes the step's work as far as it is known, to find what is wrong with it.
    async fn check(&self, step: &Step, observer: &Observer) -> Result<()> {
        if matches!(step.body, Body::FromOutputs(_)) || self.is_enabled(step, &self.scope)? == Some(false) {
            return Ok(());
        }
        match self.work(step, &self.scope)? {
            (Work::Install(install), is_whole) => install.check_ahead(is_whole, observer).await,
            (Work::Task(run), _) => run.namespace.as_deref().map_or(Ok(()), check_namespace),
        }
    }

    /// Whether the step is switched on. Returns `None` if that depends on outputs that `scope` lacks.
    pub fn is_enabled(&self, step: &Step, scope: &Scope) -> Result<Option<bool>> {
        step.declaration().map_or(Ok(Some(step.is_enabled)), |node| file::is_enabled(node, scope))
    }

    pub fn context(&self, step: &Step) -> Result<Option<String>> {
        step.declaration().map_or(Ok(step.context.clone()), |node| file::context(node, &self.scope))
    }

    /// The step's work, and whether `scope` had every output for it.
    pub fn work(&self, step: &Step, scope: &Scope) -> Result<(Work, bool)> {
        self.work_with(step, scope, Vec::new())
    }

    /// As [`work`](Self::work), with the values that the step's `valuesFrom` names.
    pub fn work_with(&self, step: &Step, scope: &Scope, cluster_values: Vec<Value>) -> Result<(Work, bool)> {
        let (mut work, is_whole) = match &step.body {
            Body::Given(work) => (work.clone(), true),
            Body::FromOutputs(make) => (make(&Outputs(scope.outputs.clone())).map_err(from_closure)?.into(), true),
            Body::Declared(node) => {
                let spec = StepSpec { cluster_values, ..file::step_spec(node, scope)? };
                let builder = Builder { spec: &spec, inputs: &self.inputs, stack: &self.stack };
                (builder.work(step)?, !spec.is_partial)
            }
        };
        match &mut work {
            Work::Install(install) => {
                let default = || (!install.options.fields_only).then(|| step.name.clone());
                install.name = self.release_name(step)?.or_else(default).or(install.name.take());
                self.pass_on_options(step, install);
                if self.stack.options.atomic {
                    keep_way_back(&mut install.options)?;
                }
            }
            Work::Task(task) => {
                task.unless = step.unless.clone().map(Action::Closure).or(task.unless.take());
                task.namespace = task.namespace.take().or(self.namespace.clone());
                task.timeout = task.timeout.or(self.stack.options.timeout);
            }
        }
        Ok((work, is_whole))
    }

    /// Gives a step the options and the layers of its stack.
    fn pass_on_options(&self, step: &Step, install: &mut Install) {
        let Install { options, patches, .. } = install;
        // A step from a file got its defaults when it was read.
        let (stack, is_from_rust) = (&self.stack.options, step.declaration().is_none());
        options.namespace = options.namespace.take().filter(|name| !name.is_empty()).or(self.namespace.clone());
        options.timeout = options.timeout.or(stack.timeout);
        options.wait |= is_from_rust && step.waits;
        (options.dry_run, options.diff, options.make_plan) = (stack.dry_run, stack.diff, stack.make_plan);
        options.follows = stack.follows.as_ref().map(|plan| Arc::new(plan.of_step(&step.name)));
        options.delete_data |= stack.delete_data;
        options.resumes = stack.controlled.is_some();
        match is_from_rust {
            true => options.keys.extend(&self.stack.given_keys),
            false => options.keys = self.stack.keys(),
        }
        options.wrapping_chart = self.stack.wrapping_chart(step);
        options.shares_secrets = self.stack.steps.iter().any(|step| step.kind == StepKind::Run);
        let counted = |layer: &Patch| layer.clone().counting_in(&self.image_tally);
        for layer in patches.iter_mut().filter(|layer| layer.file().is_some_and(|it| self.shared_files.contains(it))) {
            *layer = counted(layer);
        }
        // Objects that belong to somebody else get no release, no namespace and none of the stack's layers.
        if !options.fields_only {
            options.adopt |= stack.adopt;
            options.description = options.description.take().or(stack.description.clone());
            options.create_namespace |= is_from_rust;
            patches.splice(..0, self.shared_patches.iter().map(counted).map(Patch::optional));
            patches.extend(self.stack.patches.iter().map(counted).map(Patch::optional));
        }
        patches.extend(stack.registry.iter().map(|registry| Patch::new().image(ImageRule::all().registry(registry))));
    }

    /// The names of the steps that the one at `place` needs.
    pub fn needs(&self, place: usize) -> Vec<String> {
        self.graph.0[place].iter().map(|&need| self.stack.steps[need].name.clone()).collect()
    }
}

impl Stack {
    /// The namespace of the status and of the steps that name none, unless that is left to the kubeconfig.
    pub(super) fn own_namespace(&self, scope: &Scope) -> Result<Option<String>> {
        let of_file = match (&self.resolved()?.environment.spec.namespace, &self.file) {
            (None, Some(root)) => file::stack_keys(root, scope, &["namespace"])?.namespace,
            (of_environment, _) => of_environment.clone(),
        };
        of_file.iter().try_for_each(|namespace| namespace.parse_with(check_namespace))?;
        let named = self.options.namespace.clone().or(of_file.map(|namespace| namespace.value));
        Ok(named.or(self.options.default_namespace.clone()))
    }

    pub(super) fn check_structure(&self) -> Result<Graph> {
        check_name("stack", &self.name)?;
        self.options.namespace.as_deref().map_or(Ok(()), check_namespace)?;
        #[cfg(feature = "bundle")]
        self.options.registry.as_deref().map(crate::bundle::registry_root).transpose()?;
        if self.options.prune && !self.options.only.is_empty() {
            return Err(Error::input("a run of only some steps cannot prune")
                .with_hint("to prune some steps, use `selector`")
                .naming(&["selector"]));
        }
        if self.options.concurrency == Some(0) {
            return Err(Error::input("the concurrency must be 1 or more"));
        }
        if self.steps.is_empty() && self.own_cluster().is_none() {
            return Err(Error::input("the stack has no steps").with_hint("to remove them all, remove the stack"));
        }
        for step in &self.steps {
            check_name("step", &step.name)?;
            step.release.iter().try_for_each(|name| check_name("release", name))?;
            if step.release.is_some() && step.kind == StepKind::Run {
                return Err(Error::input(format!("the step `{}` installs nothing, so it has no release", step.name)));
            }
            if step.watched().is_some() && step.kind != StepKind::Run {
                return Err(Error::input(format!(
                    "the step `{}` runs nothing, so it cannot have `on_change`",
                    step.name
                )));
            }
            if step.unless.is_some() && step.kind != StepKind::Run {
                return Err(Error::input(format!("the step `{}` runs nothing, so it cannot have `unless`", step.name)));
            }
        }
        Graph::of(&self.steps)
    }

    /// Whether this is a preview that may show commands although it may not run them. The controller never runs any, so
    /// a plan with one could only fail once it is approved.
    pub(super) fn previews_commands(&self) -> bool {
        self.options.dry_run && self.options.controlled.is_none()
    }

    fn check_may_run(&self, step: &Step) -> Result<()> {
        if self.context.commands || self.previews_commands() {
            return Ok(());
        }
        let message =
            format!("the step `{}` runs a command on this machine, which the stack is not allowed to do", step.name);
        Err(step
            .place(Error::input(message))
            .with_hint("read the stack, and if you trust it, use `allow_run`")
            .naming(&["allow_run"]))
    }
}
