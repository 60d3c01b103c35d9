//! Writes an object by an ordinary update, where server-side apply cannot.
//!
//! An apply refuses a list with a repeated key. It also cannot remove another manager's field that conflicts with ours,
//! cannot empty a map, and in a dry run cannot take a change of ownership into account. The update makes the whole
//! change in one write, so a workload rolls out once. The executor then sets the ownership as an apply would have.

use serde_json::{Value, json};

use super::merge::{empties_a_map, merged};
use super::{Item, Run, managed};
use crate::cluster::{ApiError, ApiResult, Backoff, PatchKind, Writer};
use crate::error::{Error, ErrorKind};
use crate::manifest::entry;

/// Whether the server refused an apply only because items of a list share a key.
pub(super) fn has_repeated_keys(refusal: &ApiError) -> bool {
    let mut complaints = refusal.message().lines().filter(|line| !line.ends_with("errors:"));
    complaints.all(|line| line.contains("duplicate entries for key"))
}

impl Run {
    /// Whether the server would accept an apply of `desired`, and answer with the wrong object.
    pub(super) fn apply_would_mislead(&self, writer: &Writer, item: &Item, desired: &Value) -> bool {
        let Some(live) = &item.live else { return false };
        // The server prunes in each manager's API version, and takes an autoscaler's default metric for one to keep.
        let is_in_other_version = |entry: &Value| entry["apiVersion"] != live["apiVersion"];
        let mixes_versions = item.id.group == "autoscaling" && managed::entries(live).iter().any(is_in_other_version);
        // A dry run has handed nothing over, so its answer would have fields that a real run drops.
        writer.is_dry_run() && item.handover(&self.options).is_some()
            || mixes_versions
            || empties_a_map(desired, managed::applied_by(live, &self.options.manager))
    }

    /// Returns the object as the server has it now, or in a dry run would.
    pub(super) async fn update(&self, writer: &Writer, item: &Item, desired: &Value) -> ApiResult<Value> {
        let mut item = item.clone();
        let mut backoff = Backoff::new(10, 500);
        loop {
            match self.update_once(writer, &item, desired).await {
                Err(failure) if failure.is(409) || failure.is(404) && item.live.is_some() => {
                    backoff.pause().await;
                    self.read_one(&mut item).await?;
                }
                outcome => return outcome,
            }
        }
    }

    async fn update_once(&self, writer: &Writer, item: &Item, desired: &Value) -> ApiResult<Value> {
        let Some(mut live) = item.live.clone() else {
            if self.options.fields_only {
                return Err(Error::new(ErrorKind::NotFound, "it has been deleted").retryable(true).into());
            }
            return writer.create(&item.resource, &item.id, desired).await;
        };
        if let Some(entries) = item.handover(&self.options) {
            *entry(&mut live, &["metadata", "managedFields"]) = entries;
        }
        let mut whole = merged(&live, desired, &self.options.manager);
        item.left_to_others(&self.options).for_each(|path| path.copy(&live, &mut whole));
        match send_whole(writer, item, &whole).await {
            Err(refusal) if self.may_be_clash(item, &refusal) => {
                let whole = self.without_clashes(item, desired, whole, refusal).await?;
                send_whole(writer, item, &whole).await
            }
            outcome => outcome,
        }
    }
}

/// Sends the whole object as a patch, because `patch` is the permission that an apply needs. The `resourceVersion` in
/// `whole` guards against a concurrent change.
pub(super) async fn send_whole(writer: &Writer, item: &Item, whole: &Value) -> ApiResult<Value> {
    writer
        .patch(&item.resource, &item.id, PatchKind::Json, &json!([{"op": "replace", "path": "", "value": whole}]))
        .await
}
