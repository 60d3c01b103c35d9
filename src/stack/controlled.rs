//! What is different about a run that the controller makes.

use super::{RecordedRun, Stack};
use crate::error::{Error, ErrorKind, Result};
#[cfg(feature = "controller")]
use {
    super::input::BaseLocation,
    super::status::Store,
    super::{StackStatus, StepReport},
    crate::bundle::{Bundle, BundleLocation},
    crate::deployer::Deployer,
};

#[derive(Clone)]
pub(super) struct ControlledRun {
    /// The start time of a rollback that newer inputs have overridden. The run may undo that rollback, and no other.
    overridden_rollback: Option<String>,
}

/// When the newest run began, if it is a rollback that somebody has asked for.
fn newest_rollback(runs: &[RecordedRun]) -> Option<&str> {
    runs.last().filter(|run| run.rollback_to.is_some() && !run.atomic).map(|run| run.started.as_str())
}

impl Stack {
    /// Fails if somebody rolled the stack back after the controller's own check, and before this run got the lock.
    pub(super) fn yield_to_rollback(&self, runs: &[RecordedRun]) -> Result<()> {
        let Some(controlled) = self.options.controlled.as_ref().filter(|_| !self.options.dry_run) else {
            return Ok(());
        };
        match newest_rollback(runs) {
            Some(started) if controlled.overridden_rollback.as_deref() != Some(started) => {
                Err(Error::new(ErrorKind::Conflict, "the stack has just been rolled back").retryable(true))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(feature = "controller")]
impl Stack {
    /// Makes this a run of the controller. It ignores the `context` of its file, takes variables as a helmfile's state
    /// values, and refuses commands even in a preview. It finishes the revision of a killed run, and undoes no rollback but
    /// the one that began at this time.
    pub(crate) fn controlled(mut self, overridden_rollback: Option<String>) -> Self {
        self.options.controlled = Some(ControlledRun { overridden_rollback });
        self
    }

    /// The stack that a Stack resource has in its spec, given as the text of a file.
    pub(crate) fn from_spec(text: &str) -> Result<Self> {
        super::file::read(text.as_bytes(), "spec", BaseLocation::Folder("".into()))
    }

    /// As [`from_bundle`](Self::from_bundle), but downloads no images, and nothing for commands or hosts.
    pub(crate) async fn from_remote_bundle(location: BundleLocation) -> Result<(Self, String)> {
        let is_wanted = |path: &str| path.starts_with("stack/") && !path.starts_with(super::bundle::RUN_FOLDER);
        let bundle = Bundle::open_files(location, is_wanted).await?;
        let digest = bundle.contents().digest();
        Ok((Self::from_bundle(bundle).await?, digest))
    }

    /// The namespace that a resolved stack names for its status.
    pub(crate) fn status_namespace(&self) -> Result<Option<String>> {
        self.own_namespace(&self.scope()?)
    }
}

#[cfg(feature = "controller")]
impl StepReport {
    pub(crate) fn is_install_only(&self) -> bool {
        self.details.is_install_only
    }
}

#[cfg(feature = "controller")]
impl Deployer {
    /// A stack's status, and when its newest run began if that is a rollback.
    pub(crate) async fn status_and_rollback(
        &self,
        name: &str,
        namespace: &str,
    ) -> Result<(Option<StackStatus>, Option<String>)> {
        let mut store = Store::new(self.cluster(), name, namespace, Some(std::time::Duration::from_secs(30)));
        Ok((store.read().await?, newest_rollback(&store.runs).map(Into::into)))
    }
}
