//! Keeps the status up to date during a run.
//!
//! The status in memory always follows the run. It is written only from the moment that the run turns out to differ
//! from the last one, so a run that changes nothing writes nothing.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{ClusterStatus, StackStatus, StepRelease, StepStatus, Store};
use crate::error::{Error, ErrorKind, Result};
use crate::event::StepState;
use crate::stack::StepReport;

/// How often a write is tried again when other runs of the same stack get in between.
const MAX_CONFLICTS: usize = 50;

pub(in crate::stack) struct Recorder {
    state: Mutex<State>,
    writer: tokio::sync::Mutex<Writer>,
    /// The steps as they were stored when the run began.
    before: Vec<StepStatus>,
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
    /// What this run removed, which must not come back from another run's status.
    removed: Vec<StepStatus>,
}

struct Writer {
    store: Store,
    written: Option<StackStatus>,
}

impl Recorder {
    /// Starts a run of `steps`. Those not marked as selected keep the condition that they had.
    pub async fn for_ensure(mut store: Store, steps: Vec<(StepStatus, bool)>, dry_run: bool) -> Result<Self> {
        let stored = store.read().await?;
        let was_cut_short = stored.as_ref().is_none_or(|stored| stored.state == StepState::Running);
        #[cfg(feature = "hosts")]
        let build = stored.as_ref().and_then(|stored| stored.build.clone());
        let (before, cluster) = stored.map(|stored| (stored.steps, stored.cluster)).unwrap_or_default();
        let mut leftover = before.clone();
        let mut current = Vec::new();
        for (step, is_selected) in steps {
            let is_same = |old: &StepStatus| old.name == step.name && old.state != StepState::Orphaned;
            current.push(match leftover.iter().position(is_same).map(|place| leftover.remove(place)) {
                Some(old) if is_selected => StepStatus { release: old.release, ..step },
                Some(old) => old,
                None => step,
            });
        }
        current.extend(leftover.into_iter().filter(|old| old.release.is_some()).map(StepStatus::orphaned));

        let layout = |step: &StepStatus| (step.name.clone(), step.needs.clone(), step.state == StepState::Orphaned);
        let is_worth_writing = was_cut_short || !current.iter().map(layout).eq(before.iter().map(layout));
        let (name, namespace, state) = (store.stack.clone(), store.namespace().to_owned(), StepState::Running);
        let status = StackStatus {
            name,
            namespace,
            state,
            started: now(),
            ended: None,
            steps: current,
            cluster,
            #[cfg(feature = "hosts")]
            build,
        };
        Ok(Self::new(store, status, before, is_worth_writing, if dry_run { Mode::Preview } else { Mode::Ensure }))
    }

    pub fn for_removal(store: Store, stored: StackStatus, dry_run: bool) -> Self {
        let before = stored.steps.clone();
        let status = StackStatus { state: StepState::Running, started: now(), ended: None, ..stored };
        Self::new(store, status, before, true, if dry_run { Mode::Preview } else { Mode::Remove })
    }

    fn new(store: Store, status: StackStatus, before: Vec<StepStatus>, is_worth_writing: bool, mode: Mode) -> Self {
        let state = Mutex::new(State { status, is_worth_writing, removed: Vec::new() });
        Self { state, writer: tokio::sync::Mutex::new(Writer { store, written: None }), before, mode }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn steps(&self) -> Vec<StepStatus> {
        self.state().status.steps.clone()
    }

    fn earlier(&self, name: &str) -> Option<&StepStatus> {
        self.before.iter().find(|step| step.name == name && step.state != StepState::Orphaned)
    }

    pub fn has_succeeded_before(&self, name: &str) -> bool {
        self.earlier(name).is_some_and(|step| step.state == StepState::Succeeded)
    }

    pub fn has_release(&self, name: &str, release: &StepRelease) -> bool {
        let mut releases = self.before.iter().filter(|step| step.name == name).flat_map(|step| &step.release);
        releases.any(|known| known.is_in_place_of(release))
    }

    pub fn forget_release(&self, name: &str) {
        self.update(name, |step, _| step.release.take().is_some());
    }

    /// Notes that a step begins, and where its release goes. When this returns, a later run can find that release.
    pub async fn begin(&self, name: &str, release: Option<StepRelease>) -> Result<()> {
        self.update(name, |step, orphans| {
            let moved = StepStatus { release, ..step.clone() };
            let stays = step.shares_release_with(&moved) || step.release == moved.release;
            if !stays {
                let old = std::mem::replace(step, moved);
                orphans.extend(old.release.is_some().then(|| old.orphaned()));
            }
            orphans.retain(|orphan| !orphan.shares_release_with(step));
            (step.state, step.started) = (StepState::Running, Some(now()));
            !stays || !self.has_succeeded_before(name)
        });
        self.flush().await
    }

    /// Notes that the run has changed something.
    pub async fn note_change(&self) {
        self.state().is_worth_writing = true;
        self.try_flush().await;
    }

    /// Notes how a step ended, and what it has installed.
    pub async fn end(&self, report: &StepReport, message: String) {
        let (name, state) = (&report.name, report.state);
        let installed = report.report().and_then(|report| report.release.as_ref()).filter(|_| report.error.is_none());
        self.update(name, |step, _| {
            (step.state, step.message) = (state, message);
            step.ended = step.started.is_some().then(now);
            if let (Some(release), Some(installed)) = (&mut step.release, installed) {
                release.revision = Some(installed.revision);
                if let Some((source, version)) = report.details.origin.clone() {
                    (release.source, release.version) = (Some(source), Some(version));
                }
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
        {
            let mut guard = self.state();
            let State { status, is_worth_writing, removed } = &mut *guard;
            *is_worth_writing = true;
            removed.extend((state == StepState::Removed).then(|| entry.clone()));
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

    /// Writes the final status, if the run is worth one.
    pub async fn finish(&self, has_failed: bool) -> Result<()> {
        if self.mode == Mode::Remove && !has_failed {
            return self.writer.lock().await.store.delete().await;
        }
        if !self.must_write() {
            return Ok(());
        }
        let cluster = self.writer.lock().await.store.cluster();
        let cluster = ClusterStatus::read(&cluster).await;
        {
            let status = &mut self.state().status;
            let has = |state| status.steps.iter().any(|step| step.state == state);
            status.state = match () {
                () if has_failed || has(StepState::Failed) => StepState::Failed,
                () if has(StepState::Pending) || has(StepState::Skipped) || has(StepState::Running) => {
                    StepState::Pending
                }
                () => StepState::Succeeded,
            };
            status.ended = Some(now());
            status.cluster = cluster.as_ref().ok().cloned().or(status.cluster.take());
        }
        self.flush().await.and(cluster.map(drop))
    }

    /// Changes a step and the list of orphans. `change` says whether that is worth writing.
    fn update(&self, name: &str, change: impl FnOnce(&mut StepStatus, &mut Vec<StepStatus>) -> bool) {
        let State { status, is_worth_writing, .. } = &mut *self.state();
        let mut orphans = status.steps.extract_if(.., |step| step.state == StepState::Orphaned).collect();
        if let Some(step) = status.steps.iter_mut().find(|step| step.name == name) {
            *is_worth_writing |= change(step, &mut orphans);
        }
        status.steps.extend(orphans);
    }

    fn must_write(&self) -> bool {
        self.mode != Mode::Preview && self.state().is_worth_writing
    }

    /// Progress that cannot be written is no reason to fail a step: the last write covers it, or fails the run.
    async fn try_flush(&self) {
        let _ = self.flush().await;
    }

    /// Steps that queue up here share one write.
    pub async fn flush(&self) -> Result<()> {
        if !self.must_write() {
            return Ok(());
        }
        let Writer { store, written } = &mut *self.writer.lock().await;
        for _ in 0..MAX_CONFLICTS {
            let status = self.state().status.clone();
            let is_gone_for_good = self.mode == Mode::Remove && !store.exists();
            if is_gone_for_good || written.as_ref() == Some(&status) || store.write(&status).await? {
                *written = Some(status);
                return Ok(());
            }
            if let Some(theirs) = store.read().await? {
                self.keep_track_of(theirs.steps);
            }
        }
        Err(store.blame(Error::new(ErrorKind::Conflict, "other runs keep writing it").retryable(true)))
    }

    /// Takes over the releases that another run has recorded and we know nothing of, lest they be forgotten.
    fn keep_track_of(&self, theirs: Vec<StepStatus>) {
        let State { status, removed, .. } = &mut *self.state();
        for entry in theirs.into_iter().filter(|entry| entry.release.is_some()) {
            if status.steps.iter().chain(&*removed).any(|ours| ours.shares_release_with(&entry)) {
                continue;
            }
            let has_not_begun = |ours: &&mut StepStatus| ours.name == entry.name && ours.release.is_none();
            match status.steps.iter_mut().find(has_not_begun) {
                Some(ours) => ours.release = entry.release,
                None => status.steps.push(entry.orphaned()),
            }
        }
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
