//! Makes a saved plan of what a build would do, and checks that a build does only what a plan shows.

use super::{ClusterBuild, ClusterReport};
use crate::error::Result;
use crate::event::Observer;
use crate::plan::not_as_planned;
use crate::report::HostChange;
use crate::saved_plan::{ClusterIdentity, PlannedStep, SavedPlan};
use crate::stack::StackOptions;

impl ClusterBuild {
    /// For a build that follows a plan: previews all of it, so that any difference stops the run before its first change.
    pub(super) async fn preview_against_plan(&self) -> Result<()> {
        if self.stack.options.follows.is_none() || self.stack.options.dry_run {
            return Ok(());
        }
        let mut preview = Self { stack: self.stack.clone().dry_run(), ..self.clone() };
        preview.stack.observer = Observer::default();
        Box::pin(preview.ensure()).await.map(drop)
    }
}

/// Whether the plan was made before there was a cluster to plan the steps against.
pub(super) fn lacks_steps(plan: &SavedPlan) -> bool {
    plan.stack.is_none()
}

/// Ends a preview: checks it against the plan that it follows, and gives it a plan of its own if one is wanted.
pub(super) fn conclude(mut report: ClusterReport, options: &StackOptions) -> Result<ClusterReport> {
    if let Some(saved) = options.follows.as_ref().filter(|_| options.dry_run) {
        let unplanned = report.changes.iter().filter(|change| !saved.hosts.contains(change));
        let mut differences = Vec::from_iter(
            unplanned.map(|HostChange { host, action, .. }| format!("{host}: the plan does not include `{action}`")),
        );
        if saved.bundle.as_ref() != Some(&report.bundle_digest) {
            differences.insert(0, format!("the plan is not for the bundle {}", report.bundle_digest));
        }
        if !differences.is_empty() {
            return Err(not_as_planned(differences));
        }
    }
    if options.make_plan {
        let mut plan = report.steps.as_ref().and_then(|steps| steps.plan.clone()).unwrap_or_else(|| {
            let (mut plan, mut steps) = (SavedPlan::new(ClusterIdentity::default()), PlannedStep::default());
            steps.deferred = Some("the steps, as there is no cluster yet".into());
            plan.steps.push(steps);
            plan
        });
        (plan.bundle, plan.hosts) = (Some(report.bundle_digest.clone()), report.changes.clone());
        report.plan = Some(plan);
    }
    Ok(report)
}
