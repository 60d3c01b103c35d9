//! Sends requests over one HTTP/2 connection where the server speaks it.
//!
//! kube speaks only HTTP/1.1, where each concurrent request costs a connection and a TLS handshake. That is most of
//! the time of a run with nothing to change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, header};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

/// All requests share the connection, so one that has died in silence must be noticed soon.
const PING_AFTER: Duration = Duration::from_secs(10);
const PING_PATIENCE: Duration = Duration::from_secs(20);
const STREAM_WINDOW: u32 = 8 << 20;
const CONNECTION_WINDOW: u32 = 64 << 20;

/// A client that uses HTTP/2 where it can, and `ordinary` for the rest.
pub(super) fn preferred(config: &kube::Config, ordinary: kube::Client) -> kube::Client {
    // An auth provider would refresh its token once for each of the two clients.
    let is_suitable = config.cluster_url.scheme_str() == Some("https")
        && config.proxy_url.is_none()
        && config.auth_info.auth_provider.is_none();
    let is_refused = Arc::new(AtomicBool::new(false));
    let Some(Ok(shared)) = is_suitable.then(|| client(config, is_refused.clone())) else { return ordinary };
    let send = move |request: Request<Body>| {
        let (shared, ordinary, is_refused) = (shared.clone(), ordinary.clone(), is_refused.clone());
        async move {
            if is_refused.load(Ordering::Relaxed) || is_long_lived(&request) {
                return ordinary.send(request).await;
            }
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await?;
            match shared.send(Request::from_parts(head.clone(), body.clone().into())).await {
                Err(_) if is_refused.load(Ordering::Relaxed) => {
                    ordinary.send(Request::from_parts(head, body.into())).await
                }
                outcome => outcome,
            }
        }
    };
    kube::Client::new(tower::service_fn(send), config.default_namespace.clone())
}

/// These would use up the hundred streams that the server allows a connection.
fn is_long_lived(request: &Request<Body>) -> bool {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    request.headers().contains_key(header::UPGRADE) || parameters.any(|it| matches!(it, "watch=true" | "follow=true"))
}

/// Its requests fail unsent, and set `is_refused`, if the server does not agree to HTTP/2.
fn client(config: &kube::Config, is_refused: Arc<AtomicBool>) -> Result<kube::Client, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_only();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let tls = tls.enable_all_versions().wrap_connector(tcp);
    let connector = tower::service_fn(move |address| {
        let (connecting, is_refused) = (tls.clone().oneshot(address), is_refused.clone());
        Box::pin(async move {
            // Every request waits for this one handshake, so it must not hang.
            let stream = tokio::time::timeout(PING_PATIENCE, connecting).await??;
            if !stream.connected().is_negotiated_h2() {
                is_refused.store(true, Ordering::Relaxed);
                return Err(BoxError::from("the server does not speak HTTP/2"));
            }
            Ok(stream)
        })
    });
    // With this, concurrent requests wait for one connection and do not each open their own.
    let connections: Client<_, Body> = Client::builder(TokioExecutor::new())
        .http2_only(true)
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_PATIENCE)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().no_br().no_deflate().no_zstd().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(connections);
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}
