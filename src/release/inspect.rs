//! Listing releases, and running their tests.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Release;
use super::changes::RevisionChanges;
use super::history::{History, RecordMetadata};
use super::owning_stack::STACK_LABELS;
use super::record::{Record, ReleaseState};
use super::storage::ReleaseStorage;
use crate::apply::Executor;
use crate::cluster::{Cluster, Query};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Item, Plan};
use crate::report::ReleaseAction;

/// One revision of a release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// The release's name.
    pub name: String,
    /// The namespace that holds its records.
    pub namespace: String,
    /// The revision's number, from 1.
    pub revision: u32,
    /// The state of the revision.
    pub status: ReleaseState,
    /// What happened in this revision, or why it failed.
    pub description: String,
    /// When it was made, in RFC 3339 form.
    pub updated: String,
    /// The name of its chart or component; `yaml` for plain objects.
    pub chart: String,
    /// The version of its chart or component.
    pub chart_version: String,
    /// The version of what the chart installs.
    pub app_version: String,
    /// The name of the stack that the release is a step of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// The namespace of that stack's status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_namespace: Option<String>,
    /// What the revision changed. Only [`Deployer::history`](crate::Deployer::history) sets this, and not for the
    /// oldest stored revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<RevisionChanges>,
}

impl Revision {
    /// `metadata` is that of the object which holds the record.
    pub(super) fn of(record: &Record, metadata: &Value) -> Self {
        let [stack, stack_namespace] = STACK_LABELS.map(|key| metadata["labels"][key].as_str().map(String::from));
        let chart = record.chart_metadata();
        let text = |key: &str| chart[key].as_str().unwrap_or_default().to_owned();
        Self {
            name: record.name.clone(),
            namespace: record.namespace.clone(),
            revision: record.revision,
            status: record.state(),
            description: record.info("description").unwrap_or_default().into(),
            updated: record.info("last_deployed").unwrap_or_default().into(),
            chart: text("name"),
            chart_version: text("version"),
            app_version: text("appVersion"),
            stack,
            stack_namespace,
            changes: None,
        }
    }
}

/// The newest revision of each release in `namespace`, or in all namespaces.
pub(crate) async fn list(cluster: &Cluster, storage: ReleaseStorage, namespace: Option<&str>) -> Result<Vec<Revision>> {
    let resource = storage.resource();
    let query = Query { metadata_only: true, ..Query::labels("owner=helm") };
    let mut newest = BTreeMap::<(String, String), RecordMetadata>::new();
    for head in cluster.list(&resource, namespace, &query).await?.items.iter().filter_map(RecordMetadata::of) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let key = (text(&head.metadata["namespace"]), text(&head.metadata["labels"]["name"]));
        if newest.get(&key).is_none_or(|known| known.revision < head.revision) {
            newest.insert(key, head);
        }
    }
    let mut reads = Vec::new();
    for ((namespace, _), head) in newest.iter().filter(|(_, head)| head.state != ReleaseState::Uninstalled) {
        let id = resource.id(Some(namespace), head.metadata["name"].as_str().unwrap_or_default());
        let resource = &resource;
        reads.push(async move {
            let Some(stored) = cluster.get(resource, &id).await? else { return Ok(None) };
            let revision =
                cluster.compute(move || Ok(Revision::of(&Record::from_stored(&stored)?, &stored["metadata"]))).await;
            // One damaged record must not hide all the other releases.
            Ok::<_, Error>(revision.inspect_err(|error| cluster.observer().warn(error.to_string())).ok())
        });
    }
    Ok(futures::future::try_join_all(reads).await?.into_iter().flatten().collect())
}

impl Release {
    pub async fn newest_revision(&self) -> Result<Option<Revision>> {
        let Some(head) = self.heads().await?.into_iter().next() else { return Ok(None) };
        Ok(self.record(head.revision).await?.map(|record| Revision::of(&record, &head.metadata)))
    }

    /// The objects of a revision, each with what the cluster has of it.
    pub(super) async fn live_objects(&self, record: &Record) -> Result<Vec<Item>> {
        let copy = record.clone();
        let objects = self.run.cluster.compute(move || copy.objects()).await?;
        let mut items = self.run.resolve_former(objects, &self.namespace, &*self.run.discovery().await?);
        self.run.read_live(items.iter_mut().collect()).await.map(|()| items)
    }

    /// Runs the chart's `test` hooks, and records how they went, as Helm does.
    pub async fn test(&self) -> Result<()> {
        loop {
            let history = self.wait_until_unlocked().await?;
            let mut record = self.testable(&history).await?.clone();
            let mut plan = Plan { before: self.plan_event(&record.hooks, "test").await?, ..Plan::default() };
            // Resolving the manifest teaches the journal which secrets to keep out of a failed test's log.
            self.run.resolve_former(record.objects()?, &self.namespace, &*self.run.discovery().await?);
            if let Some(executor) = Executor::new(&self.run).filter(|_| !plan.before.items.is_empty()) {
                let Some((lock, executor)) = self.lock(&executor, &history).await? else { continue };
                let outcome = self.run_hooks(&executor, &mut record.hooks, &mut plan.before).await;
                outcome.and(lock.release(Some(&record)).await)?;
            } else {
                self.run.preview(&mut plan).await?;
            }
            self.report(record.revision, ReleaseAction::Unchanged, None);
            return Ok(());
        }
    }

    async fn testable<'a>(&self, history: &'a History) -> Result<&'a Record> {
        match history.newest() {
            None => Err(self.not_found().await),
            Some(record) if record.state().is_pending() || record.state() == ReleaseState::Uninstalled => {
                Err(Error::new(
                    ErrorKind::Conflict,
                    format!("{} is {}, and cannot be tested", record.title(), record.state()),
                ))
            }
            Some(record) => Ok(record),
        }
    }
}
