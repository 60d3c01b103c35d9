//! Removing a release.

use std::collections::HashSet;

use super::history::History;
use super::hooks::Batch;
use super::ownership::keep_inhabited;
use super::record::{Provenance, Record, ReleaseState};
use super::{Pass, Release};
use crate::apply::Item;
use crate::error::{ErrorKind, Result};
use crate::report::{ObjectId, ReleaseAction};

/// Objects to keep on removal, besides those that hold data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sparing {
    NothingMore,
    /// For a reinstall.
    Secrets,
    /// For undoing a failed install.
    Adopted,
}

/// What a removal is about.
struct Belongings {
    /// The release's objects, with those that stay marked so.
    items: Vec<Item>,
    /// The data that stays, for a later removal to find.
    kept: Vec<ObjectId>,
    /// Whether there is a list of kept data, and nothing on it is going to stay.
    ends_kept_list: bool,
    /// What the hooks of an unfinished revision have left.
    stray_hooks: Vec<Item>,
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
        let Some(newest) = history.newest() else { return self.remove_absent(history).await.map(|()| Pass::Done) };
        let mut record = newest.clone();
        let Belongings { mut items, kept, ends_kept_list, stray_hooks } = self.belongings(history, sparing).await?;
        let mut before = self.plan_delete_hooks(&record, "pre-delete").await?;
        let mut after = self.plan_delete_hooks(&record, "post-delete").await?;
        // The records are in it, and the lock with them.
        let namespace: Vec<Item> = items.extract_if(.., |it| self.is_own_namespace(it) && !it.is_exempt()).collect();
        let wait = self.run.options.wait || sparing == Sparing::Secrets;

        if self.run.options.dry_run {
            self.run_hooks(&mut record.hooks, &mut before).await?;
            self.run.delete_unspared(items, wait).await?;
            self.run_hooks(&mut record.hooks, &mut after).await?;
        } else {
            let Some((lock, release)) = self.lock(history.heads.first()).await? else { return Ok(Pass::Overtaken) };
            let outcome = async {
                release.run_hooks(&mut record.hooks, &mut before).await?;
                // A rerun after a kill must still see the objects of the revisions before this one.
                if record.state().was_deployed() {
                    record.set_state(ReleaseState::Uninstalling, Some("Deletion under way"));
                    record.provenance.get_or_insert_with(Provenance::empty);
                    lock.update(&record).await?;
                }
                release.remember_kept(&items, &kept).await?;
                release.run.delete_unspared(items, wait).await?;
                release.delete_strays(&stray_hooks).await?;
                release.run_hooks(&mut record.hooks, &mut after).await?;
                if ends_kept_list {
                    release.forget_kept().await?;
                }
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
        self.run.delete_unspared(namespace, wait).await?;
        self.report(newest.revision, ReleaseAction::Removed, None);
        Ok(Pass::Done)
    }

    /// A release that is gone may have left data behind.
    async fn remove_absent(&self, history: &History) -> Result<()> {
        self.refuse_if_in_other_storage().await?;
        let Belongings { items, ends_kept_list, .. } = self.belongings(history, Sparing::NothingMore).await?;
        self.run.delete_unspared(items, self.run.options.wait).await?;
        if ends_kept_list {
            self.forget_kept().await?;
        }
        self.report(0, ReleaseAction::Unchanged, None);
        Ok(())
    }

    /// The hooks of a removal. Once it is under way, what its first hooks need may be gone.
    async fn plan_delete_hooks(&self, record: &Record, event: &'static str) -> Result<Batch> {
        let have_run = match record.state() {
            ReleaseState::Uninstalling => event == "pre-delete",
            state => state == ReleaseState::Uninstalled,
        };
        match self.plan_event(if have_run { &[] } else { &record.hooks }, event).await {
            // A step that is being removed has no file in which it could be told to adopt.
            Err(error) if error.kind() == ErrorKind::Conflict && self.options.stack.is_some() => {
                Err(error.with_hint(format!(
                    "its {event} hook would replace it: run `deployer remove {}` first, with --adopt or --no-hooks",
                    self.name
                )))
            }
            batch => batch,
        }
    }

    async fn belongings(&self, history: &History, sparing: Sparing) -> Result<Belongings> {
        let former = self.former(history, &*self.run.discovery().await?).await?;
        let mut seen = HashSet::new();
        let mut items: Vec<Item> = former.all().filter(|item| seen.insert(item.id.clone())).cloned().collect();
        let mut stray_hooks: Vec<Item> = former.hooks.iter().filter(|it| seen.insert(it.id.clone())).cloned().collect();
        self.run.read_live(items.iter_mut().chain(&mut stray_hooks).collect()).await?;
        for item in &mut items {
            if item.is_marked_to_keep() {
                item.keep("helm.sh/resource-policy is keep");
            } else if sparing == Sparing::Secrets && item.id.is("", "Secret") && !self.run.options.delete_data {
                item.keep("kept volumes may need its passwords");
            } else if sparing == Sparing::Secrets && self.is_own_namespace(item) {
                item.keep("it holds the release's records");
            }
            self.keep_if_foreign(item);
        }
        if sparing == Sparing::Adopted {
            self.keep_adopted(&mut items, 0, history).await?;
        }
        let recalled = if sparing == Sparing::NothingMore { self.recall_kept().await? } else { None };
        let on_list: Option<Vec<ObjectId>> = recalled.as_ref().map(|all| all.iter().map(|it| it.id.clone()).collect());
        items.extend(recalled.into_iter().flatten().filter(|item| seen.insert(item.id.clone())));

        keep_inhabited(&self.run, &mut items, &self.qualified_name()).await?;
        let mut kept = self.run.spare(&mut items).await?;
        // A reinstall takes its data back at once.
        kept.retain(|_| sparing != Sparing::Secrets);
        let stays = |id: &ObjectId| items.iter().any(|item| item.id == *id && item.is_exempt());
        let ends_kept_list = kept.is_empty() && on_list.is_some_and(|ids| !ids.iter().any(stays));
        Ok(Belongings { items, kept, ends_kept_list, stray_hooks })
    }
}
