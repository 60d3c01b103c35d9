//! Upgrades the hosts that are in service to the bundle's Kubernetes and container runtime, a few at a time.
//!
//! Each host gets a reminder before it is touched, and loses it once it is healthy and takes pods again. The next run starts
//! with the hosts that have one.

mod checks;
mod removed_apis;

use super::configuration::{self, with_images_of};
use super::health::Probe;
use super::prepare::{Needs, Preparation};
use super::records::Due;
use super::registry::Registry;
use super::script::Script;
use super::spec::Role;
use super::{Build, all, backup};
use crate::error::{Error, Result};

pub(super) use checks::version_problem;

const KUBERNETES: [&str; 2] = ["kubeadm", "kubelet"];
const RUNTIME: [&str; 3] = ["containerd", "containerd-shim-runc-v2", "runc"];
const REMINDERS: [Due; 3] = [Due::ClusterUpgrade, Due::NodeUpgrade, Due::Drain];

impl Preparation<'_> {
    /// Whether an earlier run began to upgrade the host, and did not see it healthy afterwards.
    fn is_unfinished(&self) -> bool {
        REMINDERS.iter().any(|reminder| self.machine.facts.is_due(*reminder))
    }

    /// Whether kubeadm has to upgrade the node to `version`.
    fn needs_kubeadm(&self, version: &str) -> bool {
        let facts = &self.machine.facts;
        self.machine.host.identity.is_node()
            && (facts.version.as_ref().is_some_and(|running| running != version)
                || KUBERNETES.iter().any(|program| self.replaces(program))
                || facts.is_due(Due::ClusterUpgrade)
                || facts.is_due(Due::NodeUpgrade))
    }

    /// Whether the host has to be drained, because its pods would lose their kubelet or their runtime.
    fn is_upgrade(&self, version: &str) -> bool {
        self.machine.host.identity.runs_kubelet()
            && (self.needs_kubeadm(version)
                || self.is_unfinished()
                || KUBERNETES.iter().chain(&RUNTIME).any(|it| self.replaces(it)))
    }
}

impl Build {
    fn version(&self) -> &str {
        &self.payload.distribution.version
    }

    /// Upgrades the hosts that need it. It removes them from `needs`, because the upgrade also gives them everything
    /// else that they lack.
    pub async fn upgrade(&self, needs: &mut Needs<'_>) -> Result<()> {
        let mut hosts = Vec::from_iter(needs.hosts.extract_if(.., |host| host.is_upgrade(self.version())));
        if hosts.is_empty() {
            return Ok(());
        }
        // The API servers need etcd, and no kubelet may be newer than an API server.
        hosts.sort_by_key(|host| {
            let role = [Role::ControlPlane, Role::Worker].iter().position(|role| host.machine.host.has(*role));
            (role, !host.is_unfinished())
        });
        let stored = configuration::read(&*self.cluster().await?).await?;
        let is_new_version = stored["kubernetesVersion"] != self.version();
        if is_new_version && !hosts.iter().any(Preparation::is_unfinished) {
            self.save_snapshot(stored["kubernetesVersion"].as_str().unwrap_or_default()).await?;
        }
        // kube-proxy and CoreDNS are replaced on all nodes as soon as the last control plane is done.
        all(hosts.iter_mut().map(|host| self.load_images_ahead(host)).collect()).await?;
        if is_new_version {
            self.store_configuration(&with_images_of(&self.kubeadm().cluster(), stored)).await?;
        }

        let (mut vital, mut workers): (Vec<_>, Vec<_>) = hosts.into_iter().partition(|host| host.machine.is_vital());
        let mut is_cluster_due = is_new_version;
        for host in &mut vital {
            let is_first = host.machine.host.has(Role::ControlPlane) && std::mem::take(&mut is_cluster_due);
            let upgrades_cluster = is_first || host.machine.facts.is_due(Due::ClusterUpgrade);
            Box::pin(self.upgrade_host(host, upgrades_cluster, &needs.registries)).await.map_err(stopped)?;
        }
        for batch in workers.chunks_mut(self.spec.max_unavailable.unwrap_or(1)) {
            let upgrade = |host| Box::pin(self.upgrade_host(host, false, &needs.registries));
            all(batch.iter_mut().map(upgrade).collect()).await.map_err(stopped)?;
        }
        Ok(())
    }

    /// Saves a backup on an etcd host, in the form that `cluster restore` reads.
    async fn save_snapshot(&self, version: &str) -> Result<()> {
        let etcd = self.etcd().await?.via;
        let path = format!("/var/lib/deployer/backups/before-{}.tar", self.version());
        if let Some(control_plane) = self.members(Role::ControlPlane).next()
            && self.journal.permits(etcd.name(), format!("save a backup as {path}"))
        {
            let script = backup::script(&self.spec.name, version, &control_plane.session, etcd.ip).await?;
            etcd.session.run(script.arguments([path])).await?;
        }
        Ok(())
    }

    /// With `upgrades_cluster`, kubeadm also upgrades what the cluster has only once, such as its stored settings.
    async fn upgrade_host(
        &self,
        host: &mut Preparation<'_>,
        upgrades_cluster: bool,
        registries: &[Registry],
    ) -> Result<()> {
        let (machine, is_real) = (host.machine, !self.journal.is_dry_run);
        let reminder = match () {
            () if upgrades_cluster => Due::ClusterUpgrade,
            () if host.needs_kubeadm(self.version()) => Due::NodeUpgrade,
            () => Due::Drain,
        };
        if is_real && host.is_unfinished() && machine.host.has(Role::ControlPlane) {
            // kubeadm needs this API server, which may still be starting after a power cut.
            Probe::new(self, machine).await_health(false).await.ok();
        }
        if machine.host.identity.is_node() {
            self.drain(machine.name()).await?;
        }
        if is_real {
            machine.session.run(Script::remind(reminder)).await?;
        }
        if reminder != Due::Drain {
            // The new kubelet must not start before its API server is upgraded, not even after a power cut.
            let kubeadm = host.take_program("kubeadm");
            host.restart("kubelet");
            if self.journal.permits(machine.name(), format!("upgrade to Kubernetes {}", self.version())) {
                let arguments = if upgrades_cluster { vec!["apply", self.version()] } else { vec!["node"] };
                let script =
                    Script::new(format!("kubeadm upgrade {}", arguments[0]), include_str!("../scripts/upgrade.sh"));
                machine
                    .session
                    .run(
                        script
                            .arguments(arguments)
                            .files(kubeadm)
                            .scratch_file("kubeadm.yaml", self.kubeadm().upgrade()),
                    )
                    .await?;
            }
        }
        self.change(host, registries).await?;
        if self.has_outdated_etcd(machine) {
            self.reconfigure_etcd_host(machine).await?;
        }
        if is_real {
            self.check_off(host).await?;
            self.uncordon(machine.name()).await?;
            machine.session.run(Script::clear(REMINDERS)).await?;
        }
        Ok(())
    }
}

fn stopped(error: Error) -> Error {
    error.with_hint("the remaining hosts are unchanged; remove the cause, and run the same command to continue")
}
