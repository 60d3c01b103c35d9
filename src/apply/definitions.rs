//! What is special about CustomResourceDefinitions: they hold data, and take a moment to be served.

use serde_json::Value;

use super::{Item, Run};
use crate::cluster::Backoff;
use crate::error::{Error, ErrorKind, Result};

/// Puts back the versions that `desired` drops although objects are still stored in them, and returns their names.
pub(super) fn keep_stored_versions(desired: &mut Value, live: &Value) -> Vec<String> {
    let Some(versions) = desired["spec"].get_mut("versions").and_then(Value::as_array_mut) else { return Vec::new() };
    let stored = live["status"]["storedVersions"].as_array().map_or(&[][..], |stored| stored);
    let mut kept = Vec::new();
    for version in live["spec"]["versions"].as_array().into_iter().flatten() {
        let name = &version["name"];
        if stored.contains(name) && !versions.iter().any(|wanted| wanted["name"] == *name) {
            let mut version = version.clone();
            version["storage"] = false.into();
            versions.push(version);
            kept.extend(name.as_str().map(str::to_owned));
        }
    }
    kept
}

impl Run {
    /// Returns once the server serves the kind that `item` defines.
    pub(super) async fn await_established(&self, item: &mut Item) -> Result<()> {
        let mut backoff = Backoff::new(10, 250);
        while let Some(live) = &item.live {
            let conditions = live["status"]["conditions"].as_array().map_or(&[][..], |conditions| conditions);
            let find =
                |kind: &str, status: &str| conditions.iter().find(|it| it["type"] == kind && it["status"] == status);
            if let Some(refusal) = find("NamesAccepted", "False") {
                let reason = refusal["message"].as_str().unwrap_or_default();
                return Err(Error::new(ErrorKind::Rejected, format!("its names were not accepted: {reason}")));
            }
            if find("Established", "True").is_some() {
                self.cluster.learn_definition(live).await;
                break;
            }
            backoff.pause().await;
            self.read_one(item).await?;
        }
        Ok(())
    }
}
