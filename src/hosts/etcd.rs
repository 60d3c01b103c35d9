//! Adds and removes members of etcd, and runs it on hosts of its own.

use std::net::IpAddr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::plan::Action;
use super::quorum::{Member, can_spare, client_url, peer_url};
use super::records::Phase;
use super::script::{File, Script};
use super::spec::Role;
use super::ssh::Session;
use super::{Build, Machine, marking, persist};
use crate::error::{Error, ErrorKind, Result};

const AUTHORITY: [&str; 2] = ["/etc/kubernetes/pki/etcd/ca.crt", "/etc/kubernetes/pki/etcd/ca.key"];
/// etcd refuses changes for some seconds after a member has come or gone, and during an election.
const SETTLING: Duration = Duration::from_secs(45);

#[derive(Deserialize)]
struct List {
    members: Vec<Member>,
}

/// A working member, through which to talk to etcd.
pub(super) struct Etcd<'a> {
    pub via: &'a Machine,
    /// When it was asked.
    pub members: Vec<Member>,
}

impl<'a> Etcd<'a> {
    async fn through(via: &'a Machine) -> Result<Self> {
        let printed =
            via.session.run(etcdctl(via.ip, &["member", "list"])).await.map_err(|error| error.retryable(true))?;
        let List { members } = serde_json::from_str(&printed)
            .map_err(|why| Error::new(ErrorKind::Program, "the members of etcd cannot be read").because(why))?;
        Ok(Self { via, members })
    }

    /// A member that gives no answer counts as unhealthy.
    pub async fn with_health(mut self) -> Result<Self> {
        let (printed, _) = self.via.session.attempt(etcdctl(self.via.ip, &["endpoint", "health", "--cluster"])).await?;
        let answers: Vec<Value> = serde_json::from_str(&printed).unwrap_or_default();
        for member in &mut self.members {
            let is_own = |answer: &&Value| member.client_urls.iter().any(|url| answer["endpoint"] == *url);
            member.is_healthy = answers.iter().filter(is_own).any(|answer| answer["health"] == true);
        }
        Ok(self)
    }

    pub fn member_of(&self, name: &str, ip: IpAddr) -> Option<&Member> {
        self.members.iter().find(|member| member.belongs_to(name, ip))
    }

    async fn change(&self, arguments: &[&str]) -> Result<()> {
        self.via.session.run(etcdctl(self.via.ip, arguments)).await.map(drop).map_err(|error| error.retryable(true))
    }
}

/// Fails unless the host's own member can commit a request, for which etcd needs its quorum.
pub(super) async fn check_member(session: &Session, ip: IpAddr) -> Result<()> {
    session.run(etcdctl(ip, &["endpoint", "health"])).await.map(drop)
}

/// By default etcdctl asks 127.0.0.1, where the member of an IPv6 host does not listen.
fn etcdctl(ip: IpAddr, arguments: &[&str]) -> Script {
    let shown = format!("etcdctl {}", arguments.join(" "));
    Script::new(shown, include_str!("scripts/etcdctl.sh"))
        .arguments(["--endpoints", &client_url(ip)])
        .arguments(arguments.iter().copied())
}

impl Build {
    fn etcd_role(&self) -> Role {
        if self.spec.has_external_etcd() { Role::Etcd } else { Role::ControlPlane }
    }

    /// Fails unless etcd has a quorum.
    pub(super) async fn etcd(&self) -> Result<Etcd<'_>> {
        let ask = || async {
            let mut outcome = Err(Error::new(ErrorKind::NotFound, "no host is a member"));
            for machine in self.members(self.etcd_role()).collect::<Vec<_>>() {
                outcome = Etcd::through(machine).await;
                if outcome.is_ok() {
                    break;
                }
            }
            outcome
        };
        persist(SETTLING, ask).await.map_err(|error| error.context("etcd does not answer, or has no quorum"))
    }

    /// Removes a member unless that costs the quorum.
    pub(super) async fn remove_etcd_member(&self, host: &str, id: u64) -> Result<()> {
        if !self.journal.permits(host, "remove its member of etcd") {
            return Ok(());
        }
        let remove = || async {
            let etcd = self.etcd().await?.with_health().await?;
            if etcd.members.iter().all(|member| member.id != id) {
                return Ok(());
            }
            can_spare(&etcd.members, &[id]).map_err(|why| kept(host, &why).retryable(true))?;
            etcd.change(&["member", "remove", &format!("{id:x}")]).await
        };
        persist(SETTLING, remove).await
    }

    /// Fails for a host that was pruned while it was down. It still looks like a member when it comes back.
    pub(super) async fn refuse_former_members(&self) -> Result<()> {
        let rosters: Vec<_> = self.members(Role::ControlPlane).filter_map(|it| it.facts.roster.as_ref()).collect();
        let is_doubtful = |it: &&Machine| {
            rosters.iter().any(|roster| roster.hosts.iter().all(|host| host.identity.name != it.name()))
        };
        for machine in self.members(self.etcd_role()).filter(is_doubtful).collect::<Vec<_>>() {
            if self.etcd().await?.member_of(machine.name(), machine.ip).is_none() {
                let message = format!("host {} was removed from the cluster, and still has its state", machine.name());
                return Err(Error::new(ErrorKind::Conflict, message)
                    .with_hint("run `kubeadm reset` on the host, and the next run joins it again"));
            }
        }
        Ok(())
    }

    /// Removes the members that are left from an unfinished attempt, from a rebuilt host, or from a dead host that is
    /// being pruned. etcd accepts no new member while one is missing.
    pub(super) async fn remove_stale_etcd_members(&self) -> Result<()> {
        let joining: Vec<_> = self.with_role(self.etcd_role()).filter(|machine| !machine.is_member()).collect();
        if joining.is_empty() || self.members(self.etcd_role()).next().is_none() {
            return Ok(());
        }
        let etcd = self.etcd().await?.with_health().await?;
        let mut stale = Vec::new();
        for member in &etcd.members {
            let departed = self.departed.iter().find(|it| member.belongs_to(&it.host.identity.name, it.host.ip));
            if let Some(heir) = joining.iter().find(|it| member.name == it.name() || member.is_at(it.ip)) {
                if member.is_healthy && !heir.host_plan.resets {
                    let message = format!(
                        "host {}: the member {} of etcd is alive at {}",
                        heir.name(),
                        member.name,
                        member.peer_urls.join(", ")
                    );
                    return Err(Error::new(ErrorKind::Conflict, message).with_hint("give a new machine a new name"));
                }
                stale.push((heir.name(), member));
            } else if let Some(departed) = departed.filter(|_| self.prunes && !member.is_healthy) {
                stale.push((&departed.host.identity.name, member));
            }
        }
        // A healthy one may be needed for the quorum until the dead are gone.
        stale.sort_by_key(|(_, member)| member.is_healthy);
        for (host, member) in stale {
            self.remove_etcd_member(host, member.id).await?;
        }
        Ok(())
    }

    /// Starts a separate etcd with one member, and adds the others one at a time.
    pub async fn ensure_etcd(&self) -> Result<()> {
        let mut new: Vec<_> = self.with_role(Role::Etcd).filter(|machine| !machine.is_member()).collect();
        new.sort_by_key(|machine| machine.host_plan.action != Action::Initialise);
        for machine in new {
            if machine.host_plan.action == Action::Initialise {
                self.restore_on(machine).await?;
            }
            match machine.host_plan.action {
                Action::Initialise if self.journal.permits(machine.name(), "start etcd") => {
                    self.start_etcd(machine).await?
                }
                Action::Join if self.journal.permits(machine.name(), "join etcd") => self.join_etcd(machine).await?,
                _ => continue,
            }
            machine.session.run(marking(&self.spec, &machine.host.identity, Phase::Member)).await?;
            machine.note_joined();
        }
        Ok(())
    }

    async fn start_etcd(&self, machine: &Machine) -> Result<()> {
        machine.session.run(marking(&self.spec, &machine.host.identity, Phase::Initialising)).await?;
        self.start_member(machine, &[format!("{}={}", machine.name(), peer_url(machine.ip))]).await?;
        persist(self.timeout, || Etcd::through(machine)).await.map(drop)
    }

    /// Joins the host as a learner. A learner has no vote, so etcd keeps its quorum even if the host does not start.
    async fn join_etcd(&self, machine: &Machine) -> Result<()> {
        machine.session.run(marking(&self.spec, &machine.host.identity, Phase::Joining)).await?;
        machine.session.run(Script::copy(self.etcd_files(&AUTHORITY).await?)).await?;
        let url = peer_url(machine.ip);
        let add = || async {
            let etcd = self.etcd().await?;
            if etcd.members.iter().all(|member| !member.is_at(machine.ip)) {
                etcd.change(&["member", "add", machine.name(), "--learner", "--peer-urls", &url]).await?;
            }
            Ok(etcd.members)
        };
        let others = persist(SETTLING, add).await?.into_iter().filter(|member| !member.is_at(machine.ip));
        let peers = others.map(|member| format!("{}={}", member.name, member.peer_urls.concat()));
        self.start_member(machine, &peers.chain([format!("{}={url}", machine.name())]).collect::<Vec<_>>()).await?;

        let promote = || async {
            let etcd = self.etcd().await?;
            match etcd.members.iter().find(|member| member.is_at(machine.ip) && member.is_learner) {
                Some(learner) => etcd.change(&["member", "promote", &format!("{:x}", learner.id)]).await,
                None => Ok(()),
            }
        };
        persist(self.timeout, promote).await?;
        persist(self.timeout, || Etcd::through(machine)).await.map(drop)
    }

    async fn start_member(&self, machine: &Machine, peers: &[String]) -> Result<()> {
        let config = self.kubeadm().etcd_member(&machine.host, machine.ip, peers);
        let script = Script::new("kubeadm init phase etcd local", include_str!("scripts/etcd.sh"));
        machine
            .session
            .run(script.scratch_file("kubeadm.yaml", config).files([self.etcd_settings_record()]))
            .await
            .map(drop)
    }

    /// Files of a member of the separate etcd, if there is one. They pass through memory only.
    pub(super) async fn etcd_files(&self, paths: &[&str]) -> Result<Vec<File>> {
        let mut files = Vec::new();
        let Some(member) = self.members(Role::Etcd).next() else { return Ok(files) };
        for path in paths {
            files.push(File::private(*path, member.session.run(Script::read(path)).await?));
        }
        Ok(files)
    }
}

pub(super) fn kept(host: &str, why: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("host {host} stays in the cluster: {why}"))
}
