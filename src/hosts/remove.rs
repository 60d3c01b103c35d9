//! Removes hosts from a cluster, and resets the hosts of a whole cluster.

use std::sync::atomic::{AtomicBool, Ordering};

use super::etcd::kept;
use super::facts::Facts;
use super::plan::Problem;
use super::quorum::can_spare;
use super::records::{self, Enrolled, Phase, ROSTER};
use super::script::{File, Script};
use super::spec::{Identity, Role, Spec, Ssh};
use super::ssh::Session;
use super::{Build, Journal, Machine, Visitor, all, each, mark_file, marking, refusal};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::Digest;

/// A host that is in the cluster, and no longer in the file.
pub(super) struct Departed {
    pub host: Enrolled,
    /// The connection to the host, or the reason why it cannot be reset.
    session: Result<Session>,
    is_removed: AtomicBool,
}

impl Departed {
    pub fn is_removed(&self) -> bool {
        self.is_removed.load(Ordering::Relaxed)
    }
}

impl Visitor<'_> {
    /// Connects to a host that has left the file, if it `is_wanted` and still the machine that it was.
    pub(super) async fn find(&self, host: Enrolled, is_wanted: bool, authorities: &[Digest]) -> Result<Departed> {
        let Ssh { identity_file, config_file, .. } = self.spec.ssh.clone();
        let identity =
            Identity { ssh: Ssh { identity_file, config_file, ..host.identity.ssh.clone() }, ..host.identity.clone() };
        let session = match is_wanted {
            true => self.visit(&identity).await.and_then(|(session, facts)| {
                let is_ours = facts.is_still(&self.spec.name, &identity.name, authorities);
                is_ours.then_some(session).ok_or_else(|| Error::input("it is no longer part of this cluster"))
            }),
            false => Err(Error::input("it was not asked")),
        };
        match session {
            // Another run is at work on it.
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(refusal(vec![Problem::of(&identity.name, &error)]))
            }
            session => Ok(Departed { host, session, is_removed: AtomicBool::new(false) }),
        }
    }
}

impl Build {
    /// The names of the hosts that have left the file, and are still in the cluster.
    pub fn departed(&self) -> Vec<&str> {
        self.departed.iter().filter(|it| !it.is_removed()).map(|it| it.host.identity.name.as_str()).collect()
    }

    pub async fn prune(&self) -> Result<()> {
        if !self.prunes || self.departed.is_empty() {
            return Ok(());
        }
        let mut leaving: Vec<_> = self.departed.iter().map(|departed| (departed, None)).collect();
        if self.departed.iter().any(|it| self.spec.runs_etcd(&it.host.identity)) {
            let etcd = self.etcd().await?.with_health().await?;
            leaving
                .iter_mut()
                .for_each(|(it, member)| *member = etcd.member_of(&it.host.identity.name, it.host.ip).cloned());
            let ids: Vec<_> = leaving.iter().filter_map(|(_, member)| Some(member.as_ref()?.id)).collect();
            can_spare(&etcd.members, &ids).map_err(|why| kept(&self.departed().join(", "), &why))?;
        }
        // With the dead gone first, the quorum is at its safest all along.
        leaving.sort_by_key(|(_, member)| member.as_ref().is_none_or(|member| member.is_healthy));
        for (departed, member) in leaving {
            self.remove(departed, member.map(|member| member.id)).await?;
        }
        Ok(())
    }

    /// The roster changes last, so a later run finishes what this one does not.
    async fn remove(&self, departed: &Departed, etcd_member: Option<u64>) -> Result<()> {
        let (host, name) = (&departed.host.identity, departed.host.identity.name.as_str());
        if host.is_node() {
            self.drain(name).await?;
        }
        if let (Ok(session), false) = (&departed.session, self.journal.is_dry_run) {
            // Should it be put back into the file before this is done, it must join anew.
            session.run(marking(&self.spec, host, Phase::Leaving)).await?;
        }
        if let Some(id) = etcd_member {
            self.remove_etcd_member(name, id).await?;
        }
        match &departed.session {
            Ok(session) => wipe(session, &self.spec, host, &self.journal).await?,
            Err(why) => self.journal.observer.warn(not_reset(name, why)),
        }
        if self.journal.permits(name, "remove it from the cluster") {
            self.cluster().await?.delete(&Resource::nodes(), &Resource::nodes().id(None, name), None).await?;
            departed.is_removed.store(true, Ordering::Relaxed);
            let record = || Script::copy([File::public(ROSTER, records::encode(&self.roster()))]);
            all(self.members(Role::ControlPlane).map(|machine| machine.session.run(record())).collect()).await?;
        }
        Ok(())
    }

    pub(super) async fn reset_attempt(&self, machine: &Machine) -> Result<()> {
        if self.journal.permits(machine.name(), "reset an unfinished attempt") {
            // Its mark stays, so the next run decides as this one did.
            let phase = machine.facts.phase().unwrap_or(Phase::Leaving);
            machine.session.run(reset_script(&self.spec, &machine.host.identity, phase)).await?;
        }
        Ok(())
    }
}

/// Takes the cluster off each host that bears its mark, in the file or not.
pub(crate) async fn reset(spec: &Spec, journal: &Journal) -> Result<()> {
    let visitor = Visitor::new(spec, journal)?;
    let visits = each(spec.hosts.iter().map(|host| visitor.visit(&host.identity)).collect()).await;
    let unreachable =
        spec.hosts.iter().zip(&visits).filter_map(|(host, it)| Some(Problem::of(host.name(), it.as_ref().err()?)));
    let problems: Vec<_> = unreachable.collect();
    if !problems.is_empty() {
        return Err(refusal(problems).with_hint("if a host is gone for good, remove it from the file"));
    }
    let mut ours: Vec<(&Identity, Session, Facts)> = Vec::new();
    for (host, (session, facts)) in spec.hosts.iter().zip(visits.into_iter().flatten()) {
        match &facts.mark {
            _ if facts.is_marked_for(&spec.name) => ours.push((&host.identity, session, facts)),
            None if facts.state.is_empty() => {}
            _ => journal.observer.warn(format!("{} belongs to another cluster, and is left as it is", host.name())),
        }
    }
    let mut names: std::collections::BTreeSet<_> = spec.hosts.iter().map(|host| host.name()).collect();
    let enrolled = ours.iter().filter_map(|(.., facts)| facts.roster.as_ref()).flat_map(|roster| &roster.hosts);
    let authorities: Vec<_> = ours.iter().flat_map(|(.., facts)| facts.authorities()).collect();
    let departed = enrolled.filter(|host| names.insert(&host.identity.name));
    let departed = all(departed.map(|host| visitor.find(host.clone(), true, &authorities)).collect()).await?;
    // These go first, as only the control planes know of them.
    for Departed { host, session, .. } in &departed {
        match session {
            Ok(session) => wipe(session, spec, &host.identity, journal).await?,
            Err(why) => journal.observer.warn(not_reset(&host.identity.name, why)),
        }
    }
    all(ours.iter().map(|(host, session, _)| wipe(session, spec, host, journal)).collect()).await.map(drop)
}

async fn wipe(session: &Session, spec: &Spec, host: &Identity, journal: &Journal) -> Result<()> {
    if journal.permits(&host.name, "reset") {
        session.run(reset_script(spec, host, Phase::Leaving).arguments(["--forget"])).await?;
    }
    Ok(())
}

fn reset_script(spec: &Spec, host: &Identity, phase: Phase) -> Script {
    Script::new("kubeadm reset", include_str!("scripts/reset.sh")).files([mark_file("meanwhile", spec, host, phase)])
}

fn not_reset(host: &str, why: &Error) -> String {
    format!("{host} itself is not reset: {}", why.message())
}
