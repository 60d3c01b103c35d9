//! Follows `ownerReferences` upwards from claims, volumes and other data, to find the objects whose deletion would also
//! delete data.

use std::collections::{BTreeMap, HashMap};

use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::Run;
use super::data::annotated_as_data;
use super::data_kinds::data_kinds;
use crate::cluster::{ApiResult, Query, Resource};
use crate::error::{ErrorKind, Result};
use crate::manifest::is_built_in;
use crate::report::ObjectId;

/// What was found in one namespace, or in the whole cluster.
#[derive(Default)]
pub(super) struct Findings {
    /// Maps each direct or indirect owner to one data object that it owns.
    pub owners: HashMap<ObjectId, ObjectId>,
    /// Why there may be more owners than these.
    pub obstacle: Option<String>,
}

impl Findings {
    /// The answer to a request. One that was denied is noted as an obstacle, and one that failed is an error.
    fn answer<T>(&mut self, outcome: ApiResult<T>, doing: impl FnOnce() -> String) -> Result<Option<T>> {
        match outcome {
            Ok(answer) => Ok(Some(answer)),
            Err(failure) if failure.kind() == ErrorKind::Denied => {
                self.obstacle.get_or_insert_with(|| format!("you may not {}", doing()));
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

impl Run {
    /// Searches the namespaces of `candidates` for data that they own. For a cluster-scoped candidate, it searches the
    /// whole cluster.
    pub(super) async fn find_data_owners(&self, candidates: &[ObjectId]) -> Result<HashMap<Option<String>, Findings>> {
        let mut has_custom_resource = BTreeMap::<Option<String>, bool>::new();
        for id in candidates {
            *has_custom_resource.entry(id.namespace.clone()).or_default() |= !is_built_in(&id.group);
        }
        let searches: Vec<_> =
            has_custom_resource.iter().map(|(place, has)| self.search(place.as_deref(), *has)).collect();
        let findings = try_join_all(searches).await?;
        Ok(has_custom_resource.into_keys().zip(findings).collect())
    }

    async fn search(&self, namespace: Option<&str>, with_data_kinds: bool) -> Result<Findings> {
        let kinds = self.discovery().await?;
        let mut findings = Findings::default();
        // Each object of one level of ownership, with the data at the bottom of its chain.
        let mut level = self.owned_data(namespace, with_data_kinds, &mut findings).await?;
        while !level.is_empty() {
            let mut next = Vec::new();
            for (data, object) in &level {
                for reference in owner_references(object) {
                    let [api_version, kind, name] = ["apiVersion", "kind", "name"].map(|key| text(&reference[key]));
                    let group = api_version.split_once('/').map_or("", |(group, _)| group);
                    let Some(resource) = kinds.find_in_group(group, kind) else {
                        if kinds.is_unavailable(api_version) {
                            findings.obstacle = Some(format!("the API {api_version} is not available"));
                        }
                        continue;
                    };
                    let owner = resource.id(object["metadata"]["namespace"].as_str(), name);
                    // Nothing in a namespace can own an object of the whole cluster.
                    if (resource.namespaced || namespace.is_none()) && !findings.owners.contains_key(&owner) {
                        findings.owners.insert(owner.clone(), data.clone());
                        next.push((data.clone(), resource, owner));
                    }
                }
            }
            let reads: Vec<_> = next.iter().map(|(_, resource, owner)| self.cluster.get(resource, owner)).collect();
            level.clear();
            for ((data, _, owner), read) in next.iter().zip(join_all(reads).await) {
                let object = findings.answer(read, || format!("read {owner}, which owns {data}"))?;
                level.extend(object.flatten().map(|object| (data.clone(), object)));
            }
        }
        Ok(findings)
    }

    /// The objects of data that have an owner.
    async fn owned_data(
        &self,
        namespace: Option<&str>,
        with_data_kinds: bool,
        findings: &mut Findings,
    ) -> Result<Vec<(ObjectId, Value)>> {
        let kinds = self.discovery().await?;
        let mut resources =
            vec![Resource::volume_claims(), Resource::built_in("v1", "PersistentVolume", "persistentvolumes", false)];
        if with_data_kinds {
            resources.extend(data_kinds().filter_map(|(group, kind)| kinds.find_in_group(&group, kind).cloned()));
        }
        resources.retain(|resource| resource.namespaced || namespace.is_none());
        let query = Query { metadata_only: true, ..Query::default() };
        let lists: Vec<_> = resources.iter().map(|resource| self.cluster.list(resource, namespace, &query)).collect();

        let mut found = Vec::new();
        for (resource, list) in resources.iter().zip(join_all(lists).await) {
            // Most clusters serve snapshots, which few roles may list. That must not keep every custom resource.
            if !is_built_in(&resource.group) && list.as_ref().is_err_and(|failure| failure.is(403) || failure.is(404)) {
                continue;
            }
            let list = findings.answer(list, || format!("list {}", resource.plural))?;
            for object in list.into_iter().flat_map(|list| list.items) {
                let id = resource.id(object["metadata"]["namespace"].as_str(), text(&object["metadata"]["name"]));
                let is_data = annotated_as_data(&object) != Some(false);
                if is_data && !owner_references(&object).is_empty() && !self.is_ephemeral(&id, &object).await? {
                    found.push((id, object));
                }
            }
        }
        Ok(found)
    }

    /// Whether it is the claim of a pod's ephemeral volume, which is named `POD-VOLUME` and owned by the pod.
    async fn is_ephemeral(&self, id: &ObjectId, claim: &Value) -> Result<bool> {
        let [owner] = owner_references(claim) else { return Ok(false) };
        let pod_name = text(&owner["name"]);
        let volume_name = id.name.strip_prefix(pod_name).and_then(|rest| rest.strip_prefix('-'));
        let is_claim_of_pod = id.is("", "PersistentVolumeClaim") && owner["kind"] == "Pod";
        let Some(volume_name) = volume_name.filter(|_| is_claim_of_pod) else { return Ok(false) };
        let pods = Resource::pods();
        let pod = match self.cluster.get(&pods, &pods.id(id.namespace.as_deref(), pod_name)).await {
            Err(failure) if failure.kind() == ErrorKind::Denied => return Ok(false),
            pod => pod?.unwrap_or_default(),
        };
        let mut volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
        Ok(volumes.any(|volume| volume["name"] == volume_name && volume["ephemeral"].is_object()))
    }
}

pub(super) fn owner_references(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
