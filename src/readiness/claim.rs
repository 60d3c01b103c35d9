//! Recognizes PersistentVolumeClaims that stay unbound until a pod uses them, because their storage class says so.

use serde_json::Value;

use super::diagnosis::events;
use super::fields::{annotation, is_terminating, text};
use crate::cluster::{Cluster, Resource};
use crate::report::ObjectId;

/// Whether this is an unbound claim for which no pod has been scheduled.
pub(super) fn lacks_consumer(id: &ObjectId, claim: &Value) -> bool {
    id.is("", "PersistentVolumeClaim")
        && claim["status"]["phase"] == "Pending"
        && text(&claim["spec"]["volumeName"]).is_empty()
        && annotation(claim, "volume.kubernetes.io/selected-node").is_none()
        && !is_terminating(claim)
}

/// Whether the claim's storage class waits for a first consumer.
pub(super) async fn binds_late(cluster: &Cluster, id: &ObjectId, claim: &Value) -> bool {
    let legacy_name = annotation(claim, "volume.beta.kubernetes.io/storage-class");
    let name = legacy_name.unwrap_or(text(&claim["spec"]["storageClassName"]));
    if name.is_empty() {
        return false;
    }
    let classes = Resource::built_in("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
    match cluster.get(&classes, &classes.id(None, name)).await {
        Ok(class) => class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer"),
        // A user who is confined to a namespace cannot read classes, but the volume controller tells in an event.
        Err(_) => events::about(cluster, id, claim).await.iter().any(|event| event.reason == "WaitForFirstConsumer"),
    }
}
