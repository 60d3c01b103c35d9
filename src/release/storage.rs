//! Where a release's records are stored: in Secrets or in ConfigMaps, as with Helm's drivers of those names.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::FIELD_MANAGER;
use crate::apply::Executor;
use crate::cluster::{ApiError, ApiResult, PatchKind, Resource, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::report::ObjectId;

/// The kind of object that holds the records of releases. It parses from the values of Helm's `HELM_DRIVER`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReleaseStorage {
    /// Helm's driver `secret`.
    #[default]
    Secrets,
    /// Helm's driver `configmap`. Whoever may read ConfigMaps can then read a release's values and Secrets.
    ConfigMaps,
}

impl FromStr for ReleaseStorage {
    type Err = Error;

    fn from_str(driver: &str) -> Result<Self> {
        match driver {
            "" | "secret" | "secrets" => Ok(Self::Secrets),
            "configmap" | "configmaps" => Ok(Self::ConfigMaps),
            _ => Err(Error::new(ErrorKind::Config, format!("Helm's storage driver {driver:?} is not supported"))
                .with_hint("HELM_DRIVER may be `secret` or `configmap`")),
        }
    }
}

impl ReleaseStorage {
    pub(super) const ALL: [Self; 2] = [Self::Secrets, Self::ConfigMaps];

    pub(super) fn driver(self) -> &'static str {
        match self {
            Self::Secrets => "secret",
            Self::ConfigMaps => "configmap",
        }
    }

    pub(super) fn resource(self) -> Resource {
        match self {
            Self::Secrets => Resource::secrets(),
            Self::ConfigMaps => Resource::config_maps(),
        }
    }

    pub(super) fn record_id(self, name: &str, namespace: &str, revision: u32) -> ObjectId {
        self.resource().id(Some(namespace), &format!("sh.helm.release.v1.{name}.v{revision}"))
    }

    /// `text` as a value of the object's `data`.
    pub(super) fn encode(self, text: String) -> String {
        match self {
            Self::Secrets => BASE64_STANDARD.encode(text),
            Self::ConfigMaps => text,
        }
    }

    /// Patches a record. Roles that were written for Helm may allow only `update`, which sends the whole record.
    pub(super) async fn patch(
        self,
        writer: &Writer,
        id: &ObjectId,
        kind: PatchKind,
        patch: &Value,
    ) -> ApiResult<Value> {
        match writer.patch(&self.resource(), id, kind, patch).await {
            Err(failure) if failure.is(403) => self.patch_by_update(writer, id, kind, patch).await,
            outcome => outcome,
        }
    }

    /// Has the effect of the patch, and fails with the status that the patch would get.
    async fn patch_by_update(self, writer: &Writer, id: &ObjectId, kind: PatchKind, patch: &Value) -> ApiResult<Value> {
        let resource = self.resource();
        let failure = |code: u16, message: String| {
            let mut failure = ApiError::from(Error::new(ErrorKind::Conflict, message));
            failure.code = Some(code);
            failure
        };
        loop {
            let Some(mut object) = writer.get(&resource, id).await? else {
                return Err(failure(404, format!("{} {:?} not found", resource.plural, id.name)));
            };
            if let PatchKind::Json = kind {
                let operations =
                    json_patch::Patch::deserialize(patch).map_err(|cause| failure(400, cause.to_string()))?;
                json_patch::patch(&mut object, &operations).map_err(|cause| failure(422, cause.to_string()))?;
            } else {
                json_patch::merge(&mut object, patch);
            }
            match writer.update(&resource, id, &object).await {
                Err(conflict) if conflict.is(409) && patch["metadata"]["resourceVersion"].is_null() => {}
                outcome => return outcome,
            }
        }
    }
}

/// A writer for records, which are large, and whose answers are not needed.
pub(super) fn record_writer(executor: &Executor) -> Writer {
    executor.writer.by(FIELD_MANAGER).answering_briefly()
}

/// The value at `key` in the `data` of a Secret or ConfigMap.
pub(super) fn decode(object: &Value, key: &str) -> Option<Vec<u8>> {
    let text = object["data"][key].as_str()?;
    if object["kind"] == "ConfigMap" { Some(text.into()) } else { BASE64_STANDARD.decode(text).ok() }
}
