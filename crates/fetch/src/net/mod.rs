//! What all connections share, whether to an API server, a repository or a login provider: proxies and TLS.

mod crypto;
pub mod proxy;
pub mod tls;

use std::net::SocketAddr;
use std::time::Duration;

use deployer_core::error::{Error, Result, describe_chain};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A client for servers other than the API server. It follows no redirect.
///
/// The client has no way to report a proxy setting that is not valid, so call [`proxy::for_url`] before a request.
pub fn http_client(tls: rustls::ClientConfig) -> Result<reqwest::Client> {
    finish_client(reqwest::Client::builder(), tls)
}

/// As [`http_client`], for a client that reaches `host` only at `addresses`.
pub(crate) fn pinned_client(
    tls: rustls::ClientConfig,
    host: &str,
    addresses: &[SocketAddr],
) -> Result<reqwest::Client> {
    finish_client(reqwest::Client::builder().resolve_to_addrs(host, addresses), tls)
}

fn finish_client(builder: reqwest::ClientBuilder, tls: rustls::ClientConfig) -> Result<reqwest::Client> {
    builder
        .user_agent(concat!("deployer/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .tls_backend_preconfigured(tls)
        .proxy(reqwest::Proxy::custom(|url| proxy::for_url(url).ok()?))
        .build()
        .map_err(|cause| Error::input(format!("cannot make an HTTP client: {}", describe_chain(&cause))))
}

/// An environment variable. As in Go, one that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
