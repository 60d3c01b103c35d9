//! Turns a release's inputs into a draft, or finds that the recorded revision is still what they give.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::answers::LiveClusterView;
use super::chart_crds::ChartCrds;
use super::content::Draft;
use super::crds::CrdPolicy;
use super::history::History;
use super::record::{Provenance, Record, ReleaseState};
use super::{Release, digest};
use crate::chart::{Chart, UserValues, Values};
use crate::component::{Component, ConfiguredComponent, Settings};
use crate::error::{Error, Result};
use crate::fetch::blocking;
use crate::generated::Regenerate;
use crate::manifest::{Object, Rendered};
use crate::patch::Patch;
use crate::render;
use crate::sops::Decryptor;
use crate::source::ChartSource;

pub(crate) enum Source {
    Chart(Box<ChartInputs>, Vec<Patch>),
    Component(Box<ComponentInputs>, Vec<Patch>),
    /// Plain YAML, which needs no cluster to be rendered.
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

pub(crate) struct ComponentInputs {
    pub component: Component,
    pub settings: Settings,
    pub regenerate: Regenerate,
}

/// A source whose files have been read.
#[derive(Clone)]
pub(super) enum Loaded {
    Templates(Arc<LoadedTemplates>),
    Content(Arc<Rendered>),
}

/// A chart or a component. Both may ask the cluster and generate values.
pub(super) struct LoadedTemplates {
    pub templates: Templates,
    pub patches: Vec<Patch>,
    pub regenerate: Regenerate,
    /// Worked out while the history is being read, unless the values start from those on record.
    resolved: Option<Arc<Resolved>>,
    /// The revisions that the last pass found. A reinstall deletes them, and its next pass needs their generated
    /// values.
    last_seen: Mutex<Vec<Record>>,
}

pub(super) enum Templates {
    Chart(Box<Chart>, Box<ChartInputs>),
    Component(ConfiguredComponent),
}

/// The inputs of one pass.
pub(super) enum Inputs {
    Templates(Arc<TemplateRun>),
    Content(Box<Draft>),
}

pub(super) struct TemplateRun {
    pub loaded: Arc<LoadedTemplates>,
    pub resolved: Arc<Resolved>,
    /// The revisions whose generated values are to be kept, the newest first.
    pub earlier: Vec<Record>,
}

/// What follows from the templates and the values without a render.
pub(super) struct Resolved {
    /// A chart's. A component has its settings with it.
    pub values: UserValues,
    pub provenance: Provenance,
    /// Patched, as far as the layers reach them.
    pub crds: ChartCrds,
}

impl Release {
    pub(super) async fn load(&self, source: Source) -> Result<Loaded> {
        let masker = &self.run.journal.masker;
        let decryptor = Decryptor::new(&self.options.keys, masker);
        let (regenerate, templates, patches) = match source {
            Source::Content(content) => return Ok(Loaded::Content(content.into())),
            Source::Chart(mut inputs, patches) => {
                inputs.values = inputs.values.decrypting_with(&decryptor);
                let chart = inputs.source.load(self.run.cluster.observer()).await?;
                (inputs.regenerate.clone(), Templates::Chart(Box::new(chart), inputs), patches)
            }
            Source::Component(inputs, patches) => {
                let ComponentInputs { component, settings, regenerate } = *inputs;
                let component = blocking(move || component.configure(&settings.decrypting_with(&decryptor))).await?;
                component.tell_secrets(masker);
                (regenerate, Templates::Component(component), patches)
            }
        };
        patches.iter().for_each(|layer| layer.tell_secrets(masker));
        let mut loaded =
            LoadedTemplates { templates, patches, regenerate, resolved: None, last_seen: Mutex::default() };
        let release = self.clone();
        blocking(move || {
            if !loaded.chart_inputs().is_some_and(|inputs| inputs.reuse_values) {
                loaded.resolved = Some(loaded.resolve(None, &release)?);
            }
            Ok(Loaded::Templates(Arc::new(loaded)))
        })
        .await
    }

    pub(super) async fn inputs(&self, loaded: &Loaded, history: &History) -> Result<Inputs> {
        let release = self.clone();
        match loaded.clone() {
            Loaded::Content(content) => {
                let earlier = history.recent.clone();
                let draft = blocking(move || Draft::of_content((*content).clone(), &release, &earlier)).await?;
                Ok(Inputs::Content(Box::new(draft)))
            }
            Loaded::Templates(loaded) => {
                let base = loaded.chart_inputs().map(|inputs| carried_values(inputs, history)).transpose()?.flatten();
                let earlier = loaded.earlier_revisions(history);
                let resolved = match (loaded.resolved.clone(), loaded.clone()) {
                    (Some(resolved), _) => resolved,
                    (None, loaded) => blocking(move || loaded.resolve(base, &release)).await?,
                };
                if let Templates::Chart(chart, _) = &loaded.templates {
                    chart.tell_plain_input(&self.run.journal.masker)?;
                }
                Ok(Inputs::Templates(Arc::new(TemplateRun { loaded, resolved, earlier })))
            }
        }
    }

    /// A view of the cluster that serves the chart's CRDs already, as it does under Helm.
    pub(super) async fn cluster_view(&self, run: &TemplateRun) -> Result<Arc<LiveClusterView>> {
        let kinds = self.run.kinds_for(&Vec::from_iter(&run.resolved.crds.without_schemas)).await?;
        Ok(Arc::new(LiveClusterView::new(self, kinds)))
    }
}

impl Loaded {
    pub fn is_chart(&self) -> bool {
        matches!(self, Self::Templates(loaded) if loaded.chart_inputs().is_some())
    }
}

impl LoadedTemplates {
    pub fn chart_inputs(&self) -> Option<&ChartInputs> {
        match &self.templates {
            Templates::Chart(_, inputs) => Some(inputs),
            Templates::Component(_) => None,
        }
    }

    fn earlier_revisions(&self, history: &History) -> Vec<Record> {
        let mut last_seen = self.last_seen.lock().unwrap_or_else(PoisonError::into_inner);
        if !history.recent.is_empty() {
            last_seen.clone_from(&history.recent);
        }
        last_seen.clone()
    }

    /// `base` holds the values that the user's are laid over.
    fn resolve(&self, base: Option<Value>, release: &Release) -> Result<Arc<Resolved>> {
        let layers = &self.patches;
        let patches = serde_json::to_vec(layers).map_err(|cause| Error::input(format!("bad patch: {cause}")))?;
        let mut values = UserValues::default();
        let (inputs, typed_values) = match &self.templates {
            Templates::Chart(chart, inputs) => {
                values = inputs.values.resolve_with(base, &chart.downloader)?;
                (digest(&[&chart.digest()?, &patches]), values.to_typed_json().to_string())
            }
            Templates::Component(component) => {
                (digest(&[digest(&component.contents()).as_bytes(), &patches]), component.given.to_string())
            }
        };
        let provenance = Provenance { inputs, values: digest(&[typed_values.as_bytes()]), ..Provenance::default() };
        let crds = ChartCrds::new(self.parse_crds(&values, release)?);
        Ok(Arc::new(Resolved { values, provenance, crds }))
    }

    fn parse_crds(&self, values: &UserValues, release: &Release) -> Result<Vec<Object>> {
        match &self.templates {
            Templates::Chart(chart, _) if release.options.crds != CrdPolicy::Skip => {
                render::crds(chart, values, &self.patches, &release.namespace)
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl TemplateRun {
    /// The objects of the chart's `crds/`. Nearly every run needs them once, so a second call parses them again.
    pub fn crds(&self, release: &Release) -> Result<Vec<Object>> {
        self.resolved.crds.take().map_or_else(|| self.loaded.parse_crds(&self.resolved.values, release), Ok)
    }

    /// The values or settings that the user gave.
    pub fn config(&self) -> Value {
        match &self.loaded.templates {
            Templates::Chart(..) => self.resolved.values.to_json(),
            Templates::Component(component) => component.given.clone(),
        }
    }
}

impl Inputs {
    /// Whether `record` was made from the same templates, values and patches.
    pub fn made(&self, record: &Record) -> bool {
        let Some(recorded) = &record.provenance else { return false };
        let (ours, same_config) = match self {
            Self::Content(draft) => (&draft.provenance, false),
            Self::Templates(run) if run.loaded.regenerate.is_asked() => return false,
            // Values that went through a record have lost the difference between `1` and `1.0`.
            Self::Templates(run) => {
                let reuses_values = run.loaded.chart_inputs().is_some_and(|inputs| inputs.reuse_values);
                (&run.resolved.provenance, reuses_values && run.config() == record.config())
            }
        };
        ours.inputs == recorded.inputs && (ours.values == recorded.values || same_config)
    }
}

/// The values to start from. Helm keeps the old values when it is given none, so deployer must not drop them without
/// being asked.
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
        return Err(Error::input(format!("Helm installed {} with values, and this run has none", newest.title()))
            .with_hint("give the values, or use `reuse_values` to keep them or `reset_values` to drop them")
            .naming(&["reuse_values", "reset_values"]));
    }
    Ok(None)
}
