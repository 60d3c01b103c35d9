//! The cluster that is wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const API_PORT: u16 = 6443;

#[derive(Clone, Default)]
pub(crate) struct Spec {
    pub name: String,
    pub hosts: Vec<Host>,
    /// What all hosts share. It also serves those that have left the file.
    pub ssh: Ssh,
    pub endpoint: Option<Endpoint>,
    /// The control planes pass it among themselves, and serve the API at it.
    pub virtual_address: Option<IpAddr>,
    /// How many workers are upgraded at a time.
    pub max_unavailable: Option<usize>,
    pub pod_subnet: Option<String>,
    pub service_subnet: Option<String>,
    pub sysctl: BTreeMap<String, String>,
    /// This and the next two are laid over our own settings, as JSON merge patches.
    pub containerd: Option<Value>,
    pub kubelet: Option<Value>,
    /// By the kind of kubeadm's document.
    pub kubeadm: BTreeMap<String, Value>,
}

#[derive(Clone)]
pub(crate) struct Host {
    pub identity: Identity,
    /// Its address within the cluster, if that is not the one that SSH goes to.
    pub internal_address: Option<IpAddr>,
    pub labels: BTreeMap<String, String>,
    pub files: Vec<ExtraFile>,
    pub hooks: Vec<Hook>,
}

/// What it takes to find a host again, once it has left the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    pub address: String,
    pub roles: BTreeSet<Role>,
    pub ssh: Ssh,
}

/// What is not set here is left to the user's own configuration of SSH.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ssh {
    pub user: Option<String>,
    pub port: Option<u16>,
    // These are paths on one user's machine, and no host may choose them.
    #[serde(skip)]
    pub identity_file: Option<PathBuf>,
    #[serde(skip)]
    pub config_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    ControlPlane,
    Worker,
    Etcd,
    Registry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub host: String,
    pub port: u16,
}

#[derive(Clone)]
pub(crate) struct ExtraFile {
    pub path: String,
    pub mode: u32,
    pub content: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Hook {
    pub name: String,
    pub point: HookPoint,
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HookPoint {
    BeforePrepare,
    BeforeInit,
    BeforeSteps,
    AfterInstall,
}

impl Spec {
    /// Whether etcd has hosts of its own.
    pub fn has_external_etcd(&self) -> bool {
        self.hosts.iter().any(|host| host.identity.is_etcd_only())
    }

    /// Whether a member of etcd runs on `host`.
    pub fn runs_etcd(&self, host: &Identity) -> bool {
        host.has(if self.has_external_etcd() { Role::Etcd } else { Role::ControlPlane })
    }

    pub fn api_port(&self) -> u16 {
        let port = self.kubeadm.get("InitConfiguration").and_then(|init| init["localAPIEndpoint"]["bindPort"].as_u64());
        port.and_then(|port| port.try_into().ok()).unwrap_or(API_PORT)
    }
}

impl Host {
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub fn has(&self, role: Role) -> bool {
        self.identity.has(role)
    }
}

impl Identity {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn is_node(&self) -> bool {
        self.has(Role::ControlPlane) || self.has(Role::Worker)
    }

    pub fn is_etcd_only(&self) -> bool {
        self.has(Role::Etcd) && !self.is_node()
    }

    pub fn runs_kubelet(&self) -> bool {
        self.is_node() || self.has(Role::Etcd)
    }

    /// The role that a host cannot change without being reset.
    pub fn main_role(&self) -> Option<Role> {
        self.roles.first().copied()
    }
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::ControlPlane => "control-plane",
            Self::Worker => "worker",
            Self::Etcd => "etcd",
            Self::Registry => "registry",
        }
    }
}

impl HookPoint {
    pub fn name(self) -> &'static str {
        match self {
            Self::BeforePrepare => "beforePrepare",
            Self::BeforeInit => "beforeInit",
            Self::BeforeSteps => "beforeSteps",
            Self::AfterInstall => "afterInstall",
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
