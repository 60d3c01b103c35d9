//! Credentials for a sandbox, as a kubeconfig or a client.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::pki::{Authority, Signed};
use deployer_core::error::{Error, ErrorKind, Result, describe_chain};

/// The group whose members may do everything.
pub(super) const ADMINS: &str = "system:masters";

/// Where the API server is, and how to recognise it.
#[derive(Clone)]
pub(super) struct Endpoint {
    url: String,
    uri: http::Uri,
    authority_pem: String,
    authority_der: Vec<u8>,
}

impl Endpoint {
    pub(super) fn new(port: u16, authority: &Authority) -> Result<Self> {
        let url = format!("https://127.0.0.1:{port}");
        let uri = url.parse().map_err(|cause| Error::new(ErrorKind::Config, format!("{url}: {cause}")))?;
        Ok(Self { url, uri, authority_pem: authority.certificate(), authority_der: authority.der() })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn token_user(&self, name: &str, token: &str) -> User {
        User { name: name.to_owned(), endpoint: self.clone(), proof: Proof::Token(token.to_owned()) }
    }

    pub(super) fn certificate_user(&self, name: &str, signed: &Signed) -> User {
        let proof = Proof::Certificate {
            certificate: BASE64_STANDARD.encode(&signed.certificate),
            key: BASE64_STANDARD.encode(&signed.key),
        };
        User { name: name.to_owned(), endpoint: self.clone(), proof }
    }
}

#[derive(Clone)]
enum Proof {
    Token(String),
    /// Both are PEM in base64, as a kubeconfig holds them.
    Certificate {
        certificate: String,
        key: String,
    },
}

/// Somebody whom a sandbox's API server knows.
#[derive(Clone)]
pub struct User {
    name: String,
    endpoint: Endpoint,
    proof: Proof,
}

impl User {
    /// The name under which the user appears in role bindings and in the audit log.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text of a kubeconfig that needs no other file. Its one context is called `sandbox`.
    pub fn kubeconfig(&self) -> String {
        let name = Value::from(self.name.as_str());
        let server = &self.endpoint.url;
        let authority = BASE64_STANDARD.encode(&self.endpoint.authority_pem);
        let proof = match &self.proof {
            Proof::Token(token) => format!("token: \"{token}\""),
            Proof::Certificate { certificate, key } => {
                format!("client-certificate-data: {certificate}\n    client-key-data: {key}")
            }
        };
        format!(
            "\
apiVersion: v1
kind: Config
current-context: sandbox
contexts:
- name: sandbox
  context:
    cluster: sandbox
    user: {name}
clusters:
- name: sandbox
  cluster:
    server: {server}
    certificate-authority-data: {authority}
users:
- name: {name}
  user:
    {proof}
"
        )
    }

    /// The configuration for a client. It takes nothing from the environment, not even a proxy.
    pub fn config(&self) -> kube::Config {
        let mut config = kube::Config::new(self.endpoint.uri.clone());
        config.root_cert = Some(vec![self.endpoint.authority_der.clone()]);
        match &self.proof {
            Proof::Token(token) => config.auth_info.token = Some(token.clone().into()),
            Proof::Certificate { certificate, key } => {
                config.auth_info.client_certificate_data = Some(certificate.clone());
                config.auth_info.client_key_data = Some(key.clone().into());
            }
        }
        config
    }

    /// A new client. Call this inside a Tokio runtime; the client works for as long as that runtime does.
    pub fn client(&self) -> Result<kube::Client> {
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::new(ErrorKind::Config, "a client can only be made inside a Tokio runtime"));
        }
        kube::Client::try_from(self.config())
            .map_err(|cause| Error::new(ErrorKind::Config, format!("cannot make a client: {}", describe_chain(&cause))))
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name).finish_non_exhaustive()
    }
}
