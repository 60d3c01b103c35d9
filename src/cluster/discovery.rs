//! Which kinds the cluster serves, and its version.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::resource::split_api_version;
use super::transport::Request;
use super::{ApiResult, Cluster, Resource, malformed};
use crate::error::{Error, ErrorKind, Result, nearest};
use crate::fetch::url_escape;

/// All groups in one answer, from the server's own cache: it waits for no aggregated API.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Clone)]
pub(crate) struct Discovery {
    /// By group, each group's preferred version first.
    groups: BTreeMap<String, Vec<GroupVersion>>,
    asked_at: Instant,
}

#[derive(Clone, Default)]
struct GroupVersion {
    version: String,
    resources: Vec<Resource>,
    /// Kinds such as `Scale` and `Eviction`. No object has them, but charts ask for them.
    subresource_kinds: Vec<String>,
    state: State,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Served,
    /// An aggregated API whose server is down. A chart sees none of its kinds, as under Helm. It sees the version
    /// only if the server has no aggregated discovery.
    Down { is_listed: bool },
    /// The server did not list the kinds of this version. That is an error only for a run that needs them.
    Unknown(Error),
}

impl GroupVersion {
    fn is_listed(&self) -> bool {
        !matches!(self.state, State::Down { is_listed: false })
    }

    fn kinds(&self) -> Result<impl Iterator<Item = &String>> {
        match &self.state {
            State::Unknown(error) => Err(error.clone()),
            _ => Ok(self.resources.iter().map(|resource| &resource.kind).chain(&self.subresource_kinds)),
        }
    }
}

/// What the server says of itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServerVersion {
    /// Such as `v1.34.1`.
    pub git_version: String,
    pub major: String,
    /// Some providers add a `+` to it.
    pub minor: String,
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
        self.group_version(api_version).is_some_and(|version| !matches!(version.state, State::Served))
    }

    /// Each `group/version` and `group/version/Kind`, as charts ask for them.
    pub fn apis(&self) -> Result<Vec<String>> {
        let mut apis = Vec::new();
        for (group, versions) in &self.groups {
            for known in versions.iter().filter(|known| known.is_listed()) {
                let api_version =
                    if group.is_empty() { known.version.clone() } else { format!("{group}/{}", known.version) };
                apis.extend(known.kinds()?.map(|kind| format!("{api_version}/{kind}")));
                apis.push(api_version);
            }
        }
        apis.sort();
        apis.dedup();
        Ok(apis)
    }

    /// Whether `api` is among [`apis`](Self::apis).
    pub fn has_api(&self, api: &str) -> Result<bool> {
        if api.starts_with('/') {
            return Ok(false);
        }
        if let Some(known) = self.group_version(api) {
            return Ok(known.is_listed());
        }
        let (api_version, kind) = api.rsplit_once('/').unwrap_or((api, ""));
        self.group_version(api_version).map_or(Ok(false), |known| Ok(known.kinds()?.any(|served| served == kind)))
    }

    /// Adds what a CustomResourceDefinition serves, or will once it is applied.
    pub fn add_definition(&mut self, definition: &Value) {
        let spec = &definition["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true) {
            let has_scale = version["subresources"]["scale"].is_object();
            let known = self.add(Resource {
                group: text(&spec["group"]),
                version: text(&version["name"]),
                kind: text(&spec["names"]["kind"]),
                plural: text(&spec["names"]["plural"]),
                namespaced: spec["scope"] != "Cluster",
                has_status: version["subresources"]["status"].is_object(),
            });
            known.subresource_kinds.extend(has_scale.then(|| "Scale".into()));
        }
    }

    fn add(&mut self, resource: Resource) -> &mut GroupVersion {
        let versions = self.groups.entry(resource.group.clone()).or_default();
        let position = versions.iter().position(|known| known.version == resource.version).unwrap_or_else(|| {
            versions.push(GroupVersion { version: resource.version.clone(), ..GroupVersion::default() });
            versions.len() - 1
        });
        let known = &mut versions[position];
        known.resources.retain(|other| other.kind != resource.kind);
        known.resources.push(resource);
        known
    }

    /// Says why `find` found nothing.
    pub fn unknown_kind(&self, api_version: &str, kind: &str) -> Error {
        if let Some(Err(error)) = self.group_version(api_version).map(GroupVersion::kinds) {
            return error;
        }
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
            "install its CustomResourceDefinition first, or add the CRD to the input".into()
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
        let resources = self.read_group(group, version).await.unwrap_or_default().resources;
        resources.iter().map(|resource| format!("{}.{group}", resource.plural)).collect()
    }

    pub async fn version(&self) -> Result<ServerVersion> {
        let body = self.send(&Request::get("/version".into())).await?;
        serde_json::from_slice(&body).map_err(|cause| malformed("version", &cause))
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

    /// For a server without aggregated discovery.
    async fn discover_one(&self, group: &str, version: String) -> GroupVersion {
        let state = match self.read_group(group, &version).await {
            Ok(served) => return served,
            // Its last definition has gone since the groups were listed.
            Err(failure) if failure.is(404) => State::Served,
            Err(failure) if failure.is(503) && self.is_aggregated(group, &version).await => {
                State::Down { is_listed: true }
            }
            Err(failure) => {
                let api_version = format!("{group}/{version}");
                let doing = format!("cannot list the kinds that {} serves", api_version.trim_start_matches('/'));
                State::Unknown(Error::from(failure).context(doing))
            }
        };
        GroupVersion { version, state, ..GroupVersion::default() }
    }

    /// Whether another server stands behind the group. Otherwise a 503 says nothing about the group itself.
    async fn is_aggregated(&self, group: &str, version: &str) -> bool {
        let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{}.{}", url_escape(version), url_escape(group));
        let service = self.send_json(&Request { is_dispensable: true, ..Request::get(path) }).await;
        service.is_ok_and(|service| service["spec"]["service"].is_object())
    }

    async fn read_group(&self, group: &str, version: &str) -> ApiResult<GroupVersion> {
        let path = match group {
            "" => format!("/api/{}", url_escape(version)),
            _ => format!("/apis/{}/{}", url_escape(group), url_escape(version)),
        };
        let answer = self.send_json(&Request { is_dispensable: true, ..Request::get(path) }).await?;
        let listed = answer["resources"].as_array().map_or(&[][..], |all| all);
        let mut served = GroupVersion { version: version.into(), ..GroupVersion::default() };
        for entry in listed {
            let Some((name, kind)) = entry["name"].as_str().zip(entry["kind"].as_str()) else { continue };
            if name.contains('/') {
                served.subresource_kinds.push(kind.into());
                continue;
            }
            served.resources.push(Resource {
                group: group.into(),
                version: version.into(),
                kind: kind.into(),
                plural: name.into(),
                namespaced: entry["namespaced"] == true,
                has_status: listed.iter().any(|other| other["name"] == format!("{name}/status")),
            });
        }
        Ok(served)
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subresource {
    subresource: String,
    response_kind: Option<ResponseKind>,
}

impl AggregatedGroup {
    fn into_versions(self) -> (String, Vec<GroupVersion>) {
        let group = self.metadata["name"].as_str().unwrap_or_default();
        let versions = self.versions.into_iter().map(|AggregatedVersion { version, resources, freshness }| {
            if freshness == "Stale" {
                return GroupVersion { version, state: State::Down { is_listed: false }, ..GroupVersion::default() };
            }
            let parts = resources.iter().flat_map(|entry| &entry.subresources);
            let subresource_kinds = parts.filter_map(|part| Some(part.response_kind.as_ref()?.kind.clone()));
            let subresource_kinds = subresource_kinds.filter(|kind| !kind.is_empty()).collect();
            let resources = resources.into_iter().filter_map(|entry| {
                Some(Resource {
                    group: group.into(),
                    version: version.clone(),
                    kind: entry.response_kind.filter(|it| !it.kind.is_empty())?.kind,
                    plural: entry.resource,
                    namespaced: entry.scope == "Namespaced",
                    has_status: entry.subresources.iter().any(|part| part.subresource == "status"),
                })
            });
            GroupVersion { resources: resources.collect(), subresource_kinds, state: State::Served, version }
        });
        (group.to_owned(), versions.collect())
    }
}
