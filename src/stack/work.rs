//! What a step does, whatever it installs from.

use std::collections::BTreeSet;

use super::command::Task;
use crate::deployer::{ChartApp, ComponentApp, Deployer, TemplateOptions, Yaml};
use crate::error::Result;
use crate::event::Observer;
use crate::fetch::blocking;
use crate::manifest::Object;
use crate::patch::Patch;
use crate::release::{OwningStack, check_namespace};
use crate::report::Report;
use crate::spec::Options;

#[derive(Clone)]
pub(super) enum Work {
    Install(Box<Install>),
    Task(Box<Task>),
}

#[derive(Clone)]
pub(super) enum Install {
    Yaml(Yaml),
    Chart(ChartApp),
    Component(ComponentApp),
}

/// The name and version of a chart or component.
pub(super) type Origin = (String, String);

impl From<Install> for Work {
    fn from(install: Install) -> Self {
        Self::Install(Box::new(install))
    }
}

impl Work {
    /// The namespace of its release, if it has one.
    pub fn release_namespace<'a>(&'a self, default: &'a str) -> Option<&'a str> {
        let Self::Install(install) = self else { return None };
        let options = install.options();
        (!options.fields_only).then(|| options.namespace.as_deref().unwrap_or(default))
    }
}

impl Install {
    fn options(&self) -> &Options {
        match self {
            Self::Yaml(app) => &app.options,
            Self::Chart(app) => &app.options,
            Self::Component(app) => &app.options,
        }
    }

    pub fn parts(&mut self) -> (&mut Options, &mut Vec<Patch>, &mut Option<String>) {
        match self {
            Self::Yaml(app) => (&mut app.options, &mut app.patches, &mut app.name),
            Self::Chart(app) => (&mut app.options, &mut app.patches, &mut app.name),
            Self::Component(app) => (&mut app.options, &mut app.patches, &mut app.name),
        }
    }

    pub fn set_owning_stack(&mut self, stack: OwningStack) {
        self.parts().0.stack = Some(stack);
    }

    pub fn is_fields_only(&self) -> bool {
        self.options().fields_only
    }

    /// Makes it a run that only reads its outputs.
    pub fn only_reading(mut self) -> Self {
        let (options, ..) = self.parts();
        (options.dry_run, options.diff, options.reconcile) = (true, false, false);
        (options.new_revision, options.install_only, options.reinstall) = (false, false, false);
        self
    }

    pub fn secret_outputs(&self) -> BTreeSet<String> {
        let outputs = self.options().outputs.iter().flatten();
        outputs.filter(|output| output.is_secret()).map(|output| output.name().to_owned()).collect()
    }

    pub fn required_outputs(&self) -> Vec<String> {
        let outputs = self.options().outputs.iter().flatten();
        outputs.filter(|output| !output.is_optional()).map(|output| output.name().to_owned()).collect()
    }

    /// Loads its chart for good, and says which chart or component it is.
    pub async fn load(&mut self, observer: &Observer) -> Result<Option<Origin>> {
        match self {
            // A release that is only ever installed must not need its source once it is there.
            _ if self.options().install_only => Ok(None),
            Self::Yaml(_) => Ok(None),
            Self::Chart(app) => {
                let source = &mut app.source.chart;
                *source = source.clone().preloaded(observer).await?;
                let chart = source.load(observer).await?;
                Ok(Some((chart.name().to_owned(), chart.version().to_owned())))
            }
            Self::Component(app) => {
                let component = app.source.component.clone();
                blocking(move || component.describe().map(|it| Some((it.name, it.version)))).await
            }
        }
    }

    /// Finds what is wrong with it whatever the cluster. Unless `is_whole`, some of its inputs are still missing.
    pub async fn check(mut self, is_whole: bool, observer: &Observer) -> Result<()> {
        let (options, patches, _) = self.parts();
        match &options.namespace {
            Some(namespace) => check_namespace(namespace)?,
            None => *patches = patches.drain(..).map(Patch::in_unknown_namespace).collect(),
        }
        let options = TemplateOptions::reporting_to(observer);
        match self {
            Self::Yaml(app) if is_whole => app.check_naming().and(app.install_objects(options).await.map(drop)),
            Self::Yaml(app) => app.check_naming().and(app.check()),
            Self::Component(app) if is_whole => app.install_objects(options).await.map(drop),
            Self::Component(app) => {
                blocking(move || app.check().and(app.source.component.check(&app.source.settings))).await
            }
            // What a chart renders hangs on the cluster.
            Self::Chart(app) => {
                let downloader = app.source.chart.downloader(&Observer::default());
                blocking(move || app.check().and(app.source.values.resolve_with(None, &downloader).map(drop))).await
            }
        }
    }

    pub async fn ensure(self, deployer: &Deployer) -> Result<Report> {
        match self {
            Self::Yaml(app) => deployer.ensure_yaml(app).await,
            Self::Chart(app) => deployer.ensure_chart(app).await,
            Self::Component(app) => deployer.ensure_component(app).await,
        }
    }

    /// Its objects after patches, hooks and CRDs included.
    pub async fn render(&self, kube_version: Option<&str>, observer: &Observer) -> Result<Vec<Object>> {
        let options =
            kube_version.into_iter().fold(TemplateOptions::reporting_to(observer), TemplateOptions::kube_version);
        match self {
            Self::Yaml(app) => app.install_objects(options).await,
            Self::Chart(app) => app.install_objects(options).await,
            Self::Component(app) => app.install_objects(options).await,
        }
    }
}
