//! What is special about CustomResourceDefinitions: they hold data, and take a moment to be served.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use tokio::time::Instant;

use super::{Item, Run};
use crate::cluster::Backoff;
use crate::error::{Error, ErrorKind, Result};

/// How often a definition that is not served yet is read, to learn whether it ever will be.
const READ_EVERY: Duration = Duration::from_secs(2);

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
    /// Returns once the server serves the kinds that `items` define.
    pub(super) async fn await_definitions(&self, items: &mut [Item]) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let mut definitions: Vec<_> = items.iter_mut().filter(|it| it.is_definition() && !it.is_exempt()).collect();
        let (mut backoff, mut next_read) = (Backoff::new(10, 100), Instant::now() + READ_EVERY);
        let mut pending: Vec<&mut Item> = definitions.iter_mut().map(|item| &mut **item).collect();
        loop {
            pending.retain(|item| item.live.is_some() && item.condition("Established", "True").is_none());
            if pending.is_empty() {
                break;
            }
            backoff.pause().await;
            // A definition may be a megabyte, and to read it slows the server down that is at work on it.
            let places: BTreeSet<_> = pending.iter().filter_map(|item| served_at(&item.object.body)).collect();
            let asking: Vec<_> =
                places.into_iter().map(|(group, version)| self.cluster.served_in(group, version)).collect();
            let served = join_all(asking).await.concat();
            pending.retain(|item| !served.contains(&item.id.name));
            if Instant::now() >= next_read {
                try_join_all(pending.iter_mut().map(|item| self.check_names(item)).collect::<Vec<_>>()).await?;
                next_read = Instant::now() + READ_EVERY;
            }
        }
        for live in definitions.iter().filter_map(|item| item.live.as_ref()) {
            self.cluster.learn_definition(live).await;
        }
        // A wait would otherwise watch every definition of the cluster to learn the same.
        definitions.retain(|item| self.options.wait && item.condition("Established", "True").is_none());
        self.read_live(definitions).await
    }

    async fn check_names(&self, item: &mut Item) -> Result<()> {
        self.read_one(item).await?;
        let Some(refusal) = item.condition("NamesAccepted", "False") else { return Ok(()) };
        let reason = refusal["message"].as_str().unwrap_or_default();
        Err(item.blame(Error::new(ErrorKind::Rejected, format!("its names were not accepted: {reason}"))))
    }
}

/// The group of a definition, and a version in which it is to be served.
fn served_at(definition: &Value) -> Option<(&str, &str)> {
    let version = definition["spec"]["versions"].as_array()?.iter().find(|version| version["served"] == true)?;
    definition["spec"]["group"].as_str().zip(version["name"].as_str())
}
