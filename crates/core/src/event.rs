//! What happens during a run, for observers. The library itself prints nothing.

use std::sync::Arc;

use crate::mask::Masker;
use crate::report::{Change, HookRun, ObjectId};

/// Something that just happened. It serializes as `{"type": "warning", "data": …}`.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// Something deserves attention, but the run goes on.
    Warning(String),
    /// An object has been written, deleted or found unchanged.
    Object(Change),
    /// A hook is about to run.
    Hook(HookRun),
    /// A command whose output should be shown has ended, such as a helmfile's hook with `showlogs`.
    #[non_exhaustive]
    Output {
        /// Which command it is.
        source: String,
        /// The end of what it has printed, with secrets masked.
        text: String,
    },
    /// An object is being waited for. Sent again whenever the reason changes.
    #[non_exhaustive]
    Waiting {
        /// The object.
        object: ObjectId,
        /// Why it is not ready, or not gone.
        reason: String,
    },
    /// An object that was waited for is ready.
    Ready(ObjectId),
    /// An object that was waited for is gone.
    Gone(ObjectId),
    /// The run is delayed, because a request is being retried or another run holds the lock.
    Delayed(String),
    /// A download or upload has made progress.
    #[non_exhaustive]
    Transfer {
        /// What is being transferred.
        name: String,
        /// The bytes so far.
        done: u64,
        /// The total number of bytes, if it is known. In the last event of a transfer it equals `done`, and both are 0
        /// if the transfer failed.
        total: Option<u64>,
    },
    /// A stack is about to work on another cluster, because a step names that cluster's context.
    #[non_exhaustive]
    OtherCluster {
        /// The name of the context in the kubeconfig.
        context: String,
        /// The address of its API server.
        server: String,
    },
    /// A step of a stack has changed state.
    #[non_exhaustive]
    Step {
        /// The step's name.
        step: String,
        /// Its new state.
        state: StepState,
        /// Why, or what it did.
        message: String,
    },
    /// Something happened within a step of a stack.
    #[non_exhaustive]
    InStep {
        /// The step's name.
        step: String,
        /// What happened.
        event: Box<Event>,
    },
}

#[doc(hidden)]
impl Event {
    pub fn waiting(object: ObjectId, reason: impl Into<String>) -> Self {
        Self::Waiting { object, reason: reason.into() }
    }

    pub fn output(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Output { source: source.into(), text: text.into() }
    }

    pub fn transfer(name: impl Into<String>, done: u64, total: Option<u64>) -> Self {
        Self::Transfer { name: name.into(), done, total }
    }

    pub fn other_cluster(context: impl Into<String>, server: impl Into<String>) -> Self {
        Self::OtherCluster { context: context.into(), server: server.into() }
    }

    pub fn step(step: impl Into<String>, state: StepState, message: impl Into<String>) -> Self {
        Self::Step { step: step.into(), state, message: message.into() }
    }

    pub fn in_step(&self, step: impl Into<String>) -> Self {
        Self::InStep { step: step.into(), event: Box::new(self.clone()) }
    }
}

/// The state of a step in a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StepState {
    /// The step has not started.
    Pending,
    /// The step is running.
    Running,
    /// The step has succeeded.
    Succeeded,
    /// The step ended with an error.
    Failed,
    /// The step did not run, because a step that it needs did not succeed.
    Skipped,
    /// The step's `when` is false.
    Disabled,
    /// The step could not be previewed, because its inputs are not known yet.
    Deferred,
    /// The step is no longer in the stack, but its release is still installed.
    Orphaned,
    /// The step's release has been removed.
    Removed,
}

/// Where events go. The default drops them.
#[derive(Clone)]
pub struct Observer {
    observe: Arc<dyn Fn(&Event) + Send + Sync>,
    /// What this observer must not be shown, beyond the secrets that a run finds by itself.
    masker: Masker,
}

impl Observer {
    pub fn new(observe: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { observe: Arc::new(observe), masker: Masker::default() }
    }

    pub fn hiding(self, masker: Masker) -> Self {
        Self { masker, ..self }
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    pub fn send(&self, event: Event) {
        (self.observe)(&event);
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.send(Event::Warning(message.into()));
    }
}

impl Default for Observer {
    fn default() -> Self {
        Self::new(|_| {})
    }
}
