//! Checks that every step can be rolled back, and then rolls them back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;

use super::RollbackOptions;
use super::moves::Returns;
use super::route::{Route, RouteStep};
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Observer, StepState};
use crate::release::{Goal, Position, Release, WayBack};
use crate::saved_plan::SavedPlan;
use crate::spec::Options;
use crate::stack::graph::Graph;
use crate::stack::pace::DEFAULT_CONCURRENCY;
use crate::stack::remove::{Clusters, Objects, Remover, StackRemoval};
use crate::stack::review::planned_step;
use crate::stack::status::{Recorder, RunLog, StackStatus, StepRelease, StepStatus, Store};
use crate::stack::{StackError, StackReport, StepKind, StepReport};

/// The check gets little time, because it may call a webhook that stays down until an earlier step has been rolled
/// back.
const CHECK_TIME: Duration = Duration::from_secs(20);

pub(super) struct RollbackRun<'a> {
    route: Route,
    store: Store,
    stored: StackStatus,
    clusters: Clusters,
    observer: Observer,
    options: &'a RollbackOptions,
    returns: Arc<Returns>,
    atomic: bool,
}

/// One walk over the steps: the silent check, a preview, or the rollback itself.
struct Pass<'a> {
    /// For each step of the route. `None` leaves it alone.
    ways: &'a [Option<WayBack>],
    recorder: Recorder,
    observer: Observer,
    options: RollbackOptions,
}

/// How a step ended, for those that need it.
#[derive(Default)]
struct Outcome {
    report: Option<StepReport>,
    /// The failed step that blocks later steps. It is this step or an earlier one.
    failed: Option<String>,
    /// Whether this step or one before it changes anything.
    changes: bool,
}

impl<'a> RollbackRun<'a> {
    pub fn new(
        route: Route,
        store: Store,
        stored: StackStatus,
        clusters: Clusters,
        observer: Observer,
        options: &'a RollbackOptions,
    ) -> Self {
        Self { route, store, stored, clusters, observer, options, returns: Arc::default(), atomic: false }
    }

    /// Makes it the rollback of an atomic run.
    pub fn atomic(self) -> Self {
        Self { atomic: true, ..self }
    }

    pub async fn carry_out(mut self) -> Result<StackReport, StackError> {
        for step in self.route.steps.iter().filter(|step| step.goal.is_some()) {
            // A context that cannot be used is reported with its step.
            let _ = self.clusters.connect(step.entry.release.as_ref().and_then(|it| it.context.as_deref())).await;
        }
        let mut positions = self.find_positions().boxed().await?;
        self.returns = Returns::among(&self.route.steps, &mut positions);
        let ways: Vec<Option<WayBack>> = positions.into_iter().map(|it| Some(it?.way)).collect();
        let dry_run = self.options.dry_run;
        if !dry_run {
            self.check(&ways).boxed().await?;
        }
        let stays = |(step, way): (&RouteStep, &Option<WayBack>)| {
            way.is_none_or(|way| matches!(way, WayBack::Stay(_)) && step.then.is_some())
        };
        let is_there = self.route.steps.iter().zip(&ways).all(stays) && self.store.is_at_rest();
        let recorder = self.recorder(dry_run || is_there);
        recorder.flush().await?;

        let pass = Pass { ways: &ways, recorder, observer: self.observer.clone(), options: self.options.clone() };
        let mut report = StackReport::new(&self.stored.name, dry_run);
        (report.steps, report.rollback_to) = (self.walk(&pass).boxed().await, Some(self.route.target));
        let has_failed = report.steps.iter().any(|step| step.error.is_some());
        report.steps.extend(self.not_undone());
        if self.options.diff && !has_failed {
            let mut plan = SavedPlan::new(self.clusters.get(None)?.cluster().address());
            plan.stack = Some(format!("{}/{}", self.stored.namespace, self.stored.name));
            plan.steps.extend(report.steps.iter().filter_map(|step| planned_step(step, None)));
            report.plan = Some(plan);
        }
        if self.atomic && !has_failed {
            pass.recorder.keep_failures();
        }
        report.into_result(pass.recorder.finish(has_failed).await.err())
    }

    fn recorder(&self, writes_nothing: bool) -> Recorder {
        let steps = self.route.steps.iter().map(|step| step.entry.clone()).collect();
        let log = RunLog::new(self.store.runs.clone(), Some(self.route.target), self.atomic);
        Recorder::for_rollback(self.store.clone(), self.stored.clone(), steps, log, writes_nothing)
    }

    /// Reads the records of every release, and fails if any of them lacks what it takes to go back.
    async fn find_positions(&self) -> Result<Vec<Option<Position>>> {
        let (steps, recorder) = (&self.route.steps, self.recorder(true));
        let found = join_all(steps.iter().map(|step| self.find_position(step, &recorder).boxed())).await;
        let failures = steps.iter().zip(&found).filter_map(|(step, it)| Some((&*step.entry.name, it.as_ref().err()?)));
        self.refuse(failures.collect())?;
        let mut positions: Vec<Option<Position>> = found.into_iter().flatten().collect();

        // A step whose context has got another name for the same cluster is not a new step.
        let known = steps.iter().zip(&positions).filter(|(step, _)| step.then.is_some());
        let known: Vec<String> = known.filter_map(|(_, position)| position.as_ref()?.uid.clone()).collect();
        for position in steps.iter().zip(&mut positions).filter(|(step, _)| step.then.is_none()).flat_map(|it| it.1) {
            if position.uid.as_ref().is_some_and(|uid| known.contains(uid)) {
                position.way = WayBack::Absent;
            }
        }
        Ok(positions)
    }

    async fn find_position(&self, step: &RouteStep, recorder: &Recorder) -> Result<Option<Position>> {
        let Some((goal, release)) = step.goal.zip(step.entry.release.as_ref()) else { return Ok(None) };
        let handle = self.open(step, release, recorder, &self.observer, self.options).await?;
        let found = handle.position(goal).await?;
        // A step that was switched off or had left the file by then need not come back.
        if let (WayBack::Absent, Goal::Revision(..), false) = (found.way, goal, step.entry.is_idle()) {
            let message = format!("the release {}/{} has been removed since", release.namespace, release.name);
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(Some(found))
    }

    /// Previews the rollback in silence, and fails on what would stop it halfway.
    async fn check(&self, ways: &[Option<WayBack>]) -> Result<()> {
        let timeout = Some(self.options.timeout.map_or(CHECK_TIME, |timeout| timeout.min(CHECK_TIME)));
        let options = RollbackOptions { dry_run: true, timeout, ..self.options.clone() };
        let pass = Pass { ways, recorder: self.recorder(true), observer: Observer::default(), options };
        let steps = self.walk(&pass).await;
        let is_final = |error: &&Error| !matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Unreachable);
        self.refuse(steps.iter().filter_map(|it| Some((&*it.name, it.error.as_ref().filter(is_final)?))).collect())
    }

    fn refuse(&self, failures: Vec<(&str, &Error)>) -> Result<()> {
        let Some((_, first)) = failures.first() else { return Ok(()) };
        let names = Vec::from_iter(failures.iter().map(|(name, _)| *name)).join(",");
        let mut refusal = Error::new(
            first.kind(),
            format!("the stack cannot go back to run {}, because of {names}", self.route.target),
        );
        for (_, error) in &failures {
            let object = error.object().map(|object| format!("{object}: ")).unwrap_or_default();
            refusal = refusal.with_detail(format!("{object}{}", error.message()));
        }
        Err(refusal
            .retryable(first.is_retryable())
            .with_hint(format!(
                "run ensure-stack with the earlier stack file, or roll the other steps back with `skip {names}`"
            ))
            .naming(&["skip"]))
    }

    async fn walk(&self, pass: &Pass<'_>) -> Vec<StepReport> {
        let steps = &self.route.steps;
        let with_way = |way| steps.iter().zip(pass.ways).filter(move |(_, it)| **it == Some(way)).map(|(step, _)| step);
        for step in Vec::from_iter(with_way(WayBack::Absent)) {
            pass.recorder.removal(&step.entry, StepState::Removed, String::new()).await;
        }
        let added: Vec<StepStatus> = with_way(WayBack::Remove).map(|step| step.entry.clone()).collect();
        // A new step may be what is in the way, as a webhook can be. But it stays while another step may need it.
        let is_added = |name: &String| added.iter().any(|step| step.name == *name);
        let is_needed = self.returns.has_any
            || self.route.later.iter().any(|step| !is_added(&step.name) && step.needs.iter().any(is_added));
        let mut reports = if is_needed { Vec::new() } else { self.remove(&added, pass).boxed().await };

        let has_removed = !reports.is_empty();
        let graph = Graph::of_entries(steps.iter().map(|step| &step.entry));
        let start = |place: usize, needs: Vec<&Outcome>| {
            let failed = needs.iter().find_map(|need| need.failed.clone());
            let changes = has_removed || needs.iter().any(|need| need.changes);
            self.step(place, pass, Outcome { report: None, failed, changes }).boxed()
        };
        let mut outcomes = pass.recorder.during(graph.run_bounded(DEFAULT_CONCURRENCY, start)).await;
        let order = graph.order().into_iter().chain(0..steps.len());
        reports.extend(order.filter_map(|place| outcomes[place].report.take()));

        if is_needed && reports.iter().any(|step| step.error.is_some()) {
            let message = "it is removed after the other steps have been rolled back";
            reports
                .extend(added.iter().map(|step| StepReport::new(&step.name, step.kind, StepState::Skipped, message)));
        } else if is_needed {
            reports.extend(self.remove(&added, pass).boxed().await);
        }
        reports
    }

    async fn remove(&self, added: &[StepStatus], pass: &Pass<'_>) -> Vec<StepReport> {
        let RollbackOptions { delete_data, no_hooks, dry_run, diff, timeout, .. } = pass.options;
        let own = Vec::from_iter(self.route.steps.iter().filter(|step| added.contains(&step.entry)));
        let no_hooks = no_hooks || own.iter().all(|step| step.options.no_hooks);
        let timeout = timeout.or(own.iter().filter_map(|it| it.options.timeout_seconds).max().map(Duration::from_secs));
        let options = Options { delete_data, no_hooks, dry_run, diff, timeout, ..Options::default() };
        let removal = StackRemoval::for_rollback(&self.stored.name, &options, &self.returns);
        let remover = Remover { removal: &removal, recorder: &pass.recorder, observer: &pass.observer };
        remover.remove(added, self.clusters.clone(), |_| Objects::Delete).await
    }

    /// `before` is what the step inherits from those that it needs.
    async fn step(&self, place: usize, pass: &Pass<'_>, before: Outcome) -> Outcome {
        let step = &self.route.steps[place];
        let (entry, name, kind) = (&step.entry, &step.entry.name, step.entry.kind);
        let Some(release) = &entry.release else { return before };
        let (mut report, revision) = match (pass.ways[place], &before.failed) {
            (Some(WayBack::Stay(revision)), _) => {
                (StepReport::new(name, kind, StepState::Succeeded, "nothing to roll back"), revision)
            }
            (Some(WayBack::RollBack(_)), Some(failed)) => {
                (StepReport::new(name, kind, StepState::Skipped, format!("{failed} failed")), None)
            }
            (Some(WayBack::RollBack(target)), None) => {
                let report = self.roll_back(step, release, target, pass, before.changes).boxed().await;
                let made = report.report().and_then(|it| it.release.as_ref()).filter(|_| report.error.is_none());
                let revision = made.map(|release| release.revision);
                (report, revision)
            }
            _ => return before,
        };
        if report.state == StepState::Succeeded && step.then.is_none() {
            report.message += "; it was installed before the stack adopted it, and is left installed";
            pass.recorder.removal(entry, StepState::Removed, String::new()).await;
        } else {
            // An error may cite a value, and far more people may read the status than this run's output.
            let message = if report.error.is_some() { "could not be rolled back" } else { &report.message };
            let reached = step.then.clone().filter(|_| revision.is_some()).map(|it| StepRelease {
                revision,
                failed_revision: None,
                ..it
            });
            pass.recorder.restoring(entry, report.state, message, reached).await;
        }
        pass.observer.send(Event::step(name, report.state, &report.message));
        Outcome {
            failed: before.failed.or(report.error.as_ref().map(|_| name.clone())),
            changes: before.changes || report.changed,
            report: Some(report),
        }
    }

    async fn roll_back(
        &self,
        step: &RouteStep,
        release: &StepRelease,
        target: u32,
        pass: &Pass<'_>,
        follows_changes: bool,
    ) -> StepReport {
        let (name, kind, message) = (&step.entry.name, step.entry.kind, format!("going back to revision {target}"));
        pass.observer.send(Event::step(name, StepState::Running, &message));
        pass.recorder.note_options(name, step.options);
        pass.recorder.restoring(&step.entry, StepState::Running, &message, None).await;
        let outcome = async {
            let handle = self.open(step, release, &pass.recorder, &pass.observer, &pass.options).await?;
            handle.finish(handle.rollback(Some(target)).boxed().await).await
        };
        let may_come = |error: &Error| matches!(error.kind(), ErrorKind::UnknownKind | ErrorKind::NotFound);
        match outcome.await {
            Ok(report) => {
                let report = StepReport::done(name, kind, StepState::Succeeded, report);
                StepReport { message: format!("back to revision {target}: {}", report.message), ..report }
            }
            // An earlier step may well bring back the kind or the object that is missing.
            Err(error) if pass.options.dry_run && follows_changes && may_come(&error) => {
                let message = format!(
                    "it cannot be previewed until the steps that it needs are rolled back: {}",
                    error.message()
                );
                StepReport { changed: true, ..StepReport::new(name, kind, StepState::Deferred, message) }
            }
            Err(error) => StepReport::failed(name, kind, error),
        }
    }

    async fn open(
        &self,
        step: &RouteStep,
        release: &StepRelease,
        recorder: &Recorder,
        observer: &Observer,
        given: &RollbackOptions,
    ) -> Result<Release> {
        let mut options = Options {
            namespace: Some(release.namespace.clone()),
            timeout: given.timeout.or(step.options.timeout_seconds.map(Duration::from_secs)),
            wait: !step.options.no_wait,
            no_hooks: given.no_hooks || step.options.no_hooks,
            recreate: given.recreate || step.options.recreate,
            delete_data: given.delete_data,
            dry_run: given.dry_run,
            diff: given.diff,
            // No revision is trimmed, as a rollback that is run again looks for its target once more.
            history_max: Some(0),
            stack: Some(recorder.owning_stack(release, true).await?),
            ..Options::default()
        };
        self.returns.attach(&mut options, release);
        let (name, outer) = (step.entry.name.clone(), observer.clone());
        let observer = Observer::new(move |event| outer.send(event.in_step(&name)));
        self.clusters.get(release.context.as_deref())?.with_observer(observer).open(&release.name, &options)
    }

    /// The steps that have changed something since the target, and have no revisions to go back to.
    fn not_undone(&self) -> impl Iterator<Item = StepReport> {
        let steps = self.route.later.iter().filter(|step| step.changed && step.release.is_none());
        BTreeMap::from_iter(steps.map(|step| (&step.name, step.kind))).into_iter().map(|(name, kind)| {
            let what = if kind == StepKind::Run { "its command" } else { "setting its fields" };
            StepReport::new(name, kind, StepState::Skipped, format!("{what} cannot be undone"))
        })
    }
}
