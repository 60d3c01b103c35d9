//! Makes runs on one release take turns, and writes its records.
//!
//! The lock is an annotation on the newest record, so it needs no object and no permission of its own. It is taken
//! only if the record is as it was read, which also proves that a plan made from that read still holds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Release;
use super::history::{History, RecordMetadata};
use super::owning_stack::OwningStack;
use super::record::{Record, ReleaseState};
use super::storage::{ReleaseStorage, record_writer};
use crate::apply::Executor;
use crate::cluster::{ApiResult, CLOSING_TIME, Claim, Lease, PatchKind, Renewal, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

/// The labels that Helm itself sets on a record. All other labels are copied to the next revision.
const SYSTEM_LABELS: [&str; 6] = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

/// The lock on a release. Dropping it releases the lock in the background, and marks a revision that was begun as
/// interrupted.
pub(super) struct Lock {
    state: Arc<State>,
    _stop: oneshot::Sender<()>,
}

struct State {
    writer: Writer,
    storage: ReleaseStorage,
    lease: Lease,
    stack: Option<OwningStack>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// The record that carries this run's lock annotation.
    locked: Option<ObjectId>,
    /// The revision under way. It is noted before it is stored, since the run may be dropped in between.
    begun: Option<Record>,
}

impl Release {
    /// Takes the lock, unless the newest record is no longer that of `history`. With no record, `Lock::begin` decides.
    /// Returns it with an executor that writes only while the lock is held.
    pub(super) async fn lock(&self, executor: &Executor, history: &History) -> Result<Option<(Lock, Executor)>> {
        let (lease, newest) = (Lease::new(&self.run.cluster, None), history.heads.first());
        let locked = newest.map(|head| self.record_id(head.revision));
        let held = Mutex::new(Held { locked: locked.clone(), begun: None });
        let (writer, stack) = (record_writer(executor).on(self.run.cluster.urgent()), self.options.stack.clone());
        let state = Arc::new(State { writer, storage: self.storage, lease, stack, held });
        let (stop, stopped) = oneshot::channel();
        let (start, started) = oneshot::channel();
        let (renewer, unfinished) = (state.clone(), self.unfinished.token());
        tokio::spawn(async move {
            if started.await.is_ok() {
                tokio::select! { _ = stopped => {}, () = renewer.keep_renewing() => {} }
            }
            renewer.give_back().await;
            drop(unfinished);
        });
        let lock = Lock { state, _stop: stop };

        if let (Some(head), Some(locked)) = (newest, locked) {
            let metadata = json!({"resourceVersion": head.metadata["resourceVersion"], "annotations": lock.state.lease.annotations()});
            let sent_at = Instant::now();
            let outcome =
                self.storage.patch(&lock.state.writer, &locked, PatchKind::Merge, &json!({"metadata": metadata})).await;
            if !lock.state.won(&locked, outcome, sent_at).await? {
                *lock.state.held() = Held::default();
                return Ok(None);
            }
        }
        let _ = start.send(());
        let fenced = executor.behind(lock.state.lease.fence());
        Ok(Some((lock, fenced)))
    }
}

impl Lock {
    /// Stores `record` as the newest, and moves the lock to it. False if another run stored that revision first.
    pub async fn begin(&self, record: &Record, payload: String, previous: Option<&RecordMetadata>) -> Result<bool> {
        let state = &self.state;
        let mut labels = previous.and_then(|head| head.metadata["labels"].as_object().cloned()).unwrap_or_default();
        labels.retain(|key, _| !SYSTEM_LABELS.contains(&key.as_str()));
        labels.extend([
            ("name".into(), record.name.as_str().into()),
            ("owner".into(), "helm".into()),
            ("status".into(), json!(record.state())),
            ("version".into(), record.revision.to_string().into()),
            ("createdAt".into(), unix_time()),
        ]);
        labels.extend(state.stack.iter().flat_map(OwningStack::labels));
        let (id, resource) = (state.id_of(record), state.storage.resource());
        let mut stored = json!({
            "apiVersion": "v1",
            "kind": resource.kind,
            "metadata": {"name": id.name, "labels": labels, "annotations": state.lease.annotations()},
            "data": {"release": state.storage.encode(payload)},
        });
        if state.storage == ReleaseStorage::Secrets {
            stored["type"] = "helm.sh/release.v1".into();
        }
        let writer = if previous.is_some() { state.fenced() } else { state.writer.clone() };
        state.held().begun = Some(record.clone());
        let sent_at = Instant::now();
        let outcome = writer.create(&resource, &id, &stored).await;
        let won = state.won(&id, outcome, sent_at).await?;
        if won {
            state.held().locked = Some(id);
        }
        Ok(won)
    }

    /// Stores `record` in place of the pending revision that holds the lock.
    pub async fn resume(&self, record: &Record) -> Result<()> {
        self.state.held().begun = Some(record.clone());
        self.update(record).await
    }

    /// Rewrites a record other than the one that holds the lock, and removes any lock annotation from it.
    pub async fn rewrite(&self, head: &RecordMetadata, record: &Record) -> Result<()> {
        let patch = json!({
            "metadata": {
                // The write may arrive after the lock is released, when a reinstall could have reused the name.
                "uid": head.metadata["uid"],
                "labels": {"status": record.state(), "modifiedAt": unix_time()},
                "annotations": Claim::erasure(),
            },
            "data": {"release": self.state.payload(record).await?},
        });
        match self.state.storage.patch(&self.state.fenced(), &self.state.id_of(record), PatchKind::Merge, &patch).await
        {
            Err(failure) if !failure.is(404) => Err(failure.into()),
            _ => Ok(()),
        }
    }

    /// Rewrites the record that holds the lock, and goes on holding it.
    pub async fn update(&self, record: &Record) -> Result<()> {
        let operations = self.state.record_operations(record).await?;
        let held = self.state.write(&self.state.writer, &self.state.id_of(record), operations).await?;
        if !held {
            self.state.lease.revoke();
            return Err(Error::new(ErrorKind::Conflict, "another run has taken the release over").retryable(true));
        }
        Ok(())
    }

    /// Releases the lock, and stores `record` in the same write. Returns false if another run has taken the lock.
    pub async fn release(&self, record: Option<&Record>) -> Result<bool> {
        self.state.release(record).await
    }

    /// Runs `work`, but drops it and returns `None` if the lock expires first.
    pub async fn while_valid<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! { biased; outcome = work => Some(outcome), () = self.state.lease.expires() => None }
    }

    /// Drops the lock without a write. Use it after deleting the records, which carried the lock.
    pub fn forget(self) {
        *self.state.held() = Held::default();
    }

    pub fn is_lost(&self) -> bool {
        self.state.lease.is_lost()
    }
}

impl State {
    fn fenced(&self) -> Writer {
        self.writer.on(self.writer.behind(self.lease.fence()))
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a write that puts our claim on `locked` took effect, though its answer may have been lost.
    async fn won(&self, locked: &ObjectId, outcome: ApiResult<Value>, sent_at: Instant) -> Result<bool> {
        let won = match outcome {
            Ok(_) => true,
            Err(failure) if failure.is(409) => {
                let stored = self.writer.get(&self.storage.resource(), locked).await?;
                stored.is_some_and(|stored| self.lease.is_on(&stored["metadata"]))
            }
            Err(failure) if failure.is(404) && failure.message().starts_with(&self.storage.resource().plural) => false,
            Err(failure) => return Err(Error::from(failure).context("cannot write the release's record")),
        };
        if won {
            self.lease.extend(sent_at);
        }
        Ok(won)
    }

    async fn keep_renewing(&self) {
        self.lease
            .keep_renewing(&self.writer, |cluster, operations| self.renew(self.writer.on(cluster), operations))
            .await;
    }

    async fn renew(&self, writer: Writer, operations: Vec<Value>) -> Renewal {
        let Some(locked) = self.held().locked.clone() else { return Renewal::Unknown };
        match self.write(&writer, &locked, operations).await {
            // The lock has moved to a newer record in the meantime.
            _ if self.held().locked.as_ref() != Some(&locked) => Renewal::Unknown,
            Ok(true) => Renewal::Renewed,
            Ok(false) => Renewal::Lost,
            Err(_) => Renewal::Unknown,
        }
    }

    async fn release(&self, record: Option<&Record>) -> Result<bool> {
        let Some(locked) = self.held().locked.clone() else { return Ok(true) };
        let released = self.unlock(&locked, record).await?;
        *self.held() = Held::default();
        Ok(released)
    }

    /// Releases the lock of a dropped run. If this fails, the next run takes the lock over once it has expired.
    async fn give_back(&self) {
        let (locked, begun) = {
            let mut held = self.held();
            (held.locked.clone(), held.begun.take())
        };
        if let Some(mut record) = begun {
            record.set_state(ReleaseState::Failed, Some("Interrupted"));
            if self.unlock(&self.id_of(&record), Some(&record)).await.unwrap_or(true) {
                return;
            }
        }
        if let Some(locked) = locked {
            let _ = self.unlock(&locked, None).await;
        }
    }

    /// Removes the lock from `locked`, and stores `record` with it. Returns false if the lock was not ours.
    async fn unlock(&self, locked: &ObjectId, record: Option<&Record>) -> Result<bool> {
        let time_left = self.writer.deadline().saturating_duration_since(Instant::now());
        let writer = self.writer.on(self.writer.with_deadline_in(Some(time_left.max(CLOSING_TIME))));
        let mut operations = match record {
            Some(record) => self.record_operations(record).await?,
            None => Vec::new(),
        };
        let payload = operations.first().map(|operation| operation["value"].clone());
        operations.extend(Claim::removal());
        if self.write(&writer, locked, operations).await? {
            return Ok(true);
        }
        // An earlier try may have done it, and lost its answer. The next run may even have superseded it since.
        let Some(payload) = payload else { return Ok(false) };
        let stored = writer.get(&self.storage.resource(), locked).await?.unwrap_or_default();
        Ok(stored["data"]["release"] == payload || stored["metadata"]["labels"]["status"] == "superseded")
    }

    /// Applies `operations` if the claim on `locked` is ours, and says whether it was.
    async fn write(&self, writer: &Writer, locked: &ObjectId, operations: Vec<Value>) -> Result<bool> {
        match self.storage.patch(writer, locked, PatchKind::Json, &self.lease.guarded(operations)).await {
            Ok(_) => Ok(true),
            Err(failure) if failure.is(422) || failure.is(404) => Ok(false),
            Err(failure) => Err(Error::from(failure).context("cannot write the release's record")),
        }
    }

    fn id_of(&self, record: &Record) -> ObjectId {
        self.storage.record_id(&record.name, &record.namespace, record.revision)
    }

    async fn record_operations(&self, record: &Record) -> Result<Vec<Value>> {
        Ok(vec![
            json!({"op": "add", "path": "/data/release", "value": self.payload(record).await?}),
            json!({"op": "add", "path": "/metadata/labels/status", "value": record.state()}),
            json!({"op": "add", "path": "/metadata/labels/modifiedAt", "value": unix_time()}),
        ])
    }

    async fn payload(&self, record: &Record) -> Result<String> {
        let (record, storage) = (record.clone(), self.storage);
        self.writer.compute(move || record.payload().map(|payload| storage.encode(payload))).await
    }
}

fn unix_time() -> Value {
    jiff::Timestamp::now().as_second().to_string().into()
}
