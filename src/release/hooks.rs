//! A chart's hooks, run as Helm runs them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ownership::Owner;
use super::{Release, now};
use crate::apply::{Item, holds_data};
use crate::chart::{Document, parse_rendered};
use crate::cluster::Discovery;
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::Object;
use crate::readiness;
use crate::report::HookRun;
use crate::yaml;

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
        let head: Value = yaml::first_document(&document.text, &document.source)?.unwrap_or_default();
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
            events: list("helm.sh/hook").into_iter().map(modern).collect(),
            weight: annotation("helm.sh/hook-weight").parse().unwrap_or(0),
            delete_policies: list("helm.sh/hook-delete-policy"),
            last_run: json!({"phase": ""}),
            rest: log_policies.map(|policies| ("output_log_policies".into(), policies.into())).into_iter().collect(),
        })
    }

    pub fn runs_on(&self, event: &str) -> bool {
        self.events.iter().any(|own| own == event)
    }

    pub fn objects(&self) -> Result<Vec<Object>> {
        parse_rendered(&self.manifest, &self.path)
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

    /// Resolves and runs the hooks of `event`, for where nothing else has to be planned with them.
    pub(super) async fn run_event(&self, hooks: &mut [Hook], event: &'static str) -> Result<()> {
        let objects = if self.options.hooks { objects_for(hooks, event)? } else { Vec::new() };
        let kinds = self.run.kinds_for(&objects.iter().map(|(_, object)| object).collect::<Vec<_>>()).await?;
        self.run_hooks(hooks, &mut self.batch(event, objects, &kinds)?).await
    }

    pub(super) async fn run_hooks(&self, hooks: &mut [Hook], batch: &mut Batch) -> Result<()> {
        let event = batch.event;
        let announce =
            |item: &Item| self.run.journal.record_hook(HookRun { object: item.id.clone(), event: event.into() });
        if self.run.options.dry_run {
            for (_, item) in &batch.steps {
                announce(item);
                self.run.check_valid(item).await.map_err(|error| blame_hook(error, item, event))?;
            }
            return Ok(());
        }
        self.run.read_live(batch.steps.iter_mut().map(|(_, item)| item).collect()).await?;

        let existed: Vec<bool> = batch.steps.iter().map(|(_, item)| item.live.is_some()).collect();
        let (mut succeeded, mut outcome) = (0, Ok(()));
        for (position, item) in &mut batch.steps {
            let Some(hook) = hooks.get_mut(*position) else { continue };
            announce(item);
            let started_at = now();
            outcome = self.run_hook(hook, item).await.map_err(|error| blame_hook(error, item, event));
            let phase = if outcome.is_ok() { "Succeeded" } else { "Failed" };
            hook.last_run = json!({"started_at": started_at, "completed_at": now(), "phase": phase});
            if outcome.is_err() {
                break;
            }
            succeeded += 1;
        }

        // Later hooks may need earlier ones, a Job its account say, so none goes before all have run.
        for (step, (position, item)) in batch.steps.iter().enumerate().take(succeeded + 1).rev() {
            let policy = if step < succeeded { ON_SUCCESS } else { ON_FAILURE };
            if hooks.get(*position).is_some_and(|hook| hook.is_deleted(policy)) {
                let is_kept = existed[step] && self.keeps_hook(item);
                outcome = outcome.and(if is_kept { Ok(()) } else { self.delete_hook(item).await });
            }
        }
        outcome
    }

    async fn run_hook(&self, hook: &Hook, item: &mut Item) -> Result<()> {
        if let Owner::Other(owner) = self.owner(item.live_metadata()) {
            return Err(Error::new(ErrorKind::Conflict, format!("it belongs to the release {owner}")));
        }
        // Whatever its policy, a Job or Pod left by an earlier run cannot run again.
        let runs_once = item.id.is("batch", "Job") || item.id.is("", "Pod");
        if (runs_once || hook.is_deleted(BEFORE_CREATION)) && item.live.is_some() && !self.keeps_hook(item) {
            self.delete_hook(item).await?;
            readiness::wait_gone(&self.run.cluster, vec![item.target()]).await?;
            item.live = None;
        }
        self.run.put(item).await?;
        readiness::wait_hook(&self.run.cluster, item.target()).await
    }

    /// Whether the object of a hook, which was there before this run, stays whatever its policy.
    fn keeps_hook(&self, item: &Item) -> bool {
        if item.is_definition() || self.is_own_namespace(item) {
            return true;
        }
        let options = &self.run.options;
        let Some(reason) = holds_data(item, &options.readiness).filter(|_| !options.delete_data) else { return false };
        self.run.journal.warn(&format!("the hook {} is not deleted: {reason}; --delete-data allows that", item.id));
        true
    }

    /// Deletes what the hooks of an unfinished revision have left.
    pub(super) async fn delete_strays(&self, hooks: &[Item]) -> Result<()> {
        for item in hooks {
            if item.live.is_some() && !self.keeps_hook(item) {
                self.delete_hook(item).await?;
            }
        }
        Ok(())
    }

    async fn delete_hook(&self, item: &Item) -> Result<()> {
        let is_foreign = matches!(self.owner(item.live_metadata()), Owner::Other(_));
        if item.live.is_none() || item.is_definition() || self.is_own_namespace(item) || is_foreign {
            return Ok(());
        }
        let uid = item.live_metadata()["uid"].as_str();
        self.run.cluster.delete(&item.resource, &item.id, uid, false).await.map_err(|failure| item.blame(failure))
    }
}

fn blame_hook(error: Error, item: &Item, event: &str) -> Error {
    let error = if error.kind() == ErrorKind::Failed { error.with_kind(ErrorKind::Hook) } else { error };
    item.blame(error.context(format!("the {event} hook failed")))
}
