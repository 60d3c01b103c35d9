//! What the user asks of a wait, beyond the built-in rules.

mod output;
mod reference;
#[cfg(test)]
mod tests;
mod wait_for;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use output::OutputField;
pub use wait_for::WaitFor;

use super::{Verdict, contract, status};
use crate::error::{Error, Result};
use crate::report::ObjectId;

/// All of a user's criteria for one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readiness {
    pub wait_for: Vec<WaitFor>,
    pub outputs: Vec<OutputField>,
    /// Further kinds that follow the controller contract, each as `Kind` or `Kind.group`.
    pub contract_kinds: Vec<String>,
}

impl Readiness {
    /// Checks that each criterion names exactly one of `ids`.
    pub fn check_targets(&self, ids: &[ObjectId]) -> Result<()> {
        for criterion in &self.wait_for {
            criterion.object.check(ids).map_err(|error| error.context("cannot wait"))?;
        }
        let mut names = BTreeSet::new();
        for output in &self.outputs {
            output.object.check(ids).map_err(|error| error.context(format_args!("output {}", output.name())))?;
            if !names.insert(output.name()) {
                return Err(Error::input(format!("two outputs are named {}", output.name())));
            }
        }
        Ok(())
    }

    /// Whether a criterion or an output names the object.
    pub fn names(&self, id: &ObjectId) -> bool {
        self.criteria_of(id).next().is_some() || self.outputs_of(id).next().is_some()
    }

    /// Whether a controller reconciles the object on request, as [`contract`] describes.
    pub fn follows_contract(&self, id: &ObjectId) -> bool {
        contract::is_native(id) || self.contract_kinds.iter().any(|kind| reference::is_kind(kind, id))
    }

    pub(super) fn has_criteria(&self, id: &ObjectId) -> bool {
        self.criteria_of(id).next().is_some()
    }

    /// Judges an object by the user's criteria, or without any by `built_in`.
    pub(super) fn assess(&self, id: &ObjectId, object: &Value, built_in: Verdict) -> Verdict {
        let unmet = self.criteria_of(id).find_map(|criterion| criterion.unmet(id, object));
        let by_contract = self.follows_contract(id);
        let verdict = match (unmet, built_in) {
            (Some(_), failure @ Verdict::Failed(_)) => failure,
            // Only the contract can tell an answer to this request from an earlier one.
            (_, verdict) if by_contract && verdict != Verdict::Done => verdict,
            (Some(reason), _) => Verdict::Pending(reason),
            (None, _) if self.has_criteria(id) => status::outdated(object).map_or(Verdict::Done, Verdict::Pending),
            (None, verdict) => verdict,
        };
        match self.outputs_of(id).find_map(|output| output.missing(object)) {
            Some(reason) if verdict == Verdict::Done && by_contract => {
                Verdict::Failed(format!("its controller has finished, but {reason}"))
            }
            Some(reason) if verdict == Verdict::Done => Verdict::Pending(reason),
            _ => verdict,
        }
    }

    /// The outputs that these objects have, by name.
    pub fn read_outputs<'a>(
        &self,
        objects: impl IntoIterator<Item = (&'a ObjectId, &'a Value)>,
    ) -> BTreeMap<String, Value> {
        let read = |(id, object)| {
            self.outputs_of(id).filter_map(move |output| Some((output.name().to_owned(), output.read(object)?)))
        };
        objects.into_iter().flat_map(read).collect()
    }

    fn criteria_of(&self, id: &ObjectId) -> impl Iterator<Item = &WaitFor> {
        self.wait_for.iter().filter(move |criterion| criterion.object.matches(id))
    }

    fn outputs_of(&self, id: &ObjectId) -> impl Iterator<Item = &OutputField> {
        self.outputs.iter().filter(move |output| output.object.matches(id))
    }
}
