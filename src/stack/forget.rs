//! Removes a step from its stack, and leaves the step's release installed.

use futures::FutureExt;

use super::remove::Clusters;
use super::status::{IfDeleted, StackLock, StackStatus, StepRelease, StepStatus, Store};
use super::step::check_name;
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::event::StepState;
use crate::release::OwningStack;
use crate::spec::Options;
use crate::yaml::node::suggest;

impl Deployer {
    /// Removes `step` from the status and the history of the stack `name`, and returns the releases that the step had.
    /// They stay installed with their objects and revisions. Pruning, rolling back or removing the stack no longer
    /// touches them.
    ///
    /// If the step has moved to another release and left the old one behind, the step stays in the stack, and only the
    /// old release is forgotten. If the step is still in the stack file, the next run adopts its release again.
    pub async fn forget_step(&self, name: &str, namespace: Option<&str>, step: &str) -> Result<Vec<StepRelease>> {
        check_name("stack", name)?;
        let namespace = namespace.unwrap_or(self.default_namespace());
        let store = Store::new(self.cluster(), name, namespace, None);
        loop {
            let (lock, Some(stored)) = StackLock::wait_until_unlocked(self, store.clone(), false).await? else {
                return Err(self.no_stack_in(name, namespace).await);
            };
            let (deployer, store) = (lock.deployer(self), lock.store());
            let work = deployer.forget(step, stored.clone(), store).boxed();
            if let Some(outcome) = lock.guard(stored, IfDeleted::Stop, work).await? {
                return outcome;
            }
        }
    }

    async fn forget(&self, step: &str, mut status: StackStatus, store: Store) -> Result<Vec<StepRelease>> {
        let entries = take_entries(&mut status, step)?;
        let releases = Vec::from_iter(entries.iter().filter_map(|entry| entry.release.clone()));
        let observer = self.cluster().observer();
        let mut clusters = Clusters::new(self);
        clusters.connect_to_all(&entries).await;
        // The labels go first. After a kill in between, the same call finishes the work, and a prune spares the release.
        for release in &releases {
            match disown(release, &status, &clusters).boxed().await {
                // That its cluster is gone for good is one of the reasons to forget a step.
                Err(error)
                    if release.context.is_some()
                        && matches!(error.kind(), ErrorKind::Config | ErrorKind::Unreachable) =>
                {
                    observer.warn(format!(
                        "the release {} is still labelled as part of the stack: {}",
                        release.name,
                        error.message()
                    ));
                }
                outcome => outcome?,
            }
        }
        store.write_without(&status, &releases).await?;
        if entries.iter().any(|entry| !entry.is_idle()) {
            observer.warn(format!("remove `{step}` from the stack file, or the next run will adopt its release again"));
        }
        Ok(releases)
    }
}

fn take_entries(status: &mut StackStatus, step: &str) -> Result<Vec<StepStatus>> {
    let is_it = |entry: &StepStatus| entry.name == step && entry.release.is_some();
    let is_orphan = |entry: &StepStatus| entry.state == StepState::Orphaned;
    let has_orphan = status.steps.iter().any(|entry| is_it(entry) && is_orphan(entry));
    let entries = Vec::from_iter(status.steps.extract_if(.., |entry| is_it(entry) && is_orphan(entry) == has_orphan));
    if entries.is_empty() {
        let names = status.steps.iter().filter(|entry| entry.release.is_some()).map(|entry| entry.name.as_str());
        let error = Error::new(ErrorKind::NotFound, format!("the stack has no step `{step}` with a release"));
        return Err(error.with_hint(suggest(step, names)));
    }
    // The step that failed may be the one that goes, and a run that changes nothing would not write the status again.
    if entries.iter().any(|entry| !entry.is_idle()) && status.state != StepState::Running {
        status.state = status.state_of_steps();
    }
    Ok(entries)
}

async fn disown(release: &StepRelease, status: &StackStatus, clusters: &Clusters) -> Result<()> {
    let (name, namespace) = (status.name.clone(), status.namespace.clone());
    let stack =
        Some(OwningStack { name, namespace, name_suffices: true, revision: release.revision, removes_unowned: false });
    let options = Options { namespace: Some(release.namespace.clone()), stack, ..Options::default() };
    clusters.get(release.context.as_deref())?.open(&release.name, &options)?.leave_stack().await
}
