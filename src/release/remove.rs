//! Removing a release.

use std::collections::HashSet;

use super::history::History;
use super::ownership::keep_inhabited;
use super::record::{Provenance, Record, ReleaseState};
use super::{Pass, Release};
use crate::apply::Item;
use crate::error::Result;
use crate::report::ReleaseAction;

/// What stays beyond what always does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sparing {
    NothingMore,
    /// For a reinstall.
    Secrets,
    /// For undoing a failed install.
    Adopted,
}

impl Release {
    pub async fn remove(&self) -> Result<()> {
        loop {
            let history = self.await_turn().await?;
            if self.leave_unless_stack_owns(&history) {
                return Ok(());
            }
            if let Pass::Done = self.as_recorded(&history).uninstall(&history, Sparing::NothingMore).await? {
                return Ok(());
            }
        }
    }

    pub(super) async fn uninstall(&self, history: &History, sparing: Sparing) -> Result<Pass> {
        let Some(newest) = history.newest() else {
            self.report(0, ReleaseAction::Unchanged, None);
            return Ok(Pass::Done);
        };
        let mut record = newest.clone();
        let (mut items, stray_hooks) = self.belongings(history, sparing).await?;
        // The records are in it, and the lock with them.
        let is_doomed = |item: &Item| self.is_own_namespace(item) && self.run.options.delete_data && !item.is_exempt();
        let is_keeping = items
            .iter()
            .any(|item| item.is_exempt() && item.live.is_some() && item.id.namespace.as_ref() == Some(&self.namespace));
        let namespace: Vec<Item> = items.extract_if(.., |item| is_doomed(item) && !is_keeping).collect();
        let wait = self.run.options.wait || sparing == Sparing::Secrets;

        if self.run.options.dry_run {
            self.take_down(&mut record, items, wait).await?;
        } else {
            let Some((lock, release)) = self.lock(history.heads.first()).await? else { return Ok(Pass::Overtaken) };
            let outcome = async {
                release.delete_hooks(&mut record, "pre-delete").await?;
                // A rerun after a kill must still see the objects of the revisions before this one.
                if record.state().was_deployed() {
                    record.set_state(ReleaseState::Uninstalling, Some("Deletion under way"));
                    record.provenance.get_or_insert_with(Provenance::empty);
                    lock.update(&record).await?;
                }
                release.run.prune(items, wait).await?;
                release.delete_strays(&stray_hooks).await?;
                release.delete_hooks(&mut record, "post-delete").await?;
                for head in history.heads.iter().rev() {
                    release.delete_record(head).await?;
                }
                Ok(())
            }
            .await;
            match outcome {
                Ok(()) => lock.forget(),
                Err(_) if lock.is_lost() => return Ok(Pass::Overtaken),
                Err(error) => {
                    // Should this fail too, the first error is the one to tell.
                    let _ = lock.release(None).await;
                    return Err(error);
                }
            }
        }
        self.run.prune(namespace, wait).await?;
        self.report(newest.revision, ReleaseAction::Removed, None);
        Ok(Pass::Done)
    }

    /// What a removal would do.
    async fn take_down(&self, record: &mut Record, items: Vec<Item>, wait: bool) -> Result<()> {
        self.delete_hooks(record, "pre-delete").await?;
        self.run.prune(items, wait).await?;
        self.delete_hooks(record, "post-delete").await
    }

    /// Runs the hooks of a removal. Once it is under way, what its first hooks need may be gone.
    async fn delete_hooks(&self, record: &mut Record, event: &'static str) -> Result<()> {
        match record.state() {
            ReleaseState::Uninstalled => Ok(()),
            ReleaseState::Uninstalling if event == "pre-delete" => Ok(()),
            _ => self.run_event(&mut record.hooks, event).await,
        }
    }

    /// The release's objects, with those to be kept marked so, and the hooks that an unfinished revision left.
    async fn belongings(&self, history: &History, sparing: Sparing) -> Result<(Vec<Item>, Vec<Item>)> {
        let former = self.former(history, &*self.run.discovery().await?).await?;
        let mut seen = HashSet::new();
        let mut items: Vec<Item> = former.all().filter(|item| seen.insert(item.id.clone())).cloned().collect();
        let mut hooks: Vec<Item> = former.hooks.iter().filter(|item| seen.insert(item.id.clone())).cloned().collect();
        self.run.read_live(items.iter_mut().chain(&mut hooks).collect()).await?;
        for item in &mut items {
            if item
                .object
                .annotation("helm.sh/resource-policy")
                .is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
            {
                item.keep("helm.sh/resource-policy is keep");
            } else if sparing == Sparing::Secrets && item.id.is("", "Secret") && !self.run.options.delete_data {
                item.keep("kept volumes may need its passwords");
            } else if sparing == Sparing::Secrets && self.is_own_namespace(item) {
                item.keep("it holds the release's records");
            } else if sparing == Sparing::Adopted && former.adopted.contains(&item.id) {
                item.keep("it was there before the release took it");
            }
            self.keep_if_foreign(item);
        }
        keep_inhabited(&self.run, &mut items, &self.qualified_name()).await?;
        Ok((items, hooks))
    }
}
