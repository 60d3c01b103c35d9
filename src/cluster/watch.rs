//! A stream of changes to the objects of one kind.

use bytes::BytesMut;
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use super::{ApiError, ApiResult, Cluster, Query, Resource, malformed};

/// A watch is ended regularly, because that reveals a connection which has died silently.
const LIFETIME_SECONDS: u64 = 60;

pub(crate) enum WatchEvent {
    /// The object was added or modified.
    Changed(Value),
    Deleted(Value),
}

pub(crate) struct Watch {
    cluster: Cluster,
    body: Body,
    unread: BytesMut,
}

impl Cluster {
    /// Watches from `resource_version`. Opening is retried; a watch that broke is for the caller to open again.
    pub async fn watch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        query: &Query,
        resource_version: &str,
    ) -> ApiResult<Watch> {
        let request = query
            .request(resource, namespace)
            .with("watch", "true")
            .with("resourceVersion", resource_version)
            .with("timeoutSeconds", &LIFETIME_SECONDS.to_string());
        Ok(Watch { cluster: self.clone(), body: self.open(&request).await?, unread: BytesMut::new() })
    }
}

impl Watch {
    /// The next change, or `None` when the watch has ended. A version that is too old fails with code 410.
    /// The deadline is the caller's to keep. Safe to cancel.
    pub async fn next(&mut self) -> ApiResult<Option<WatchEvent>> {
        let silence = std::time::Duration::from_secs(LIFETIME_SECONDS + 5);
        loop {
            while let Some(end) = memchr::memchr(b'\n', &self.unread) {
                let mut event: serde_json::Map<String, Value> = serde_json::from_slice(&self.unread.split_to(end + 1))
                    .map_err(|cause| malformed("event", &cause))?;
                let object = event.remove("object").unwrap_or_default();
                match event.get("type").and_then(Value::as_str) {
                    Some("ADDED" | "MODIFIED") => return Ok(Some(WatchEvent::Changed(object))),
                    Some("DELETED") => return Ok(Some(WatchEvent::Deleted(object))),
                    Some("ERROR") => {
                        let code = object["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
                        return Err(ApiError::from_status(code, Some(&object)));
                    }
                    _ => {}
                }
            }
            let Ok(Some(frame)) = tokio::time::timeout(silence, self.body.frame()).await else { return Ok(None) };
            if let Ok(data) = frame.map_err(|cause| self.cluster.transport_failure(cause))?.into_data() {
                self.unread.extend_from_slice(&data);
            }
        }
    }
}
