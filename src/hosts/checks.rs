//! Finds what would keep a host from becoming a part of the cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::balancer::{self, Balancer};
use super::facts::Facts;
use super::payload::Payload;
use super::plan::Problem;
use super::preflight::Preflight;
use super::records::Phase;
use super::registry;
use super::spec::{HookPoint, Host, Role, Spec};
use crate::version::Version;

const MAX_CLOCK_SKEW: i64 = 10;
/// kubeadm dates certificates back by five minutes, and this machine must accept them.
const MAX_OWN_CLOCK_SKEW: i64 = 240;
const SPARE_BYTES: u64 = 1 << 30;

/// `facts` has an entry for each host, which is `None` if it could not be read.
pub(super) fn problems(spec: &Spec, facts: &[Option<Facts>], payload: &Payload) -> Vec<Problem> {
    let seen: Vec<_> = spec.hosts.iter().zip(facts).filter_map(|(host, facts)| Some((host, facts.as_ref()?))).collect();
    let mut problems = duplicates(spec, &seen);
    for (host, facts) in &seen {
        let texts = own_problems(spec, host, facts)
            .into_iter()
            .chain(missing_programs(host, facts, payload))
            .chain(refused_by_kubeadm(spec, host, facts, payload));
        problems.extend(texts.map(|text| Problem::on(host.name(), text)));
    }
    problems.extend(clocks(&seen));
    let holder = seen.iter().find(|(_, facts)| {
        facts.mark.is_none() && spec.virtual_address.is_some_and(|ip| facts.addresses.contains(&ip))
    });
    problems.extend(holder.map(|(host, _)| Problem::on(host.name(), "it has the `virtualAddress` already")));
    problems
}

fn duplicates(spec: &Spec, seen: &[(&Host, &Facts)]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (place, host) in spec.hosts.iter().enumerate() {
        if let Some(first) = spec.hosts[..place].iter().find(|other| other.name() == host.name()) {
            let (one, other) = (&first.identity.address, &host.identity.address);
            problems.push(Problem::on(host.name(), format!("{one} and {other} have the same host name")));
        }
    }
    let mut owners = BTreeMap::new();
    for (host, ip) in seen.iter().filter_map(|(host, facts)| Some((host.name(), facts.ip(host)?))) {
        problems.extend(
            owners.insert(ip, host).map(|other| Problem::on(host, format!("{other} has the same address, {ip}"))),
        );
    }
    problems
}

/// The problems of the host itself.
fn own_problems(spec: &Spec, host: &Host, facts: &Facts) -> Vec<String> {
    let mut texts = Vec::new();
    texts.extend((!facts.has_systemd).then(|| "it does not run systemd".to_owned()));
    let is_own = |ip: &IpAddr| !ip.is_loopback() && (facts.addresses.contains(ip) || facts.addresses.is_empty());
    if !facts.ip(host).as_ref().is_some_and(is_own) {
        let address = facts.ip(host).map_or(host.identity.address.clone(), |ip| ip.to_string());
        texts.push(format!("other hosts cannot reach it at {address}; set `internalAddress`"));
    }
    // A member's ports are in use by the cluster, and so are those of an unfinished attempt.
    let is_new =
        facts.state.is_empty() && facts.phase().is_none_or(|phase| matches!(phase, Phase::Prepared | Phase::Member));
    let mut taken = if is_new { ports(spec, host, facts) } else { Vec::new() };
    taken.extend((host.has(Role::Registry) && facts.registry_certificate.is_none()).then_some(registry::PORT));
    taken.retain(|port| facts.listening.contains(port));
    texts.extend(taken.iter().map(|port| format!("port {port} is in use")));
    if !host.identity.runs_kubelet() {
        return texts;
    }

    if !facts.swap.is_empty() && spec.kubelet.as_ref().is_none_or(|kubelet| kubelet["failSwapOn"] != false) {
        texts.push(format!("swap is on ({}); turn it off, or set `kubelet.failSwapOn: false`", facts.swap.join(", ")));
    }
    texts.extend(facts.missing_modules.iter().map(|module| format!("its kernel lacks {module}")));
    let may_get_a_name = host.files.iter().any(|file| file.path == "/etc/hosts") || has_early_hook(host);
    let is_unknown = is_new && host.identity.is_node() && facts.endpoint.is_empty() && !may_get_a_name;
    if let Some(endpoint) = spec.endpoint.as_ref().filter(|it| is_unknown && it.host.parse::<IpAddr>().is_err()) {
        texts.push(format!("it cannot resolve the endpoint's name, {}", endpoint.host));
    }
    texts
}

fn ports(spec: &Spec, host: &Host, facts: &Facts) -> Vec<u16> {
    // On a host that has been prepared, our proxy is what has its port.
    let has_services = |(balancer, _): (Balancer, _)| !balancer.services_on(&host.identity).is_empty();
    let needs_proxy = facts.mark.is_none() && Balancer::wanted_by(spec).is_some_and(has_services);
    let by_part: [(bool, &[u16]); 4] = [
        (needs_proxy, &[balancer::PORT]),
        (host.identity.is_node(), &[10250]),
        (host.has(Role::ControlPlane), &[spec.api_port(), 10257, 10259]),
        (spec.runs_etcd(&host.identity), &[2379, 2380]),
    ];
    by_part.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, ports)| ports).copied().collect()
}

/// Whether a hook runs before the host is prepared. Such a hook may install what is missing.
fn has_early_hook(host: &Host) -> bool {
    host.hooks.iter().any(|hook| hook.point == HookPoint::BeforePrepare)
}

/// What the host needs, but neither has nor gets from the bundle.
fn missing_programs(host: &Host, facts: &Facts, payload: &Payload) -> Vec<String> {
    let Some(platform) = payload.platform_for(facts) else {
        return vec![format!("it is {}, and the bundle is for {}", facts.platform, payload.platforms())];
    };
    let by_part: [(bool, &[&str]); 3] = [
        (host.identity.runs_kubelet(), &["kubeadm", "kubelet", "containerd", "ctr", "runc"]),
        (host.identity.is_node() && !has_early_hook(host), &["ip", "iptables"]),
        (host.has(Role::Registry), &["registry"]),
    ];
    let needed = by_part.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, programs)| programs);
    let missing: Vec<_> = needed.copied().filter(|name| payload.program(name, platform, facts).is_none()).collect();
    let mut texts = Vec::new();
    texts.extend((!missing.is_empty()).then(|| format!("neither the host nor the bundle has {}", missing.join(", "))));
    let room = payload.room_needed(host, platform).saturating_add(SPARE_BYTES);
    if facts.mark.is_none() && facts.free_bytes < room {
        texts.push(format!("/var/lib has {} MiB free, and needs {} MiB", facts.free_bytes >> 20, room >> 20));
    }
    texts
}

/// kubeadm checks a host only when it initialises or joins it.
fn refused_by_kubeadm(spec: &Spec, host: &Host, facts: &Facts, payload: &Payload) -> Vec<String> {
    let is_member = facts.phase() == Some(Phase::Member) && !facts.state.is_empty();
    let known = payload.platform_for(facts).zip(Version::parse(&payload.distribution.version).ok());
    let Some((platform, version)) = known.filter(|_| host.identity.runs_kubelet() && !is_member) else {
        return Vec::new();
    };
    let is_bundled = &|name: &str| payload.program(name, platform, &Facts::default()).is_some();
    Preflight { spec, host, facts, minor: version.minor, has_early_hook: has_early_hook(host), is_bundled }.problems()
}

/// Finds the hosts whose clocks differ too much from the median.
fn clocks(seen: &[(&Host, &Facts)]) -> Vec<Problem> {
    let mut clocks: Vec<_> =
        seen.iter().filter_map(|(host, facts)| Some((host.name(), facts.clock.clone()?))).collect();
    clocks.sort_by_key(|(_, clock)| *clock.start());
    // Of two in the middle, the one that agrees better with this machine is more likely right.
    let middle =
        [clocks.len().saturating_sub(1) / 2, clocks.len() / 2].into_iter().filter_map(|place| clocks.get(place));
    let Some((name, usual)) = middle.min_by_key(|(_, clock)| clock.start().unsigned_abs()) else { return Vec::new() };
    let gap = |start: i64, end: i64| start.saturating_sub(*usual.end()).max(usual.start().saturating_sub(end));
    let mut problems = Vec::new();
    for (host, seconds) in clocks.iter().map(|(host, clock)| (host, gap(*clock.start(), *clock.end()))) {
        let text = format!("its clock differs by {seconds} seconds from that of {name}");
        problems.extend((seconds > MAX_CLOCK_SKEW).then(|| Problem::on(host, text)));
    }
    let text = format!("the clock of this machine differs by {} seconds from that of {name}", gap(0, 0));
    problems.extend((gap(0, 0) > MAX_OWN_CLOCK_SKEW).then(|| Problem::general(text)));
    problems
}

#[cfg(test)]
mod tests;
