//! Renders a chart with no cluster.

use super::ChartApp;
use crate::chart::Listing;
use crate::error::Result;
use crate::event::{Event, Observer};
use crate::manifest::Rendered;

deployer_core::declare! {
    /// Says what [`ChartApp::template`] assumes about the cluster, and which documents it returns.
    #[derive(Clone, Default)]
    pub struct TemplateOptions for (TemplateOptions) {
        /// The version in `.Capabilities.KubeVersion`, such as `1.34` or `v1.34.1`. The default is Helm's, 1.36.
        pub(super) kube_version: Option<String> => kube_version(version: impl Into<String>) = Some(version.into()),
        /// Adds a `group/version` or `group/version/Kind` to `.Capabilities.APIVersions`.
        pub(super) api_versions: Vec<String> => api_version(api: impl Into<String>) += api.into(),
        /// Returns only the documents of the templates that match a pattern such as `templates/rbac/*.yaml`. You can
        /// call it several times.
        pub(super) show_only: Vec<String> => show_only(pattern: impl Into<String>) += pattern.into(),
        /// Puts the files of `crds/` first.
        pub(super) include_crds: bool => include_crds() = true,
        /// Leaves out all hooks.
        pub(super) no_hooks: bool => no_hooks() = true,
        /// Leaves out the hooks that are tests.
        pub(super) skip_tests: bool => skip_tests() = true,
        /// Sets `.Release.IsUpgrade` in place of `.Release.IsInstall`.
        pub(super) is_upgrade: bool => upgrade() = true,
        /// Receives warnings, and the progress of any download.
        pub(super) observer: Observer
            => on_event(observe: impl Fn(&Event) + Send + Sync + 'static) = Observer::new(observe),
    }
}

impl TemplateOptions {
    /// Returns the options of `helm template` with no flags, which prints manifests and hooks but not `crds/`.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn reporting_to(observer: &Observer) -> Self {
        Self { observer: observer.clone(), ..Self::new() }
    }
}

impl ChartApp {
    /// Returns what `helm template` 4.2 prints for this chart and these values, including Secrets. It needs no cluster.
    ///
    /// Patch layers are applied to manifests, hooks and CRDs. If a layer changes a document, that document is printed
    /// with sorted keys and without its comments.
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

    /// Returns the final YAML of an install, including CRDs, hooks and Secrets. It uses no cluster, so `lookup` finds
    /// nothing.
    pub async fn render(&self) -> Result<String> {
        self.render_with(TemplateOptions::new()).await
    }

    /// Works like [`render`](Self::render). `options` say what the chart assumes about the cluster, and where warnings
    /// go.
    pub async fn render_with(&self, options: TemplateOptions) -> Result<String> {
        let print = |rendered: Rendered| {
            // Unlike `template`, this previews an install, and so refuses what that refuses.
            rendered.documents().try_for_each(|document| document.value().map(drop))?;
            listing(&rendered, &[])
        };
        self.clone().render_offline(self.offline_namespace(), self.as_install(options), print).await
    }
}

fn listing(rendered: &Rendered, patterns: &[String]) -> Result<String> {
    Listing::new(&rendered.crds, &rendered.manifests, &rendered.hooks).show(patterns)
}
