//! The entry points that installers call.

mod app;
mod chart;
mod component;
mod images;
mod offline;
mod releases;
mod template;
#[cfg(feature = "controller")]
mod tenant;
mod yaml;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tokio::time::Instant;

pub use app::App;
pub use chart::ChartApp;
pub(crate) use chart::FromChart;
pub use component::ComponentApp;
pub(crate) use component::FromComponent;
pub(crate) use images::images_in;
pub use releases::ReleaseRef;
pub use template::TemplateOptions;
pub(crate) use yaml::FromYaml;
pub use yaml::Yaml;

use crate::cluster::{Cluster, ConnectOptions, Fence, KubeconfigSource, export_kubeconfig};
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Observer};
use crate::fetch::blocking;
use crate::plan::Run;
use crate::release::{self, Release, ReleaseStorage, Unfinished};
use crate::spec::{ApplyOptions, Options};

/// A connection to one cluster. Clones share it, and may be used at the same time.
///
/// If you drop one of its futures, that run stops. Call [`settle`](Self::settle) before the program exits.
#[derive(Clone)]
pub struct Deployer {
    cluster: Cluster,
    /// Absent if the caller made the client.
    config: Option<Arc<kube::Config>>,
    /// Where other contexts are looked up.
    kubeconfig: Option<Arc<KubeconfigSource>>,
    connect_options: Arc<ConnectOptions>,
    /// The name of the kubeconfig's context that is in use.
    context: Option<String>,
    /// When the stack's run began, if this deployer runs the steps of a stack.
    part_of: Option<Instant>,
    unfinished: Unfinished,
    storage: ReleaseStorage,
}

impl Deployer {
    /// Finds the cluster as kubectl does: through `KUBECONFIG`, `~/.kube/config`, or the service account of the pod. If
    /// it finds none of these, it fails. It never guesses an address.
    pub async fn infer() -> Result<Self> {
        Self::locate(None, None).await
    }

    /// Works like [`infer`](Self::infer), but takes the kubeconfig and the context as kubectl's `--kubeconfig` and
    /// `--context` do.
    pub async fn locate(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let options = ConnectOptions::new().context(context.unwrap_or_default());
        Self::connect(kubeconfig.into_iter().fold(options, ConnectOptions::kubeconfig)).await
    }

    /// Works like [`infer`](Self::infer), and lets `options` override what the kubeconfig says.
    pub async fn connect(options: ConnectOptions) -> Result<Self> {
        let (kubeconfig, options) = blocking(move || Ok((KubeconfigSource::find(&options)?, options))).await?;
        Self::connect_by(Arc::new(kubeconfig), options).await
    }

    /// Uses the current context of a kubeconfig that is given as text.
    pub async fn from_kubeconfig(text: &str) -> Result<Self> {
        Self::connect_by(Arc::new(KubeconfigSource::from_text(text)?), ConnectOptions::new()).await
    }

    /// Connects with `config`. Call it within a Tokio runtime. It blocks while a credential plugin runs.
    pub fn new(config: kube::Config) -> Result<Self> {
        Ok(Self::on(Cluster::new(config.clone())?, Some(Arc::new(config))))
    }

    /// Uses a client that the caller has made.
    pub fn from_client(client: kube::Client) -> Self {
        Self::on(Cluster::from_client(client), None)
    }

    async fn connect_by(kubeconfig: Arc<KubeconfigSource>, options: ConnectOptions) -> Result<Self> {
        let config = kubeconfig.config_with(&options).await?;
        Ok(Self {
            context: kubeconfig.context_name(&options).map(String::from),
            kubeconfig: Some(kubeconfig),
            connect_options: Arc::new(options),
            ..blocking(move || Self::new(config)).await?
        })
    }

    fn on(cluster: Cluster, config: Option<Arc<kube::Config>>) -> Self {
        Self {
            cluster,
            config,
            kubeconfig: None,
            connect_options: Arc::default(),
            context: None,
            part_of: None,
            unfinished: Unfinished::default(),
            storage: ReleaseStorage::default(),
        }
    }

    /// Returns a deployer with the same settings for another context of the same kubeconfig. A server, token or user
    /// from [`ConnectOptions`] does not apply to the new deployer.
    pub async fn in_context(&self, context: &str) -> Result<Self> {
        let Some(kubeconfig) = self.kubeconfig.clone() else {
            let message =
                format!("cannot use the context {context:?}, because this Deployer was not made from a kubeconfig");
            return Err(Error::new(ErrorKind::Config, message));
        };
        let other = Self::connect_by(kubeconfig, self.connect_options.for_context(context)).await?;
        let cluster = self.cluster.redirected_to(&other.cluster);
        Ok(Self {
            cluster,
            config: other.config,
            context: other.context,
            connect_options: other.connect_options,
            ..self.clone()
        })
    }

    /// Whether it was connected by the name of this context.
    pub(crate) fn is_in_context(&self, context: &str) -> bool {
        self.connect_options.context.as_deref() == Some(context)
    }

    /// Calls `observe` for every event of a run. The function must not block.
    #[must_use]
    pub fn on_event(self, observe: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.with_observer(Observer::new(observe))
    }

    /// Sends at most `per_second` requests a second on average, and at most `burst` at once. By default, only the
    /// number of concurrent requests is limited.
    #[must_use]
    pub fn rate_limit(self, per_second: f64, burst: u32) -> Self {
        Self { cluster: self.cluster.with_rate_limit(per_second, burst), ..self }
    }

    /// Chooses where release records are stored, as `HELM_DRIVER` does for Helm. The default is Secrets.
    #[must_use]
    pub fn release_storage(self, storage: ReleaseStorage) -> Self {
        Self { storage, ..self }
    }

    /// The client, for requests of your own.
    pub fn client(&self) -> &kube::Client {
        self.cluster.client()
    }

    /// The address of the API server, or `None` if you created this deployer from your own client.
    pub fn server(&self) -> Option<String> {
        Some(self.cluster.address().server).filter(|server| !server.is_empty())
    }

    /// The name of the kubeconfig's context that is in use, if there is one.
    pub fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// The namespace for releases and objects that name none. It is the namespace of the context, or else `default`.
    pub fn default_namespace(&self) -> &str {
        self.cluster.default_namespace()
    }

    /// Waits until the runs whose futures you dropped have released their locks and recorded that they were
    /// interrupted.
    ///
    /// Call it before the program exits. If you do not, nothing is lost, but the next run waits 15 seconds.
    pub async fn settle(&self) {
        self.unfinished.finished().await;
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn with_observer(&self, observer: Observer) -> Self {
        Self { cluster: self.cluster.with_observer(observer), ..self.clone() }
    }

    /// A deployer that writes only while `fence` is open, and whose locks count in `unfinished`.
    pub(crate) fn behind(&self, fence: Fence, unfinished: Unfinished) -> Self {
        Self { cluster: self.cluster.behind(fence), unfinished, ..self.clone() }
    }

    pub(crate) fn unfinished(&self) -> &Unfinished {
        &self.unfinished
    }

    /// A deployer whose runs share one discovery, made no earlier than now.
    pub(crate) fn sharing_discovery(&self) -> Self {
        Self { part_of: Some(Instant::now()), ..self.clone() }
    }

    /// A kubeconfig for this cluster alone, credentials included.
    pub(crate) async fn kubeconfig_text(&self, namespace: Option<&str>) -> Result<String> {
        let config = self.config.clone().ok_or_else(|| {
            Error::new(ErrorKind::Config, "a command needs a kubeconfig, but this Deployer was made from a client")
        })?;
        let namespace = namespace.map(str::to_owned);
        blocking(move || export_kubeconfig(&config, namespace.as_deref())).await
    }

    fn namespace_or_default(&self, namespace: Option<&str>) -> Result<String> {
        let namespace = namespace.filter(|name| !name.is_empty()).unwrap_or(self.default_namespace());
        release::check_namespace(namespace).map(|()| namespace.to_owned())
    }

    fn start(&self, options: ApplyOptions) -> Run {
        let timeout = options.timeout;
        Run::new(&self.cluster, options, timeout, self.part_of.unwrap_or_else(Instant::now))
    }

    pub(crate) fn open(&self, name: &str, options: &Options) -> Result<Release> {
        release::check_name(name)?;
        options.check()?;
        let history_max = options.history_max.or(self.connect_options.history_max);
        let options = Options { history_max, ..options.clone() }.resolve(release::FIELD_MANAGER);
        Ok(Release {
            name: name.into(),
            namespace: self.namespace_or_default(options.namespace.as_deref())?,
            run: self.start(options.clone()),
            options,
            storage: self.storage,
            unfinished: self.unfinished.part(),
        })
    }
}

impl fmt::Debug for Deployer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deployer").field("namespace", &self.default_namespace()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_runtime_there_is_an_error_and_no_panic() {
        let error = Deployer::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
    }

    /// Compiles only if every call can be spawned.
    const _: fn(Deployer, Yaml, ChartApp, ComponentApp) = |deployer, yaml, chart, component| {
        tokio::spawn(async move {
            let _ = (yaml.render().await, chart.render().await, component.render().await);
            let _ = (deployer.remove_yaml(yaml.clone()).await, deployer.ensure_yaml(yaml).await);
            let _ = (deployer.ensure_chart(chart).await, deployer.ensure_component(component).await);
            let _ = (deployer.list_all().await, deployer.status("a").await, deployer.history("a").await);
            let _ = (deployer.revision("a", 1).await, deployer.diff("a", None, None).await);
            let _ = (deployer.rollback("a", None).await, deployer.test("a").await, deployer.remove("a").await);
            let _ = (Deployer::infer().await, Deployer::from_kubeconfig("").await, deployer.in_context("a").await);
        });
    };
}
