//! Runs the steps of a stack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use serde_json::Value;
use tokio::sync::watch;
use tracing::{Instrument, info_span};

use super::assumptions::{Assumptions, qualify};
use super::command::Task;
use super::expression::Scope;
use super::leftovers::newest_revision;
use super::loaded::{LoadedStack, Role};
use super::lookahead::Lookahead;
use super::moves::Moves;
use super::pace::Pace;
use super::remove::Clusters;
use super::render::{NOT_RUN, awaiting_outputs};
use super::report::Details;
use super::status::{IfDeleted, Recorder, ReleaseKey, StackLock, StepOptions, StepRelease, StepStatus, Store};
use super::step::{Outputs, RunContext};
use super::work::{Install, Work};
use super::{Stack, StackError, StackReport, Step, StepKind, StepReport};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Observer, StepState};
use crate::mask::Masker;
use crate::report::ReleaseAction;

/// The most characters of a step's message that the status keeps.
const MAX_MESSAGE: usize = 400;

impl Deployer {
    /// Makes the cluster match `stack`. The whole stack is checked before the first write.
    ///
    /// Each step starts as soon as the steps that it needs are ready. If a step fails, the steps that need it are
    /// skipped and the others finish. The error then carries a report of all steps. Concurrent runs of one stack wait
    /// for each other.
    ///
    /// If the stack names a `context`, it is installed there, as with [`in_context`](Self::in_context). If this
    /// deployer is already connected to that context, it is used as it is.
    pub async fn ensure_stack(&self, stack: Stack) -> Result<StackReport, StackError> {
        stack.check_installable()?;
        let mut stack = stack.resolve().boxed().await?;
        let deployer = self.for_stack(&stack).boxed().await?;
        stack.options.context_namespace = Some(deployer.default_namespace().to_owned());
        let loaded = LoadedStack::of(stack, deployer.cluster().observer()).boxed().await?;
        Box::pin(deployer.preview_against_plan(&loaded)).await?;
        #[cfg_attr(not(feature = "bundle"), expect(unused_mut))]
        let mut report = StackReport::new(&loaded.stack.name, loaded.stack.options.dry_run);
        loop {
            let (run, lock) = StackRun::prepare(&deployer, loaded.clone()).boxed().await?;
            Box::pin(deployer.settle_environment(&run)).await?;
            #[cfg(feature = "bundle")]
            if report.images.is_empty() {
                report.images.extend(loaded.push_images(&run.observer).await?);
            }
            let work = Box::pin(run.carry_out(report.clone()))
                .instrument(info_span!("ensure_stack", stack = loaded.stack.name));
            let check = run.moves.lookahead.check_charts().boxed();
            if let Some(outcome) = lock.guard_after(check, run.recorder.status(), IfDeleted::Stop, work).await? {
                return outcome;
            }
        }
    }
}

impl Stack {
    /// Fails if the stack has a `cluster` section, because its steps are meant only for the cluster that it builds.
    pub fn check_installable(&self) -> Result<()> {
        let Some(cluster) = self.own_cluster().filter(|_| !self.options.is_on_own_cluster) else { return Ok(()) };
        let message = "this stack builds its own cluster (`cluster`), and must not be installed into an existing one";
        Err(Error::input(message).at(cluster.at.clone()).with_hint("use `deployer ensure-cluster`"))
    }
}

pub(super) struct StackRun {
    pub loaded: Arc<LoadedStack>,
    pub clusters: Clusters,
    pub recorder: Recorder,
    pub observer: Observer,
    pub moves: Arc<Moves>,
    /// Knows the secret inputs and outputs, and what expressions have computed from them.
    pub masker: Masker,
    pub assumptions: Assumptions,
    pace: Pace,
    /// Whether the status names no environment, so that it may be another's.
    pub is_environment_in_doubt: bool,
    /// The steps that have turned out to only set fields.
    pub fields_only: Mutex<BTreeSet<String>>,
    /// In a preview, the steps for which it is not known whether they would change.
    pub may_change: Mutex<BTreeSet<String>>,
    /// The step of each release, as far as that is known.
    pub releases: Mutex<BTreeMap<ReleaseKey, String>>,
}

/// How a step ended, for those that need it.
#[derive(Default)]
struct Outcome {
    report: Option<StepReport>,
    /// The step's name and outputs, if they are known.
    outputs: Option<(String, BTreeMap<String, Value>)>,
    /// The failed step that blocks later steps. It is this step or an earlier one.
    failed: Option<String>,
    /// In a preview, a step that has yet to make its changes: this one, or one before it.
    unapplied: Option<String>,
}

/// What a step inherits from those that it needs.
struct Before {
    outputs: BTreeMap<String, BTreeMap<String, Value>>,
    failed: Option<String>,
    unapplied: Option<String>,
}

impl Before {
    fn of(needs: &[&Outcome]) -> Self {
        Self {
            outputs: needs.iter().filter_map(|need| need.outputs.clone()).collect(),
            failed: needs.iter().find_map(|need| need.failed.clone()),
            unapplied: needs.iter().find_map(|need| need.unapplied.clone()),
        }
    }
}

impl StackRun {
    async fn prepare(deployer: &Deployer, loaded: Arc<LoadedStack>) -> Result<(Self, StackLock)> {
        let (stack, cluster) = (&loaded.stack, deployer.cluster());
        let namespace = loaded.namespace.as_deref().unwrap_or(cluster.default_namespace());
        let store = Store::new(cluster, &stack.name, namespace, stack.options.timeout);
        let (lock, stored) = StackLock::wait_until_unlocked(deployer, store, stack.options.dry_run).await?;
        stored.iter().try_for_each(|stored| stack.check_environment(stored))?;
        stack.yield_to_rollback(&lock.store().runs)?;
        let is_environment_in_doubt = stored.as_ref().is_some_and(|stored| stack.is_environment_in_doubt(stored));
        let mut clusters = Clusters::new(&lock.deployer(deployer));
        for (step, role) in stack.steps.iter().zip(&loaded.roles) {
            if *role != Role::Untouched && loaded.is_enabled(step, &loaded.scope)? != Some(false) {
                clusters.connect(loaded.context(step)?.as_deref()).await.map_err(|error| step.place(error))?;
            }
        }
        let steps = stack.steps.iter().enumerate().map(|(place, step)| {
            let pending = StepStatus::pending(&step.name, step.kind, loaded.needs(place));
            (
                StepStatus { tags: loaded.selection.tags[place].clone(), ..pending },
                loaded.roles[place] == Role::Selected,
            )
        });
        let recorder = Recorder::for_ensure(lock.store(), stored, steps.collect(), stack.options.dry_run)
            .describing(stack.environment_name(), stack.options.atomic);
        loaded.selection.check_matched(&recorder.steps())?;
        let (observer, masker, fields_only) = (cluster.observer().clone(), stack.masker().fork(), Mutex::default());
        let moves = Moves::new(Lookahead::new(loaded.clone(), clusters.clone(), masker.clone()), recorder.steps());
        let run = Self {
            clusters,
            recorder,
            observer,
            moves,
            masker,
            assumptions: Assumptions::default(),
            pace: Pace::of(stack),
            is_environment_in_doubt,
            fields_only,
            may_change: Mutex::default(),
            releases: Mutex::default(),
            loaded,
        };
        run.check_printed_inputs()?;
        run.assign_releases().map(|()| (run, lock))
    }

    /// Fails if a step uses the output of a command that is not selected. No cluster can say what that would print.
    fn check_printed_inputs(&self) -> Result<()> {
        let (steps, roles) = (&self.loaded.stack.steps, &self.loaded.roles);
        let with_role = |is_used| steps.iter().zip(roles).filter(move |(_, it)| (**it != Role::Untouched) == is_used);
        for (command, _) in with_role(false).filter(|(step, _)| !step.stdout_outputs().names.is_empty()) {
            let reads_it = |step: &Step| step.needs.iter().any(|need| need.reads_outputs && need.step == command.name);
            if let Some((reader, _)) = with_role(true).find(|(step, _)| reads_it(step)) {
                let error = Error::input(format!("it uses the output of `{}`, which is not selected", command.name));
                return Err(reader.blame(error.with_hint("select that step too, since its output is not stored")));
            }
        }
        Ok(())
    }

    async fn carry_out(&self, mut report: StackReport) -> Result<StackReport, StackError> {
        self.recorder.flush().await?;
        self.announce();
        let LoadedStack { graph, roles, stack, .. } = &*self.loaded;
        // A removed release has no history left, so an atomic run could not bring it back.
        let removes_last = stack.options.atomic;
        let removed = if removes_last { Default::default() } else { self.remove_uninstalled().boxed().await };
        let steps =
            graph.run(|place, needs| self.step(place, Before::of(&needs), removed.get(&stack.steps[place].name)));
        let mut outcomes = self.recorder.during(steps).await;

        let is_told = |place: usize, step: &StepReport| roles[place] == Role::Selected || step.error.is_some();
        let reports = graph
            .order()
            .into_iter()
            .filter_map(|place| outcomes[place].report.take().filter(|report| is_told(place, report)));
        report.steps = reports.collect();
        if stack.options.atomic && !stack.options.dry_run && report.steps.iter().any(|step| step.error.is_some()) {
            return self.undo(report).boxed().await;
        }
        if removes_last {
            self.remove_uninstalled_last(&mut report.steps).boxed().await;
        }
        self.prune_deferred(&mut report.steps).boxed().await;
        // In doubt, what is pruned could be a step that is still wanted.
        let doubt = self.forget_aliases().boxed().await.err().filter(|_| stack.options.prune);
        if doubt.is_none() {
            self.deal_with_leftovers(&mut report.steps).boxed().await;
        }

        let recorded = self.recorder.finish(report.steps.iter().any(|step| step.error.is_some())).await;
        let reviewed = self.review(&mut report, &self.masker).boxed().await;
        report.into_result(doubt.or(recorded.err()).or(reviewed.err()))
    }

    fn announce(&self) {
        for place in self.loaded.graph.order().into_iter().filter(|&place| self.loaded.roles[place] == Role::Selected) {
            let needs = self.loaded.needs(place);
            let message = if needs.is_empty() { String::new() } else { format!("after {}", needs.join(", ")) };
            self.tell(&self.loaded.stack.steps[place].name, StepState::Pending, &message);
        }
    }

    pub fn tell(&self, step: &str, state: StepState, message: &str) {
        self.observer.send(Event::step(step, state, message));
    }

    /// `removal` says what has become of the step's release, if a helmfile has asked to remove that.
    async fn step(&self, place: usize, before: Before, removal: Option<&StepReport>) -> Outcome {
        let (step, role) = (&self.loaded.stack.steps[place], self.loaded.roles[place]);
        let Before { outputs, failed, unapplied } = before;
        if role == Role::Untouched {
            let outputs = (step.kind == StepKind::Run).then(|| (step.name.clone(), BTreeMap::new()));
            return Outcome { report: None, outputs, failed, unapplied };
        }
        let turn = self.pace.turn(step).await;
        let failed = failed.or(turn.failed_item());
        let mut scope = Scope { outputs, masker: self.masker.clone(), ..self.loaded.scope.clone() };
        let assumes = self.loaded.stack.options.dry_run && failed.is_none();
        let uncertain = if assumes { self.assumptions.assume(step, &mut scope) } else { Vec::new() };
        let attempt = match removal {
            Some(report) => Ok(report.clone()),
            None => self.attempt(step, role, &scope, failed.as_deref(), unapplied.as_deref()).boxed().await,
        };
        let attempt = match attempt {
            Err(error) => Err(self.blame_missing_need(place, error).boxed().await),
            report => report,
        };
        let mut report = qualify(step, &scope, &uncertain, attempt)
            .unwrap_or_else(|error| StepReport::failed(&step.name, step.kind, step.place(error)));
        if report.error.is_some() {
            turn.note_failure(step);
        }
        report.mask(&self.masker);
        self.assumptions.note_outputs(&report);
        if role == Role::Selected {
            self.note_for_watchers(step, &report);
            self.record(&report).await;
            self.tell(&step.name, report.state, &report.message);
        }

        let is_unapplied = self.loaded.stack.options.dry_run && role == Role::Selected && report.changed;
        let has_outputs = match report.state {
            StepState::Succeeded => !is_unapplied && report.details.awaited_output.is_none(),
            StepState::Deferred => step.kind == StepKind::Run && step.stdout_outputs().names.is_empty(),
            state => matches!(state, StepState::Disabled | StepState::Removed),
        };
        let outputs = report.report().map(|report| report.outputs.clone()).unwrap_or_default();
        let outputs = has_outputs.then(|| (step.name.clone(), outputs));
        self.moves.lookahead.note_end(place, report.state, outputs.clone());
        Outcome {
            outputs,
            failed: failed.or(report.error.as_ref().map(|_| step.name.clone())),
            unapplied: is_unapplied.then(|| step.name.clone()).or(unapplied),
            report: Some(report),
        }
    }

    async fn attempt(
        &self,
        step: &Step,
        role: Role,
        scope: &Scope,
        failed: Option<&str>,
        unapplied: Option<&str>,
    ) -> Result<StepReport> {
        let ended = |state, message: &str| StepReport::new(&step.name, step.kind, state, message);
        let deferred = |message: &str, is_sure_to_change: bool| StepReport {
            changed: is_sure_to_change || !self.recorder.has_succeeded_before(&step.name),
            ..ended(StepState::Deferred, message)
        };
        if self.loaded.is_enabled(step, scope)? == Some(false) {
            return Ok(ended(StepState::Disabled, self.loaded.stack.why_disabled(step)));
        }
        if let Some(failed) = failed {
            return Ok(ended(StepState::Skipped, &format!("{failed} failed")));
        }
        if let Some(report) = self.unless_due(step)? {
            return Ok(report);
        }
        self.loaded.check_command(step)?;
        let unknown = step.unknown_inputs(scope);
        if !unknown.is_empty() {
            return Ok(deferred(&awaiting_outputs(&unknown), false));
        }

        let dry_run = self.loaded.stack.options.dry_run;
        let context = self.loaded.context(step)?;
        let deployer = self.clusters.get(context.as_deref())?;
        let earlier = unapplied.filter(|_| step.has_values_from());
        let mut work = match (self.loaded.work_in_cluster(step, scope, deployer).boxed().await, earlier) {
            (Err(error), Some(earlier)) if error.kind() == ErrorKind::NotFound => {
                return Ok(deferred(
                    &format!("it cannot be previewed until {earlier} has run: {}", error.message()),
                    true,
                ));
            }
            (work, _) => work?,
        };
        let release = work.release(deployer.cluster().default_namespace(), context.as_deref());
        let newest = async |release: &StepRelease| {
            newest_revision(deployer, release).await.map(|newest| newest.map(|it| it.revision))
        };
        if let Work::Install(install) = &mut work {
            install.options.earlier_steps = self.assumptions.earlier_steps(step, &context);
        }
        let mut foreign = None;
        if let (Work::Install(install), Some(release)) = (&mut work, &release) {
            self.reserve(step, release)?;
            let known = self.recorder.known_release(release);
            let found =
                if known.is_some_and(|known| known.revision.is_some()) { None } else { newest(release).await? };
            foreign = found.filter(|_| known.is_none()).map(|revision| (release.clone(), revision));
            install.options.stack = Some(self.recorder.owning_stack(release, found.is_some()).await?);
            self.recorder.note_options(&step.name, StepOptions::of(&install.options));
            self.moves.attach(&mut install.options, Some(&step.name), release);
        }
        match (&work, role) {
            (Work::Task(run), _) if dry_run => return Ok(deferred(NOT_RUN, run.unless.is_none())),
            (Work::Install(install), Role::OutputsOnly) => {
                return self.read_outputs(step, install, deployer).boxed().await;
            }
            (Work::Install(install), _) if install.options.fields_only => {
                lock(&self.fields_only).insert(step.name.clone());
            }
            _ => {}
        }

        self.tell(&step.name, StepState::Running, "");
        self.recorder.begin(&step.name, release).await?;
        let work = |deployer| async move {
            match work {
                Work::Task(run) => {
                    let context = RunContext { deployer, outputs: Outputs(scope.outputs.clone()) };
                    self.run(step, &run, context).boxed().await
                }
                Work::Install(install) => self.install_with_hooks(step, *install, &deployer).boxed().await,
            }
        };
        let work = |gated: Deployer| async move { self.watching_for_changes(step, &gated, work).boxed().await };
        let outcome = self.marking_watchers(step, deployer, work).boxed().await;
        // A release that was there before, and that the step has failed to take over, is not the stack's to remove.
        if let (Err(_), Some((release, revision))) = (&outcome, foreign)
            && newest(&release).await.is_ok_and(|newest| newest == Some(revision))
        {
            self.recorder.forget_release(&step.name);
        }
        match (outcome, unapplied) {
            // The earlier step may well bring the kind or the object that is missing.
            (Err(error), Some(earlier)) if matches!(error.kind(), ErrorKind::UnknownKind | ErrorKind::NotFound) => {
                Ok(deferred(&format!("it cannot be previewed until {earlier} has run: {}", error.message()), true))
            }
            (Ok(report), Some(earlier)) if step.has_values_from() => {
                let message = format!("{}, but {earlier} may change what its `valuesFrom` reads", report.message);
                Ok(StepReport { state: StepState::Deferred, message, ..report })
            }
            (outcome, _) => outcome,
        }
    }

    /// Gives `work` a deployer whose events are attributed to the step, and writes the status at the step's first
    /// change.
    async fn watching_for_changes<T, F: Future<Output = T>>(
        &self,
        step: &Step,
        deployer: &Deployer,
        work: impl FnOnce(Deployer) -> F,
    ) -> T {
        // True once something has changed, false once the work has ended with no change.
        let (sender, mut changed) = watch::channel(None);
        let (name, outer, seen) = (step.name.clone(), self.observer.clone(), sender.clone());
        let observer = Observer::new(move |event| {
            if matches!(event, Event::Hook(_)) || matches!(event, Event::Object(change) if change.action.is_change()) {
                seen.send_replace(Some(true));
            }
            outer.send(event.in_step(&name));
        });
        let work = async {
            let outcome = work(deployer.with_observer(observer.hiding(self.masker.clone()))).await;
            sender.send_modify(|changed| *changed = changed.or(Some(false)));
            outcome
        };
        let record = async {
            if changed.wait_for(Option::is_some).await.is_ok_and(|changed| *changed == Some(true)) {
                self.recorder.note_change().await;
            }
        };
        futures::join!(work, record).0
    }

    pub async fn install(&self, step: &Step, mut install: Install, deployer: &Deployer) -> Result<StepReport> {
        let (secret_outputs, required) = (install.secret_outputs(), install.required_outputs());
        let is_install_only = install.options.install_only;
        let origin = install.load(deployer.cluster().observer()).await?;
        let report = Box::pin(install.ensure(deployer)).instrument(info_span!("step", name = step.name)).await?;
        let secret = report.outputs.iter().filter(|(name, _)| secret_outputs.contains(*name));
        secret.for_each(|(name, value)| self.masker.add_strings(name, value));
        let awaited_output = required.into_iter().find(|name| !report.outputs.contains_key(name));
        let mut report = StepReport::done(&step.name, step.kind, StepState::Succeeded, report);
        report.details = Details { secret_outputs, origin, awaited_output, is_install_only, ..report.details };
        Ok(report)
    }

    /// Reads a step's outputs from the cluster, and leaves it as it is.
    async fn read_outputs(&self, step: &Step, install: &Install, deployer: &Deployer) -> Result<StepReport> {
        let quiet = deployer.with_observer(Observer::default().hiding(self.masker.clone()));
        let report = self.install(step, install.clone().only_reading(), &quiet).await?;
        let release = report.report().and_then(|report| report.release.as_ref());
        let problem = match &report.details.awaited_output {
            _ if release.is_some_and(|it| it.action == ReleaseAction::Installed) => "it is not installed".to_owned(),
            Some(name) => format!("`{name}` is not set yet"),
            None => return Ok(report),
        };
        Err(Error::new(ErrorKind::NotFound, format!("its outputs are needed, and {problem}"))
            .with_hint(format!("run it too, with `only {}`", step.name))
            .naming(&["only"]))
    }

    pub async fn run(&self, step: &Step, run: &Task, context: RunContext) -> Result<StepReport> {
        let clock = context.deployer().cluster().with_deadline_in(run.timeout);
        let outputs = step.stdout_outputs();
        let running = tokio::time::timeout_at(clock.deadline(), async {
            if !run.is_needed(&step.name, &context).await? {
                return Ok(None);
            }
            context.deployer().cluster().await_locks().await?;
            self.recorder.note_change().await;
            let printed = run.perform(&step.name, &context, &outputs).await?;
            // It may have brought new kinds, which later charts must see.
            clock.discovery(tokio::time::Instant::now()).await.map(|_| Some(printed))
        });
        let ended = |message: &str| StepReport::new(&step.name, step.kind, StepState::Succeeded, message);
        let Some(printed) = running.await.map_err(|_| clock.timed_out("waiting for it to end"))?? else {
            return Ok(ended("had no need to run"));
        };
        let details = printed.stdout.transpose()?.map(|text| outputs.details(text, &self.masker)).unwrap_or_default();
        Ok(StepReport { changed: true, output: Some(printed.end).filter(|it| !it.is_empty()), details, ..ended("ran") })
    }

    pub async fn record(&self, report: &StepReport) {
        if self.loaded.stack.options.dry_run {
            return;
        }
        let mut message = report.message.clone();
        // Far more people may read the status than this run's output.
        if let (Some(_), Ok(resolved)) = (&report.error, self.loaded.stack.resolved()) {
            let given = Masker::default();
            resolved.vars.given_values(&resolved.values).iter().for_each(|value| given.add_every_string(value));
            message = given.mask(&message);
        }
        self.recorder.end(report, message.chars().take(MAX_MESSAGE).collect()).await;
    }
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
