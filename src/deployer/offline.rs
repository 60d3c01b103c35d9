//! Renders YAML, charts and components with no cluster.

use std::borrow::Cow;

use serde_json::Value;

use super::{App, ChartApp, ComponentApp, FromComponent, TemplateOptions};
use crate::chart::{OfflineCluster, RenderOptions, keep_templates};
use crate::error::Result;
use crate::event::Observer;
use crate::fetch::blocking;
use crate::manifest::{Object, Rendered};
use crate::plan::check_strings;
use crate::release::{CrdPolicy, check_name};
use crate::render::{self, LoadedSource};

/// The blocking part of loading a source. It runs on the thread that renders, because each switch of threads adds
/// noticeably to a short run.
pub type Reader = Box<dyn FnOnce() -> Result<LoadedSource<'static>> + Send>;

/// An app whose source can be read: any [`Yaml`](super::Yaml), [`ChartApp`] or [`ComponentApp`].
pub trait Load: Clone + Send + Sync {
    /// Downloads what a render needs, and returns what reads the rest.
    fn load(self, observer: &Observer) -> impl Future<Output = Result<Reader>> + Send;
}

impl Load for ComponentApp {
    async fn load(self, observer: &Observer) -> Result<Reader> {
        let (decryptor, FromComponent { component, settings }) = (self.decryptor(observer.masker()), self.source);
        let settings = settings.decrypting_with(&decryptor);
        Ok(Box::new(move || Ok(LoadedSource::Component(Cow::Owned(component.configure(&settings)?)))))
    }
}

impl Load for ChartApp {
    async fn load(self, observer: &Observer) -> Result<Reader> {
        let chart = self.source.chart.load_for_one_use(observer).await?;
        let decryptor = self.decryptor(observer.masker());
        Ok(Box::new(move || {
            let values = self.source.values.decrypting_with(&decryptor).resolve_with(None, &chart.downloader)?;
            chart.tell_plain_input(decryptor.masker())?;
            Ok(LoadedSource::Chart(Box::new(Cow::Owned(chart)), Cow::Owned(values)))
        }))
    }
}

impl<S> App<S>
where
    Self: Load,
{
    /// Returns the objects that an install would write, after patches and including Secrets. It uses no cluster, so
    /// `lookup` finds nothing.
    ///
    /// A chart's CRDs come first and its hooks last, unless the app leaves them out. `options` say what a chart
    /// assumes about the cluster, and where warnings go.
    pub async fn objects(&self, options: TemplateOptions) -> Result<Vec<Value>> {
        Ok(self.install_objects(options).await?.into_iter().map(|object| object.body).collect())
    }

    /// As [`objects`](Self::objects), each with its place in the input.
    pub(crate) async fn install_objects(&self, options: TemplateOptions) -> Result<Vec<Object>> {
        let objects = self.template_objects(self.as_install(options)).await?;
        objects.iter().try_for_each(check_strings).map(|()| objects)
    }

    pub(super) async fn template_objects(&self, options: TemplateOptions) -> Result<Vec<Object>> {
        let patterns = options.show_only.clone();
        let objects =
            move |mut rendered| keep_templates(&mut rendered, &patterns).and_then(|()| rendered.into_objects());
        self.clone().render_offline(self.offline_namespace(), options, objects).await
    }

    /// Makes `options` give the CRDs and hooks that an install would have.
    pub(super) fn as_install(&self, mut options: TemplateOptions) -> TemplateOptions {
        options.include_crds = self.options.crds != CrdPolicy::Skip;
        options.no_hooks |= self.options.no_hooks;
        options
    }

    /// Renders the app, and calls `finish` with the result. `finish` runs on the thread that rendered, because printing
    /// or parsing can be heavy work too.
    pub(super) async fn render_offline<T: Send + 'static>(
        self,
        namespace: &str,
        options: TemplateOptions,
        finish: impl FnOnce(Rendered) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check()?;
        self.name.as_deref().map_or(Ok(()), check_name)?;
        let cluster = OfflineCluster::new(options.kube_version.as_deref(), &options.api_versions)?;
        let mut release = RenderOptions {
            name: self.release_name().into(),
            namespace: namespace.into(),
            revision: 1,
            is_install: !options.is_upgrade,
            skip_schema_validation: self.options.skip_schema_validation,
            // A layer may match nothing else.
            with_crds: options.include_crds || !self.patches.is_empty(),
            finds_unread_values: true,
            masker: options.observer.masker().clone(),
        };
        let layers = self.patches.clone();
        let read = self.load(&options.observer).await?;
        blocking(move || {
            let source = read().map_err(|error| release.masker.mask_error(error))?;
            // What only this render finds out is of no use to the next.
            release.masker = release.masker.fork();
            let rendered = render::render(source, &layers, &release, &cluster, None).and_then(|mut rendered| {
                rendered.warnings.iter().for_each(|it| options.observer.warn(release.masker.mask_message(it)));
                rendered.hooks.retain(|hook| !(options.no_hooks || options.skip_tests && hook.is_test()));
                rendered.crds.retain(|_| options.include_crds);
                finish(rendered)
            });
            rendered.map_err(|error| release.masker.mask_error(error))
        })
        .await
    }
}
