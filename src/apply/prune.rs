//! Deletes objects, except those whose loss could not be undone.

use super::waves::{self, wave_of};
use super::{Item, Run, Standing, diff};
use crate::cluster::PatchKind;
use crate::error::Result;
use crate::readiness::{self, Readiness, contract};
use crate::report::{Action, Change};

/// Why deleting the object could lose data, if it could.
pub(crate) fn holds_data(item: &Item, readiness: &Readiness) -> Option<&'static str> {
    let takes_claims_along = |live: &serde_json::Value| {
        live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
            && live["spec"]["volumeClaimTemplates"][0].is_object()
    };
    match (item.id.group.as_str(), item.id.kind.as_str()) {
        _ if item.is_definition() => Some("deleting it deletes every object of its kind"),
        ("", "Namespace") => Some("deleting it deletes all that is in it"),
        ("", "PersistentVolume" | "PersistentVolumeClaim") => Some("it holds data"),
        ("apps", "StatefulSet") if item.live.as_ref().is_some_and(takes_claims_along) => {
            Some("deleting it deletes its claims")
        }
        _ if readiness.follows_contract(&item.id) => Some("deleting it destroys infrastructure"),
        _ => None,
    }
}

impl Run {
    /// Deletes the items that exist, in the reverse of the order of installation. With `wait`, each wave is gone
    /// before the next is deleted, so that an operator outlives the resources that it has to clean up.
    pub async fn prune(&self, mut items: Vec<Item>, wait: bool) -> Result<()> {
        items.retain(|item| item.live.is_some());
        for item in items.iter_mut().filter(|item| !item.is_exempt()) {
            if item.has_keep_policy() {
                item.keep("helm.sh/resource-policy is keep");
            } else if let Some(reason) = holds_data(item, &self.options.readiness).filter(|_| !self.options.delete_data)
            {
                item.keep(format!("{reason}; --delete-data allows that"));
            }
        }
        self.spare_containers(&mut items);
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

    /// Keeping an object means nothing if its namespace or its definition goes.
    fn spare_containers(&self, items: &mut [Item]) {
        let kept: Vec<_> =
            items.iter().filter(|item| item.is_exempt()).map(|it| (it.id.clone(), it.resource.clone())).collect();
        for item in items.iter_mut().filter(|item| !item.is_exempt()) {
            if let Some((inside, _)) = kept.iter().find(|(id, resource)| item.contains(id, resource)) {
                item.keep(format!("deleting it would delete {inside}"));
            }
        }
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
