//! Renews the certificates of a host. That takes no API server, so it also works once they have expired.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::kubeadm::ETCD_CLIENT;
use super::records::Due;
use super::script::Script;
use super::spec::Role;
use super::{Build, Machine};
use crate::error::{Error, ErrorKind, Result};
use crate::yaml;

const RENEWED_WITH: SignedDuration = SignedDuration::from_hours(90 * 24);
const OF_ETCD: [&str; 4] = ["etcd-server", "etcd-peer", "etcd-healthcheck-client", "apiserver-etcd-client"];

/// Whether a certificate that ends at this time is due for renewal.
pub(super) fn ends_soon(expiry: Timestamp) -> bool {
    expiry.duration_since(Timestamp::now()) < RENEWED_WITH
}

impl Machine {
    /// Whether the kubelet's certificate has expired. A kubelet renews its own certificate, but cannot log in to do so
    /// after that.
    fn is_locked_out(&self) -> bool {
        self.facts.kubelet_expiry.is_some_and(|expiry| expiry <= Timestamp::now())
    }
}

impl Build {
    pub(super) fn needs_renewal(&self, machine: &Machine) -> bool {
        let is_due = self.renews_certificates
            || machine.facts.first_expiry.is_some_and(ends_soon)
            || machine.is_locked_out()
            || machine.facts.is_due(Due::Renewal);
        is_due && machine.is_in_service() && machine.host.identity.runs_kubelet()
    }

    pub(super) fn warn_of_expiring_authorities(&self) {
        let first = self.machines.iter().filter_map(|machine| machine.facts.authority_expiry).min();
        if let Some(expiry) = first.filter(|expiry| ends_soon(*expiry)) {
            let message =
                format!("a certificate authority of the cluster expires at {expiry}, and deployer cannot replace it");
            self.journal.observer.warn(message);
        }
    }

    pub(super) async fn renew_certificates(&self, machine: &Machine) -> Result<()> {
        if !self.journal.permits(machine.name(), "renew its certificates") {
            return Ok(());
        }
        let (host, kubeadm) = (&machine.host, self.kubeadm());
        let text = concat!(include_str!("scripts/pods.sh"), include_str!("scripts/renew.sh"));
        let mut script = Script::new("kubeadm certs renew", text).arguments([self.timeout.as_secs().to_string()]);
        if host.has(Role::ControlPlane) {
            // Only a host of a separate etcd can sign this one. Those hosts have had their turn.
            script = script.files(self.etcd_files(&ETCD_CLIENT).await?);
            script = script.arguments(["all"]).scratch_file("kubeadm.yaml", kubeadm.control_plane(host, machine.ip));
        } else if host.has(Role::Etcd) {
            script =
                script.arguments(OF_ETCD).scratch_file("kubeadm.yaml", kubeadm.running_etcd_member(host, machine.ip));
        }
        if machine.is_locked_out() {
            script = script.scratch_file("kubelet.pem", self.kubelet_certificate(machine).await?);
        }
        machine.session.run(script).await.map(drop)
    }

    /// A new certificate for the kubelet of `machine`, followed by its key. Both pass through memory only.
    async fn kubelet_certificate(&self, machine: &Machine) -> Result<Vec<u8>> {
        let failed = || {
            Error::new(ErrorKind::Program, format!("cannot make a certificate for the kubelet of {}", machine.name()))
        };
        let signer = self.members(Role::ControlPlane).next().ok_or_else(failed)?;
        let sign = r#"kubeadm kubeconfig user --config "$scratch/kubeadm.yaml" --org system:nodes --client-name "system:node:$1""#;
        let config = self.kubeadm().control_plane(&signer.host, signer.ip);
        let script = Script::new("kubeadm kubeconfig user", sign)
            .arguments([machine.name()])
            .scratch_file("kubeadm.yaml", config);
        let kubeconfig =
            yaml::first_document::<Value>(&signer.session.run(script).await?, "kubeconfig").map_err(|_| failed())?;
        let user = &kubeconfig.unwrap_or_default()["users"][0]["user"];
        let part = |key: &str| BASE64_STANDARD.decode(user[key].as_str()?).ok();
        part("client-certificate-data")
            .zip(part("client-key-data"))
            .map(|(certificate, key)| [certificate, key].concat())
            .ok_or_else(failed)
    }
}
