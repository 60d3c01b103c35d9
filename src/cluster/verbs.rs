//! Reading and writing objects.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::transport::Request;
use super::{ApiError, ApiResult, Cluster, Resource, malformed};
use crate::report::ObjectId;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const ONE_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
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
}

pub(crate) struct List {
    /// Each has its `apiVersion` and `kind`, which the server leaves out of a list's items.
    pub items: Vec<Value>,
    pub resource_version: String,
    pub next_page: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum PatchKind {
    /// Server-side apply, taking fields from other managers where they conflict.
    Apply,
    Json,
    Merge,
}

#[derive(Clone, Copy)]
pub(crate) struct WriteOptions<'a> {
    pub manager: &'a str,
    pub dry_run: bool,
    /// Whether an unknown field is an error, and not a warning. An apply is always strict.
    pub strict: bool,
    /// Spares the server from sending a large object back.
    pub answers_briefly: bool,
}

impl<'a> WriteOptions<'a> {
    pub fn by(manager: &'a str) -> Self {
        Self { manager, dry_run: false, strict: false, answers_briefly: false }
    }

    fn request(self, method: Method, path: String, body: &Value, subject: ObjectId) -> Request {
        let body = body.to_string().into();
        let accept = if self.answers_briefly { ONE_METADATA } else { "application/json" };
        Request { method, body, accept, writes: !self.dry_run, subject: Some(subject), ..Request::get(path) }
            .with("fieldManager", self.manager)
            .with("dryRun", if self.dry_run { "All" } else { "" })
            .with("fieldValidation", if self.strict { "Strict" } else { "" })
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

    /// One page, which is everything unless the query has a limit. No namespace means all of them.
    pub async fn list(&self, resource: &Resource, namespace: Option<&str>, query: &Query) -> ApiResult<List> {
        #[derive(Deserialize)]
        struct Page {
            items: Option<Vec<serde_json::Map<String, Value>>>,
            #[serde(default)]
            metadata: Value,
        }

        let limit = query.limit.map(|limit| limit.to_string()).unwrap_or_default();
        let mut request = query.request(resource, namespace).with("limit", &limit).with("continue", &query.page);
        if query.metadata_only {
            request.accept = METADATA_ONLY;
        }
        let page: Page =
            serde_json::from_slice(&self.send(&request).await?).map_err(|cause| malformed("list", &cause))?;
        let text = |key: &str| page.metadata[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let (resource_version, next_page) = (text("resourceVersion").unwrap_or_default(), text("continue"));
        let api_version = resource.api_version();
        let typed = |mut item: serde_json::Map<String, Value>| {
            item.insert("apiVersion".into(), api_version.as_str().into());
            item.insert("kind".into(), resource.kind.as_str().into());
            Value::Object(item)
        };
        Ok(List { items: page.items.into_iter().flatten().map(typed).collect(), resource_version, next_page })
    }

    /// A 409 may be the work of an earlier try of this same call, whose answer was lost.
    pub async fn create(
        &self,
        resource: &Resource,
        id: &ObjectId,
        body: &Value,
        options: WriteOptions<'_>,
    ) -> ApiResult<Value> {
        let path = resource.path(id.namespace.as_deref(), None);
        self.send_json(&options.request(Method::POST, path, body, id.clone())).await
    }

    /// Replaces the object, if it still has the `resourceVersion` of `body`.
    pub async fn update(
        &self,
        resource: &Resource,
        id: &ObjectId,
        body: &Value,
        options: WriteOptions<'_>,
    ) -> ApiResult<Value> {
        self.send_json(&options.request(Method::PUT, path_of(resource, id), body, id.clone())).await
    }

    pub async fn patch(
        &self,
        resource: &Resource,
        id: &ObjectId,
        kind: PatchKind,
        body: &Value,
        options: WriteOptions<'_>,
    ) -> ApiResult<Value> {
        let request = options.request(Method::PATCH, path_of(resource, id), body, id.clone());
        let request = match kind {
            PatchKind::Apply => {
                Request { content_type: "application/apply-patch+yaml", ..request }.with("force", "true")
            }
            PatchKind::Json => Request { content_type: "application/json-patch+json", ..request },
            PatchKind::Merge => Request { content_type: "application/merge-patch+json", ..request },
        };
        self.send_json(&request).await
    }

    /// Deletes the object, and in the background what it owns. With a `uid`, a successor of that name is left alone.
    /// An object that is gone already is no failure.
    pub async fn delete(&self, resource: &Resource, id: &ObjectId, uid: Option<&str>, dry_run: bool) -> ApiResult<()> {
        let body = json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid},
            "dryRun": if dry_run { json!(["All"]) } else { Value::Null },
        });
        let options = WriteOptions { dry_run, ..WriteOptions::by("") };
        match self.send(&options.request(Method::DELETE, path_of(resource, id), &body, id.clone())).await {
            Err(failure) if failure.is(404) || (failure.is(409) && failure.message().contains("UID")) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// The last `lines` of a container's log; with `previous`, of its run before the last restart.
    pub async fn logs(&self, pod: &ObjectId, container: &str, lines: usize, previous: bool) -> ApiResult<String> {
        let path = path_of(&Resource::built_in("v1", "Pod", "pods", true), pod) + "/log";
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

fn path_of(resource: &Resource, id: &ObjectId) -> String {
    resource.path(id.namespace.as_deref(), Some(&id.name))
}

pub(super) fn absent_as_none<T>(outcome: Result<T, ApiError>) -> ApiResult<Option<T>> {
    match outcome {
        Err(failure) if failure.is(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}
