//! Serves `/healthz` and `/metrics`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use super::{Shared, Task, metrics};
use crate::error::{Error, ErrorKind, Result};

const CONNECTION_TIME: Duration = Duration::from_secs(10);

pub(super) async fn serve(address: SocketAddr, shared: Arc<Shared>) -> Result<Task> {
    let cannot_listen = |cause| Error::new(ErrorKind::Io, format!("cannot listen at {address}")).because(cause);
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    shared.log(&format!("serving /healthz and /metrics at {}", listener.local_addr().map_err(cannot_listen)?));
    Ok(Task::spawn(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // The process has run out of files for now.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let shared = shared.clone();
            let service = hyper::service::service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &shared)))
            });
            let mut server = hyper::server::conn::http1::Builder::new();
            let connection = server.keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(tokio::time::timeout(CONNECTION_TIME, connection));
        }
    }))
}

fn answer(path: &str, shared: &Shared) -> Response<String> {
    let (status, body) = match path {
        "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
        "/metrics" => (StatusCode::OK, metrics::text(shared)),
        _ => (StatusCode::NOT_FOUND, "there are /healthz and /metrics\n".to_owned()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; version=0.0.4"));
    response
}
