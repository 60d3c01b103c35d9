//! What a step does, whatever it installs from.

use std::collections::BTreeSet;

use super::RunOptions;
use super::command::Run;
use crate::deployer::{App, ChartApp, ComponentApp, Deployer, Options, TemplateOptions, Yaml};
use crate::error::Result;
use crate::event::Observer;
use crate::fetch::blocking;
use crate::manifest::{self, Object};
use crate::patch::{ImageRule, ImageTally, Patch};
use crate::release::{CrdPolicy, Mode, OwningStack, check_namespace};
use crate::report::Report;

#[derive(Clone)]
pub(super) enum Work {
    Install(Box<Install>),
    Run(Box<Run>),
}

#[derive(Clone)]
pub(super) enum Install {
    Yaml(Yaml),
    Chart(ChartApp),
    Component(ComponentApp),
}

/// What a step takes from its stack.
pub(super) struct Defaults<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    pub waits: bool,
    pub creates_namespace: bool,
    pub first_patches: &'a [Patch],
    pub last_patches: &'a [Patch],
    pub shared_files: &'a BTreeSet<String>,
    pub image_tally: &'a ImageTally,
    pub options: &'a RunOptions,
}

/// The name and version of a chart or component.
pub(super) type Origin = (String, String);

impl From<Install> for Work {
    fn from(install: Install) -> Self {
        Self::Install(Box::new(install))
    }
}

impl Work {
    pub fn adopt(&mut self, defaults: &Defaults) {
        match self {
            Self::Install(install) => match &mut **install {
                Install::Yaml(app) => adopt(app, defaults),
                Install::Chart(app) => adopt(app, defaults),
                Install::Component(app) => adopt(app, defaults),
            },
            Self::Run(run) => {
                run.namespace = run.namespace.take().or(defaults.namespace.map(String::from));
                run.timeout = run.timeout.or(defaults.options.timeout);
            }
        }
    }

    /// The namespace of its release, if it has one.
    pub fn release_namespace<'a>(&'a self, default: &'a str) -> Option<&'a str> {
        let Self::Install(install) = self else { return None };
        let options = install.options();
        (!options.apply.fields_only).then(|| options.namespace.as_deref().unwrap_or(default))
    }
}

fn adopt<S>(app: &mut App<S>, defaults: &Defaults) {
    let Options { namespace, timeout, apply, release, .. } = &mut app.options;
    *namespace = namespace.take().filter(|name| !name.is_empty()).or(defaults.namespace.map(String::from));
    *timeout = timeout.or(defaults.options.timeout);
    apply.wait |= defaults.waits;
    apply.dry_run = defaults.options.dry_run;
    apply.diff = defaults.options.diff;
    apply.delete_data |= defaults.options.delete_data;
    let counted = |layer: &Patch| layer.clone().counting_in(defaults.image_tally);
    for layer in
        app.patches.iter_mut().filter(|layer| layer.file().is_some_and(|it| defaults.shared_files.contains(it)))
    {
        *layer = counted(layer);
    }
    // Objects that belong to somebody else get no release, no namespace and none of the stack's layers.
    if !apply.fields_only {
        app.name = Some(defaults.name.to_owned());
        release.adopt |= defaults.options.adopt;
        release.create_namespace |= defaults.creates_namespace;
        app.patches.splice(..0, defaults.first_patches.iter().map(counted).map(Patch::optional));
        app.patches.extend(defaults.last_patches.iter().map(counted).map(Patch::optional));
    }
    let to_registry = |registry| Patch::new().image(ImageRule::all().registry(registry));
    app.patches.extend(defaults.options.registry.as_ref().map(to_registry));
}

impl Install {
    fn options(&self) -> &Options {
        match self {
            Self::Yaml(app) => &app.options,
            Self::Chart(app) => &app.options,
            Self::Component(app) => &app.options,
        }
    }

    fn parts(&mut self) -> (&mut Options, &mut Vec<Patch>) {
        match self {
            Self::Yaml(app) => (&mut app.options, &mut app.patches),
            Self::Chart(app) => (&mut app.options, &mut app.patches),
            Self::Component(app) => (&mut app.options, &mut app.patches),
        }
    }

    pub fn set_owning_stack(&mut self, stack: OwningStack) {
        self.parts().0.release.stack = Some(stack);
    }

    pub fn is_fields_only(&self) -> bool {
        self.options().apply.fields_only
    }

    /// Makes it a run that only reads its outputs.
    pub fn only_reading(mut self) -> Self {
        let (options, _) = self.parts();
        (options.apply.dry_run, options.apply.diff, options.apply.reconcile) = (true, false, false);
        options.release.mode = Mode::UpgradeIfChanged;
        self
    }

    pub fn secret_outputs(&self) -> BTreeSet<String> {
        let outputs = self.options().apply.readiness.outputs.iter();
        outputs.filter(|output| output.is_secret()).map(|output| output.name().to_owned()).collect()
    }

    pub fn required_outputs(&self) -> Vec<String> {
        let outputs = self.options().apply.readiness.outputs.iter();
        outputs.filter(|output| !output.is_optional()).map(|output| output.name().to_owned()).collect()
    }

    /// Loads its chart for good, and says which chart or component it is.
    pub async fn load(&mut self, observer: &Observer) -> Result<Option<Origin>> {
        match self {
            // A release that is only ever installed must not need its source once it is there.
            _ if self.options().release.mode == Mode::InstallOnly => Ok(None),
            Self::Yaml(_) => Ok(None),
            Self::Chart(app) => {
                let source = &mut app.source.0.source;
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
        let (options, patches) = self.parts();
        match &options.namespace {
            Some(namespace) => check_namespace(namespace)?,
            None => *patches = patches.drain(..).map(Patch::in_unknown_namespace).collect(),
        }
        match self {
            Self::Yaml(app) if is_whole => app.check_naming().and(app.objects(observer).await.map(drop)),
            Self::Yaml(app) => app.check_naming().and(app.check()),
            Self::Component(app) if is_whole => app.objects().await.map(drop),
            Self::Component(app) => {
                blocking(move || app.check().and(app.source.component.check(&app.source.settings))).await
            }
            // What a chart renders hangs on the cluster.
            Self::Chart(app) => {
                let downloader = app.source.0.source.downloader(&Observer::default());
                blocking(move || app.check().and(app.source.0.values.resolve_with(None, &downloader).map(drop))).await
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
        match (self, kube_version) {
            (Self::Yaml(app), _) => app.objects(observer).await,
            (Self::Component(app), _) => app.objects().await,
            (Self::Chart(app), None) => app.objects(observer).await,
            (Self::Chart(app), Some(version)) => {
                let (release, options) = (&app.options.release, TemplateOptions::new().kube_version(version));
                let options = if release.crds == CrdPolicy::Skip { options } else { options.include_crds() };
                let text = app.template(if release.hooks { options } else { options.no_hooks() }).await?;
                let label = format!("the release {}", app.release_name());
                blocking(move || manifest::parse(&text, &label)).await
            }
        }
    }
}
