//! `installed: false`, which removes a release whoever has installed it.

use std::collections::HashMap;
use std::sync::Arc;

use deployer_helmfile::Presence;
use futures::FutureExt;

use super::hooks::Hooked;
use crate::deployer::ReleaseRef;
use crate::error::Result;
use crate::event::{Observer, StepState};
use crate::release::OwningStack;
use crate::saved_plan::PlannedStep;
use crate::spec::Options;
use crate::stack::ensure::StackRun;
use crate::stack::leftovers::newest_revision;
use crate::stack::render::DISABLED;
use crate::stack::status::{StepRelease, StepStatus};
use crate::stack::{Stack, Step, StepReport, file};

impl Stack {
    /// Whether the helmfile asks for the removal of the release that `planned` is about.
    pub(in crate::stack) fn uninstalls(&self, planned: &PlannedStep) -> bool {
        let extras = self.reading().zip(planned.name.as_ref()).and_then(|(reading, name)| reading.releases.get(name));
        extras.is_some_and(|extras| extras.is_selected && extras.presence == Presence::Removed)
    }

    /// Why a step that is switched off is so.
    pub(in crate::stack) fn why_disabled(&self, step: &Step) -> &'static str {
        match self.extras(step).map(|extras| extras.presence) {
            Some(Presence::Removed) => "it has `installed: false`",
            Some(_) => "its `condition` is false, or its helmfile's `selectors` leave it out",
            None => DISABLED,
        }
    }
}

impl StackRun {
    /// For a run whose other steps have ended well. The report of a removal takes the place of its step's.
    pub(in crate::stack) async fn remove_uninstalled_last(&self, reports: &mut [StepReport]) {
        let mut removed = self.remove_uninstalled().await;
        for report in reports {
            if let Some(removal) = removed.remove(&report.name) {
                *report = removal;
                report.mask(&self.masker);
                self.record(report).await;
                self.tell(&report.name, report.state, &report.message);
            }
        }
    }

    fn is_to_remove(&self, step: &Step) -> bool {
        self.loaded.stack.extras(step).is_some_and(|extras| extras.is_selected && extras.presence == Presence::Removed)
    }

    /// Removes each such release after those that need it. Returns the reports of those that were there, by step.
    pub(in crate::stack) async fn remove_uninstalled(&self) -> HashMap<String, StepReport> {
        let steps = &self.loaded.stack.steps;
        if !steps.iter().any(|step| self.is_to_remove(step)) {
            return HashMap::new();
        }
        let remove = |place: usize, earlier: Vec<&(Option<StepReport>, bool)>| {
            let (step, is_blocked) = (&steps[place], earlier.iter().any(|(_, has_failed)| *has_failed));
            async move {
                let outcome = match self.is_to_remove(step) && !is_blocked {
                    true => self.remove_release(step).boxed().await.transpose(),
                    false => None,
                };
                let has_failed = is_blocked || matches!(outcome, Some(Err(_)));
                let failed = |error| StepReport::failed(&step.name, step.kind, step.place(error));
                (outcome.map(|outcome| outcome.unwrap_or_else(failed)), has_failed)
            }
        };
        let outcomes = self.loaded.graph.reversed().run(remove).await;
        outcomes.into_iter().filter_map(|(report, _)| report).map(|report| (report.name.clone(), report)).collect()
    }

    /// `None` if the release is not there.
    async fn remove_release(&self, step: &Step) -> Result<Option<StepReport>> {
        let (loaded, stack) = (&self.loaded, &self.loaded.stack.options);
        let Some(declared) = step.declaration() else { return Ok(None) };
        let (spec, mut clusters) = (file::step_spec(declared, &loaded.scope)?, self.clusters.clone());
        clusters.connect(spec.context.as_deref()).await?;
        let (name, outer) = (step.name.clone(), self.observer.clone());
        let observer = Observer::new(move |event| outer.send(event.in_step(&name))).hiding(self.masker.clone());
        let deployer = &clusters.get(spec.context.as_deref())?.with_observer(observer);

        let namespace = spec.options.namespace.or(loaded.namespace.clone());
        let namespace = namespace.unwrap_or_else(|| deployer.default_namespace().to_owned());
        let release = StepRelease::new(
            &spec.release.map_or(step.name.clone(), |it| it.value),
            &namespace,
            spec.context.as_deref(),
        );
        let entry =
            StepStatus { release: Some(release.clone()), ..StepStatus::pending(&step.name, step.kind, Vec::new()) };
        if newest_revision(deployer, &release).await?.is_none() {
            if self.recorder.known_release(&release).is_some() {
                self.recorder.removal(&entry, StepState::Removed, String::new()).await;
            }
            return Ok(None);
        }

        let owner = OwningStack { removes_unowned: true, ..self.recorder.owning_stack(&release, true).await? };
        let mut options = Options {
            stack: (!stack.adopt).then_some(owner),
            timeout: spec.options.timeout.or(stack.timeout),
            follows: stack.follows.as_ref().map(|plan| Arc::new(plan.of_step(&step.name))),
            delete_data: stack.delete_data,
            dry_run: stack.dry_run,
            diff: stack.diff,
            make_plan: stack.make_plan,
            ..Options::default()
        };
        if stack.atomic {
            // The other steps have run by now, and have taken over the objects that they want.
            self.moves.attach(&mut options, Some(&step.name), &release);
        }
        let hooked = Hooked { run: self, step, deployer, namespace: Some(namespace), timeout: options.timeout };
        // It waits until the objects are gone, since a release that is installed next may have the same ones.
        let removal = ReleaseRef { name: release.name.clone(), options }.namespace(&release.namespace).wait();
        let mut is_due = false;
        if !stack.dry_run && self.describe_hooks(step).is_some() {
            // No hook may run for a release that turns out to be another stack's.
            let mut preview = removal.clone();
            (preview.options.dry_run, preview.options.follows) = (true, None);
            is_due = deployer.with_observer(Observer::default()).remove(preview).boxed().await?.changed();
        }
        let work = async {
            let removed = deployer.remove(removal).await?;
            self.assumptions.note_removal(spec.context.clone(), &removed);
            let mut report = StepReport::done(&step.name, step.kind, StepState::Removed, removed);
            if !report.changed {
                (report.state, report.message) =
                    (StepState::Disabled, "its release belongs to another stack, so it stays".into());
            }
            self.recorder.removal(&entry, StepState::Removed, String::new()).await;
            Ok(report)
        };
        self.tell(&step.name, StepState::Running, "removing");
        hooked.around(is_due, work.boxed()).boxed().await.map(Some)
    }
}
