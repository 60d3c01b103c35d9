//! What a step does, whatever it installs from.

use std::collections::BTreeSet;

use futures::FutureExt;

use super::command::Task;
use super::status::StepRelease;
use crate::deployer::{App, Deployer, FromChart, FromComponent, FromYaml, TemplateOptions};
use crate::error::Result;
use crate::event::Observer;
use crate::fetch::blocking;
use crate::manifest::Object;
use crate::patch::Patch;
use crate::release::check_namespace;
use crate::report::Report;

#[derive(Clone)]
pub(super) enum Work {
    Install(Box<Install>),
    Task(Box<Task>),
}

/// An app with any source.
pub(super) type Install = App<Source>;

#[derive(Clone)]
pub(super) enum Source {
    Yaml(FromYaml),
    Chart(FromChart),
    Component(FromComponent),
}

/// The name and version of a chart or component.
pub(super) type Origin = (String, String);

impl From<Install> for Work {
    fn from(install: Install) -> Self {
        Self::Install(Box::new(install))
    }
}

impl Work {
    /// Its release, if it has one.
    pub fn release(&self, default_namespace: &str, context: Option<&str>) -> Option<StepRelease> {
        let Self::Install(install) = self else { return None };
        let namespace = install.options.namespace.as_deref().unwrap_or(default_namespace);
        (!install.options.fields_only).then(|| StepRelease::new(install.release_name(), namespace, context))
    }
}

impl Install {
    /// Makes it a run that only reads its outputs.
    pub(super) fn only_reading(mut self) -> Self {
        let options = &mut self.options;
        (options.dry_run, options.diff, options.reconcile) = (true, false, false);
        (options.make_plan, options.follows, options.earlier_steps) = (false, None, None);
        (options.new_revision, options.install_only, options.reinstall) = (false, false, false);
        self
    }

    pub(super) fn secret_outputs(&self) -> BTreeSet<String> {
        let outputs = self.options.outputs.iter().flatten();
        outputs.filter(|output| output.is_secret()).map(|output| output.name().to_owned()).collect()
    }

    pub(super) fn required_outputs(&self) -> Vec<String> {
        let outputs = self.options.outputs.iter().flatten();
        outputs.filter(|output| !output.is_optional()).map(|output| output.name().to_owned()).collect()
    }

    /// Loads its chart for good, and says which chart or component it is.
    pub(super) async fn load(&mut self, observer: &Observer) -> Result<Option<Origin>> {
        match &mut self.source {
            // A release that is only ever installed must not need its source once it is there.
            _ if self.options.install_only => Ok(None),
            Source::Yaml(_) => Ok(None),
            Source::Chart(FromChart { chart: source, .. }) => {
                *source = source.clone().preloaded(observer).await?;
                let chart = source.load(observer).await?;
                Ok(Some((chart.name().to_owned(), chart.version().to_owned())))
            }
            Source::Component(source) => {
                let component = source.component.clone();
                blocking(move || component.describe().map(|it| Some((it.name, it.version)))).await
            }
        }
    }

    /// Finds what is wrong with it whatever the cluster. Unless `is_whole`, some of its inputs are still missing.
    pub(super) async fn check_ahead(mut self, is_whole: bool, observer: &Observer) -> Result<()> {
        match &self.options.namespace {
            Some(namespace) => check_namespace(namespace)?,
            None => self.patches = self.patches.into_iter().map(Patch::in_unknown_namespace).collect(),
        }
        self.check()?;
        let decryptor = self.decryptor(observer.masker());
        match self.source.clone() {
            // What a chart renders hangs on the cluster.
            Source::Chart(FromChart { chart, values }) => {
                let downloader = chart.downloader(&Observer::default());
                blocking(move || values.decrypting_with(&decryptor).resolve_with(None, &downloader)).await?;
                if observer.masker().has_secret_inputs() && !self.options.install_only {
                    chart.load(observer).await?.tell_plain_input(observer.masker())?;
                }
                return Ok(());
            }
            Source::Component(it) if !is_whole => {
                return blocking(move || it.component.check(&it.settings.decrypting_with(&decryptor))).await;
            }
            Source::Component(FromComponent { component, settings }) => {
                let Err(error) = self.render(None, observer).await else { return Ok(()) };
                // It may only have failed for want of a cluster.
                let asks =
                    blocking(move || component.configure(&settings.decrypting_with(&decryptor))?.asks_the_cluster())
                        .await?;
                return if asks { Ok(()) } else { Err(error) };
            }
            Source::Yaml(yaml) => self.with_source(yaml).check_naming()?,
        }
        if is_whole { self.render(None, observer).await.map(drop) } else { Ok(()) }
    }

    fn with_source<S>(&self, source: S) -> App<S> {
        App { name: self.name.clone(), source, patches: self.patches.clone(), options: self.options.clone() }
    }

    pub(super) async fn ensure(self, deployer: &Deployer) -> Result<Report> {
        let app = self.with_source(());
        match self.source {
            Source::Yaml(yaml) => deployer.ensure_yaml(app.map_source(|()| yaml)).boxed().await,
            Source::Chart(chart) => deployer.ensure_chart(app.map_source(|()| chart)).boxed().await,
            Source::Component(component) => deployer.ensure_component(app.map_source(|()| component)).boxed().await,
        }
    }

    /// Its objects after patches, hooks and CRDs included.
    pub(super) async fn render(&self, kube_version: Option<&str>, observer: &Observer) -> Result<Vec<Object>> {
        let options =
            kube_version.into_iter().fold(TemplateOptions::reporting_to(observer), TemplateOptions::kube_version);
        match self.source.clone() {
            Source::Yaml(yaml) => self.with_source(yaml).install_objects(options).await,
            Source::Chart(chart) => self.with_source(chart).install_objects(options).await,
            Source::Component(component) => self.with_source(component).install_objects(options).await,
        }
    }
}
