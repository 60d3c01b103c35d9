//! Turns a predicted plan into a [`SavedPlan`], and checks that a run does only what a saved plan shows.

mod follow;
mod placeholders;
mod publish;
mod revisions;
mod volatile;

use std::collections::HashMap;

use serde_json::Value;

pub(crate) use follow::{not_as_planned, other_cluster};
pub(crate) use placeholders::fits_text;
pub(crate) use volatile::Volatile;

use super::fields::{Fields, Items, fields};
use super::{Item, Plan, Run, diff};
use crate::error::Result;
use crate::readiness::contract;
use crate::report::{Action, Change, ObjectId};
use crate::saved_plan::{ClusterIdentity, PlannedRelease, SavedPlan};
use publish::Publisher;

/// What a reviewer is told about a plan besides its objects.
#[derive(Clone, Default)]
pub(crate) struct Background {
    pub release: Option<PlannedRelease>,
    pub is_removal: bool,
    /// Whether the plan is only a part of what the run does to the release, as the removal in a reinstall is.
    pub is_part: bool,
    /// The values of the deployed revision, and those of the new one.
    pub values: Option<(Value, Value)>,
    /// All hooks of the new revision, whether or not they run now.
    pub hooks: Vec<Item>,
    /// Those of the deployed revision.
    pub former_hooks: Vec<Item>,
    pub volatile: Volatile,
}

/// What a run would do to one object or hook. Nothing in it is masked.
struct Intent<'a> {
    item: &'a Item,
    change: Change,
    before: Option<Value>,
    after: Option<Value>,
    /// For a hook that would run.
    event: Option<&'static str>,
}

/// What a run would do.
struct Intents<'a> {
    wanted: Vec<Intent<'a>>,
    dropped: Vec<Intent<'a>>,
    hooks: Vec<Intent<'a>>,
}

impl Run {
    /// Whether the run makes a saved plan, or follows one.
    pub fn is_reviewed(&self) -> bool {
        self.options.diff || self.options.follows.is_some()
    }

    /// Fails if the run follows a saved plan, and `plan` differs from it. A preview makes this check later, in
    /// `review`.
    pub async fn hold_to_saved_plan(&self, plan: &Plan, is_decided: bool) -> Result<()> {
        if self.is_preview() || !self.is_reviewed() {
            return Ok(());
        }
        // The plan itself stays as it is, since its hooks may have to run before its objects are decided.
        let mut plan = Box::new(plan.clone());
        if !is_decided {
            Box::pin(self.decide(&mut plan)).await?;
        }
        Box::pin(self.predict(&mut plan)).await?;
        Box::pin(self.review(&plan, &[])).await
    }

    /// Checks a predicted plan against the saved one, and adds it to the report's, as far as the options ask for that.
    /// `order` has the objects as the input had them.
    pub(super) async fn review(&self, plan: &Plan, order: &[ObjectId]) -> Result<()> {
        if !self.is_reviewed() {
            return Ok(());
        }
        let is_binding = self.options.make_plan || self.options.follows.is_some();
        let cluster = if is_binding { self.cluster.identity().await? } else { self.cluster.address() };
        let intents = Intents::of(plan, order);
        let publisher = Publisher { masker: &self.journal.masker, volatile: &plan.background.volatile };
        if let Some(saved) = &self.options.follows {
            follow::check(saved, &cluster, plan, &intents, &publisher, self)?;
        }
        if self.options.diff {
            self.add_to_report(cluster, plan, &intents, &publisher);
        }
        Ok(())
    }

    fn add_to_report(&self, cluster: ClusterIdentity, plan: &Plan, intents: &Intents, publisher: &Publisher) {
        let mut step = publisher.step(plan, intents);
        step.cluster = Some(cluster.clone());
        self.journal.update(|report| {
            // A reinstall has previewed its removal by now.
            if let Some(removal) = report.plan.take().and_then(|mut saved| saved.steps.pop()) {
                step.objects.splice(..0, removal.objects);
                step.hooks.splice(..0, removal.hooks);
                if let (Some(release), Some(removed)) = (&mut step.release, removal.release) {
                    release.former_chart = removed.former_chart;
                }
            }
            let saved = report.plan.insert(SavedPlan::new(cluster));
            saved.steps.push(step);
            saved.mask(publisher.masker);
        });
        if self.options.stack.is_some() {
            // Another step may have the value of one of our Secrets in plain text.
            self.journal.share_secrets();
        }
    }
}

impl<'a> Intents<'a> {
    fn of(plan: &'a Plan, order: &[ObjectId]) -> Self {
        let positions: HashMap<&ObjectId, usize> = order.iter().zip(0..).collect();
        let wanted = plan.namespace.iter().chain(&plan.crds).chain(&plan.items);
        let mut wanted: Vec<Intent> = wanted.filter_map(Intent::of_object).collect();
        wanted.sort_by_key(|intent| positions.get(&intent.item.id).copied());

        let background = &plan.background;
        let mut hooks = Vec::new();
        for batch in [&plan.before, &plan.after] {
            hooks.extend(batch.items.iter().map(|hook| Intent::of_hook(hook, Some(batch.event), background)));
        }
        let idle = background.hooks.iter().filter(|hook| plan.hooks().all(|running| running.id != hook.id));
        let idle = idle.map(|hook| Intent::of_hook(hook, None, background));
        hooks.extend(idle.filter(|intent| intent.change.action.is_change()));
        Self { wanted, dropped: plan.dropped.iter().filter_map(Intent::of_object).collect(), hooks }
    }
}

impl<'a> Intent<'a> {
    fn of_object(item: &'a Item) -> Option<Self> {
        let prediction = item.prediction.as_deref()?;
        let [before, after] = match prediction.change.action {
            Action::Created => [None, Some(&item.object.body)],
            _ => [prediction.before.as_ref(), prediction.after.as_ref()],
        }
        .map(|side| side.map(|object| content(object, item)));
        Some(Self { item, change: prediction.change.clone(), before, after, event: None })
    }

    /// A hook is compared with the deployed revision's, as its object is often gone.
    fn of_hook(item: &'a Item, event: Option<&'static str>, background: &Background) -> Self {
        let name = background.volatile.name_of(&item.id);
        let of_kind = || background.former_hooks.iter().filter(|former| former.id.kind == item.id.kind);
        let former =
            of_kind().find(|it| it.id == item.id).or_else(|| of_kind().find(|it| fits_text(name, &it.id.name)));
        let (before, after) = (former.map(|it| content(&it.object.body, it)), Some(content(&item.object.body, item)));
        let action = match before {
            None => Action::Created,
            Some(_) if before == after => Action::Unchanged,
            Some(_) => Action::Configured,
        };
        let reason = event.map_or("a hook that does not run now".into(), |event| format!("{event} hook"));
        Self { item, change: Change::new(item.id.clone(), action).because(reason), before, after, event }
    }

    fn input(&self) -> Value {
        content(&self.item.object.body, self.item)
    }

    fn is_recreated(&self) -> bool {
        self.change.action != Action::Created && self.item.recreation().is_some()
    }

    fn fields(&self) -> [Fields; 2] {
        [&self.before, &self.after].map(|side| fields(side.as_ref(), Items::ByName))
    }
}

/// An object without the server's bookkeeping, and without our requests to its controller, which hold the time.
fn content(object: &Value, item: &Item) -> Value {
    let mut object = object.clone();
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        let [operation, times @ ..] = contract::REQUEST_ANNOTATIONS;
        annotations.retain(|key, value| !(times.contains(&key.as_str()) || key == operation && *value == "reconcile"));
    }
    diff::content(&object, item.resource.has_status)
}
