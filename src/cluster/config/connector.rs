//! Opens connections to the API server: directly or through a proxy, and then with TLS.
//!
//! kube can do this too, but has no login for a SOCKS proxy, and refuses certificates that kubectl takes.

use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use kube::config::AuthInfo;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use tower::{BoxError, ServiceExt};

use super::invalid;
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::confinement::AddressRule;
use crate::fetch::net::tls::{self, Trust};

/// Many requests may wait for one handshake, so it must not hang.
const PATIENCE: Duration = Duration::from_secs(20);

/// Encrypted if it leads through an `https` proxy.
type Route = MaybeHttpsStream<TokioIo<tokio::net::TcpStream>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Http1,
    Http2,
}

pub(super) struct Connector {
    tls: rustls::ClientConfig,
    server_name: Option<ServerName<'static>>,
    proxy: Option<Intercept>,
    patience: Duration,
    /// Set for a server that somebody else has named.
    pub rule: Option<AddressRule>,
}

impl Connector {
    pub fn new(config: &kube::Config) -> Result<Self> {
        let server_name = config.tls_server_name.clone().map(ServerName::try_from).transpose();
        let proxy = config.proxy_url.as_ref().map(|proxy| {
            let parts = Matcher::builder().all(proxy.to_string()).build().intercept(&config.cluster_url);
            parts.ok_or_else(|| invalid("the proxy's protocol is not supported"))
        });
        Ok(Self {
            tls: tls::client_config(trust(config)?, identity(&config.auth_info)?)?,
            server_name: server_name.map_err(|_| invalid("tls-server-name is neither a host name nor an address"))?,
            proxy: proxy.transpose()?,
            patience: config.connect_timeout.unwrap_or(PATIENCE),
            rule: None,
        })
    }

    /// The server may not agree to `protocol`, in which case the connection speaks HTTP/1.1.
    pub async fn connect(&self, server: Uri, protocol: Protocol) -> Result<MaybeHttpsStream<Route>, BoxError> {
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        if let Some(name) = self.server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let (proxy, tls, rule) = (self.proxy.clone(), self.tls.clone(), self.rule.clone());
        let route = tower::service_fn(move |server| route(server, proxy.clone(), tls.clone(), rule.clone()));
        let connector = match protocol {
            Protocol::Http1 => builder.enable_http1().wrap_connector(route),
            Protocol::Http2 => builder.enable_all_versions().wrap_connector(route),
        };
        tokio::time::timeout(self.patience, connector.oneshot(server)).await?
    }
}

pub(super) fn host_and_port(server: &Uri) -> (&str, u16) {
    let usual_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    (server.host().unwrap_or_default(), server.port_u16().unwrap_or(usual_port))
}

async fn route(
    server: Uri,
    proxy: Option<Intercept>,
    tls: rustls::ClientConfig,
    rule: Option<AddressRule>,
) -> Result<Route, BoxError> {
    if let (Some(rule), None) = (rule, &proxy) {
        let (host, port) = host_and_port(&server);
        let stream = tokio::net::TcpStream::connect(&*rule.resolve(host, port).await?).await?;
        stream.set_nodelay(true)?;
        return Ok(Route::Http(TokioIo::new(stream)));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy else { return Ok(Route::Http(tcp.oneshot(server).await?)) };
    if matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
        let tunnel = Tunnel::new(proxy.uri().clone(), HttpsConnector::from((tcp, tls)));
        return Ok(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth).oneshot(server).await?);
    }
    let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.into(), password.into());
    }
    Ok(Route::Http(socks.oneshot(server).await?))
}

fn trust(config: &kube::Config) -> Result<Trust> {
    // A pod's authority can be rotated. Its file is read anew whenever its token is.
    let from_file = config.root_cert_file.as_ref().and_then(|path| tls::certificates(&std::fs::read(path).ok()?));
    let given = from_file.or_else(|| Some(config.root_cert.as_ref()?.iter().cloned().map(Into::into).collect()));
    let uses_tls = [Some(&config.cluster_url), config.proxy_url.as_ref()]
        .into_iter()
        .flatten()
        .any(|url| url.scheme_str() == Some("https"));
    match (given, &config.root_cert_file) {
        _ if config.accept_invalid_certs => Ok(Trust::Anyone),
        (Some(given), _) => Ok(Trust::Only(given)),
        (None, Some(path)) => Err(invalid(format!("{} holds no certificate in PEM form", path.display()))),
        (None, None) => Ok(Trust::Only(if uses_tls { tls::system_authorities() } else { Vec::new() })),
    }
}

fn identity(user: &AuthInfo) -> Result<Option<CertifiedKey>> {
    // Secrets leave kube's types only by being serialised.
    let user = serde_json::to_value(user).map_err(super::unusable)?;
    let read = |name: &str| match (user[format!("{name}-data")].as_str(), user[name].as_str()) {
        (Some(data), _) => {
            BASE64_STANDARD.decode(data).map(Some).map_err(|_| invalid(format!("{name}-data is not base64")))
        }
        (None, Some(path)) => std::fs::read(path).map(Some).map_err(|cause| {
            Error::io(&format!("read the kubeconfig's {name}"), Path::new(path), &cause).with_kind(ErrorKind::Config)
        }),
        (None, None) => Ok(None),
    };
    let Some(certificate) = read("client-certificate")? else { return Ok(None) };
    let identity = tls::identity(&certificate, &read("client-key")?.unwrap_or_default());
    identity.map(Some).ok_or_else(|| {
        invalid("the kubeconfig's client-certificate and client-key are not a PEM certificate and its key")
    })
}
