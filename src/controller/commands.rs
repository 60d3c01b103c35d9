//! The calls with which a user reads a Stack resource, approves its plan, suspends it and asks for a run.

use std::time::Duration;

use serde_json::json;

use super::resource::{APPROVED, REQUESTED, stacks};
use super::status::{READY, RECONCILING};
use super::{ControlledStack, approval, writer};
use crate::cluster::{Backoff, Query};
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::saved_plan::SavedPlan;

impl Deployer {
    /// The Stack resource `name`, or `None` if there is none.
    ///
    /// Without a `namespace`, it looks in the namespace of the kubeconfig's context. If the Stack is not there, it
    /// returns the only Stack of that name in the cluster.
    pub async fn controlled_stack(&self, name: &str, namespace: Option<&str>) -> Result<Option<ControlledStack>> {
        let found = ControlledStack::read(self.cluster(), namespace.unwrap_or(self.default_namespace()), name).await?;
        if found.is_some() || namespace.is_some() {
            return Ok(found);
        }
        let mut namesakes = match writer(self.cluster()).list(&stacks(), None, &Query::named(name)).await {
            Err(failure) if failure.is(403) || failure.is(404) => return Ok(None),
            listed => Vec::from_iter(listed?.items.into_iter().map(ControlledStack::of)),
        };
        if namesakes.len() > 1 {
            let namespaces = Vec::from_iter(namesakes.iter().map(|stack| stack.namespace.as_str())).join(", ");
            return Err(Error::input(format!("there is a Stack `{name}` in each of {namespaces}"))
                .with_hint("choose one with `namespace`")
                .naming(&["namespace"]));
        }
        Ok(namesakes.pop())
    }

    /// Returns the plan of `stack` that awaits approval.
    pub async fn pending_plan(&self, stack: &ControlledStack) -> Result<SavedPlan> {
        let Some(pending) = &stack.status.plan else { return Err(no_plan(stack)) };
        approval::load(self.cluster(), stack, pending).await?.ok_or_else(|| {
            Error::new(ErrorKind::Conflict, format!("the plan {} has been replaced, edited or deleted", pending.id))
                .with_hint(format!("ask for a new plan with `deployer stack reconcile {}`", stack.name))
        })
    }

    /// Approves the plan that is in the status of `stack`, and not any later plan. Returns the updated Stack.
    pub async fn approve_plan(&self, stack: &ControlledStack) -> Result<ControlledStack> {
        let Some(pending) = &stack.status.plan else { return Err(no_plan(stack)) };
        let annotations = json!({APPROVED: pending.id, REQUESTED: new_request()});
        stack.patch(self.cluster(), json!({"metadata": {"annotations": annotations}})).await
    }

    /// Sets `suspend` in the spec. Returns the updated Stack.
    pub async fn suspend_stack(&self, stack: &ControlledStack, suspend: bool) -> Result<ControlledStack> {
        stack.patch(self.cluster(), json!({"spec": {"suspend": suspend}})).await
    }

    /// Asks the controller to check the source now. Returns the updated Stack.
    pub async fn request_reconcile(&self, stack: &ControlledStack) -> Result<ControlledStack> {
        stack.patch(self.cluster(), json!({"metadata": {"annotations": {REQUESTED: new_request()}}})).await
    }

    /// Waits until the controller has acted on the current spec and requests of `stack`. Returns the updated Stack,
    /// whose conditions give the result.
    pub async fn await_controller(&self, stack: &ControlledStack, timeout: Duration) -> Result<ControlledStack> {
        let (clock, mut backoff) = (self.cluster().with_deadline_in(Some(timeout)), Backoff::new(50, 1000));
        loop {
            let now = ControlledStack::read(self.cluster(), &stack.namespace, &stack.name).await?;
            let now = now.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{} has been deleted", stack.id())))?;
            let is_progressing =
                now.status.is(RECONCILING) && now.status.condition(READY).is_some_and(|it| it.status == "Unknown");
            let is_handled = now.status.handled_request.as_deref() == now.annotation(REQUESTED);
            if now.status.observed_generation >= stack.generation && is_handled && !is_progressing {
                return Ok(now);
            } else if tokio::time::Instant::now() >= clock.deadline() {
                let error = clock.timed_out(&format!("waiting for the controller to act on {}", stack.id()));
                return Err(if is_progressing { error } else { error.with_hint("check that a controller is running") });
            }
            backoff.pause().await;
        }
    }
}

fn new_request() -> String {
    jiff::Timestamp::now().to_string()
}

fn no_plan(stack: &ControlledStack) -> Error {
    Error::new(ErrorKind::NotFound, format!("{} has no plan that waits for approval", stack.id()))
}
