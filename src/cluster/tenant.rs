//! Handles that act for somebody else.

use http::{HeaderValue, Request};
use kube::client::Body;

use super::{Cluster, address_of, config};
use crate::error::{Error, Result};
use crate::fetch::confinement::AddressRule;

impl Cluster {
    /// A handle whose every request impersonates `user`. It shares this one's connections, and none of its answers.
    pub fn impersonating(&self, user: &str, default_namespace: &str) -> Result<Self> {
        let user = HeaderValue::from_str(user).map_err(|_| Error::input(format!("{user:?} is not a user's name")))?;
        let client = self.client().clone();
        let send = move |mut request: Request<Body>| {
            request.headers_mut().insert("impersonate-user", user.clone());
            let client = client.clone();
            async move { client.send(request).await }
        };
        let client = kube::Client::new(tower::service_fn(send), default_namespace);
        Ok(self.redirected_to(&Self::connected(client, self.shared.address.clone())))
    }

    /// A handle on the cluster of a kubeconfig that may use nothing of this machine.
    pub async fn by_untrusted_kubeconfig(&self, text: &[u8], rule: &AddressRule) -> Result<Self> {
        let (client, server) = config::untrusted::connect(text, self.default_namespace(), rule).await?;
        Ok(self.redirected_to(&Self::connected(client, Some(address_of(&server)))))
    }

    /// A handle with the same client, which keeps what it discovers to itself.
    pub fn with_own_discovery(&self) -> Self {
        self.redirected_to(&Self::connected(self.client().clone(), self.shared.address.clone()))
    }
}
