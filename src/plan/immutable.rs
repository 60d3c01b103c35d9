//! Names the immutable fields that an object's input changes. The server names only the part that holds them.

use serde_json::Value;

use super::fields::{Items, changes, fields};
use super::{Item, Run, diff, managed};
use crate::cluster::ApiError;
use crate::error::Error;
use crate::report::{Action, Change};

const MOST_NAMED: usize = 5;

impl Run {
    /// The paths of the changed fields that `refusal` is about.
    pub(super) fn immutable_fields(&self, item: &Item, refusal: &ApiError) -> Vec<String> {
        let message = refusal.message();
        let is_refused = |path: &str| {
            let mut parts = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]).chain([path]);
            // For a StatefulSet, the server refuses all of `spec`, and lists the fields that may change.
            let may_change = path.split(['.', '[']).nth(1).is_some_and(|name| message.contains(&format!("'{name}'")));
            parts.any(|part| [' ', '['].iter().any(|start| message.contains(&format!("{start}{part}: "))))
                && !may_change
        };
        let (before, after) = (self.as_applied(item), item.wanted(&self.options));
        let mut refused = changes(&fields(before.as_ref(), Items::ByName), &fields(Some(&after), Items::ByName));
        refused.retain(|change| is_refused(&change.path));
        // A field that only the live object has may be a default that the server has filled in.
        if refused.iter().any(|change| change.after.is_some()) {
            refused.retain(|change| change.after.is_some());
        }
        refused.into_iter().take(MOST_NAMED).map(|change| change.path).collect()
    }

    /// The refusal, with the fields that it is about and the object's diff.
    pub(super) fn explain_immutable(&self, item: &Item, refusal: ApiError) -> Error {
        let named = self.immutable_fields(item, &refusal).iter().map(|path| format!("{path} is immutable\n")).collect();
        let mut change = Change::new(item.id.clone(), Action::Configured);
        let (before, after) = (self.as_applied(item), item.wanted(&self.options));
        change.diff = diff::unified(before.as_ref(), Some(&after), item.resource.has_status);
        self.journal.masker.mask_change(&mut change);
        [named, change.diff.unwrap_or_default()].iter().fold(refusal.into(), Error::with_detail)
    }

    fn as_applied(&self, item: &Item) -> Option<Value> {
        item.live.as_ref().map(|live| managed::as_applied(live, &self.options.manager))
    }
}
