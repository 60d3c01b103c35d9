//! The facts that are read from a host.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde_json::Value;

use super::preflight::{self, System};
use super::records::{self, Due, MARK, Mark, Phase, ROSTER, Roster};
use super::script::{Script, pairs};
use super::spec::Host;
use super::ssh::Session;
use crate::error::Result;
use crate::fetch::Digest;

/// The programs that a host is asked about, besides those that kubeadm looks for.
const PROGRAMS: [&str; 8] = ["kubeadm", "kubelet", "containerd", "ctr", "runc", "registry", "ip", "iptables"];

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    /// As `uname` says it.
    pub platform: String,
    pub has_systemd: bool,
    pub swap: Vec<String>,
    pub addresses: BTreeSet<IpAddr>,
    /// The network interface of each address.
    pub interfaces: BTreeMap<IpAddr, String>,
    /// The address at which it saw our connection arrive.
    pub arrived_at: Option<IpAddr>,
    pub listening: BTreeSet<u16>,
    pub free_bytes: u64,
    pub missing_modules: Vec<String>,
    /// The path of each program that it was asked about and has.
    pub programs: BTreeMap<String, String>,
    /// How many seconds its clock is ahead of ours, as closely as the round trip allows.
    pub clock: Option<RangeInclusive<i64>>,
    /// What the endpoint's name stands for there.
    pub endpoint: BTreeSet<IpAddr>,
    pub system: System,

    /// The files that exist only on a host that is part of a cluster.
    pub state: Vec<String>,
    pub mark: Option<Mark>,
    pub roster: Option<Roster>,
    pub is_in_use: bool,
    pub hooks_done: BTreeSet<String>,
    pub authority: Option<Digest>,
    pub etcd_authority: Option<Digest>,
    pub registry_certificate: Option<String>,
    /// Of the certificates that can be renewed, of the authorities, and of the one that the kubelet logs in with.
    pub first_expiry: Option<Timestamp>,
    pub authority_expiry: Option<Timestamp>,
    pub kubelet_expiry: Option<Timestamp>,
    /// The reminders of unfinished work.
    pub due: BTreeSet<String>,
    /// Whether the host's settings were changed, and no run has yet confirmed or reverted the change.
    pub has_unjudged_change: bool,
    pub kubelet_server: Option<String>,
    pub api_port: Option<u16>,
    pub etcd_manifest: String,
    pub etcd_settings: Option<String>,
    /// Of its API server.
    pub version: Option<String>,
    pub etcd_servers: Option<String>,
    pub network_plugin: Option<String>,
}

impl Facts {
    pub async fn read(session: &Session, endpoint: &str) -> Result<Self> {
        let text = concat!(include_str!("scripts/survey.sh"), include_str!("scripts/system.sh"));
        let survey = Script::new("surveying the host", text)
            .arguments([endpoint])
            .arguments(PROGRAMS.into_iter().chain(preflight::program_names()))
            .scratch_file("options", preflight::kernel_option_pattern());
        let mut facts = Self::parse(&session.run(survey).await?)?;
        let before = Timestamp::now().as_second();
        let theirs = session.run(Script::new("date", "date +%s")).await?.trim().parse::<i64>().ok();
        facts.clock =
            theirs.map(|time| time.saturating_sub(Timestamp::now().as_second())..=time.saturating_sub(before));
        Ok(Self { arrived_at: session.arrived_at, ..facts })
    }

    fn parse(survey: &str) -> Result<Self> {
        let mut facts = Self::default();
        for (key, value) in pairs(survey) {
            let content = || BASE64.decode(value).unwrap_or_default();
            let words = || Some(value.split_whitespace().map(String::from).collect());
            match key {
                "platform" => facts.platform = value.to_owned(),
                "systemd" => facts.has_systemd = true,
                "swap" => facts.swap.push(value.to_owned()),
                "address" => {
                    let (address, interface) = value.split_once(' ').unwrap_or((value, ""));
                    facts.addresses.extend(address.parse::<IpAddr>());
                    facts.interfaces.extend(address.parse().map(|address| (address, interface.to_owned())));
                }
                "port" => facts.listening.extend(u16::from_str_radix(value, 16)),
                "free" => facts.free_bytes = value.parse::<u64>().unwrap_or_default().saturating_mul(1024),
                "lacks" => facts.missing_modules.push(value.to_owned()),
                "program" => facts.programs.extend(value.rsplit_once('/').map(|(_, name)| (name.into(), value.into()))),
                "endpoint" => facts.endpoint.extend(value.parse::<IpAddr>()),
                "state" => facts.state.push(value.to_owned()),
                "mark" => facts.mark = Some(records::decode(&content(), MARK)?),
                "roster" => facts.roster = Some(records::decode(&content(), ROSTER)?),
                "in-use" => facts.is_in_use = true,
                "hook" => facts.hooks_done.extend([value.to_owned()]),
                "ca" => facts.authority = Some(fingerprint(&content())),
                "etcd-ca" => facts.etcd_authority = Some(fingerprint(&content())),
                "registry-certificate" => facts.registry_certificate = String::from_utf8(content()).ok(),
                "certificate" => {
                    let Some((time, is_authority)) = expiry(&content()) else { continue };
                    let first = if is_authority { &mut facts.authority_expiry } else { &mut facts.first_expiry };
                    *first = Some(first.map_or(time, |first| first.min(time)));
                }
                "kubelet-certificate" => facts.kubelet_expiry = expiry(&content()).map(|(time, _)| time),
                "kubelet-server" => facts.kubelet_server = Some(value.to_owned()),
                "due" => facts.due.extend([value.to_owned()]),
                "unjudged" => facts.has_unjudged_change = true,
                "api-port" => facts.api_port = value.parse().ok(),
                "etcd-manifest" => facts.etcd_manifest = String::from_utf8(content()).unwrap_or_default(),
                "etcd-settings" => facts.etcd_settings = String::from_utf8(content()).ok(),
                "api-server" => facts.version = Some(value.to_owned()),
                "etcd-servers" => facts.etcd_servers = Some(value.to_owned()),
                "network" => facts.network_plugin = network_plugin(&content()),
                "cpus" => facts.system.cpus = value.parse().ok(),
                "memory" => facts.system.memory_mib = value.parse().ok(),
                "kernel" => facts.system.kernel = Some(value.to_owned()),
                "kernel-configuration" => facts.system.lacks_kernel_configuration = true,
                "kernel-options" => facts.system.kernel_options = words(),
                "cgroup" => facts.system.has_cgroup_v1 = true,
                "controllers" => facts.system.controllers = words(),
                "kubelet-version" => facts.system.kubelet_version = Some(value.to_owned()),
                "leftover" => facts.system.leftovers.push(value.to_owned()),
                _ => {}
            }
        }
        Ok(facts)
    }

    pub fn is_due(&self, work: Due) -> bool {
        self.due.contains(work.name())
    }

    pub fn phase(&self) -> Option<Phase> {
        self.mark.as_ref().map(|mark| mark.phase)
    }

    /// Whether all that it holds of a cluster was put there for the cluster `name`.
    pub fn is_marked_for(&self, name: &str) -> bool {
        self.mark
            .as_ref()
            .is_some_and(|it| it.cluster == name && (it.phase != Phase::Prepared || self.state.is_empty()))
    }

    /// Whether it is `host` of the cluster that has this name and these `authorities`.
    pub fn is_still(&self, cluster: &str, host: &str, authorities: &[Digest]) -> bool {
        self.is_marked_for(cluster)
            && self.mark.as_ref().is_some_and(|mark| mark.host == host)
            && self.authorities().next().is_none_or(|own| authorities.contains(&own))
    }

    /// Tells two clusters of one name apart.
    pub fn authorities(&self) -> impl Iterator<Item = Digest> {
        self.authority.into_iter().chain(self.etcd_authority)
    }

    /// The address of `host` within the cluster.
    pub fn ip(&self, host: &Host) -> Option<IpAddr> {
        host.internal_address.or(host.identity.address.parse().ok()).or(self.arrived_at)
    }
}

/// A digest of the certificate that does not depend on the layout of its PEM text.
fn fingerprint(certificate: &[u8]) -> Digest {
    pem::parse(certificate).map_or_else(|_| Digest::of(certificate), |block| Digest::of(block.contents()))
}

/// When a certificate ends, and whether it is that of an authority.
pub(super) fn expiry(certificate: &[u8]) -> Option<(Timestamp, bool)> {
    let (_, block) = x509_parser::pem::parse_x509_pem(certificate).ok()?;
    let certificate = block.parse_x509().ok()?;
    Some((Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()?, certificate.is_ca()))
}

fn network_plugin(configuration: &[u8]) -> Option<String> {
    let configuration: Value = serde_json::from_slice(configuration).ok()?;
    configuration["plugins"][0]["type"].as_str().or(configuration["type"].as_str()).map(String::from)
}
