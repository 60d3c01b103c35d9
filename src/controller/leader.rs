//! Chooses one of several replicas by a Lease.
//!
//! The locks of stacks and releases already keep two writers apart. The Lease only keeps the replicas from competing
//! for those locks.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{MANAGER, writer};
use crate::cluster::{Cluster, PatchKind, Resource, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

const ABANDONED_AFTER: Duration = Duration::from_secs(15);
/// How long the leader trusts its Lease. It is shorter than the time that others wait, so a leader that is cut off
/// stops before another starts.
const TRUSTED_FOR: Duration = Duration::from_secs(12);
const RENEWED_EVERY: Duration = Duration::from_secs(4);
const LOOKED_AT_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Election {
    cluster: Cluster,
    id: ObjectId,
    /// The name of this replica.
    candidate: String,
}

fn leases() -> Resource {
    Resource::built_in("coordination.k8s.io/v1", "Lease", "leases", true)
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Election {
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        // In a pod, this variable is the pod's name.
        let host = crate::fetch::net::variable("HOSTNAME").unwrap_or(MANAGER.into());
        let candidate = format!("{host}_{:016x}", fastrand::u64(..));
        Self { cluster: cluster.urgent(), id: leases().id(Some(namespace), MANAGER), candidate }
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.id.namespace.as_deref().unwrap_or_default(), self.id.name)
    }

    /// Returns once this replica holds the Lease. It fails only for a cause that waiting cannot cure.
    pub async fn win(&self) -> Result<()> {
        // Our own clock decides, since the holder's may be set differently.
        let mut last_change = (Value::Null, Instant::now());
        loop {
            match self.stand(&mut last_change).await {
                Ok(true) => return Ok(()),
                Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::NotFound | ErrorKind::Rejected) => {
                    return Err(error.context(format_args!("cannot take the Lease {}", self.name())));
                }
                _ => sleep(LOOKED_AT_EVERY).await,
            }
        }
    }

    async fn stand(&self, last_change: &mut (Value, Instant)) -> Result<bool> {
        let writer = writer(&self.cluster);
        let mut spec = json!({
            "holderIdentity": self.candidate,
            "leaseDurationSeconds": ABANDONED_AFTER.as_secs(),
            "acquireTime": now(),
            "renewTime": now(),
        });
        let Some(mut lease) = writer.get(&leases(), &self.id).await? else {
            writer.create(&leases(), &self.id, &json!({"metadata": {"name": self.id.name}, "spec": spec})).await?;
            return Ok(true);
        };
        if lease["spec"] != last_change.0 {
            *last_change = (lease["spec"].clone(), Instant::now());
        }
        // It is ours if the answer to an earlier try was lost.
        let holder = lease["spec"]["holderIdentity"].as_str().filter(|it| !it.is_empty() && *it != self.candidate);
        if holder.is_some() && last_change.1.elapsed() < ABANDONED_AFTER {
            return Ok(false);
        }
        spec["leaseTransitions"] = (lease["spec"]["leaseTransitions"].as_u64().unwrap_or_default() + 1).into();
        lease["spec"] = spec;
        Ok(writer.update(&leases(), &self.id, &lease).await.map(|_| true)?)
    }

    /// Renews the Lease until that fails.
    pub async fn keep_renewing(&self) -> Error {
        let mut renewed = Instant::now();
        loop {
            tokio::time::sleep_until(renewed + RENEWED_EVERY).await;
            let (time_left, sent) = (TRUSTED_FOR.saturating_sub(renewed.elapsed()), Instant::now());
            match self.set(&self.writer_for(time_left), "renewTime", now()).await {
                Ok(()) => renewed = sent,
                Err(error) => return error.context(format_args!("this replica has lost the Lease {}", self.name())),
            }
        }
    }

    /// Frees the Lease if this replica holds it. If that fails, the next one waits until the Lease counts as abandoned.
    pub async fn resign(&self) {
        let _ = self.set(&self.writer_for(RENEWED_EVERY), "holderIdentity", String::new()).await;
    }

    fn writer_for(&self, time: Duration) -> Writer {
        writer(&self.cluster).on(self.cluster.with_deadline_in(Some(time)))
    }

    /// The server refuses the change unless this replica is the holder.
    async fn set(&self, writer: &Writer, field: &str, value: String) -> Result<()> {
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.candidate},
            {"op": "add", "path": format!("/spec/{field}"), "value": value},
        ]);
        match writer.patch(&leases(), &self.id, PatchKind::Json, &patch).await {
            Err(failure) if failure.is(422) => Err(Error::new(ErrorKind::Conflict, "another replica holds it")),
            patched => Ok(patched.map(drop)?),
        }
    }
}
