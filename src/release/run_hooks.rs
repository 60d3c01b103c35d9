//! Runs a chart's hooks, and deletes their objects as their policies say, unless that would lose data.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::hooks::{BEFORE_CREATION, Hook, ON_FAILURE, ON_SUCCESS, was_made_by_a_hook};
use super::ownership::Owner;
use super::{Release, now};
use crate::apply::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::is_built_in;
use crate::plan::{HookBatch, Item};
use crate::readiness;
use crate::report::{HookRun, ObjectId};

impl Release {
    pub(super) async fn run_hooks(&self, executor: &Executor, hooks: &mut [Hook], batch: &mut HookBatch) -> Result<()> {
        let HookBatch { event, items, positions } = batch;
        self.run.read_live(items.iter_mut().collect()).await?;
        let mut data = self.hooks_with_data(items.iter().collect()).await?;

        // The objects that are not what this run made for the hook's sake alone.
        let mut lasting = HashSet::new();
        let (mut succeeded, mut outcome) = (0, Ok(()));
        for (position, item) in positions.iter().zip(items.iter_mut()) {
            let Some(hook) = hooks.get_mut(*position) else { continue };
            self.run.journal.record_hook(HookRun::new(item.id.clone(), event));
            let started_at = now();
            outcome = async {
                self.prepare_hook(item, &mut data).await?;
                self.make_way_for_hook(executor, hook, item, &data).await?;
                // A custom resource may stand for data that was there before it.
                if item.live.is_some() || !is_built_in(&item.id.group) {
                    lasting.insert(item.id.clone());
                }
                executor.write_hook(item).await?;
                readiness::wait_hook(&self.run.cluster, item.target()).await
            }
            .await;
            outcome = outcome.map_err(|error| item.blame_hook(error, event));
            let phase = if outcome.is_ok() { "Succeeded" } else { "Failed" };
            hook.last_run = json!({"started_at": started_at, "completed_at": now(), "phase": phase});
            if outcome.is_err() {
                break;
            }
            succeeded += 1;
        }

        // Later hooks may need earlier ones, a Job its account say, so none goes before all have run.
        let is_due = |step: &usize| {
            let policy = if *step < succeeded { ON_SUCCESS } else { ON_FAILURE };
            hooks.get(positions[*step]).is_some_and(|hook| hook.is_deleted(policy))
        };
        let due: Vec<&Item> =
            (0..items.len()).take(succeeded + 1).rev().filter(is_due).map(|step| &items[step]).collect();
        let at_risk = due.iter().copied().filter(|it| lasting.contains(&it.id) || data.contains_key(&it.id)).collect();
        outcome.and(self.clean_up_hooks(executor, due, at_risk).await)
    }

    /// Makes sure that the hook's object is known and may be written. If not, it is forgotten, so that nothing
    /// cleans it up.
    async fn prepare_hook(&self, item: &mut Item, data: &mut HashMap<ObjectId, String>) -> Result<()> {
        let outcome = async {
            if item.awaits_kind() {
                self.resolve_awaited(item).await?;
                data.extend(self.hooks_with_data(vec![item]).await?);
            }
            self.check_hooks(vec![item]).await
        }
        .await;
        outcome.inspect_err(|_| item.live = None)
    }

    /// Deletes what an earlier run has left of the hook, if that is called for.
    async fn make_way_for_hook(
        &self,
        executor: &Executor,
        hook: &Hook,
        item: &mut Item,
        data: &HashMap<ObjectId, String>,
    ) -> Result<()> {
        // Whatever its policy, a Job or Pod left by an earlier run cannot run again.
        let runs_once = item.id.is("batch", "Job") || item.id.is("", "Pod");
        if let Some(reason) = data.get(&item.id).filter(|_| runs_once) {
            let error = Error::new(ErrorKind::Conflict, format!("it has to be deleted to run again, but {reason}"));
            return Err(error.with_hint("`delete_data` allows that"));
        }
        if (runs_once || hook.is_deleted(BEFORE_CREATION)) && item.live.is_some() && !self.keeps_hook(item, data) {
            executor.delete_and_wait(item).await?;
        }
        Ok(())
    }

    /// The hooks among `items` whose deletion could lose data, each with the reason.
    async fn hooks_with_data(&self, items: Vec<&Item>) -> Result<HashMap<ObjectId, String>> {
        if self.run.options.delete_data { Ok(HashMap::new()) } else { self.run.find_data(&items).await }
    }

    /// Whether the object of a hook stays whatever its policy.
    fn keeps_hook(&self, item: &Item, data: &HashMap<ObjectId, String>) -> bool {
        if item.is_crd() || self.is_own_namespace(item) {
            return true;
        }
        let Some(reason) = data.get(&item.id) else { return false };
        self.run.journal.warn(&format!("the hook {} is not deleted: {reason}; --delete-data allows that", item.id));
        true
    }

    /// Deletes what the hooks of an unfinished revision have left.
    pub(super) async fn delete_strays(&self, executor: &Executor, hooks: &[Item]) -> Result<()> {
        let is_stray =
            |item: &&Item| was_made_by_a_hook(item) && !matches!(self.owner(item.live_metadata()), Owner::Other(_));
        let strays: Vec<&Item> = hooks.iter().filter(is_stray).collect();
        self.clean_up_hooks(executor, strays.clone(), strays).await
    }

    /// Deletes `items`, but for those of `at_risk` that hold data.
    async fn clean_up_hooks(&self, executor: &Executor, items: Vec<&Item>, at_risk: Vec<&Item>) -> Result<()> {
        let data = self.hooks_with_data(at_risk).await?;
        let mut outcome = Ok(());
        for item in items {
            if item.live.is_some() && !self.keeps_hook(item, &data) {
                outcome = outcome.and(item.delete(&executor.writer).await.map(drop));
            }
        }
        outcome
    }
}
