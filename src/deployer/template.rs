//! Renders a chart with no cluster.

use super::ChartApp;
use crate::chart::{self, Chart, Listing, OfflineCluster, RenderOptions};
use crate::error::Result;
use crate::event::{Event, Observer};
use crate::fetch::blocking;
use crate::manifest::{self, Object};
use crate::patch;
use crate::release::{CrdPolicy, check_name};

/// What [`ChartApp::template`] assumes about the cluster, and which documents it gives.
#[derive(Clone, Default)]
pub struct TemplateOptions {
    kube_version: Option<String>,
    api_versions: Vec<String>,
    show_only: Vec<String>,
    include_crds: bool,
    no_hooks: bool,
    skip_tests: bool,
    is_upgrade: bool,
    /// Whether it previews an install, and so refuses what that refuses.
    is_preview: bool,
    observer: Observer,
}

impl TemplateOptions {
    /// As `helm template` with no flags: manifests and hooks, but not `crds/`.
    pub fn new() -> Self {
        Self::default()
    }

    /// The version in `.Capabilities.KubeVersion`, such as `1.34` or `v1.34.1`. The default is Helm's, 1.36.
    #[must_use]
    pub fn kube_version(mut self, version: impl Into<String>) -> Self {
        self.kube_version = Some(version.into());
        self
    }

    /// Adds a `group/version` or `group/version/Kind` to `.Capabilities.APIVersions`.
    #[must_use]
    pub fn api_version(mut self, api: impl Into<String>) -> Self {
        self.api_versions.push(api.into());
        self
    }

    /// Gives only the documents of the templates named so, such as `templates/rbac/*.yaml`. Can be repeated.
    #[must_use]
    pub fn show_only(mut self, pattern: impl Into<String>) -> Self {
        self.show_only.push(pattern.into());
        self
    }

    /// Puts the files of `crds/` first.
    #[must_use]
    pub fn include_crds(mut self) -> Self {
        self.include_crds = true;
        self
    }

    /// Leaves out all hooks.
    #[must_use]
    pub fn no_hooks(mut self) -> Self {
        self.no_hooks = true;
        self
    }

    /// Leaves out the hooks that are tests.
    #[must_use]
    pub fn skip_tests(mut self) -> Self {
        self.skip_tests = true;
        self
    }

    /// Sets `.Release.IsUpgrade` in place of `.Release.IsInstall`.
    #[must_use]
    pub fn upgrade(mut self) -> Self {
        self.is_upgrade = true;
        self
    }

    /// Receives warnings, and the progress of any download.
    #[must_use]
    pub fn on_event(mut self, observe: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observe);
        self
    }
}

impl ChartApp {
    /// What `helm template` 4.2 prints for this chart and these values, Secrets included. It needs no cluster.
    ///
    /// Patch layers are applied to manifests, hooks and CRDs. A document that they change is written anew, with its
    /// keys sorted and no comments.
    ///
    /// ```no_run
    /// # async fn example() -> deployer::Result<()> {
    /// use deployer::{ChartApp, TemplateOptions};
    ///
    /// let app = ChartApp::new("dns", "./charts/coredns").namespace("kube-system");
    /// print!("{}", app.template(TemplateOptions::new().kube_version("1.34").include_crds()).await?);
    /// # Ok(()) }
    /// ```
    pub async fn template(&self, options: TemplateOptions) -> Result<String> {
        self.check()?;
        check_name(self.release_name())?;
        let chart = self.source.chart.load_for_one_use(&options.observer).await?;
        let app = self.clone();
        blocking(move || app.print(chart, &options)).await
    }

    /// The final YAML of an install, with CRDs, hooks and Secrets. It needs no cluster, so `lookup` finds nothing.
    pub async fn render(&self) -> Result<String> {
        self.template(self.install_options()).await
    }

    /// The objects of [`render`](Self::render).
    pub(crate) async fn objects(&self, observer: &Observer) -> Result<Vec<Object>> {
        let text = self.template(TemplateOptions { observer: observer.clone(), ..self.install_options() }).await?;
        let label = format!("the release {}", self.release_name());
        blocking(move || manifest::parse(&text, &label)).await
    }

    fn install_options(&self) -> TemplateOptions {
        TemplateOptions {
            include_crds: self.options.crds != CrdPolicy::Skip,
            no_hooks: self.options.no_hooks,
            is_preview: true,
            ..TemplateOptions::new()
        }
    }

    fn print(&self, chart: Chart, options: &TemplateOptions) -> Result<String> {
        let cluster = OfflineCluster::new(options.kube_version.as_deref(), &options.api_versions)?;
        let release = RenderOptions {
            name: self.release_name().into(),
            namespace: self.offline_namespace().into(),
            revision: 1,
            is_install: !options.is_upgrade,
            skip_schema_validation: self.options.skip_schema_validation,
            // A layer may match nothing else.
            with_crds: options.include_crds || !self.patches.is_empty(),
            masker: options.observer.masker().fork(),
        };
        let values = self.source.values.resolve_with(None, &chart.downloader)?;
        let mut rendered = chart::render(&chart, &values, &release, &cluster, None)?;
        // The listing can reuse its memory.
        drop(chart);
        rendered.warnings.iter().for_each(|warning| options.observer.warn(warning));
        if options.is_preview {
            rendered.manifests.iter().chain(&rendered.hooks).try_for_each(|document| document.value().map(drop))?;
        }
        if !self.patches.is_empty() {
            rendered.patch(|objects| patch::apply_layers(&self.patches, objects, &release.namespace))?;
        }
        rendered.hooks.retain(|hook| !(options.no_hooks || options.skip_tests && hook.is_test()));
        let crds = if options.include_crds { &rendered.crds[..] } else { &[] };
        Listing::new(crds, &rendered.manifests, &rendered.hooks).show(&options.show_only)
    }
}
