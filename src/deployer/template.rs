//! Renders a chart with no cluster.

use super::ChartApp;
use crate::chart::Listing;
use crate::error::Result;
use crate::event::{Event, Observer};
use crate::manifest::Rendered;

/// What [`ChartApp::template`] assumes about the cluster, and which documents it gives.
#[derive(Clone, Default)]
pub struct TemplateOptions {
    pub(super) kube_version: Option<String>,
    pub(super) api_versions: Vec<String>,
    pub(super) show_only: Vec<String>,
    pub(super) include_crds: bool,
    pub(super) no_hooks: bool,
    pub(super) skip_tests: bool,
    pub(super) is_upgrade: bool,
    pub(super) observer: Observer,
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

    pub(crate) fn reporting_to(observer: &Observer) -> Self {
        Self { observer: observer.clone(), ..Self::new() }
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
        let patterns = options.show_only.clone();
        let print = move |rendered| listing(&rendered, &patterns);
        self.clone().render_offline(self.offline_namespace(), options, print).await
    }

    /// The final YAML of an install, with CRDs, hooks and Secrets. It needs no cluster, so `lookup` finds nothing.
    pub async fn render(&self) -> Result<String> {
        let print = |rendered: Rendered| {
            // Unlike `template`, this previews an install, and so refuses what that refuses.
            rendered.documents().try_for_each(|document| document.value().map(drop))?;
            listing(&rendered, &[])
        };
        self.clone().render_offline(self.offline_namespace(), self.as_install(TemplateOptions::new()), print).await
    }
}

fn listing(rendered: &Rendered, patterns: &[String]) -> Result<String> {
    Listing::new(&rendered.crds, &rendered.manifests, &rendered.hooks).show(patterns)
}
