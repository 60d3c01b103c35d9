//! Checks whether a host is healthy, both by itself and as a part of the cluster.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::api::{Api, SYSTEM};
use super::etcd::check_member;
use super::nodes::is_ready;
use super::script::Script;
use super::spec::Role;
use super::{Build, Machine, persist};
use crate::cluster::{Cluster, Query, Resource};
use crate::error::{Error, ErrorKind, Result};

/// A service with bad settings may start well, and end some seconds later.
const SETTLING: Duration = Duration::from_secs(10);
/// For each request. A slower API server does not count as healthy.
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

/// Checks one host, and keeps the connection to its API server from one check to the next.
pub(super) struct Probe<'a> {
    build: &'a Build,
    machine: &'a Machine,
    own_api: OnceCell<Api>,
    patience: Duration,
}

impl<'a> Probe<'a> {
    pub fn new(build: &'a Build, machine: &'a Machine) -> Self {
        Self { build, machine, own_api: OnceCell::new(), patience: build.timeout }
    }

    pub fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Waits until the host works as a node, control plane or etcd member. It does not check the host's services.
    pub async fn await_part(&self) -> Result<()> {
        // A node stays Ready for most of a minute after its kubelet has died.
        self.persist(|| self.check_units(Duration::ZERO, vec!["containerd", "kubelet"])).await?;
        self.persist(|| self.check_part(None)).await
    }

    pub async fn is_healthy(&self) -> bool {
        self.check_services(Duration::ZERO).await.is_ok() && self.check_part(None).await.is_ok()
    }

    /// Waits until its services stay up. That depends on no other host.
    pub async fn await_services(&self, may_have_restarted: bool) -> Result<()> {
        let time = if may_have_restarted { SETTLING } else { Duration::ZERO };
        self.persist(|| self.check_services(time)).await
    }

    /// Waits until the host's services stay up, and it works as a node, control plane or etcd member.
    pub async fn await_health(&self, may_have_restarted: bool) -> Result<()> {
        // A node stays Ready for most of a minute after its kubelet has died, so a new sign of life is needed.
        let needs_heartbeat = may_have_restarted && self.machine.host.identity.is_node();
        let heartbeat = || async { self.heartbeat(&self.cluster().await?).await };
        let before = if needs_heartbeat { Some(self.persist(heartbeat).await?) } else { None };
        self.await_services(may_have_restarted).await?;
        self.persist(|| self.check_part(before.as_ref())).await
    }

    async fn persist<T, F: Future<Output = Result<T>>>(&self, check: impl Fn() -> F) -> Result<T> {
        let outcome = persist(self.patience, || async { check().await.map_err(|error| error.retryable(true)) });
        outcome.await.map_err(|error| error.context(format_args!("{} is not healthy", self.machine.name())))
    }

    async fn check_services(&self, time: Duration) -> Result<()> {
        self.check_units(time, self.machine.units()).await
    }

    async fn check_units(&self, time: Duration, units: Vec<&str>) -> Result<()> {
        let script = Script::new("systemctl is-active", include_str!("scripts/settle.sh"));
        let script = script.arguments([time.as_secs().to_string()]).arguments(units);
        self.machine.session.run(script).await.map(drop)
    }

    /// With `heartbeat`, the kubelet must have sent another one since.
    async fn check_part(&self, heartbeat: Option<&Value>) -> Result<()> {
        let Machine { host, facts, .. } = self.machine;
        if self.build.spec.runs_etcd(&host.identity) {
            check_member(&self.machine.session, self.machine.ip).await?;
        }
        if !host.identity.is_node() {
            return Ok(());
        }
        let cluster = self.cluster().await?;
        // A node that was deleted by hand is registered again by a later stage.
        let Some(node) = cluster.get(&Resource::nodes(), &Resource::nodes().id(None, host.name())).await? else {
            return Ok(());
        };
        if heartbeat.is_some() && heartbeat == Some(&self.heartbeat(&cluster).await?) {
            return Err(unwell("its kubelet does not report to the API server"));
        }
        // With no network plugin, which a later stage installs, no node is Ready.
        if facts.network_plugin.is_some() && !is_ready(&node) {
            return Err(unwell("its node is not Ready"));
        }
        if host.has(Role::ControlPlane) {
            let query = Query {
                labels: "tier=control-plane".into(),
                ..Query::fields(format!("spec.nodeName={}", host.name()))
            };
            if let Some(pod) =
                cluster.list(&Resource::pods(), SYSTEM, &query).await?.items.iter().find(|pod| !is_ready(pod))
            {
                return Err(unwell(format!(
                    "the pod {} is not ready",
                    pod["metadata"]["name"].as_str().unwrap_or_default()
                )));
            }
        }
        Ok(())
    }

    /// A control plane is asked about itself, so that its API server has to work too.
    async fn cluster(&self) -> Result<Cluster> {
        let api = match self.machine.host.has(Role::ControlPlane) {
            true => self.own_api.get_or_try_init(|| self.build.connect(self.machine)).await?,
            false => self.build.api().await?,
        };
        Ok(api.cluster.with_deadline_in(Some(ANSWER_WITHIN)))
    }

    /// When the kubelet last renewed its node's lease, by the host's own clock.
    async fn heartbeat(&self, cluster: &Cluster) -> Result<Value> {
        let leases = Resource::built_in("coordination.k8s.io/v1", "Lease", "leases", true);
        let lease = cluster.get(&leases, &leases.id(Some("kube-node-lease"), self.machine.name())).await?;
        Ok(lease.unwrap_or_default()["spec"]["renewTime"].clone())
    }
}

fn unwell(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Timeout, why.into())
}
