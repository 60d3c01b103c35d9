//! Reads a stack's status, and removes the releases that it lists.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tracing::{Instrument, info_span};

use super::graph::Graph;
use super::moves::Moves;
use super::pace::DEFAULT_CONCURRENCY;
use super::rollback::Returns;
use super::status::{
    IfDeleted, Recorder, StackLock, StepRelease, StepStatus, Store, list_stacks, namespaces_with_stack,
};
use super::step::check_name;
use super::{Stack, StackError, StackOptions, StackReport, StackStatus, StepKind, StepReport};
use crate::deployer::{Deployer, ReleaseRef};
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Observer, StepState};
use crate::report::{Action, ReleaseAction, Report};
use crate::saved_plan::SavedPlan;
use crate::spec::{Options, declare};

/// Names a stack to remove, and holds the options for that. Pass it to [`Deployer::remove_stack`].
#[derive(Clone, Debug)]
#[must_use]
pub struct StackRemoval {
    name: String,
    options: RemovalOptions,
    /// When pruning: the steps that stay, and that may have taken objects over.
    moves: Option<Arc<Moves>>,
    /// When rolling back: the steps that stay, and that may get objects back.
    returns: Option<Arc<Returns>>,
}

declare! {
    #[derive(Clone, Debug, Default)]
    struct RemovalOptions for (StackRemoval.options) {
        /// The namespace of the stack's status. The default is the kubeconfig's.
        namespace: Option<String> => namespace(namespace: impl Into<String>) = Some(namespace.into()),
        /// Also deletes what holds data, such as claims, their owners, CRDs and Namespaces.
        delete_data: bool => delete_data() = true,
        /// Runs no hooks.
        no_hooks: bool => no_hooks() = true,
        /// Writes nothing, and reports what would happen.
        dry_run: bool => dry_run() = true,
        /// The time allowed for each step. The default is five minutes.
        timeout: Option<Duration> => timeout(timeout: Duration) = Some(timeout),
        /// When pruning: these three are as the stack has them.
        diff: bool,
        make_plan: bool,
        follows: Option<Arc<SavedPlan>>,
        concurrency: Option<usize>,
    }
}

impl StackRemoval {
    /// Names the stack to remove. The stack file is not needed.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), options: RemovalOptions::default(), moves: None, returns: None }
    }

    pub(super) fn for_pruning(stack: &Stack, moves: &Arc<Moves>) -> Self {
        let StackOptions { delete_data, dry_run, timeout, diff, make_plan, follows, concurrency, .. } =
            stack.options.clone();
        let options = RemovalOptions {
            delete_data,
            dry_run,
            timeout,
            diff,
            make_plan,
            follows,
            concurrency,
            ..RemovalOptions::default()
        };
        Self { name: stack.name.clone(), options, moves: Some(moves.clone()), returns: None }
    }

    pub(super) fn for_rollback(name: &str, options: &Options, returns: &Arc<Returns>) -> Self {
        let Options { delete_data, no_hooks, dry_run, diff, timeout, .. } = *options;
        let options = RemovalOptions { delete_data, no_hooks, dry_run, diff, timeout, ..RemovalOptions::default() };
        Self { options, returns: Some(returns.clone()), ..Self::new(name) }
    }
}

impl Deployer {
    /// The status of the stack `name`, or `None` if there is no such stack.
    ///
    /// Without a `namespace`, it looks in the namespace of the kubeconfig's context. If the stack is not there, it
    /// returns the only stack of that name in the cluster.
    pub async fn stack_status(&self, name: &str, namespace: Option<&str>) -> Result<Option<StackStatus>> {
        check_name("stack", name)?;
        let cluster = &self.cluster().with_deadline_in(None);
        let read = |namespace: &str| {
            let mut store = Store::new(cluster, name, namespace, None);
            async move { store.read().await }
        };
        let status = read(namespace.unwrap_or(cluster.default_namespace())).await?;
        if status.is_some() || namespace.is_some() {
            return Ok(status);
        }
        match namespaces_with_stack(cluster, name).await?.as_slice() {
            [] => Ok(None),
            [only] => read(only).await,
            several => Err(Error::input(format!("there is a stack `{name}` in each of {}", several.join(", ")))
                .with_hint("choose one with `namespace`")
                .naming(&["namespace"])),
        }
    }

    /// The status of each stack in `namespace`.
    pub async fn list_stacks(&self, namespace: &str) -> Result<Vec<StackStatus>> {
        crate::release::check_namespace(namespace)?;
        list_stacks(&self.cluster().with_deadline_in(None), Some(namespace)).await
    }

    /// The status of each stack in the cluster.
    pub async fn list_all_stacks(&self) -> Result<Vec<StackStatus>> {
        list_stacks(&self.cluster().with_deadline_in(None), None).await
    }

    /// The error for a run that writes, and does not find its stack. One elsewhere may be somebody else's, so it is only
    /// pointed out.
    pub(super) async fn no_stack_in(&self, name: &str, namespace: &str) -> Error {
        let others = namespaces_with_stack(&self.cluster().with_deadline_in(None), name).await.unwrap_or_default();
        let hints = others.iter().take(1).map(|other| format!("there is one in {other}: use `namespace {other}`"));
        hints.fold(no_stack(name, Some(namespace)), |error, hint| error.with_hint(hint).naming(&["namespace"]))
    }

    /// Removes the release of each step, after the steps that needed it, and then deletes the status. Removing a stack
    /// that does not exist succeeds.
    pub async fn remove_stack(&self, removal: StackRemoval) -> Result<StackReport, StackError> {
        let StackRemoval { name, options: RemovalOptions { namespace, dry_run, timeout, .. }, .. } = &removal;
        check_name("stack", name)?;
        let cluster = &self.cluster().with_deadline_in(*timeout);
        let store = Store::new(cluster, name, namespace.as_deref().unwrap_or(cluster.default_namespace()), *timeout);
        loop {
            let mut report = StackReport::new(name, *dry_run);
            let (lock, Some(status)) = StackLock::wait_until_unlocked(self, store.clone(), *dry_run).await? else {
                // A stack elsewhere may be somebody else's, so it is only pointed out.
                let cluster = &cluster.with_deadline_in(*timeout);
                if let (None, Some(other)) = (namespace, namespaces_with_stack(cluster, name).await?.first()) {
                    let message = format!(
                        "the stack `{name}` is in the namespace {other}, not in the namespace of the current context"
                    );
                    return Err(Error::new(ErrorKind::NotFound, message)
                        .with_hint(format!("use `namespace {other}`"))
                        .naming(&["namespace"])
                        .into());
                }
                return Ok(report);
            };

            let (entries, mut clusters) = (status.steps.clone(), Clusters::new(&lock.deployer(self)));
            for release in entries.iter().filter_map(|entry| entry.release.as_ref()) {
                clusters.connect(release.context.as_deref()).await?;
            }
            let recorder = Recorder::for_removal(lock.store(), status, *dry_run);
            let remover = Remover { removal: &removal, recorder: &recorder, observer: cluster.observer() };
            let work = Box::pin(async {
                report.steps = remover.remove(&entries, clusters, |entry| Objects::of(entry, &entries)).await;
                let recorded = recorder.finish(report.steps.iter().any(|step| step.error.is_some())).await;
                report.into_result(recorded.err())
            })
            .instrument(info_span!("remove_stack", stack = name));
            if let Some(outcome) = lock.guard(recorder.status(), IfDeleted::GoOn, work).await? {
                return outcome;
            }
        }
    }
}

pub(super) fn no_stack(name: &str, namespace: Option<&str>) -> Error {
    let place = namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
    Error::new(ErrorKind::NotFound, format!("there is no stack `{name}`{place}"))
}

/// A deployer for each kubeconfig context that steps name.
#[derive(Clone)]
pub(super) struct Clusters {
    own: Deployer,
    others: BTreeMap<String, Result<Deployer>>,
}

impl Clusters {
    pub fn new(own: &Deployer) -> Self {
        Self { own: own.sharing_discovery(), others: BTreeMap::new() }
    }

    pub async fn connect(&mut self, context: Option<&str>) -> Result<()> {
        if let Some(context) = context.filter(|context| !self.others.contains_key(*context)) {
            let other = self.own.in_context(context).await;
            if let Some(server) = other.as_ref().ok().and_then(Deployer::server) {
                self.own.cluster().observer().send(Event::other_cluster(context, server));
            }
            self.others.insert(context.to_owned(), other);
        }
        self.get(context).map(drop)
    }

    /// Connects to the clusters of the steps' releases. A context that cannot be used fails only the steps in it.
    pub async fn connect_to_all(&mut self, steps: &[StepStatus]) {
        for release in steps.iter().flat_map(|step| &step.release) {
            let _ = self.connect(release.context.as_deref()).await;
        }
    }

    pub fn get(&self, context: Option<&str>) -> Result<&Deployer> {
        let Some(context) = context else { return Ok(&self.own) };
        let unknown = || Error::new(ErrorKind::Config, format!("the context {context:?} is not connected"));
        self.others.get(context).ok_or_else(unknown)?.as_ref().map_err(Clone::clone)
    }
}

pub(super) struct Remover<'a> {
    pub removal: &'a StackRemoval,
    pub recorder: &'a Recorder,
    pub observer: &'a Observer,
}

/// What becomes of the objects of a release that is removed.
#[derive(Clone, Copy)]
pub(super) enum Objects {
    Delete,
    /// Keeps the Secrets, because a step that needed this one has left data that may need their passwords.
    DeleteButSecrets,
    /// The objects stay in the cluster, and belong to no release.
    GiveUp,
}

impl Objects {
    /// A YAML step that has run and has no release is `fieldsOnly`, and has disowned what its former release holds.
    fn of(entry: &StepStatus, all: &[StepStatus]) -> Self {
        let has_run = |step: &StepStatus| matches!(step.state, StepState::Succeeded | StepState::Failed);
        let is_fields_only = |step: &StepStatus| step.kind == StepKind::Yaml && step.release.is_none() && has_run(step);
        if all.iter().any(|step| step.name == entry.name && is_fields_only(step)) { Self::GiveUp } else { Self::Delete }
    }
}

/// How the removal of a step ended.
struct Outcome {
    /// Absent for a step that had installed nothing.
    report: Option<StepReport>,
    /// The failed step that blocks the removal. It is this step or one that needs it.
    failed: Option<String>,
}

impl Outcome {
    fn has_left_data(&self) -> bool {
        let is_no_data = |kind: &str| matches!(kind, "Namespace" | "CustomResourceDefinition" | "Secret");
        let mut changes = self.report.iter().filter_map(StepReport::report).flat_map(|report| &report.objects);
        changes.any(|change| change.action == Action::Kept && !is_no_data(&change.object.kind))
    }
}

impl Remover<'_> {
    /// Removes the releases of `entries`, each after those that needed it. What a failed one needs is kept.
    pub async fn remove(
        &self,
        entries: &[StepStatus],
        mut clusters: Clusters,
        objects: impl Fn(&StepStatus) -> Objects,
    ) -> Vec<StepReport> {
        clusters.connect_to_all(entries).await;
        let graph = Graph::of_entries(entries.iter()).reversed();
        let start = |place: usize, earlier: Vec<&Outcome>| {
            let entry = &entries[place];
            let objects = match objects(entry) {
                Objects::Delete if earlier.iter().any(|outcome| outcome.has_left_data()) => Objects::DeleteButSecrets,
                objects => objects,
            };
            self.step(entry, &clusters, objects, earlier.iter().find_map(|outcome| outcome.failed.clone()))
        };
        let bound = self.removal.options.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        let mut outcomes = self.recorder.during(graph.run_bounded(bound, start)).await;
        let order = graph.order().into_iter().chain(0..entries.len());
        order.filter_map(|place| outcomes[place].report.take()).collect()
    }

    async fn step(&self, entry: &StepStatus, clusters: &Clusters, objects: Objects, failed: Option<String>) -> Outcome {
        let Some(release) = &entry.release else { return Outcome { report: None, failed } };
        let (name, kind) = (&entry.name, entry.kind);
        let report = if let Some(failed) = &failed {
            StepReport::new(name, kind, StepState::Skipped, format!("{failed} needs it, and could not be removed"))
        } else {
            self.tell(entry, StepState::Running, "removing").await;
            match Box::pin(self.uninstall(name, release, clusters, objects)).await {
                Ok(report) if was_left(&report) => StepReport {
                    message: "no longer part of the stack, and left installed".into(),
                    ..StepReport::done(name, kind, StepState::Removed, report)
                },
                Ok(report) => StepReport::done(name, kind, StepState::Removed, report),
                Err(error) => StepReport::failed(name, kind, error),
            }
        };
        self.tell(entry, report.state, &report.message).await;
        Outcome { failed: failed.or(report.error.as_ref().map(|_| name.clone())), report: Some(report) }
    }

    async fn tell(&self, entry: &StepStatus, state: StepState, message: &str) {
        self.observer.send(Event::step(&entry.name, state, message));
        self.recorder.removal(entry, state, message.to_owned()).await;
    }

    /// Waits until the objects are gone, since their finalizers may need a controller that is removed next.
    async fn uninstall(
        &self,
        name: &str,
        release: &StepRelease,
        clusters: &Clusters,
        objects: Objects,
    ) -> Result<Report> {
        let (step, outer) = (name.to_owned(), self.observer.clone());
        let observer = Observer::new(move |event| outer.send(event.in_step(&step)));
        let RemovalOptions { delete_data, no_hooks, dry_run, timeout, .. } = self.removal.options;
        let keep_secrets = matches!(objects, Objects::DeleteButSecrets);
        let stack = Some(self.recorder.owning_stack(release, true).await?);
        let mut options =
            Options { delete_data, no_hooks, dry_run, timeout, keep_secrets, stack, ..Options::default() };
        self.removal.moves.iter().for_each(|moves| moves.attach(&mut options, None, release));
        (options.diff, options.make_plan) = (self.removal.options.diff, self.removal.options.make_plan);
        options.follows = self.removal.options.follows.as_ref().map(|plan| Arc::new(plan.of_step(name)));
        self.removal.returns.iter().for_each(|returns| returns.attach(&mut options, release));
        let removal = ReleaseRef { name: release.name.clone(), options }.namespace(&release.namespace).wait();
        let deployer = clusters.get(release.context.as_deref())?.with_observer(observer);
        match objects {
            _ if self.removal.returns.is_some() => {
                let release = deployer.open(&removal.name, &removal.options)?;
                release.finish(Box::pin(release.take_back_install()).await).await
            }
            Objects::Delete | Objects::DeleteButSecrets => deployer.remove(removal).await,
            Objects::GiveUp => {
                let release = deployer.open(&release.name, &removal.options)?;
                release.finish(Box::pin(release.give_up()).await).await
            }
        }
    }
}

/// Whether the release exists, and was not the stack's to remove.
fn was_left(report: &Report) -> bool {
    report.release.as_ref().is_some_and(|release| release.action == ReleaseAction::Unchanged && release.revision > 0)
}
