//! Reads a cluster's version and nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{ClusterStatus, NodeStatus};
use crate::cluster::{Cluster, Query, Resource};
use crate::error::Result;

const PAGE: usize = 500;

impl ClusterStatus {
    pub(super) async fn read(cluster: &Cluster) -> Result<Self> {
        let (version, nodes) = futures::try_join!(cluster.version(), read_nodes(cluster))?;
        let mut node_counts = BTreeMap::new();
        for role in nodes.iter().flatten().flat_map(|node| &node.roles) {
            *node_counts.entry(role.clone()).or_default() += 1;
        }
        Ok(Self { kubernetes_version: version.git_version, node_counts, nodes })
    }
}

async fn read_nodes(cluster: &Cluster) -> Result<Option<Vec<NodeStatus>>> {
    let resource = Resource::nodes();
    let (mut nodes, mut query) = (Vec::new(), Query { limit: Some(PAGE), ..Query::default() });
    loop {
        let list = match cluster.list(&resource, None, &query).await {
            Err(error) if error.is(403) => return Ok(None),
            list => list?,
        };
        nodes.extend(list.items.iter().map(describe));
        let Some(page) = list.next_page else { return Ok(Some(nodes)) };
        query.page = page;
    }
}

fn describe(node: &Value) -> NodeStatus {
    let labels = node["metadata"]["labels"].as_object().into_iter().flatten();
    let roles = labels.filter_map(|(key, value)| match key.as_str() {
        "kubernetes.io/role" => value.as_str(),
        key => key.strip_prefix("node-role.kubernetes.io/"),
    });
    let mut roles: BTreeSet<_> = roles.filter(|role| !role.is_empty()).collect();
    roles.extend(roles.is_empty().then_some("worker"));
    let addresses = node["status"]["addresses"].as_array().map(Vec::as_slice).unwrap_or_default();
    let address = addresses.iter().find(|address| address["type"] == "InternalIP").or(addresses.first());
    NodeStatus {
        name: node["metadata"]["name"].as_str().unwrap_or_default().to_owned(),
        address: address.and_then(|address| address["address"].as_str()).map(String::from),
        roles: roles.into_iter().map(String::from).collect(),
    }
}
