//! Reads many objects of one kind with a list request, where that is cheaper than a request for each.

use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use serde_json::Value;

use super::{Item, Run};
use crate::cluster::{PAGE_SIZE, Query, Resource};
use crate::error::Result;

/// From this many objects, it pays to list all objects of their kind.
const WORTH_LISTING: usize = 8;
/// From this many objects that are expected to exist, it pays to list the objects that have their labels.
const WORTH_SELECTING: usize = 3;
/// A list stops after this many items for each one that is wanted, so a crowded namespace costs little.
const ITEMS_PER_WANTED: usize = 3;

/// What a list has left open.
struct Remainder<'a> {
    not_found: Vec<&'a mut Item>,
    /// Whether the list was read to its end.
    is_complete: bool,
}

/// A label selector for those of `items` that an earlier revision has written, if they are enough and share a label.
pub(super) fn selector_of_recorded(items: &[&mut Item]) -> Option<String> {
    let recorded = Vec::from_iter(items.iter().filter(|item| item.is_recorded && !item.is_crd()));
    // A label that changes with this run, such as the chart's version, would select nothing.
    let bodies = recorded.iter().flat_map(|item| item.former.iter().chain([&item.object.body]));
    (recorded.len() >= WORTH_SELECTING).then(|| common_labels(bodies)).filter(|selector| !selector.is_empty())
}

impl Run {
    /// Lists the objects that match `selector`, and returns the items that were not among them. Those may still exist,
    /// with other labels.
    pub(super) async fn read_by_labels<'a>(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: String,
        items: Vec<&'a mut Item>,
    ) -> Result<Vec<&'a mut Item>> {
        Ok(self.find_in_list(resource, namespace, Query::labels(selector), items).await?.not_found)
    }

    /// Lists the objects of the kind if there are enough items, and returns the items that still have to be read.
    pub(super) async fn read_by_list<'a>(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        items: Vec<&'a mut Item>,
    ) -> Result<Vec<&'a mut Item>> {
        // CRDs are so large that reading even a few of other people's costs more than the list saves.
        if items.len() < WORTH_LISTING || items.iter().any(|item| item.is_crd()) {
            return Ok(items);
        }
        let remainder = self.find_in_list(resource, namespace, Query::default(), items).await?;
        Ok(if remainder.is_complete { Vec::new() } else { remainder.not_found })
    }

    async fn find_in_list<'a>(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        query: Query,
        items: Vec<&'a mut Item>,
    ) -> Result<Remainder<'a>> {
        let mut pages = self.cluster.pages(resource, namespace, query, items.len() * ITEMS_PER_WANTED);
        let mut wanted: HashMap<_, _> = items.into_iter().map(|item| (item.id.clone(), item)).collect();
        let mut is_complete = false;
        while !wanted.is_empty()
            && let Some(page) = pages.next().await
        {
            let page = match page {
                Ok(page) => page,
                Err(failure) if failure.code.is_none() => return Err(failure.into()),
                // A kind that is not defined yet has no objects, and a user who may not list may still get.
                Err(failure) => {
                    is_complete = failure.is(404);
                    break;
                }
            };
            is_complete = page.next_page.is_none();
            for live in page.items {
                let metadata = &live["metadata"];
                let id = resource.id(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default());
                if let Some(item) = wanted.remove(&id) {
                    self.set_live(item, Some(live));
                    self.decide_if_unchanged(item);
                }
            }
        }
        Ok(Remainder { not_found: wanted.into_values().collect(), is_complete })
    }

    /// Drops those of `items` that a list of metadata shows to be as they were read. All have one kind and namespace.
    pub(super) async fn without_unchanged<'a>(&self, mut items: Vec<&'a mut Item>) -> Vec<&'a mut Item> {
        let known = Vec::from_iter(items.iter().filter_map(|item| item.live.as_ref()));
        if known.len() < 2 {
            return items;
        }
        let limit = Some((known.len() * ITEMS_PER_WANTED).min(PAGE_SIZE));
        let query = Query { limit, metadata_only: true, ..Query::labels(common_labels(known.into_iter())) };
        // A user who may not list may still get.
        let Ok(page) = self.cluster.list(&items[0].resource, items[0].id.namespace.as_deref(), &query).await else {
            return items;
        };
        let current: HashSet<_> = page.items.iter().filter_map(version_of).collect();
        items.retain(|item| !item.live.as_ref().and_then(version_of).is_some_and(|version| current.contains(&version)));
        items
    }
}

/// The labels that all of `objects` have, as a selector. It keeps most of other people's objects out of a list.
fn common_labels<'a>(objects: impl Iterator<Item = &'a Value>) -> String {
    let mut label_sets = objects.map(|object| &object["metadata"]["labels"]);
    let mut common = Vec::from_iter(label_sets.next().and_then(Value::as_object).into_iter().flatten());
    label_sets.for_each(|labels| common.retain(|(key, value)| labels[*key] == **value));
    let terms = common.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    Vec::from_iter(terms).join(",")
}

fn version_of(object: &Value) -> Option<(&str, &str)> {
    object["metadata"]["uid"].as_str().zip(object["metadata"]["resourceVersion"].as_str())
}
