//! Keeps the status up to date during a run.
//!
//! The status in memory always follows the run. It is written only from the moment that the run turns out to differ
//! from the last one, so a run that changes nothing writes nothing.
//!
//! Each write holds all steps. So a large stack writes its progress once a second, and not at each change.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::namesakes::{Namesake, has_better_right};
use super::{ClusterStatus, RecordedRun, ReleaseKey, RunLog, StackStatus, StepOptions, StepRelease, StepStatus, Store};
use crate::error::Result;
use crate::event::StepState;
use crate::release::OwningStack;
use crate::stack::StepReport;

/// A stack with more steps than this is large.
const FEW_STEPS: usize = 100;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(in crate::stack) struct Recorder {
    state: Mutex<State>,
    store: Store,
    /// The status as it was last written.
    written: tokio::sync::Mutex<Option<StackStatus>>,
    /// How many writes have been asked for, and how many of those the last one has covered.
    asked: AtomicU64,
    covered: AtomicU64,
    is_large: bool,
    namesakes: tokio::sync::OnceCell<Option<Vec<Namesake>>>,
    /// The steps as they were stored when the run began.
    before: Vec<StepStatus>,
    /// The places in `before` of the steps that were in the stack, and of all releases.
    earlier_steps: HashMap<String, usize>,
    earlier_releases: HashMap<ReleaseKey, usize>,
    /// The place of each step when the run began. Steps keep theirs, unless a removal takes some away.
    places: HashMap<String, usize>,
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Ensure,
    Remove,
    Preview,
}

struct State {
    status: StackStatus,
    is_worth_writing: bool,
    log: RunLog,
}

impl Recorder {
    /// Starts a run of `steps`. Those not marked as selected keep the condition that they had.
    pub fn for_ensure(
        store: Store,
        stored: Option<StackStatus>,
        steps: Vec<(StepStatus, bool)>,
        dry_run: bool,
    ) -> Self {
        // An abandoned claim is cleared by a write, or every later run would wait for it too.
        let was_cut_short = store.claim.is_some() || stored.as_ref().is_none_or(|it| it.state == StepState::Running);
        #[cfg(feature = "hosts")]
        let build = stored.as_ref().and_then(|stored| stored.build.clone());
        let environment = stored.as_ref().and_then(|stored| stored.environment.clone());
        let (before, cluster) = stored.map(|stored| (stored.steps, stored.cluster)).unwrap_or_default();
        let mut leftover: Vec<_> = before.iter().cloned().map(Some).collect();
        let places = places_of(&before);
        let mut current = Vec::new();
        for (step, is_selected) in steps {
            current.push(match places.get(&step.name).and_then(|&place| leftover[place].take()) {
                Some(old) if is_selected => {
                    StepStatus { release: old.release, up_to_date_with: old.up_to_date_with, ..step }
                }
                Some(old) => StepStatus { tags: step.tags, ..old },
                None => step,
            });
        }
        current.extend(leftover.into_iter().flatten().filter(|old| old.release.is_some()).map(StepStatus::orphaned));

        let layout = |step: &StepStatus| {
            (step.name.clone(), step.needs.clone(), step.tags.clone(), step.state == StepState::Orphaned)
        };
        let is_worth_writing = was_cut_short || !current.iter().map(layout).eq(before.iter().map(layout));
        let (name, namespace, state) = (store.stack.clone(), store.namespace().to_owned(), StepState::Running);
        let status = StackStatus {
            name,
            namespace,
            environment,
            state,
            started: now(),
            ended: None,
            steps: current,
            cluster,
            #[cfg(feature = "hosts")]
            build,
        };
        Self::new(store, status, before, is_worth_writing, if dry_run { Mode::Preview } else { Mode::Ensure })
    }

    pub fn for_removal(store: Store, stored: StackStatus, dry_run: bool) -> Self {
        let before = stored.steps.clone();
        let status = StackStatus { state: StepState::Running, started: now(), ended: None, ..stored };
        Self::new(store, status, before, true, if dry_run { Mode::Preview } else { Mode::Remove })
    }

    /// Starts a rollback, which gives the status these `steps` at once.
    pub fn for_rollback(
        store: Store,
        stored: StackStatus,
        mut steps: Vec<StepStatus>,
        log: RunLog,
        dry_run: bool,
    ) -> Self {
        // The history has no tags.
        let tags: HashMap<_, _> = stored.steps.iter().map(|step| (&step.name, &step.tags)).collect();
        for step in &mut steps {
            step.tags = tags.get(&step.name).map(|&tags| tags.clone()).unwrap_or_default();
            // A rollback runs no commands, and may change what they watch.
            step.up_to_date_with = None;
        }
        let status = StackStatus { state: StepState::Running, started: now(), ended: None, steps, ..stored };
        let recorder = Self::new(store, status, stored.steps, true, if dry_run { Mode::Preview } else { Mode::Ensure });
        recorder.state().log = log;
        recorder
    }

    /// Records the run's environment, and whether it is atomic.
    pub fn describing(self, environment: Option<&str>, is_atomic: bool) -> Self {
        {
            let State { status, is_worth_writing, log } = &mut *self.state();
            *is_worth_writing |= status.environment.as_deref() != environment;
            status.environment = environment.map(Into::into);
            *log = RunLog::new(self.store.runs.clone(), None, is_atomic);
            log.set_environment(status.environment.clone());
        }
        self
    }

    fn new(store: Store, status: StackStatus, before: Vec<StepStatus>, is_worth_writing: bool, mode: Mode) -> Self {
        let (places, earlier_steps, is_large) =
            (places_of(&status.steps), places_of(&before), status.steps.len() > FEW_STEPS);
        let releases = before.iter().enumerate().rev();
        let earlier_releases =
            releases.filter_map(|(place, step)| Some((step.release.as_ref()?.key(), place))).collect();
        let (written, asked, covered, namesakes) = Default::default();
        let state = Mutex::new(State { status, is_worth_writing, log: RunLog::new(store.runs.clone(), None, false) });
        Self {
            state,
            store,
            written,
            asked,
            covered,
            is_large,
            namesakes,
            before,
            earlier_steps,
            earlier_releases,
            places,
            mode,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn status(&self) -> StackStatus {
        self.state().status.clone()
    }

    pub fn steps(&self) -> Vec<StepStatus> {
        self.state().status.steps.clone()
    }

    /// The history, with this run as far as it has come. A removal is no run.
    fn runs(&self) -> Vec<RecordedRun> {
        let state = self.state();
        if self.mode == Mode::Remove { self.store.runs.clone() } else { state.log.runs(&state.status.steps) }
    }

    /// The store, for a rollback that follows this run under its lock.
    pub fn store(&self) -> Store {
        let mut store = self.store.clone();
        store.runs = self.runs();
        store
    }

    pub fn note_options(&self, name: &str, options: StepOptions) {
        self.state().log.note(name).options = Some(options);
    }

    fn earlier(&self, name: &str) -> Option<&StepStatus> {
        self.earlier_steps.get(name).map(|&place| &self.before[place])
    }

    pub fn has_succeeded_before(&self, name: &str) -> bool {
        self.earlier(name).is_some_and(|step| step.state == StepState::Succeeded)
    }

    /// Whether the last run started the step, and the step did not succeed.
    pub fn was_cut_short(&self, name: &str) -> bool {
        self.earlier(name).is_some_and(|step| matches!(step.state, StepState::Running | StepState::Failed))
    }

    /// What the status said of a step's release when the run began.
    pub fn known_release(&self, release: &StepRelease) -> Option<&StepRelease> {
        self.before[*self.earlier_releases.get(&release.key())?].release.as_ref()
    }

    /// This stack as the owner of a step's release. With `is_in_doubt`, stacks of the same name are looked for.
    pub async fn owning_stack(&self, release: &StepRelease, is_in_doubt: bool) -> Result<OwningStack> {
        let (namespace, known) = (self.store.namespace(), self.known_release(release));
        let name_suffices = !is_in_doubt
            || match self.namesakes.get_or_try_init(|| self.store.namesakes()).await? {
                Some(stacks) => !has_better_right(stacks, namespace, release),
                None => known.is_some() || release.namespace == namespace,
            };
        let revision = known.and_then(|known| known.revision);
        let (name, namespace) = (self.store.stack.clone(), namespace.to_owned());
        Ok(OwningStack { name, namespace, name_suffices, revision, removes_unowned: false })
    }

    /// The revision that the step's release had when the step last succeeded.
    pub fn revision_of(&self, name: &str) -> Option<u32> {
        self.state().status.steps.iter().find(|step| step.name == name)?.release.as_ref()?.revision
    }

    pub fn up_to_date_with(&self, command: &str) -> Option<BTreeSet<String>> {
        self.state().status.steps.iter().find(|step| step.name == command)?.up_to_date_with.clone()
    }

    pub fn set_up_to_date_with(&self, command: &str, watched: Option<BTreeSet<String>>) {
        self.update(command, |step, _| std::mem::replace(&mut step.up_to_date_with, watched) != step.up_to_date_with);
    }

    /// The commands that are up to date with the step `name`.
    pub fn watchers_of(&self, name: &str) -> Vec<String> {
        let is_watcher = |step: &&StepStatus| step.up_to_date_with.as_ref().is_some_and(|it| it.contains(name));
        self.state().status.steps.iter().filter(is_watcher).map(|step| step.name.clone()).collect()
    }

    pub fn outdate_watchers_of(&self, name: &str) {
        let State { status, is_worth_writing, .. } = &mut *self.state();
        for unchanged in status.steps.iter_mut().flat_map(|step| &mut step.up_to_date_with) {
            *is_worth_writing |= unchanged.remove(name);
        }
    }

    pub fn restore_watchers(&self, watchers: &[String], name: &str) {
        for watcher in watchers {
            self.update(watcher, |step, _| step.up_to_date_with.as_mut().is_some_and(|it| it.insert(name.to_owned())));
        }
    }

    pub fn forget_release(&self, name: &str) {
        self.update(name, |step, _| step.release.take().is_some());
    }

    /// If the status has `release` under another step, or as an orphan, it becomes that of the step `name`.
    pub fn follow_rename(&self, name: &str, release: &StepRelease) {
        let taken = {
            let steps = &mut self.state().status.steps;
            let own = self.place_of(name, steps).and_then(|place| steps[place].release.as_ref());
            if own.is_some_and(|own| own.is_same_as(release)) {
                return;
            }
            let mut others = steps.iter_mut().filter(|step| step.name != name || step.state == StepState::Orphaned);
            let taken = others.find_map(|step| step.release.take_if(|it| it.is_same_as(release)));
            steps.retain(|step| step.release.is_some() || step.state != StepState::Orphaned);
            taken
        };
        if taken.is_some() {
            self.set_release(name, taken);
        }
    }

    /// Another release that the step had becomes an orphan.
    fn set_release(&self, name: &str, release: Option<StepRelease>) {
        self.update(name, |step, orphans| {
            let moved = StepStatus { release, ..step.clone() };
            let stays = step.shares_release_with(&moved) || step.release == moved.release;
            if !stays {
                let old = std::mem::replace(step, moved);
                orphans.extend(old.release.is_some().then(|| old.orphaned()));
            }
            !stays
        });
    }

    /// Notes that a step begins, and where its release goes. When this returns, a later run can find that release.
    pub async fn begin(&self, name: &str, release: Option<StepRelease>) -> Result<()> {
        let is_new = release.as_ref().is_some_and(|release| self.known_release(release).is_none());
        release.iter().for_each(|release| self.follow_rename(name, release));
        self.set_release(name, release);
        self.update(name, |step, _| {
            (step.state, step.started) = (StepState::Running, Some(now()));
            !self.has_succeeded_before(name)
        });
        if self.defers_progress() && !is_new { Ok(()) } else { self.flush().await }
    }

    /// Notes that the run has changed something.
    pub async fn note_change(&self) {
        self.state().is_worth_writing = true;
        self.try_flush().await;
    }

    /// Notes how a step ended, and what it has installed.
    pub async fn end(&self, report: &StepReport, message: String) {
        // Later runs find such a step switched off, and must not take that for a change.
        let state = if report.state == StepState::Removed { StepState::Disabled } else { report.state };
        let name = &report.name;
        let installed = report.report().and_then(|report| report.release.as_ref()).filter(|_| report.error.is_none());
        self.state().log.note_end(name, report.changed, installed.is_some());
        self.update(name, |step, _| {
            (step.state, step.message) = (state, message);
            step.ended = step.started.is_some().then(now);
            if let (Some(release), Some(installed)) = (&mut step.release, installed) {
                release.revision = Some(installed.revision);
                if let Some((source, version)) = report.details.origin.clone() {
                    (release.source, release.version) = (Some(source), Some(version));
                }
            }
            if let (Some(release), StepState::Succeeded | StepState::Failed) = (&mut step.release, state) {
                release.failed_revision = report.report().and_then(|report| report.failed_revision);
            }
            let is_as_before = |old: &StepStatus| {
                old.state == state
                    && old.release == step.release
                    && (state != StepState::Failed || old.message == step.message)
            };
            report.changed || !self.earlier(name).is_some_and(is_as_before)
        });
        self.try_flush().await;
    }

    /// Notes how far the removal of the release of `entry` has come.
    pub async fn removal(&self, entry: &StepStatus, state: StepState, message: String) {
        if entry.state == StepState::Disabled {
            self.outdate_watchers_of(&entry.name);
        }
        {
            let mut guard = self.state();
            let State { status, is_worth_writing, .. } = &mut *guard;
            *is_worth_writing = true;
            status.steps.retain_mut(|step| {
                if !step.shares_release_with(entry) {
                    return true;
                }
                // While the stack stays, an orphan or a disabled step remains that, however its removal goes.
                if self.mode == Mode::Remove && step.state != StepState::Orphaned {
                    step.state = state;
                }
                step.message.clone_from(&message);
                match state {
                    StepState::Running => (step.started, step.ended) = (Some(now()), None),
                    _ => step.ended = Some(now()),
                }
                step.release.take_if(|_| state == StepState::Removed);
                step.release.is_some() || step.state != StepState::Orphaned
            });
        }
        self.try_flush().await;
    }

    /// Notes how far the rollback of the release of `entry` has come, and the revision that it has `reached`.
    pub async fn restoring(&self, entry: &StepStatus, state: StepState, message: &str, reached: Option<StepRelease>) {
        {
            let State { status, log, .. } = &mut *self.state();
            log.note_end(&entry.name, false, reached.is_some() && entry.state != StepState::Orphaned);
            if let Some(step) = status.steps.iter_mut().find(|step| step.shares_release_with(entry)) {
                step.release = reached.or(step.release.take());
                if !step.is_idle() {
                    (step.state, step.message) = (state, message.to_owned());
                    step.started.get_or_insert_with(now);
                    step.ended = (state != StepState::Running).then(now);
                }
            }
        }
        self.try_flush().await;
    }

    /// Ends the rollback of an atomic run. The history says that it succeeded, and the status which steps had failed.
    pub fn keep_failures(&self) {
        let State { status, log, .. } = &mut *self.state();
        log.end(&status.steps, false);
        for failed in self.before.iter().filter(|step| step.state == StepState::Failed) {
            match status.steps.iter_mut().find(|step| step.name == failed.name) {
                Some(step) if step.is_idle() => {}
                Some(step) => {
                    (step.state, step.message) = (failed.state, failed.message.clone());
                    let failed_revision = failed.release.as_ref().and_then(|release| release.failed_revision);
                    step.release.iter_mut().for_each(|release| release.failed_revision = failed_revision);
                }
                None => status.steps.push(StepStatus { release: None, ..failed.clone() }),
            }
        }
    }

    /// Writes the final status, if the run is worth one.
    pub async fn finish(&self, has_failed: bool) -> Result<()> {
        if self.mode == Mode::Remove && !has_failed {
            return self.store.delete().await;
        }
        let steps = self.steps();
        self.state().log.end(&steps, has_failed);
        if !self.must_write() {
            return Ok(());
        }
        let cluster = ClusterStatus::read(&self.store.cluster()).await;
        {
            let status = &mut self.state().status;
            status.state = if has_failed { StepState::Failed } else { status.state_of_steps() };
            status.ended = Some(now());
            status.cluster = cluster.as_ref().ok().cloned().or(status.cluster.take());
        }
        self.flush().await.and(cluster.map(drop))
    }

    /// Changes a step, and may add orphans. `change` says whether that is worth writing.
    fn update(&self, name: &str, change: impl FnOnce(&mut StepStatus, &mut Vec<StepStatus>) -> bool) {
        let State { status, is_worth_writing, .. } = &mut *self.state();
        let mut orphans = Vec::new();
        if let Some(place) = self.place_of(name, &status.steps) {
            *is_worth_writing |= change(&mut status.steps[place], &mut orphans);
        }
        status.steps.extend(orphans);
    }

    fn place_of(&self, name: &str, steps: &[StepStatus]) -> Option<usize> {
        let is_it = |step: &StepStatus| step.name == name && step.state != StepState::Orphaned;
        let usual = self.places.get(name).copied().filter(|&place| steps.get(place).is_some_and(is_it));
        usual.or_else(|| steps.iter().position(is_it))
    }

    fn must_write(&self) -> bool {
        self.mode != Mode::Preview && self.state().is_worth_writing
    }

    /// Writes the progress, and ignores a failure. The final write includes the same progress, and fails the run if it
    /// fails too.
    async fn try_flush(&self) {
        if !self.defers_progress() {
            let _ = self.flush().await;
        }
    }

    /// The first write is never put off, as it tells later runs that this one has begun.
    fn defers_progress(&self) -> bool {
        self.is_large && self.covered.load(Ordering::Relaxed) > 0
    }

    /// Runs `work`, and meanwhile writes the progress that a large stack has put off.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let (running, mut ended) = tokio::sync::oneshot::channel::<()>();
        let work = async {
            let _running = running;
            work.await
        };
        // A write is never dropped halfway, or it could reach the server after the final one.
        let progress = async {
            while self.is_large && tokio::time::timeout(PROGRESS_INTERVAL, &mut ended).await.is_err() {
                let _ = self.flush().await;
            }
        };
        futures::join!(work, progress).0
    }

    /// Steps that queue up here share one write.
    pub async fn flush(&self) -> Result<()> {
        if !self.must_write() {
            return Ok(());
        }
        let number = self.asked.fetch_add(1, Ordering::Relaxed) + 1;
        let mut written = self.written.lock().await;
        if self.covered.load(Ordering::Relaxed) >= number {
            return Ok(());
        }
        let (asked, status) = (self.asked.load(Ordering::Relaxed), self.status());
        if written.as_ref() != Some(&status) {
            self.store.overwrite(&status, self.runs()).await?;
            *written = Some(status);
        }
        self.covered.store(asked, Ordering::Relaxed);
        Ok(())
    }
}

/// The place of each step that is in the stack.
fn places_of(steps: &[StepStatus]) -> HashMap<String, usize> {
    let in_stack = steps.iter().enumerate().filter(|(_, step)| step.state != StepState::Orphaned);
    in_stack.rev().map(|(place, step)| (step.name.clone(), place)).collect()
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
