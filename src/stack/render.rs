//! A stack's objects and images, with no cluster.

use std::collections::BTreeSet;

use super::loaded::{LoadedStack, Role};
use super::work::Work;
use super::{RenderedStep, Stack, Step, StepKind};
use crate::deployer::images_in;
use crate::error::Result;
use crate::event::{Observer, StepState};
use crate::manifest::{self, Object};

pub(super) const DISABLED: &str = "its `when` is false";
pub(super) const NOT_RUN: &str = "a preview runs no commands";

/// What a step comes to before anything has run.
enum Rendering {
    Objects(Vec<Object>),
    Disabled,
    /// It reads the outputs of these steps.
    Deferred(Vec<String>),
    Command,
}

impl Stack {
    /// The final YAML of each step, in an order to apply it in. It needs no cluster and runs no command, so a step
    /// that uses outputs is deferred.
    pub async fn render(self) -> Result<Vec<RenderedStep>> {
        let observer = self.observer.clone();
        let loaded = LoadedStack::of(self.dry_run(), &observer).await?;
        let mut rendered = Vec::new();
        for step in loaded.selected() {
            let (state, message, yaml) = match loaded.render(step, &observer).await? {
                Rendering::Objects(objects) => (StepState::Succeeded, String::new(), manifest::to_yaml(&objects)),
                Rendering::Disabled => (StepState::Disabled, DISABLED.into(), String::new()),
                Rendering::Deferred(steps) => (StepState::Deferred, awaiting_outputs(&steps), String::new()),
                Rendering::Command => (StepState::Deferred, NOT_RUN.into(), String::new()),
            };
            rendered.push(RenderedStep { name: step.name.clone(), state, message, yaml });
        }
        Ok(rendered)
    }

    /// The container images that the steps run after patches, and those that the file lists, sorted and in full.
    ///
    /// It needs no cluster. A step that uses outputs cannot be rendered ahead: it has to list its images, or is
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
        for step in self.selected() {
            match self.render(step, observer).await? {
                Rendering::Objects(objects) => images.extend(images_in(&objects).map_err(|error| step.blame(error))?),
                Rendering::Deferred(steps) if step.kind != StepKind::Run && !lists_images(step) => {
                    let (name, why) = (&step.name, awaiting_outputs(&steps));
                    observer.warn(format!("the images of `{name}` are left out, as {why}; list them in its `images`"));
                }
                _ => {}
            }
        }
        Ok(Vec::from_iter(images))
    }

    async fn render(&self, step: &Step, observer: &Observer) -> Result<Rendering> {
        let rendering = async {
            if self.is_enabled(step, &self.scope)? == Some(false) {
                return Ok(Rendering::Disabled);
            }
            let unknown = step.unknown_inputs(&self.scope);
            if !unknown.is_empty() {
                return Ok(Rendering::Deferred(unknown));
            }
            let Work::Install(install) = self.work(step, &self.scope)?.0 else { return Ok(Rendering::Command) };
            install.render(self.stack.options.kube_version.as_deref(), observer).await.map(Rendering::Objects)
        };
        rendering.await.map_err(|error| step.blame(error))
    }
}

pub(super) fn awaiting_outputs(steps: &[String]) -> String {
    format!("the outputs of {} are not known yet", steps.join(" and "))
}
