//! A stack's objects and images, with no cluster.

use std::collections::BTreeSet;

use super::assumptions::Assumptions;
use super::loaded::{LoadedStack, Role};
use super::work::Work;
use super::{RenderedStep, Stack, Step, StepKind};
use crate::deployer::images_in;
use crate::error::Result;
use crate::event::{Observer, StepState};
use crate::manifest::{self, Object};
use crate::saved_plan::UNKNOWN;

pub(super) const DISABLED: &str = "its `when` is false";
pub(super) const NOT_RUN: &str = "a preview runs no commands";
const NEEDS_CLUSTER: &str = "it does not render without the values of its `valuesFrom`";
const LACKS_KEY: &str = "there is no key for a file that it reads";

/// The result of rendering a step before any step has run.
enum Rendering {
    Objects(Vec<Object>),
    Disabled,
    /// Its objects with a placeholder for each output of these steps.
    Provisional(Vec<Object>, Vec<String>),
    /// It cannot do without the outputs of these steps.
    Deferred(Vec<String>),
    /// It does not render without the values that the cluster holds.
    NeedsCluster,
    /// Its objects with placeholders for what is encrypted, if it renders with those.
    LacksKey(Option<Vec<Object>>),
    Command,
}

impl Stack {
    /// Returns the final YAML of each step, in an order in which it can be applied. It uses no cluster and runs no
    /// command. A step that uses outputs is therefore deferred, and has `known-after-apply` in their place.
    pub async fn render(self) -> Result<Vec<RenderedStep>> {
        let observer = self.observer.clone();
        let loaded = LoadedStack::of(self.dry_run(), &observer).await?;
        let (observer, mut rendered) = (loaded.stack.masking(&observer), Vec::new());
        for step in loaded.selected() {
            let (state, message, yaml) = match loaded.render(step, &observer).await? {
                Rendering::Objects(objects) => (StepState::Succeeded, String::new(), manifest::to_yaml(&objects)),
                Rendering::Provisional(objects, steps) => {
                    (StepState::Deferred, awaiting_outputs(&steps), manifest::to_yaml(&objects))
                }
                Rendering::Disabled => (StepState::Disabled, loaded.stack.why_disabled(step).into(), String::new()),
                Rendering::Deferred(steps) => (StepState::Deferred, awaiting_outputs(&steps), String::new()),
                Rendering::NeedsCluster => (StepState::Deferred, NEEDS_CLUSTER.into(), String::new()),
                Rendering::LacksKey(_) => (StepState::Deferred, LACKS_KEY.into(), String::new()),
                Rendering::Command => (StepState::Deferred, NOT_RUN.into(), String::new()),
            };
            rendered.push(RenderedStep { name: step.name.clone(), state, message, yaml });
        }
        Ok(rendered)
    }

    /// Returns the full names of the images that the patched steps use and that the file lists, in sorted order.
    ///
    /// It needs no cluster. If the images of a step depend on outputs, the step has to list them. Otherwise they are
    /// left out with a warning.
    pub async fn images(self) -> Result<Vec<String>> {
        let observer = self.observer.clone();
        LoadedStack::of(self.before_variables_are_given(), &observer).await?.images(&observer).await
    }
}

impl LoadedStack {
    fn selected(&self) -> Vec<&Step> {
        let places = self.graph.order().into_iter().filter(|&place| self.roles[place] == Role::Selected);
        places.map(|place| &self.stack.steps[place]).collect()
    }

    /// The objects of all steps, unless some of them cannot be known ahead.
    pub(super) async fn all_objects(&self) -> Option<Vec<Object>> {
        let mut all = Vec::new();
        for (step, role) in self.stack.steps.iter().zip(&self.roles).filter(|(step, _)| step.kind != StepKind::Run) {
            if *role != Role::Selected {
                return None;
            }
            let Ok(Rendering::Objects(objects)) = self.render(step, &Observer::default()).await else { return None };
            all.extend(objects);
        }
        Some(all)
    }

    pub(super) async fn images(&self, observer: &Observer) -> Result<Vec<String>> {
        let lists_images = |step: &Step| step.declaration().is_some_and(|node| node.get("images").is_some());
        let mut images: BTreeSet<_> = self.listed_images.iter().map(ToString::to_string).collect();
        let observer = &self.stack.masking(observer);
        for step in self.selected() {
            let awaited = match self.render(step, observer).await? {
                Rendering::Objects(objects) => {
                    let blame = |error| self.stack.masker().mask_error(step.blame(error));
                    images.extend(images_in(&objects).map_err(blame)?);
                    None
                }
                Rendering::Provisional(objects, steps) => {
                    (!add_known_images(&objects, &mut images)).then(|| awaiting_outputs(&steps))
                }
                Rendering::LacksKey(objects) => {
                    let is_whole = objects.is_some_and(|objects| add_known_images(&objects, &mut images));
                    (!is_whole).then(|| LACKS_KEY.to_owned())
                }
                Rendering::Deferred(steps) => Some(awaiting_outputs(&steps)),
                Rendering::NeedsCluster => Some(NEEDS_CLUSTER.to_owned()),
                Rendering::Disabled | Rendering::Command => None,
            };
            if let Some(why) = awaited.filter(|_| step.kind != StepKind::Run && !lists_images(step)) {
                let name = &step.name;
                observer.warn(format!(
                    "the images of `{name}` are left out, because {why}; list them in the step's `images`"
                ));
            }
        }
        Ok(Vec::from_iter(images))
    }

    /// An error may be the placeholder's doing, so it is left for the run to find.
    async fn render_without_outputs(&self, step: &Step, observer: &Observer) -> Option<Vec<Object>> {
        let mut scope = self.scope.clone();
        Assumptions::default().assume(step, &mut scope);
        if !step.unknown_inputs(&scope).is_empty() || !self.is_enabled(step, &scope).ok()?? {
            return None;
        }
        let Work::Install(install) = self.work(step, &scope).ok()?.0 else { return None };
        install.render(self.stack.options.kube_version.as_deref(), observer).await.ok()
    }

    async fn render(&self, step: &Step, observer: &Observer) -> Result<Rendering> {
        let rendering = async {
            if self.is_enabled(step, &self.scope)? == Some(false) {
                return Ok(Rendering::Disabled);
            }
            if self.lacks_key_for(step) {
                return Ok(Rendering::LacksKey(Box::pin(self.render_without_outputs(step, observer)).await));
            }
            let unknown = step.unknown_inputs(&self.scope);
            if !unknown.is_empty() {
                return Ok(match Box::pin(self.render_without_outputs(step, observer)).await {
                    Some(objects) => Rendering::Provisional(objects, unknown),
                    None => Rendering::Deferred(unknown),
                });
            }
            let Work::Install(install) = self.work(step, &self.scope)?.0 else { return Ok(Rendering::Command) };
            match install.render(self.stack.options.kube_version.as_deref(), observer).await {
                Err(_) if step.has_values_from() => Ok(Rendering::NeedsCluster),
                Ok(objects) if step.has_values_from() => {
                    observer.warn(format!("`{}` is rendered without the values of its `valuesFrom`", step.name));
                    Ok(Rendering::Objects(objects))
                }
                objects => objects.map(Rendering::Objects),
            }
        };
        rendering.await.map_err(|error| self.stack.masker().mask_error(step.blame(error)))
    }
}

/// Adds the images that hold no placeholder, and returns whether those are all.
fn add_known_images(objects: &[Object], images: &mut BTreeSet<String>) -> bool {
    let Ok(found) = images_in(objects) else { return false };
    let (unknown, known): (Vec<_>, Vec<_>) = found.into_iter().partition(|image| image.contains(UNKNOWN));
    images.extend(known);
    unknown.is_empty()
}

pub(super) fn awaiting_outputs(steps: &[String]) -> String {
    format!("the outputs of {} are not known yet", steps.join(" and "))
}
