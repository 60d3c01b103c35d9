//! Combines the previews of all steps into one saved plan, and checks a whole stack against a plan.

use std::collections::{HashMap, HashSet};

use super::ensure::StackRun;
use super::loaded::LoadedStack;
use super::{StackError, StackReport, Step, StepKind, StepReport};
use crate::deployer::Deployer;
use crate::error::Result;
use crate::event::{Observer, StepState};
use crate::mask::Masker;
use crate::plan::{fits_text, not_as_planned, other_cluster};
use crate::report::{Action, ReleaseAction};
use crate::saved_plan::{PlannedObject, PlannedStep, SavedPlan};
use crate::spec::one_or_many;

impl Deployer {
    /// Previews a stack that follows a plan, so that a difference in its last step is found before the first step
    /// writes. Each step checks its own part of the plan in that preview, and again when it runs.
    pub(super) async fn preview_against_plan(&self, loaded: &LoadedStack) -> Result<(), StackError> {
        let options = &loaded.stack.options;
        let Some(saved) = &options.follows else { return Ok(()) };
        let cluster = self.cluster().with_deadline_in(options.timeout).identity().await?;
        let name = loaded.qualified_name(self);
        if !saved.cluster.is_same(&cluster) {
            return Err(other_cluster(&saved.cluster, &cluster).into());
        } else if saved.stack.as_ref() != Some(&name) {
            let planned = saved.stack.as_ref().map_or("no stack".into(), |stack| format!("the stack {stack}"));
            return Err(not_as_planned(vec![format!("the plan is for {planned}, and this is {name}")]).into());
        } else if saved.environment.as_deref() != loaded.stack.environment_name() {
            let [planned, ours] = [saved.environment.as_deref(), loaded.stack.environment_name()]
                .map(|name| name.map_or("no environment".into(), |name| format!("the environment `{name}`")));
            return Err(not_as_planned(vec![format!("the plan is for {planned}, and this run is for {ours}")]).into());
        } else if options.dry_run {
            return Ok(());
        }
        let quiet = self.with_observer(Observer::default());
        Box::pin(quiet.ensure_stack(loaded.stack.clone().dry_run())).await.map(drop)
    }
}

impl LoadedStack {
    fn qualified_name(&self, deployer: &Deployer) -> String {
        format!("{}/{}", self.namespace.as_deref().unwrap_or(deployer.default_namespace()), self.stack.name)
    }

    /// Fails if the stack follows a plan that does not have the command of `step`.
    pub(super) fn check_command(&self, step: &Step) -> Result<()> {
        let Some(saved) = self.stack.options.follows.as_ref().filter(|_| step.kind == StepKind::Run) else {
            return Ok(());
        };
        let of_step = saved.steps.iter().filter(|planned| planned.name.as_ref() == Some(&step.name));
        if of_step.filter_map(|planned| planned.command.as_ref()).any(|planned| fits_text(planned, &command_of(step))) {
            return Ok(());
        }
        Err(not_as_planned(vec!["the plan does not include this command".into()]))
    }
}

impl StackRun {
    /// Ends a preview in which no step has failed. `masker` knows the secrets of all steps.
    pub(super) async fn review(&self, report: &mut StackReport, masker: &Masker) -> Result<()> {
        let stack = &self.loaded.stack;
        if !stack.options.dry_run || report.steps.iter().any(|step| step.error.is_some()) {
            return Ok(());
        }
        let planned = stack.options.follows.iter().flat_map(|saved| &saved.steps);
        let left_out = Vec::from_iter(
            planned.filter_map(|step| left_out(step, report, stack.options.prune || stack.uninstalls(step))),
        );
        if !left_out.is_empty() {
            return Err(not_as_planned(left_out));
        } else if !stack.options.diff {
            return Ok(());
        }

        let deployer = self.clusters.get(None)?;
        let cluster = deployer.cluster().with_deadline_in(stack.options.timeout);
        let is_binding = stack.options.make_plan || stack.options.follows.is_some();
        let mut saved = SavedPlan::new(if is_binding { cluster.identity().await? } else { cluster.address() });
        saved.stack = Some(self.loaded.qualified_name(deployer));
        saved.environment = stack.environment_name().map(Into::into);
        let places: HashMap<_, _> = stack.steps.iter().map(|step| step.name.as_str()).zip(0..).collect();
        let position = |name: &str| places.get(name).copied();
        let mut steps = Vec::from_iter(&report.steps);
        steps.sort_by_key(|step| position(&step.name).unwrap_or(usize::MAX));
        saved
            .steps
            .extend(steps.into_iter().filter_map(|it| planned_step(it, position(&it.name).map(|n| &stack.steps[n]))));
        self.add_hooks_to(&mut saved, &report.steps);
        saved.mask(masker);
        report.plan = Some(saved);
        Ok(())
    }
}

pub(super) fn planned_step(report: &StepReport, step: Option<&Step>) -> Option<PlannedStep> {
    let is_deferred = report.state == StepState::Deferred;
    let previewed = report.report().and_then(|report| report.plan.as_ref()?.steps.first()).cloned();
    let mut planned = previewed.or_else(|| is_deferred.then(PlannedStep::default))?;
    planned.name = Some(report.name.clone());
    // Deletions that an earlier run has put off are found only at the end of the preview.
    let known: HashSet<_> = planned.objects.iter().map(|it| (it.change.object.clone(), it.change.action)).collect();
    let deleted = report.report().into_iter().flat_map(|it| &it.objects).filter(|it| it.action == Action::Deleted);
    let late = deleted.filter(|change| !known.contains(&(change.object.clone(), change.action)));
    planned.objects.extend(late.map(|change| {
        let mut object = PlannedObject::new(change.clone());
        object.change.diff = None;
        object
    }));
    match step.filter(|step| is_deferred && step.kind == StepKind::Run) {
        Some(step) => planned.command = Some(command_of(step)),
        None => planned.deferred = is_deferred.then(|| report.message.clone()),
    }
    Some(planned)
}

/// Says so if the plan changes something in a step that the run would not get to.
fn left_out(planned: &PlannedStep, report: &StackReport, prunes: bool) -> Option<String> {
    let name = planned.name.as_deref()?;
    let actions = || planned.objects.iter().map(|object| object.change.action);
    if planned.release.as_ref().is_some_and(|release| release.action == ReleaseAction::Removed) {
        let stays = !prunes && actions().any(|action| action == Action::Deleted);
        return stays.then(|| format!("the plan removes the step `{name}`, but the run does not prune"));
    }
    let runs =
        |step: &StepReport| step.name == name && matches!(step.state, StepState::Succeeded | StepState::Deferred);
    let is_due = planned.command.is_some() || actions().any(Action::is_change);
    (is_due && !report.steps.iter().any(runs)).then(|| format!("the step `{name}` is in the plan, but would not run"))
}

/// The command as the file has it. Its expressions are not filled in, as their values may be secret.
fn command_of(step: &Step) -> String {
    let Some(node) = step.declaration() else { return "a function of the program".into() };
    let words = |key: &str| {
        let words = one_or_many(node.get(key)?).iter().map(|word| match word.text().unwrap_or_default() {
            text if text.contains(char::is_whitespace) => format!("{text:?}"),
            text => text.to_owned(),
        });
        Some(Vec::from_iter(words).join(" "))
    };
    words("run").unwrap_or_default() + &words("unless").map(|check| format!(", unless {check}")).unwrap_or_default()
}
