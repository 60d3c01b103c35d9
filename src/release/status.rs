//! A release as it is recorded, and how its objects are doing in the cluster.

use serde::Serialize;
use serde_json::Value;

use super::Release;
use super::inspect::Revision;
use super::record::{Record, ReleaseState};
use crate::cluster::Resource;
use crate::error::Result;
use crate::manifest::Object;
use crate::plan::{Drift, Item};
use crate::readiness::{self, NotReady};

/// The details of a release's newest revision, and the health of its objects. The values and the manifest may hold
/// secrets.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReleaseDetails {
    /// The revision.
    #[serde(flatten)]
    pub revision: Revision,
    /// The values or settings that the user gave. Secret settings, secret variables and decrypted values are
    /// masked, unless you ask to [see them](crate::ReleaseRef::show_secrets).
    pub values: Value,
    /// The objects, as YAML. If the revision has any such secret input, all its secrets are masked here.
    pub manifest: String,
    /// The chart's notes, with the values of its Secrets masked.
    pub notes: Option<String>,
    /// Whether the revision is deployed, every object is ready, and none has drifted.
    pub healthy: bool,
    /// The objects that a run would still be waiting for.
    pub not_ready: Vec<NotReady>,
    /// The objects that differ from the manifest.
    pub drift: Vec<Drift>,
}

/// The details of a revision, as it was recorded. The values and the manifest may hold secrets.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RevisionDetails {
    /// The revision.
    #[serde(flatten)]
    pub revision: Revision,
    /// The values or settings that the user gave. Secret settings, secret variables and decrypted values are
    /// masked, unless you ask to [see them](crate::ReleaseRef::show_secrets).
    pub values: Value,
    /// The objects, as YAML. If the revision has any such secret input, all its secrets are masked here.
    pub manifest: String,
    /// The chart's notes, with the values of its Secrets masked.
    pub notes: Option<String>,
}

impl Release {
    pub async fn details(&self) -> Result<ReleaseDetails> {
        let history = self.history().await?;
        let Some((record, head)) = history.newest().zip(history.heads.first()) else {
            return Err(self.not_found().await);
        };
        let mut release = Box::new(self.as_recorded(&history));
        let criteria = record.provenance.iter().flat_map(|provenance| &provenance.wait_for);
        release.run.options.readiness.wait_for.extend(criteria.filter_map(|text| text.parse().ok()));
        let (not_ready, drift) = release.examine(record).await?;
        let RevisionDetails { revision, values, manifest, notes } = self.in_full(record, &head.metadata);
        let healthy = revision.status == ReleaseState::Deployed && not_ready.is_empty() && drift.is_empty();
        Ok(ReleaseDetails { revision, values, manifest, notes, healthy, not_ready, drift })
    }

    pub async fn revision_details(&self, revision: u32) -> Result<RevisionDetails> {
        let (record, metadata) = self.kept_record(&self.heads().await?, revision).await?;
        self.recorded_items(&record, Record::objects_and_hooks).await?;
        Ok(self.in_full(&record, &metadata))
    }

    /// The masker must know the revision's secrets by now.
    fn in_full(&self, record: &Record, metadata: &Value) -> RevisionDetails {
        let (masker, is_whole) = (&self.run.journal.masker, self.options.show_secrets);
        let mut values = if is_whole { record.config() } else { record.shown_config() };
        let mut manifest = record.manifest.to_string();
        if !is_whole && !record.secret_inputs().is_empty() {
            masker.mask_value(&mut values);
            manifest = masker.mask(&manifest);
        }
        let notes = record.info("notes").map(|notes| masker.mask(notes));
        RevisionDetails { revision: Revision::of(record, metadata), values, manifest, notes }
    }

    /// The objects that `read` gives of a record, also those of a kind that the cluster does not serve. The masker learns
    /// the record's secrets.
    pub(super) async fn recorded_items(
        &self,
        record: &Record,
        read: fn(&Record) -> Result<Vec<Object>>,
    ) -> Result<Vec<Item>> {
        record.tell_secrets_and_credentials(&self.run.journal.masker);
        let copy = record.clone();
        let (objects, kinds) = tokio::try_join!(self.run.cluster.compute(move || read(&copy)), self.run.discovery())?;
        let resolve = |object: Object| {
            let served = self.run.resolve_former(vec![object.clone()], &self.namespace, &kinds).pop();
            served
                .unwrap_or_else(|| Item::new(Resource::built_in(object.api_version(), object.kind(), "", true), object))
        };
        Ok(objects.into_iter().filter(|object| !object.name().is_empty()).map(resolve).collect())
    }

    async fn examine(&self, record: &Record) -> Result<(Vec<NotReady>, Vec<Drift>)> {
        let items = self.recorded_items(record, Record::objects).await?;
        let (unserved, mut items): (Vec<_>, Vec<_>) = items.into_iter().partition(Item::awaits_kind);
        self.run.read_live(items.iter_mut().collect()).await?;
        items.retain(|item| !item.has_expired());
        let is_rollback = record.is_rollback();
        for item in &mut items {
            self.mark(item);
            if item.is_crd() && item.live.is_some() {
                super::crds::keep_writer(item);
                if is_rollback {
                    item.skip("CRDs are never rolled back");
                }
            }
        }

        let targets = items.iter().map(Item::target).collect();
        let looking = readiness::not_ready(&self.run.cluster, targets, &self.run.options.readiness);
        let (mut not_ready, drift) =
            tokio::try_join!(Box::pin(looking), Box::pin(self.run.describe_drift(&mut items)))?;
        not_ready.extend(unserved.into_iter().map(|item| NotReady {
            object: item.id,
            reason: "the cluster does not serve its kind".into(),
            causes: Vec::new(),
        }));
        for NotReady { reason, causes, .. } in &mut not_ready {
            causes.iter_mut().chain([reason]).for_each(|text| *text = self.run.journal.mask(text));
        }
        Ok((not_ready, drift))
    }
}
