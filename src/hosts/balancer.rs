//! Provides an API endpoint that survives the loss of any one control plane, for a cluster that has no load balancer.
//!
//! HAProxy spreads connections over the API servers that are ready, or over all of them while none is. It runs on every
//! node, or with a virtual address on every control plane, where keepalived moves that address. Both come from images in
//! the bundle, but run as services of systemd: kubeadm needs the endpoint before there is a kubelet, and it must not end
//! when containerd restarts.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::payload::{Image, Payload};
use super::script::File;
use super::spec::{Endpoint, Identity, Role, Spec};
use super::{Build, Machine};
use crate::error::{Error, Result};
use crate::fetch::Digest;

pub(super) const PORT: u16 = 6444;
const PROGRAMS: &str = "/var/lib/deployer-programs";

/// How the cluster provides its own endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Balancer {
    LocalProxy,
    VirtualAddress,
}

/// A program that runs from the files of an image.
pub(super) struct Service {
    pub unit: &'static str,
    /// The last part of the image's name.
    pub image: &'static str,
    description: &'static str,
    config: &'static str,
    command: &'static str,
    capabilities: &'static str,
}

const PROXY: Service = Service {
    unit: "deployer-proxy",
    image: "haproxy",
    description: "The proxy in front of the API servers",
    config: "/etc/deployer/proxy.conf",
    command: "haproxy -db",
    capabilities: "CAP_SETUID CAP_SETGID",
};

const KEEPALIVED: Service = Service {
    unit: "deployer-vip",
    image: "keepalived",
    description: "The virtual address of the API",
    config: "/etc/deployer/vip.conf",
    command: "keepalived --dont-fork --log-console --vrrp",
    capabilities: "CAP_NET_ADMIN CAP_NET_RAW CAP_NET_BROADCAST CAP_NET_BIND_SERVICE",
};

impl Balancer {
    /// What the file asks for, if it leaves the endpoint to us.
    pub fn wanted_by(spec: &Spec) -> Option<(Self, Endpoint)> {
        let at = |ip: IpAddr| Endpoint { host: ip.to_string(), port: PORT };
        let has_several = spec.hosts.iter().filter(|host| host.has(Role::ControlPlane)).count() > 1;
        match spec.virtual_address {
            Some(ip) => Some((Self::VirtualAddress, at(ip))),
            None => {
                (spec.endpoint.is_none() && has_several).then(|| (Self::LocalProxy, at(Ipv4Addr::LOCALHOST.into())))
            }
        }
    }

    pub fn services_on(self, host: &Identity) -> &'static [Service] {
        match self {
            Self::LocalProxy if host.is_node() => &[PROXY],
            Self::VirtualAddress if host.has(Role::ControlPlane) => &[PROXY, KEEPALIVED],
            _ => &[],
        }
    }
}

impl Service {
    /// Its image, and the folder that the files of that are copied to.
    pub fn source<'a>(&self, payload: &'a Payload) -> Result<(Image<'a>, String)> {
        let wanted = payload.distribution.images.get(self.image);
        let image = payload.images()?.into_iter().find(|image| Some(&image.reference) == wanted).ok_or_else(|| {
            Error::input(format!(
                "the cluster provides its own endpoint, and the bundle has no image of {}",
                self.image
            ))
            .with_hint("add one under `cluster.bundle.images`, or name a load balancer in `endpoint`")
        })?;
        let folder = format!("{PROGRAMS}/{}-{:.12}", self.image, image.bundled.digest().trim_start_matches("sha256:"));
        Ok((image, folder))
    }
}

impl Build {
    pub(super) fn balancer_files(&self, machine: &Machine) -> Result<Vec<File>> {
        let mut files = Vec::new();
        for service in machine.services {
            let settings = [
                ("@DESCRIPTION@", service.description),
                ("@ROOT@", &service.source(&self.payload)?.1),
                ("@CONFIG@", service.config),
                ("@COMMAND@", service.command),
                ("@CAPABILITIES@", service.capabilities),
            ];
            let template = include_str!("units/balancer.service").to_owned();
            let unit = settings.into_iter().fold(template, |unit, (key, value)| unit.replace(key, value));
            let config = match self.spec.virtual_address.filter(|_| service.unit == KEEPALIVED.unit) {
                Some(address) => self.keepalived_config(machine, address)?,
                None => self.proxy_config(machine),
            };
            files.extend([
                File::public(service.config, config),
                File::public(format!("/etc/systemd/system/{}.service", service.unit), unit),
            ]);
        }
        Ok(files)
    }

    fn control_plane_addresses(&self) -> Vec<(&str, IpAddr)> {
        let mut all = Vec::from_iter(self.with_role(Role::ControlPlane).map(|machine| (machine.name(), machine.ip)));
        all.sort();
        all
    }

    fn proxy_config(&self, machine: &Machine) -> String {
        let address = match self.spec.virtual_address {
            None => format!("127.0.0.1:{PORT}"),
            Some(IpAddr::V4(_)) => format!("*:{PORT}"),
            Some(IpAddr::V6(_)) => format!(":::{PORT} v4v6"),
        };
        let server = |(name, ip)| {
            let server = SocketAddr::new(ip, self.spec.api_port());
            format!("  server {name} {server}\n  server {name}_unchecked {server} backup no-check\n")
        };
        // Each node has its own order, or all kubelets would connect to the first server.
        let mut servers = self.control_plane_addresses();
        servers.sort_by_cached_key(|(name, _)| Digest::of(format!("{} {name}", machine.name()).as_bytes()));
        include_str!("units/proxy.conf").replace("@ADDRESS@", &address)
            + &String::from_iter(servers.into_iter().map(server))
    }

    fn keepalived_config(&self, machine: &Machine, address: IpAddr) -> Result<String> {
        let interface = machine.facts.interfaces.get(&machine.ip);
        let interface = interface
            .ok_or_else(|| Error::input(format!("host {}: no interface has {}", machine.name(), machine.ip)))?;
        let others = self.control_plane_addresses().into_iter().filter(|(_, ip)| *ip != machine.ip);
        let peers = String::from_iter(others.map(|(_, ip)| format!("    {ip}\n")));
        let unicast = if peers.is_empty() {
            peers
        } else {
            format!("  unicast_src_ip {}\n  unicast_peer {{\n{peers}  }}\n", machine.ip)
        };
        // Two clusters on one network should not share it.
        let router =
            u8::from_str_radix(&Digest::of(address.to_string().as_bytes()).hex()[..2], 16).unwrap_or_default().max(1);
        Ok(format!(
            "vrrp_instance api {{\n  version 3\n  state BACKUP\n  nopreempt\n  interface {interface}\n  virtual_router_id {router}\n\
             {unicast}  virtual_ipaddress {{\n    {address}\n  }}\n}}\n"
        ))
    }
}
