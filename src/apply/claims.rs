//! The claims that no manifest lists: those that a StatefulSet has made from its templates.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::data_owners::{claims, owner_references};
use super::{Item, Run};
use crate::cluster::{Query, Resource};
use crate::error::{Error, ErrorKind, Result};

/// A StatefulSet with claim templates: as the cluster has it, or once it is gone, as it was written.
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

impl Run {
    /// Adds the claims that the StatefulSets among `items` have made. Returns false if they could not be listed.
    pub async fn add_template_claims(&self, items: &mut Vec<Item>) -> Result<bool> {
        let sets: Vec<&Item> = items.iter().filter(|it| !it.is_exempt() && set_with_templates(it).is_some()).collect();
        let (mut found, mut is_complete) = (Vec::new(), true);
        for namespace in sets.iter().map(|set| set.id.namespace.as_deref()).collect::<BTreeSet<_>>() {
            let listed = match self.cluster.list(&claims(), namespace, &Query::default()).await {
                Err(failure) if failure.kind() == ErrorKind::Denied && !self.options.delete_data => {
                    is_complete = false;
                    continue;
                }
                listed => {
                    listed.map_err(|failure| Error::from(failure).context("cannot find a StatefulSet's claims"))?
                }
            };
            let here = || sets.iter().filter(|set| set.id.namespace.as_deref() == namespace);
            for claim in listed.items {
                // A claim that a release lists is that release's to keep or delete.
                let is_listed = claim["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string();
                let mut item = Item::named(claims(), namespace, claim["metadata"]["name"].as_str().unwrap_or_default());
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

    /// Keeps each claim that no manifest lists, if a workload that stays uses it. Such a claim has no mark of a
    /// release, so its use is the only sign that somebody else has taken it over.
    pub(super) async fn keep_claims_in_use(&self, items: &mut [Item]) -> Result<()> {
        let is_at_stake = |item: &Item| {
            item.id.is("", "PersistentVolumeClaim") && item.object.body["spec"].is_null() && !item.is_exempt()
        };
        let namespaces: BTreeSet<_> =
            items.iter().filter(|it| is_at_stake(it)).map(|it| it.id.namespace.clone()).collect();
        let leaving: HashSet<Value> =
            items.iter().filter(|item| !item.is_exempt()).map(|item| item.live_metadata()["uid"].clone()).collect();
        for namespace in namespaces {
            let mut users = self.claim_users(namespace.as_deref()).await?;
            users.retain(|user| !leaving.contains(&user["metadata"]["uid"]));
            for item in items.iter_mut().filter(|item| is_at_stake(item) && item.id.namespace == namespace) {
                let uses_it = |user: &&Value| {
                    mounted_claims(user).any(|name| name == item.id.name)
                        || item.live.as_ref().is_some_and(|claim| is_made_by(claim, user))
                };
                if let Some(user) = users.iter().find(uses_it) {
                    let [kind, name] =
                        [&user["kind"], &user["metadata"]["name"]].map(|it| it.as_str().unwrap_or_default());
                    item.keep(format!("the {kind} {name} uses it"));
                }
            }
        }
        Ok(())
    }

    /// The StatefulSets and Deployments of a namespace, and its running pods that belong to neither.
    async fn claim_users(&self, namespace: Option<&str>) -> Result<Vec<Value>> {
        let mut users = Vec::new();
        for (api_version, kind, plural) in [
            ("apps/v1", "StatefulSet", "statefulsets"),
            ("apps/v1", "Deployment", "deployments"),
            ("v1", "Pod", "pods"),
        ] {
            let resource = Resource::built_in(api_version, kind, plural, true);
            let listed = self.cluster.list(&resource, namespace, &Query::default()).await;
            users.extend(listed.map_err(|failure| Error::from(failure).context("cannot tell who uses a claim"))?.items);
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
