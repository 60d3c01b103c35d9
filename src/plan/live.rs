//! Reads the live state of many objects in few requests.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::lists::selector_of_recorded;
use super::namespaces::{check_namespaces, forget_contents_of_terminating, namespaces_of};
use super::waves::concurrently;
use super::{Decision, Item, Plan, Run};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Result};

/// From this many namespaces, one list across them is tried first.
const WORTH_LISTING_ALL: usize = 4;

impl Run {
    /// Reads the objects and the namespaces of a plan, and fails if the cluster does not allow writing them.
    /// `own` is the run's own namespace. With `may_create`, it becomes the plan's namespace if it is missing.
    pub async fn read(&self, plan: &mut Plan, own: Option<&str>, may_create: bool) -> Result<()> {
        let names = namespaces_of(plan, own);
        let Plan { crds, before, items, dropped, stray_hooks, after, .. } = plan;
        let all = [items, crds, &mut before.items, &mut after.items, dropped, stray_hooks];
        let all = all.into_iter().flatten().collect();
        let ((), namespaces) = tokio::try_join!(self.read_live(all), self.read_namespaces(names))?;
        plan.items.iter_mut().filter(|item| self.would_be_gone(&item.id)).for_each(Item::assume_absent);
        if let Some(missing) = plan.items.iter().find(|item| self.options.fields_only && item.live.is_none()) {
            let error = Error::new(ErrorKind::NotFound, "it does not exist, and only its fields are to be set");
            return Err(missing.blame(error.retryable(true)));
        }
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
        let namespace = namespace.as_deref();
        let Some(selector) = selector_of_recorded(&items) else {
            return self.list_or_get(resource, namespace, items).await;
        };
        let (recorded, new) = items.into_iter().partition(|item| item.is_recorded);
        let read_recorded = async {
            let unsettled = self.read_by_labels(resource, namespace, selector, recorded).await?;
            self.list_or_get(resource, namespace, unsettled).await
        };
        tokio::try_join!(read_recorded, self.list_or_get(resource, namespace, new)).map(drop)
    }

    async fn list_or_get(&self, resource: &Resource, namespace: Option<&str>, items: Vec<&mut Item>) -> Result<()> {
        let unsettled = self.read_by_list(resource, namespace, items).await?;
        concurrently(unsettled.into_iter().map(|item| self.read_as(resource, item))).await.1
    }

    pub async fn read_one(&self, item: &mut Item) -> Result<()> {
        self.read_as(&item.resource.clone(), item).await
    }

    async fn read_as(&self, resource: &Resource, item: &mut Item) -> Result<()> {
        let live = self.cluster.get(resource, &item.id).await.map_err(|failure| item.blame(failure))?;
        self.set_live(item, live);
        Ok(())
    }

    pub(super) fn set_live(&self, item: &mut Item, live: Option<Value>) {
        live.iter().for_each(|live| self.journal.note_secrets_of(live));
        item.live = live;
    }
}
