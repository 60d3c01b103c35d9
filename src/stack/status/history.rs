//! The runs that changed a stack. They are stored beside its status, and in the same writes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::encoding::{to_json, unpack};
use super::{StackStatus, StepRelease, StepStatus};
use crate::error::{Error, ErrorKind, Result};
use crate::event::StepState;
use crate::spec::Options;
use crate::stack::StepKind;

const FORMAT: u64 = 1;
const MAX_RUNS: usize = 20;
/// The most steps that all recorded runs have together. Every run of the stack has to read them.
const MAX_RECORDED_STEPS: usize = 15_000;

/// One run in a stack's history. It holds no values, variables, outputs or messages.
///
/// Times are in RFC 3339, in UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RecordedRun {
    /// The run's number, from 1.
    pub number: u32,
    /// `Succeeded`, `Failed` or `Running`. A run that was killed stays `Running`.
    pub state: StepState,
    /// When it began.
    pub started: String,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// The stack's environment at that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// For a rollback, the number of the run that it went back to. The number 0 means that it undid the stack's first
    /// install.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u32>,
    /// Whether it was an atomic run, or the rollback of one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub atomic: bool,
    /// The steps as the run left them, followed by those that were no longer in the stack but still installed.
    pub steps: Vec<RecordedStep>,
    /// The steps whose releases it removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
}

/// One step of a [`RecordedRun`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RecordedStep {
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: StepKind,
    /// The state in which the run left the step.
    pub state: StepState,
    /// Whether the run changed it.
    #[serde(default)]
    pub changed: bool,
    /// The steps that it needed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// Its release, with the last revision that had succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<StepRelease>,
    /// A time at which the release had that revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::stack) seen: Option<String>,
    /// Absent for a run of a version that kept no history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::stack) options: Option<StepOptions>,
}

/// The options of a step that its rollback has to follow, with no file at hand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::stack) struct StepOptions {
    #[serde(skip_serializing_if = "is_default")]
    pub no_wait: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub no_hooks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub recreate: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_seconds: Option<u64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl StepOptions {
    pub fn of(options: &Options) -> Self {
        Self {
            // Criteria may hold values, so they are not stored. The rules that they replace might never be met.
            no_wait: !(options.wait || options.rollback_on_failure) || !options.wait_for.is_empty(),
            no_hooks: options.no_hooks,
            recreate: options.recreate,
            timeout_seconds: options.timeout.map(|timeout| timeout.as_secs().max(1)),
        }
    }
}

impl RecordedRun {
    fn starting(number: u32) -> Self {
        let (ended, environment, rollback_to, atomic, steps, removed) = Default::default();
        let started = Timestamp::now().to_string();
        Self { number, state: StepState::Running, started, ended, environment, rollback_to, atomic, steps, removed }
    }

    pub(in crate::stack) fn has_succeeded(&self) -> bool {
        self.state == StepState::Succeeded
    }

    pub(in crate::stack) fn step_with(&self, release: &StepRelease) -> Option<&RecordedStep> {
        self.steps.iter().find(|step| step.release.as_ref().is_some_and(|it| it.is_same_as(release)))
    }

    /// The revision of each release that has one.
    pub(in crate::stack) fn revisions(&self) -> BTreeSet<(&str, &str, Option<&str>, u32)> {
        let releases = self.steps.iter().flat_map(|step| &step.release);
        releases.filter_map(|it| Some((&*it.name, &*it.namespace, it.context.as_deref(), it.revision?))).collect()
    }
}

/// The history, while a run adds itself to it.
#[derive(Clone)]
pub(in crate::stack) struct RunLog {
    earlier: Vec<RecordedRun>,
    current: RecordedRun,
    notes: BTreeMap<String, Note>,
}

/// What the current run knows of a step, beyond its status.
#[derive(Clone, Default)]
pub(super) struct Note {
    pub changed: bool,
    pub seen: Option<Timestamp>,
    pub options: Option<StepOptions>,
}

impl RunLog {
    pub fn new(mut earlier: Vec<RecordedRun>, rollback_to: Option<u32>, atomic: bool) -> Self {
        // A rollback that is finished by a second command is still one run.
        let resumed =
            earlier.pop_if(|it| rollback_to.is_some() && it.rollback_to == rollback_to && !it.has_succeeded());
        let fresh = RecordedRun::starting(earlier.last().map_or(1, |run| run.number.saturating_add(1)));
        let environment = earlier.last().and_then(|run| run.environment.clone());
        let current = match resumed {
            Some(run) => RecordedRun { state: StepState::Running, ended: None, ..run },
            None => RecordedRun { environment, rollback_to, atomic, ..fresh },
        };
        Self { earlier, current, notes: BTreeMap::new() }
    }

    pub(super) fn set_environment(&mut self, name: Option<String>) {
        self.current.environment = name;
    }

    pub(super) fn note(&mut self, step: &str) -> &mut Note {
        self.notes.entry(step.to_owned()).or_default()
    }

    /// With `has_revision`, the status has the revision that the step's release is at right now.
    pub(super) fn note_end(&mut self, step: &str, changed: bool, has_revision: bool) {
        let note = self.note(step);
        note.changed |= changed;
        note.seen = has_revision.then(Timestamp::now).or(note.seen);
    }

    /// Only the first call counts.
    pub(super) fn end(&mut self, steps: &[StepStatus], has_failed: bool) {
        if self.current.ended.is_none() {
            let state = if has_failed { StepState::Failed } else { StepState::Succeeded };
            self.current = RecordedRun { state, ended: Some(Timestamp::now().to_string()), ..self.with_steps(steps) };
        }
    }

    /// The history as it is to be stored when the steps have come this far.
    pub(super) fn runs(&self, steps: &[StepStatus]) -> Vec<RecordedRun> {
        let run = if self.current.ended.is_some() { self.current.clone() } else { self.with_steps(steps) };
        let is_news = !run.has_succeeded()
            || self.earlier.last().is_some_and(|previous| !previous.has_succeeded())
            || self.earlier.last().is_some_and(|it| it.environment.is_some() && it.environment != run.environment)
            || run.steps.iter().any(|step| step.changed)
            || !run.removed.is_empty();
        let mut runs = Vec::from_iter(self.earlier.iter().cloned().chain(is_news.then_some(run)));
        let is_too_long = |runs: &[RecordedRun]| {
            runs.len() > MAX_RUNS || runs.iter().map(|run| run.steps.len()).sum::<usize>() > MAX_RECORDED_STEPS
        };
        while is_too_long(&runs) && drop_one(&mut runs) {}
        runs
    }

    fn with_steps(&self, steps: &[StepStatus]) -> RecordedRun {
        let previous = self.earlier.last().map_or(&[][..], |run| &run.steps);
        let by_release = previous.iter().rev().filter_map(|step| Some((step.release.as_ref()?.key(), step)));
        let by_release: HashMap<_, _> = by_release.collect();
        let record = |step: &StepStatus| {
            let before = step.release.as_ref().and_then(|release| by_release.get(&release.key()).copied());
            let note = self.notes.get(&step.name).filter(|_| step.state != StepState::Orphaned);
            let Note { changed, seen, options } = note.cloned().unwrap_or_default();
            let revision = step.release.as_ref().and_then(|release| release.revision);
            // The revision may have been made by a machine whose clock is ahead.
            let seen = seen.max(before.and_then(|it| it.seen.as_ref()?.parse().ok()));
            RecordedStep {
                name: step.name.clone(),
                kind: step.kind,
                state: step.state,
                changed: changed || revision != before.and_then(|it| it.release.as_ref()?.revision),
                needs: step.needs.clone(),
                release: step.release.clone(),
                seen: revision.and(seen).map(|time| time.to_string()),
                options: step.release.as_ref().and(options.or(before.and_then(|it| it.options))),
            }
        };
        let mut run = RecordedRun { steps: steps.iter().map(record).collect(), ..self.current.clone() };
        let releases: HashSet<_> = steps.iter().flat_map(|step| &step.release).map(StepRelease::key).collect();
        let is_gone = |step: &&RecordedStep| step.release.as_ref().is_some_and(|it| !releases.contains(&it.key()));
        run.removed = previous.iter().filter(is_gone).map(|it| it.name.clone()).collect();
        run
    }
}

/// Drops one run to make room, unless all are needed. Runs that made no revision go first. Otherwise a stack with a
/// command that runs every time would soon have no run to roll back to.
pub(super) fn drop_one(runs: &mut Vec<RecordedRun>) -> bool {
    let Some((newest, earlier)) = runs.split_last() else { return false };
    let last_good = earlier.iter().rfind(|run| run.has_succeeded()).map(|run| run.number);
    let may_go = |&place: &usize| ![newest.rollback_to, last_good].contains(&Some(runs[place].number));
    let is_repeat = |&place: &usize| {
        runs[..place].last().is_some_and(|previous| {
            previous.revisions() == runs[place].revisions()
                && (previous.has_succeeded() || !runs[place].has_succeeded())
        })
    };
    let mut candidates = (0..earlier.len()).filter(may_go);
    let place = candidates.clone().find(is_repeat).or(candidates.next());
    place.map(|place| runs.remove(place)).is_some()
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "Runs: Deserialize<'de> + Default"))]
struct Stored<Runs> {
    format: Option<u64>,
    #[serde(default)]
    runs: Runs,
}

pub(super) fn encode(runs: &[RecordedRun]) -> String {
    to_json(&Stored { format: Some(FORMAT), runs })
}

/// Reads the stored history. If it does not lead up to `status`, that was written by a version that kept no history or
/// by a removal that failed, and counts as one more run.
pub(super) fn decode(stored: Option<&str>, status: &StackStatus) -> Result<Vec<RecordedRun>> {
    let runs = stored.map(parse).transpose()?.unwrap_or_default();
    let mut log = RunLog::new(runs, None, false);
    // A status has whole seconds.
    let ended = status.ended.as_ref().and_then(|time| time.parse::<Timestamp>().ok());
    let latest = ended.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());
    let seen = latest.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    status.steps.iter().for_each(|step| log.note(&step.name).seen = Some(seen));
    let mut run = log.with_steps(&status.steps);
    if run.revisions() != log.earlier.last().map(RecordedRun::revisions).unwrap_or_default() {
        for orphan in run.steps.iter_mut().filter(|step| step.state == StepState::Orphaned) {
            orphan.seen = Some(seen.to_string());
        }
        let state = if status.state == StepState::Pending { StepState::Succeeded } else { status.state };
        log.earlier.push(RecordedRun { state, started: status.started.clone(), ended: status.ended.clone(), ..run });
    }
    Ok(log.earlier)
}

fn parse(text: &str) -> Result<Vec<RecordedRun>> {
    let damaged = |why: String| {
        Error::new(ErrorKind::Conflict, format!("its history cannot be read: {why}"))
            .with_hint("delete the key `history` from the ConfigMap; the earlier runs are then forgotten")
    };
    let text = unpack(text).map_err(damaged)?;
    let stored: Stored<Option<&RawValue>> = serde_json::from_str(&text).map_err(|cause| damaged(cause.to_string()))?;
    match stored.format {
        Some(FORMAT) => {
            serde_json::from_str(stored.runs.map_or("", RawValue::get)).map_err(|cause| damaged(cause.to_string()))
        }
        Some(other) => Err(Error::new(
            ErrorKind::Conflict,
            format!("its history has format {other}, but this version reads format {FORMAT}"),
        )
        .with_hint("use a newer version of deployer")),
        None => Err(damaged("it names no format".into())),
    }
}
