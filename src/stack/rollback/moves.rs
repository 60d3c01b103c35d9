//! During a rollback, moves objects back to the step that had them, without recreating them.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::route::RouteStep;
use crate::release::{Forecast, OtherSteps, Position, StepForecast, WayBack};
use crate::spec::Options;
use crate::stack::status::StepRelease;

/// The releases that a rollback has a goal for.
#[derive(Debug, Default)]
pub(in crate::stack) struct Returns {
    parties: Vec<Party>,
    /// Whether a step has objects that another one gets back.
    pub(super) has_any: bool,
}

#[derive(Debug)]
struct Party {
    step: String,
    release: StepRelease,
    wanted: Wanted,
}

struct Wanted(Arc<Forecast>);

impl std::fmt::Debug for Wanted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Wanted").field(&self.0.objects).finish()
    }
}

/// The other steps, as one release sees them.
#[derive(Debug)]
struct View {
    returns: Arc<Returns>,
    release: StepRelease,
}

impl Returns {
    /// A step that has lost objects to another is applied again, even if it is at its revision.
    pub(super) fn among(steps: &[RouteStep], positions: &mut [Option<Position>]) -> Arc<Self> {
        let mut returns = Self::default();
        for (place, step) in steps.iter().enumerate() {
            let Some((release, position)) = step.entry.release.as_ref().zip(positions[place].as_ref()) else {
                continue;
            };
            let wanted = Forecast::of(position.wanted.iter().filter(|_| !step.entry.is_idle()).cloned());
            let is_nearby = |other: &RouteStep| {
                other.entry.release.as_ref().is_some_and(|it| it.context == release.context && !it.is_same_as(release))
            };
            let mut others = steps.iter().zip(&*positions).filter(|it| is_nearby(it.0)).flat_map(|it| it.1);
            if others.any(|other| other.held.difference(&other.wanted).any(|id| wanted.has(id))) {
                returns.has_any = true;
                if let Some(Position { way, .. }) = &mut positions[place]
                    && let WayBack::Stay(Some(revision)) = *way
                {
                    *way = WayBack::RollBack(revision);
                }
            }
            let (step, release) = (step.entry.name.clone(), release.clone());
            returns.parties.push(Party { step, release, wanted: Wanted(Arc::new(wanted)) });
        }
        Arc::new(returns)
    }

    /// Lets the run of `release` that has `options` see the other steps.
    pub fn attach(self: &Arc<Self>, options: &mut Options, release: &StepRelease) {
        options.other_steps = Some(Arc::new(View { returns: self.clone(), release: release.clone() }));
    }
}

impl View {
    fn others(&self) -> impl Iterator<Item = (&Party, String)> {
        let is_other =
            |it: &&Party| it.release.context == self.release.context && !it.release.is_same_as(&self.release);
        self.returns
            .parties
            .iter()
            .filter(is_other)
            .map(|it| (it, format!("{}/{}", it.release.namespace, it.release.name)))
    }
}

impl OtherSteps for View {
    fn forecasts(&self) -> BoxFuture<'_, Vec<StepForecast>> {
        let forecast = |(party, release): (&Party, String)| StepForecast {
            step: party.step.clone(),
            release: Some(release),
            forecast: party.wanted.0.clone(),
        };
        Box::pin(std::future::ready(self.others().map(forecast).collect()))
    }

    fn step_of(&self, release: &str) -> Option<(String, Option<u32>)> {
        self.others().find(|(_, name)| name == release).map(|(party, _)| (party.step.clone(), party.release.revision))
    }

    /// What each step wants is known from the start.
    fn announce(&self, _: Forecast) {}

    /// Only objects that another step takes are deferred, so nothing is left to delete.
    fn note_deferral(&self) {}
}
