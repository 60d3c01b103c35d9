//! Waits for the API server to serve the kinds of new CustomResourceDefinitions.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use tokio::time::Instant;

use super::Executor;
use crate::cluster::Backoff;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Item;

/// How often a definition that is not served yet is read, to learn whether it ever will be.
const READ_EVERY: Duration = Duration::from_secs(2);

impl Executor {
    /// Returns once the server serves the kinds that `items` define.
    pub(super) async fn await_crds(&self, items: &mut [Item]) -> Result<()> {
        let mut definitions: Vec<_> = items.iter_mut().filter(|it| it.is_crd() && !it.is_left_alone()).collect();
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
                places.into_iter().map(|(group, version)| self.run.cluster.served_in(group, version)).collect();
            let served = join_all(asking).await.concat();
            pending.retain(|item| !served.contains(&item.id.name));
            if Instant::now() >= next_read {
                try_join_all(pending.iter_mut().map(|item| self.check_names(item)).collect::<Vec<_>>()).await?;
                next_read = Instant::now() + READ_EVERY;
            }
        }
        for live in definitions.iter().filter_map(|item| item.live.as_ref()) {
            self.run.cluster.learn_definition(live).await;
        }
        // A wait would otherwise watch every definition of the cluster to learn the same.
        definitions.retain(|item| self.run.options.wait && item.condition("Established", "True").is_none());
        self.run.read_live(definitions).await
    }

    async fn check_names(&self, item: &mut Item) -> Result<()> {
        self.run.read_one(item).await?;
        let Some(refusal) = item.condition("NamesAccepted", "False") else { return Ok(()) };
        let reason = refusal["message"].as_str().unwrap_or_default();
        Err(item.blame(Error::new(
            ErrorKind::Rejected,
            format!("the API server did not accept the names of this CRD: {reason}"),
        )))
    }
}

/// The group of a definition, and a version in which it is to be served.
fn served_at(definition: &Value) -> Option<(&str, &str)> {
    let version = definition["spec"]["versions"].as_array()?.iter().find(|version| version["served"] == true)?;
    definition["spec"]["group"].as_str().zip(version["name"].as_str())
}
