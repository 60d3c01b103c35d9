//! Deployers that act for a tenant, who must get none of this process's own rights.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Deployer;
use crate::cluster::{Cluster, Discovery};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::confinement::AddressRule;

impl Deployer {
    /// Fails if this deployer impersonates somebody already. The server would add that user's groups to a tenant's.
    pub(crate) fn check_may_impersonate(&self) -> Result<()> {
        let user = self.config.as_ref().map(|config| &config.auth_info);
        if user.is_some_and(|user| user.impersonate.is_some() || user.impersonate_groups.is_some()) {
            let message = "the controller acts as service accounts, so its own connection must not impersonate a user";
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(())
    }

    /// A deployer that makes every request as the service account `name`, and defaults to that account's namespace.
    pub(crate) fn as_service_account(&self, namespace: &str, name: &str) -> Result<Self> {
        if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) {
            return Err(Error::input(format!("{name:?} cannot be the name of a service account")));
        }
        let user = format!("system:serviceaccount:{namespace}:{name}");
        Ok(self.confined_to(self.cluster.impersonating(&user, namespace)?))
    }

    /// A deployer like this one, for the current context of a kubeconfig that somebody else wrote.
    pub(crate) async fn by_untrusted_kubeconfig(&self, text: &[u8], rule: &AddressRule) -> Result<Self> {
        Ok(self.confined_to(self.cluster.by_untrusted_kubeconfig(text, rule).await?))
    }

    /// Returns a deployer with its own discovery cache. The cache is freed with it, so the long-lived deployer stays
    /// small.
    pub(crate) fn for_one_task(&self) -> Self {
        self.confined_to(self.cluster.with_own_discovery())
    }

    /// The kinds that the cluster serves, as the runs that share this deployer's discovery see them.
    pub(crate) async fn known_kinds(&self, timeout: Duration) -> Result<Arc<Discovery>> {
        self.cluster.with_deadline_in(Some(timeout)).discovery(self.part_of.unwrap_or_else(Instant::now)).await
    }

    /// Returns a deployer for `cluster` that has no kubeconfig, so no step can reach another context or pass
    /// credentials to a command.
    fn confined_to(&self, cluster: Cluster) -> Self {
        Self {
            cluster,
            config: None,
            kubeconfig: None,
            connect_options: Default::default(),
            context: None,
            ..self.clone()
        }
    }
}
