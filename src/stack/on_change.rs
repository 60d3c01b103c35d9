//! `onChange`: commands that run only after one of the steps that they watch has changed.
//!
//! For each such command, the status lists the steps that have not changed since the command last succeeded. A step is
//! removed from those lists before its first write. So the next run knows which commands are still due, however this
//! one ends.

use std::collections::BTreeSet;

use super::ensure::{StackRun, lock};
use super::render::NOT_RUN;
use super::{Step, StepReport};
use crate::deployer::Deployer;
use crate::error::Result;
use crate::event::StepState;

const NOT_DUE: &str = "no step that it watches has changed";

impl Step {
    /// The steps that its `onChange` names. `None` if it has none, and so is due on every run.
    pub(super) fn watched(&self) -> Option<BTreeSet<String>> {
        let watched = BTreeSet::from_iter(self.needs.iter().filter(|it| it.is_watched).map(|it| it.step.clone()));
        let has_key = self.declaration().is_some_and(|node| node.field("onChange").is_some());
        (has_key || !watched.is_empty()).then_some(watched)
    }
}

impl StackRun {
    /// The report of a command that is not due. `None` if it is due, and for any other step.
    pub(super) fn unless_due(&self, step: &Step) -> Result<Option<StepReport>> {
        let is_current = |watched: &BTreeSet<String>| {
            self.recorder.up_to_date_with(&step.name).is_some_and(|unchanged| watched.is_subset(&unchanged))
        };
        let Some(watched) = step.watched().filter(is_current) else { return Ok(None) };
        if lock(&self.may_change).is_disjoint(&watched) {
            return Ok(Some(StepReport::new(&step.name, step.kind, StepState::Succeeded, NOT_DUE)));
        }
        // A saved plan has to allow for the command, but a check does not count it as a change.
        self.loaded.check_command(step)?;
        Ok(Some(StepReport::new(&step.name, step.kind, StepState::Deferred, NOT_RUN)))
    }

    /// Gives `work` a deployer that writes only once the status says that the commands which watch `step` are due.
    pub(super) async fn marking_watchers<F: Future<Output = Result<StepReport>>>(
        &self,
        step: &Step,
        deployer: &Deployer,
        work: impl FnOnce(Deployer) -> F,
    ) -> Result<StepReport> {
        let watchers = self.recorder.watchers_of(&step.name);
        if watchers.is_empty() {
            return work(deployer.clone()).await;
        }
        let (gate, fence) = deployer.cluster().gate();
        let (running, ended) = tokio::sync::oneshot::channel::<()>();
        let work = async {
            let _running = running;
            work(deployer.behind(fence, deployer.unfinished().clone())).await
        };
        let mark = async {
            tokio::select! { _ = ended => return Ok(()), () = gate.demanded() => {} }
            self.recorder.outdate_watchers_of(&step.name);
            self.recorder.flush().await.map(|()| gate.open())
        };
        // If the status cannot be written, the gate stays shut and fails the work. The first error says why.
        let (outcome, marked) = futures::join!(work, mark);
        let report = marked.and(outcome)?;
        // Not every write is a change. Taking a lock is none, and nor is taking back the ownership of a field.
        if !report.changed {
            self.recorder.restore_watchers(&watchers, &step.name);
        }
        Ok(report)
    }

    /// Notes what the end of `step` means for the commands that watch it, and for its own command.
    pub(super) fn note_for_watchers(&self, step: &Step, report: &StepReport) {
        // Somebody may have made the very change by hand that this run would have made.
        let revision = report.report().and_then(|report| report.release.as_ref()).map(|release| release.revision);
        if report.changed || revision.is_some_and(|revision| Some(revision) != self.recorder.revision_of(&step.name)) {
            self.recorder.outdate_watchers_of(&step.name);
        }
        match report.state {
            StepState::Deferred => drop(lock(&self.may_change).insert(step.name.clone())),
            StepState::Succeeded => self.recorder.set_up_to_date_with(&step.name, step.watched()),
            _ => {}
        }
    }
}
