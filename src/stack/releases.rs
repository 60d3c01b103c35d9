//! Which release each step has.

use super::Step;
use super::ensure::StackRun;
use super::file;
use super::loaded::{LoadedStack, Role};
use super::status::StepRelease;
use super::step::Body;
use super::work::Work;
use crate::error::{Error, Result};

impl LoadedStack {
    /// The name that the step gives its release, if it gives one.
    pub fn release_name(&self, step: &Step) -> Result<Option<String>> {
        step.declaration().map_or(Ok(step.release.clone()), |node| file::release(node, &self.scope))
    }

    /// The step's release, if it has one and no output decides where that is.
    fn release_ahead(&self, step: &Step, default_namespace: &str) -> Result<Option<StepRelease>> {
        let options = match &step.body {
            Body::Declared(node) if step.kind != super::StepKind::Run => file::placement(node, &self.scope)?,
            Body::Given(Work::Install(install)) => Some(install.options.clone()),
            _ => None,
        };
        let Some(options) = options.filter(|options| !options.fields_only) else { return Ok(None) };
        let namespace = options.namespace.filter(|name| !name.is_empty()).or(self.namespace.clone());
        let (name, context) = (self.release_name(step)?.unwrap_or(step.name.clone()), self.context(step)?);
        Ok(Some(StepRelease::new(&name, namespace.as_deref().unwrap_or(default_namespace), context.as_deref())))
    }
}

impl StackRun {
    /// Refuses two steps with the same release, and gives a renamed step the release that it had. A step whose release
    /// depends on outputs is checked when it runs.
    pub fn assign_releases(&self) -> Result<()> {
        let loaded = &self.loaded;
        for (step, role) in loaded.stack.steps.iter().zip(&loaded.roles) {
            if *role == Role::Untouched || loaded.is_enabled(step, &loaded.scope)? != Some(true) {
                continue;
            }
            let deployer = self.clusters.get(loaded.context(step)?.as_deref())?;
            if let Some(release) = loaded.release_ahead(step, deployer.cluster().default_namespace())? {
                self.reserve(step, &release).map_err(|error| step.blame(error))?;
                if *role == Role::Selected {
                    self.recorder.follow_rename(&step.name, &release);
                }
            }
        }
        Ok(())
    }

    /// Fails if another step of this run has `release`.
    pub fn reserve(&self, step: &Step, release: &StepRelease) -> Result<()> {
        let mut reserved = super::ensure::lock(&self.releases);
        let other = reserved.entry(release.key()).or_insert_with(|| step.name.clone());
        if *other != step.name {
            let message = format!("the step `{other}` also has the release {}/{}", release.namespace, release.name);
            return Err(Error::input(message).with_hint("give one of them another `release` or `namespace`"));
        }
        Ok(())
    }
}
