//! A Stack resource, as the controller and the commands read and change it.

use serde::Serialize;
use serde_json::{Value, json};

use super::spec::Spec;
use super::status::ControllerStatus;
use super::writer;
use crate::cluster::{Cluster, PatchKind, Query, Resource};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

/// Setting this annotation to a new value asks for a run now. The status repeats the value when that run has ended.
pub(super) const REQUESTED: &str = "deployer/reconcile-requested";
/// Holds the ID of the plan that may be applied.
pub(super) const APPROVED: &str = "deployer/approved-plan";

pub(super) fn stacks() -> Resource {
    Resource { has_status: true, ..Resource::built_in("deployer.dev/v1", "Stack", "stacks", true) }
}

/// A Stack resource.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControlledStack {
    /// Its name, which is also that of its stack.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// The generation of the spec. The status describes this spec once its observed generation is the same.
    pub generation: i64,
    /// Whether the spec suspends the Stack.
    pub suspended: bool,
    /// Whether its stack is installed in another cluster.
    pub is_remote: bool,
    /// What the controller last wrote.
    pub status: ControllerStatus,
    #[serde(skip)]
    pub(super) metadata: Value,
    #[serde(skip)]
    spec: Value,
}

impl ControlledStack {
    pub(super) fn of(mut object: Value) -> Self {
        let (mut metadata, spec) = (object["metadata"].take(), object["spec"].take());
        metadata["managedFields"] = Value::Null;
        let text = |key: &str| metadata[key].as_str().unwrap_or_default().to_owned();
        Self {
            name: text("name"),
            namespace: text("namespace"),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            suspended: spec["suspend"] == true,
            is_remote: spec["kubeConfigSecret"].is_string(),
            status: serde_json::from_value(object["status"].take()).unwrap_or_default(),
            metadata,
            spec,
        }
    }

    pub(super) async fn read(cluster: &Cluster, namespace: &str, name: &str) -> Result<Option<Self>> {
        Ok(writer(cluster).get(&stacks(), &stacks().id(Some(namespace), name)).await?.map(Self::of))
    }

    pub(super) fn id(&self) -> ObjectId {
        stacks().id(Some(&self.namespace), &self.name)
    }

    pub(super) fn uid(&self) -> &str {
        self.metadata["uid"].as_str().unwrap_or_default()
    }

    pub(super) fn spec(&self) -> Result<Spec> {
        Spec::read(&self.spec)
    }

    pub(super) fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata["annotations"][name].as_str()
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.metadata["deletionTimestamp"].is_string()
    }

    /// Names it in an Event, or as the owner of an object.
    pub(super) fn reference(&self) -> Value {
        json!({"apiVersion": stacks().api_version(), "kind": stacks().kind, "name": self.name, "uid": self.uid()})
    }

    /// A copy without the spec and the status, which can be large.
    pub(super) fn only_name(&self) -> Self {
        Self::of(json!({"metadata": {"name": self.name, "namespace": self.namespace, "uid": self.uid()}}))
    }

    /// Sends a merge patch, which fails if another Stack has taken this one's name.
    pub(super) async fn patch(&self, cluster: &Cluster, mut patch: Value) -> Result<Self> {
        patch["metadata"]["uid"] = self.uid().into();
        Ok(Self::of(writer(cluster).patch(&stacks(), &self.id(), PatchKind::Merge, &patch).await?))
    }
}

/// Fails unless Stacks can be listed, so that a missing definition or permission shows at the start.
pub(super) async fn check_served(cluster: &Cluster, namespace: Option<&str>) -> Result<()> {
    let query = Query { limit: Some(1), metadata_only: true, ..Query::default() };
    match writer(cluster).list(&stacks(), namespace, &query).await {
        Err(failure) if failure.is(404) => Err(Error::new(ErrorKind::UnknownKind, "the cluster does not serve Stacks")
            .with_hint("install the CRD with `deployer controller crd | deployer ensure-yaml -f -`")),
        listed => Ok(listed.map(drop)?),
    }
}
