//! A stack's steps with their values, as they are before any chart is loaded.

use std::fmt;

use futures::FutureExt;
use serde::Serialize;
use serde_json::{Value, json};

use super::assumptions::Assumptions;
use super::expression::Scope;
use super::file::{self, Builder};
use super::input::{Inputs, Reference};
use super::load::Loads;
use super::loaded::Role;
use super::select::{Selection, namespace_of};
use super::step::Body;
use super::work::{Source, Work};
use super::{Stack, Step, StepKind};
use crate::error::Result;
use crate::fetch::without_secrets;
use crate::spec::StepSpec;

/// One step as [`Stack::show`] gives it.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct ShownStep {
    /// The step's name.
    pub name: String,
    /// The name of its release. A command has none, nor has a step that only sets fields.
    pub release: Option<String>,
    /// Its namespace.
    pub namespace: String,
    /// Whether it is switched on. Absent if an output decides that.
    pub enabled: Option<bool>,
    /// The steps that it needs.
    pub needs: Vec<String>,
    /// Its chart, as the stack names it.
    pub chart: Option<String>,
    /// The version that `stack.lock` has for it, or else the one that the stack asks for.
    pub version: Option<String>,
    /// The values that it gives its chart, or the settings that it gives its component, without their defaults.
    pub values: Value,
}

// The values may be secret.
impl fmt::Debug for ShownStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShownStep").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Stack {
    /// Returns the selected steps with their values, in the order of the file. It needs no cluster, and downloads no
    /// chart.
    ///
    /// Each output is shown as `known-after-apply`, and the values from `valuesFrom` are left out. Secrets are masked,
    /// unless you ask to [see them](Self::show_secrets).
    pub async fn show(self) -> Result<Vec<ShownStep>> {
        let stack = self.dry_run().resolve().boxed().await?;
        let observer = stack.masking(&stack.observer);
        stack.helmfile_problems().iter().for_each(|problem| observer.warn(problem.to_string()));
        stack.shown_steps().await.map_err(|error| stack.masker().mask_error(error))
    }

    async fn shown_steps(&self) -> Result<Vec<ShownStep>> {
        let (graph, scope) = (self.check_structure()?, self.scope()?);
        let namespace = self.own_namespace(&scope)?.unwrap_or_else(|| "default".into());
        let (_, roles) = Selection::of(self, &graph, &scope, Some(&namespace))?;

        let (mut selected, mut loads) = (Vec::new(), Loads::default());
        for (place, step) in self.steps.iter().enumerate().filter(|(place, _)| roles[*place] == Role::Selected) {
            let enabled = step.declaration().map_or(Ok(Some(step.is_enabled)), |it| file::is_enabled(it, &scope))?;
            let spec = match spec_of(step, &scope) {
                // A step that is switched off may do without its variables and files.
                Err(_) if enabled == Some(false) => StepSpec::default(),
                spec => spec.map_err(|error| step.blame(error))?,
            };
            if enabled != Some(false) {
                loads.add(&spec, self)?;
            }
            selected.push((place, step, enabled, spec));
        }
        let inputs = self.load_files(loads).await?;

        let mut shown = Vec::new();
        for (place, step, enabled, spec) in selected {
            let mut values = match enabled {
                Some(false) => self.values_alone(step, &spec).await.unwrap_or_else(|_| json!({})),
                _ => self.values(step, &spec, &inputs).map_err(|error| step.blame(error))?,
            };
            if enabled != Some(false) && !spec.values_from.is_empty() {
                self.observer.warn(format!("the values of `{}` lack those of its `valuesFrom`", step.name));
            }
            if !self.options.show_secrets {
                let masker = scope.masker.fork();
                masker.add_credentials_in(&values);
                masker.mask_value(&mut values);
            }
            let locked = match spec.chart_reference() {
                Some(Reference::Chart(chart)) => match self.locked_version(&chart, &spec).boxed().await {
                    Err(_) if enabled == Some(false) => None,
                    version => version.map_err(|error| step.place(error))?,
                },
                _ => None,
            };
            let release = spec.release.map(|name| name.value).or(step.release.clone()).unwrap_or(step.name.clone());
            let own_namespace = spec.options.namespace.filter(|name| !name.is_empty());
            shown.push(ShownStep {
                name: step.name.clone(),
                release: (step.kind != StepKind::Run && !spec.options.fields_only).then_some(release),
                namespace: own_namespace.or_else(|| namespace_of(step, &scope)).unwrap_or_else(|| namespace.clone()),
                enabled,
                needs: graph.0[place].iter().map(|&need| self.steps[need].name.clone()).collect(),
                chart: spec.chart.map(|chart| without_secrets(&chart.value)),
                version: locked.or(spec.version),
                values,
            });
        }
        Ok(shown)
    }

    async fn load_files(&self, mut loads: Loads) -> Result<Inputs> {
        loads.retain(|reference| matches!(reference, Reference::File(_)));
        loads.run(self, &self.observer).boxed().await
    }

    /// The values of a step whose files are not loaded with those of the others.
    async fn values_alone(&self, step: &Step, spec: &StepSpec) -> Result<Value> {
        let mut loads = Loads::default();
        loads.add(spec, self)?;
        self.values(step, spec, &self.load_files(loads).await?)
    }

    fn values(&self, step: &Step, spec: &StepSpec, inputs: &Inputs) -> Result<Value> {
        let builder = Builder { spec, inputs, stack: self };
        Ok(match (&step.body, step.kind) {
            (Body::Given(Work::Install(install)), _) => {
                let mut install = install.clone();
                install.options.keys.extend(&self.given_keys);
                let decryptor = install.decryptor(self.masker());
                match install.source {
                    Source::Chart(source) => source.values.decrypting_with(&decryptor).resolve(None)?.to_json(),
                    Source::Component(source) => source.settings.decrypting_with(&decryptor).merged()?.to_json(),
                    Source::Yaml(_) => json!({}),
                }
            }
            (_, StepKind::Chart) => builder.values()?.decrypting_with(&self.decryptor).resolve(None)?.to_json(),
            (_, StepKind::Component) => builder.settings()?.merged()?.to_json(),
            _ => self.values_without_chart(step).unwrap_or_else(|| json!({})),
        })
    }
}

/// The step's keys, with a placeholder for each output where one fits.
fn spec_of(step: &Step, scope: &Scope) -> Result<StepSpec> {
    let Some(declared) = step.declaration() else { return Ok(StepSpec::default()) };
    let mut assuming = scope.clone();
    Assumptions::default().assume(step, &mut assuming);
    file::step_spec(declared, &assuming).or_else(|_| file::step_spec(declared, scope))
}
