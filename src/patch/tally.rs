//! Checks `images` rules across several sources, for a layer that does not have to match in each of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Patch;
use crate::error::Error;

/// The rules with a `name` of the layers that count in it. Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct ImageTally(Arc<Mutex<Rules>>);

/// By the layer's place, its text and the rule's position: the error to give, until the rule has matched.
type Rules = BTreeMap<(String, usize), Option<Error>>;

impl ImageTally {
    /// The error for the first rule that has matched nothing so far.
    pub fn unmatched(&self) -> Option<Error> {
        self.rules().values().flatten().next().cloned()
    }

    fn rules(&self) -> MutexGuard<'_, Rules> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One layer's part in a tally.
#[derive(Clone)]
pub(super) struct Share {
    tally: ImageTally,
    layer: String,
}

impl Share {
    pub fn note_match(&self, rule: usize) {
        self.tally.rules().insert((self.layer.clone(), rule), None);
    }
}

impl Patch {
    /// Makes its `images` rules count in `tally`, and no longer fail for a source in which they match nothing.
    pub(crate) fn counting_in(mut self, tally: &ImageTally) -> Self {
        let Some(rules) = self.keys.get("images") else { return self };
        let Some(checked) = self.check().ok().filter(|layer| !layer.optional) else { return self };
        let layer = format!("{:?} {rules}", self.origin);
        for (position, rule) in checked.images.iter().enumerate() {
            if let Some(error) = rule.unmatched_error() {
                let error = self.origin.iter().cloned().fold(error, Error::at);
                tally.rules().entry((layer.clone(), position)).or_insert(Some(error));
            }
        }
        self.share = Some(Share { tally: tally.clone(), layer });
        self
    }

    /// The file that the layer was read from.
    pub(crate) fn file(&self) -> Option<&str> {
        self.origin.as_ref().map(|origin| origin.file())
    }
}
