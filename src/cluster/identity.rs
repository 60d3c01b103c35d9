//! Finds out which cluster this is.

use std::collections::BTreeSet;

use super::{Cluster, Resource};
use crate::error::Result;
use crate::saved_plan::ClusterIdentity;

impl Cluster {
    /// The identity as far as it is known without a request.
    pub fn address(&self) -> ClusterIdentity {
        let mut identity = ClusterIdentity::default();
        identity.server = self.shared.address.clone().unwrap_or_default();
        identity
    }

    /// Every cluster has `kube-system` for life. A user who may not read that may still read their own namespace.
    pub async fn identity(&self) -> Result<ClusterIdentity> {
        let (mut identity, namespaces) = (self.address(), Resource::namespaces());
        for name in BTreeSet::from(["kube-system", self.default_namespace()]) {
            let namespace = match self.get(&namespaces, &namespaces.id(None, name)).await {
                Err(failure) if failure.is(403) => continue,
                namespace => namespace?.unwrap_or_default(),
            };
            let uid = namespace["metadata"]["uid"].as_str();
            identity.namespace_uids.extend(uid.map(|uid| (name.to_owned(), uid.to_owned())));
        }
        Ok(identity)
    }
}
