//! Handles kinds that the cluster does not serve yet, but whose CRDs an earlier hook may install.
//!
//! An object of such a kind is planned with a placeholder resource. It gets the real resource when it is about to be
//! written.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::Release;
use crate::cluster::{Backoff, Discovery};
use crate::error::Result;
use crate::manifest::{Object, is_built_in};
use crate::plan::Item;

/// How long after a CRD was applied the API server may take to serve its kind.
const PATIENCE: Duration = Duration::from_secs(5);

/// `served`, with a stand-in for each kind that a program of an earlier stage may bring. The objects of one stage are
/// written together: each hook is a stage, and so is the manifest.
pub(super) fn with_awaited_kinds<'a>(
    served: &Arc<Discovery>,
    stages: impl IntoIterator<Item = &'a [Object]>,
) -> Arc<Discovery> {
    let runs_a_program =
        |object: &Object| object.group() == "apps" || object.is("batch", "Job") || object.is("", "Pod");
    let (mut kinds, mut follows_a_program) = (served.clone(), false);
    for stage in stages {
        for object in stage {
            let (api_version, group, kind) = (object.api_version(), object.group(), object.kind());
            if kinds.find(api_version, kind).is_some() {
                continue;
            }
            if !follows_a_program || is_built_in(group) || served.is_unavailable(api_version) {
                // Resolving the object will say what is wrong.
                return kinds;
            }
            // The hook may bring only a new version, and then the object may well exist already.
            let is_cluster_wide = served.find_in_group(group, kind).is_some_and(|resource| !resource.namespaced);
            Arc::make_mut(&mut kinds).add_definition(&json!({"spec": {
                "group": group,
                "versions": [{"name": api_version.rsplit('/').next(), "served": true}],
                "names": {"kind": kind},
                "scope": if is_cluster_wide { "Cluster" } else { "Namespaced" },
            }}));
        }
        follows_a_program |= stage.iter().any(runs_a_program);
    }
    kinds
}

impl Release {
    /// Gives an item that awaited its kind the real resource, and reads its live state.
    pub(super) async fn resolve_awaited(&self, item: &mut Item) -> Result<()> {
        let (give_up_at, mut backoff) = (Instant::now() + PATIENCE, Backoff::new(50, 1000));
        let mut kinds = self.run.kinds_for(&[&item.object]).await?;
        while kinds.find(item.object.api_version(), item.object.kind()).is_none() && Instant::now() < give_up_at {
            backoff.pause().await;
            kinds = self.run.kinds_for(&[&item.object]).await?;
        }
        if let Some(resolved) = self.run.resolve(vec![item.object.clone()], &self.namespace, &kinds)?.pop() {
            *item = resolved;
        }
        self.run.read_one(item).await
    }
}
