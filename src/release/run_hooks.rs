//! Runs a chart's hooks, and deletes their objects as their policies say, unless that would lose data.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::awaited_kinds::awaits_kind;
use super::hooks::{BEFORE_CREATION, Batch, Hook, ON_FAILURE, ON_SUCCESS, was_made_by_a_hook};
use super::ownership::Owner;
use super::{Release, now};
use crate::apply::Item;
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::is_built_in;
use crate::readiness;
use crate::report::{HookRun, ObjectId};

impl Release {
    pub(super) async fn run_hooks(&self, hooks: &mut [Hook], batch: &mut Batch) -> Result<()> {
        let event = batch.event;
        let announce = |item: &Item| self.run.journal.record_hook(HookRun::new(item.id.clone(), event));
        if self.run.options.dry_run {
            for (_, item) in &batch.steps {
                announce(item);
                if !awaits_kind(item) {
                    self.run.check_valid(item).await.map_err(|error| blame_hook(error, item, event))?;
                }
            }
            return Ok(());
        }
        self.run.read_live(batch.served_items().collect()).await?;
        let mut data = self.hooks_with_data(batch.steps.iter().map(|(_, item)| item).collect()).await?;

        // The objects that are not what this run made for the hook's sake alone.
        let mut lasting = HashSet::new();
        let (mut succeeded, mut outcome) = (0, Ok(()));
        for (position, item) in &mut batch.steps {
            let Some(hook) = hooks.get_mut(*position) else { continue };
            announce(item);
            let started_at = now();
            outcome = async {
                self.prepare_hook(item, &mut data).await?;
                self.make_way_for_hook(hook, item, &data).await?;
                // A custom resource may stand for data that was there before it.
                if item.live.is_some() || !is_built_in(&item.id.group) {
                    lasting.insert(item.id.clone());
                }
                self.run.put(item).await?;
                readiness::wait_hook(&self.run.cluster, item.target()).await
            }
            .await;
            outcome = outcome.map_err(|error| blame_hook(error, item, event));
            let phase = if outcome.is_ok() { "Succeeded" } else { "Failed" };
            hook.last_run = json!({"started_at": started_at, "completed_at": now(), "phase": phase});
            if outcome.is_err() {
                break;
            }
            succeeded += 1;
        }

        // Later hooks may need earlier ones, a Job its account say, so none goes before all have run.
        let is_due = |(step, (position, _)): &(usize, &(usize, Item))| {
            let policy = if *step < succeeded { ON_SUCCESS } else { ON_FAILURE };
            hooks.get(*position).is_some_and(|hook| hook.is_deleted(policy))
        };
        let steps = batch.steps.iter().enumerate().take(succeeded + 1).rev();
        let due: Vec<&Item> = steps.filter(is_due).map(|(_, (_, item))| item).collect();
        let at_risk = due.iter().copied().filter(|it| lasting.contains(&it.id) || data.contains_key(&it.id)).collect();
        outcome.and(self.clean_up_hooks(due, at_risk).await)
    }

    /// Makes sure that the hook's object is known and may be written. If not, it is forgotten, so that nothing
    /// cleans it up.
    async fn prepare_hook(&self, item: &mut Item, data: &mut HashMap<ObjectId, String>) -> Result<()> {
        let outcome = async {
            if awaits_kind(item) {
                self.resolve_awaited(item).await?;
                data.extend(self.hooks_with_data(vec![item]).await?);
            }
            self.check_hooks(vec![item]).await
        }
        .await;
        outcome.inspect_err(|_| item.live = None)
    }

    /// Deletes what an earlier run has left of the hook, if that is called for.
    async fn make_way_for_hook(&self, hook: &Hook, item: &mut Item, data: &HashMap<ObjectId, String>) -> Result<()> {
        // Whatever its policy, a Job or Pod left by an earlier run cannot run again.
        let runs_once = item.id.is("batch", "Job") || item.id.is("", "Pod");
        if let Some(reason) = data.get(&item.id).filter(|_| runs_once) {
            let error = Error::new(ErrorKind::Conflict, format!("it has to be deleted to run again, but {reason}"));
            return Err(error.with_hint("--delete-data allows that"));
        }
        if (runs_once || hook.is_deleted(BEFORE_CREATION)) && item.live.is_some() && !self.keeps_hook(item, data) {
            self.delete_hook(item).await?;
            readiness::wait_gone(&self.run.cluster, vec![item.target()]).await?;
            item.live = None;
        }
        Ok(())
    }

    /// Why each of these hooks may not be deleted for the sake of data.
    async fn hooks_with_data(&self, items: Vec<&Item>) -> Result<HashMap<ObjectId, String>> {
        if self.run.options.delete_data { Ok(HashMap::new()) } else { self.run.find_data(&items).await }
    }

    /// Whether the object of a hook stays whatever its policy.
    fn keeps_hook(&self, item: &Item, data: &HashMap<ObjectId, String>) -> bool {
        if item.is_definition() || self.is_own_namespace(item) {
            return true;
        }
        let Some(reason) = data.get(&item.id) else { return false };
        self.run.journal.warn(&format!("the hook {} is not deleted: {reason}; --delete-data allows that", item.id));
        true
    }

    /// Deletes what the hooks of an unfinished revision have left.
    pub(super) async fn delete_strays(&self, hooks: &[Item]) -> Result<()> {
        let is_stray =
            |item: &&Item| was_made_by_a_hook(item) && !matches!(self.owner(item.live_metadata()), Owner::Other(_));
        let strays: Vec<&Item> = hooks.iter().filter(is_stray).collect();
        self.clean_up_hooks(strays.clone(), strays).await
    }

    /// Deletes `items`, but for those of `at_risk` that hold data.
    async fn clean_up_hooks(&self, items: Vec<&Item>, at_risk: Vec<&Item>) -> Result<()> {
        let data = self.hooks_with_data(at_risk).await?;
        let mut outcome = Ok(());
        for item in items {
            if item.live.is_some() && !self.keeps_hook(item, &data) {
                outcome = outcome.and(self.delete_hook(item).await);
            }
        }
        outcome
    }

    async fn delete_hook(&self, item: &Item) -> Result<()> {
        let uid = item.live_metadata()["uid"].as_str();
        self.run.cluster.delete(&item.resource, &item.id, uid, false).await.map_err(|failure| item.blame(failure))
    }
}

fn blame_hook(error: Error, item: &Item, event: &str) -> Error {
    let error = if error.kind() == ErrorKind::Failed { error.with_kind(ErrorKind::Hook) } else { error };
    item.blame(error.context(format!("the {event} hook failed")))
}
