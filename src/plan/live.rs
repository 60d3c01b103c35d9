//! Reads the live state of many objects in few requests.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::namespaces::{check_namespaces, forget_contents_of_terminating, namespaces_of};
use super::{Decision, Item, Plan, Run};
use crate::cluster::{Query, Resource};
use crate::error::{Error, ErrorKind, Result};

/// From this many objects of one kind, a list is cheaper than getting each.
const WORTH_LISTING: usize = 8;
/// From this many namespaces, one list across them is tried first.
const WORTH_LISTING_ALL: usize = 4;
/// A list stops after this many items for each that we want, so a crowded namespace costs little.
const ITEMS_PER_WANTED: usize = 3;
const PAGE: usize = 1000;

impl Run {
    /// Reads the objects and the namespaces of a plan, and fails if they cannot be written as the run was asked to.
    /// `own` is the run's own namespace. With `may_create`, it becomes the plan's namespace if it is missing.
    pub async fn read(&self, plan: &mut Plan, own: Option<&str>, may_create: bool) -> Result<()> {
        let names = namespaces_of(plan, own);
        let Plan { crds, before, items, dropped, stray_hooks, after, .. } = plan;
        let all = [items, crds, &mut before.items, &mut after.items, dropped, stray_hooks];
        let all = all.into_iter().flatten().collect();
        let ((), namespaces) = tokio::try_join!(self.read_live(all), self.read_namespaces(names))?;
        plan.items.iter_mut().filter(|item| self.would_be_gone(&item.id)).for_each(|item| item.live = None);
        self.check_writable(&plan.items)?;
        plan.namespace = check_namespaces(namespaces, plan, own.filter(|_| may_create))?;
        if !self.options.fields_only {
            let wanted = [&mut plan.items, &mut plan.crds, &mut plan.before.items, &mut plan.after.items];
            forget_contents_of_terminating(wanted.into_iter().flatten().chain(&mut plan.namespace).collect());
        }
        Ok(())
    }

    /// Reads `items` again after something may have changed them, and takes back what was decided from the last read.
    pub async fn read_again(&self, items: &mut [Item]) -> Result<()> {
        let open: Vec<&mut Item> = items.iter_mut().filter(|item| !item.is_left_alone()).collect();
        let mut by_place = BTreeMap::<(Resource, Option<String>), Vec<&mut Item>>::new();
        for item in open {
            by_place.entry((item.resource.clone(), item.id.namespace.clone())).or_default().push(item);
        }
        let checks: Vec<_> = by_place.into_values().map(|items| self.without_unchanged(items)).collect();
        self.read_live(join_all(checks).await.into_iter().flatten().collect()).await?;
        forget_contents_of_terminating(items.iter_mut().collect());
        for item in items.iter_mut().filter(|item| !item.is_left_alone() && item.recreation().is_none()) {
            item.decision = Decision::Undecided;
        }
        Ok(())
    }

    /// Drops those of `items` that one list of metadata shows to be as they were read. All have one kind and namespace.
    async fn without_unchanged<'a>(&self, mut items: Vec<&'a mut Item>) -> Vec<&'a mut Item> {
        let known: Vec<&Value> = items.iter().filter_map(|item| item.live.as_ref()).map(|it| &it["metadata"]).collect();
        if known.len() < 2 {
            return items;
        }
        // Their common labels keep most of other people's objects out of the list.
        let labels = known[0]["labels"].as_object().into_iter().flatten();
        let common = labels.filter(|(key, value)| known.iter().all(|other| other["labels"][*key] == **value));
        let selector =
            Vec::from_iter(common.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())));
        let limit = Some((known.len() * ITEMS_PER_WANTED).min(PAGE));
        let query = Query { limit, metadata_only: true, ..Query::labels(selector.join(",")) };
        // Whoever may not list may still get.
        let Ok(page) = self.cluster.list(&items[0].resource, items[0].id.namespace.as_deref(), &query).await else {
            return items;
        };
        let current: HashSet<_> = page.items.iter().filter_map(version_of).collect();
        items.retain(|item| !item.live.as_ref().and_then(version_of).is_some_and(|version| current.contains(&version)));
        items
    }

    fn check_writable(&self, items: &[Item]) -> Result<()> {
        for item in items {
            if item.id.name.is_empty() {
                let error = Error::input("it has only `generateName`, so a second run could not find it again");
                return Err(item.blame(error.with_hint("give it a `metadata.name`")));
            }
            if self.options.fields_only && item.live.is_none() {
                let error = Error::new(ErrorKind::NotFound, "it does not exist, and only its fields are to be set");
                return Err(item.blame(error.retryable(true)));
            }
        }
        for field in &self.options.ignored {
            let sets_it = |item: &Item| field.applies_to(&item.id) && !field.path.select(&item.object.body).is_empty();
            if !items.iter().any(sets_it) {
                self.journal.warn(&format!("no object of the input has the field to ignore, {field}"));
            }
        }
        self.options.readiness.check_targets(&items.iter().map(|item| item.id.clone()).collect::<Vec<_>>())
    }

    /// Sets each item's `live`.
    pub async fn read_live(&self, items: Vec<&mut Item>) -> Result<()> {
        let mut by_resource = BTreeMap::<Resource, Vec<&mut Item>>::new();
        for item in items.into_iter().filter(|item| !item.id.name.is_empty() && !item.awaits_kind()) {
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
        let reads: Vec<_> = by_namespace.into_values().map(|items| self.read_namespace(&resource, items)).collect();
        try_join_all(reads).await.map(drop)
    }

    /// Reads items that are all in one namespace, or all in none.
    async fn read_namespace(&self, resource: &Resource, items: Vec<&mut Item>) -> Result<()> {
        let namespace = items.first().and_then(|item| item.id.namespace.clone());
        let unsettled = self.read_by_list(resource, namespace.as_deref(), items).await?;
        let reads: Vec<_> = unsettled.into_iter().map(|item| self.read_as(resource, item)).collect();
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
        if items.len() < WORTH_LISTING || items.iter().any(|item| item.is_crd()) {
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

fn version_of(object: &Value) -> Option<(&str, &str)> {
    object["metadata"]["uid"].as_str().zip(object["metadata"]["resourceVersion"].as_str())
}
