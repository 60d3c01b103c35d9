//! Finds the objects that existed before the release adopted them. A rollback must never delete those.

use std::collections::HashSet;

use serde_json::Value;

use super::Release;
use super::history::History;
use super::record::Record;
use crate::error::Result;
use crate::plan::Item;
use crate::report::ObjectId;

/// What one stored revision tells about its objects.
struct Evidence {
    revision: u32,
    /// When the record was created, by the API server's clock.
    stored_at: String,
    listed: HashSet<ObjectId>,
    adopted: Vec<ObjectId>,
}

impl Release {
    /// Keeps the adopted objects among `items` during a rollback to the revision `target`, and returns them. A `target`
    /// of 0 removes the release.
    pub(super) async fn keep_adopted(
        &self,
        items: &mut Vec<Item>,
        target: u32,
        history: &History,
    ) -> Result<Vec<ObjectId>> {
        let is_doomed = |item: &Item| item.live.is_some() && !item.is_left_alone();
        if !items.iter().any(is_doomed) {
            return Ok(Vec::new());
        }
        let noted: Vec<&ObjectId> =
            history.recent.iter().filter_map(|record| record.provenance.as_ref()).flat_map(|it| &it.adopted).collect();
        let revisions = self.evidence(target).await?;
        let later = || revisions.iter().filter(|evidence| evidence.revision > target);
        // Helm drops our notes from the records that it rewrites, and makes none when it adopts. Age tells as well.
        let was_adopted = |item: &Item| {
            let created_at = created_at(item.live_metadata());
            noted.contains(&&item.id)
                || revisions.iter().any(|it| it.adopted.contains(&item.id) && created_at <= it.stored_at.as_str())
                || later().find(|it| it.listed.contains(&item.id)).is_some_and(|it| created_at < it.stored_at.as_str())
        };
        let mut adopted: Vec<ObjectId> =
            items.iter().filter(|item| is_doomed(item) && was_adopted(item)).map(|item| item.id.clone()).collect();
        let keep = |item: &mut Item| item.keep("it existed before the release adopted it");
        items.iter_mut().filter(|item| adopted.contains(&item.id)).for_each(keep);

        // A StatefulSet takes over the claims of its name, such as those that an earlier removal has kept.
        if let Some(first) = later().next().filter(|_| self.run.options.delete_data) {
            let listed = items.len();
            self.run.add_template_claims(items).await?;
            for claim in
                items[listed..].iter_mut().filter(|it| created_at(it.live_metadata()) <= first.stored_at.as_str())
            {
                keep(claim);
                adopted.push(claim.id.clone());
            }
        }
        Ok(adopted)
    }

    /// Every revision, the oldest first. Only those after `target` have their objects listed.
    async fn evidence(&self, target: u32) -> Result<Vec<Evidence>> {
        let (stored, kinds) = tokio::try_join!(self.all_records(), self.run.discovery())?;
        let release = self.clone();
        let read = move |stored: &Value| {
            let record = Record::from_stored(stored)?;
            let objects = if record.revision > target { record.objects()? } else { Vec::new() };
            let items = release.run.resolve_former(objects, &release.namespace, &kinds);
            Ok(Evidence {
                revision: record.revision,
                stored_at: created_at(&stored["metadata"]).to_owned(),
                listed: items.into_iter().map(|item| item.id).collect(),
                adopted: record.provenance.map(|provenance| provenance.adopted).unwrap_or_default(),
            })
        };
        let mut revisions: Vec<Evidence> = self.run.cluster.compute(move || stored.iter().map(read).collect()).await?;
        revisions.sort_by_key(|evidence| evidence.revision);
        Ok(revisions)
    }
}

/// The API server writes all of these in UTC and to the second, so they compare as text.
fn created_at(metadata: &Value) -> &str {
    metadata["creationTimestamp"].as_str().unwrap_or_default()
}
