//! Reads a release's revisions, and waits until no other run is adding to them.

use serde_json::Value;

use super::Release;
use super::record::{Record, ReleaseState};
use crate::apply::Executor;
use crate::cluster::{Claim, Query};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

/// The labels and annotations of a release record, which can be read without its data.
#[derive(Clone)]
pub(super) struct RecordMetadata {
    pub revision: u32,
    pub state: ReleaseState,
    pub claim: Option<Claim>,
    pub metadata: Value,
}

impl RecordMetadata {
    pub fn of(stored: &Value) -> Option<Self> {
        let metadata = &stored["metadata"];
        Some(Self {
            revision: metadata["labels"]["version"].as_str()?.parse().ok()?,
            state: ReleaseState::read(&metadata["labels"]["status"]),
            claim: Claim::of(metadata),
            metadata: metadata.clone(),
        })
    }
}

/// The heads of `records`, the newest first.
fn sorted_heads(records: &[Value]) -> Vec<RecordMetadata> {
    let mut heads: Vec<RecordMetadata> = records.iter().filter_map(RecordMetadata::of).collect();
    heads.sort_by_key(|head| std::cmp::Reverse(head.revision));
    heads
}

#[derive(Default)]
pub(super) struct History {
    /// Every revision, the newest first.
    pub heads: Vec<RecordMetadata>,
    /// The revisions whose objects may be in the cluster, newest first. These are the revisions that did not finish,
    /// and the last one before them.
    pub recent: Vec<Record>,
    /// Whether `heads` still lacks the superseded revisions, which only a run that makes a revision needs.
    is_partial: bool,
}

impl History {
    pub fn newest(&self) -> Option<&Record> {
        self.recent.first()
    }

    /// The last revision that succeeded, unless the release has been removed since.
    pub fn baseline(&self) -> Option<&Record> {
        self.recent.last().filter(|record| record.state().was_deployed())
    }

    pub fn next_revision(&self) -> u32 {
        self.heads.first().map_or(1, |head| head.revision.saturating_add(1))
    }

    /// The revisions before `newest` that are marked as deployed.
    pub fn deployed_before(&self, newest: u32) -> impl Iterator<Item = &RecordMetadata> {
        self.heads.iter().filter(move |head| head.revision < newest && head.state == ReleaseState::Deployed)
    }

    /// Takes the result of `Release::missing_heads`. Returns false if that shows the history to be out of date.
    pub fn complete(&mut self, all_heads: Option<Vec<RecordMetadata>>, is_locked: bool) -> bool {
        let Some(all_heads) = all_heads else { return true };
        // Taking the lock has changed the newest record, and has shown that nobody else had.
        let key = if is_locked { "uid" } else { "resourceVersion" };
        let version = |heads: &[RecordMetadata]| heads.first().map(|head| head.metadata[key].clone());
        let is_current = version(&all_heads) == version(&self.heads);
        (self.heads, self.is_partial) = (all_heads, false);
        is_current
    }

    pub fn is_claimed(&self) -> bool {
        self.claim().is_some()
    }

    fn claim(&self) -> Option<&Claim> {
        self.heads.first()?.claim.as_ref()
    }
}

impl Release {
    pub(super) async fn history(&self) -> Result<History> {
        loop {
            // The records that matter are nearly always these, so one round trip is enough.
            let (heads, mut likely_records) = tokio::try_join!(self.heads(), self.unsuperseded_records())?;
            let is_unfinished = |head: &&RecordMetadata| {
                !head.state.was_deployed()
                    && !matches!(head.state, ReleaseState::Uninstalled | ReleaseState::Uninstalling)
            };
            let wanted = heads.iter().take(heads.iter().take_while(is_unfinished).count() + 1);
            let mut found = Vec::new();
            for head in wanted {
                let is_it = |stored: &Value| stored["metadata"]["uid"] == head.metadata["uid"];
                let stored = match likely_records.iter().position(is_it) {
                    Some(position) => Some(likely_records.swap_remove(position)),
                    None => self.stored_record(head.revision).await?,
                };
                found.push(
                    stored.filter(|stored| RecordMetadata::of(stored).is_some_and(|read| read.state == head.state)),
                );
            }
            // Otherwise another run changed a record between the two reads.
            if let Some(found) = found.into_iter().collect::<Option<Vec<Value>>>() {
                return Ok(History { heads, recent: self.decode(found).await?, is_partial: false });
            }
        }
    }

    /// Works like `wait_until_unlocked`, but needs a single request if the release is deployed and unlocked, or has no records.
    /// The history is then partial.
    pub(super) async fn partial_history_when_unlocked(&self) -> Result<History> {
        let mut records = self.unsuperseded_records().await?;
        let heads = sorted_heads(&records);
        if heads.first().is_some_and(|head| head.state != ReleaseState::Deployed || head.claim.is_some()) {
            return self.wait_until_unlocked().await;
        }
        records.retain(|stored| heads.first().is_some_and(|head| head.metadata["uid"] == stored["metadata"]["uid"]));
        Ok(History { heads, recent: self.decode(records).await?, is_partial: true })
    }

    /// Every revision's head, if `history` lacks some.
    pub(super) async fn missing_heads(&self, history: &History) -> Result<Option<Vec<RecordMetadata>>> {
        if history.is_partial { self.heads().await.map(Some) } else { Ok(None) }
    }

    async fn unsuperseded_records(&self) -> Result<Vec<Value>> {
        self.list_records(&Query::labels(format!("{},status!=superseded", self.selector()))).await
    }

    pub(super) async fn decode(&self, stored: Vec<Value>) -> Result<Vec<Record>> {
        let records: Vec<Record> =
            self.run.cluster.compute(move || stored.iter().map(Record::from_stored).collect()).await?;
        records.iter().for_each(|record| record.tell_secrets(&self.run.journal.masker));
        Ok(records)
    }

    /// Waits until the release's lock is free or has been abandoned, and returns the history.
    pub(super) async fn wait_until_unlocked(&self) -> Result<History> {
        let mut abandoned = None;
        loop {
            let history = self.history().await?;
            match history.claim() {
                Some(_) if self.run.is_preview() => {
                    self.run.journal.warn(&format!("another run is working on {}, or was interrupted", self.name));
                    return Ok(history);
                }
                Some(claim) if abandoned.as_ref() != Some(claim) && !claim.is_of_abandoned_run(&self.run.cluster) => {
                    let read = || async { Ok(self.heads().await?.into_iter().next().and_then(|head| head.claim)) };
                    abandoned = claim.clone().wait_until_free(&self.run.cluster, &self.name, read).await?;
                }
                _ => return Ok(history),
            }
        }
    }

    /// Fails if Helm has left the release pending. Helm's pending state does not expire, so only the user can know
    /// whether Helm is still running.
    pub(super) fn refuse_if_helm_is_pending(&self, history: &History) -> Result<()> {
        let left_by_helm = |record: &&Record| record.state().is_pending() && record.provenance.is_none();
        match history.newest().filter(left_by_helm) {
            Some(record) if !history.is_claimed() && !self.options.recover => Err(Error::new(
                ErrorKind::Conflict,
                format!("Helm left {} in the state {}, or is still working on it", record.title(), record.state()),
            )
            .retryable(true)
            .with_hint("if no helm command is running, use `recover` to take the release over")
            .naming(&["recover"])),
            _ => Ok(()),
        }
    }

    pub(super) async fn record(&self, revision: u32) -> Result<Option<Record>> {
        let Some(stored) = self.stored_record(revision).await? else { return Ok(None) };
        Ok(self.decode(vec![stored]).await?.pop())
    }

    async fn stored_record(&self, revision: u32) -> Result<Option<Value>> {
        Ok(self.run.cluster.get(&self.storage.resource(), &self.record_id(revision)).await?)
    }

    pub(super) async fn heads(&self) -> Result<Vec<RecordMetadata>> {
        let query = Query { metadata_only: true, ..Query::labels(self.selector()) };
        Ok(sorted_heads(&self.list_records(&query).await?))
    }

    async fn list_records(&self, query: &Query) -> Result<Vec<Value>> {
        match self.run.cluster.list(&self.storage.resource(), Some(&self.namespace), query).await {
            Ok(list) => Ok(list.items),
            Err(failure) if failure.is(403) => {
                Err(Error::from(failure).context(format!("cannot read the release {}", self.name)))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    /// Every record, with its data.
    pub(super) async fn all_records(&self) -> Result<Vec<Value>> {
        self.list_records(&Query::labels(self.selector())).await
    }

    pub(super) fn record_id(&self, revision: u32) -> ObjectId {
        self.storage.record_id(&self.name, &self.namespace, revision)
    }

    fn selector(&self) -> String {
        format!("owner=helm,name={}", self.name)
    }

    /// Deletes the records of `heads`, the oldest first.
    pub(super) async fn delete_records(&self, executor: &Executor, heads: Vec<&RecordMetadata>) -> Result<()> {
        for head in heads.into_iter().rev() {
            let id = self.record_id(head.revision);
            executor.writer.delete(&self.storage.resource(), &id, head.metadata["uid"].as_str()).await?;
        }
        Ok(())
    }
}
