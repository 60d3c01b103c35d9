//! Decides which of the objects that are no longer wanted are deleted, and which are kept.

use std::collections::HashMap;

use serde_json::Value;

use super::claims::{is_unlisted_claim, keep_claims_in_use, mounted_claims, set_with_templates};
use super::data::{ANNOTATED, annotated_as_data, is_container};
use super::{ApplyOptions, Decision, Item, Run, waves};
use crate::error::Result;
use crate::report::ObjectId;

/// What was read about the dropped objects, besides the objects themselves.
#[derive(Default)]
pub(super) struct DataFacts {
    /// For each object whose deletion could lose data, why.
    pub data: HashMap<ObjectId, String>,
    /// The workloads that may use a dropped claim.
    pub claim_users: Vec<Value>,
    /// Whether a StatefulSet may have claims that the user cannot list.
    pub has_unseen_claims: bool,
}

impl Run {
    /// Narrows `dropped` to the objects that exist, adds the claims of their StatefulSets, and decides which to delete
    /// and which to keep.
    pub(super) async fn decide_deletions(&self, dropped: &mut Vec<Item>, staying: &[&Item]) -> Result<Vec<ObjectId>> {
        let delete_data = self.options.delete_data;
        keep_by_policy(dropped);
        let has_unseen_claims = !self.add_template_claims(dropped).await?;
        dropped.retain(|item| item.live.is_some());

        let may_stay = |item: &&Item| !delete_data || item.is_left_alone() || is_unlisted_claim(item);
        let is_no_data = |item: &Item| item.live.as_ref().and_then(annotated_as_data) == Some(false);
        let may_go = |item: &&Item| is_unlisted_claim(item) && (delete_data || is_no_data(item));
        let at_stake: Vec<&Item> = dropped.iter().filter(may_stay).collect();
        let namespaces = dropped.iter().filter(may_go).filter_map(|claim| claim.id.namespace.as_deref()).collect();
        let (data, claim_users) = tokio::try_join!(self.find_data(&at_stake), self.claim_users(namespaces))?;
        Ok(decide_deletions(dropped, staying, DataFacts { data, claim_users, has_unseen_claims }, &self.options))
    }
}

/// Decides to delete or to keep each of `dropped`, and sorts them into the reverse of the order of installation.
/// Returns the data that stays and the Secrets that stay with it, but not what was already kept for other reasons.
pub(super) fn decide_deletions(
    dropped: &mut [Item],
    staying: &[&Item],
    mut facts: DataFacts,
    options: &ApplyOptions,
) -> Vec<ObjectId> {
    let kept_earlier = dropped.iter().filter(|item| item.is_left_alone() && !item.has_keep_policy());
    let kept_earlier: Vec<ObjectId> = kept_earlier.map(|item| item.id.clone()).collect();
    keep_by_policy(dropped);
    for item in dropped.iter_mut().filter(|item| !item.is_left_alone() && !options.delete_data) {
        // The same run may annotate the CRD, which was read before that.
        let says_so = |crd: &&Item| {
            crd.is_crd() && crd.contains(&item.id, &item.resource) && annotated_as_data(&crd.object.body) == Some(true)
        };
        if item.live.as_ref().and_then(annotated_as_data).is_none() && staying.iter().any(says_so) {
            facts.data.insert(item.id.clone(), ANNOTATED.into());
        }
        if let Some(reason) = facts.data.get(&item.id) {
            item.keep(format!("{reason}; `delete_data` allows that"));
        }
    }
    keep_claims_in_use(dropped, facts.claim_users.iter().chain(staying.iter().map(|it| &it.object.body)).collect());

    let is_data =
        |item: &&Item| facts.data.contains_key(&item.id) && !is_container(item) || set_with_templates(item).is_some();
    let kept = dropped.iter().filter(|item| item.is_left_alone()).filter(is_data);
    let mut kept: Vec<ObjectId> = kept.map(|item| item.id.clone()).collect();
    let other_data_stays = !options.delete_data && (options.keep_secrets || mounts_outside_claim(dropped));
    if !kept.is_empty() || facts.has_unseen_claims || other_data_stays {
        for secret in dropped.iter_mut().filter(|item| !item.is_left_alone() && may_open_data(item)) {
            secret.keep("the data that is kept may need the passwords in it");
            kept.push(secret.id.clone());
        }
    }
    keep_containers(dropped);

    dropped.iter_mut().filter(|item| !item.is_left_alone()).for_each(|item| item.decision = Decision::Delete);
    waves::sort(dropped);
    dropped.reverse();
    kept.retain(|id| !kept_earlier.contains(id));
    kept
}

fn keep_by_policy(items: &mut [Item]) {
    let marked = items.iter_mut().filter(|item| !item.is_left_alone() && item.has_keep_policy());
    marked.for_each(|item| item.keep("helm.sh/resource-policy is keep"));
}

/// Whether a workload among `items` mounts a claim that is not among them. Such a claim stays in the cluster.
fn mounts_outside_claim(items: &[Item]) -> bool {
    let is_among_items = |workload: &Item, name: &str| {
        let claim = ObjectId::new("", "PersistentVolumeClaim", workload.id.namespace.as_deref(), name);
        items.iter().any(|item| item.id == claim)
    };
    let mut workloads = items.iter().filter(|item| item.id.group == "apps");
    workloads.any(|workload| workload.live.iter().flat_map(mounted_claims).any(|name| !is_among_items(workload, name)))
}

/// Whether data may need this Secret. A service account's token does not count, because it is useless without its
/// account.
fn may_open_data(item: &Item) -> bool {
    item.id.is("", "Secret") && item.live.iter().any(|live| live["type"] != "kubernetes.io/service-account-token")
}

/// Keeps the Namespace and the CRD of each object that is kept, because deleting either would delete the object.
fn keep_containers(items: &mut [Item]) {
    let kept: Vec<_> =
        items.iter().filter(|it| it.is_left_alone()).map(|it| (it.id.clone(), it.resource.clone())).collect();
    for item in items.iter_mut().filter(|item| !item.is_left_alone()) {
        if let Some((inside, _)) = kept.iter().find(|(id, resource)| item.contains(id, resource)) {
            item.keep(format!("deleting it would delete {inside}"));
        }
    }
}
