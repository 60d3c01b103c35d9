//! Moves objects between the releases of a stack. Each release can see what the other steps want, and deferred
//! deletions are made at the end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::StepReport;
use super::ensure::{StackRun, lock};
use super::loaded::Role;
use super::lookahead::Lookahead;
use super::report::Details;
use super::status::{StepRelease, StepStatus};
use crate::error::Result;
use crate::event::{Event, Observer, StepState};
use crate::release::{Forecast, OtherSteps, StepForecast};
use crate::report::{Action, Change};
use crate::spec::Options;

#[derive(Debug)]
pub(super) struct Moves {
    pub lookahead: Lookahead,
    /// The status, as it was when the run began.
    recorded: Vec<StepStatus>,
    /// The releases that have deferred deletions, by the places of their steps.
    deferrals: Mutex<BTreeMap<usize, (StepRelease, Options)>>,
}

/// The other steps, as one release sees them.
#[derive(Debug)]
struct View {
    moves: Arc<Moves>,
    /// The place of the release's step. An orphan has none.
    place: Option<usize>,
    release: StepRelease,
    options: Options,
}

impl Moves {
    pub fn new(lookahead: Lookahead, recorded: Vec<StepStatus>) -> Arc<Self> {
        Arc::new(Self { lookahead, recorded, deferrals: Mutex::default() })
    }

    /// Lets the run of `release` that has `options` see the steps other than `step`.
    pub fn attach(self: &Arc<Self>, options: &mut Options, step: Option<&str>, release: &StepRelease) {
        let place = self.lookahead.loaded.stack.steps.iter().position(|it| Some(it.name.as_str()) == step);
        let view = View { moves: self.clone(), place, release: release.clone(), options: options.clone() };
        options.other_steps = Some(Arc::new(view));
    }
}

fn qualified_name(release: &StepRelease) -> String {
    format!("{}/{}", release.namespace, release.name)
}

impl OtherSteps for View {
    fn forecasts(&self) -> BoxFuture<'_, Vec<StepForecast>> {
        let (lookahead, loaded) = (&self.moves.lookahead, &self.moves.lookahead.loaded);
        let is_in_same_cluster =
            |place: usize| loaded.context(&loaded.stack.steps[place]).is_ok_and(|it| it == self.release.context);
        let places = (0..loaded.stack.steps.len()).filter(|&it| Some(it) != self.place && is_in_same_cluster(it));
        let places = places.collect();
        Box::pin(async move {
            let mut forecasts = Vec::new();
            for (place, (release, forecast)) in lookahead.forecasts_of(places).await {
                let (step, release) = (loaded.stack.steps[place].name.clone(), release.as_ref().map(qualified_name));
                forecasts.push(StepForecast { step, release, forecast });
            }
            forecasts
        })
    }

    fn step_of(&self, release: &str) -> Option<(String, Option<u32>)> {
        let is_it = |it: &&StepRelease| it.context == self.release.context && qualified_name(it) == release;
        let mut steps = self.moves.recorded.iter();
        steps.find_map(|step| Some((step.name.clone(), step.release.as_ref().filter(is_it)?.revision)))
    }

    fn announce(&self, objects: Forecast) {
        if let Some(place) = self.place {
            self.moves.lookahead.announce(place, self.release.clone(), objects);
        }
    }

    fn note_deferral(&self) {
        let deferral = self.place.map(|place| (place, (self.release.clone(), self.options.clone())));
        lock(&self.moves.deferrals).extend(deferral);
    }
}

impl StackRun {
    /// Deletes what steps have dropped and no other has taken, and brings their reports up to date.
    pub async fn prune_deferred(&self, reports: &mut [StepReport]) {
        let deferrals = std::mem::take(&mut *lock(&self.moves.deferrals));
        for (place, (release, options)) in deferrals {
            let name = &self.loaded.stack.steps[place].name;
            let is_due = self.loaded.roles[place] == Role::Selected;
            let found = reports.iter_mut().find(|it| is_due && it.name == *name && it.state == StepState::Succeeded);
            let Some(step) = found else { continue };
            match self.prune_deferred_of(name, &release, options).boxed().await {
                Ok(changes) => self.amend(step, changes),
                Err(error) => {
                    *step = StepReport { changed: step.changed, ..StepReport::failed(name, step.kind, error) };
                    self.tell(name, step.state, &step.message);
                }
            }
            self.record(step).await;
        }
    }

    async fn prune_deferred_of(&self, step: &str, release: &StepRelease, mut options: Options) -> Result<Vec<Change>> {
        self.moves.attach(&mut options, Some(step), release);
        let deployer = self.clusters.get(release.context.as_deref())?.with_observer(Observer::default());
        let release = deployer.open(&release.name, &options)?;
        Ok(release.finish(release.prune_deferred().boxed().await).await?.objects)
    }

    /// Puts those of `changes` that are news into the step's report.
    fn amend(&self, step: &mut StepReport, changes: Vec<Change>) {
        let Some(mut report) = step.details.report.clone() else { return };
        for change in changes {
            match report.objects.iter_mut().find(|earlier| earlier.object == change.object) {
                Some(earlier) if earlier.action == Action::Kept && *earlier != change => *earlier = change.clone(),
                None if change.action == Action::Deleted => report.objects.push(change.clone()),
                _ => continue,
            }
            self.observer.send(Event::Object(change).in_step(&step.name));
        }
        let details = Details { report: Some(report.clone()), ..step.details.clone() };
        *step = StepReport { details, ..StepReport::done(&step.name, step.kind, step.state, report) };
    }
}
