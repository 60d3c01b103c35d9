//! Builds a cluster from a backup, on hosts that hold none.
//!
//! The first member of etcd starts from the snapshot, and the first control plane from the backup's keys. All other hosts
//! join as they would join any cluster.

use serde_json::json;

use super::backup::{Backup, OF_CONTROL_PLANE, OF_ETCD};
use super::plan::Problem;
use super::quorum::peer_url;
use super::records::{Phase, RESTORING};
use super::script::{File, FileContent, Script};
use super::spec::Role;
use super::{Build, Machine, all, mark_file};
use crate::cluster::{PatchKind, Resource, Writer};
use crate::error::Result;
use crate::version::Version;

impl Backup {
    /// The name of the reminder that the first host keeps until the restore is done. It lets the same command continue,
    /// and refuses any other backup.
    fn reminder(&self) -> String {
        format!("{RESTORING}{:.16}", self.snapshot.digest.hex())
    }
}

impl Build {
    pub(super) fn restore_problems(&self) -> Vec<Problem> {
        let Some(backup) = &self.backup else { return Vec::new() };
        let (theirs, ours) = (&backup.description.kubernetes_version, &self.payload.distribution.version);
        let minor = |version: &str| Version::parse(version).ok().map(|version| (version.major, version.minor));
        let members =
            Vec::from_iter(self.machines.iter().filter(|it| it.is_in_service() && it.host.identity.runs_kubelet()));
        let is_resumed = members.iter().any(|machine| machine.facts.due.contains(&backup.reminder()));
        let mut problems = Vec::new();
        if backup.cluster() != self.spec.name {
            problems.push(Problem::general(format!("the backup is of the cluster `{}`", backup.cluster())));
        }
        if minor(theirs) != minor(ours) {
            problems.push(Problem::general(format!("the backup is of Kubernetes {theirs}, and the bundle has {ours}")));
        }
        let text = "it is part of a cluster, and a restore needs hosts that `deployer cluster reset` has emptied";
        problems.extend(members.iter().filter(|_| !is_resumed).map(|machine| Problem::on(machine.name(), text)));
        problems
    }

    /// Gives the host that starts the cluster, or its separate etcd, its part of the backup.
    pub(super) async fn restore_on(&self, machine: &Machine) -> Result<()> {
        let Some(backup) = &self.backup else { return Ok(()) };
        let (host, created) = (&machine.host, &backup.description.created);
        if !self.journal.permits(machine.name(), format!("restore the backup of {created}")) {
            return Ok(());
        }
        let runs_etcd = self.spec.runs_etcd(&host.identity);
        let names = OF_CONTROL_PLANE
            .iter()
            .filter(|_| host.has(Role::ControlPlane))
            .chain(OF_ETCD.iter().filter(|_| runs_etcd));
        let mut script = Script::new("restoring the backup", include_str!("scripts/restore.sh"))
            .arguments([backup.reminder()])
            .files(names.map(|name| File::private(*name, backup.keys[*name].clone())))
            .files([mark_file("attempt", &self.spec, &host.identity, Phase::Initialising)]);
        if runs_etcd {
            let image = &self.payload.distribution.images["etcd"];
            let image = format!("{}:{}", image.name(), image.tag.as_deref().unwrap_or_default());
            script = script
                .arguments([image, host.name().into(), peer_url(machine.ip)])
                .input(vec![FileContent::Stored(backup.snapshot.clone())]);
        }
        machine.session.run(script).await.map(drop)
    }

    /// Marks the host's Node as not Ready. The snapshot says that it is Ready, and kubeadm refuses to join such a host.
    /// Deleting the Node would lose its labels, its taints and its pods.
    pub(super) async fn mark_node_absent(&self, cluster: &Writer, name: &str) -> Result<()> {
        let condition = json!({"type": "Ready", "status": "Unknown", "reason": "Restored", "message": "The host has yet to join again."});
        let patch = json!({"status": {"conditions": [condition]}});
        Ok(cluster
            .patch_status(&Resource::nodes(), &Resource::nodes().id(None, name), PatchKind::Merge, &patch)
            .await
            .map(drop)?)
    }

    /// Deletes the reminder once the cluster is complete, so that no later restore continues on it.
    pub async fn finish_restore(&self) -> Result<()> {
        let has_reminder =
            |machine: &&Machine| self.backup.is_some() || machine.facts.due.iter().any(|it| it.starts_with(RESTORING));
        let forget = || Script::new("ending the restore", r#"rm -f "$state/due/$1"*"#).arguments([RESTORING]);
        let hosts = self.machines.iter().filter(has_reminder).filter(|_| !self.journal.is_dry_run);
        all(hosts.map(|machine| machine.session.run(forget())).collect()).await.map(drop)
    }
}
