//! Repairs drift as soon as a watch shows it.
//!
//! A repair works from the release's record, and not from the source, so it needs no download and no render. It
//! therefore continues while the source is down, a plan awaits approval, a rollback holds, or a run waits for another
//! step. Whatever the record cannot decide is left to a run of the whole stack.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::fight::Fights;
use super::status::{CONTESTED, Condition, Severity};
use super::tenant::Target;
use super::watches::{Listener, Subscription};
use super::{ControlledStack, MANAGER, REQUEST_TIME, Shared, Task};
use crate::deployer::Deployer;
use crate::error::Result;
use crate::release::Restored;
use crate::report::{Action, Change, ObjectId, Report};
use crate::spec::{Options, Validation};
use crate::stack::StepRelease;

/// Changes that come within this time share one repair.
const DEBOUNCE: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const STEPS_AT_ONCE: usize = 8;
const MOST_NAMED: usize = 10;

/// The task that repairs one Stack's drift. It ends when this is dropped.
pub(super) struct Repairer {
    messages: mpsc::UnboundedSender<Message>,
    /// Whether a run of the stack is under way, whose revisions are not known yet.
    pub is_running: Arc<AtomicBool>,
    _task: Task,
}

/// A step whose objects are to be kept as they are.
pub(super) struct Installed {
    pub step: String,
    pub release: Option<StepRelease>,
    /// What a run has just done to the step's objects. Without that, its record says which they are.
    pub changes: Option<Vec<Change>>,
    /// Whether that run had no new inputs, so that everything it changed was drift.
    pub was_repair: bool,
}

enum Message {
    Keep(Box<Target>, Vec<Installed>),
    Changed { step: Arc<str>, object: ObjectId },
}

impl Repairer {
    pub fn start(shared: &Arc<Shared>, stack: &ControlledStack, target: Target) -> Self {
        let ((messages, inbox), is_running) = (mpsc::unbounded_channel(), Arc::<AtomicBool>::default());
        let worker = Worker {
            shared: shared.clone(),
            stack: stack.only_name(),
            target,
            messages: messages.clone(),
            is_running: is_running.clone(),
            steps: HashMap::new(),
            fights: Fights::default(),
            reported_fight: stack.status.condition(CONTESTED).map(|condition| condition.message.clone()),
        };
        Self { messages, is_running, _task: Task::spawn(worker.work(inbox)) }
    }

    /// Sets the steps whose drift is repaired from now on.
    pub fn keep(&self, target: Target, steps: Vec<Installed>) {
        // It fails only if the task has panicked, and the runs at each interval still repair drift then.
        let _ = self.messages.send(Message::Keep(Box::new(target), steps));
    }
}

struct Worker {
    shared: Arc<Shared>,
    stack: ControlledStack,
    target: Target,
    messages: mpsc::UnboundedSender<Message>,
    is_running: Arc<AtomicBool>,
    steps: HashMap<Arc<str>, Step>,
    fights: Fights,
    /// What the condition `Contested` says now.
    reported_fight: Option<String>,
}

struct Step {
    release: Option<StepRelease>,
    listener: Listener,
    objects: HashMap<ObjectId, Subscription>,
    /// The revision that `objects` are those of.
    listed_revision: Option<u32>,
    /// The objects that may differ from what they should be.
    suspects: HashSet<ObjectId>,
    due: Option<Instant>,
    /// How many checks in a row could not be completed.
    failed_checks: u32,
    /// The state of the release for which a run of the whole stack has already been requested.
    escalated_for: Option<Restored>,
}

impl Step {
    fn check_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn try_later(&mut self) {
        self.check_by(Instant::now() + Duration::from_millis(500 << self.failed_checks.min(8)).min(LONGEST_RETRY));
        self.failed_checks += 1;
    }

    /// Whether the stack's status knows of the release in this state.
    fn expects(&self, found: Restored) -> bool {
        let Some(StepRelease { revision, failed_revision, .. }) = &self.release else { return true };
        match found {
            Restored::Revision(number) => *revision == Some(number),
            Restored::NotDeployed(number) => *failed_revision == Some(number),
            Restored::Busy | Restored::Absent => revision.is_none(),
        }
    }
}

impl Worker {
    async fn work(mut self, mut inbox: mpsc::UnboundedReceiver<Message>) {
        loop {
            let next = self.steps.values().filter_map(|step| step.due).chain(self.fights.next_calm()).min();
            let is_due = next.is_some_and(|next| next <= Instant::now());
            let mut messages = Vec::new();
            tokio::select! {
                biased;
                _ = inbox.recv_many(&mut messages, 1024), if !is_due || !inbox.is_empty() => {}
                () = tokio::time::sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
            for message in messages {
                match message {
                    Message::Keep(target, steps) => self.keep(*target, steps).boxed().await,
                    Message::Changed { step, object } => self.suspect(&step, object),
                }
            }
            self.check_due_steps().boxed().await;
            self.report_fights().boxed().await;
        }
    }

    fn suspect(&mut self, step: &str, object: ObjectId) {
        if let Some(step) = self.steps.get_mut(step) {
            step.check_by(self.fights.turn_of(&object, Instant::now() + DEBOUNCE));
            step.suspects.insert(object);
        }
    }

    async fn keep(&mut self, target: Target, installed: Vec<Installed>) {
        let mut former = std::mem::take(&mut self.steps);
        if target.viewpoint.remote != self.target.viewpoint.remote {
            former.clear();
        }
        self.target = target;
        let deployer = self.deployer();
        for Installed { step: name, release, changes, was_repair } in installed {
            let name = Arc::<str>::from(name);
            let mut step = former.remove(&name).unwrap_or_else(|| self.new_step(&name));
            let has_new_revision = step.release != release;
            step.release = release;
            if has_new_revision && (changes.is_none() || step.listed_revision.is_some()) {
                step.check_by(Instant::now());
            }
            if changes.is_some() {
                step.escalated_for = None;
            }
            let revision = step.release.as_ref().and_then(|release| release.revision);
            self.steps.insert(name.clone(), step);
            if let Some(changes) = changes {
                if was_repair {
                    self.note_repairs(&changes).await;
                }
                self.watch(&name, &changes, revision, &deployer).await;
            }
        }
    }

    fn new_step(&self, name: &Arc<str>) -> Step {
        let (messages, step) = (self.messages.clone(), name.clone());
        let listener = move |object: &ObjectId| {
            drop(messages.send(Message::Changed { step: step.clone(), object: object.clone() }))
        };
        let (release, objects, listed_revision, suspects, due, failed_checks, escalated_for) = Default::default();
        Step {
            listener: Arc::new(listener),
            release,
            objects,
            listed_revision,
            suspects,
            due,
            failed_checks,
            escalated_for,
        }
    }

    /// All that one deployer does shares one discovery.
    fn deployer(&self) -> Deployer {
        self.target.deployer.for_one_task().sharing_discovery()
    }

    /// Watches the objects that `changes` has left in place, and no others of this step.
    async fn watch(&mut self, name: &str, changes: &[Change], revision: Option<u32>, deployer: &Deployer) {
        let Some(step) = self.steps.get_mut(name) else { return };
        let stays = |change: &&Change| !matches!(change.action, Action::Deleted | Action::Kept);
        let wanted: HashSet<_> = changes.iter().filter(stays).map(|change| &change.object).collect();
        step.objects.retain(|object, _| wanted.contains(object));
        step.suspects.retain(|object| wanted.contains(object));
        step.listed_revision = revision;
        let new = Vec::from_iter(wanted.into_iter().filter(|object| !step.objects.contains_key(object)));
        if new.is_empty() {
            return;
        }
        let Ok(kinds) = deployer.known_kinds(REQUEST_TIME).await else {
            step.listed_revision = None;
            return step.try_later();
        };
        for object in new {
            if let Some(resource) = kinds.find_in_group(&object.group, &object.kind) {
                let subscription =
                    self.shared.watches.subscribe(&self.target.viewpoint, resource, object, &step.listener);
                step.objects.insert(object.clone(), subscription);
                // It may have changed since it was read.
                step.suspects.insert(object.clone());
                step.check_by(Instant::now() + DEBOUNCE);
            }
        }
    }

    async fn check_due_steps(&mut self) {
        let now = Instant::now();
        let due = self.steps.iter_mut().filter_map(|(name, step)| {
            step.due.take_if(|due| *due <= now).map(|_| (name.clone(), step.release.clone()))
        });
        let due = Vec::from_iter(due);
        if due.is_empty() {
            return;
        }
        let (deployer, shared) = (self.deployer(), self.shared.clone());
        let check = |(name, release): (Arc<str>, Option<StepRelease>)| {
            let (deployer, shared) = (deployer.clone(), shared.clone());
            async move {
                let Some(release) = release else { return (name, Ok((Restored::Absent, Report::default()))) };
                (name, shared.repairs.run(restore(&deployer, &release).boxed()).await)
            }
        };
        // A check that holds a lock must not stand still while the outcome of another is dealt with.
        let outcomes: Vec<_> = stream::iter(due).map(check).buffer_unordered(STEPS_AT_ONCE).collect().await;
        for (name, outcome) in outcomes {
            self.conclude(&name, outcome, &deployer).await;
        }
    }

    async fn conclude(&mut self, name: &str, outcome: Result<(Restored, Report)>, deployer: &Deployer) {
        let is_running = self.is_running.load(Ordering::Relaxed);
        let Some(step) = self.steps.get_mut(name) else { return };
        let (found, report) = match outcome {
            Ok((Restored::Busy, _)) => return step.try_later(),
            Ok((found, _)) if is_running && !step.expects(found) => return step.try_later(),
            Ok(outcome) => outcome,
            Err(error) => {
                step.try_later();
                // One failure may be a run that is moving the object to another step.
                if step.failed_checks == 2 {
                    let note = format!("step `{name}`: {error}");
                    self.shared.announce(&self.stack, Severity::Warning, "RepairFailed", &note).await;
                }
                return;
            }
        };
        step.failed_checks = 0;
        // A chart's `crds/` and the objects of a step that only sets fields are in no record.
        report.objects.iter().for_each(|change| _ = step.suspects.remove(&change.object));
        let has_unrecorded = !std::mem::take(&mut step.suspects).is_empty();
        let mut needs_run = has_unrecorded && (step.release.is_none() || matches!(found, Restored::Revision(_)));
        if let Some(release) =
            step.release.as_ref().filter(|_| !step.expects(found) && step.escalated_for != Some(found))
        {
            let (id, now) = (ObjectId::new("", "release", Some(&release.namespace), &release.name), Instant::now());
            if self.fights.turn_of(&id, now) > now {
                step.check_by(self.fights.turn_of(&id, now));
            } else {
                self.fights.note_repair(&id, &[], now);
                (needs_run, step.escalated_for) = (true, Some(found));
            }
        }
        if let Restored::Revision(number) = found
            && step.listed_revision != Some(number)
        {
            self.watch(name, &report.objects, Some(number), deployer).await;
        }
        self.note_repairs(&report.objects).await;
        if needs_run {
            self.shared.queue.request(&self.stack);
        }
    }

    async fn note_repairs(&mut self, changes: &[Change]) {
        let repaired = Vec::from_iter(changes.iter().filter(|change| change.action.is_change()));
        repaired.iter().for_each(|it| self.fights.note_repair(&it.object, &it.taken_from, Instant::now()));
        self.shared.metrics.note_repairs(repaired.len());
        let describe = |change: &&Change| match (change.action, change.taken_from.as_slice()) {
            (Action::Created, _) => format!("{} had been deleted", change.object),
            (_, []) => format!("{} had been changed", change.object),
            (_, rivals) => format!("{} had been changed by {}", change.object, rivals.join(" and ")),
        };
        let mut lines = Vec::from_iter(repaired.iter().take(MOST_NAMED).map(describe));
        lines.extend((repaired.len() > MOST_NAMED).then(|| format!("and {} more", repaired.len() - MOST_NAMED)));
        if !lines.is_empty() {
            self.shared.announce(&self.stack, Severity::Normal, "Repaired", &lines.join("; ")).await;
        }
    }

    async fn report_fights(&mut self) {
        self.fights.forget_calm(Instant::now());
        let fight = self.fights.describe();
        if fight == self.reported_fight {
            return;
        }
        let conditions = Vec::from_iter(fight.iter().map(|text| Condition::new(CONTESTED, "True", "Fight", text)));
        let (manager, status) = (format!("{MANAGER}-repair"), json!({"conditions": conditions}));
        if self.shared.write_status(&self.stack, &manager, status).await.is_ok() {
            if let Some(note) = &fight {
                self.shared.announce(&self.stack, Severity::Warning, CONTESTED, note).await;
            }
            self.reported_fight = fight;
        }
    }
}

async fn restore(deployer: &Deployer, release: &StepRelease) -> Result<(Restored, Report)> {
    // The server has taken these objects before, so a field that it does not know is no reason to fail now.
    let (namespace, timeout, validation) = (Some(release.namespace.clone()), Some(REQUEST_TIME), Validation::Warn);
    let handle = deployer.open(&release.name, &Options { namespace, timeout, validation, ..Options::default() })?;
    let found = handle.restore().boxed().await;
    let report = handle.finish(found.clone().map(drop)).await?;
    Ok((found?, report))
}
