//! Finds the releases of steps that are no longer in the stack, have moved or are switched off, and that are still
//! installed.

use std::collections::BTreeSet;

use super::StepReport;
use super::ensure::{StackRun, lock};
use super::file;
use super::remove::{Objects, Remover, StackRemoval};
use super::status::{StepRelease, StepStatus};
use crate::deployer::Deployer;
use crate::error::Result;
use crate::event::StepState;
use crate::release::Revision;
use crate::spec::Options;

impl StackRun {
    /// A step whose `context` got another name for the same cluster has not moved, and has left nothing behind.
    pub async fn forget_aliases(&self) -> Result<()> {
        let (steps, mut clusters) = (self.recorder.steps(), self.clusters.clone());
        let mut newest = async |entry: &StepStatus| {
            let Some(release) = &entry.release else { return Ok(None) };
            clusters.connect(release.context.as_deref()).await?;
            newest_revision(clusters.get(release.context.as_deref())?, release).await
        };
        let (orphans, current): (Vec<_>, Vec<_>) = steps.iter().partition(|entry| entry.state == StepState::Orphaned);
        let is_namesake = |one: &StepStatus, other: &StepStatus| {
            let releases = one.release.as_ref().zip(other.release.as_ref());
            releases.is_some_and(|(one, other)| one.name == other.name && one.namespace == other.namespace)
        };
        for orphan in orphans {
            // A revision's time has nanoseconds, so no two are equal.
            for namesake in Vec::from_iter(current.iter().filter(|entry| is_namesake(entry, orphan))) {
                if let Some(revision) = newest(orphan).await?
                    && newest(namesake).await? == Some(revision)
                {
                    self.recorder.removal(orphan, StepState::Removed, String::new()).await;
                }
            }
        }
        Ok(())
    }

    fn is_fields_only(&self, name: &str) -> bool {
        let declared =
            self.loaded.stack.steps.iter().find(|step| step.name == name).and_then(|step| step.declaration());
        lock(&self.fields_only).contains(name)
            || declared.is_some_and(|step| file::is_fields_only(step, &self.loaded.scope))
    }

    /// Reports, or prunes, the releases of steps that have left the stack or are switched off.
    pub async fn deal_with_leftovers(&self, steps: &mut Vec<StepReport>) {
        let options = &self.loaded.stack.options;
        let off =
            BTreeSet::from_iter(steps.iter().filter(|step| step.state == StepState::Disabled).map(|step| &step.name));
        let is_leftover = |entry: &StepStatus| entry.state == StepState::Orphaned || off.contains(&entry.name);
        let leftovers: Vec<_> =
            self.recorder.steps().into_iter().filter(|entry| entry.release.is_some() && is_leftover(entry)).collect();
        let removal = StackRemoval::for_pruning(&self.loaded.stack, &self.moves);
        let remover = Remover { removal: &removal, recorder: &self.recorder, observer: &self.observer };

        // A step that has become `fieldsOnly` still wants its objects, and says that they are somebody else's now.
        let is_due = |name: &str| {
            steps.iter().any(|step| step.name == name && step.error.is_none() && step.state != StepState::Skipped)
        };
        let (given_up, leftovers): (Vec<_>, Vec<_>) =
            leftovers.into_iter().partition(|entry| is_due(&entry.name) && self.is_fields_only(&entry.name));
        steps.extend(remover.remove(&given_up, self.clusters.clone(), |_| Objects::GiveUp).await);

        let leftovers = self.loaded.selected_leftovers(leftovers);
        let has_failed = steps.iter().any(|step| step.error.is_some());
        let advice = if options.prune { "nothing is pruned after a failure" } else { "`prune` removes it" };

        if options.prune && !has_failed {
            let removed = remover.remove(&leftovers, self.clusters.clone(), |_| Objects::Delete).await;
            steps.retain(|step| step.state != StepState::Disabled || removed.iter().all(|gone| gone.name != step.name));
            return steps.extend(removed);
        }
        for entry in leftovers {
            if entry.state == StepState::Orphaned {
                let message = format!("{}; {advice}", entry.message);
                self.tell(&entry.name, entry.state, &message);
                steps.push(StepReport::new(&entry.name, entry.kind, entry.state, message));
            } else if let Some(step) = steps.iter_mut().find(|step| step.name == entry.name) {
                step.message = format!("{}, but it is still installed; {advice}", step.message);
            }
        }
    }
}

pub(super) async fn newest_revision(deployer: &Deployer, release: &StepRelease) -> Result<Option<Revision>> {
    let options = Options { namespace: Some(release.namespace.clone()), ..Options::default() };
    deployer.open(&release.name, &options)?.newest_revision().await
}
