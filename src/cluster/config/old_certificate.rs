//! A client for a user whose certificate is of X.509 version 1, which `openssl x509 -req` made until OpenSSL 3.2.
//!
//! The API server takes one and rustls can show one, but not in the way that kube sets it up.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tower::{BoxError, ServiceBuilder};
use x509_parser::x509::X509Version;

/// The user's certificate and key, if the certificate is of version 1.
pub(super) fn identity(user: &AuthInfo) -> Option<CertifiedKey> {
    // Secrets leave kube's types only by being serialised.
    let user = serde_json::to_value(user).ok()?;
    let read = |name: &str| match user[format!("{name}-data")].as_str() {
        Some(data) => BASE64_STANDARD.decode(data).ok(),
        None => std::fs::read(user[name].as_str()?).ok(),
    };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&read("client-certificate")?).flatten().collect();
    if x509_parser::parse_x509_certificate(chain.first()?).ok()?.1.version() != X509Version::V1 {
        return None;
    }
    let key = PrivateKeyDer::from_pem_slice(&read("client-key")?).ok()?;
    Some(CertifiedKey::new(chain, rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).ok()?))
}

pub(super) fn client(mut config: kube::Config, identity: CertifiedKey) -> Result<kube::Client, BoxError> {
    if config.tls_server_name.is_some() {
        return Err("tls-server-name needs a client certificate of X.509 version 3, and this is version 1".into());
    }
    let user = &mut config.auth_info;
    (user.client_certificate, user.client_certificate_data) = (None, None);
    (user.client_key, user.client_key_data) = (None, None);
    let mut tls = config.rustls_client_config()?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));

    let mut http = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();
    http = config.connect_timeout.into_iter().fold(http, reqwest::ClientBuilder::connect_timeout);
    if let Some(proxy) = &config.proxy_url {
        http = http.proxy(reqwest::Proxy::all(proxy.to_string()).map_err(reqwest::Error::without_url)?);
    }
    let http = http.build()?;
    let send = move |request: http::Request<Body>| {
        let http = http.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = http::Request::from_parts(head, body.collect_bytes().await?);
            Ok::<_, BoxError>(http::Response::from(http.execute(request.try_into()?).await?))
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(kube::Client::new(service, config.default_namespace))
}
