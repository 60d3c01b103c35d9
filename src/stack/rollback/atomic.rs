//! Rolls back an atomic run in which a step has failed.

use futures::FutureExt;

use super::RollbackOptions;
use super::route::Route;
use super::run::RollbackRun;
use crate::error::{Error, Result};
use crate::spec::Options;
use crate::stack::ensure::StackRun;
use crate::stack::{StackError, StackReport};

/// Makes sure that a step of an atomic run leaves a revision to go back to.
pub(in crate::stack) fn keep_way_back(options: &mut Options) -> Result<()> {
    options.history_max = options.history_max.map(|max| if max == 1 { 2 } else { max });
    if options.reinstall {
        return Err(Error::input(
            "an atomic run cannot reinstall a release, because that deletes the revisions that a rollback needs",
        ));
    }
    Ok(())
}

impl StackRun {
    /// Records the failure, and rolls back under the same lock. The first failed step's error says what came of that.
    pub(in crate::stack) async fn undo(&self, mut report: StackReport) -> Result<StackReport, StackError> {
        let recorded = self.recorder.finish(true).await;
        let outcome = self.roll_back().boxed().await;
        let detail = match outcome.as_ref().map(|rollback| rollback.rollback_to) {
            Ok(Some(run @ 1..)) => format!("the stack was rolled back to run {run}"),
            Ok(_) => "the stack was rolled back to before its first run".to_owned(),
            Err(failure) => format!("rolling the stack back failed too: {failure}"),
        };
        if let Some(step) = report.steps.iter_mut().find(|step| step.error.is_some()) {
            step.error = step.error.take().map(|error| error.with_detail(detail));
        }
        let rollback = outcome.unwrap_or_else(|failure| failure.report().clone());
        report.rollback = rollback.rollback_to.is_some().then(|| Box::new(rollback));
        report.into_result(recorded.err())
    }

    async fn roll_back(&self) -> Result<StackReport, StackError> {
        let (store, stored) = (self.recorder.store(), self.recorder.status());
        let route = Route::undoing(&store.runs, &stored.steps, &self.loaded.selected_names())?;
        let (clusters, observer, options) = (self.clusters.clone(), self.observer.clone(), &RollbackOptions::default());
        RollbackRun::new(route, store, stored, clusters, observer, options).atomic().carry_out().await
    }
}
