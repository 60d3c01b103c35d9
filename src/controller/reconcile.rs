//! Reconciles one Stack: does what is due, reports the result, and decides when to reconcile it again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::FutureExt;
use serde_json::json;
use tokio::time::Instant;

use super::cache::Workspace;
use super::queue::{Key, Known};
use super::repair::{Installed, Repairer};
use super::resource::REQUESTED;
use super::spec::Spec;
use super::status::{CONTESTED, ControllerStatus, Phase, READY, Severity, StepSummary};
use super::tenant::{Target, Tenant};
use super::watches::Subscription;
use super::{ControlledStack, MANAGER, Shared, source};
use crate::error::{Error, ErrorKind, Result};
use crate::event::StepState;
use crate::report::{ReleaseAction, ReleaseChange};
use crate::stack::{StackReport, StepStatus};

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

/// What is kept from one reconcile of a Stack to the next. It is only a cache, so a new leader can start without it.
#[derive(Default)]
pub(super) struct Memory {
    pub target: Option<Target>,
    pub repairer: Option<Repairer>,
    /// For the Secrets and ConfigMaps that the spec names.
    pub subscriptions: Vec<Subscription>,
    /// How many reconciles in a row have failed.
    pub failures: u32,
}

/// How a reconcile ended.
pub(super) struct Verdict {
    pub phase: Phase,
    pub reason: &'static str,
    pub message: String,
}

pub(super) struct Reconcile<'a> {
    pub shared: &'a Arc<Shared>,
    pub known: &'a Known,
    pub memory: &'a mut Memory,
    /// Its status is the one that was last written.
    pub stack: ControlledStack,
    pub status: ControllerStatus,
    /// What a run has done, and whether it had new inputs.
    pub run: Option<(StackReport, bool)>,
}

/// Returns how long to wait before the next reconcile, or `None` to wait for a change.
pub(super) async fn reconcile(shared: &Arc<Shared>, key: &Key, known: &Known) -> Result<Option<Duration>> {
    let mut memory = known.memory.lock().await;
    let slots = if memory.failures == 0 { &shared.runs } else { &shared.retries };
    let work = async {
        known.is_outdated.store(false, Ordering::Relaxed);
        let Some(stack) = ControlledStack::read(shared.deployer.cluster(), &key.0, &key.1).await? else {
            return Ok(None);
        };
        let status = ControllerStatus { observed_generation: stack.generation, ..stack.status.clone() };
        Reconcile { shared, known, memory: &mut memory, stack, status, run: None }.carry_out(key).boxed().await
    };
    slots.run(work.boxed()).await
}

impl Verdict {
    pub fn new(phase: Phase, reason: &'static str, message: impl Into<String>) -> Self {
        Self { phase, reason, message: message.into() }
    }

    pub fn failure<'e>(
        reason: &'static str,
        errors: impl IntoIterator<Item = &'e Error>,
        workspace: Option<&Workspace>,
    ) -> Self {
        let errors = Vec::from_iter(errors);
        let is_lasting = |error: &&Error| {
            matches!(error.kind(), ErrorKind::Input | ErrorKind::Template | ErrorKind::Limit | ErrorKind::Config)
        };
        let phase = if errors.iter().all(is_lasting) { Phase::Stalled } else { Phase::Retrying };
        Self::new(
            phase,
            reason,
            Vec::from_iter(errors.iter().map(|error| source::describe(error, workspace))).join("\n"),
        )
    }
}

impl Reconcile<'_> {
    async fn carry_out(mut self, key: &Key) -> Result<Option<Duration>> {
        let (started, spec) = (Instant::now(), self.stack.spec());
        let verdict = match &spec {
            _ if self.stack.is_deleted() => self.finalize(&spec).boxed().await?,
            Err(error) => Some(Verdict::failure("InvalidSpec", [error], None)),
            Ok(spec) => {
                self.keep_finalizer(spec.prune).await?;
                if spec.suspend {
                    *self.memory = Memory::default();
                    Some(Verdict::new(Phase::Suspended, "Suspended", "the controller leaves this Stack alone"))
                } else {
                    self.as_tenant(spec).boxed().await?
                }
            }
        };
        // With no verdict the Stack is gone, or its run has given way to a change that is in the queue already.
        let Some(verdict) = verdict else { return Ok(None) };
        self.status.handled_request = self.stack.annotation(REQUESTED).map(Into::into);
        self.conclude(&verdict).await?;
        if self.shared.queue.is_known(key) {
            self.shared.metrics.note_reconcile(
                key.clone(),
                verdict.phase == Phase::Ready,
                verdict.reason,
                started.elapsed(),
            );
        }

        let interval = spec.unwrap_or_default().interval();
        let has_failed = matches!(verdict.phase, Phase::Retrying | Phase::Stalled);
        self.memory.failures = if has_failed { self.memory.failures.saturating_add(1) } else { 0 };
        let pause = match verdict.phase {
            Phase::Suspended => return Ok(None),
            Phase::Retrying => {
                (FIRST_RETRY * (1 << (self.memory.failures - 1).min(16))).min(LONGEST_RETRY).min(interval)
            }
            _ => interval,
        };
        // Stacks that were created together drift apart.
        Ok(Some(pause.mul_f64(0.9 + fastrand::f64() / 10.0)))
    }

    async fn as_tenant(&mut self, spec: &Spec) -> Result<Option<Verdict>> {
        let shared = self.shared;
        let mut tenant = match Tenant::of(shared, &self.stack, spec) {
            Ok(tenant) => tenant,
            Err(error) => return Ok(Some(Verdict::failure("InvalidSpec", [&error], None))),
        };
        let verdict = match tenant.target(spec, self.memory.target.as_ref()).boxed().await {
            Err(error) => {
                // Whoever takes a kubeconfig away means to end its use.
                (self.memory.target, self.memory.repairer) = (None, None);
                Ok(Some(Verdict::failure("KubeConfigFailed", [&error], None)))
            }
            Ok(target) => {
                self.memory.target = Some(target.clone());
                if self.memory.repairer.is_none() {
                    // After a restart, repairs must not wait for a run that may take minutes.
                    self.keep_installed(&target).boxed().await;
                }
                let workspace = shared.cache.take(self.stack.uid(), &shared.addresses)?;
                let verdict = self.bring_up_to_date(spec, &mut tenant, &target, &workspace).boxed().await;
                self.keep_installed(&target).boxed().await;
                shared.cache.give_back(workspace).await;
                verdict
            }
        };
        self.memory.subscriptions = tenant.subscriptions;
        verdict
    }

    /// Copies the steps from the stack's own status. Returns them, unless that cannot be read now.
    pub async fn refresh_steps(&mut self, target: &Target) -> Option<Vec<StepStatus>> {
        let namespace = self.status.stack_namespace.as_ref()?;
        let (stored, _) = target.deployer.status_and_rollback(&self.stack.name, namespace).await.ok()?;
        let steps = stored.map(|stored| stored.steps).unwrap_or_default();
        let mut install_only: HashSet<_> =
            self.status.steps.iter().filter(|it| it.install_only).map(|it| it.name.clone()).collect();
        for step in self.run.iter().flat_map(|(report, _)| &report.steps).filter(|it| it.state == StepState::Succeeded)
        {
            _ = if step.is_install_only() {
                install_only.insert(step.name.clone())
            } else {
                install_only.remove(&step.name)
            };
        }
        self.status.steps = steps.iter().map(|step| StepSummary::of(step, install_only.contains(&step.name))).collect();
        Some(steps)
    }

    /// Tells the repairer what is installed now.
    async fn keep_installed(&mut self, target: &Target) {
        let steps = self.refresh_steps(target).await;
        if self.status.stack_namespace.is_none() {
            return;
        }
        let repairer =
            self.memory.repairer.get_or_insert_with(|| Repairer::start(self.shared, &self.stack, target.clone()));
        if let Some(steps) = steps {
            let (report, has_new_inputs) = self.run.take().unwrap_or_default();
            let succeeded = report.steps.iter().filter(|step| step.state == StepState::Succeeded);
            let reports: HashMap<_, _> = succeeded.filter_map(|step| Some((&step.name, step.report()?))).collect();
            let is_kept = |(step, summary): &(StepStatus, &StepSummary)| {
                !summary.install_only && !matches!(step.state, StepState::Orphaned | StepState::Disabled)
            };
            let installed = steps.into_iter().zip(&self.status.steps).filter(is_kept).map(|(step, _)| {
                let report = reports.get(&step.name);
                let is_same_revision = |it: &ReleaseChange| it.action == ReleaseAction::Unchanged;
                Installed {
                    changes: report.map(|report| report.objects.clone()),
                    was_repair: !has_new_inputs
                        && report.is_some_and(|it| it.release.as_ref().is_none_or(is_same_revision)),
                    step: step.name,
                    release: step.release,
                }
            });
            repairer.keep(target.clone(), installed.collect());
        }
        repairer.is_running.store(false, Ordering::Relaxed);
    }

    /// Writes the conditions, and records an Event if they say something new.
    pub async fn conclude(&mut self, verdict: &Verdict) -> Result<()> {
        let Verdict { phase, reason, message } = verdict;
        let said =
            |status: &ControllerStatus| status.condition(READY).map(|it| (it.reason.clone(), it.message.clone()));
        let before = said(&self.stack.status);
        self.status.enter(*phase, reason, message);
        self.write_status().await?;
        let severity = match phase {
            _ if said(&self.status) == before => return Ok(()),
            Phase::Progressing => return Ok(()),
            Phase::Retrying | Phase::Stalled => Severity::Warning,
            _ => Severity::Normal,
        };
        self.shared.announce(&self.stack, severity, reason, message).await;
        Ok(())
    }

    /// Writes nothing if the status is as it was.
    pub async fn write_status(&mut self) -> Result<()> {
        for status in [&mut self.status, &mut self.stack.status] {
            status.conditions.retain(|condition| condition.name != CONTESTED);
        }
        if self.status != self.stack.status {
            self.shared.write_status(&self.stack, MANAGER, json!(self.status)).await?;
            self.stack.status.clone_from(&self.status);
        }
        Ok(())
    }
}
