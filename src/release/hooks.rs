//! A chart's hooks, run as Helm runs them.

use std::collections::{HashMap, HashSet};
use std::slice;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::awaited_kinds::{awaits_kind, with_awaited_kinds};
use super::ownership::Owner;
use super::record::Record;
use super::{Release, now};
use crate::apply::Item;
use crate::chart::{Document, placed_in};
use crate::cluster::Discovery;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::blocking;
use crate::manifest::{self, Object, is_built_in};
use crate::readiness;
use crate::report::{HookRun, ObjectId};

const HOOK: &str = "helm.sh/hook";
const BEFORE_CREATION: &str = "before-hook-creation";
const ON_SUCCESS: &str = "hook-succeeded";
const ON_FAILURE: &str = "hook-failed";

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
            manifest: document.text.clone(),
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

    fn is_deleted(&self, policy: &str) -> bool {
        match self.delete_policies.as_slice() {
            [] => policy == BEFORE_CREATION,
            policies => policies.iter().any(|own| own == policy),
        }
    }
}

/// The hooks of one event in their order, each object with the position of its hook in the record.
pub(super) struct Batch {
    event: &'static str,
    pub steps: Vec<(usize, Item)>,
}

impl Batch {
    /// The objects that requests can be made about.
    pub fn served_items(&mut self) -> impl Iterator<Item = &mut Item> {
        self.steps.iter_mut().map(|(_, item)| item).filter(|item| !awaits_kind(item))
    }
}

/// Each hook is a stage of its own, for `with_awaited_kinds`.
pub(super) fn stages(objects: &[(usize, Object)]) -> impl Iterator<Item = &[Object]> {
    objects.iter().map(|(_, object)| slice::from_ref(object))
}

/// Whether the live object is one that some hook has made. A hook's annotation stays on its object.
fn was_made_by_a_hook(item: &Item) -> bool {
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
    pub(super) fn batch(&self, event: &'static str, objects: Vec<(usize, Object)>, kinds: &Discovery) -> Result<Batch> {
        let mut steps = Vec::new();
        for (position, object) in objects {
            steps.extend(
                self.run.resolve(vec![object], &self.namespace, kinds)?.into_iter().map(|item| (position, item)),
            );
        }
        Ok(Batch { event, steps })
    }

    /// Resolves and checks the hooks of `event`, for where nothing else has to be planned with them.
    pub(super) async fn plan_event(&self, hooks: &[Hook], event: &'static str) -> Result<Batch> {
        let objects = if self.options.hooks { objects_for(hooks, event)? } else { Vec::new() };
        let served = self.run.kinds_for(&objects.iter().map(|(_, object)| object).collect::<Vec<_>>()).await?;
        let kinds = with_awaited_kinds(&served, stages(&objects));
        let mut batch = self.batch(event, objects, &kinds)?;
        self.run.read_live(batch.served_items().collect()).await?;
        self.check_hooks(batch.steps.iter().map(|(_, item)| item).collect()).await.map(|()| batch)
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
        let stored = self.all_records().await?;
        let records: Vec<Record> = blocking(move || stored.iter().map(Record::from_stored).collect()).await?;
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

    pub(super) async fn run_hooks(&self, hooks: &mut [Hook], batch: &mut Batch) -> Result<()> {
        let event = batch.event;
        let announce =
            |item: &Item| self.run.journal.record_hook(HookRun { object: item.id.clone(), event: event.into() });
        if self.run.options.dry_run {
            for (_, item) in &batch.steps {
                announce(item);
                if !awaits_kind(item) {
                    self.run.check_valid(item).await.map_err(|error| blame_hook(error, item, event))?;
                }
            }
            return Ok(());
        }
        self.run.read_live(batch.served_items().collect()).await?;
        let mut data = self.hooks_with_data(batch.steps.iter().map(|(_, item)| item).collect()).await?;

        // The objects that are not what this run made for the hook's sake alone.
        let mut lasting = HashSet::new();
        let (mut succeeded, mut outcome) = (0, Ok(()));
        for (position, item) in &mut batch.steps {
            let Some(hook) = hooks.get_mut(*position) else { continue };
            announce(item);
            let started_at = now();
            outcome = async {
                self.prepare_hook(item, &mut data).await?;
                self.make_way_for_hook(hook, item, &data).await?;
                // A custom resource may stand for data that was there before it.
                if item.live.is_some() || !is_built_in(&item.id.group) {
                    lasting.insert(item.id.clone());
                }
                self.run.put(item).await?;
                readiness::wait_hook(&self.run.cluster, item.target()).await
            }
            .await;
            outcome = outcome.map_err(|error| blame_hook(error, item, event));
            let phase = if outcome.is_ok() { "Succeeded" } else { "Failed" };
            hook.last_run = json!({"started_at": started_at, "completed_at": now(), "phase": phase});
            if outcome.is_err() {
                break;
            }
            succeeded += 1;
        }

        // Later hooks may need earlier ones, a Job its account say, so none goes before all have run.
        let is_due = |(step, (position, _)): &(usize, &(usize, Item))| {
            let policy = if *step < succeeded { ON_SUCCESS } else { ON_FAILURE };
            hooks.get(*position).is_some_and(|hook| hook.is_deleted(policy))
        };
        let steps = batch.steps.iter().enumerate().take(succeeded + 1).rev();
        let due: Vec<&Item> = steps.filter(is_due).map(|(_, (_, item))| item).collect();
        let at_risk = due.iter().copied().filter(|it| lasting.contains(&it.id) || data.contains_key(&it.id)).collect();
        outcome.and(self.clean_up_hooks(due, at_risk).await)
    }

    /// Makes sure that the hook's object is known and may be written. If not, it is forgotten, so that nothing
    /// cleans it up.
    async fn prepare_hook(&self, item: &mut Item, data: &mut HashMap<ObjectId, String>) -> Result<()> {
        let outcome = async {
            if awaits_kind(item) {
                self.resolve_awaited(item).await?;
                data.extend(self.hooks_with_data(vec![item]).await?);
            }
            self.check_hooks(vec![item]).await
        }
        .await;
        outcome.inspect_err(|_| item.live = None)
    }

    /// Deletes what an earlier run has left of the hook, if that is called for.
    async fn make_way_for_hook(&self, hook: &Hook, item: &mut Item, data: &HashMap<ObjectId, String>) -> Result<()> {
        // Whatever its policy, a Job or Pod left by an earlier run cannot run again.
        let runs_once = item.id.is("batch", "Job") || item.id.is("", "Pod");
        if let Some(reason) = data.get(&item.id).filter(|_| runs_once) {
            let error = Error::new(ErrorKind::Conflict, format!("it has to be deleted to run again, but {reason}"));
            return Err(error.with_hint("--delete-data allows that"));
        }
        if (runs_once || hook.is_deleted(BEFORE_CREATION)) && item.live.is_some() && !self.keeps_hook(item, data) {
            self.delete_hook(item).await?;
            readiness::wait_gone(&self.run.cluster, vec![item.target()]).await?;
            item.live = None;
        }
        Ok(())
    }

    /// Why each of these hooks may not be deleted for the sake of data.
    async fn hooks_with_data(&self, items: Vec<&Item>) -> Result<HashMap<ObjectId, String>> {
        if self.run.options.delete_data { Ok(HashMap::new()) } else { self.run.find_data(&items).await }
    }

    /// Whether the object of a hook stays whatever its policy.
    fn keeps_hook(&self, item: &Item, data: &HashMap<ObjectId, String>) -> bool {
        if item.is_definition() || self.is_own_namespace(item) {
            return true;
        }
        let Some(reason) = data.get(&item.id) else { return false };
        self.run.journal.warn(&format!("the hook {} is not deleted: {reason}; --delete-data allows that", item.id));
        true
    }

    /// Deletes what the hooks of an unfinished revision have left.
    pub(super) async fn delete_strays(&self, hooks: &[Item]) -> Result<()> {
        let is_stray =
            |item: &&Item| was_made_by_a_hook(item) && !matches!(self.owner(item.live_metadata()), Owner::Other(_));
        let strays: Vec<&Item> = hooks.iter().filter(is_stray).collect();
        self.clean_up_hooks(strays.clone(), strays).await
    }

    /// Deletes `items`, but for those of `at_risk` that hold data.
    async fn clean_up_hooks(&self, items: Vec<&Item>, at_risk: Vec<&Item>) -> Result<()> {
        let data = self.hooks_with_data(at_risk).await?;
        let mut outcome = Ok(());
        for item in items {
            if item.live.is_some() && !self.keeps_hook(item, &data) {
                outcome = outcome.and(self.delete_hook(item).await);
            }
        }
        outcome
    }

    async fn delete_hook(&self, item: &Item) -> Result<()> {
        let uid = item.live_metadata()["uid"].as_str();
        self.run.cluster.delete(&item.resource, &item.id, uid, false).await.map_err(|failure| item.blame(failure))
    }
}

fn blame_hook(error: Error, item: &Item, event: &str) -> Error {
    let error = if error.kind() == ErrorKind::Failed { error.with_kind(ErrorKind::Hook) } else { error };
    item.blame(error.context(format!("the {event} hook failed")))
}
