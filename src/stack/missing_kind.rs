//! Finds the step that installs the CRD of a kind that another step is missing.

use std::collections::BTreeSet;

use super::ensure::StackRun;
use super::graph::Graph;
use crate::error::{Error, ErrorKind};
use crate::report::ObjectId;

impl StackRun {
    /// If `error` is about a kind that another step defines, and the step at `place` does not wait for that one, the hint
    /// says what to add.
    pub(super) async fn blame_missing_need(&self, place: usize, error: Error) -> Error {
        let Some(object) = error.object().filter(|_| error.kind() == ErrorKind::UnknownKind).cloned() else {
            return error;
        };
        let (loaded, steps) = (&self.loaded, &self.loaded.stack.steps);
        let context = loaded.context(&steps[place]).ok();
        let [before, after] = [&loaded.graph, &loaded.graph.reversed()].map(|graph| reached_from(graph, place));
        let mut siblings = Vec::from_iter((0..steps.len()).filter(|it| !before.contains(it) && !after.contains(it)));
        siblings.retain(|&other| loaded.context(&steps[other]).ok() == context);
        for (other, (_, forecast)) in self.moves.lookahead.forecasts_of(siblings).await {
            if forecast.objects.iter().flatten().any(|id| defines(id, &object)) {
                let (provider, name) = (&steps[other].name, &steps[place].name);
                return error.with_hint(format!(
                    "the step `{provider}` installs the CRD of this kind: add `needs: [{provider}]` to the step `{name}`"
                ));
            }
        }
        error
    }
}

/// The step at `start`, and all that it needs, directly or not.
fn reached_from(graph: &Graph, start: usize) -> BTreeSet<usize> {
    let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(place) = next.pop() {
        if reached.insert(place) {
            next.extend(&graph.0[place]);
        }
    }
    reached
}

/// Whether `id` names the definition of the kind of `object`. That name is the kind's plural and its group.
fn defines(id: &ObjectId, object: &ObjectId) -> bool {
    let Some((plural, group)) = id.name.split_once('.') else { return false };
    let kind = object.kind.to_lowercase();
    let ending = plural.strip_prefix(&kind).or_else(|| plural.strip_prefix(kind.strip_suffix('y')?));
    id.is_crd() && group == object.group && matches!(ending, Some("" | "s" | "es" | "ies"))
}
