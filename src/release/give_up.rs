//! Ends a release and leaves its objects in the cluster, as nobody's.

use std::collections::HashSet;

use serde_json::json;

use super::history::History;
use super::ownership::Owner;
use super::{Pass, RECORD_WRITE, Release};
use crate::apply::Item;
use crate::cluster::PatchKind;
use crate::error::Result;
use crate::report::{Action, Change, ReleaseAction};

impl Release {
    pub async fn give_up(&self) -> Result<()> {
        loop {
            let history = self.await_turn().await?;
            if self.leave_unless_stack_owns(&history) {
                return Ok(());
            }
            if let Pass::Done = self.give_up_once(&history).await? {
                return Ok(());
            }
        }
    }

    async fn give_up_once(&self, history: &History) -> Result<Pass> {
        let Some(newest) = history.heads.first() else { return Ok(Pass::Done) };
        let former = self.former(history, &*self.run.discovery().await?).await?;
        let mut seen = HashSet::new();
        let mut items: Vec<Item> = former.all().filter(|item| seen.insert(item.id.clone())).cloned().collect();
        self.run.read_live(items.iter_mut().collect()).await?;
        items.retain(|item| self.owner(item.live_metadata()) == Owner::Us);

        if !self.run.options.dry_run {
            let Some((lock, release)) = self.lock(Some(newest)).await? else { return Ok(Pass::Overtaken) };
            // The records go last, so that a run after a kill still finds the objects.
            futures::future::try_join_all(items.iter().map(|item| release.unmark(item))).await?;
            for head in history.heads.iter().rev() {
                release.delete_record(head).await?;
            }
            lock.forget();
        }
        for item in items {
            self.run.journal.record(Change::new(item.id, Action::Kept).because("the release has given it up"));
        }
        self.report(newest.revision, ReleaseAction::Removed, None);
        Ok(Pass::Done)
    }

    async fn unmark(&self, item: &Item) -> Result<()> {
        let patch = json!({"metadata": {
            "labels": {"app.kubernetes.io/managed-by": null},
            "annotations": {"meta.helm.sh/release-name": null, "meta.helm.sh/release-namespace": null},
        }});
        match self.run.cluster.patch(&item.resource, &item.id, PatchKind::Merge, &patch, RECORD_WRITE).await {
            Err(failure) if !failure.is(404) => Err(item.blame(failure)),
            _ => Ok(()),
        }
    }
}
