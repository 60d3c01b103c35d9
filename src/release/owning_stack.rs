//! Which stack a release is a step of, so that a stack replaces and removes only its own releases.
//!
//! Two labels on the newest record name the stack. Helm too carries them on to the next revision.

use serde_json::{Map, Value, json};

use super::Release;
use super::history::History;
use super::record::{Record, ReleaseState};
use super::storage::record_writer;
use crate::apply::Executor;
use crate::cluster::PatchKind;
use crate::error::{Error, ErrorKind, Result};
use crate::report::ReleaseAction;

const NAME_LABEL: &str = "deployer/stack";
const NAMESPACE_LABEL: &str = "deployer/stack-namespace";
pub(super) const STACK_LABELS: [&str; 2] = [NAME_LABEL, NAMESPACE_LABEL];

/// The stack that a run is a step of.
#[derive(Clone, Debug)]
pub(crate) struct OwningStack {
    pub name: String,
    /// The namespace of the stack's status. Stacks in different namespaces may have the same name.
    pub namespace: String,
    /// Whether the release is this stack's if its record has the stack's name and no namespace, as older ones do.
    pub name_suffices: bool,
    /// The revision that the step last left, according to the stack's status.
    pub revision: Option<u32>,
    /// Whether the user has named the release for removal. It then stays only if another stack owns it.
    pub removes_unowned: bool,
}

impl OwningStack {
    pub(super) fn labels(&self) -> Map<String, Value> {
        let labels = [(NAME_LABEL, &self.name), (NAMESPACE_LABEL, &self.namespace)];
        labels.into_iter().map(|(key, value)| (key.to_owned(), value.as_str().into())).collect()
    }

    fn owner_of(&self, history: &History) -> Owner {
        let newest = history.heads.first().filter(|head| head.state != ReleaseState::Uninstalled);
        let label = |key: &str| newest?.metadata["labels"][key].as_str();
        match (label(NAME_LABEL), label(NAMESPACE_LABEL)) {
            (None, _) => Owner::NoStack,
            (Some(name), Some(namespace)) if name == self.name && namespace == self.namespace => Owner::ThisStack,
            (Some(name), Some(namespace)) => Owner::Other(format!("the stack `{name}` in the namespace {namespace}")),
            (Some(name), None) if name != self.name => Owner::Other(format!("the stack `{name}`")),
            (Some(_), None) if self.name_suffices => Owner::ThisStack,
            (Some(name), None) => Owner::Other(format!("the stack `{name}` in another namespace")),
        }
    }

    /// Why the stack may neither remove the release with this history nor take objects from it.
    pub(super) fn reason_to_leave(&self, history: &History) -> Option<String> {
        let newest = history.newest().filter(|record| record.state() != ReleaseState::Uninstalled)?;
        match self.owner_of(history) {
            Owner::Other(other) => Some(format!("it is now a step of {other}")),
            _ if self.removes_unowned => None,
            Owner::NoStack => Some("the stack did not install it".to_owned()),
            Owner::ThisStack => {
                self.was_changed_by_helm(newest).then(|| "Helm has upgraded it since the stack's last run".to_owned())
            }
        }
    }

    /// `helm test` rewrites a record too, and so drops our additions to it, but makes no revision.
    fn was_changed_by_helm(&self, record: &Record) -> bool {
        let was_tested = record.hooks.iter().any(|hook| hook.runs_on("test") && hook.last_run["phase"] != "");
        record.provenance.is_none() && !(was_tested && self.revision == Some(record.revision))
    }
}

#[derive(PartialEq)]
enum Owner {
    ThisStack,
    NoStack,
    /// Another stack, in words.
    Other(String),
}

/// The name of the stack that the release is a step of.
pub(super) fn stack_name(history: &History) -> Option<&str> {
    history.heads.first()?.metadata["labels"][NAME_LABEL].as_str()
}

impl Release {
    pub(super) fn is_step_of_own_stack(&self, history: &History) -> bool {
        self.options.stack.as_ref().is_some_and(|stack| stack.owner_of(history) == Owner::ThisStack)
    }

    pub(super) fn refuse_if_another_stack_owns(&self, history: &History) -> Result<()> {
        let stack = self.options.stack.as_ref().filter(|_| !self.options.adopt);
        let Some(Owner::Other(other)) = stack.map(|stack| stack.owner_of(history)) else { return Ok(()) };
        let message = format!("the release {} is a step of {other}", self.qualified_name());
        Err(Error::new(ErrorKind::Conflict, message)
            .with_hint("give the step another `release` or namespace, or take the release over with `adopt: true`"))
    }

    /// In a stack's run, returns true if the stack may not remove the release, and reports that the release stays.
    pub(super) fn leave_unless_stack_owns(&self, history: &History) -> bool {
        let reason = self.options.stack.as_ref().and_then(|stack| stack.reason_to_leave(history));
        let Some((reason, newest)) = reason.zip(history.newest()) else { return false };
        self.run.journal.warn(&format!("the release {} stays, because {reason}", self.qualified_name()));
        self.report(newest.revision, ReleaseAction::Unchanged, None);
        true
    }

    /// Takes the labels of this run's stack off the release. Its next revision gets them from the newest, and so has none.
    pub async fn leave_stack(&self) -> Result<()> {
        let history = self.wait_until_unlocked().await?;
        let newest = history.heads.first().filter(|_| self.is_step_of_own_stack(&history));
        if let Some((newest, executor)) = newest.zip(Executor::new(&self.run)) {
            let id = self.record_id(newest.revision);
            let patch = json!({"metadata": {"labels": {NAME_LABEL: null, NAMESPACE_LABEL: null}}});
            self.storage.patch(&record_writer(&executor), &id, PatchKind::Merge, &patch).await?;
        }
        Ok(())
    }

    /// Labels a release that gets no new revision.
    pub(super) async fn note_owning_stack(&self, executor: &Executor, history: &History) -> Result<()> {
        let Some((stack, newest)) = self.options.stack.as_ref().zip(history.heads.first()) else { return Ok(()) };
        if stack.owner_of(history) != Owner::ThisStack {
            let id = self.record_id(newest.revision);
            let patch = json!({"metadata": {"labels": stack.labels()}});
            self.storage.patch(&record_writer(executor), &id, PatchKind::Merge, &patch).await?;
        }
        Ok(())
    }
}
