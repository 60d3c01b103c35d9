//! Initialises the first control plane, and joins the other nodes.

use serde_json::json;

use super::api::SYSTEM;
use super::kubeadm::{DISCOVERY, ETCD_CLIENT, JoinCredentials};
use super::nodes::is_ready;
use super::plan::Action;
use super::records::{self, IN_USE, Phase, ROSTER};
use super::script::{File, Script};
use super::spec::{HookPoint, Role};
use super::{Build, Machine, all, configuration, mark_file, persist};
use crate::cluster::{PatchKind, Query, Resource};
use crate::error::{Error, ErrorKind, Result};

const TOKEN_LABEL: &str = "deployer/join-token";
/// How long a join token is valid. That matters only if a run is killed, because a run deletes its token.
const TOKEN_LIFE: jiff::SignedDuration = jiff::SignedDuration::from_hours(2);

impl Build {
    pub async fn initialise(&self) -> Result<()> {
        self.run_hooks(HookPoint::BeforeInit).await?;
        let first = self.with_role(Role::ControlPlane).find(|machine| machine.host_plan.action == Action::Initialise);
        if let Some(machine) = first {
            self.restore_on(machine).await?;
        }
        if let Some(machine) = first.filter(|it| self.journal.permits(it.name(), "initialise the cluster")) {
            let credentials = JoinCredentials::new()?;
            let script = self
                .kubeadm_script(machine, "init", Phase::Initialising, &credentials)
                .arguments(["--skip-token-print", "--skip-certificate-key-print"])
                .arguments(self.backup.iter().map(|_| "--ignore-preflight-errors=DirAvailable--var-lib-etcd"))
                .scratch_file("kubeadm.yaml", self.kubeadm().init(&machine.host, machine.ip, &credentials))
                .files(self.etcd_files(&ETCD_CLIENT).await?);
            machine.session.run(script).await?;
            machine.note_joined();
        }
        if !self.exists() {
            return Ok(());
        }
        for machine in
            self.members(Role::Etcd).filter(|it| !it.facts.is_in_use && !self.journal.is_dry_run).collect::<Vec<_>>()
        {
            machine.session.run(Script::copy([File::public(IN_USE, "")])).await?;
        }
        self.point_api_servers_to_etcd().await?;
        self.store_etcd_members().await
    }

    /// Control planes join one at a time, as etcd grows by one member at a time, and then the workers together.
    pub async fn join(&self) -> Result<()> {
        let joining = |role| self.with_role(role).filter(|it| it.host_plan.action == Action::Join).collect::<Vec<_>>();
        let (control_planes, workers) = (joining(Role::ControlPlane), joining(Role::Worker));
        let (is_needed, credentials) = (!control_planes.is_empty() || !workers.is_empty(), JoinCredentials::new()?);
        let joins = async {
            if is_needed && !self.journal.is_dry_run {
                self.issue(&credentials, !control_planes.is_empty()).await?;
            }
            for machine in &control_planes {
                self.join_node(machine, "a control plane", &credentials).await?;
            }
            all(workers.iter().map(|machine| self.join_node(machine, "a worker", &credentials)).collect()).await
        };
        let joined = joins.await;
        let revoked = if self.journal.is_dry_run { Ok(()) } else { self.revoke_join_credentials().await };
        joined.and(revoked)?;
        self.label_nodes().await
    }

    async fn join_node(&self, machine: &Machine, part: &str, credentials: &JoinCredentials) -> Result<()> {
        if !self.journal.permits(machine.name(), format!("join as {part}")) {
            return Ok(());
        }
        self.delete_stale_node(machine).await?;
        let config = self.kubeadm().join(&machine.host, machine.ip, credentials);
        let discovery = self.kubeadm().discovery(&self.api().await?.authority);
        let script = self.kubeadm_script(machine, "join", Phase::Joining, credentials);
        machine.session.run(script.scratch_file("kubeadm.yaml", config).scratch_file(DISCOVERY, discovery)).await?;
        machine.note_joined();
        Ok(())
    }

    fn kubeadm_script(&self, machine: &Machine, verb: &str, attempt: Phase, credentials: &JoinCredentials) -> Script {
        let marks = [("attempt", attempt), ("member", Phase::Member)];
        Script::new(format!("kubeadm {verb}"), include_str!("scripts/kubeadm.sh"))
            .arguments([verb])
            .files(marks.map(|(name, phase)| mark_file(name, &self.spec, &machine.host.identity, phase)))
            .files(machine.host.has(Role::ControlPlane).then(|| File::public(ROSTER, records::encode(&self.roster()))))
            .hiding(credentials.secrets())
    }

    async fn issue(&self, credentials: &JoinCredentials, for_control_planes: bool) -> Result<()> {
        let id = Resource::secrets().id(SYSTEM, &format!("bootstrap-token-{}", credentials.id));
        let token = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "bootstrap.kubernetes.io/token",
            "metadata": {"name": id.name, "labels": {TOKEN_LABEL: "true"}},
            "stringData": {
                "token-id": credentials.id,
                "token-secret": credentials.secret,
                "expiration": format!("{:.0}", jiff::Timestamp::now() + TOKEN_LIFE),
                "usage-bootstrap-authentication": "true",
                "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
            },
        });
        self.cluster().await?.patch(&Resource::secrets(), &id, PatchKind::Apply, &token).await?;
        let Some(member) = self.members(Role::ControlPlane).next().filter(|_| for_control_planes) else {
            return Ok(());
        };
        let upload = r#"detached kubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --config "$scratch/kubeadm.yaml""#;
        let config = self.kubeadm().init(&member.host, member.ip, credentials);
        let script = Script::new("kubeadm init phase upload-certs", upload).scratch_file("kubeadm.yaml", config);
        member.session.run(script.hiding(credentials.secrets())).await.map(drop)
    }

    /// Deletes the join tokens, including those that a killed run has left.
    async fn revoke_join_credentials(&self) -> Result<()> {
        let (cluster, secrets) = (self.cluster().await?, Resource::secrets());
        let tokens =
            cluster.list(&secrets, SYSTEM, &Query { metadata_only: true, ..Query::labels(TOKEN_LABEL) }).await?.items;
        let mut names: Vec<_> = tokens.iter().filter_map(|token| token["metadata"]["name"].as_str()).collect();
        if !names.is_empty() {
            names.insert(0, "kubeadm-certs");
        }
        for name in names {
            cluster.delete(&secrets, &secrets.id(SYSTEM, name), None).await?;
        }
        Ok(())
    }

    /// Control planes that join go by the stored configuration.
    async fn store_etcd_members(&self) -> Result<()> {
        if !self.spec.has_external_etcd() {
            return Ok(());
        }
        let (mut stored, urls) =
            (configuration::read(&*self.cluster().await?).await?, json!(self.kubeadm().etcd_urls()));
        match stored.pointer_mut("/etcd/external/endpoints").filter(|endpoints| **endpoints != urls) {
            Some(endpoints) => *endpoints = urls,
            None => return Ok(()),
        }
        self.store_configuration(&stored).await
    }

    /// After a separate etcd has gained or lost a host. One API server restarts at a time.
    async fn point_api_servers_to_etcd(&self) -> Result<()> {
        let urls = self.kubeadm().etcd_urls().join(",");
        let is_behind = |it: &&Machine| it.facts.etcd_servers.as_ref().is_some_and(|servers| *servers != urls);
        let behind =
            self.with_role(Role::ControlPlane).filter(|it| it.host_plan.action == Action::Keep).filter(is_behind);
        for machine in behind.filter(|_| !urls.is_empty()).collect::<Vec<_>>() {
            if !self.journal.permits(machine.name(), "restart the API server with the new members of etcd") {
                continue;
            }
            let script = Script::new("editing the API server's manifest", include_str!("scripts/etcd-servers.sh"));
            machine.session.run(script.arguments([&urls])).await?;
            let (id, flag) = (
                Resource::pods().id(SYSTEM, &format!("kube-apiserver-{}", machine.name())),
                json!(format!("--etcd-servers={urls}")),
            );
            let is_back = || async {
                let pod = self.cluster().await?.get(&Resource::pods(), &id).await?.unwrap_or_default();
                let has_flag =
                    pod["spec"]["containers"][0]["command"].as_array().is_some_and(|words| words.contains(&flag));
                let late = || Error::new(ErrorKind::Timeout, "it has not come back").on(id.clone());
                (has_flag && is_ready(&pod)).then_some(()).ok_or_else(late)
            };
            persist(self.timeout, is_back).await?;
        }
        Ok(())
    }
}
