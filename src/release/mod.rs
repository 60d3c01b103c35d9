//! Installs, upgrades and removes releases. deployer records each chart, component and named set of YAML as a Helm
//! release.

mod adopted;
mod answers;
mod awaited_kinds;
mod background;
mod changes;
mod chart_crds;
mod compression;
mod content;
mod crds;
mod deploy;
mod ensure;
mod forecast;
mod former;
mod give_up;
mod history;
mod hooks;
mod inspect;
mod kept;
mod lock;
mod moves;
mod not_found;
mod ownership;
mod owning_stack;
mod plan;
mod record;
mod remove;
mod render;
mod repeated;
mod restarts;
#[cfg(feature = "controller")]
mod restore;
mod retire;
mod rollback;
mod run_hooks;
mod secret_settings;
mod source;
mod status;
mod storage;
mod takeover;
mod unfinished;
mod unnamed;
mod way_back;

pub(crate) use changes::patch_digests;
pub use changes::{RevisionChanges, RevisionDiff};
pub use crds::CrdPolicy;
pub(crate) use forecast::Forecast;
pub use inspect::Revision;
pub(crate) use inspect::list;
pub(crate) use moves::{OtherSteps, StepForecast};
pub(crate) use owning_stack::OwningStack;
pub use record::ReleaseState;
#[cfg(feature = "controller")]
pub(crate) use restore::Restored;
pub(crate) use source::{ChartInputs, ComponentInputs, Source};
pub use status::{ReleaseDetails, RevisionDetails};
pub use storage::ReleaseStorage;
pub(crate) use unfinished::Unfinished;
pub(crate) use unnamed::{ensure_unnamed, remove_unnamed};
pub(crate) use way_back::{Goal, Position, WayBack};

use crate::error::{Error, Result};
use crate::plan::Run;
use crate::report::{ReleaseAction, ReleaseChange, Report};
pub(crate) use crate::spec::{Mode, ReleaseOptions};

/// Releases use Helm's field manager. With another name, fields that Helm set would never be removed, and Helm 4 would
/// see conflicts.
pub(crate) const FIELD_MANAGER: &str = "helm";
const LONGEST_NAME: usize = 53;

/// One run's handle on a release.
#[derive(Clone)]
pub(crate) struct Release {
    pub run: Run,
    pub name: String,
    pub namespace: String,
    pub options: ReleaseOptions,
    pub storage: ReleaseStorage,
    pub unfinished: Unfinished,
}

/// How one pass over a release ended.
enum Pass {
    Done,
    /// Another run has changed the release, so this pass has to start again.
    Overtaken,
}

impl Release {
    /// Ends the run. If a failure dropped a lock, it first waits until that lock is released.
    pub async fn finish(&self, outcome: Result<()>) -> Result<Report> {
        self.unfinished.finished().await;
        self.run.finish(outcome)
    }

    fn report(&self, revision: u32, action: ReleaseAction, notes: Option<&str>) {
        let mut change = ReleaseChange::new(&self.name, &self.namespace, revision, action);
        change.notes = notes.filter(|notes| !notes.trim().is_empty()).map(|notes| self.run.journal.masker.mask(notes));
        self.run.journal.update(|report| report.release = Some(change));
    }
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.len() <= LONGEST_NAME && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(Error::input(format!("{name:?} is not a valid release name")).with_hint(format!(
        "use up to {LONGEST_NAME} lowercase letters, digits, dashes and dots, with a letter or digit at each end"
    )))
}

pub(crate) fn check_namespace(namespace: &str) -> Result<()> {
    if namespace.len() <= 63 && is_label(namespace) {
        return Ok(());
    }
    Err(Error::input(format!("{namespace:?} is not a valid namespace"))
        .with_hint("use up to 63 lowercase letters, digits and dashes, with a letter or digit at each end"))
}

fn is_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// Frees a plan or a chart on another thread. With large CRDs or many objects, that would take a tenth of a run.
fn discard(large: impl Send + 'static) {
    tokio::task::spawn_blocking(move || drop(large));
}

fn digest(parts: &[&[u8]]) -> String {
    let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    hex::encode(context.finish())
}

fn now() -> String {
    jiff::Timestamp::now().to_string()
}
