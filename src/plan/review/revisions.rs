//! Compares two recorded revisions, and hides in the result what a saved plan would hide.

use std::collections::HashMap;

use serde_json::Value;

use super::publish::Publisher;
use super::{Intent, Intents, content};
use crate::plan::{Item, Plan, Run};
use crate::report::{Action, Change, ObjectId, ReleaseAction};
use crate::saved_plan::{FieldChange, PlannedRelease, SavedPlan};

impl Run {
    /// The values and the objects that differ. Each side is a revision's values and its objects.
    pub fn compare_revisions(
        &self,
        before: (Value, Vec<Item>),
        after: (Value, Vec<Item>),
    ) -> (Vec<FieldChange>, Vec<Change>) {
        let mut plan = Plan { items: after.1, dropped: before.1, ..Plan::default() };
        plan.background.release = Some(PlannedRelease::new("", "", ReleaseAction::Upgraded));
        plan.background.values = Some((before.0, after.0));

        let [old, new] = [&plan.dropped, &plan.items]
            .map(|items| HashMap::<&ObjectId, &Item>::from_iter(items.iter().map(|item| (&item.id, item))));
        let gone = plan.dropped.iter().filter(|item| !new.contains_key(&item.id));
        let intents = plan.items.iter().chain(gone).filter_map(|item| {
            let [before, after] = [&old, &new].map(|side| side.get(&item.id).map(|it| content(&it.object.body, it)));
            let action = match (&before, &after) {
                _ if before == after => return None,
                (None, _) => Action::Created,
                (_, None) => Action::Deleted,
                _ => Action::Configured,
            };
            Some(Intent { item, change: Change::new(item.id.clone(), action), before, after, event: None })
        });
        let intents = Intents { wanted: intents.collect(), dropped: Vec::new(), hooks: Vec::new() };

        let publisher = Publisher { masker: &self.journal.masker, volatile: &plan.background.volatile };
        let mut saved = SavedPlan::new(self.cluster.address());
        saved.steps.push(publisher.step(&plan, &intents));
        saved.mask(publisher.masker);
        let step = saved.steps.pop().unwrap_or_default();
        let values = step.release.map(|release| release.values).unwrap_or_default();
        (values, step.objects.into_iter().map(|object| object.change).collect())
    }
}
