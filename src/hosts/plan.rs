//! Decides what to do with each host, from what was read from the hosts and nothing else.
//!
//! Two rules keep a resumed run from destroying a cluster. A cluster is initialised only if no host holds any part of
//! one. A host is reset only if its mark says that our own attempt did not finish, and only if it cannot hold the last
//! copy of a cluster's data.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use super::balancer::Balancer;
use super::facts::Facts;
use super::records::{Enrolled, Phase};
use super::spec::{Endpoint, Host, Role, Spec};
use super::upgrade::version_problem;
use crate::error::Error;

/// What to do with a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HostPlan {
    pub action: Action,
    /// Whether an unfinished attempt must be taken off it first.
    pub resets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Keep,
    /// Become the first control plane, or the first member of a separate etcd.
    Initialise,
    Join,
}

#[derive(Debug)]
pub(super) struct HostsPlan {
    /// In the order of the hosts.
    pub host_plans: Vec<HostPlan>,
    pub endpoint: Endpoint,
    pub balancer: Option<Balancer>,
    /// The hosts that are part of the cluster, and no longer in the file.
    pub departed: Vec<Enrolled>,
}

/// A problem that stops the run before any change.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Problem {
    pub host: Option<String>,
    pub text: String,
}

impl Problem {
    pub fn on(host: &str, text: impl Into<String>) -> Self {
        Self { host: Some(host.to_owned()), text: text.into() }
    }

    pub fn of(host: &str, error: &Error) -> Self {
        let message = error.message().trim_start_matches(&format!("host {host}: "));
        let reason = error.detail().and_then(|detail| detail.lines().last());
        Self::on(host, reason.map_or(message.to_owned(), |reason| format!("{message}: {reason}")))
    }

    pub fn general(text: impl Into<String>) -> Self {
        Self { host: None, text: text.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(f, "{host}: "))?;
        f.write_str(&self.text)
    }
}

/// What a host is to this cluster.
#[derive(Clone, Copy, PartialEq)]
enum Membership {
    Blank,
    Unfinished(Phase),
    Member,
}

struct InspectedHost<'a> {
    host: &'a Host,
    facts: &'a Facts,
    membership: Membership,
}

/// `facts` has an entry for each host, which is `None` if it could not be read. Then there is no plan.
pub(super) fn decide(
    spec: &Spec,
    facts: &[Option<Facts>],
    version: &str,
    prunes: bool,
) -> Result<HostsPlan, Vec<Problem>> {
    let (mut seen, mut problems) = (Vec::new(), Vec::new());
    for (host, facts) in spec.hosts.iter().zip(facts).filter_map(|(host, facts)| Some((host, facts.as_ref()?))) {
        match membership(spec, host, facts) {
            Ok(membership) => seen.push(InspectedHost { host, facts, membership }),
            Err(text) => problems.push(Problem::on(host.name(), text)),
        }
    }
    problems.extend(seen.iter().filter_map(|it| it.conflict(spec, &seen, version)));
    if seen.len() < spec.hosts.len() {
        return Err(problems);
    }

    let founders = [Role::ControlPlane, Role::Etcd]
        .map(|role| founder(&seen, role).map_err(|problem| problems.push(problem)).ok().flatten());
    let departed = departed(&seen);
    let endpoint = endpoint(spec, &seen).map_err(|problem| problems.push(problem)).ok();
    problems.extend(
        endpoint.iter().filter_map(|(it, _)| endpoint_problem(it, &seen, if prunes { &departed } else { &[] })),
    );
    let Some((endpoint, balancer)) = endpoint.filter(|_| problems.is_empty()) else { return Err(problems) };

    let host_plan = |(place, it): (usize, &InspectedHost)| {
        let action = match it.membership {
            _ if !it.host.identity.runs_kubelet() => Action::Keep,
            Membership::Member => Action::Keep,
            _ if founders.contains(&Some(place)) => Action::Initialise,
            _ => Action::Join,
        };
        HostPlan { action, resets: action != Action::Keep && matches!(it.membership, Membership::Unfinished(_)) }
    };
    Ok(HostsPlan { host_plans: seen.iter().enumerate().map(host_plan).collect(), endpoint, balancer, departed })
}

fn membership(spec: &Spec, host: &Host, facts: &Facts) -> Result<Membership, String> {
    let (mark, state) = (facts.mark.as_ref(), facts.state.first());
    if let Some(mark) = mark.filter(|mark| mark.cluster != spec.name) {
        return Err(format!("it belongs to another cluster, `{}`", mark.cluster));
    }
    let membership = match (facts.phase(), state) {
        (None | Some(Phase::Prepared), Some(path)) => {
            return Err(format!("it belongs to another cluster: it has {path}"));
        }
        (None | Some(Phase::Prepared | Phase::Member), None) => return Ok(Membership::Blank),
        (Some(Phase::Member), Some(_)) => Membership::Member,
        (Some(phase), _) => Membership::Unfinished(phase),
    };
    match mark {
        Some(mark) if mark.host != host.name() => {
            Err(format!("it is in the cluster as `{}`, and cannot be renamed", mark.host))
        }
        Some(mark) if mark.role != host.identity.main_role() => Err(format!(
            "it is in the cluster with the role {}; to change that, take it out of the file, prune it, and add it again",
            mark.role.map_or("none", Role::name)
        )),
        _ => Ok(membership),
    }
}

impl InspectedHost<'_> {
    fn is(&self, role: Role) -> bool {
        self.host.identity.main_role() == Some(role)
    }

    fn is_member(&self, role: Role) -> bool {
        self.is(role) && self.membership == Membership::Member
    }

    /// Whether it holds something that was once a working part of a cluster, or may have been.
    fn holds_a_part(&self) -> bool {
        !self.facts.state.is_empty() && self.membership != Membership::Unfinished(Phase::Initialising)
    }

    /// How a member disagrees with the file, the bundle or the other members.
    fn conflict(&self, spec: &Spec, all: &[Self], version: &str) -> Option<Problem> {
        let facts = self.facts;
        // One that has begun to join or leave has the authorities of its cluster, or none.
        match self.membership {
            Membership::Member => {}
            Membership::Unfinished(Phase::Joining | Phase::Leaving) if facts.authority.is_some() => {}
            _ => return None,
        }
        let first = |role| all.iter().find(|other| other.is_member(role));
        let stranger_to = match self.is(Role::Etcd) {
            true => first(Role::Etcd).filter(|first| first.facts.etcd_authority != facts.etcd_authority),
            false => first(Role::ControlPlane).filter(|first| first.facts.authority != facts.authority),
        };
        let has_own_etcd = facts.state.iter().any(|path| path.contains("etcd.yaml") || path.contains("etcd/member"));
        let roster = first(Role::ControlPlane).and_then(|first| first.facts.roster.as_ref());
        let enrolled = roster.and_then(|roster| roster.hosts.iter().find(|it| it.identity.name == self.host.name()));
        // The certificates and peers of the others hang on their addresses.
        let enrolled = enrolled.filter(|_| !self.is(Role::Worker));
        let text = if let Some(other) = stranger_to {
            format!("it belongs to another cluster than {}: their certificate authorities differ", other.host.name())
        } else if self.membership != Membership::Member {
            return None;
        } else if let Some(enrolled) = enrolled.filter(|it| Some(it.ip) != facts.ip(self.host)) {
            format!("it is in the cluster at {}, and cannot change its address", enrolled.ip)
        } else if let Some(text) = facts.version.as_ref().and_then(|running| version_problem(running, version)) {
            text
        } else if let Some(port) = facts.api_port.filter(|port| *port != spec.api_port()) {
            format!("its API server has the port {port}, which cannot become {}", spec.api_port())
        } else if self.is(Role::ControlPlane) && has_own_etcd == spec.has_external_etcd() {
            "etcd cannot move between the control planes and hosts of its own".to_owned()
        } else {
            return None;
        };
        Some(Problem::on(self.host.name(), text))
    }
}

/// The host that starts the cluster, or its separate etcd. `None` if that exists, or is not wanted.
fn founder(seen: &[InspectedHost], role: Role) -> Result<Option<usize>, Problem> {
    if seen.iter().any(|it| it.is_member(role)) || !seen.iter().any(|it| it.is(role)) {
        return Ok(None);
    }
    let is_witness = |it: &&InspectedHost| match role {
        // A separate etcd is there before the first control plane, and holds nothing until then.
        Role::ControlPlane if it.is(Role::Etcd) => it.facts.is_in_use,
        _ => it.holds_a_part(),
    };
    let witnesses: Vec<_> = seen.iter().filter(is_witness).map(|it| it.host.name()).collect();
    if !witnesses.is_empty() {
        return Err(Problem::general(format!(
            "no {} host is a working member, but the cluster has left its state on {}; \
             put such a member back into the file, or start anew with `deployer cluster reset`",
            role.name(),
            witnesses.join(", ")
        )));
    }
    let candidates = || seen.iter().enumerate().filter(|(_, it)| it.is(role));
    let is_endpoint = |it: &InspectedHost| it.facts.ip(it.host).is_some_and(|ip| it.facts.endpoint.contains(&ip));
    Ok(candidates().find(|(_, it)| is_endpoint(it)).or(candidates().next()).map(|(place, _)| place))
}

fn departed(seen: &[InspectedHost]) -> Vec<Enrolled> {
    let mut names: BTreeSet<_> = seen.iter().map(|it| it.host.name()).collect();
    let rosters = seen.iter().filter(|it| it.is_member(Role::ControlPlane)).filter_map(|it| it.facts.roster.as_ref());
    rosters.flat_map(|roster| &roster.hosts).filter(|host| names.insert(&host.identity.name)).cloned().collect()
}

/// Chooses the endpoint. An existing endpoint may change only to one that the cluster provides, and only from a host's
/// address or from the nodes' proxies. Such a change breaks nothing outside the cluster.
fn endpoint(spec: &Spec, seen: &[InspectedHost]) -> Result<(Endpoint, Option<Balancer>), Problem> {
    let own = Balancer::wanted_by(spec).map(|(balancer, endpoint)| (endpoint, Some(balancer)));
    let wanted = spec.endpoint.clone().map(|endpoint| (endpoint, None)).or(own);
    let members = seen.iter().filter(|it| it.is_member(Role::ControlPlane));
    let Some(roster) = members.filter_map(|it| it.facts.roster.as_ref()).next() else {
        let first = seen.iter().find(|it| it.is(Role::ControlPlane)).and_then(|it| it.facts.ip(it.host));
        let direct = first.map(|ip| (Endpoint { host: ip.to_string(), port: spec.api_port() }, None));
        return wanted.or(direct).ok_or_else(|| Problem::general("no control plane has an address"));
    };
    let present = (roster.endpoint.clone(), roster.balancer);
    let may_move = roster.balancer == Some(Balancer::LocalProxy)
        || roster.hosts.iter().any(|it| it.ip.to_string() == roster.endpoint.host);
    let refusal =
        |text: String| Err(Problem::general(format!("the cluster's endpoint is {}, {text}", roster.endpoint)));
    match wanted {
        Some(wanted) if wanted == present || may_move && wanted.1.is_some() => Ok(wanted),
        None | Some((_, Some(Balancer::LocalProxy))) if roster.balancer == Some(Balancer::VirtualAddress) => {
            refusal("so `virtualAddress` has to stay in the file".into())
        }
        None | Some((_, Some(Balancer::LocalProxy))) => Ok(present),
        Some((wanted, _)) => refusal(format!("and cannot become {wanted}")),
    }
}

/// Checks that the endpoint still leads to a control plane afterwards. An endpoint that is not the address of a host
/// belongs to a load balancer, and is not checked.
fn endpoint_problem(endpoint: &Endpoint, seen: &[InspectedHost], removed: &[Enrolled]) -> Option<Problem> {
    let member = seen.iter().find(|it| it.is_member(Role::ControlPlane))?;
    let mut targets = endpoint.host.parse().map_or_else(|_| member.facts.endpoint.clone(), |ip: IpAddr| [ip].into());
    if targets.is_empty() && removed.iter().any(|host| host.identity.roles.contains(&Role::ControlPlane)) {
        let text = format!(
            "deployer cannot tell which hosts the endpoint {endpoint} leads to, so it cannot remove a control plane"
        );
        return Some(Problem::general(format!("{text}; keep `endpoint` in the file, and let the hosts resolve it")));
    }
    // A host's address of the other family would pass for a load balancer's.
    let is_like_ours = |ip: &IpAddr| member.facts.ip(member.host).is_some_and(|own| own.is_ipv4() == ip.is_ipv4());
    if targets.iter().any(is_like_ours) {
        targets.retain(is_like_ours);
    }
    let leaving = |ip: &IpAddr| {
        let host = removed.iter().find(|host| host.ip == *ip || host.identity.address.parse() == Ok(*ip));
        host.map(|host| host.identity.name.as_str())
    };
    let outside = |ip: &IpAddr| {
        let host = seen.iter().find(|it| it.facts.ip(it.host) == Some(*ip) && !it.is_member(Role::ControlPlane));
        host.map(|it| it.host.name())
    };
    let names: Vec<_> = targets.iter().map(|ip| leaving(ip).or(outside(ip))).collect::<Option<_>>()?;
    let why = if targets.iter().any(|ip| leaving(ip).is_some()) { "would be removed" } else { "has yet to join" };
    let text = format!("the endpoint {endpoint} leads only to {}, which {why}", names.join(", "));
    (!names.is_empty()).then(|| Problem::general(format!("{text}; point it to {} first", member.host.name())))
}

#[cfg(test)]
mod tests;
