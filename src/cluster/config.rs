//! Finds and reads the kubeconfig, by kubectl's rules.

use std::path::{Path, PathBuf};

use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::error::{Error, ErrorKind, Location, Result, describe_chain, nearest};
use crate::yaml;

/// A kubeconfig, with all its contexts.
#[derive(Clone)]
pub(crate) enum KubeconfigSource {
    Loaded(Box<Kubeconfig>),
    /// The service account of the pod that we run in.
    InCluster,
}

impl KubeconfigSource {
    /// `KUBECONFIG` or else `~/.kube/config`; failing that, the pod's service account.
    pub fn infer() -> Result<Self> {
        let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
        };
        let mut merged = Kubeconfig::default();
        for path in paths.iter().filter(|path| path.exists()) {
            merged = merged.merge(read(path)?).map_err(|cause| unusable(cause).at(Location::of_path(path)))?;
        }
        if !merged.clusters.is_empty() || !merged.contexts.is_empty() {
            return Ok(Self::Loaded(Box::new(merged)));
        }
        if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            return Ok(Self::InCluster);
        }
        let looked_in = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" or ");
        Err(Error::new(ErrorKind::Config, format!("no cluster is configured: there is no kubeconfig in {looked_in}"))
            .with_hint("set KUBECONFIG, or pass --kubeconfig"))
    }

    pub fn from_file(path: &Path) -> Result<Self> {
        Ok(Self::Loaded(Box::new(read(path)?)))
    }

    pub fn from_text(text: &str) -> Result<Self> {
        Ok(Self::Loaded(Box::new(parse(text.as_bytes(), "kubeconfig")?)))
    }

    /// The settings of `context`, or of the current one.
    pub async fn config(&self, context: Option<&str>) -> Result<kube::Config> {
        let kubeconfig = match (self, context) {
            (Self::Loaded(kubeconfig), _) => kubeconfig,
            (Self::InCluster, None) => return kube::Config::incluster().map_err(unusable),
            (Self::InCluster, Some(context)) => return Err(no_such_context(context, &[])),
        };
        let names: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        let Some(context) = context.or(kubeconfig.current_context.as_deref()).filter(|name| !name.is_empty()) else {
            return Err(Error::new(ErrorKind::Config, "the kubeconfig has no current context")
                .with_hint("choose one with --context"));
        };
        if !names.contains(&context) {
            return Err(no_such_context(context, &names));
        }
        let options = KubeConfigOptions { context: Some(context.into()), ..KubeConfigOptions::default() };
        kube::Config::from_custom_kubeconfig((**kubeconfig).clone(), &options).await.map_err(unusable)
    }
}

fn no_such_context(context: &str, names: &[&str]) -> Error {
    let error = Error::new(ErrorKind::Config, format!("the kubeconfig has no context {context:?}"));
    match nearest(context, names.iter().copied()) {
        Some(meant) => error.with_hint(format!("did you mean {meant}?")),
        None if names.is_empty() => error,
        None => error.with_hint(format!("its contexts are {}", names.join(", "))),
    }
}

fn read(path: &Path) -> Result<Kubeconfig> {
    let bytes = std::fs::read(path).map_err(|cause| Error::io("read the kubeconfig", path, &cause))?;
    let mut kubeconfig = parse(&bytes, &path.display().to_string())?;
    let folder = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
    let anchor = |file: &mut Option<String>| {
        if let Some(file) = file.as_mut().filter(|file| !file.is_empty()) {
            *file = folder.join(&file).display().to_string();
        }
    };
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        anchor(&mut cluster.certificate_authority);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().for_each(anchor);
        // A bare name is looked up on `PATH`.
        let is_path = |command: &Option<String>| command.as_ref().is_some_and(|command| command.contains('/'));
        user.exec.iter_mut().map(|exec| &mut exec.command).filter(|command| is_path(command)).for_each(anchor);
    }
    Ok(kubeconfig)
}

/// Read by our own parser, whose errors name the line but never quote it: it may hold a token.
fn parse(bytes: &[u8], file: &str) -> Result<Kubeconfig> {
    let documents =
        yaml::documents(&yaml::decode(bytes, file)?, file).map_err(|error| error.with_kind(ErrorKind::Config))?;
    let Some(document) = documents.into_iter().find(|document| !document.value.is_null()) else {
        return Ok(Kubeconfig::default());
    };
    serde_path_to_error::deserialize(document.value).map_err(|cause| {
        Error::new(ErrorKind::Config, format!("not a valid kubeconfig: {} has the wrong form", cause.path()))
            .at(Location::new(file))
    })
}

pub(super) fn unusable(cause: impl std::error::Error + 'static) -> Error {
    unusable_ref(&cause)
}

pub(super) fn unusable_ref(cause: &(dyn std::error::Error + 'static)) -> Error {
    Error::new(ErrorKind::Config, format!("cannot use the kubeconfig: {}", describe_chain(cause)))
}
