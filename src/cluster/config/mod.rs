//! Finds and reads the kubeconfig, by kubectl's rules.

mod connector;
mod context;
mod credentials;
mod export;
mod file;
mod oidc;
mod options;
mod plugin;
mod pool;
mod token_store;
#[cfg(feature = "controller")]
pub(super) mod untrusted;

use std::path::PathBuf;

use kube::config::{Context, Kubeconfig};

pub(super) use self::credentials::{client, unusable_ref};
pub(crate) use self::export::export_kubeconfig;
use self::file::{parse, read};
pub use self::options::ConnectOptions;
use crate::error::{Error, ErrorKind, Location, Result, nearest};

/// A kubeconfig, with all its contexts.
#[derive(Clone)]
pub(crate) enum KubeconfigSource {
    Loaded(Box<Kubeconfig>),
    /// The service account of the pod that we run in.
    InCluster,
}

impl KubeconfigSource {
    /// The file that `options` name, `KUBECONFIG` or else `~/.kube/config`; failing that, the pod's service account.
    pub fn find(options: &ConnectOptions) -> Result<Self> {
        if let Some(path) = &options.kubeconfig {
            return Ok(Self::Loaded(Box::new(read(path)?)));
        }
        let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
        };
        let mut merged = Kubeconfig::default();
        for path in paths.iter().filter(|path| path.exists()) {
            merged = merged.merge(read(path)?).map_err(|cause| unusable(cause).at(Location::of_path(path)))?;
        }
        // A server that the user names is not the pod's own, and does not get its token.
        if !merged.clusters.is_empty() || !merged.contexts.is_empty() || options.server.is_some() {
            return Ok(Self::Loaded(Box::new(merged)));
        }
        if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            return Ok(Self::InCluster);
        }
        let looked_in = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" or ");
        Err(Error::new(ErrorKind::Config, format!("no cluster is configured: there is no kubeconfig in {looked_in}"))
            .with_hint("set KUBECONFIG, or name a file with `kubeconfig`")
            .naming(&["kubeconfig"]))
    }

    pub fn from_text(text: &str) -> Result<Self> {
        Ok(Self::Loaded(Box::new(parse(text.as_bytes(), "kubeconfig")?)))
    }

    /// The settings of `context`, or of the current one, as the kubeconfig has them.
    #[cfg(feature = "hosts")]
    pub async fn config(&self, context: Option<&str>) -> Result<kube::Config> {
        self.config_with(&ConnectOptions::new().context(context.unwrap_or_default())).await
    }

    /// The name of the context that `options` choose.
    pub fn context_name<'a>(&'a self, options: &'a ConnectOptions) -> Option<&'a str> {
        let Self::Loaded(kubeconfig) = self else { return None };
        options.context.as_deref().or(kubeconfig.current_context.as_deref())
    }

    /// The settings of the context that `options` choose, with what they override.
    pub async fn config_with(&self, options: &ConnectOptions) -> Result<kube::Config> {
        let kubeconfig = match (self, &options.context) {
            (Self::Loaded(kubeconfig), _) => kubeconfig,
            (Self::InCluster, None) => return context::in_cluster(options).await,
            (Self::InCluster, Some(context)) => return Err(no_such_context(context, &[])),
        };
        let name = self.context_name(options);
        if name.is_none() && options.server.is_some() {
            let config = context::resolve(kubeconfig, &Context::default(), options).await;
            return config.map_err(|error| {
                error.with_kind(ErrorKind::Config).context("cannot use the API server that is given")
            });
        }
        if kubeconfig.contexts.is_empty() {
            return Err(invalid("no cluster is configured: the kubeconfig has no contexts"));
        }
        let name = name.ok_or_else(|| {
            invalid("the kubeconfig has no current context").with_hint("choose one with `context`").naming(&["context"])
        })?;
        let Some(found) = kubeconfig.contexts.iter().find(|context| context.name == name) else {
            let names: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
            return Err(no_such_context(name, &names));
        };
        context::resolve(kubeconfig, &found.context.clone().unwrap_or_default(), options)
            .await
            .map_err(|error| error.with_kind(ErrorKind::Config).context(format!("cannot use the context {name:?}")))
    }

    /// The namespace that `context`, or the current one, names.
    fn namespace(self, context: Option<&str>) -> Option<String> {
        let Self::Loaded(kubeconfig) = self else { return context::pod_namespace() };
        let name = context.or(kubeconfig.current_context.as_deref())?;
        kubeconfig.contexts.iter().find(|context| context.name == name)?.context.as_ref()?.namespace.clone()
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

fn no_such_context(context: &str, names: &[&str]) -> Error {
    let error = Error::new(ErrorKind::Config, format!("the kubeconfig has no context {context:?}"));
    match nearest(context, names.iter().copied()) {
        Some(meant) => error.with_hint(format!("did you mean {meant}?")),
        None if names.is_empty() => error,
        None => error.with_hint(format!("its contexts are {}", names.join(", "))),
    }
}

pub(super) fn unusable(cause: impl std::error::Error + 'static) -> Error {
    unusable_ref(&cause)
}
