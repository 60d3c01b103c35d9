//! Turns a release's inputs into a draft, or finds that the recorded revision is still what they give.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::answers::LiveClusterView;
use super::content::Draft;
use super::crds::CrdPolicy;
use super::history::History;
use super::record::{Provenance, Record, ReleaseState};
use super::{Release, digest};
use crate::chart::{Chart, UserValues, Values};
use crate::error::{Error, Result};
use crate::fetch::blocking;
use crate::generated::Regenerate;
use crate::manifest::{Object, Rendered};
use crate::patch::Patch;
use crate::render;
use crate::source::ChartSource;

pub(crate) enum Source {
    Chart(Box<ChartInputs>, Vec<Patch>),
    /// Plain YAML or a component, which need no cluster to be rendered.
    Content(Box<Rendered>),
}

#[derive(Clone)]
pub(crate) struct ChartInputs {
    pub source: ChartSource,
    pub values: Values,
    pub reuse_values: bool,
    pub reset_values: bool,
    pub skip_schema_validation: bool,
    pub regenerate: Regenerate,
}

/// A source whose files have been read.
#[derive(Clone)]
pub(super) enum Loaded {
    Chart(Arc<LoadedChart>),
    Content(Arc<Rendered>),
}

pub(super) struct LoadedChart {
    pub chart: Chart,
    pub inputs: ChartInputs,
    pub patches: Vec<Patch>,
    /// The revisions that the last pass found. A reinstall deletes them, and its next pass needs their draws.
    last_seen: Mutex<Vec<Record>>,
}

/// The inputs of one pass.
pub(super) enum Inputs {
    Chart(Arc<ChartRun>),
    Content(Box<Draft>),
}

pub(super) struct ChartRun {
    pub loaded: Arc<LoadedChart>,
    pub values: UserValues,
    pub provenance: Provenance,
    /// The revisions whose generated values are to be kept, the newest first.
    pub earlier: Vec<Record>,
    /// Patched, as far as the layers reach them.
    pub crds: Vec<Object>,
}

impl Release {
    pub(super) async fn load(&self, source: Source) -> Result<Loaded> {
        Ok(match source {
            Source::Content(content) => Loaded::Content(content.into()),
            Source::Chart(inputs, patches) => {
                let chart = inputs.source.load(self.run.cluster.observer()).await?;
                Loaded::Chart(Arc::new(LoadedChart { chart, inputs: *inputs, patches, last_seen: Mutex::default() }))
            }
        })
    }

    pub(super) async fn inputs(&self, loaded: &Loaded, history: &History) -> Result<Inputs> {
        let release = self.clone();
        match loaded.clone() {
            Loaded::Content(content) => {
                blocking(move || Ok(Inputs::Content(Box::new(Draft::of_content((*content).clone(), &release)?)))).await
            }
            Loaded::Chart(loaded) => {
                let base = carried_values(&loaded.inputs, history)?;
                let earlier = loaded.earlier_revisions(history);
                blocking(move || ChartRun::new(loaded, base, earlier, &release).map(Arc::new).map(Inputs::Chart)).await
            }
        }
    }

    /// A view of the cluster that has `crds` served already, as it does for a chart under Helm.
    pub(super) async fn cluster_view(&self, crds: &[Object]) -> Result<Arc<LiveClusterView>> {
        let kinds = self.run.kinds_for(&crds.iter().collect::<Vec<_>>()).await?;
        Ok(Arc::new(LiveClusterView::new(self, kinds)))
    }
}

impl LoadedChart {
    fn earlier_revisions(&self, history: &History) -> Vec<Record> {
        let mut last_seen = self.last_seen.lock().unwrap_or_else(PoisonError::into_inner);
        if !history.recent.is_empty() {
            last_seen.clone_from(&history.recent);
        }
        last_seen.clone()
    }
}

impl ChartRun {
    fn new(loaded: Arc<LoadedChart>, base: Option<Value>, earlier: Vec<Record>, release: &Release) -> Result<Self> {
        let LoadedChart { chart, inputs, patches: layers, .. } = &*loaded;
        let values = inputs.values.resolve_with(base, &chart.downloader)?;
        let patches = serde_json::to_vec(layers).map_err(|cause| Error::input(format!("bad patch: {cause}")))?;
        let provenance = Provenance {
            inputs: digest(&[&chart.digest()?, &patches]),
            values: digest(&[values.to_typed_json().to_string().as_bytes()]),
            ..Provenance::default()
        };
        let skips_crds = release.options.crds == CrdPolicy::Skip;
        let crds = if skips_crds { Vec::new() } else { render::crds(chart, &values, layers, &release.namespace)? };
        Ok(Self { loaded, values, provenance, earlier, crds })
    }
}

impl Inputs {
    /// Whether `record` was made from the same chart, values and patches.
    pub fn made(&self, record: &Record) -> bool {
        let Some(recorded) = &record.provenance else { return false };
        let (ours, same_config) = match self {
            Self::Content(draft) => (&draft.provenance, false),
            Self::Chart(run) if run.loaded.inputs.regenerate.is_asked() => return false,
            // Values that went through a record have lost the difference between `1` and `1.0`.
            Self::Chart(run) => {
                (&run.provenance, run.loaded.inputs.reuse_values && run.values.to_json() == record.config())
            }
        };
        ours.inputs == recorded.inputs && (ours.values == recorded.values || same_config)
    }
}

/// The values to start from. Helm keeps the old values when it is given none; we must not drop them unasked.
fn carried_values(inputs: &ChartInputs, history: &History) -> Result<Option<Value>> {
    let Some(newest) = history.newest().filter(|record| record.state() != ReleaseState::Uninstalled) else {
        return Ok(None);
    };
    if inputs.reset_values {
        return Ok(None);
    }
    if inputs.reuse_values {
        return Ok(Some(history.baseline().unwrap_or(newest).config()));
    }
    let has_values = || newest.config().as_object().is_some_and(|values| !values.is_empty());
    // Our rollback to a revision of Helm's has a provenance, but no inputs.
    let is_helms = newest.provenance.as_ref().is_none_or(|provenance| provenance.inputs.is_empty());
    if is_helms && inputs.values.is_empty() && has_values() {
        return Err(Error::input(format!(
            "{} has values that were given to Helm, and none are given now",
            newest.title()
        ))
        .with_hint("give the values, or use `reuse_values` to keep them or `reset_values` to drop them")
        .naming(&["reuse_values", "reset_values"]));
    }
    Ok(None)
}
