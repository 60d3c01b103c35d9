//! Reads the `cluster` of a stack file.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use serde_json::Value;

use super::keys::{ClusterSpec, HostSpec, SshSpec};
use crate::error::{Error, Result};
use crate::hosts::KUBEADM_KINDS;
use crate::hosts::spec::{Endpoint, Host, Identity, Role, Spec, Ssh};
use crate::spec::{self, Located, Text, TextMap, Tree, one_or_many};
use crate::stack::Stack;
use crate::stack::expression::{Scope, has_expression};
use crate::yaml::node::{Content, Node};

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
                .with_hint("use ensure-stack to install it into an existing cluster")
        })?;
        if stack.local_path("").is_err() || !stack.context.commands {
            let message = "a stack with a `cluster` must be a local file that may run commands";
            return Err(Error::input(message).at(node.at.clone()));
        }
        Ok(Self { stack, node, scope: stack.scope()? })
    }

    /// Fills in and reads the wanted keys. The others may use variables that are not given yet.
    pub fn read(&self, is_wanted: impl Fn(&str) -> bool) -> Result<ClusterSpec> {
        let filled = map_values(self.node, "`cluster`", |key, value| match key {
            _ if value.is_null() || !is_wanted(key) => Ok(Node::from_json(Value::Null, &value.at)),
            "files" => map_items(value, |file| self.fill_file(file)),
            "hooks" => map_values(value, "`hooks`", |_, hooks| map_items(hooks, |hook| self.fill_hook(hook))),
            _ => self.scope.fill(value),
        });
        spec::read(&filled?, "`cluster`")
    }

    /// A variable's value must not become a part of a template.
    fn fill_file(&self, file: &Node) -> Result<Node> {
        let template = file.field("template").map(|flag| self.scope.fill(flag)).transpose()?;
        let is_template = template.is_some_and(|flag| flag.to_json() == true);
        map_values(file, "a file", |key, value| match key {
            "content" if is_template => Ok(value.clone()),
            _ => self.scope.fill(value),
        })
    }

    fn fill_hook(&self, hook: &Node) -> Result<Node> {
        map_values(hook, "a hook", |key, value| match key {
            "script" if has_expression(value) => {
                Err(invalid(value, "a script cannot hold an expression").with_hint("pass the value in `env`"))
            }
            _ => self.scope.fill(value),
        })
    }

    pub fn path(&self, name: &str) -> Result<PathBuf> {
        match name.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, user_folder)) => Ok(user_folder.join(rest)),
            None => self.stack.local_path(name),
        }
    }

    pub fn spec(&self) -> Result<Spec> {
        let file = self.read(|key| key != "bundle")?;
        let ssh = self.ssh(&file.ssh, &Ssh::default())?;
        let listed = file.hosts.ok_or_else(|| invalid(self.node, "`cluster` has no `hosts`"))?;
        let hosts = listed.value.iter().map(|host| self.host(host, &ssh)).collect::<Result<Vec<_>>>()?;
        let endpoint = file.endpoint.as_ref().map(endpoint).transpose()?;
        check_roles(&hosts).map_err(|error| error.at(listed.node.at))?;
        if let Some(address) = file.virtual_address.as_ref().filter(|_| endpoint.is_some()) {
            return Err(invalid(&address.node, "give either `endpoint` or `virtualAddress`"));
        }
        let max_unavailable =
            parsed::<std::num::NonZeroUsize>(&file.max_unavailable, "`maxUnavailable` must be a number from 1")?;
        let flaw = "is not a kernel setting with a value on one line";
        let sysctl = checked_map(&file.sysctl, flaw, |name, value| {
            is_made_of(name, "._-/") && !name.contains("..") && !value.contains(char::is_control)
        })?;

        let mut spec = Spec {
            name: self.stack.name.clone(),
            hosts,
            ssh,
            endpoint,
            virtual_address: parsed(&file.virtual_address, "`virtualAddress` must be an IP address")?,
            max_unavailable: max_unavailable.map(usize::from),
            pod_subnet: file.pod_subnet.map(|it| subnets(&it, "podSubnet")).transpose()?,
            service_subnet: file.service_subnet.map(|it| subnets(&it, "serviceSubnet")).transpose()?,
            sysctl,
            containerd: file.containerd.map(|overlay| overlay.value.into()),
            kubelet: file.kubelet.map(|overlay| overlay.value.into()),
            kubeadm: file.kubeadm.map(kubeadm).transpose()?.unwrap_or_default(),
        };
        self.add_files(&file.files, &mut spec)?;
        self.add_hooks(&file.hooks, &mut spec)?;
        Ok(spec)
    }

    fn host(&self, Located { node, value: host }: &Located<HostSpec>, ssh: &Ssh) -> Result<Host> {
        let (name, address) = (host.name.value.clone(), host.address.value.clone());
        if !is_dns_name(&name) || name.len() > LONGEST_NAME {
            return Err(invalid(&host.name.node, format!("{name:?} cannot be the name of a host"))
                .with_hint("a name is at most 63 lower-case letters and digits, with `-` and `.` between them"));
        }
        if address.parse::<IpAddr>().is_err() && !is_made_of(&address, "._-") {
            let message = format!("{address:?} is not an IP address or the name of a machine");
            return Err(invalid(&host.address.node, message).with_hint("the user and the port go under `ssh`"));
        }
        if host.roles.is_empty() {
            return Err(invalid(node, format!("the host {name} has no roles")));
        }
        Ok(Host {
            identity: Identity { name, address, roles: host.roles.clone(), ssh: self.ssh(&host.ssh, ssh)? },
            internal_address: parsed(&host.internal_address, "`internalAddress` must be an IP address")?,
            labels: checked_map(&host.labels, "is not a valid label", is_label)?,
            files: Vec::new(),
            hooks: Vec::new(),
        })
    }

    fn ssh(&self, own: &SshSpec, shared: &Ssh) -> Result<Ssh> {
        if let Some(user) = own.user.as_ref().filter(|it| !is_made_of(it.value.trim_start_matches('_'), "._-@\\")) {
            return Err(invalid(&user.node, format!("{:?} is not the name of a user", user.value)));
        }
        let port = parsed::<std::num::NonZeroU16>(&own.port, "`port` must be a number from 1 to 65535")?;
        let existing = |key: &str, named: &Option<Text>| {
            let Some(named) = named else { return Ok(None) };
            match self.path(&named.value)? {
                path if path.exists() => Ok(Some(path)),
                path => Err(invalid(&named.node, format!("`{key}` names {}, which does not exist", path.display()))),
            }
        };
        Ok(Ssh {
            user: own.user.as_ref().map(|user| user.value.clone()).or(shared.user.clone()),
            port: port.map(u16::from).or(shared.port),
            identity_file: existing("identityFile", &own.identity_file)?.or(shared.identity_file.clone()),
            config_file: existing("configFile", &own.config_file)?.or(shared.config_file.clone()),
        })
    }
}

fn map_values(map: &Node, what: &str, change: impl Fn(&str, &Node) -> Result<Node>) -> Result<Node> {
    let entries = map.expect_map(what)?.iter().map(|(key, value)| Ok((key.clone(), change(key, value)?)));
    Ok(Node { at: map.at.clone(), content: Content::Map(entries.collect::<Result<_>>()?) })
}

fn map_items(list: &Node, change: impl Fn(&Node) -> Result<Node>) -> Result<Node> {
    let items = one_or_many(list).iter().map(change).collect::<Result<_>>()?;
    Ok(Node { at: list.at.clone(), content: Content::List(items) })
}

fn check_roles(hosts: &[Host]) -> Result<()> {
    let control_planes = hosts.iter().filter(|host| host.has(Role::ControlPlane)).count();
    let is_stacked = hosts.iter().all(|host| host.has(Role::Etcd) == host.has(Role::ControlPlane));
    match hosts.iter().find(|host| host.has(Role::Etcd) && host.identity.is_node()) {
        _ if control_planes == 0 => Err(Error::input("no host has the role control-plane")),
        Some(host) if !is_stacked => {
            Err(Error::input(format!("{} is a node, and cannot have the role etcd", host.name()))
                .with_hint("etcd runs either on the control planes or on separate hosts that are not nodes"))
        }
        _ => Ok(()),
    }
}

fn endpoint(Text { node, value: text }: &Text) -> Result<Endpoint> {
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
fn subnets(Text { node, value }: &Text, key: &str) -> Result<String> {
    let is_subnet = |text: &str| {
        let parts = text.split_once('/').and_then(|(ip, bits)| ip.parse::<IpAddr>().ok().zip(bits.parse::<u8>().ok()));
        parts.is_some_and(|(ip, bits)| bits <= if ip.is_ipv4() { 32 } else { 128 })
    };
    let subnets: Vec<_> = value.split(',').map(str::trim).collect();
    let is_valid = subnets.len() <= 2 && subnets.iter().all(|subnet| is_subnet(subnet));
    is_valid
        .then(|| subnets.join(","))
        .ok_or_else(|| invalid(node, format!("`{key}` must be a subnet, such as 10.244.0.0/16")))
}

fn kubeadm(Tree { node, value }: Tree) -> Result<BTreeMap<String, Value>> {
    if let Some(kubelet) = node.get("KubeletConfiguration") {
        return Err(invalid(kubelet, "the kubelet's settings go under `cluster.kubelet`"));
    }
    node.expect_keys("`kubeadm`", &KUBEADM_KINDS)?;
    let ours =
        ["kubernetesVersion", "controlPlaneEndpoint", "clusterName", "certificatesDir", "certificateKey", "discovery"];
    for (kind, settings) in node.expect_map("`kubeadm`")? {
        let nested =
            [("nodeRegistration", "name"), ("etcd", "external")].map(|(outer, key)| (key, settings.get(outer)));
        let mut taken = ours.map(|key| (key, Some(settings))).into_iter().chain(nested);
        if let Some((key, value)) = taken.find_map(|(key, map)| Some((key, map?.get(key)?))) {
            return Err(invalid(
                value,
                format!("`{key}` cannot be overridden, because deployer derives it from the stack and its bundle"),
            ));
        }
        settings.expect_map(&format!("`{kind}`"))?;
    }
    Ok(value.into_iter().collect())
}

/// `flaw` says what is wrong with an entry that is not valid.
pub(super) fn checked_map(
    map: &Option<TextMap>,
    flaw: &str,
    is_valid: impl Fn(&str, &str) -> bool,
) -> Result<BTreeMap<String, String>> {
    match map.iter().flat_map(TextMap::entries).find(|(name, text)| !is_valid(name, &text.value)) {
        Some((name, text)) => Err(invalid(&text.node, format!("{name:?} {flaw}"))),
        None => Ok(map.iter().flat_map(|map| map.value.clone()).collect()),
    }
}

fn parsed<T: std::str::FromStr>(text: &Option<Text>, rule: &str) -> Result<Option<T>> {
    text.as_ref().map(|text| text.value.parse().map_err(|_| invalid(&text.node, rule))).transpose()
}

/// Whether the path is absolute, has no `.` or `..`, and fits on one line of a list.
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
