//! Reading objects.

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::transport::Request;
use super::{ApiError, ApiResult, Cluster, Resource, malformed};
use crate::error::Error;
use crate::fetch::blocking;
use crate::report::ObjectId;

/// The most items that one page of a long list has.
pub(crate) const PAGE_SIZE: usize = 1000;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json";

/// Narrows a list or a watch. An empty field does not.
#[derive(Clone, Debug, Default)]
pub(crate) struct Query {
    pub labels: String,
    pub fields: String,
    /// The most items in one page.
    pub limit: Option<usize>,
    /// The `next_page` of the page before.
    pub page: String,
    pub metadata_only: bool,
}

impl Query {
    pub fn labels(selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..Self::default() }
    }

    pub fn fields(selector: impl Into<String>) -> Self {
        Self { fields: selector.into(), ..Self::default() }
    }

    pub fn named(name: &str) -> Self {
        let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self::fields(format!("metadata.name={name}"))
    }

    pub(super) fn request(&self, resource: &Resource, namespace: Option<&str>) -> Request {
        Request::get(resource.path(namespace, None))
            .with("labelSelector", &self.labels)
            .with("fieldSelector", &self.fields)
    }

    fn page_request(&self, resource: &Resource, namespace: Option<&str>) -> Request {
        let limit = self.limit.map(|limit| limit.to_string()).unwrap_or_default();
        let request = self.request(resource, namespace).with("limit", &limit).with("continue", &self.page);
        if self.metadata_only { Request { accept: METADATA_ONLY, ..request } } else { request }
    }
}

pub(crate) struct List {
    /// Each has its `apiVersion` and `kind`, which the server leaves out of a list's items.
    pub items: Vec<Value>,
    pub resource_version: String,
    pub next_page: Option<String>,
}

/// A list as the server sends it.
#[derive(Deserialize)]
struct Page<Items> {
    items: Option<Items>,
    #[serde(default)]
    metadata: Value,
}

impl<Items: DeserializeOwned> Page<Items> {
    fn parse(body: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(body).map_err(|cause| malformed("list", &cause))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.metadata[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }
}

impl List {
    fn parse(body: &[u8], resource: &Resource) -> Result<Self, Error> {
        let page = Page::<Vec<Map<String, Value>>>::parse(body)?;
        let (resource_version, next_page) = (page.text("resourceVersion").unwrap_or_default(), page.text("continue"));
        let api_version = resource.api_version();
        let with_type = |mut item: Map<String, Value>| {
            item.insert("apiVersion".into(), api_version.as_str().into());
            item.insert("kind".into(), resource.kind.as_str().into());
            Value::Object(item)
        };
        Ok(Self { items: page.items.into_iter().flatten().map(with_type).collect(), resource_version, next_page })
    }
}

impl Cluster {
    pub async fn get(&self, resource: &Resource, id: &ObjectId) -> ApiResult<Option<Value>> {
        absent_as_none(self.send_json(&Request::get(path_of(resource, id))).await)
    }

    /// The definitions of the columns that `kubectl get` shows for an object, or null if it is absent.
    pub async fn columns(&self, resource: &Resource, id: &ObjectId) -> ApiResult<Value> {
        let request = Request { accept: TABLE, ..Request::get(path_of(resource, id)) }.with("includeObject", "None");
        Ok(absent_as_none(self.send_json(&request).await)?.unwrap_or_default()["columnDefinitions"].take())
    }

    /// Reads one page, which is the whole list unless the query has a limit. No namespace means all namespaces.
    pub async fn list(&self, resource: &Resource, namespace: Option<&str>, query: &Query) -> ApiResult<List> {
        Ok(List::parse(&self.send(&query.page_request(resource, namespace)).await?, resource)?)
    }

    /// Reads a list page by page, up to `most` items. The server works on the next page while one is being parsed.
    pub fn pages<'a>(
        &'a self,
        resource: &'a Resource,
        namespace: Option<&'a str>,
        query: Query,
        most: usize,
    ) -> BoxStream<'a, ApiResult<List>> {
        if most <= PAGE_SIZE {
            let query = Query { limit: Some(most), ..query };
            return stream::once(async move { self.list(resource, namespace, &query).await }).boxed();
        }
        let bodies = stream::try_unfold((query, most), move |(mut query, most)| async move {
            if most == 0 {
                return Ok(None);
            }
            query.limit = Some(most.min(PAGE_SIZE));
            let body = self.send(&query.page_request(resource, namespace)).await?;
            query.page = Page::<IgnoredAny>::parse(&body)?.text("continue").unwrap_or_default();
            let left = if query.page.is_empty() { 0 } else { most.saturating_sub(PAGE_SIZE) };
            ApiResult::Ok(Some((body, (query, left))))
        });
        let parse = move |body: ApiResult<Bytes>| async move {
            let (body, resource) = (body?, resource.clone());
            Ok(blocking(move || List::parse(&body, &resource)).await?)
        };
        bodies.map(parse).buffered(2).boxed()
    }

    /// What the server warns those of who use a kind, such as that it is deprecated.
    #[cfg(feature = "hosts")]
    pub async fn warnings_about(&self, resource: &Resource) -> ApiResult<Vec<String>> {
        let (sender, warnings) = std::sync::mpsc::channel();
        let observer = crate::event::Observer::new(move |event| {
            if let crate::event::Event::Warning(warning) = event {
                let _ = sender.send(warning.clone());
            }
        });
        let request = Query::default().request(resource, None).with("limit", "1");
        let request = Request { accept: METADATA_ONLY, subject: Some(resource.id(None, "")), ..request };
        self.with_observer(observer).send(&request).await.map(|_| warnings.try_iter().collect())
    }

    /// The last `lines` of a container's log; with `previous`, of its run before the last restart.
    pub async fn logs(&self, pod: &ObjectId, container: &str, lines: usize, previous: bool) -> ApiResult<String> {
        let path = path_of(&Resource::pods(), pod) + "/log";
        let request = Request { accept: "*/*", ..Request::get(path) }
            .with("container", container)
            .with("tailLines", &lines.to_string())
            .with("limitBytes", "16384")
            .with("previous", if previous { "true" } else { "" });
        Ok(String::from_utf8_lossy(&self.send(&request).await?).into_owned())
    }

    pub(super) async fn send_json(&self, request: &Request) -> ApiResult<Value> {
        let map = serde_json::from_slice(&self.send(request).await?).map_err(|cause| malformed("answer", &cause))?;
        Ok(Value::Object(map))
    }
}

pub(super) fn path_of(resource: &Resource, id: &ObjectId) -> String {
    resource.path(id.namespace.as_deref(), Some(&id.name))
}

pub(super) fn absent_as_none<T>(outcome: Result<T, ApiError>) -> ApiResult<Option<T>> {
    match outcome {
        Err(failure) if failure.is(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}
