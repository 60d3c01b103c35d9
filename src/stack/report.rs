//! What a run of a stack did.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use super::StepKind;
use super::work::Origin;
use crate::error::Error;
use crate::event::StepState;
use crate::mask::{MASK, Masker};
use crate::report::Report;
use crate::saved_plan::SavedPlan;

/// The outcome of ensuring, rolling back or removing a stack.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StackReport {
    /// The stack's name.
    pub name: String,
    /// Whether this was a dry run. If so, nothing was written, and the report says what would have happened.
    pub dry_run: bool,
    /// The steps, each after those that it had to wait for.
    pub steps: Vec<StepReport>,
    /// For a rollback, the number of the run that it went back to. The number 0 means that it undid the stack's first
    /// install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u32>,
    /// For an atomic run that failed, the report of its rollback. It is `None` if the rollback was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Box<StackReport>>,
    /// The plan, if you asked for a plan or a diff. It is not serialized with the report, so save it separately.
    #[serde(skip)]
    pub plan: Option<SavedPlan>,
    /// The images of the stack's bundle, if they went to a registry.
    #[cfg(feature = "bundle")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<crate::bundle::PushedImage>,
}

impl StackReport {
    pub(super) fn new(name: &str, dry_run: bool) -> Self {
        Self { name: name.to_owned(), dry_run, ..Self::default() }
    }

    /// Whether the run changed anything, or in a dry run would.
    pub fn changed(&self) -> bool {
        #[cfg(feature = "bundle")]
        if self.images.iter().any(|image| image.missing) {
            return true;
        }
        self.steps.iter().any(|step| step.changed)
    }

    /// The step of that name.
    pub fn step(&self, name: &str) -> Option<&StepReport> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// The report itself if no step failed, and otherwise an error that tells of every failure.
    pub(super) fn into_result(self, other_failure: Option<Error>) -> Result<Self, StackError> {
        let mut failures = self.steps.iter().filter_map(|step| step.error.clone()).chain(other_failure);
        let Some(first) = failures.next() else { return Ok(self) };
        let others = failures.collect();
        Err(StackError(Box::new(Failure { first, others, report: self })))
    }
}

/// One step's part of a [`StackReport`].
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepReport {
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: StepKind,
    /// How the step ended.
    pub state: StepState,
    /// What the step did, or why it did not succeed.
    pub message: String,
    /// Whether it changed anything, or in a dry run would.
    pub changed: bool,
    /// The last 20 lines that its command printed, with secret values masked. After a failure, the error has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Its objects and outputs, as far as it got.
    #[serde(flatten)]
    pub(super) details: Details,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Clone, Default)]
pub(super) struct Details {
    pub report: Option<Report>,
    pub secret_outputs: BTreeSet<String>,
    pub origin: Option<Origin>,
    /// A required output that is not set on its object yet. This can happen only in a run that does not wait.
    pub awaited_output: Option<String>,
    #[cfg_attr(not(feature = "controller"), expect(dead_code))]
    pub is_install_only: bool,
}

impl Details {
    fn masked(&self) -> Option<Report> {
        let mut report = self.report.clone()?;
        report.outputs = report.masked_outputs.clone();
        let secret = report.outputs.iter_mut().filter(|(name, _)| self.secret_outputs.contains(*name));
        secret.for_each(|(_, value)| *value = MASK.into());
        Some(report)
    }
}

impl Serialize for Details {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.masked().map(|report| ("report", report)))
    }
}

impl StepReport {
    pub(super) fn new(name: &str, kind: StepKind, state: StepState, message: impl Into<String>) -> Self {
        let (name, message) = (name.to_owned(), message.into());
        Self { name, kind, state, message, changed: false, output: None, details: Details::default(), error: None }
    }

    pub(super) fn done(name: &str, kind: StepKind, state: StepState, report: Report) -> Self {
        let mut step = Self::new(name, kind, state, summary(&report));
        step.changed = report.changed();
        step.details.report = Some(report);
        step
    }

    pub(super) fn failed(name: &str, kind: StepKind, error: Error) -> Self {
        let object = error.object().map(|object| format!("{object}: ")).unwrap_or_default();
        let message = format!("{object}{}", error.message().lines().next().unwrap_or_default());
        let mut step = Self::new(name, kind, StepState::Failed, message);
        step.details.report = error.report().cloned();
        step.changed = error.report().is_some_and(Report::changed);
        step.error = Some(error.context(format_args!("step `{name}`")));
        step
    }

    /// The report of an install is masked already. The error of a command or an expression is not.
    pub(super) fn mask(&mut self, masker: &Masker) {
        self.message = masker.mask_message(&self.message);
        self.error = self.error.take().map(|error| masker.mask_error(error));
    }

    /// The objects, hooks and outputs of the step, as far as it got. Outputs that were read from a Secret are not
    /// masked here, but they are when the step is serialized or printed with `Debug`.
    pub fn report(&self) -> Option<&Report> {
        self.details.report.as_ref()
    }
}

impl fmt::Debug for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StepReport({} {:?}: {})", self.name, self.state, self.message)
    }
}

fn summary(report: &Report) -> String {
    let actions: BTreeSet<_> = report.objects.iter().map(|change| change.action).collect();
    let counts: Vec<_> = actions.into_iter().map(|action| format!("{} {action}", report.count(action))).collect();
    if counts.is_empty() { "no objects".to_owned() } else { counts.join(", ") }
}

/// The error for a stack that was refused, or in which steps failed. It converts into its first [`Error`].
#[derive(Clone)]
pub struct StackError(Box<Failure>);

#[derive(Clone)]
struct Failure {
    first: Error,
    others: Vec<Error>,
    report: StackReport,
}

impl StackError {
    /// The first failure, in the order of the steps.
    pub fn error(&self) -> &Error {
        &self.0.first
    }

    /// Every failure, in the order of the steps.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        std::iter::once(&self.0.first).chain(&self.0.others)
    }

    /// What each step did. It has no steps if the stack was refused before any began.
    pub fn report(&self) -> &StackReport {
        &self.0.report
    }
}

impl From<Error> for StackError {
    fn from(first: Error) -> Self {
        Self(Box::new(Failure { first, others: Vec::new(), report: StackReport::default() }))
    }
}

impl From<StackError> for Error {
    fn from(error: StackError) -> Self {
        error.0.first
    }
}

impl fmt::Display for StackError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.first)?;
        self.0.others.iter().try_for_each(|error| write!(f, "\nalso: {error}"))
    }
}

impl fmt::Debug for StackError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for StackError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.first.source()
    }
}

/// One step as [`Stack::render`](super::Stack::render) gives it.
#[derive(Clone)]
#[non_exhaustive]
pub struct RenderedStep {
    /// The step's name.
    pub name: String,
    /// `Succeeded`, `Deferred` or `Disabled`.
    pub state: StepState,
    /// Why it was not rendered, or has placeholders for outputs.
    pub message: String,
    /// Its objects, Secrets included.
    pub yaml: String,
}
