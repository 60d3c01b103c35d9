//! The hooks around a helmfile's release. As in `helmfile apply`, they run only if the release changes.

use deployer_helmfile::{Event, Hook, Presence};
use futures::FutureExt;

use crate::deployer::Deployer;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::{fits_text, not_as_planned};
use crate::report::ReleaseAction;
use crate::saved_plan::SavedPlan;
use crate::stack::command::{Action, Command, Task};
use crate::stack::ensure::StackRun;
use crate::stack::step::{Outputs, RunContext};
use crate::stack::work::Install;
use crate::stack::{Step, StepReport};

/// The events before a release is installed or removed, in their order.
pub(super) fn before(presence: Presence) -> &'static [Event] {
    match presence {
        Presence::Installed => &[Event::PreApply, Event::PreSync],
        Presence::Removed => &[Event::PreApply, Event::PreSync, Event::PreUninstall],
        Presence::Ignored => &[],
    }
}

pub(super) fn after(presence: Presence) -> &'static [Event] {
    match presence {
        Presence::Installed => &[Event::PostSync],
        Presence::Removed => &[Event::PostUninstall, Event::PostSync],
        Presence::Ignored => &[],
    }
}

pub(super) fn blame(hook: &Hook, error: Error) -> Error {
    error.context(format_args!("the {} hook", hook.event.name())).at(hook.at.clone())
}

pub(super) fn show_output(hook: &Hook, output: &str, observer: &Observer) {
    if hook.shows_output && !output.trim().is_empty() {
        observer.send(crate::event::Event::output(format!("{} hook", hook.event.name()), output.trim_end()));
    }
}

/// Whether the release has changed for the purpose of its hooks. Taking a release over from Helm makes a revision, but
/// does not count.
fn has_changed(report: &StepReport) -> bool {
    report.report().is_some_and(|report| {
        let is_new_or_gone = |action| matches!(action, ReleaseAction::Installed | ReleaseAction::Removed);
        report.release.as_ref().is_some_and(|release| is_new_or_gone(release.action))
            || report.objects.iter().any(|change| change.action.is_change())
    })
}

impl StackRun {
    fn hooks_of(&self, step: &Step, events: fn(Presence) -> &'static [Event]) -> Vec<&Hook> {
        let Some(extras) = self.loaded.stack.extras(step) else { return Vec::new() };
        let of_event = |event: &'static Event| extras.hooks.iter().filter(move |hook| hook.event == *event);
        events(extras.presence).iter().flat_map(of_event).collect()
    }

    /// What a plan says of the step's hooks. Their arguments are left out, as they may be secret.
    pub(super) fn describe_hooks(&self, step: &Step) -> Option<String> {
        let describe = |hook: &Hook| {
            let program = hook.command.as_ref().map_or("", |command| &command.program);
            format!("{program} ({})", hook.event.name())
        };
        let hooks = [self.hooks_of(step, before), self.hooks_of(step, after)].concat();
        (!hooks.is_empty()).then(|| Vec::from_iter(hooks.into_iter().map(describe)).join(", "))
    }

    /// Has `plan` name the hooks that its changes would set off. `reports` are those of the preview.
    pub(in crate::stack) fn add_hooks_to(&self, plan: &mut SavedPlan, reports: &[StepReport]) {
        for step in &self.loaded.stack.steps {
            let Some(hooks) = self.describe_hooks(step) else { continue };
            let may_change = |report: &StepReport| report.report().is_none() || has_changed(report);
            if self.recorder.was_cut_short(&step.name)
                || reports.iter().any(|report| report.name == step.name && may_change(report))
            {
                let planned = plan.steps.iter_mut().find(|planned| planned.name.as_ref() == Some(&step.name));
                planned.into_iter().for_each(|planned| planned.command = Some(hooks.clone()));
            }
        }
    }

    fn check_hooks_are_planned(&self, step: &Step) -> Result<()> {
        let Some((plan, hooks)) = self.loaded.stack.options.follows.as_ref().zip(self.describe_hooks(step)) else {
            return Ok(());
        };
        let planned = plan.steps.iter().filter(|planned| planned.name.as_ref() == Some(&step.name));
        match planned.filter_map(|planned| planned.command.as_ref()).any(|planned| fits_text(planned, &hooks)) {
            true => Ok(()),
            false => Err(not_as_planned(vec![format!("the plan does not include the hooks {hooks}")])),
        }
    }

    /// Installs what `step` has. If that is a helmfile's release and changes, its hooks run around it.
    pub(in crate::stack) async fn install_with_hooks(
        &self,
        step: &Step,
        install: Install,
        deployer: &Deployer,
    ) -> Result<StepReport> {
        let mut is_due = false;
        if self.describe_hooks(step).is_none() {
            return self.install(step, install, deployer).boxed().await;
        } else if self.recorder.was_cut_short(&step.name) {
            // Its hooks may still be owed.
            is_due = true;
        } else if !self.loaded.stack.options.dry_run && !self.hooks_of(step, before).is_empty() {
            let mut preview = install.clone().only_reading();
            preview.options.other_steps = None;
            let quiet = deployer.with_observer(Observer::default().hiding(self.masker.clone()));
            // A hook may well bring what the preview has missed.
            is_due = self.install(step, preview, &quiet).boxed().await.as_ref().map_or(true, has_changed);
        }
        let (namespace, timeout) = (install.options.namespace.clone(), install.options.timeout);
        let hooked = Hooked { run: self, step, deployer, namespace, timeout };
        hooked.around(is_due, self.install(step, install, deployer).boxed()).boxed().await
    }
}

/// A step with hooks, and where they run.
pub(super) struct Hooked<'a> {
    pub run: &'a StackRun,
    pub step: &'a Step,
    pub deployer: &'a Deployer,
    pub namespace: Option<String>,
    pub timeout: Option<std::time::Duration>,
}

impl Hooked<'_> {
    /// Runs `work` between the hooks. The hooks before it run if it `is_due` to change something. The hooks after it
    /// also run if it turns out to change something.
    pub async fn around(&self, is_due: bool, work: impl Future<Output = Result<StepReport>>) -> Result<StepReport> {
        let (run, step) = (self.run, self.step);
        if run.loaded.stack.options.dry_run {
            let report = work.await?;
            return if is_due || has_changed(&report) {
                run.check_hooks_are_planned(step).map(|()| report)
            } else {
                Ok(report)
            };
        }
        let outcome = async {
            for hook in run.hooks_of(step, before).into_iter().filter(|_| is_due) {
                self.run_hook(hook, false).await?;
            }
            work.await
        };
        let mut outcome = outcome.await;
        if is_due || outcome.as_ref().map_or(true, has_changed) {
            for hook in run.hooks_of(step, after) {
                match &mut outcome {
                    Ok(report) => {
                        report.changed = true;
                        outcome = self.run_hook(hook, false).await.and(outcome);
                    }
                    // Only `postsync` runs after a failure, and the first error stays the one to tell.
                    Err(_) if hook.event == Event::PostSync => {
                        self.run_hook(hook, true).await.unwrap_or_else(|error| run.observer.warn(error.to_string()));
                    }
                    Err(_) => {}
                }
            }
        }
        outcome
    }

    /// A hook is run as the command of a `run` step is.
    async fn run_hook(&self, hook: &Hook, has_failed: bool) -> Result<()> {
        self.run.check_hooks_are_planned(self.step)?;
        let given = if has_failed { &hook.command_after_failure } else { &hook.command }.clone()?;
        let folder = self.run.loaded.stack.base.folder().join(given.folder);
        let command = Command { program: given.program, arguments: given.arguments, env: Default::default(), folder };
        let task = Task {
            action: Action::Command(command),
            unless: None,
            namespace: self.namespace.clone(),
            timeout: self.timeout,
        };
        let context = RunContext { deployer: self.deployer.clone(), outputs: Outputs::default() };
        let report = self.run.run(self.step, &task, context).boxed().await.map_err(|error| blame(hook, error))?;
        show_output(hook, &report.output.unwrap_or_default(), self.deployer.cluster().observer());
        Ok(())
    }
}
