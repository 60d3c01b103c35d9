//! Stands in for nodes and workload controllers: watches objects, and writes the status that they would get.

use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use kube::Client;
use serde_json::{Value, json};

use super::workloads::{KINDS, Kind};

const RECONNECT_DELAY: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) async fn run(client: Client) {
    let client = &client;
    let watchers = KINDS.iter().map(|kind| async move {
        loop {
            // Expected while the API server starts or restarts.
            if let Err(cause) = watch(client, kind).await {
                tracing::trace!("the simulator's watch of {} ended: {cause}", kind.plural);
            }
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
    });
    futures::future::join_all(watchers).await;
}

async fn watch(client: &Client, kind: &Kind) -> kube::Result<()> {
    // From version 0 a watch begins with every existing object, so there is no position to keep.
    let request = http::Request::get(format!("{}/{}?watch=true&resourceVersion=0", kind.api, kind.plural));
    let body = client.request_stream(request.body(Vec::new()).map_err(kube::Error::HttpError)?).await?;
    let mut lines = pin!(body.lines().map_err(kube::Error::ReadEvents));
    while let Some(line) = lines.next().await {
        let event: Value = serde_json::from_str(&line?).map_err(kube::Error::SerdeError)?;
        if matches!(event["type"].as_str(), Some("ADDED" | "MODIFIED"))
            && let Some(status) = kind.next_status(&event["object"])
        {
            let metadata = &event["object"]["metadata"];
            // The version keeps this from overwriting a later change, such as a test's own status.
            let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status});
            tokio::spawn(write(client.clone(), status_path(kind, metadata), patch.to_string()));
        }
    }
    Ok(())
}

fn status_path(kind: &Kind, metadata: &Value) -> String {
    let namespace = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let name = metadata["name"].as_str().unwrap_or_default();
    format!("{}{namespace}/{}/{name}/status?fieldManager=deployer-sandbox", kind.api, kind.plural)
}

async fn write(client: Client, path: String, patch: String) {
    loop {
        let request = http::Request::patch(&path).header(http::header::CONTENT_TYPE, "application/merge-patch+json");
        let Ok(request) = request.body(patch.clone().into_bytes()) else { return };
        match client.request_text(request).await {
            Ok(_) => return,
            // The object is gone or has changed, and the watch brings that next.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => return,
            Err(kube::Error::Api(status)) if status.code < 500 && status.code != 429 => {
                return tracing::warn!("the simulated status for {path} was refused: {}", status.message);
            }
            Err(_) => tokio::time::sleep(RETRY_DELAY).await,
        }
    }
}
