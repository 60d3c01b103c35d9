//! Which stack a release is a step of, so that two stacks do not take turns replacing each other's objects.
//!
//! It is a label on the newest record, which Helm too carries on to the next revision.

use serde_json::json;

use super::history::History;
use super::record::{ReleaseState, secret_id};
use super::{RECORD_WRITE, Release};
use crate::cluster::{PatchKind, Resource};
use crate::error::{Error, ErrorKind, Result};

pub(super) const KEEPER: &str = "deployer/stack";

fn keeper_of(history: &History) -> Option<&str> {
    let newest = history.heads.first().filter(|head| head.state != ReleaseState::Uninstalled)?;
    newest.metadata["labels"][KEEPER].as_str()
}

impl Release {
    /// The stack that has the release, if this run is another stack's.
    pub(super) fn other_keeper<'a>(&self, history: &'a History) -> Option<&'a str> {
        keeper_of(history).filter(|keeper| self.options.stack.as_deref().is_some_and(|ours| ours != *keeper))
    }

    pub(super) fn refuse_if_kept_by_another(&self, history: &History) -> Result<()> {
        let Some(other) = self.other_keeper(history).filter(|_| !self.options.adopt) else { return Ok(()) };
        let message = format!("the release {} is a step of the stack `{other}`", self.qualified_name());
        Err(Error::new(ErrorKind::Conflict, message).with_hint("rename the step, or take it over with `adopt: true`"))
    }

    /// For a release that gets no new revision.
    pub(super) async fn note_keeper(&self, history: &History) -> Result<()> {
        let (Some(stack), Some(newest)) = (self.options.stack.as_deref(), history.heads.first()) else { return Ok(()) };
        if keeper_of(history) != Some(stack) && !self.run.options.dry_run {
            let (id, label) =
                (secret_id(&self.name, &self.namespace, newest.revision), json!({"labels": {KEEPER: stack}}));
            let patch = json!({"metadata": label});
            self.run.cluster.patch(&Resource::secrets(), &id, PatchKind::Merge, &patch, RECORD_WRITE).await?;
        }
        Ok(())
    }
}
