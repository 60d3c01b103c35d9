//! Summarizes a cluster at the end of a run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::facts::Facts;
use super::nodes::{all_nodes, is_ready, items};
use super::{Build, all};
use crate::error::Result;

/// A summary of a cluster that has been built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSummary {
    /// Such as `v1.34.3`.
    pub kubernetes_version: String,
    /// The host and port of its API.
    pub endpoint: String,
    /// The type of the nodes' first CNI plugin, such as `calico`.
    pub network_plugin: Option<String>,
    /// How many nodes are control planes.
    pub control_planes: usize,
    /// How many nodes take workloads. A control plane may be one of them.
    pub workers: usize,
    /// How many members etcd has.
    pub etcd_members: usize,
    /// When the first of the certificates that kubeadm has made expires, in RFC 3339.
    pub certificates_expire: Option<String>,
    /// Every node, by name.
    pub nodes: Vec<NodeSummary>,
}

/// One node of a [`ClusterSummary`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeSummary {
    /// Its name.
    pub name: String,
    /// Its address within the cluster.
    pub address: Option<String>,
    /// The roles that its labels give it, or else `worker`.
    pub roles: Vec<String>,
    /// The version of its kubelet.
    pub version: String,
    /// Whether it was Ready.
    pub ready: bool,
}

impl Build {
    pub async fn summary(&self) -> Result<ClusterSummary> {
        let cluster = self.cluster().await?;
        let nodes: Vec<_> =
            all_nodes(&cluster).await?.into_iter().map(|(name, node)| NodeSummary::of(name, &node)).collect();
        let facts = all(self.machines.iter().map(|machine| Facts::read(&machine.session, "")).collect()).await?;
        let count = |role: &str| nodes.iter().filter(|node| node.roles.iter().any(|own| own == role)).count();
        Ok(ClusterSummary {
            kubernetes_version: cluster.version().await?.git_version,
            endpoint: self.endpoint.to_string(),
            network_plugin: facts.iter().find_map(|facts| facts.network_plugin.clone()),
            control_planes: count("control-plane"),
            workers: count("worker"),
            etcd_members: self.etcd().await?.members.len(),
            certificates_expire: facts
                .iter()
                .flat_map(|it| [it.first_expiry, it.authority_expiry])
                .flatten()
                .min()
                .map(|time| time.to_string()),
            nodes,
        })
    }
}

impl NodeSummary {
    fn of(name: String, node: &Value) -> Self {
        let labels = node["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.keys());
        let mut roles: Vec<_> =
            labels.filter_map(|key| key.strip_prefix("node-role.kubernetes.io/")).map(String::from).collect();
        roles.extend(roles.is_empty().then(|| "worker".to_owned()));
        let address = items(&node["status"]["addresses"]).iter().find(|address| address["type"] == "InternalIP");
        let address = address.and_then(|address| address["address"].as_str()).map(String::from);
        let version = node["status"]["nodeInfo"]["kubeletVersion"].as_str().unwrap_or_default().to_owned();
        Self { name, address, roles, version, ready: is_ready(node) }
    }
}
