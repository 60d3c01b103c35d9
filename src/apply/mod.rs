//! The executor: the only code that writes the objects of a plan.

mod crds;
mod jobs;
mod write;

use std::sync::atomic::{AtomicBool, Ordering};

use crate::cluster::{Fence, Writer};
use crate::error::Result;
use crate::plan::waves::{Wave, concurrently, sort, wave_of, waves};
use crate::plan::{Decision, Item, Run};
use crate::readiness::{self, contract};
use crate::report::{Action, Change};

/// Writes to the cluster for one run. A function that is not given an executor cannot change the cluster.
pub(crate) struct Executor {
    run: Run,
    pub writer: Writer,
}

impl Executor {
    /// Returns `None` for a preview, which must not write.
    #[expect(clippy::disallowed_methods, reason = "this is the executor")]
    pub fn new(run: &Run) -> Option<Self> {
        let writer = || Writer::new(&run.cluster, &run.options.manager).strict(run.is_strict());
        (!run.is_preview()).then(|| Self { run: run.clone(), writer: writer() })
    }

    /// An executor that writes only while `fence` is open.
    pub fn behind(&self, fence: Fence) -> Self {
        Self { run: self.run.clone(), writer: self.writer.on(self.writer.behind(fence)) }
    }

    /// Writes `items` in waves, and leaves them sorted in that order. Before each wave, it deletes the objects of
    /// `dropped` that are marked `DeleteFirst`.
    pub async fn apply(&self, items: &mut [Item], dropped: &[Item]) -> Result<()> {
        sort(items);
        let (built_in, later) = items.split_at_mut(items.partition_point(|item| wave_of(item) < Wave::Custom));
        self.apply_waves(built_in, dropped).await?;
        self.await_crds(built_in).await?;
        self.apply_waves(later, dropped).await
    }

    async fn apply_waves(&self, items: &mut [Item], dropped: &[Item]) -> Result<()> {
        for wave in waves(items) {
            let goes_first = |it: &&Item| it.decision == Decision::DeleteFirst && wave_of(it) == wave_of(&wave[0]);
            let predecessors = dropped.iter().filter(goes_first).collect();
            self.delete_wave(predecessors, true).await?;
            self.record_all(concurrently(wave.iter_mut().map(|item| self.apply_one(item))).await)?;
        }
        Ok(())
    }

    /// Deletes those of `dropped` that are to be deleted. With `wait`, each wave is gone before the next is deleted,
    /// so that an operator outlives the resources that it has to clean up.
    pub async fn prune(&self, dropped: &[Item], wait: bool) -> Result<()> {
        let waves: Vec<&[Item]> = dropped.chunk_by(|left, right| wave_of(left) == wave_of(right)).collect();
        for wave in waves {
            let remaining = wave.iter().filter(|item| matches!(item.decision, Decision::Delete | Decision::Keep(_)));
            self.delete_wave(Vec::from_iter(remaining), wait).await?;
        }
        Ok(())
    }

    async fn delete_wave(&self, wave: Vec<&Item>, wait: bool) -> Result<()> {
        let wave = Vec::from_iter(wave.into_iter().map(|item| (item, AtomicBool::new(true))));
        self.record_all(concurrently(wave.iter().map(|(item, lingers)| self.delete(item, lingers))).await)?;
        // Each watch takes a connection of its own, and most objects are gone at once.
        let awaited =
            wave.iter().filter(|(item, lingers)| wait && !item.is_left_alone() && lingers.load(Ordering::Relaxed));
        let awaited = Vec::from_iter(awaited.map(|(item, _)| item.target()));
        if awaited.is_empty() { Ok(()) } else { readiness::wait_gone(&self.run.cluster, awaited).await }
    }

    /// Deletes one object, and sets `lingers` to false if the server says that it is gone already.
    async fn delete(&self, item: &Item, lingers: &AtomicBool) -> Result<Change> {
        if let Some(change) = item.untouched() {
            return Ok(change);
        }
        if self.run.options.readiness.follows_contract(&item.id) {
            item.merge_patch(&self.writer, &contract::deletion_confirmation()).await?;
        }
        lingers.store(!item.delete(&self.writer).await?, Ordering::Relaxed);
        Ok(Change::new(item.id.clone(), Action::Deleted))
    }

    /// Deletes the live object and waits until it is gone, so that it can be created again.
    pub async fn delete_and_wait(&self, item: &mut Item) -> Result<()> {
        if !item.delete(&self.writer).await? {
            readiness::wait_gone(&self.run.cluster, vec![item.target()]).await?;
        }
        item.live = None;
        Ok(())
    }

    /// Reports the changes that were made, even if others have failed.
    fn record_all(&self, (changes, outcome): (Vec<Change>, Result<()>)) -> Result<()> {
        changes.into_iter().for_each(|change| self.run.journal.record(change));
        outcome
    }
}
