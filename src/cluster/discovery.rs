//! Which kinds the cluster serves, and its version.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::resource::{escape, split_api_version};
use super::transport::Request;
use super::{Cluster, Resource, malformed};
use crate::error::{Error, ErrorKind, Result, nearest};

/// All groups in one answer, from the server's own cache: it waits for no aggregated API.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
/// How long a server without aggregated discovery may take over one group.
const GROUP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Discovery {
    /// By group, each group's preferred version first.
    groups: BTreeMap<String, Vec<GroupVersion>>,
    asked_at: Instant,
}

#[derive(Clone)]
struct GroupVersion {
    version: String,
    resources: Vec<Resource>,
    /// False for an aggregated API whose server is down.
    available: bool,
}

impl Discovery {
    pub fn find(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.group_version(api_version)?.resources.iter().find(|resource| resource.kind == kind)
    }

    /// The kind in the version that the server prefers.
    pub fn find_in_group(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.groups.get(group)?.iter().flat_map(|version| &version.resources).find(|resource| resource.kind == kind)
    }

    pub fn is_unavailable(&self, api_version: &str) -> bool {
        self.group_version(api_version).is_some_and(|version| !version.available)
    }

    /// Each `group/version` and `group/version/Kind`, as charts ask for them.
    pub fn apis(&self) -> Vec<String> {
        let mut apis = Vec::new();
        for (group, versions) in &self.groups {
            for GroupVersion { version, resources, .. } in versions {
                let api_version = if group.is_empty() { version.clone() } else { format!("{group}/{version}") };
                apis.extend(resources.iter().map(|resource| format!("{api_version}/{}", resource.kind)));
                apis.push(api_version);
            }
        }
        apis.sort();
        apis
    }

    pub fn has_api(&self, api: &str) -> bool {
        self.group_version(api).is_some_and(|_| !api.starts_with('/'))
            || api.rsplit_once('/').is_some_and(|(api_version, kind)| self.find(api_version, kind).is_some())
    }

    /// Adds what a CustomResourceDefinition serves, or will once it is applied.
    pub fn add_definition(&mut self, definition: &Value) {
        let spec = &definition["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true) {
            self.add(Resource {
                group: text(&spec["group"]),
                version: text(&version["name"]),
                kind: text(&spec["names"]["kind"]),
                plural: text(&spec["names"]["plural"]),
                namespaced: spec["scope"] != "Cluster",
                has_status: version["subresources"]["status"].is_object(),
            });
        }
    }

    fn add(&mut self, resource: Resource) {
        let versions = self.groups.entry(resource.group.clone()).or_default();
        match versions.iter_mut().find(|known| known.version == resource.version) {
            Some(known) => {
                known.resources.retain(|other| other.kind != resource.kind);
                known.resources.push(resource);
            }
            None => {
                let version = resource.version.clone();
                versions.push(GroupVersion { version, resources: vec![resource], available: true });
            }
        }
    }

    /// Says why `find` found nothing.
    pub fn unknown_kind(&self, api_version: &str, kind: &str) -> Error {
        if self.is_unavailable(api_version) {
            return Error::new(
                ErrorKind::Unreachable,
                format!("the API {api_version} is registered, but not available"),
            )
            .with_hint("check its APIService, and the server behind it");
        }
        let resources = || self.groups.values().flatten().flat_map(|version| &version.resources);
        let elsewhere = self.find_in_group(split_api_version(api_version).0, kind);
        let neighbours = self.group_version(api_version).into_iter().flat_map(|version| &version.resources);
        let hint = if let Some(served) = elsewhere.or_else(|| resources().find(|resource| resource.kind == kind)) {
            format!("the cluster serves {kind} in {}", served.api_version())
        } else if let Some(meant) = nearest(kind, neighbours.map(|resource| resource.kind.as_str())) {
            format!("did you mean {meant}?")
        } else {
            "install its CustomResourceDefinition first, or add that to the input".into()
        };
        Error::new(ErrorKind::UnknownKind, format!("the cluster does not serve the kind {kind} in {api_version}"))
            .with_hint(hint)
    }

    fn group_version(&self, api_version: &str) -> Option<&GroupVersion> {
        let (group, version) = split_api_version(api_version);
        self.groups.get(group)?.iter().find(|known| known.version == version)
    }
}

impl Cluster {
    /// What the server served when it was last asked, which is no earlier than `since`.
    pub async fn discovery(&self, since: Instant) -> Result<Arc<Discovery>> {
        let mut cached = self.shared.discovery.lock().await;
        if let Some(discovery) = cached.as_ref().filter(|discovery| discovery.asked_at >= since) {
            return Ok(discovery.clone());
        }
        let asked_at = Instant::now();
        let (core, named) = tokio::try_join!(self.discover("/api"), self.discover("/apis"))?;
        let discovery = Arc::new(Discovery { groups: core.into_iter().chain(named).collect(), asked_at });
        Ok(cached.insert(discovery).clone())
    }

    /// Makes a definition that was just established known to every run, before the server's own cache has it.
    pub async fn learn_definition(&self, definition: &Value) {
        if let Some(discovery) = self.shared.discovery.lock().await.as_mut() {
            Arc::make_mut(discovery).add_definition(definition);
        }
    }

    /// The kinds of one version of a group as they are now, each as `plural.group`.
    pub async fn served_in(&self, group: &str, version: &str) -> Vec<String> {
        let resources = self.discover_one(group, version.into()).await.resources;
        resources.iter().map(|resource| format!("{}.{group}", resource.plural)).collect()
    }

    /// Such as `v1.34.1`.
    pub async fn version(&self) -> Result<String> {
        let answer = self.send_json(&Request::get("/version".into())).await?;
        Ok(answer["gitVersion"].as_str().unwrap_or_default().to_owned())
    }

    async fn discover(&self, root: &str) -> Result<Vec<(String, Vec<GroupVersion>)>> {
        let body = self.send(&Request { accept: AGGREGATED, ..Request::get(root.into()) }).await?;
        let index: Index = serde_json::from_slice(&body).map_err(|cause| malformed("list of APIs", &cause))?;
        if let Some(groups) = index.items {
            return Ok(groups.into_iter().map(AggregatedGroup::into_versions).collect());
        }
        let core = index.versions.map(|versions| (String::new(), versions));
        let named =
            index.groups.into_iter().flatten().map(|group| {
                (group.name, group.versions.into_iter().map(|version| version.version).collect::<Vec<_>>())
            });
        let groups = core.into_iter().chain(named).map(|(group, versions)| async move {
            let versions = join_all(versions.into_iter().map(|version| self.discover_one(&group, version))).await;
            (group, versions)
        });
        Ok(join_all(groups).await)
    }

    async fn discover_one(&self, group: &str, version: String) -> GroupVersion {
        let path = match group {
            "" => format!("/api/{}", escape(&version)),
            _ => format!("/apis/{}/{}", escape(group), escape(&version)),
        };
        let answer = self.with_timeout(Some(GROUP_PATIENCE)).send_json(&Request::get(path)).await;
        let listed = answer.as_ref().ok().and_then(|answer| answer["resources"].as_array()).map_or(&[][..], |all| all);
        let resources = listed.iter().filter_map(|entry| {
            let plural = entry["name"].as_str().filter(|name| !name.contains('/'))?;
            Some(Resource {
                group: group.into(),
                version: version.clone(),
                kind: entry["kind"].as_str()?.into(),
                plural: plural.into(),
                namespaced: entry["namespaced"] == true,
                has_status: listed.iter().any(|other| other["name"] == format!("{plural}/status")),
            })
        });
        GroupVersion { resources: resources.collect(), available: answer.is_ok(), version }
    }
}

/// The answer at `/api` or `/apis`: `items` if it is aggregated, else `versions` or `groups`.
#[derive(Deserialize)]
struct Index {
    items: Option<Vec<AggregatedGroup>>,
    versions: Option<Vec<String>>,
    groups: Option<Vec<PlainGroup>>,
}

#[derive(Deserialize)]
struct PlainGroup {
    name: String,
    versions: Vec<AggregatedVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AggregatedGroup {
    metadata: Value,
    versions: Vec<AggregatedVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AggregatedVersion {
    version: String,
    resources: Vec<AggregatedResource>,
    freshness: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AggregatedResource {
    resource: String,
    response_kind: Option<ResponseKind>,
    scope: String,
    subresources: Vec<Subresource>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: String,
}

#[derive(Deserialize)]
struct Subresource {
    subresource: String,
}

impl AggregatedGroup {
    fn into_versions(self) -> (String, Vec<GroupVersion>) {
        let group = self.metadata["name"].as_str().unwrap_or_default();
        let versions = self.versions.into_iter().map(|AggregatedVersion { version, resources, freshness }| {
            let available = freshness != "Stale";
            let resources = resources.into_iter().filter(|_| available).filter_map(|entry| {
                Some(Resource {
                    group: group.into(),
                    version: version.clone(),
                    kind: entry.response_kind?.kind,
                    plural: entry.resource,
                    namespaced: entry.scope == "Namespaced",
                    has_status: entry.subresources.iter().any(|part| part.subresource == "status"),
                })
            });
            GroupVersion { resources: resources.collect(), available, version }
        });
        (group.to_owned(), versions.collect())
    }
}
