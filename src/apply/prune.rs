//! Deletes objects, except those whose loss could not be undone.

use super::claims::{mounted_claims, set_with_templates};
use super::data::is_container;
use super::waves::{self, wave_of};
use super::{Item, Run, Standing, diff};
use crate::cluster::PatchKind;
use crate::error::Result;
use crate::readiness::{self, contract};
use crate::report::{Action, Change, ObjectId};

impl Item {
    /// Whether the live object or the manifest has `helm.sh/resource-policy: keep`.
    pub fn is_marked_to_keep(&self) -> bool {
        let policy = self.object.annotation("helm.sh/resource-policy");
        self.has_keep_policy() || policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
    }
}

impl Run {
    /// Deletes the items that exist and may go.
    pub async fn prune(&self, mut items: Vec<Item>, wait: bool) -> Result<()> {
        self.spare(&mut items).await?;
        self.delete_unspared(items, wait).await
    }

    /// Makes `items` those that exist, with the claims of their StatefulSets, and marks those that must stay.
    /// Returns the data that stays and the Secrets that stay with it, but not what the caller had marked for reasons
    /// of its own.
    pub async fn spare(&self, items: &mut Vec<Item>) -> Result<Vec<ObjectId>> {
        let delete_data = self.options.delete_data;
        let own_to_judge = |item: &Item| !item.is_exempt() || item.has_keep_policy();
        let left_to_caller: Vec<_> = items.iter().filter(|it| !own_to_judge(it)).map(|it| it.id.clone()).collect();
        let keep_by_policy = |items: &mut [Item]| {
            let marked = items.iter_mut().filter(|item| !item.is_exempt() && item.has_keep_policy());
            marked.for_each(|item| item.keep("helm.sh/resource-policy is keep"));
        };
        keep_by_policy(items);
        let has_all_claims = self.add_template_claims(items).await?;
        items.retain(|item| item.live.is_some());
        keep_by_policy(items);

        if delete_data {
            self.keep_claims_in_use(items).await?;
        }
        let at_stake: Vec<&Item> = items.iter().filter(|item| item.is_exempt() || !delete_data).collect();
        let data = self.find_data(&at_stake).await?;
        for item in items.iter_mut().filter(|item| !item.is_exempt()) {
            if let Some(reason) = data.get(&item.id) {
                item.keep(format!("{reason}; --delete-data allows that"));
            }
        }
        if !delete_data {
            self.keep_claims_in_use(items).await?;
        }

        let is_data = |item: &&Item| {
            data.contains_key(&item.id) && !is_container(item) || item.is_exempt() && set_with_templates(item).is_some()
        };
        let mut kept: Vec<ObjectId> = items.iter().filter(is_data).map(|item| item.id.clone()).collect();
        let other_data_stays = !delete_data && (self.options.keep_secrets || mounts_outside_claim(items));
        if !kept.is_empty() || !has_all_claims || other_data_stays {
            for secret in items.iter_mut().filter(|item| !item.is_exempt() && may_open_data(item)) {
                secret.keep("the data that stays may need its passwords");
                kept.push(secret.id.clone());
            }
        }
        spare_containers(items);
        kept.retain(|id| !left_to_caller.contains(id));
        Ok(kept)
    }

    /// Deletes the items that `spare` has not marked, in the reverse of the order of installation. With `wait`, each
    /// wave is gone before the next is deleted, so that an operator outlives the resources that it has to clean up.
    pub async fn delete_unspared(&self, mut items: Vec<Item>, wait: bool) -> Result<()> {
        waves::sort(&mut items);
        items.reverse();
        for wave in items.chunk_by(|left, right| wave_of(left) == wave_of(right)) {
            let mut deletions = Vec::new();
            for item in wave {
                deletions.push(self.delete(item));
            }
            self.record_all(deletions).await?;
            if wait && !self.options.dry_run {
                let deleted = wave.iter().filter(|item| !item.is_exempt());
                readiness::wait_gone(&self.cluster, deleted.map(Item::target).collect()).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, item: &Item) -> Result<Change> {
        if let Standing::Exempt(change) = &item.standing {
            return Ok((**change).clone());
        }
        let (resource, id) = (&item.resource, &item.id);
        let needs_confirmation = self.options.readiness.follows_contract(id);
        if needs_confirmation {
            let confirmation = contract::deletion_confirmation();
            match self.cluster.patch(resource, id, PatchKind::Merge, &confirmation, self.write_options()).await {
                Err(failure) if !failure.is(404) => return Err(item.blame(failure)),
                _ => {}
            }
        }
        // A dry run has not stored the confirmation, so its deletion would be refused.
        if !(needs_confirmation && self.options.dry_run) {
            let uid = item.live_metadata()["uid"].as_str();
            self.cluster
                .delete(resource, id, uid, self.options.dry_run)
                .await
                .map_err(|failure| item.blame(failure))?;
        }
        let mut change = Change::new(id.clone(), Action::Deleted);
        if self.options.diff {
            change.diff = diff::unified(item.live.as_ref(), None, resource.has_status);
        }
        Ok(change)
    }
}

/// Whether a workload among `items` keeps its data on a claim that is not among them, and so stays.
fn mounts_outside_claim(items: &[Item]) -> bool {
    let is_among_items = |workload: &Item, name: &str| {
        let claim = ObjectId::new("", "PersistentVolumeClaim", workload.id.namespace.as_deref(), name);
        items.iter().any(|item| item.id == claim)
    };
    let mut workloads = items.iter().filter(|item| item.id.group == "apps");
    workloads.any(|workload| workload.live.iter().flat_map(mounted_claims).any(|name| !is_among_items(workload, name)))
}

/// An account's token is void without the account, and opens no data.
fn may_open_data(item: &Item) -> bool {
    item.id.is("", "Secret") && item.live.iter().any(|live| live["type"] != "kubernetes.io/service-account-token")
}

/// Keeping an object means nothing if its namespace or its definition goes.
fn spare_containers(items: &mut [Item]) {
    let kept: Vec<_> =
        items.iter().filter(|it| it.is_exempt()).map(|it| (it.id.clone(), it.resource.clone())).collect();
    for item in items.iter_mut().filter(|item| !item.is_exempt()) {
        if let Some((inside, _)) = kept.iter().find(|(id, resource)| item.contains(id, resource)) {
            item.keep(format!("deleting it would delete {inside}"));
        }
    }
}
