//! Reads the `cluster` of a stack file.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

use serde_json::Value;

use super::keys::{CLUSTER, HOST, SSH};
use crate::error::{Error, Result};
use crate::hosts::KUBEADM_KINDS;
use crate::hosts::spec::{Endpoint, Host, Identity, Role, Spec, Ssh};
use crate::stack::Stack;
use crate::stack::expression::Scope;
use crate::yaml::node::{Content, Node, suggest};

const LONGEST_NAME: usize = 63;

pub(super) struct Section<'a> {
    pub stack: &'a Stack,
    /// As it is written.
    pub node: &'a Node,
    pub scope: Scope,
}

impl<'a> Section<'a> {
    pub fn of(stack: &'a Stack) -> Result<Self> {
        let node = stack.own_cluster().ok_or_else(|| {
            Error::input(format!("the stack `{}` has no `cluster`", stack.name))
                .with_hint("ensure-stack installs it into an existing one")
        })?;
        if !stack.home.is_local() {
            return Err(Error::input("a stack with a `cluster` must be a local file").at(node.at.clone()));
        }
        CLUSTER.check(node)?;
        Ok(Self { stack, node, scope: stack.scope()? })
    }

    /// The value of a key, with its expressions filled in.
    pub fn field(&self, key: &str) -> Result<Option<Node>> {
        Ok(self.node.field(key).map(|value| self.scope.fill(value)).transpose()?.filter(|value| !value.is_null()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.stack.home.folder().join(name),
        }
    }

    pub fn spec(&self) -> Result<Spec> {
        let ssh = self.ssh(self.field("ssh")?.as_ref(), &Ssh::default())?;
        let listed = self.field("hosts")?.ok_or_else(|| invalid(self.node, "`cluster` has no `hosts`"))?;
        let hosts =
            listed.expect_list("`hosts`")?.iter().map(|host| self.host(host, &ssh)).collect::<Result<Vec<_>>>()?;
        let endpoint = self.field("endpoint")?.as_ref().map(endpoint).transpose()?;
        check_roles(&hosts, endpoint.is_some()).map_err(|error| error.at(listed.at.clone()))?;

        let subnets = |key| self.field(key)?.map(|node| subnets(&node, key)).transpose();
        let overlay = |key| self.field(key)?.map(|node| overlay(&node, key)).transpose();
        let mut spec = Spec {
            name: self.stack.name.clone(),
            hosts,
            ssh,
            endpoint,
            pod_subnet: subnets("podSubnet")?,
            service_subnet: subnets("serviceSubnet")?,
            sysctl: text_map(self.field("sysctl")?.as_ref(), "sysctl", |name, value| {
                let is_name = is_made_of(name, "._-/") && !name.contains("..");
                (!is_name || value.contains(char::is_control))
                    .then_some("is not a setting of the kernel, with a value on one line")
            })?,
            containerd: overlay("containerd")?,
            kubelet: overlay("kubelet")?,
            kubeadm: self.field("kubeadm")?.as_ref().map(kubeadm).transpose()?.unwrap_or_default(),
        };
        self.add_files(&mut spec)?;
        self.add_hooks(&mut spec)?;
        Ok(spec)
    }

    fn host(&self, node: &Node, ssh: &Ssh) -> Result<Host> {
        HOST.check(node)?;
        let (name, at) = HOST.required(node, "name")?;
        if !is_dns_name(name) || name.len() > LONGEST_NAME {
            return Err(invalid(at, format!("{name:?} cannot be the name of a host"))
                .with_hint("a name is at most 63 lower-case letters and digits, with `-` and `.` between them"));
        }
        let (address, at) = HOST.required(node, "address")?;
        if address.parse::<IpAddr>().is_err() && !is_made_of(address, "._-") {
            return Err(invalid(at, format!("{address:?} is not an IP address or the name of a machine"))
                .with_hint("the user and the port go under `ssh`"));
        }
        let internal_address = node.field("internalAddress").map(|it| parsed(it, "`internalAddress`", "an IP address"));
        let identity = Identity {
            name: name.to_owned(),
            address: address.to_owned(),
            roles: roles(node.required("roles", "a host")?)?,
            ssh: self.ssh(node.field("ssh"), ssh)?,
        };
        if identity.roles.is_empty() {
            return Err(invalid(node, format!("the host {name} has no roles")));
        }
        let labels = text_map(node.field("labels"), "labels", |key, value| {
            (!is_label(key, value)).then_some("is not a valid label")
        })?;
        Ok(Host {
            identity,
            internal_address: internal_address.transpose()?,
            labels,
            files: Vec::new(),
            hooks: Vec::new(),
        })
    }

    fn ssh(&self, node: Option<&Node>, shared: &Ssh) -> Result<Ssh> {
        let mut ssh = shared.clone();
        let Some(node) = node else { return Ok(ssh) };
        SSH.check(node)?;
        if let Some(user) = node.field("user") {
            let name = user.expect_text("`user`")?;
            if !is_made_of(name.trim_start_matches('_'), "._-@\\") {
                return Err(invalid(user, format!("{name:?} is not the name of a user")));
            }
            ssh.user = Some(name.to_owned());
        }
        if let Some(port) = node.field("port") {
            ssh.port = Some(parsed::<std::num::NonZeroU16>(port, "`port`", "a number from 1 to 65535")?.get());
        }
        for (key, file) in [("identityFile", &mut ssh.identity_file), ("configFile", &mut ssh.config_file)] {
            let Some(named) = node.field(key) else { continue };
            let path = self.path(named.expect_text(&format!("`{key}`"))?);
            if !path.exists() {
                return Err(invalid(named, format!("`{key}` names {}, which does not exist", path.display())));
            }
            *file = Some(path);
        }
        Ok(ssh)
    }
}

fn check_roles(hosts: &[Host], has_endpoint: bool) -> Result<()> {
    let control_planes = hosts.iter().filter(|host| host.has(Role::ControlPlane)).count();
    let is_stacked = hosts.iter().all(|host| host.has(Role::Etcd) == host.has(Role::ControlPlane));
    match hosts.iter().find(|host| host.has(Role::Etcd) && host.identity.is_node()) {
        _ if control_planes == 0 => Err(Error::input("no host has the role control-plane")),
        _ if control_planes > 1 && !has_endpoint => Err(Error::input("several control planes need an `endpoint`")
            .with_hint("name a load balancer, a virtual address or a DNS name that leads to all of them")),
        Some(host) if !is_stacked => {
            Err(Error::input(format!("{} is a node, and cannot have the role etcd", host.name()))
                .with_hint("etcd runs either on just the control planes, or on hosts that are no nodes"))
        }
        _ => Ok(()),
    }
}

pub(super) fn roles(node: &Node) -> Result<BTreeSet<Role>> {
    let role = |item: &Node| {
        let name = item.expect_text("a role")?;
        let unknown =
            || invalid(item, format!("unknown role `{name}`")).with_hint(suggest(name, Role::ALL.map(Role::name)));
        Role::ALL.into_iter().find(|role| role.name() == name).ok_or_else(unknown)
    };
    one_or_many(node).iter().map(role).collect()
}

fn endpoint(node: &Node) -> Result<Endpoint> {
    let text = node.expect_text("`endpoint`")?;
    let parts = text.rsplit_once(':').and_then(|(host, port)| {
        let host = match text.parse::<std::net::SocketAddr>() {
            Ok(address) => address.ip().to_string(),
            Err(_) => Some(host.to_ascii_lowercase()).filter(|host| is_dns_name(host))?,
        };
        Some(Endpoint { host, port: port.parse().ok().filter(|port| *port != 0)? })
    });
    parts.ok_or_else(|| {
        invalid(node, format!("`endpoint` must be a host and a port, such as cp.example:6443, not {text:?}"))
    })
}

/// One subnet, or for a dual stack two with a comma between them.
fn subnets(node: &Node, key: &str) -> Result<String> {
    let is_subnet = |text: &str| {
        let parts = text.split_once('/').and_then(|(ip, bits)| ip.parse::<IpAddr>().ok().zip(bits.parse::<u8>().ok()));
        parts.is_some_and(|(ip, bits)| bits <= if ip.is_ipv4() { 32 } else { 128 })
    };
    let subnets: Vec<_> = node.expect_text(&format!("`{key}`"))?.split(',').map(str::trim).collect();
    let is_valid = subnets.len() <= 2 && subnets.iter().all(|subnet| is_subnet(subnet));
    is_valid
        .then(|| subnets.join(","))
        .ok_or_else(|| invalid(node, format!("`{key}` must be a subnet, such as 10.244.0.0/16")))
}

fn overlay(node: &Node, key: &str) -> Result<Value> {
    node.expect_map(&format!("`{key}`")).map(|_| node.to_json())
}

fn kubeadm(node: &Node) -> Result<BTreeMap<String, Value>> {
    if let Some(kubelet) = node.get("KubeletConfiguration") {
        return Err(invalid(kubelet, "the kubelet's settings go under `cluster.kubelet`"));
    }
    node.expect_keys("`kubeadm`", &KUBEADM_KINDS)?;
    let ours =
        ["kubernetesVersion", "controlPlaneEndpoint", "clusterName", "certificatesDir", "certificateKey", "discovery"];
    let mut overlays = BTreeMap::new();
    for (kind, settings) in node.expect_map("`kubeadm`")? {
        let nested =
            [("nodeRegistration", "name"), ("etcd", "external")].map(|(outer, key)| (key, settings.get(outer)));
        let mut taken = ours.map(|key| (key, Some(settings))).into_iter().chain(nested);
        if let Some((key, value)) = taken.find_map(|(key, map)| Some((key, map?.get(key)?))) {
            return Err(invalid(
                value,
                format!("`{key}` follows from the stack and its bundle, and cannot be overlaid"),
            ));
        }
        overlays.insert(kind.clone(), overlay(settings, kind)?);
    }
    Ok(overlays)
}

/// `flaw` says what is wrong with an entry.
pub(super) fn text_map(
    node: Option<&Node>,
    key: &str,
    flaw: impl Fn(&str, &str) -> Option<&'static str>,
) -> Result<BTreeMap<String, String>> {
    let entry = |(name, value): &(String, Node)| {
        let text = value.expect_text(&format!("`{name}` in `{key}`"))?;
        flaw(name, text)
            .map_or_else(|| Ok((name.clone(), text.to_owned())), |why| Err(invalid(value, format!("{name:?} {why}"))))
    };
    node.map(|node| node.expect_map(&format!("`{key}`"))).transpose()?.unwrap_or_default().iter().map(entry).collect()
}

pub(super) fn flag(node: &Node, key: &str) -> Result<Option<bool>> {
    node.field(key).map(|value| value.expect_bool(&format!("`{key}`"))).transpose()
}

pub(super) fn list<'a>(node: Option<&'a Node>, key: &str) -> Result<&'a [Node]> {
    Ok(node.map(|node| node.expect_list(&format!("`{key}`"))).transpose()?.unwrap_or_default())
}

pub(super) fn one_or_many(node: &Node) -> &[Node] {
    match &node.content {
        Content::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

pub(super) fn parsed<T: std::str::FromStr>(node: &Node, what: &str, wanted: &str) -> Result<T> {
    node.expect_text(what)?.parse().map_err(|_| invalid(node, format!("{what} must be {wanted}")))
}

/// Whether it is absolute and plain, and survives being a line of a list.
pub(super) fn is_host_path(path: &str) -> bool {
    let is_name =
        |part: &str| !["", ".", ".."].contains(&part) && part.trim() == part && !part.contains(char::is_control);
    path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_name))
}

pub(super) fn invalid(node: &Node, message: impl Into<String>) -> Error {
    Error::input(message).at(node.at.clone())
}

/// Letters and digits, with `others` after the first.
pub(super) fn is_made_of(text: &str, others: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_dns_name(name: &str) -> bool {
    !name.contains(char::is_uppercase) && name.split('.').all(|part| is_made_of(part, "-") && !part.ends_with('-'))
}

fn is_label(key: &str, value: &str) -> bool {
    let is_word =
        |text: &str| text.len() <= LONGEST_NAME && is_made_of(text, "._-") && !text.ends_with(['.', '_', '-']);
    let is_key = key.split_once('/').map_or(is_word(key), |(prefix, name)| is_dns_name(prefix) && is_word(name));
    is_key && (value.is_empty() || is_word(value))
}
