//! Remembers the data that a release has left in the cluster, so that a later `remove --delete-data` finds it.
//!
//! The list is a separate object, because it has to outlive the release's records. It identifies each object by its
//! uid, so a later object with the same name is never mistaken for it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Release;
use super::ownership::Owner;
use super::storage::record_writer;
use crate::apply::Executor;
use crate::cluster::PatchKind;
use crate::error::{Error, Result};
use crate::plan::{Item, Plan};
use crate::report::ObjectId;

const FORMAT: u32 = 1;
const KEY: &str = "kept";

#[derive(PartialEq, Serialize, Deserialize)]
struct KeptObject {
    #[serde(flatten)]
    id: ObjectId,
    uid: Value,
}

impl Release {
    /// Adds the data that the plan keeps to the list.
    pub(super) async fn remember_kept(&self, executor: &Executor, plan: &Plan) -> Result<()> {
        let kept = &plan.kept_data;
        if kept.is_empty() {
            return Ok(());
        }
        let stored = self.read_kept().await?;
        let exists = stored.is_some();
        let mut objects = stored.unwrap_or_default();
        objects.retain(|object| !kept.contains(&object.id));
        let entry = |item: &Item| KeptObject { id: item.id.clone(), uid: item.live_metadata()["uid"].clone() };
        objects.extend(plan.dropped.iter().filter(|item| kept.contains(&item.id)).map(entry));

        let (writer, resource, id) = (record_writer(executor), self.storage.resource(), self.kept_list_id());
        let list = json!({
            "apiVersion": "v1",
            "kind": resource.kind,
            "metadata": {"name": id.name, "labels": {"owner": "deployer"}},
            "data": {KEY: self.storage.encode(json!({"format": FORMAT, "objects": objects}).to_string())},
        });
        let written = match exists {
            true => self.storage.patch(&writer, &id, PatchKind::Merge, &list).await,
            false => writer.create(&resource, &id, &list).await,
        };
        match written {
            // We hold the lock, so the list can only have been created by a try of ours whose answer was lost.
            Err(failure) if !failure.is(409) => {
                Err(Error::from(failure).context("cannot record which objects were kept"))
            }
            _ => Ok(()),
        }
    }

    /// Returns the objects of the list that still exist, and marks those that must stay. Returns `None` if there is no
    /// list.
    pub(super) async fn recall_kept(&self) -> Result<Option<Vec<Item>>> {
        let Some(objects) = self.read_kept().await? else { return Ok(None) };
        let kinds = self.run.discovery().await?;
        let mut items: Vec<Item> = objects.iter().filter_map(|kept| Item::with_id(&kept.id, &kinds)).collect();
        self.run.read_live(items.iter_mut().collect()).await?;
        items.retain(|item| objects.iter().any(|kept| kept.id == item.id && kept.uid == item.live_metadata()["uid"]));
        for item in &mut items {
            if !self.run.options.delete_data {
                item.keep("it was kept with the release's data; `delete_data` allows deleting it");
            }
            // The claims of a StatefulSet never had the release's marks.
            if !(item.id.is("", "PersistentVolumeClaim") && self.owner(item.live_metadata()) == Owner::Nobody) {
                self.keep_if_foreign(item);
            }
        }
        Ok(Some(items))
    }

    pub(super) async fn forget_kept_if(&self, is_due: bool, executor: &Executor) -> Result<()> {
        if is_due {
            executor.writer.delete(&self.storage.resource(), &self.kept_list_id(), None).await?;
        }
        Ok(())
    }

    async fn read_kept(&self) -> Result<Option<Vec<KeptObject>>> {
        let id = self.kept_list_id();
        let Some(stored) = self.run.cluster.get(&self.storage.resource(), &id).await? else { return Ok(None) };
        let text = super::storage::decode(&stored, KEY).unwrap_or_default();
        parse(&text).map(Some).map_err(|error| error.on(id))
    }

    fn kept_list_id(&self) -> ObjectId {
        self.storage.resource().id(Some(&self.namespace), &format!("deployer.kept.{}", self.name))
    }
}

fn parse(text: &[u8]) -> Result<Vec<KeptObject>> {
    let damaged = || Error::input("this list of kept data is damaged").with_hint("delete it; the data is not affected");
    let list: Value = serde_json::from_slice(text).map_err(|_| damaged())?;
    match list["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            Err(Error::input(format!("this list of kept data has the format {format}"))
                .with_hint("use a newer deployer"))
        }
        _ => Vec::deserialize(&list["objects"]).map_err(|_| damaged()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole_and_a_later_one_is_refused() {
        let text = include_str!("../../testdata/formats/kept-1.json");
        let objects = parse(text.as_bytes()).unwrap();
        assert_eq!(json!({"format": 1, "objects": objects}), serde_json::from_str::<Value>(text).unwrap());
        assert!(parse(br#"{"format": 2}"#).err().unwrap().message().contains("format 2"));
    }
}
