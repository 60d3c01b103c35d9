//! Sends requests over one HTTP/2 connection where the server speaks it.
//!
//! kube speaks only HTTP/1.1, where each concurrent request costs a connection and a TLS handshake. That is most of
//! the time of a run with nothing to change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use http::{Request, header};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::Connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::connector::{Connector, Protocol};
use super::unusable;
use crate::error::Result;

/// All requests share the connection, so one that has died in silence must be noticed soon.
const PING_AFTER: Duration = Duration::from_secs(10);
const PING_PATIENCE: Duration = Duration::from_secs(20);
const STREAM_WINDOW: u32 = 8 << 20;
const CONNECTION_WINDOW: u32 = 64 << 20;

/// A client that uses HTTP/2 where it can, and HTTP/1.1 for the rest.
pub(super) fn client(config: kube::Config) -> Result<kube::Client> {
    client_on(Connector::new(&config)?, config)
}

pub(super) fn client_on(connector: Connector, config: kube::Config) -> Result<kube::Client> {
    let connector = Arc::new(connector);
    let lacks_http2 = Arc::new(AtomicBool::new(config.cluster_url.scheme_str() != Some("https")));
    let [http1, http2] = [Protocol::Http1, Protocol::Http2].map(|protocol| {
        let (connector, lacks_http2) = (connector.clone(), lacks_http2.clone());
        let connect = tower::service_fn(move |server| {
            let (connector, lacks_http2) = (connector.clone(), lacks_http2.clone());
            async move {
                let stream = connector.connect(server, protocol).await?;
                if protocol == Protocol::Http2 && !stream.connected().is_negotiated_h2() {
                    lacks_http2.store(true, Ordering::Relaxed);
                    return Err(BoxError::from("the server does not speak HTTP/2"));
                }
                Ok(stream)
            }
            .boxed()
        });
        // With `http2_only`, concurrent requests wait for one connection and do not each open their own.
        Client::builder(TokioExecutor::new())
            .http2_only(protocol == Protocol::Http2)
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_AFTER)
            .http2_keep_alive_timeout(PING_PATIENCE)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .build::<_, Body>(connect)
    });
    let send = move |request: Request<Body>| {
        let (http1, http2, lacks_http2) = (http1.clone(), http2.clone(), lacks_http2.clone());
        async move {
            if lacks_http2.load(Ordering::Relaxed) || is_long_lived(&request) {
                return Ok::<_, BoxError>(http1.request(request).await?);
            }
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await?;
            Ok(match http2.request(Request::from_parts(head.clone(), body.clone().into())).await {
                // The request has not been sent.
                Err(_) if lacks_http2.load(Ordering::Relaxed) => {
                    http1.request(Request::from_parts(head, body.into())).await?
                }
                outcome => outcome?,
            })
        }
        .boxed()
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().no_br().no_deflate().no_zstd().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().map_err(unusable)?)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .service_fn(send);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// Whether the request stays open for long, as a watch does. Such requests would use up the hundred streams that the
/// server allows on one connection.
fn is_long_lived(request: &Request<Body>) -> bool {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    request.headers().contains_key(header::UPGRADE) || parameters.any(|it| matches!(it, "watch=true" | "follow=true"))
}
