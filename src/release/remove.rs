//! Removing a release.

use std::collections::HashSet;

use super::history::History;
use super::ownership::keep_what_other_releases_need;
use super::record::{Provenance, Record, ReleaseState};
use super::{Pass, Release};
use crate::apply::Executor;
use crate::error::{ErrorKind, Result};
use crate::plan::{HookBatch, Item, Plan};
use crate::report::{ObjectId, ReleaseAction};

/// Objects to keep on removal, besides those that hold data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AlsoKeep {
    Nothing,
    /// For a reinstall.
    Secrets,
    /// For undoing a failed install.
    Adopted,
}

impl Release {
    pub async fn remove(&self) -> Result<()> {
        loop {
            let history = self.wait_until_unlocked().await?;
            if self.leave_unless_stack_owns(&history) {
                return Ok(());
            }
            if let Pass::Done = Box::pin(self.as_recorded(&history).uninstall(&history, AlsoKeep::Nothing)).await? {
                return if history.heads.is_empty() { self.refuse_if_namespace_was_forgotten().await } else { Ok(()) };
            }
        }
    }

    pub(super) async fn uninstall(&self, history: &History, also_keep: AlsoKeep) -> Result<Pass> {
        let (mut plan, ends_kept_list) = Box::pin(self.plan_removal(history, also_keep)).await?;
        let action = if history.newest().is_some() { ReleaseAction::Removed } else { ReleaseAction::Unchanged };
        plan.background = self.background(action, None, history).await?;
        plan.background.is_part = also_keep != AlsoKeep::Nothing;
        self.run.hold_to_saved_plan(&plan, true).await?;
        let wait = self.run.options.wait || also_keep == AlsoKeep::Secrets;
        match (Executor::new(&self.run), history.newest()) {
            (None, _) => self.run.preview(&mut plan).await?,
            // A release that is gone may have left data behind.
            (Some(executor), None) => {
                executor.prune(&plan.dropped, wait).await?;
                self.forget_kept_if(ends_kept_list, &executor).await?;
            }
            (Some(unlocked), Some(newest)) => {
                // The records are in it, and the lock with them.
                let holds_records = |item: &mut Item| self.is_own_namespace(item) && !item.is_left_alone();
                let namespace: Vec<Item> = plan.dropped.extract_if(.., holds_records).collect();
                let Some((lock, executor)) = self.lock(&unlocked, history).await? else { return Ok(Pass::Overtaken) };
                let mut record = newest.clone();
                let outcome = async {
                    self.run_hooks(&executor, &mut record.hooks, &mut plan.before).await?;
                    // A rerun after a kill must still see the objects of the revisions before this one.
                    if record.state().was_deployed() {
                        record.set_state(ReleaseState::Uninstalling, Some("Deletion under way"));
                        record.provenance.get_or_insert_with(Provenance::empty);
                        lock.update(&record).await?;
                    }
                    self.prune(&executor, &plan, wait).await?;
                    self.run_hooks(&executor, &mut record.hooks, &mut plan.after).await?;
                    self.forget_kept_if(ends_kept_list, &executor).await?;
                    self.delete_records(&executor, history.heads.iter().collect()).await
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
                unlocked.prune(&namespace, wait).await?;
            }
        }
        match history.newest() {
            Some(newest) => self.report(newest.revision, ReleaseAction::Removed, None),
            None => self.report(0, ReleaseAction::Unchanged, None),
        }
        Ok(Pass::Done)
    }

    /// Also returns whether there is a list of kept data, and nothing on it is going to stay.
    async fn plan_removal(&self, history: &History, also_keep: AlsoKeep) -> Result<(Plan, bool)> {
        if history.newest().is_none() {
            self.refuse_if_in_other_storage().await?;
        }
        let (mut plan, mut seen) = (Plan::default(), HashSet::new());
        (plan.dropped, plan.stray_hooks) = self.former(history, &*self.run.discovery().await?).await?.except(&mut seen);
        self.run.read_live(plan.dropped.iter_mut().chain(&mut plan.stray_hooks).collect()).await?;
        for item in &mut plan.dropped {
            if item.is_marked_to_keep() {
                item.keep("helm.sh/resource-policy is keep");
            } else if also_keep == AlsoKeep::Secrets && item.id.is("", "Secret") && !self.run.options.delete_data {
                item.keep("the volumes that are kept may need the passwords in it");
            } else if also_keep == AlsoKeep::Secrets && self.is_own_namespace(item) {
                item.keep("it holds the release's records");
            }
            self.keep_if_foreign(item);
        }
        if also_keep == AlsoKeep::Adopted {
            self.keep_adopted(&mut plan.dropped, 0, history).await?;
        }
        let recalled = if also_keep == AlsoKeep::Nothing { self.recall_kept().await? } else { None };
        let on_list: Option<Vec<ObjectId>> = recalled.as_ref().map(|all| all.iter().map(|it| it.id.clone()).collect());
        plan.dropped.extend(recalled.into_iter().flatten().filter(|item| seen.insert(item.id.clone())));

        self.spare_moving(&mut plan.dropped).await;
        keep_what_other_releases_need(&self.run, &mut plan.dropped, &self.qualified_name()).await?;
        self.run.decide(&mut plan).await?;
        // A reinstall takes its data back at once.
        plan.kept_data.retain(|_| also_keep != AlsoKeep::Secrets);
        // What has moved as a whole lives on, and the hooks of a removal would tear it down.
        let lives_on = !plan.dropped.is_empty() && plan.dropped.iter().all(|item| item.moved.is_some());
        if let Some(newest) = history.newest().filter(|_| !lives_on) {
            plan.before = self.plan_delete_hooks(newest, "pre-delete").await?;
            plan.after = self.plan_delete_hooks(newest, "post-delete").await?;
        }
        let stays = |id: &ObjectId| plan.dropped.iter().any(|item| item.id == *id && item.is_left_alone());
        let ends_kept_list = plan.kept_data.is_empty() && on_list.is_some_and(|ids| !ids.iter().any(stays));
        Ok((plan, ends_kept_list))
    }

    /// The hooks of a removal. Once it is under way, what its first hooks need may be gone.
    async fn plan_delete_hooks(&self, record: &Record, event: &'static str) -> Result<HookBatch> {
        let have_run = match record.state() {
            ReleaseState::Uninstalling => event == "pre-delete",
            state => state == ReleaseState::Uninstalled,
        };
        match self.plan_event(if have_run { &[] } else { &record.hooks }, event).await {
            // A step that is being removed has no file in which it could be told to adopt.
            Err(error) if error.kind() == ErrorKind::Conflict && self.options.stack.is_some() => {
                Err(error.with_hint(format!(
                    "its {event} hook would replace this object; first remove the release {} separately, and either adopt the object or skip the hooks",
                    self.name
                )))
            }
            batch => batch,
        }
    }
}
