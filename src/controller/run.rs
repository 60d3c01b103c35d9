//! Runs a Stack's stack, unless a rollback holds or a plan has to be approved first.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;

use super::activity::Activity;
use super::cache::Workspace;
use super::reconcile::{Reconcile, Verdict};
use super::resource::APPROVED;
use super::source::{Inputs, Loader};
use super::spec::{Approval, Spec};
use super::status::{Phase, READY, Severity};
use super::tenant::{Target, Tenant};
use super::{Task, approval, lock};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::saved_plan::SavedPlan;
use crate::stack::{Stack, StackError, StackReport};

/// How often a run writes its progress to the status, and checks whether the Stack has changed.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds the memory of a large stack.
const STEPS_AT_ONCE: usize = 64;
const MOST_WARNINGS: usize = 5;

impl Reconcile<'_> {
    /// Returns `None` if the run was interrupted, because the Stack has changed.
    pub(super) async fn bring_up_to_date(
        &mut self,
        spec: &Spec,
        tenant: &mut Tenant<'_>,
        target: &Target,
        workspace: &Workspace,
    ) -> Result<Option<Verdict>> {
        let inputs = match (Loader { resource: &self.stack, spec, tenant, workspace }).load().boxed().await {
            Ok(inputs) => inputs,
            Err(error) => return Ok(Some(Verdict::failure("SourceFailed", [&error], Some(workspace)))),
        };
        let outcome = match self.is_held(&inputs, target).await {
            Ok(false) if spec.approval == Approval::Manual => {
                self.run_if_approved(&inputs, &tenant.home, target).boxed().await
            }
            Ok(false) => self.run(&inputs, None, target).boxed().await,
            Ok(true) => Ok(Some(held())),
            Err(error) => Err(error.into()),
        };
        let verdict = match outcome {
            Ok(verdict) => verdict,
            Err(_) if self.is_held(&inputs, target).await.unwrap_or(false) => Some(held()),
            Err(failure) => Some(Verdict::failure("RunFailed", failure.errors(), Some(workspace))),
        };
        if verdict.as_ref().is_some_and(|verdict| verdict.phase == Phase::Ready) {
            approval::withdraw(self.shared, &self.stack).await?;
            if self.status.plan.take().is_some() {
                approval::discard(tenant.home.cluster(), &self.stack).await?;
            }
        }
        Ok(verdict)
    }

    fn are_new(&self, inputs: &Inputs) -> bool {
        self.status.attempted_inputs.as_ref() != Some(&inputs.digest)
    }

    /// Whether somebody has rolled the stack back since these inputs were first applied.
    async fn is_held(&self, inputs: &Inputs, target: &Target) -> Result<bool> {
        let Some(namespace) = self.status.stack_namespace.as_ref().filter(|_| !self.are_new(inputs)) else {
            return Ok(false);
        };
        let (_, rollback) = target.deployer.status_and_rollback(&self.stack.name, namespace).await?;
        Ok(rollback.is_some() && rollback != self.status.overridden_rollback)
    }

    async fn run_if_approved(
        &mut self,
        inputs: &Inputs,
        home: &Deployer,
        target: &Target,
    ) -> Result<Option<Verdict>, StackError> {
        let is_approved = |id: &str| self.stack.annotation(APPROVED) == Some(id);
        let approved = self.status.plan.as_ref().filter(|plan| plan.inputs == inputs.digest && is_approved(&plan.id));
        if let Some(pending) = approved
            && let Some(plan) = approval::load(home.cluster(), &self.stack, pending).await?
        {
            match self.run(inputs, Some(plan), target).boxed().await {
                // The cluster has changed under the plan, so it takes a new one.
                Err(failure) if failure.errors().any(Error::needs_new_plan) => {}
                outcome => return outcome,
            }
        }

        let preview = inputs.stack.clone().controlled(None).concurrency(STEPS_AT_ONCE).make_plan();
        let report = target.deployer.for_one_task().ensure_stack(preview).boxed().await?;
        let plan = report.plan.as_ref().ok_or_else(|| Error::new(ErrorKind::Failed, "the preview made no plan"))?;
        if !report.changed() {
            // A plan with no changes needs no approval. Following it records the inputs, and waits until all is ready.
            return self.run(inputs, Some(plan.clone()), target).boxed().await;
        }
        approval::withdraw(self.shared, &self.stack).await?;
        let pending = approval::store(home.cluster(), &self.stack, plan, &inputs.digest, &inputs.revision).await?;
        let message = format!(
            "the plan {} waits for approval; see it with `deployer stack approve {} -n {}`",
            pending.id, self.stack.name, self.stack.namespace
        );
        self.status.plan = Some(pending);
        Ok(Some(Verdict::new(Phase::AwaitingApproval, "AwaitingApproval", message)))
    }

    async fn run(
        &mut self,
        inputs: &Inputs,
        plan: Option<SavedPlan>,
        target: &Target,
    ) -> Result<Option<Verdict>, StackError> {
        let stack = inputs.stack.clone().controlled(None).concurrency(STEPS_AT_ONCE).resolve().boxed().await?;
        let namespace = stack.status_namespace()?.unwrap_or_else(|| target.deployer.default_namespace().to_owned());
        let are_new = self.are_new(inputs);
        if are_new {
            self.status.overridden_rollback =
                target.deployer.status_and_rollback(&self.stack.name, &namespace).await?.1;
            self.status.attempted_inputs = Some(inputs.digest.clone());
            self.status.attempted_revision = Some(inputs.revision.clone());
        }
        self.status.stack_namespace = Some(namespace);
        // A retry keeps the last failure in view, and a run that is expected to change nothing writes nothing.
        let is_resumed =
            self.status.condition(READY).is_none_or(|it| ["Suspended", "AwaitingApproval"].contains(&&*it.reason));
        if are_new || is_resumed || self.stack.status.observed_generation != self.stack.generation {
            self.conclude(&Verdict::new(Phase::Progressing, "Progressing", format!("applying {}", inputs.revision)))
                .await?;
        }

        let stack =
            plan.into_iter().fold(stack.controlled(self.status.overridden_rollback.clone()), Stack::follow_plan);
        let activity = Arc::<Mutex<Activity>>::default();
        let Some(outcome) = self.supervise(stack, target, &activity).boxed().await else { return Ok(None) };
        let warnings = std::mem::take(&mut lock(&activity).warnings);
        for warning in warnings.iter().take(if are_new { MOST_WARNINGS } else { 0 }) {
            self.shared.announce(&self.stack, Severity::Warning, "RunWarning", warning).await;
        }
        self.run = Some((outcome.as_ref().unwrap_or_else(StackError::report).clone(), are_new));
        outcome?;
        self.status.revision = Some(inputs.revision.clone());
        Ok(Some(Verdict::new(Phase::Ready, "Succeeded", format!("applied {}", inputs.revision))))
    }

    /// Runs `stack`, and shows its progress. Returns `None` if the Stack changed while the run only waited: that change
    /// may well be the fix for what it waited for.
    async fn supervise(
        &mut self,
        stack: Stack,
        target: &Target,
        activity: &Arc<Mutex<Activity>>,
    ) -> Option<Result<StackReport, StackError>> {
        self.memory.repairer.iter().for_each(|repairer| repairer.is_running.store(true, Ordering::Relaxed));
        let noted = activity.clone();
        let deployer = target.deployer.for_one_task().on_event(move |event| lock(&noted).note(event));
        let mut run = Task::spawn(async move { deployer.ensure_stack(stack).boxed().await });
        loop {
            if let Ok(ended) = tokio::time::timeout(PROGRESS_INTERVAL, &mut run.0).await {
                return Some(
                    ended.unwrap_or_else(|_| Err(Error::new(ErrorKind::Failed, "the run has panicked").into())),
                );
            } else if self.known.is_outdated.load(Ordering::Relaxed) && lock(activity).only_waits() {
                return None;
            } else if self.status.condition(READY).is_some_and(|ready| ready.status == "Unknown") {
                self.refresh_steps(target).await;
                // The last write covers a failure of this one.
                let _ = self.write_status().await;
            }
        }
    }
}

fn held() -> Verdict {
    let message = "the stack has been rolled back, and stays so until its source or its spec changes";
    Verdict::new(Phase::Stalled, "RolledBack", message)
}
