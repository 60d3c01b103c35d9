//! Works out what steps are going to install, before they run.
//!
//! This happens only on demand: at the run's first write, and when an object may be moving between steps. A run with
//! nothing to change does not pay for it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::ensure::lock;
use super::expression::Scope;
use super::loaded::{LoadedStack, Role};
use super::remove::Clusters;
use super::status::StepRelease;
use super::step::Body;
use super::work::{Install, Source, Work};
use super::{Step, StepKind};
use crate::deployer::Deployer;
use crate::error::Result;
use crate::event::{Observer, StepState};
use crate::fetch::blocking;
use crate::mask::Masker;
use crate::release::{self, Forecast};

const AT_ONCE: usize = 8;
/// Stands in for an output that is not known yet. It is a valid name, and also the base64 of some text.
const STAND_IN: &str = "c0dh";

/// A step's release, if that is known, and what it is going to have.
pub(super) type ReleaseForecast = (Option<StepRelease>, Arc<Forecast>);

pub(super) struct Lookahead {
    pub loaded: Arc<LoadedStack>,
    clusters: Clusters,
    masker: Masker,
    /// The stack with the steps that are not selected. `None` if those do not load.
    whole: OnceCell<Option<Arc<LoadedStack>>>,
    computed: Vec<OnceCell<ReleaseForecast>>,
    /// What steps have rendered at their turn, by their places.
    announced: Mutex<BTreeMap<usize, ReleaseForecast>>,
    /// The outputs of the steps that are done.
    outputs: Mutex<BTreeMap<String, BTreeMap<String, Value>>>,
}

impl Lookahead {
    pub fn new(loaded: Arc<LoadedStack>, clusters: Clusters, masker: Masker) -> Self {
        let computed = loaded.stack.steps.iter().map(|_| OnceCell::new()).collect();
        let (whole, announced, outputs) = Default::default();
        Self { loaded, clusters, masker, whole, computed, announced, outputs }
    }

    pub fn announce(&self, place: usize, release: StepRelease, forecast: Forecast) {
        lock(&self.announced).insert(place, (Some(release), Arc::new(forecast)));
    }

    pub fn note_end(&self, place: usize, state: StepState, outputs: Option<(String, BTreeMap<String, Value>)>) {
        lock(&self.outputs).extend(outputs);
        if state == StepState::Disabled {
            lock(&self.announced).insert(place, (None, Arc::new(Forecast::of([]))));
        }
    }

    /// Fails for the first chart or component that is sure not to render against its cluster.
    pub async fn check_charts(&self) -> Result<()> {
        let steps = &self.loaded.stack.steps;
        let mut places = self.loaded.graph.order();
        let has_templates = |place: usize| matches!(steps[place].kind, StepKind::Chart | StepKind::Component);
        places.retain(|&place| self.loaded.roles[place] == Role::Selected && has_templates(place));
        let is_waiting = |step: &Step| !step.unknown_inputs(&self.scope(step)).is_empty();
        let waiting: Vec<_> = places.extract_if(.., |place| is_waiting(&steps[*place])).collect();
        for place in waiting {
            self.check_syntax(&steps[place]).await.map_err(|error| steps[place].blame(error))?;
        }
        for (place, (_, forecast)) in self.forecasts_of(places).await {
            if let Some(error) = forecast.error.clone().filter(|_| !forecast.is_provisional) {
                return Err(self.masker.mask_error(steps[place].blame(error)));
            }
        }
        Ok(())
    }

    /// All that can be checked of a chart whose values are not known yet.
    async fn check_syntax(&self, step: &Step) -> Result<()> {
        let loaded = &self.loaded;
        if step.declaration().is_some()
            && loaded.is_enabled(step, &loaded.scope)? == Some(true)
            && let Work::Install(install) = loaded.work(step, &loaded.scope)?.0
            && let Source::Chart(source) = &install.source
            && !install.options.install_only
        {
            let chart = source.chart.load(&Observer::default()).await?;
            blocking(move || chart.check_syntax()).await?;
        }
        Ok(())
    }

    /// Each of `places` with the forecast of its step.
    pub async fn forecasts_of(&self, places: Vec<usize>) -> Vec<(usize, ReleaseForecast)> {
        let pending: Vec<_> = places.into_iter().map(|place| self.forecast_of(place)).collect();
        stream::iter(pending).buffered(AT_ONCE).collect().await
    }

    fn forecast_of(&self, place: usize) -> BoxFuture<'_, (usize, ReleaseForecast)> {
        Box::pin(async move {
            let announced = lock(&self.announced).get(&place).cloned();
            if let Some(announced) = announced {
                return (place, announced);
            }
            // Whatever is wrong here is reported at the step's turn.
            let compute = || self.compute(place).map(Result::unwrap_or_default).boxed();
            (place, self.computed[place].get_or_init(compute).await.clone())
        })
    }

    /// With the outputs of those steps that `step` needs and that are done.
    fn scope(&self, step: &Step) -> Scope {
        let done = lock(&self.outputs);
        let outputs = step.needs.iter().filter_map(|need| Some((need.step.clone(), done.get(&need.step)?.clone())));
        Scope { outputs: outputs.collect(), masker: self.masker.clone(), ..self.loaded.scope.clone() }
    }

    async fn compute(&self, place: usize) -> Result<ReleaseForecast> {
        let step = &self.loaded.stack.steps[place];
        let mut scope = self.scope(step);
        let nothing = || Ok((None, Arc::new(Forecast::of([]))));
        if step.kind == StepKind::Run || self.loaded.is_enabled(step, &scope)? == Some(false) {
            return nothing();
        }
        let has_unfinished_need = step.needs.iter().any(|need| !scope.outputs.contains_key(&need.step));
        let unknown = step.unknown_inputs(&scope);
        // A closure is never called with outputs that are made up.
        if !unknown.is_empty() && matches!(step.body, Body::FromOutputs(_)) {
            return Ok(ReleaseForecast::default());
        }
        for need in step.needs.iter().filter(|need| unknown.contains(&need.step)) {
            let stand_in = need.output.clone().map(|name| (name, STAND_IN.into()));
            scope.outputs.entry(need.step.clone()).or_default().extend(stand_in);
        }
        let Some(loaded) = self.loaded_with(place).await else { return Ok(ReleaseForecast::default()) };
        let context = loaded.context(step)?;
        let quiet = Observer::default().hiding(self.masker.clone());
        let deployer = self.clusters.get(context.as_deref())?.with_observer(quiet);
        let work = loaded.work_in_cluster(&loaded.stack.steps[place], &scope, &deployer).boxed().await?;
        let release = work.release(deployer.default_namespace(), context.as_deref());
        let (Work::Install(install), Some(release)) = (work, release) else { return nothing() };

        let mut forecast = forecast(install.namespace(&release.namespace).dry_run(), &deployer).boxed().await?;
        let reads_cluster = forecast.is_provisional || step.has_values_from();
        forecast.is_provisional = reads_cluster && has_unfinished_need || !unknown.is_empty();
        Ok((Some(release), Arc::new(forecast)))
    }

    /// A stack in which the files of the step at `place` are loaded.
    async fn loaded_with(&self, place: usize) -> Option<Arc<LoadedStack>> {
        if self.loaded.roles[place] != Role::Untouched {
            return Some(self.loaded.clone());
        }
        let load = || {
            let stack = self.loaded.stack.clone().with_every_step().dry_run();
            async move { LoadedStack::of(stack, &Observer::default()).await.ok() }.boxed()
        };
        self.whole.get_or_init(load).await.clone()
    }
}

async fn forecast(install: Install, deployer: &Deployer) -> Result<Forecast> {
    let release = deployer.open(install.release_name(), &install.options)?;
    if install.options.install_only
        && let Some(installed) = release.forecast_installed().await?
    {
        return Ok(installed);
    }
    match install.source.clone() {
        Source::Chart(chart) => {
            let app = install.map_source(|_| chart);
            release.forecast_templates(release::Source::Chart(Box::new(app.inputs()), app.patches)).boxed().await
        }
        Source::Component(component) => {
            release.forecast_templates(install.map_source(|_| component).into_source()).boxed().await
        }
        _ => release.forecast_objects(install.render(None, &Observer::default()).boxed().await?).await,
    }
}

impl fmt::Debug for Lookahead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lookahead").finish_non_exhaustive()
    }
}
