//! The files that deployer keeps on hosts, so that a later run from any machine knows their state.

use std::net::IpAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::balancer::Balancer;
use super::spec::{Endpoint, Identity, Role};
use crate::error::{Error, ErrorKind, Result};

pub(super) const MARK: &str = "/var/lib/deployer/mark.json";
pub(super) const ROSTER: &str = "/var/lib/deployer/roster.json";
/// Exists on the hosts of a separate etcd, once that holds a cluster's data.
pub(super) const IN_USE: &str = "/var/lib/deployer/in-use";
/// Has an empty file for each unit that has yet to be restarted for its new files.
pub(super) const STALE: &str = "/var/lib/deployer/stale";
/// An empty file, there from a change to a host that is in service until the host has been seen healthy.
pub(super) const UNCHECKED: &str = "/var/lib/deployer/unchecked";
/// On a host of a separate etcd, a digest of the settings that its member runs with.
pub(super) const ETCD_SETTINGS: &str = "/var/lib/deployer/etcd-settings";
/// Starts the name of the reminder that a restore is under way.
pub(super) const RESTORING: &str = "restoring-";

const VERSION: u32 = 1;

/// Work that has begun on a host. Each is an empty file in `/var/lib/deployer/due` until that work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    /// `kubeadm upgrade apply`
    ClusterUpgrade,
    /// `kubeadm upgrade node`
    NodeUpgrade,
    /// A change to its programs, for which it is drained.
    Drain,
    Renewal,
    /// A new certificate for the API server.
    ApiNames,
    Etcd,
    ControlPlane,
    KubeProxy,
    Dns,
}

impl Due {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClusterUpgrade => "cluster-upgrade",
            Self::NodeUpgrade => "node-upgrade",
            Self::Drain => "drain",
            Self::Renewal => "renewal",
            Self::ApiNames => "api-names",
            Self::Etcd => "etcd",
            Self::ControlPlane => "control-plane",
            Self::KubeProxy => "kube-proxy",
            Self::Dns => "dns",
        }
    }
}

/// Says which cluster a host belongs to, and how far it has been set up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub cluster: String,
    pub host: String,
    pub role: Option<Role>,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Phase {
    Prepared,
    Initialising,
    Joining,
    Member,
    Leaving,
}

/// The hosts that have been given a part in the cluster. Each control plane has a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Roster {
    pub endpoint: Endpoint,
    /// Absent if the endpoint is a host's own address, or somebody else provides it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balancer: Option<Balancer>,
    pub hosts: Vec<Enrolled>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Enrolled {
    #[serde(flatten)]
    pub identity: Identity,
    pub ip: IpAddr,
}

impl Mark {
    pub fn new(cluster: &str, host: &Identity, phase: Phase) -> Self {
        Self { cluster: cluster.to_owned(), host: host.name.clone(), role: host.main_role(), phase }
    }
}

pub(super) fn encode(record: &impl Serialize) -> String {
    let mut record = json!(record);
    record["version"] = VERSION.into();
    record.sort_all_objects();
    format!("{record:#}\n")
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8], path: &str) -> Result<T> {
    let unreadable = |why: String| Error::new(ErrorKind::Conflict, format!("{path} cannot be read: {why}"));
    let record: serde_json::Value = serde_json::from_slice(bytes).map_err(|why| unreadable(why.to_string()))?;
    if record["version"] != VERSION {
        return Err(unreadable(format!(
            "it has format {}, but this version reads format {VERSION}",
            record["version"]
        )));
    }
    serde_json::from_value(record).map_err(|why| unreadable(why.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_formats_are_read_and_written_as_they_were() {
        let mark = include_str!("../../testdata/formats/host-mark-1.json");
        assert_eq!(encode(&decode::<Mark>(mark.as_bytes(), MARK).unwrap()), mark);
        let roster = include_str!("../../testdata/formats/host-roster-1.json");
        assert_eq!(encode(&decode::<Roster>(roster.as_bytes(), ROSTER).unwrap()), roster);
    }

    #[test]
    fn a_later_format_is_named_as_such() {
        assert!(decode::<Mark>(br#"{"version": 2}"#, MARK).unwrap_err().message().contains("format 2"));
    }
}
