//! Reads and writes the ConfigMap that holds a stack's status.

use std::time::Duration;

use serde_json::{Value, json};

use super::encoding::{Encoded, GZIPPED, PLAIN, unpack};
use super::namesakes::Namesake;
use super::{RecordedRun, StackStatus, StepRelease, history};
use crate::cluster::{ApiResult, Claim, Cluster, Fence, PatchKind, Query, Resource, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

const LABEL: &str = "deployer/stack";
/// The records of a stack's releases have its label too, and may be ConfigMaps.
const NO_RECORD: &str = "owner!=helm";
const MANAGER: &str = "deployer";

#[expect(clippy::disallowed_methods, reason = "this is the store of a stack's status")]
fn writer(cluster: &Cluster) -> Writer {
    Writer::new(cluster, MANAGER)
}

#[derive(Clone)]
pub(in crate::stack) struct Store {
    cluster: Cluster,
    pub(super) stack: String,
    id: ObjectId,
    timeout: Option<Duration>,
    /// Of the ConfigMap as last seen. A write fails if another run has written since.
    resource_version: Option<String>,
    /// The claim on the stack's lock, as it was last read.
    pub(super) claim: Option<Claim>,
    /// The history, as it was last read.
    pub runs: Vec<RecordedRun>,
}

impl Store {
    pub fn new(cluster: &Cluster, stack: &str, namespace: &str, timeout: Option<Duration>) -> Self {
        let id = Resource::config_maps().id(Some(namespace), &format!("deployer.stack.{stack}"));
        let (resource_version, claim, runs) = Default::default();
        Self { cluster: cluster.clone(), stack: stack.to_owned(), id, timeout, resource_version, claim, runs }
    }

    pub(super) fn on(self, cluster: Cluster) -> Self {
        Self { cluster, ..self }
    }

    pub(super) fn behind(&self, fence: Fence) -> Self {
        self.clone().on(self.cluster.behind(fence))
    }

    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    /// A stack may run for hours, so each request gets its own time.
    pub(super) fn cluster(&self) -> Cluster {
        self.cluster.with_deadline_in(self.timeout)
    }

    pub async fn read(&mut self) -> Result<Option<StackStatus>> {
        let stored =
            self.cluster().get(&Resource::config_maps(), &self.id).await.map_err(|error| self.blame(error.into()))?;
        self.resource_version = stored.as_ref().and_then(resource_version);
        self.claim = stored.as_ref().and_then(|stored| Claim::of(&stored["metadata"]));
        self.runs.clear();
        let Some(stored) = stored else { return Ok(None) };
        let status = decode(&stored).map_err(|error| self.blame(error))?;
        self.runs = history::decode(stored["data"]["history"].as_str(), &status).map_err(|error| self.blame(error))?;
        Ok(Some(status))
    }

    /// Whether the last run succeeded and gave its lock back.
    pub fn is_at_rest(&self) -> bool {
        self.claim.is_none() && self.runs.last().is_some_and(RecordedRun::has_succeeded)
    }

    pub(super) async fn metadata(&self, cluster: &Cluster) -> Result<Option<Value>> {
        let stored = cluster.get(&Resource::config_maps(), &self.id).await.map_err(|error| self.blame(error.into()))?;
        Ok(stored.map(|mut stored| stored["metadata"].take()))
    }

    /// Returns false if the ConfigMap is not as it was last seen, and then writes nothing.
    #[cfg(feature = "hosts")]
    pub async fn write(&mut self, status: &StackStatus) -> Result<bool> {
        self.write_unless_changed(self.config_map(&Encoded::of(status))).await
    }

    /// Annotates the ConfigMap, or makes it with the status `first`. Returns false if it is not as it was last seen.
    pub(super) async fn annotate(&mut self, annotations: Value, first: &StackStatus) -> Result<bool> {
        let mut body = if self.resource_version.is_some() { json!({}) } else { self.config_map(&Encoded::of(first)) };
        body["metadata"]["annotations"] = annotations;
        self.write_unless_changed(body).await
    }

    /// For the holder of the stack's lock. A status that has been deleted stays so.
    pub(super) async fn overwrite(&self, status: &StackStatus, runs: Vec<RecordedRun>) -> Result<()> {
        let encoded = Encoded::of(status);
        let mut body = self.config_map(&encoded);
        body["data"]["history"] = encoded.history(runs).into();
        match writer(&self.cluster())
            .answering_briefly()
            .patch(&Resource::config_maps(), &self.id, PatchKind::Merge, &body)
            .await
        {
            Err(error) if !error.is(404) => Err(self.blame(error.into())),
            _ => Ok(()),
        }
    }

    /// Writes `status`, and takes `releases` out of the history, so that no rollback brings them back into the stack.
    pub async fn write_without(mut self, status: &StackStatus, releases: &[StepRelease]) -> Result<()> {
        let is_meant = |release: &StepRelease| releases.iter().any(|other| other.is_same_as(release));
        self.runs.iter_mut().for_each(|run| run.steps.retain(|step| !step.release.as_ref().is_some_and(is_meant)));
        self.overwrite(status, self.runs.clone()).await
    }

    pub(super) async fn edit(&self, cluster: &Cluster, json_patch: &Value) -> ApiResult<Value> {
        writer(cluster).answering_briefly().patch(&Resource::config_maps(), &self.id, PatchKind::Json, json_patch).await
    }

    fn config_map(&self, encoded: &Encoded) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.id.name, "labels": {LABEL: self.stack, "app.kubernetes.io/managed-by": MANAGER}},
            "data": {"format": encoded.format, "status": encoded.status},
        })
    }

    async fn write_unless_changed(&mut self, mut body: Value) -> Result<bool> {
        let written = match &self.resource_version {
            Some(version) => {
                body["metadata"]["resourceVersion"] = version.as_str().into();
                writer(&self.cluster()).patch(&Resource::config_maps(), &self.id, PatchKind::Merge, &body).await
            }
            None => self.create(&body).await,
        };
        match written {
            Ok(stored) => self.resource_version = resource_version(&stored),
            Err(error) if error.is(409) || (error.is(404) && self.resource_version.is_some()) => return Ok(false),
            Err(error) => return Err(self.blame(error.into())),
        }
        Ok(true)
    }

    /// Every stack of this name in the cluster, this one included. `None` if the user may not look.
    pub(super) async fn namesakes(&self) -> Result<Option<Vec<Namesake>>> {
        let query = Query::labels(format!("{LABEL}={}", self.stack));
        let items = match self.cluster().list(&Resource::config_maps(), None, &query).await {
            Err(error) if error.is(403) => return Ok(None),
            list => list?.items,
        };
        let namesake = |item: &Value| {
            Some(Namesake {
                created: item["metadata"]["creationTimestamp"].as_str()?.into(),
                status: decode(item).ok()?,
            })
        };
        Ok(Some(items.iter().filter_map(namesake).collect()))
    }

    async fn create(&self, body: &Value) -> ApiResult<Value> {
        let (writer, resource) = (writer(&self.cluster()), Resource::config_maps());
        match writer.create(&resource, &self.id, body).await {
            Err(error) if error.is(404) => {
                let id = Resource::namespaces().id(None, self.namespace());
                let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.name}});
                writer.create(&Resource::namespaces(), &id, &namespace).await?;
                writer.create(&resource, &self.id, body).await
            }
            created => created,
        }
    }

    pub(super) async fn delete(&self) -> Result<()> {
        writer(&self.cluster())
            .delete(&Resource::config_maps(), &self.id, None)
            .await
            .map_err(|error| self.blame(error.into()))
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.context("the stack's status").on(self.id.clone())
    }
}

fn resource_version(stored: &Value) -> Option<String> {
    stored["metadata"]["resourceVersion"].as_str().map(String::from)
}

fn decode(stored: &Value) -> Result<StackStatus> {
    let damaged = |why: String| {
        Error::new(ErrorKind::Conflict, format!("it cannot be read: {why}"))
            .with_hint("delete the ConfigMap and run ensure-stack again; deployer then forgets the steps that are no longer in the stack file")
    };
    match stored["data"]["format"].as_str() {
        Some(PLAIN | GZIPPED) => {
            let text = unpack(stored["data"]["status"].as_str().unwrap_or_default()).map_err(damaged)?;
            serde_json::from_str(&text).map_err(|cause| damaged(cause.to_string()))
        }
        Some(other) => Err(Error::new(
            ErrorKind::Conflict,
            format!("it has format {other}, but this version reads format {PLAIN}"),
        )
        .with_hint("use a newer version of deployer")),
        None => Err(damaged("it names no format".into())),
    }
}

/// The namespaces that hold a stack of this name, as far as the user may look.
pub(in crate::stack) async fn namespaces_with_stack(cluster: &Cluster, name: &str) -> Result<Vec<String>> {
    let query = Query { metadata_only: true, ..Query::labels(format!("{LABEL}={name},{NO_RECORD}")) };
    let items = match cluster.list(&Resource::config_maps(), None, &query).await {
        Err(error) if error.is(403) => Vec::new(),
        list => list?.items,
    };
    Ok(items.iter().filter_map(|item| item["metadata"]["namespace"].as_str()).map(String::from).collect())
}

/// The status of each stack in `namespace`, or in all namespaces.
pub(in crate::stack) async fn list_stacks(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<StackStatus>> {
    let list =
        cluster.list(&Resource::config_maps(), namespace, &Query::labels(format!("{LABEL},{NO_RECORD}"))).await?;
    let read = |stored: &Value| {
        let [namespace, name] = ["namespace", "name"].map(|key| stored["metadata"][key].as_str().unwrap_or_default());
        // One damaged status must not hide all the other stacks.
        let warn = |error: Error| {
            cluster.observer().warn(error.on(Resource::config_maps().id(Some(namespace), name)).to_string())
        };
        decode(stored).map_err(warn).ok()
    };
    Ok(list.items.iter().filter_map(read).collect())
}
