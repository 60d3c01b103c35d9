//! A chart's hooks: how they are recorded, in which order they run, and which objects they may replace.

use std::collections::HashSet;
use std::slice;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Release;
use super::awaited_kinds::with_awaited_kinds;
use super::ownership::Owner;
use crate::chart::{Document, placed_in};
use crate::cluster::Discovery;
use crate::error::Result;
use crate::manifest::{self, Object};
use crate::plan::{HookBatch, Item};
use crate::report::ObjectId;

const HOOK: &str = "helm.sh/hook";
pub(super) const BEFORE_CREATION: &str = "before-hook-creation";
pub(super) const ON_SUCCESS: &str = "hook-succeeded";
pub(super) const ON_FAILURE: &str = "hook-failed";

/// A hook as Helm records it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Hook {
    name: String,
    kind: String,
    path: String,
    pub manifest: String,
    events: Vec<String>,
    weight: i64,
    delete_policies: Vec<String>,
    pub last_run: Value,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

impl Hook {
    pub fn of_document(document: &Document) -> Result<Self> {
        let head = document.value()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let annotation = |key: &str| text(&head["metadata"]["annotations"][key]);
        let list = |key: &str| -> Vec<String> {
            annotation(key).split(',').map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()).collect()
        };
        let modern = |event: String| if event == "test-success" { "test".into() } else { event };
        let log_policies = Some(list("helm.sh/hook-output-log-policy")).filter(|policies| !policies.is_empty());
        Ok(Self {
            name: text(&head["metadata"]["name"]),
            kind: text(&head["kind"]),
            path: document.source.clone(),
            manifest: document.text().to_owned(),
            events: list(HOOK).into_iter().map(modern).collect(),
            weight: annotation("helm.sh/hook-weight").parse().unwrap_or(0),
            delete_policies: list("helm.sh/hook-delete-policy"),
            last_run: json!({"phase": ""}),
            rest: log_policies.map(|policies| ("output_log_policies".into(), policies.into())).into_iter().collect(),
        })
    }

    pub fn runs_on(&self, event: &str) -> bool {
        self.events.iter().any(|own| own == event)
    }

    pub fn run_on_upgrade(&mut self) {
        if !self.runs_on("pre-upgrade") && !self.runs_on("post-upgrade") {
            self.events.push("pre-upgrade".into());
        }
    }

    pub fn objects(&self) -> Result<Vec<Object>> {
        let objects = manifest::parse_stored(&self.manifest, &format!("{} (rendered)", self.path))?;
        Ok(placed_in(objects, &self.path))
    }

    /// Whether its objects are meant to exist only while it runs.
    pub fn is_transient(&self) -> bool {
        self.is_deleted(ON_SUCCESS)
    }

    pub fn is_deleted(&self, policy: &str) -> bool {
        match self.delete_policies.as_slice() {
            [] => policy == BEFORE_CREATION,
            policies => policies.iter().any(|own| own == policy),
        }
    }
}

/// Each hook is a stage of its own, for `with_awaited_kinds`.
pub(super) fn stages(objects: &[(usize, Object)]) -> impl Iterator<Item = &[Object]> {
    objects.iter().map(|(_, object)| slice::from_ref(object))
}

/// Whether the live object is one that some hook has made. A hook's annotation stays on its object.
pub(super) fn was_made_by_a_hook(item: &Item) -> bool {
    item.live_metadata()["annotations"][HOOK].is_string()
}

/// The objects of the hooks that run on `event`, in their order.
pub(super) fn objects_for(hooks: &[Hook], event: &str) -> Result<Vec<(usize, Object)>> {
    let mut chosen: Vec<(usize, &Hook)> = hooks.iter().enumerate().filter(|(_, hook)| hook.runs_on(event)).collect();
    chosen.sort_by_key(|(_, hook)| (hook.weight, &hook.name));
    let mut objects = Vec::new();
    for (position, hook) in chosen {
        objects.extend(hook.objects()?.into_iter().map(|object| (position, object)));
    }
    Ok(objects)
}

impl Release {
    pub(super) fn batch(
        &self,
        event: &'static str,
        objects: Vec<(usize, Object)>,
        kinds: &Discovery,
    ) -> Result<HookBatch> {
        let mut batch = HookBatch { event, ..HookBatch::default() };
        for (position, object) in objects {
            batch.items.extend(self.run.resolve(vec![object], &self.namespace, kinds)?);
            batch.positions.resize(batch.items.len(), position);
        }
        Ok(batch)
    }

    /// Resolves and checks the hooks of `event`, for a run that plans no other objects with them.
    pub(super) async fn plan_event(&self, hooks: &[Hook], event: &'static str) -> Result<HookBatch> {
        let objects = if self.options.hooks { objects_for(hooks, event)? } else { Vec::new() };
        let served = self.run.kinds_for(&objects.iter().map(|(_, object)| object).collect::<Vec<_>>()).await?;
        let kinds = with_awaited_kinds(&served, stages(&objects));
        let mut batch = self.batch(event, objects, &kinds)?;
        self.run.read_live(batch.items.iter_mut().collect()).await?;
        self.check_hooks(batch.items.iter().collect()).await.map(|()| batch)
    }

    /// Fails if a hook would replace an object that is neither the release's nor made by a hook.
    pub(super) async fn check_hooks(&self, items: Vec<&Item>) -> Result<()> {
        let abandoned = self.find_abandoned(items.clone()).await?;
        // The objects within a hook that is a `List` have no annotation to be known by.
        let is_known = |item: &Item| was_made_by_a_hook(item) || item.object.annotation(HOOK).is_none();
        items.into_iter().try_for_each(|item| self.check_ownership(item, is_known(item), &abandoned))
    }

    /// Those of `items` that a hook of one of the release's revisions has made.
    pub(super) async fn find_former_hooks(&self, items: &[Item]) -> Result<HashSet<ObjectId>> {
        let is_candidate = |item: &&Item| was_made_by_a_hook(item) && self.owner(item.live_metadata()) == Owner::Nobody;
        let candidates: HashSet<&ObjectId> = items.iter().filter(is_candidate).map(|item| &item.id).collect();
        if candidates.is_empty() {
            return Ok(HashSet::new());
        }
        let records = self.decode(self.all_records().await?).await?;
        let hooks =
            self.hook_objects(records.iter().flat_map(|record| &record.hooks), &*self.run.discovery().await?)?;
        Ok(hooks.into_iter().map(|item| item.id).filter(|id| candidates.contains(id)).collect())
    }

    /// The objects of hooks that are not about to run.
    pub(super) fn hook_objects<'a>(
        &self,
        hooks: impl Iterator<Item = &'a Hook>,
        kinds: &Discovery,
    ) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for hook in hooks {
            items.extend(self.run.resolve_former(hook.objects()?, &self.namespace, kinds));
        }
        Ok(items)
    }
}
