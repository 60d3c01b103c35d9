//! A Stack's own rights: the cluster as its service account sees it, and the Secrets that its spec names.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::spec::Spec;
use super::watches::{Listener, Subscription, WatchScope};
use super::{ControlledStack, REQUEST_TIME, Shared};
use crate::cluster::Resource;
use crate::deployer::Deployer;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::Digest;

/// The keys that may hold a kubeconfig. Cluster API uses the second.
const KUBECONFIG_KEYS: [&str; 2] = ["kubeconfig", "value"];

pub(super) struct Tenant<'a> {
    shared: &'a Shared,
    /// The service account, in the cluster that holds the Stack.
    pub home: Deployer,
    /// Asks for a run when an object changes that was read.
    listener: Listener,
    pub subscriptions: Vec<Subscription>,
}

/// The cluster that a stack is installed in, with the tenant's rights there.
#[derive(Clone)]
pub(super) struct Target {
    pub deployer: Deployer,
    pub viewpoint: WatchScope,
    /// Of the kubeconfig, for another cluster.
    digest: Option<Digest>,
}

/// The keys of a Secret or a ConfigMap.
pub(super) struct Data {
    pub uid: String,
    pub entries: BTreeMap<String, Vec<u8>>,
}

impl<'a> Tenant<'a> {
    pub fn of(shared: &'a Shared, stack: &ControlledStack, spec: &Spec) -> Result<Self> {
        let account = spec.service_account_name.as_deref().filter(|name| !name.is_empty()).unwrap_or("default");
        let home = shared.deployer.as_service_account(&stack.namespace, account)?;
        Ok(Self { shared, home, listener: shared.queue.listener_for(stack), subscriptions: Vec::new() })
    }

    /// `former` is used again if its kubeconfig has not changed, so that its connections and watches last.
    pub async fn target(&mut self, spec: &Spec, former: Option<&Target>) -> Result<Target> {
        let Some(name) = &spec.kube_config_secret else {
            return Ok(Target { deployer: self.home.clone(), viewpoint: self.own_watch_scope(), digest: None });
        };
        let Data { entries, .. } = self.secret(name, "kubeConfigSecret").await?;
        let only = entries.values().next().filter(|_| entries.len() == 1);
        let text = KUBECONFIG_KEYS.iter().find_map(|key| entries.get(*key)).or(only).ok_or_else(|| {
            Error::input(format!("the Secret {name} must have the key `kubeconfig` or `value`, or only one key"))
        })?;
        let digest = Some(Digest::of(text));
        if let Some(former) = former.filter(|former| former.digest == digest) {
            return Ok(former.clone());
        }
        let deployer = self.home.by_untrusted_kubeconfig(text, &self.shared.addresses).await?;
        let viewpoint = WatchScope { client: deployer.client().clone(), remote: Some(fastrand::u64(..)) };
        Ok(Target { deployer, viewpoint, digest })
    }

    /// Watches with the controller's own rights. That reveals nothing to the tenant, because a watch only triggers a
    /// read.
    fn own_watch_scope(&self) -> WatchScope {
        WatchScope { client: self.shared.deployer.client().clone(), remote: None }
    }

    /// The Secret that the key `named_by` of the spec names.
    pub async fn secret(&mut self, name: &str, named_by: &str) -> Result<Data> {
        self.read(&Resource::secrets(), name).await?.ok_or_else(|| missing(named_by, "Secret", name))
    }

    /// Reads a Secret or a ConfigMap in the Stack's namespace, and watches it from now on.
    pub async fn read(&mut self, resource: &Resource, name: &str) -> Result<Option<Data>> {
        if name.is_empty() || name.contains(['/', '%']) || name.starts_with('.') {
            return Err(Error::input(format!("{name:?} is not the name of a {}", resource.kind))
                .with_hint("a Stack can name only objects in its own namespace"));
        }
        let id = resource.id(Some(self.home.default_namespace()), name);
        self.subscriptions.push(self.shared.watches.subscribe(&self.own_watch_scope(), resource, &id, &self.listener));
        let Some(object) = self.home.cluster().with_deadline_in(Some(REQUEST_TIME)).get(resource, &id).await? else {
            return Ok(None);
        };
        let entries = object["data"].as_object().into_iter().flatten().map(|(key, value)| {
            let (text, is_secret) = (value.as_str().unwrap_or_default(), resource.kind == "Secret");
            (key.clone(), if is_secret { BASE64_STANDARD.decode(text).unwrap_or_default() } else { text.into() })
        });
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
        Ok(Some(Data { uid, entries: entries.collect() }))
    }
}

impl Data {
    /// Errors never quote a value.
    pub fn text(&self, key: &str) -> Result<Option<String>> {
        let text = self.entries.get(key).map(|bytes| String::from_utf8(bytes.clone()));
        text.transpose().map_err(|_| Error::input(format!("the value of `{key}` is not UTF-8 text")))
    }
}

pub(super) fn missing(named_by: &str, kind: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("`{named_by}` names the {kind} {name}, which does not exist"))
}
