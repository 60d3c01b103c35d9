//! Requests that change objects, for real or as dry runs.

use http::Method;
use serde_json::{Value, json};

use super::transport::Request;
use super::verbs::path_of;
use super::{ApiResult, Cluster, Resource};
use crate::report::ObjectId;

const ONE_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy)]
pub(crate) enum PatchKind {
    /// Server-side apply, taking fields from other managers where they conflict.
    Apply,
    Json,
    Merge,
}

/// A handle that sends changes. It also reads, as the [`Cluster`] that it dereferences to.
#[derive(Clone)]
pub(crate) struct Writer {
    cluster: Cluster,
    manager: String,
    is_dry_run: bool,
    is_strict: bool,
    answers_briefly: bool,
}

impl std::ops::Deref for Writer {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Cluster {
    /// A writer whose every request is a dry run. Nothing turns it into one that writes.
    pub fn dry_run(&self, manager: &str) -> Writer {
        let (cluster, manager) = (self.clone(), manager.into());
        Writer { cluster, manager, is_dry_run: true, is_strict: false, answers_briefly: false }
    }
}

impl Writer {
    /// The only way to change a cluster. `clippy.toml` forbids new callers.
    pub fn new(cluster: &Cluster, manager: &str) -> Self {
        Self { is_dry_run: false, ..cluster.dry_run(manager) }
    }

    /// This writer, with the deadline and the locks of `cluster`.
    pub fn on(&self, cluster: Cluster) -> Self {
        Self { cluster, ..self.clone() }
    }

    /// A writer for another field manager. It is not strict, and gets whole answers.
    pub fn by(&self, manager: &str) -> Self {
        Self { is_dry_run: self.is_dry_run, ..self.cluster.dry_run(manager) }
    }

    /// Makes an unknown field an error, and not a warning. An apply is always strict.
    pub fn strict(self, is_strict: bool) -> Self {
        Self { is_strict, ..self }
    }

    /// Asks the server to answer with metadata only, rather than send a large object back.
    pub fn answering_briefly(self) -> Self {
        Self { answers_briefly: true, ..self }
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// Creates the object. A 409 can mean that an earlier attempt of this call succeeded, and its answer was lost.
    pub async fn create(&self, resource: &Resource, id: &ObjectId, body: &Value) -> ApiResult<Value> {
        self.send_json(&self.request(Method::POST, resource.path(id.namespace.as_deref(), None), body, id)).await
    }

    /// Replaces the object, if it still has the `resourceVersion` of `body`.
    pub async fn update(&self, resource: &Resource, id: &ObjectId, body: &Value) -> ApiResult<Value> {
        self.send_json(&self.request(Method::PUT, path_of(resource, id), body, id)).await
    }

    pub async fn patch(&self, resource: &Resource, id: &ObjectId, kind: PatchKind, body: &Value) -> ApiResult<Value> {
        self.patch_at(path_of(resource, id), id, kind, body).await
    }

    #[cfg(any(feature = "controller", feature = "hosts"))]
    pub async fn patch_status(
        &self,
        resource: &Resource,
        id: &ObjectId,
        kind: PatchKind,
        body: &Value,
    ) -> ApiResult<Value> {
        self.patch_at(path_of(resource, id) + "/status", id, kind, body).await
    }

    async fn patch_at(&self, path: String, id: &ObjectId, kind: PatchKind, body: &Value) -> ApiResult<Value> {
        let (content_type, force) = match kind {
            PatchKind::Apply => ("application/apply-patch+yaml", "true"),
            PatchKind::Json => ("application/json-patch+json", ""),
            PatchKind::Merge => ("application/merge-patch+json", ""),
        };
        let request = self.request(Method::PATCH, path, body, id).with("force", force);
        self.send_json(&Request { content_type, ..request }).await
    }

    /// Deletes the object, and in the background what it owns. With a `uid`, a successor of that name is left alone.
    /// An object that is gone already is no failure.
    pub async fn delete(&self, resource: &Resource, id: &ObjectId, uid: Option<&str>) -> ApiResult<()> {
        self.delete_and_check(resource, id, uid).await.map(drop)
    }

    /// Works like [`delete`](Self::delete), and returns true if the answer shows that the object is already gone.
    pub async fn delete_and_check(&self, resource: &Resource, id: &ObjectId, uid: Option<&str>) -> ApiResult<bool> {
        let dry_run = self.is_dry_run.then_some(["All"]);
        let body = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}, "dryRun": dry_run});
        match self.send(&self.by("").request(Method::DELETE, path_of(resource, id), &body, id)).await {
            Err(failure) if failure.is(404) || (failure.is(409) && failure.message().contains("UID")) => Ok(true),
            // The answer is a Status or, for some kinds and for any object that lingers, the object.
            outcome => {
                Ok(serde_json::from_slice::<Value>(&outcome?).is_ok_and(|answer| match answer["kind"].as_str() {
                    Some("Status") => answer["status"] == "Success",
                    _ => answer["metadata"].is_object() && answer["metadata"]["deletionTimestamp"].is_null(),
                }))
            }
        }
    }

    fn request(&self, method: Method, path: String, body: &Value, subject: &ObjectId) -> Request {
        let (body, subject) = (body.to_string().into(), Some(subject.clone()));
        let accept = if self.answers_briefly { ONE_METADATA } else { "application/json" };
        Request { method, body, accept, writes: !self.is_dry_run, subject, ..Request::get(path) }
            .with("fieldManager", &self.manager)
            .with("dryRun", if self.is_dry_run { "All" } else { "" })
            .with("fieldValidation", if self.is_strict { "Strict" } else { "" })
    }
}
