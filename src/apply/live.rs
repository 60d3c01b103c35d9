//! Reads the live state of many objects in few requests.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;

use super::{Item, Run};
use crate::cluster::{Query, Resource};
use crate::error::Result;

/// From this many objects of one kind, a list is cheaper than getting each.
const WORTH_LISTING: usize = 8;
/// From this many namespaces, one list across them is tried first.
const WORTH_LISTING_ALL: usize = 4;
/// A list stops after this many items for each that we want, so a crowded namespace costs little.
const ITEMS_PER_WANTED: usize = 3;
const PAGE: usize = 1000;

impl Run {
    /// Sets each item's `live`.
    pub async fn read_live(&self, items: Vec<&mut Item>) -> Result<()> {
        let mut by_resource = BTreeMap::<Resource, Vec<&mut Item>>::new();
        for item in items.into_iter().filter(|item| !item.id.name.is_empty()) {
            item.live = None;
            by_resource.entry(item.resource.clone()).or_default().push(item);
        }
        let served = self.discovery().await?;
        let mut reads = Vec::new();
        for (resource, items) in by_resource {
            // A version that this run is about to define is a new view of objects that may well exist.
            let found = served.find(&resource.api_version(), &resource.kind);
            let readable = found.or_else(|| served.find_in_group(&resource.group, &resource.kind));
            reads.push(self.read_kind(readable.cloned().unwrap_or(resource), items));
        }
        try_join_all(reads).await.map(drop)
    }

    async fn read_kind(&self, resource: Resource, mut items: Vec<&mut Item>) -> Result<()> {
        if items.iter().map(|item| &item.id.namespace).collect::<BTreeSet<_>>().len() >= WORTH_LISTING_ALL {
            items = self.read_by_list(&resource, None, items).await?;
        }
        let mut by_namespace = BTreeMap::<Option<String>, Vec<&mut Item>>::new();
        for item in items {
            by_namespace.entry(item.id.namespace.clone()).or_default().push(item);
        }
        let mut reads = Vec::new();
        for (namespace, items) in by_namespace {
            reads.push(self.read_namespace(&resource, namespace, items));
        }
        try_join_all(reads).await.map(drop)
    }

    async fn read_namespace(
        &self,
        resource: &Resource,
        namespace: Option<String>,
        items: Vec<&mut Item>,
    ) -> Result<()> {
        let mut reads = Vec::new();
        for item in self.read_by_list(resource, namespace.as_deref(), items).await? {
            reads.push(self.read_as(resource, item));
        }
        try_join_all(reads).await.map(drop)
    }

    pub async fn read_one(&self, item: &mut Item) -> Result<()> {
        self.read_as(&item.resource.clone(), item).await
    }

    async fn read_as(&self, resource: &Resource, item: &mut Item) -> Result<()> {
        let live = self.cluster.get(resource, &item.id).await.map_err(|failure| item.blame(failure))?;
        self.set_live(item, live);
        Ok(())
    }

    /// Returns the items that the list did not settle.
    async fn read_by_list<'a>(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        items: Vec<&'a mut Item>,
    ) -> Result<Vec<&'a mut Item>> {
        // Definitions are so large that reading even a few of other people's costs more than it saves.
        if items.len() < WORTH_LISTING || items.iter().any(|item| item.is_definition()) {
            return Ok(items);
        }
        let mut allowance = items.len() * ITEMS_PER_WANTED;
        let mut wanted: HashMap<_, _> = items.into_iter().map(|item| (item.id.clone(), item)).collect();
        let mut query = Query::default();
        while allowance > 0 && !wanted.is_empty() {
            query.limit = Some(allowance.min(PAGE));
            allowance = allowance.saturating_sub(PAGE);
            let page = match self.cluster.list(resource, namespace, &query).await {
                Ok(page) => page,
                // Whoever may not list may still get, and a kind that is not defined yet has no objects.
                Err(failure) if failure.is(404) => return Ok(Vec::new()),
                Err(failure) if failure.code.is_some() => break,
                Err(failure) => return Err(failure.into()),
            };
            for live in page.items {
                let metadata = &live["metadata"];
                let id = resource.id(metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default());
                if let Some(item) = wanted.remove(&id) {
                    self.set_live(item, Some(live));
                }
            }
            let Some(next_page) = page.next_page else { return Ok(Vec::new()) };
            query.page = next_page;
        }
        Ok(wanted.into_values().collect())
    }

    fn set_live(&self, item: &mut Item, live: Option<Value>) {
        live.iter().for_each(|live| self.journal.guard(live));
        item.live = live;
    }
}
