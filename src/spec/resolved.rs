//! The options as the engine reads them.

use std::ops::{Deref, DerefMut};

use super::Options;
use crate::readiness::Readiness;
use crate::spec::IgnoredField;

const DEFAULT_HISTORY_MAX: usize = 10;

/// [`Options`] that have passed their check, with what follows from them. It dereferences to all the other options.
#[derive(Clone, Debug)]
pub(crate) struct ResolvedOptions {
    given: Options,
    pub manager: String,
    pub hooks: bool,
    /// Zero keeps every revision.
    pub history_max: usize,
    pub mode: Mode,
    pub ignored: Vec<IgnoredField>,
    pub readiness: Readiness,
}

/// What to do about a release that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    UpgradeIfChanged,
    NewRevision,
    InstallOnly,
    Reinstall,
}

impl Options {
    pub fn mode(&self) -> Mode {
        match self {
            Self { new_revision: true, .. } => Mode::NewRevision,
            Self { install_only: true, .. } => Mode::InstallOnly,
            Self { reinstall: true, .. } => Mode::Reinstall,
            _ => Mode::UpgradeIfChanged,
        }
    }

    /// The options of a run that writes as the field manager `manager`.
    pub fn resolve(mut self, manager: &str) -> ResolvedOptions {
        self.wait |= self.rollback_on_failure;
        self.diff |= self.make_plan;
        self.dry_run |= self.diff;
        ResolvedOptions {
            manager: manager.to_owned(),
            hooks: !self.no_hooks,
            history_max: self.history_max.unwrap_or(DEFAULT_HISTORY_MAX),
            mode: self.mode(),
            ignored: self.ignore_fields.iter().flatten().cloned().collect(),
            readiness: Readiness {
                wait_for: self.wait_for.iter().flatten().cloned().collect(),
                outputs: self.outputs.iter().flatten().cloned().collect(),
                contract_kinds: self.contract_kinds.clone(),
            },
            given: self,
        }
    }
}

impl Default for ResolvedOptions {
    fn default() -> Self {
        Options::default().resolve("")
    }
}

impl Deref for ResolvedOptions {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.given
    }
}

impl DerefMut for ResolvedOptions {
    fn deref_mut(&mut self) -> &mut Options {
        &mut self.given
    }
}
