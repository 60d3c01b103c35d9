//! Finds the PersistentVolumeClaims that a StatefulSet has created from its templates, and that no manifest lists.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::data_owners::{owner_references, text};
use super::{Item, Run};
use crate::cluster::{Query, Resource};
use crate::error::{Error, ErrorKind, Result};

/// Returns the item's body if it is a StatefulSet with claim templates. That is the live object, or the recorded one if
/// it is gone.
pub(super) fn set_with_templates(item: &Item) -> Option<&Value> {
    let set = item.live.as_ref().unwrap_or(&item.object.body);
    Some(set).filter(|set| item.id.is("apps", "StatefulSet") && set["spec"]["volumeClaimTemplates"][0].is_object())
}

/// The names of the claims that a pod, or the pods of a workload, mount.
pub(super) fn mounted_claims(workload: &Value) -> impl Iterator<Item = &str> {
    let spec = &workload["spec"];
    let pod = if workload["kind"] == "Pod" { spec } else { &spec["template"]["spec"] };
    pod["volumes"].as_array().into_iter().flatten().filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str())
}

/// A StatefulSet names its claims `TEMPLATE-SET-ORDINAL`, and gives them the labels of its selector. The labels tell
/// apart two sets whose names give the same result. A claim that was restored by hand may have none.
fn is_made_by(claim: &Value, set: &Value) -> bool {
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let is_from = |template: &Value| {
        let prefix = format!("{}-{}-", name(template), name(set));
        name(claim).strip_prefix(&prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    };
    let labels = &claim["metadata"]["labels"];
    let mut selector = set["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    set["spec"]["volumeClaimTemplates"].as_array().is_some_and(|templates| templates.iter().any(is_from))
        && selector.all(|(key, value)| labels[key].is_null() || labels[key] == *value)
}

/// Whether it is a claim that no manifest lists, and that has not been kept yet.
pub(super) fn is_unlisted_claim(item: &Item) -> bool {
    item.id.is("", "PersistentVolumeClaim") && item.object.body["spec"].is_null() && !item.is_left_alone()
}

/// Keeps each claim that no manifest lists, if one of `workloads` uses it and stays. Such a claim has no mark of a
/// release, so its use is the only sign that somebody else has taken it over.
pub(super) fn keep_claims_in_use(dropped: &mut [Item], mut workloads: Vec<&Value>) {
    let leaving = dropped.iter().filter(|item| !item.is_left_alone());
    let leaving: HashSet<&str> = leaving.filter_map(|item| item.live_metadata()["uid"].as_str()).collect();
    workloads.retain(|workload| !leaving.contains(text(&workload["metadata"]["uid"])));
    for claim in dropped.iter_mut().filter(|item| is_unlisted_claim(item)) {
        let uses_it = |user: &&&Value| {
            user["metadata"]["namespace"].as_str() == claim.id.namespace.as_deref()
                && (mounted_claims(user).any(|name| name == claim.id.name)
                    || claim.live.as_ref().is_some_and(|claim| is_made_by(claim, user)))
        };
        if let Some(user) = workloads.iter().find(uses_it) {
            claim.keep(format!("the {} {} uses it", text(&user["kind"]), text(&user["metadata"]["name"])));
        }
    }
}

impl Run {
    /// Adds the claims that the StatefulSets among `items` have made. Returns false if they could not be listed.
    pub async fn add_template_claims(&self, items: &mut Vec<Item>) -> Result<bool> {
        let sets: Vec<&Item> =
            items.iter().filter(|it| !it.is_left_alone() && set_with_templates(it).is_some()).collect();
        let (mut found, mut is_complete) = (Vec::new(), true);
        for namespace in sets.iter().map(|set| set.id.namespace.as_deref()).collect::<BTreeSet<_>>() {
            let listed = match self.cluster.list(&Resource::volume_claims(), namespace, &Query::default()).await {
                Err(failure) if failure.kind() == ErrorKind::Denied && !self.options.delete_data => {
                    is_complete = false;
                    continue;
                }
                listed => listed.map_err(|failure| {
                    Error::from(failure).context("cannot find the PersistentVolumeClaims of a StatefulSet")
                })?,
            };
            let here = || sets.iter().filter(|set| set.id.namespace.as_deref() == namespace);
            for claim in listed.items {
                // A claim that a release lists is that release's to keep or delete.
                let is_listed = claim["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string();
                let mut item = Item::named(Resource::volume_claims(), namespace, text(&claim["metadata"]["name"]));
                if !is_listed
                    && here().filter_map(|set| set_with_templates(set)).any(|set| is_made_by(&claim, set))
                    && items.iter().all(|known| known.id != item.id)
                {
                    item.live = Some(claim);
                    found.push(item);
                }
            }
        }
        items.extend(found);
        Ok(is_complete)
    }

    /// The StatefulSets and Deployments of these namespaces, and the running pods that belong to neither.
    pub(super) async fn claim_users(&self, namespaces: BTreeSet<&str>) -> Result<Vec<Value>> {
        let mut users = Vec::new();
        for namespace in namespaces {
            for (api_version, kind) in [("apps/v1", "StatefulSet"), ("apps/v1", "Deployment"), ("v1", "Pod")] {
                let resource = Resource::built_in(api_version, kind, &format!("{}s", kind.to_lowercase()), true);
                let listed = self.cluster.list(&resource, Some(namespace), &Query::default()).await;
                users.extend(
                    listed
                        .map_err(|failure| {
                            Error::from(failure).context("cannot find out which pods use a PersistentVolumeClaim")
                        })?
                        .items,
                );
            }
        }
        let is_covered = |owner: &Value| owner["kind"] == "StatefulSet" || owner["kind"] == "ReplicaSet";
        users.retain(|user| {
            user["metadata"]["deletionTimestamp"].is_null()
                && !matches!(user["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
                && !owner_references(user).iter().any(is_covered)
        });
        Ok(users)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_told_from_those_of_sets_with_similar_names() {
        let set = json!({"metadata": {"name": "db"}, "spec": {
            "selector": {"matchLabels": {"app": "db"}},
            "volumeClaimTemplates": [{"metadata": {"name": "data-main"}}],
        }});
        let made = |name, app| is_made_by(&json!({"metadata": {"name": name, "labels": {"app": app}}}), &set);
        assert!(made("data-main-db-0", "db") && made("data-main-db-12", "db"));
        assert!(!made("data-main-db-1-0", "db") && !made("data-main-db-backup", "db"));
        assert!(!made("data-main-db-0", "main-db"));
    }
}
