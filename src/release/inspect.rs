//! Looking at releases, and running their tests.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Release;
use super::history::{Head, History};
use super::record::{Record, ReleaseState};
use super::storage::ReleaseStorage;
use crate::apply::Executor;
use crate::cluster::{Cluster, Query};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::blocking;
use crate::plan::{Decision, Item, Plan, contains};
use crate::report::{Action, Change, ReleaseAction};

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
    /// Its state.
    pub status: ReleaseState,
    /// How it came about, or why it failed.
    pub description: String,
    /// When it was made, in RFC 3339 form.
    pub updated: String,
    /// The name of its chart or component; `yaml` for plain objects.
    pub chart: String,
    /// The version of its chart or component.
    pub chart_version: String,
    /// The version of what the chart installs.
    pub app_version: String,
}

/// A release's newest revision in full. The values and the manifest may hold secrets.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReleaseDetails {
    /// The revision.
    #[serde(flatten)]
    pub revision: Revision,
    /// The values or settings that the user gave. The settings that a component declares as `secret` are masked.
    pub values: Value,
    /// The objects, as YAML.
    pub manifest: String,
    /// The chart's notes, with the values of its Secrets masked.
    pub notes: Option<String>,
    /// The objects that differ from the manifest, and what putting each back would be.
    pub drift: Vec<Change>,
}

impl Revision {
    fn of(record: &Record) -> Self {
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
        }
    }
}

/// The newest revision of each release in `namespace`, or in all namespaces.
pub(crate) async fn list(cluster: &Cluster, storage: ReleaseStorage, namespace: Option<&str>) -> Result<Vec<Revision>> {
    let resource = storage.resource();
    let query = Query { metadata_only: true, ..Query::labels("owner=helm") };
    let mut newest = BTreeMap::<(String, String), Head>::new();
    for head in cluster.list(&resource, namespace, &query).await?.items.iter().filter_map(Head::of) {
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
            let revision = blocking(move || Record::from_stored(&stored).map(|record| Revision::of(&record))).await;
            // One damaged record must not hide all the other releases.
            Ok::<_, Error>(revision.inspect_err(|error| cluster.observer().warn(error.to_string())).ok())
        });
    }
    Ok(futures::future::try_join_all(reads).await?.into_iter().flatten().collect())
}

impl Release {
    /// Every revision that is kept, the oldest first.
    pub async fn revisions(&self) -> Result<Vec<Revision>> {
        let records = self.all_records().await?;
        let read = |stored: &Value| Record::from_stored(stored).map(|record| Revision::of(&record));
        let mut revisions: Vec<Revision> = blocking(move || records.iter().map(read).collect()).await?;
        revisions.sort_by_key(|revision| revision.revision);
        if revisions.is_empty() { Err(self.not_found()) } else { Ok(revisions) }
    }

    pub async fn details(&self) -> Result<ReleaseDetails> {
        let history = self.history().await?;
        let record = history.newest().ok_or_else(|| self.not_found())?;
        let drift = self.as_recorded(&history).drift(record).await?;
        Ok(ReleaseDetails {
            revision: Revision::of(record),
            values: record.shown_config(),
            manifest: record.manifest.clone(),
            notes: record.info("notes").map(|notes| self.run.journal.masker.mask(notes)),
            drift,
        })
    }

    /// The objects of a revision, each with what the cluster has of it.
    pub(super) async fn live_objects(&self, record: &Record) -> Result<Vec<Item>> {
        let copy = record.clone();
        let objects = blocking(move || copy.objects()).await?;
        let mut items = self.run.resolve_former(objects, &self.namespace, &*self.run.discovery().await?);
        self.run.read_live(items.iter_mut().collect()).await.map(|()| items)
    }

    async fn drift(&self, record: &Record) -> Result<Vec<Change>> {
        let mut items = self.live_objects(record).await?;
        for item in &mut items {
            self.mark(item);
            self.run.find_autoscaling(item, false).await?;
            // Only values count here, not who owns them: Helm may have written them.
            let has_values = item.live.as_ref().is_some_and(|live| contains(live, &item.wanted(&self.run.options)));
            if has_values || item.has_expired() {
                item.decision = Decision::Unchanged;
            }
        }
        self.run.find_drift(items.iter_mut().collect()).await?;
        let drifted = items.into_iter().filter(|item| item.decision != Decision::Unchanged);
        Ok(drifted
            .map(|it| Change::new(it.id, if it.live.is_some() { Action::Configured } else { Action::Created }))
            .collect())
    }

    /// Runs the chart's `test` hooks, and records how they went, as Helm does.
    pub async fn test(&self) -> Result<()> {
        loop {
            let history = self.await_turn().await?;
            let mut record = self.testable(&history)?.clone();
            let mut plan = Plan { before: self.plan_event(&record.hooks, "test").await?, ..Plan::default() };
            // Resolving the manifest teaches the journal which secrets to keep out of a failed test's log.
            self.run.resolve_former(record.objects()?, &self.namespace, &*self.run.discovery().await?);
            if let Some(executor) = Executor::new(&self.run) {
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

    fn testable<'a>(&self, history: &'a History) -> Result<&'a Record> {
        match history.newest() {
            None => Err(self.not_found()),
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
