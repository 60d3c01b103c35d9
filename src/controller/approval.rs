//! Keeps a plan until somebody approves it.
//!
//! The plan is in a ConfigMap, since it can be too large for a status. The status has its digest, so whoever can edit the
//! ConfigMap still cannot change what is approved.

use serde_json::json;

use super::resource::{APPROVED, stacks};
use super::status::PendingPlan;
use super::{ControlledStack, Shared, writer};
use crate::cluster::{Cluster, PatchKind, Resource};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::Digest;
use crate::report::ObjectId;
use crate::saved_plan::SavedPlan;
use crate::stack::{pack, unpack};

const MAX_PLAIN_BYTES: usize = 256 << 10;
const MAX_STORED_BYTES: usize = 1000 << 10;
const KEY: &str = "plan";

fn place_of(stack: &ControlledStack) -> (Resource, ObjectId) {
    let resource = Resource::config_maps();
    let id = resource.id(Some(&stack.namespace), &format!("deployer.plan.{}", stack.name));
    (resource, id)
}

/// A plan hides secret values, so its ID covers the inputs too.
fn id_of(text: &str, inputs: &str) -> String {
    Digest::of(format!("{inputs}\n{text}").as_bytes()).hex()[..32].to_owned()
}

/// The plan that `pending` stands for, unless that is gone or has been edited.
pub(super) async fn load(
    cluster: &Cluster,
    stack: &ControlledStack,
    pending: &PendingPlan,
) -> Result<Option<SavedPlan>> {
    let (resource, id) = place_of(stack);
    let stored = writer(cluster).get(&resource, &id).await?.unwrap_or_default();
    let text = stored["data"][KEY].as_str().and_then(|stored| unpack(stored).ok());
    text.filter(|text| id_of(text, &pending.inputs) == pending.id).map(|text| SavedPlan::from_json(&*text)).transpose()
}

/// Stores `plan`, unless it is the one that waits already.
pub(super) async fn store(
    cluster: &Cluster,
    stack: &ControlledStack,
    plan: &SavedPlan,
    inputs: &str,
    revision: &str,
) -> Result<PendingPlan> {
    let text = plan.to_json();
    let pending = PendingPlan { id: id_of(&text, inputs), inputs: inputs.into(), revision: revision.into() };
    if stack.status.plan.as_ref() == Some(&pending) && load(cluster, stack, &pending).await?.is_some() {
        return Ok(pending);
    }
    let text = if text.len() > MAX_PLAIN_BYTES { pack(&text) } else { text };
    if text.len() > MAX_STORED_BYTES {
        return Err(Error::new(ErrorKind::Limit, "the plan is larger than a ConfigMap can be, even when compressed")
            .with_hint("split the stack, or apply this change with `deployer ensure-stack`"));
    }
    let (resource, id) = place_of(stack);
    let metadata = json!({"name": id.name, "ownerReferences": [stack.reference()]});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {KEY: text}});
    writer(cluster).patch(&resource, &id, PatchKind::Apply, &object).await?;
    Ok(pending)
}

pub(super) async fn discard(cluster: &Cluster, stack: &ControlledStack) -> Result<()> {
    let (resource, id) = place_of(stack);
    Ok(writer(cluster).delete(&resource, &id, None).await?)
}

/// Removes the approval from the Stack, so that it cannot approve an identical plan later.
pub(super) async fn withdraw(shared: &Shared, stack: &ControlledStack) -> Result<()> {
    let Some(approved) = stack.annotation(APPROVED) else { return Ok(()) };
    let path = format!("/metadata/annotations/{}", APPROVED.replace('/', "~1"));
    let patch = json!([{"op": "test", "path": path, "value": approved}, {"op": "remove", "path": path}]);
    match shared.writer().patch(&stacks(), &stack.id(), PatchKind::Json, &patch).await {
        // It is gone already, or is that of another plan by now.
        Err(failure) if failure.is(422) => Ok(()),
        patched => Ok(patched.map(drop)?),
    }
}
