//! Works out from a stack's history and status which revision each step has to be rolled back to.

use jiff::Timestamp;

use crate::error::{Error, ErrorKind, Result};
use crate::event::StepState;
use crate::release::Goal;
use crate::stack::status::{RecordedRun, RecordedStep, StepOptions, StepRelease, StepStatus};
use crate::yaml::node::suggest;

/// The steps of a rollback.
pub(super) struct Route {
    /// The run to go back to, or 0 for the time before the first.
    pub target: u32,
    /// In the order of the status.
    pub steps: Vec<RouteStep>,
    /// The steps of the runs after the target.
    pub later: Vec<RecordedStep>,
}

pub(super) struct RouteStep {
    /// The step as the status has it when the rollback begins.
    pub entry: StepStatus,
    /// Absent for a step that has no release, or that is left as it is.
    pub goal: Option<Goal>,
    /// Its release as the target run left it. Absent for one that has come since.
    pub then: Option<StepRelease>,
    pub options: StepOptions,
}

impl Route {
    /// The route to the run `number`, or to the default one. The steps named in `skip` stay as they are.
    pub fn to_run(runs: &[RecordedRun], current: &[StepStatus], number: Option<u32>, skip: &[String]) -> Result<Self> {
        let target = choose_target(runs, number)?;
        let then = runs.iter().filter(|run| run.number == target).flat_map(|run| &run.steps);
        let names = then.map(|step| step.name.as_str()).chain(current.iter().map(|step| step.name.as_str()));
        if let Some(unknown) = skip.iter().find(|skipped| names.clone().all(|name| name != *skipped)) {
            return Err(Error::input(format!("the stack has no step `{unknown}`")).with_hint(suggest(unknown, names)));
        }
        Self::new(runs, current, target, skip, |entry, then| {
            let Some(release) = &entry.release else { return Ok(None) };
            match then.and_then(|step| Some((step.release.as_ref()?.revision?, step.seen.as_ref()?))) {
                Some((revision, seen)) => Ok(Some(Goal::Revision(revision, time(seen)?))),
                // If the release is older than its step, the stack has taken it over, and must not remove it.
                None => {
                    let first = runs.iter().rev().take_while(|run| run.step_with(release).is_some()).last();
                    first.map(|run| time(&run.started).map(Goal::AsOf)).transpose()
                }
            }
        })
    }

    /// The route that takes back the newest run, and with it the atomic runs before it that were cut short.
    /// With any names in `only`, the other steps stay as they are.
    pub fn undoing(runs: &[RecordedRun], current: &[StepStatus], only: &[String]) -> Result<Self> {
        let has_failed_step = |run: &RecordedRun| run.steps.iter().any(|step| step.state == StepState::Failed);
        let is_unsettled = |run: &RecordedRun| {
            run.atomic
                && !run.has_succeeded()
                && (run.ended.is_none() || run.rollback_to.is_some() || has_failed_step(run))
        };
        let (settled, undone) = runs.split_at(runs.iter().rposition(|run| !is_unsettled(run)).map_or(0, |it| it + 1));
        let started = undone.first().map(|run| time(&run.started)).transpose()?;
        let is_touched = |step: &&RecordedStep| {
            (step.changed || matches!(step.state, StepState::Failed | StepState::Running))
                && (only.is_empty() || only.contains(&step.name))
        };
        let touched = undone.iter().flat_map(|run| &run.steps).filter(is_touched);
        let touched: Vec<&StepRelease> = touched.flat_map(|step| &step.release).collect();
        // The goal is a time, since somebody may have upgraded or rolled back a release by hand after the last run.
        Self::new(runs, current, settled.last().map_or(0, |run| run.number), &[], |entry, then| {
            let seen = then.and_then(|step| step.seen.as_deref()).map(time).transpose()?;
            let is_touched =
                entry.release.as_ref().is_some_and(|release| touched.iter().any(|it| it.is_same_as(release)));
            // A step that has not run may have lost objects to one that has.
            let may_have_lost = only.is_empty() && seen.is_some() && !entry.is_idle();
            Ok(started.max(seen).filter(|_| is_touched || may_have_lost).map(Goal::AsOf))
        })
    }

    fn new(
        runs: &[RecordedRun],
        current: &[StepStatus],
        target: u32,
        skip: &[String],
        goal: impl Fn(&StepStatus, Option<&RecordedStep>) -> Result<Option<Goal>>,
    ) -> Result<Self> {
        let recorded = runs.iter().find(|run| run.number == target).map_or(&[][..], |run| &run.steps);
        let then: Vec<StepStatus> = recorded.iter().map(as_status).collect();
        // A step may have been renamed since, and is skipped by either name.
        let is_skipped = |step: &StepStatus| {
            let is_alias = |other: &StepStatus| skip.contains(&other.name) && other.shares_release_with(step);
            skip.contains(&step.name) || current.iter().chain(&then).any(is_alias)
        };
        let route_step = |entry: StepStatus, goal, then: Option<&RecordedStep>| {
            let newest = runs.last().zip(entry.release.as_ref()).and_then(|(run, release)| run.step_with(release));
            let now = newest.and_then(|step| step.options).unwrap_or_default();
            let mut options = then.and_then(|step| step.options).unwrap_or(now);
            // A change that took `recreate` on the way here takes it on the way back too.
            options.recreate |= now.recreate;
            options.no_hooks |= now.no_hooks;
            options.timeout_seconds = options.timeout_seconds.max(now.timeout_seconds);
            RouteStep { entry, goal, then: then.and_then(|step| step.release.clone()), options }
        };

        let (mut steps, mut rest) = (Vec::new(), current.to_vec());
        for (mut entry, recorded) in then.iter().cloned().zip(recorded) {
            if is_skipped(&entry) {
                let same = rest.extract_if(.., |step| step.name == entry.name || step.shares_release_with(&entry));
                steps.extend(same.map(|step| route_step(step, None, None)));
                continue;
            }
            let goal = goal(&entry, Some(recorded))?;
            match rest.iter().position(|step| step.shares_release_with(&entry)) {
                Some(place) => entry.release = rest.remove(place).release,
                None if goal.is_none() => entry.release = None,
                None => {}
            }
            if goal.is_some() && !entry.is_idle() {
                entry.state = StepState::Pending;
            }
            steps.push(route_step(entry, goal, Some(recorded)));
        }
        for entry in rest {
            if is_skipped(&entry) {
                steps.push(route_step(entry, None, None));
            } else if entry.release.is_some() {
                let goal = goal(&entry, None)?;
                steps.push(route_step(entry.orphaned(), goal, None));
            }
        }
        steps.retain(|step| step.entry.release.is_some() || step.entry.state != StepState::Orphaned);
        steps.sort_by_key(|step| step.entry.state == StepState::Orphaned);
        let later = runs.iter().filter(|run| run.number > target).flat_map(|run| run.steps.clone()).collect();
        Ok(Self { target, steps, later })
    }
}

fn choose_target(runs: &[RecordedRun], number: Option<u32>) -> Result<u32> {
    let missing = |what: String| {
        Error::new(ErrorKind::NotFound, format!("the stack has no {what}"))
            .with_hint("`deployer stack history` shows its runs")
    };
    let Some((newest, earlier)) = runs.split_last() else { return Err(missing("run that changed anything".into())) };
    // A repeated command must not bring back what it has just rolled back.
    if let Some(target) = newest.rollback_to.filter(|target| number.is_none_or(|it| it == *target)) {
        let is_known = target == 0 || earlier.iter().any(|run| run.number == target);
        return if is_known { Ok(target) } else { Err(missing(format!("run {target}"))) };
    }
    let Some(number) = number else {
        let is_news = |run: &RecordedRun| !newest.has_succeeded() || run.revisions() != newest.revisions();
        let good = earlier.iter().rfind(|run| run.has_succeeded() && !run.revisions().is_empty() && is_news(run));
        return good.map(|run| run.number).ok_or_else(|| missing("earlier run that succeeded".into()));
    };
    match runs.iter().find(|run| run.number == number) {
        None => Err(missing(format!("run {number}"))),
        Some(run) if run.revisions().is_empty() => Err(Error::input(format!("run {number} left nothing installed"))
            .with_hint("`deployer stack remove` removes a whole stack")),
        Some(_) => Ok(number),
    }
}

fn as_status(step: &RecordedStep) -> StepStatus {
    let pending = StepStatus::pending(&step.name, step.kind, step.needs.clone());
    let status = StepStatus { state: step.state, release: step.release.clone(), ..pending };
    if step.state == StepState::Orphaned { status.orphaned() } else { status }
}

fn time(text: &str) -> Result<Timestamp> {
    text.parse().map_err(|_| Error::new(ErrorKind::Conflict, format!("the stack's history has the bad time {text:?}")))
}
