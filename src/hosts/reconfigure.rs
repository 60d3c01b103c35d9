//! Applies changed kubeadm settings to a running cluster, one control plane at a time, and then to the addons.
//!
//! The stored configuration changes last. Until then, each host that has been touched has a reminder file. So the next
//! run finishes an interrupted one, whatever the stack file says by then.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::api::SYSTEM;
use super::configuration::{self, Comparison, with_images_of};
use super::health::Probe;
use super::kubeadm::first_difference;
use super::nodes::items;
use super::records::{Due, ETCD_SETTINGS};
use super::script::{File, Script};
use super::spec::Role;
use super::{Build, Machine, all, refusal};
use crate::cluster::{PatchKind, Resource};
use crate::error::{Error, Result};
use crate::fetch::Digest;
use crate::yaml;

const ON_HOSTS: [Due; 3] = [Due::ApiNames, Due::Etcd, Due::ControlPlane];
/// What the journal calls changes that are made to no single host.
const CLUSTER: &str = "(cluster)";

impl Build {
    pub async fn configure(&self) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        for machine in self.members(Role::Etcd).filter(|machine| self.has_outdated_etcd(machine)).collect::<Vec<_>>() {
            self.await_vital_hosts(machine).await?;
            self.reconfigure_etcd_host(machine).await?;
        }
        let (wanted, mut stored) = (self.kubeadm().cluster(), configuration::read(&*self.cluster().await?).await?);
        if self.journal.is_dry_run && stored["kubernetesVersion"] != wanted["kubernetesVersion"] {
            // The upgrade would have brought these.
            stored = with_images_of(&wanted, stored);
        }
        let comparison = Comparison::new(&wanted, &stored);
        if !comparison.problems().is_empty() {
            return Err(refusal(comparison.problems()));
        }
        let (work, changes) = (comparison.work(), comparison.changes());
        let mut control_planes = Vec::from_iter(self.members(Role::ControlPlane));
        control_planes.sort_by_key(|machine| !ON_HOSTS.iter().any(|part| machine.facts.is_due(*part)));
        let mut touched = Vec::new();
        for machine in control_planes {
            let is_wanted = |part: &Due| {
                (work.contains(part) || machine.facts.is_due(*part))
                    && (*part != Due::Etcd || !self.spec.has_external_etcd())
            };
            let parts = BTreeSet::from_iter(ON_HOSTS.into_iter().filter(is_wanted));
            let action = if changes.is_empty() {
                "finish a change of settings".into()
            } else {
                format!("change {}", changes.join(", "))
            };
            if !parts.is_empty() && self.journal.permits(machine.name(), action) {
                self.await_vital_hosts(machine).await?;
                self.reconfigure(machine, &parts, self.kubeadm().control_plane(&machine.host, machine.ip)).await?;
                touched.push(machine);
            }
        }
        self.configure_addons(&work).await?;
        if !changes.is_empty() && self.journal.permits(CLUSTER, "store its new settings") {
            self.store_configuration(&wanted).await?;
        }
        all(touched.iter().map(|machine| machine.session.run(Script::clear(ON_HOSTS))).collect()).await?;
        self.move_to_own_endpoint().await
    }

    /// Waits until all other control planes and etcd members work, because only then can the cluster do without `next`.
    async fn await_vital_hosts(&self, next: &Machine) -> Result<()> {
        let others = self.machines.iter().filter(|it| it.is_vital() && it.is_member() && it.name() != next.name());
        let wait = |machine| async move { Probe::new(self, machine).await_health(false).await };
        all(others.filter(|_| !self.journal.is_dry_run).map(wait).collect()).await.map(drop)
    }

    /// Changes one host, and reverts the change unless the host is healthy afterwards.
    async fn reconfigure(&self, machine: &Machine, parts: &BTreeSet<Due>, config: String) -> Result<()> {
        let text = concat!(include_str!("scripts/pods.sh"), include_str!("scripts/reconfigure.sh"));
        let script = Script::new("applying the new settings", text).arguments([self.timeout.as_secs().to_string()]);
        let script = script.arguments(parts.iter().map(|part| part.name())).scratch_file("kubeadm.yaml", config);
        let change = async {
            machine.session.run(script).await?;
            Probe::new(self, machine).await_health(false).await
        };
        let Err(error) = change.await else { return self.keep_change(machine).await };
        Err(match self.take_back(machine).await {
            Ok(()) => error
                .with_hint(format!("{} has its earlier settings again, and no later host was changed", machine.name())),
            Err(also) => error
                .with_detail(format!("restoring the earlier settings failed too: {also}"))
                .with_hint("run again to retry that"),
        })
    }

    async fn keep_change(&self, machine: &Machine) -> Result<()> {
        machine.session.run(Script::new("keeping the new settings", r#"rm -rf "$state/before""#)).await.map(drop)
    }

    async fn take_back(&self, machine: &Machine) -> Result<()> {
        if !self.journal.permits(machine.name(), "restore its earlier settings") {
            return Ok(());
        }
        let text = concat!(include_str!("scripts/pods.sh"), include_str!("scripts/take-back.sh"));
        machine
            .session
            .run(Script::new("restoring the earlier settings", text).arguments([self.timeout.as_secs().to_string()]))
            .await?;
        Probe::new(self, machine).await_health(false).await
    }

    /// Confirms or reverts a change that an interrupted run has made. This comes first, because the change may be why
    /// the API is down.
    pub(super) async fn settle_unjudged_changes(&self) -> Result<()> {
        for machine in
            self.machines.iter().filter(|it| it.is_in_service() && it.facts.has_unjudged_change).collect::<Vec<_>>()
        {
            if !Probe::new(self, machine).is_healthy().await {
                self.take_back(machine).await?;
            } else if !self.journal.is_dry_run {
                self.keep_change(machine).await?;
            }
        }
        Ok(())
    }

    fn etcd_settings(&self) -> (Value, String) {
        let settings = self.kubeadm().etcd_settings();
        let digest = Digest::of(settings.to_string().as_bytes()).hex();
        (settings, digest)
    }

    /// What a host of a separate etcd keeps, since kubeadm stores no settings for it.
    pub(super) fn etcd_settings_record(&self) -> File {
        File::public(ETCD_SETTINGS, self.etcd_settings().1)
    }

    pub(super) fn has_outdated_etcd(&self, machine: &Machine) -> bool {
        let Machine { facts, host, .. } = machine;
        if !host.identity.is_etcd_only() || !machine.is_in_service() || machine.has_current_etcd.load(Ordering::Relaxed)
        {
            return false;
        }
        let (settings, digest) = self.etcd_settings();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let image = format!("{}/etcd:{}", text(&settings["imageRepository"]), text(&settings["imageTag"]));
        let flags = items(&settings["extraArgs"])
            .iter()
            .map(|flag| format!("--{}={}", text(&flag["name"]), text(&flag["value"])));
        // Without the record, the manifest still shows a setting that has come or changed.
        let is_in_manifest = || flags.chain([image]).all(|wanted| facts.etcd_manifest.contains(&wanted));
        facts.is_due(Due::Etcd)
            || !facts.etcd_settings.as_ref().map_or_else(is_in_manifest, |recorded| *recorded == digest)
    }

    pub(super) async fn reconfigure_etcd_host(&self, machine: &Machine) -> Result<()> {
        machine.has_current_etcd.store(true, Ordering::Relaxed);
        if self.journal.permits(machine.name(), "restart etcd with its new image or settings") {
            self.reconfigure(
                machine,
                &[Due::Etcd].into(),
                self.kubeadm().running_etcd_member(&machine.host, machine.ip),
            )
            .await?;
            machine.session.run(Script::clear([Due::Etcd]).files([self.etcd_settings_record()])).await?;
        }
        Ok(())
    }

    async fn configure_addons(&self, work: &BTreeSet<Due>) -> Result<()> {
        let Some(first) = self.members(Role::ControlPlane).next() else { return Ok(()) };
        let has = |part: &str| self.payload.distribution.images.contains_key(part);
        let install = |name: &'static str| {
            let script = Script::new(
                format!("kubeadm init phase addon {name}"),
                r#"detached kubeadm init phase addon "$1" --config "$scratch/kubeadm.yaml""#,
            );
            first.session.run(
                script
                    .arguments([name])
                    .scratch_file("kubeadm.yaml", self.kubeadm().control_plane(&first.host, first.ip)),
            )
        };
        if has("coredns") && work.contains(&Due::Dns) && self.journal.permits(CLUSTER, "update CoreDNS") {
            install("coredns").await?;
        }
        let is_due = work.contains(&Due::KubeProxy)
            || first.facts.is_due(Due::KubeProxy)
            || self.has_outdated_kube_proxy().await?;
        if has("kube-proxy") && is_due && self.journal.permits(CLUSTER, "restart kube-proxy with its new settings") {
            first.session.run(Script::remind(Due::KubeProxy)).await?;
            install("kube-proxy").await?;
            let daemon_sets = Resource::built_in("apps/v1", "DaemonSet", "daemonsets", true);
            let annotations = json!({"kubectl.kubernetes.io/restartedAt": format!("{:.0}", jiff::Timestamp::now())});
            let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
            self.cluster()
                .await?
                .patch(&daemon_sets, &daemon_sets.id(SYSTEM, "kube-proxy"), PatchKind::Merge, &patch)
                .await?;
            first.session.run(Script::clear([Due::KubeProxy])).await?;
        }
        Ok(())
    }

    async fn has_outdated_kube_proxy(&self) -> Result<bool> {
        let found = self
            .cluster()
            .await?
            .get(&Resource::config_maps(), &Resource::config_maps().id(SYSTEM, "kube-proxy"))
            .await?;
        let Some(Value::Object(data)) = found.map(|mut found| found["data"].take()) else { return Ok(false) };
        let text = |key: &str| data.get(key).and_then(Value::as_str).unwrap_or_default();
        let live = yaml::first_document::<Value>(text("config.conf"), "kube-proxy")?.unwrap_or_default();
        let overlay = self.spec.kubeadm.get("KubeProxyConfiguration");
        Ok(overlay.is_some_and(|overlay| first_difference(overlay, &live).is_some())
            || self.balancer.is_some() && !text("kubeconfig.conf").contains(&self.endpoint_url()))
    }

    fn endpoint_url(&self) -> String {
        format!("https://{}", self.endpoint)
    }

    /// For a cluster that began with one control plane, whose address was the endpoint.
    async fn move_to_own_endpoint(&self) -> Result<()> {
        if self.balancer.is_none() {
            return Ok(());
        }
        let (cluster, id, url) = (
            self.cluster().await?,
            Resource::config_maps().id(Some("kube-public"), "cluster-info"),
            self.endpoint_url(),
        );
        let stored = cluster.get(&Resource::config_maps(), &id).await?.unwrap_or_default();
        let kubeconfig =
            yaml::first_document::<Value>(stored["data"]["kubeconfig"].as_str().unwrap_or_default(), "cluster-info")?;
        let mut kubeconfig = kubeconfig.unwrap_or_default();
        if let Some(server) = kubeconfig.pointer_mut("/clusters/0/cluster/server").filter(|server| **server != url)
            && self.journal.permits(CLUSTER, format!("announce the endpoint {}", self.endpoint))
        {
            *server = url.as_str().into();
            let patch = json!({"data": {"kubeconfig": yaml::to_string(&kubeconfig)}});
            cluster.patch(&Resource::config_maps(), &id, PatchKind::Merge, &patch).await?;
        }
        // The kubelet of a control plane may use its own API server, as kubeadm has it do.
        let is_behind = |machine: &&Machine| {
            let own = format!("https://{}", SocketAddr::new(machine.ip, self.spec.api_port()));
            machine.is_in_service()
                && machine.facts.kubelet_server.as_ref().is_some_and(|server| *server != url && *server != own)
        };
        for machine in self.machines.iter().filter(is_behind).collect::<Vec<_>>() {
            if self.journal.permits(machine.name(), format!("point its kubelet to {}", self.endpoint)) {
                let script = Script::new("pointing the kubelet to the endpoint", include_str!("scripts/endpoint.sh"));
                machine.session.run(script.arguments([&url])).await?;
                Probe::new(self, machine)
                    .await_health(true)
                    .await
                    .map_err(|error: Error| error.with_hint("no later host was changed"))?;
            }
        }
        Ok(())
    }
}
