//! Connects to the cluster's API from this machine, which may be able to reach the hosts only over SSH.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::Value;

use super::balancer::Balancer;
use super::script::Script;
use super::spec::Role;
use super::{Build, Machine, persist};
use crate::cluster::{Cluster, KubeconfigSource, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::yaml;

pub(super) const SYSTEM: Option<&str> = Some("kube-system");

const ADMIN: &str = "/etc/kubernetes/admin.conf";
/// How long one control plane may take to answer, before the next is tried.
const FIRST_ANSWER: Duration = Duration::from_secs(5);

pub(crate) struct Api {
    pub(super) cluster: Cluster,
    /// The administrator's kubeconfig for this run's connection. It does not work after the run.
    pub kubeconfig_of_run: String,
    /// The cluster's certificate authority, as a kubeconfig holds it.
    pub(super) authority: String,
}

impl Build {
    /// Waits for a control plane to answer.
    pub async fn api(&self) -> Result<&Api> {
        let connect = || async {
            let mut outcome = Err(Error::new(ErrorKind::NotFound, "there is no control plane yet"));
            for machine in self.members(Role::ControlPlane).collect::<Vec<_>>() {
                outcome = self.connect(machine).await;
                if outcome.is_ok() {
                    break;
                }
            }
            outcome
        };
        self.api.get_or_try_init(|| persist(self.timeout, connect)).await
    }

    /// The cluster, if a control plane answers at the first try.
    pub async fn running_cluster(&self) -> Option<Cluster> {
        for machine in self.members(Role::ControlPlane).collect::<Vec<_>>() {
            if let Ok(api) = self.connect(machine).await {
                return Some(api.cluster);
            }
        }
        None
    }

    /// The administrator's kubeconfig, as it is now that the certificates have been renewed.
    pub async fn admin_kubeconfig(&self) -> Result<String> {
        let first = self.members(Role::ControlPlane).next();
        let first = first.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no control plane yet"))?;
        let kubeconfig = first.session.run(Script::read(ADMIN)).await?;
        // The proxy of a node cannot be reached from outside.
        let server = match self.balancer {
            Some(Balancer::LocalProxy) => SocketAddr::new(first.ip, self.spec.api_port()).to_string(),
            Some(Balancer::VirtualAddress) => self.endpoint.to_string(),
            None => return Ok(kubeconfig),
        };
        let mut kubeconfig = yaml::first_document::<Value>(&kubeconfig, ADMIN)?.unwrap_or_default();
        kubeconfig
            .pointer_mut("/clusters/0/cluster/server")
            .into_iter()
            .for_each(|own| *own = format!("https://{server}").into());
        Ok(yaml::to_string(&kubeconfig))
    }

    /// Returns a handle with a fresh deadline.
    #[expect(clippy::disallowed_methods, reason = "a build writes nodes and join tokens, which are in no plan")]
    pub(super) async fn cluster(&self) -> Result<Writer> {
        let cluster = self.api().await?.cluster.with_deadline_in(Some(self.timeout));
        Ok(Writer::new(&cluster.with_observer(self.journal.observer.clone()), "deployer"))
    }

    pub(super) async fn connect(&self, machine: &Machine) -> Result<Api> {
        let kubeconfig = machine.session.run(Script::read(ADMIN)).await?;
        let mut routed = yaml::first_document::<Value>(&kubeconfig, ADMIN)?.unwrap_or_default();
        let entry = routed.pointer_mut("/clusters/0/cluster").filter(|entry| entry.is_object());
        let entry = entry.ok_or_else(|| {
            Error::new(ErrorKind::Config, format!("host {}: {ADMIN} names no cluster", machine.name()))
        })?;
        let target = SocketAddr::new(machine.ip, self.spec.api_port());
        entry["server"] = format!("https://{}", machine.session.forward(target).await.unwrap_or(target)).into();
        entry["tls-server-name"] = "kubernetes".into();
        let authority = entry["certificate-authority-data"].as_str().unwrap_or_default().to_owned();

        let kubeconfig_of_run = routed.to_string();
        let cluster = Cluster::new(KubeconfigSource::from_text(&kubeconfig_of_run)?.config(None).await?)?;
        let answer = cluster.with_deadline_in(Some(FIRST_ANSWER)).version().await;
        answer.map_err(|error| error.context(format_args!("the API server of {}", machine.name())).retryable(true))?;
        Ok(Api { cluster, kubeconfig_of_run, authority })
    }
}
