//! What differs between two revisions of a release.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::history::RecordMetadata;
use super::inspect::Revision;
use super::record::Record;
use super::{Release, digest};
use crate::error::{Error, ErrorKind, Result};
use crate::mask::Masker;
use crate::patch::Patch;
use crate::plan::changed_fields;
use crate::report::{Change, ObjectId};
use crate::saved_plan::FieldChange;

/// The keys of a patch layer that only say where its other keys apply.
const SCOPE_KEYS: [&str; 3] = ["target", "container", "optional"];

/// What a revision changed from the one before it. It names what changed, and holds no values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RevisionChanges {
    /// The revision that it is compared with.
    pub since: u32,
    /// The earlier version of the chart or component, if this revision changed the version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_chart_version: Option<String>,
    /// The paths of the values or settings that were added, changed or removed.
    pub values: Vec<String>,
    /// The keys of the patch layers that differ, such as `replicas`. A revision that Helm made records no layers.
    pub patches: Vec<String>,
    /// The objects and hooks that were added, changed or removed.
    pub objects: Vec<ObjectId>,
}

/// The differences between two revisions, with secret values masked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RevisionDiff {
    /// The revision on the old side.
    pub from: Revision,
    /// The revision on the new side.
    pub to: Revision,
    /// The values or settings that differ.
    pub values: Vec<FieldChange>,
    /// The objects and hooks that differ, each with a unified diff.
    pub objects: Vec<Change>,
}

/// For each key that any of `layers` has, a digest of all that they say under it.
pub(crate) fn patch_digests(layers: &[Patch]) -> BTreeMap<String, String> {
    let mut digests = BTreeMap::<String, String>::new();
    for layer in layers.iter().filter_map(|layer| serde_json::to_value(layer).ok()) {
        let scope = format!("{} {}", layer["target"], layer["container"]);
        for (key, value) in layer.as_object().into_iter().flatten().filter(|(key, _)| !SCOPE_KEYS.contains(&&key[..])) {
            let known = digests.entry(key.clone()).or_default();
            *known = digest(&[known.as_bytes(), scope.as_bytes(), value.to_string().as_bytes()]);
        }
    }
    digests
}

/// What is compared of a revision.
struct Contents {
    values: Value,
    patches: Option<BTreeMap<String, String>>,
    objects: BTreeMap<ObjectId, Value>,
}

impl Contents {
    fn of(record: &Record) -> Self {
        // A manifest that cannot be read must not hide the history.
        let objects = record.objects_and_hooks().unwrap_or_default();
        Self {
            values: record.config(),
            patches: record.provenance.as_ref().and_then(|provenance| provenance.patches.clone()),
            objects: objects.into_iter().map(|object| (object.id(), object.body)).collect(),
        }
    }
}

fn differing_keys<K: Ord + Clone, V: PartialEq>(before: &BTreeMap<K, V>, after: &BTreeMap<K, V>) -> Vec<K> {
    let keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
    keys.into_iter().filter(|key| before.get(*key) != after.get(*key)).cloned().collect()
}

fn with_changes(mut stored: Vec<Value>, masker: &Masker) -> Result<Vec<Revision>> {
    stored.sort_by_cached_key(|stored| RecordMetadata::of(stored).map(|head| head.revision));
    let (mut revisions, mut previous) = (Vec::<Revision>::new(), None::<Contents>);
    for stored in &stored {
        let record = Record::from_stored(stored)?;
        record.tell_secrets_and_credentials(masker);
        let (mut revision, after) = (Revision::of(&record, &stored["metadata"]), Contents::of(&record));
        revision.changes = revisions.last().zip(previous).map(|(earlier, before)| {
            let patches = before.patches.as_ref().zip(after.patches.as_ref());
            RevisionChanges {
                since: earlier.revision,
                former_chart_version: Some(earlier.chart_version.clone()).filter(|it| *it != revision.chart_version),
                values: changed_fields(&before.values, &after.values).iter().map(|it| masker.mask(&it.path)).collect(),
                patches: patches.map(|(before, after)| differing_keys(before, after)).unwrap_or_default(),
                objects: differing_keys(&before.objects, &after.objects),
            }
        });
        revisions.push(revision);
        previous = Some(after);
    }
    Ok(revisions)
}

impl Release {
    /// Every revision that is kept, the oldest first, each with what it changed.
    pub async fn revisions(&self) -> Result<Vec<Revision>> {
        let (stored, masker) = (self.all_records().await?, self.run.journal.masker.clone());
        if stored.is_empty() {
            return Err(self.not_found().await);
        }
        self.run.cluster.compute(move || with_changes(stored, &masker)).await
    }

    /// `to` is the newest revision by default, and `from` the one before `to`.
    pub async fn diff(&self, from: Option<u32>, to: Option<u32>) -> Result<RevisionDiff> {
        let heads = self.heads().await?;
        let to = to.or(heads.first().map(|head| head.revision)).unwrap_or_default();
        let (new, new_metadata) = self.kept_record(&heads, to).await?;
        let Some(from) = from.or(heads.iter().map(|head| head.revision).find(|revision| *revision < to)) else {
            let message = format!("the release {} has no revision before {to} to compare it with", self.name);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let (old, old_metadata) = self.kept_record(&heads, from).await?;
        let (old_values, new_values) = old.shown_configs(&new);
        let before = (old_values, self.recorded_items(&old, Record::objects_and_hooks).await?);
        let after = (new_values, self.recorded_items(&new, Record::objects_and_hooks).await?);
        let run = self.run.clone();
        let (values, objects) = self.run.cluster.compute(move || Ok(run.compare_revisions(before, after))).await?;
        let (from, to) = (Revision::of(&old, &old_metadata), Revision::of(&new, &new_metadata));
        Ok(RevisionDiff { from, to, values, objects })
    }
}
