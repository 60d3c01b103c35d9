//! Deletes a release's records, and leaves its objects in the cluster without Helm's label and annotations.

use std::collections::HashSet;

use serde_json::json;

use super::history::History;
use super::ownership::Owner;
use super::storage::record_writer;
use super::{Pass, Release};
use crate::apply::Executor;
use crate::error::Result;
use crate::plan::{Item, Plan};
use crate::report::ReleaseAction;

impl Release {
    pub async fn give_up(&self) -> Result<()> {
        loop {
            let history = self.wait_until_unlocked().await?;
            if self.leave_unless_stack_owns(&history) {
                return Ok(());
            }
            if let Pass::Done = Box::pin(self.give_up_once(&history)).await? {
                return Ok(());
            }
        }
    }

    async fn give_up_once(&self, history: &History) -> Result<Pass> {
        let Some(newest) = history.heads.first() else { return Ok(Pass::Done) };
        let former = self.former(history, &*self.run.discovery().await?).await?;
        let (mut items, _) = former.except(&mut HashSet::new());
        self.run.read_live(items.iter_mut().collect()).await?;
        items.retain(|item| self.owner(item.live_metadata()) == Owner::Us);

        items.iter_mut().for_each(|item| item.keep("it stays, and is no longer part of the release"));
        let background = self.background(ReleaseAction::Removed, None, history).await?;
        let mut plan = Plan { dropped: items, background, ..Plan::default() };
        self.run.hold_to_saved_plan(&plan, true).await?;

        if let Some(executor) = Executor::new(&self.run) {
            let Some((lock, executor)) = self.lock(&executor, history).await? else { return Ok(Pass::Overtaken) };
            let no_marks = json!({"metadata": {
                "labels": {"app.kubernetes.io/managed-by": null},
                "annotations": {"meta.helm.sh/release-name": null, "meta.helm.sh/release-namespace": null},
            }});
            let writer = record_writer(&executor);
            futures::future::try_join_all(plan.dropped.iter().map(|item| item.merge_patch(&writer, &no_marks))).await?;
            // The records go last, so that a run after a kill still finds the objects.
            self.delete_records(&executor, history.heads.iter().collect()).await?;
            lock.forget();
            plan.dropped.iter().filter_map(Item::untouched).for_each(|change| self.run.journal.record(change));
        } else {
            Box::pin(self.run.preview(&mut plan)).await?;
        }
        self.report(newest.revision, ReleaseAction::Removed, None);
        Ok(Pass::Done)
    }
}
