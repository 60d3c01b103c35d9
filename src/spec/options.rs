//! The options of a run.

use crate::apply::IgnoredField;
use crate::readiness::Readiness;
use crate::release::OwningStack;

/// What to do about a field that an object's schema does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// Fail, naming the field.
    #[default]
    Strict,
    /// Leave the field out, with a warning.
    Warn,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ApplyOptions {
    pub manager: String,
    pub dry_run: bool,
    pub diff: bool,
    pub wait: bool,
    pub fields_only: bool,
    pub recreate: bool,
    pub reconcile: bool,
    pub delete_data: bool,
    /// Whether data stays elsewhere that the Secrets of this run may open.
    pub keep_secrets: bool,
    pub validation: Validation,
    pub ignored: Vec<IgnoredField>,
    pub readiness: Readiness,
}

/// What to do with the files in a chart's `crds/` folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrdPolicy {
    /// Create those that are missing, as Helm does.
    Create,
    /// Create or update them.
    #[default]
    Upgrade,
    /// Leave them all alone.
    Skip,
}

#[derive(Clone, Debug)]
pub(crate) struct ReleaseOptions {
    pub create_namespace: bool,
    pub hooks: bool,
    pub crds: CrdPolicy,
    /// Zero keeps every revision.
    pub history_max: usize,
    pub adopt: bool,
    pub recover: bool,
    pub rollback_on_failure: bool,
    pub mode: Mode,
    /// The stack that this run is a step of.
    pub stack: Option<OwningStack>,
}

/// What to do about a release that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    UpgradeIfChanged,
    NewRevision,
    InstallOnly,
    Reinstall,
}

impl Default for ReleaseOptions {
    fn default() -> Self {
        Self {
            create_namespace: false,
            hooks: true,
            crds: CrdPolicy::default(),
            history_max: 10,
            adopt: false,
            recover: false,
            rollback_on_failure: false,
            mode: Mode::UpgradeIfChanged,
            stack: None,
        }
    }
}
