//! Reports each change to a host before it is made, and keeps a dry run from making it.

use std::sync::{Arc, Mutex, PoisonError};

use crate::event::Observer;
use crate::report::HostChange;

#[derive(Clone)]
pub(crate) struct Journal {
    pub observer: Observer,
    pub is_dry_run: bool,
    changes: Arc<Mutex<Vec<HostChange>>>,
    tell: Arc<dyn Fn(&HostChange) + Send + Sync>,
}

impl Journal {
    pub fn new(observer: Observer, is_dry_run: bool, tell: impl Fn(&HostChange) + Send + Sync + 'static) -> Self {
        Self { observer, is_dry_run, changes: Arc::default(), tell: Arc::new(tell) }
    }

    /// Notes a change that is needed, and says whether to make it.
    #[must_use]
    pub(super) fn permits(&self, host: &str, action: impl Into<String>) -> bool {
        let change = HostChange::new(host, self.observer.masker().mask(&action.into()));
        (self.tell)(&change);
        self.changes.lock().unwrap_or_else(PoisonError::into_inner).push(change);
        !self.is_dry_run
    }

    /// The changes since this was last called, by host.
    pub fn take(&self) -> Vec<HostChange> {
        let mut changes = std::mem::take(&mut *self.changes.lock().unwrap_or_else(PoisonError::into_inner));
        changes.sort_by(|a, b| a.host.cmp(&b.host));
        changes
    }
}

/// `1 file`, `2 files`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
