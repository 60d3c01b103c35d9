//! One request and its redirects, with credentials kept to the host that they are for.

use std::path::Path;
use std::sync::PoisonError;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use reqwest::header::{AUTHORIZATION, AsHeaderName, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Method, Response, StatusCode};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use url::Url;

use super::address::{self, host_of, shown};
use super::cache::BUFFER_SIZE;
use super::options::{Login, Tls};
use super::registry::Session;
use super::{Extent, Fetcher, Progress, blocking, fetch_error, quote};
use crate::net::tls::{self, Trust};
use crate::net::{http_client, pinned_client, proxy};
use deployer_core::error::{Error, ErrorKind, Location, Result, root_cause};

const MAX_REDIRECTS: usize = 10;
/// How long a transfer may stand still.
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The slowest upload that is waited for, in bytes a second.
const SLOWEST_UPLOAD: u64 = 16 << 10;

/// A request that can be sent more than once.
#[derive(Clone)]
pub(super) struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
    /// Set for a registry, which says for itself how it wants to be logged in to.
    pub session: Option<&'a Session>,
}

#[derive(Clone)]
pub(super) enum Body {
    Empty,
    Bytes(Bytes),
    /// Holds credentials, so it is not sent on to another host.
    Secret(Bytes),
    File(Extent, Progress),
}

impl Request<'_> {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: Body::Empty, session: None }
    }

    pub fn header(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
        self
    }

    pub fn body(mut self, body: Body) -> Self {
        self.body = body;
        self
    }
}

impl Fetcher {
    /// Sends a request once, with credentials. Any status is an answer.
    pub(super) async fn send(&self, request: &Request<'_>) -> Result<Response> {
        match request.session {
            Some(session) => session.send(self, request).await,
            None => self.follow(request, |url| self.options().login_for(url).and_then(Login::header)).await,
        }
    }

    /// Sends a request and follows its redirects, asking `authorize` anew for each URL on the way.
    pub(super) async fn follow(
        &self,
        request: &Request<'_>,
        authorize: impl Fn(&Url) -> Option<HeaderValue>,
    ) -> Result<Response> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.exchange(request, &url, authorize(&url)).await?;
            let location = header(&response, LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            let next = address::resolve(&url, location)?;
            if url.scheme() == "https" && next.scheme() == "http" && !self.options().plain_http {
                let message = format!("{} redirects to {}, which is not encrypted", shown(&url), shown(&next));
                return Err(fetch_error(message).with_hint("use `plain_http` to allow that").naming(&["plain_http"]));
            }
            if matches!(request.body, Body::Secret(_)) && next.origin() != url.origin() {
                return Err(fetch_error(format!("{} redirects a login to {}", shown(&url), host_of(&next))));
            }
            url = next;
        }
        Err(fetch_error(format!("{} redirects more than {MAX_REDIRECTS} times", shown(&request.url))))
    }

    async fn exchange(&self, request: &Request<'_>, url: &Url, authorization: Option<HeaderValue>) -> Result<Response> {
        if self.options().offline {
            return Err(fetch_error(format!("{} is needed, and is not in the cache", shown(url)))
                .with_hint("run once without `offline` to download it")
                .naming(&["offline"]));
        }
        let mut builder =
            self.client_for(url).await?.request(request.method.clone(), url.clone()).headers(request.headers.clone());
        if let Some(authorization) = authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        let mut patience = STALL_TIMEOUT;
        match &request.body {
            Body::Empty => {}
            Body::Bytes(bytes) | Body::Secret(bytes) => {
                builder = builder.header(CONTENT_LENGTH, bytes.len()).body(bytes.clone())
            }
            Body::File(extent, progress) => {
                patience += Duration::from_secs(extent.size / SLOWEST_UPLOAD);
                builder = builder.header(CONTENT_LENGTH, extent.size).body(file_body(extent, progress.clone())?);
            }
        }
        let response = tokio::time::timeout(patience, builder.send()).await.map_err(|_| stalled(url))?;
        let response = response.map_err(|error| transport_error(url, error, request.session.is_some()))?;
        self.heed_retry_after(&response);
        Ok(response)
    }

    async fn client_for(&self, url: &Url) -> Result<Client> {
        let (is_proxied, confinement) = (proxy::for_url(url)?.is_some(), &self.options().confinement);
        let key = confinement.as_ref().map(|_| url.origin());
        let clients = || self.0.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients().get(&key) {
            return Ok(client.clone());
        }
        let settings = self.options().tls.clone();
        let tls = self.0.tls.get_or_try_init(|| blocking(move || tls_config(&settings))).await?.clone();
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let client = match confinement {
            None => http_client(tls),
            Some(confinement) => match confinement.addresses.resolve(host, port).await {
                // A proxy may know names that this machine does not.
                Err(error) if is_proxied && error.kind() == ErrorKind::Fetch => http_client(tls),
                addresses => pinned_client(tls, host, &addresses?),
            },
        }?;
        Ok(clients().entry(key).or_insert(client).clone())
    }
}

fn file_body(extent: &Extent, mut progress: Progress) -> Result<reqwest::Body> {
    let file = extent.open().map_err(|why| Error::io("read the file", &extent.path, &why))?;
    let pieces = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(extent.size), BUFFER_SIZE);
    Ok(reqwest::Body::wrap_stream(pieces.inspect_ok(move |piece| progress.advance(piece.len() as u64))))
}

fn tls_config(settings: &Tls) -> Result<rustls::ClientConfig> {
    let read = |path: &Path| std::fs::read(path).map_err(|why| Error::io("read the file", path, &why));
    let unusable = |path: &Path, what: &str| Error::input(format!("it holds no {what}")).at(Location::of_path(path));
    // Editors put a byte order mark before the first line, which then is not seen as the start of a certificate.
    let read_pem = |path: &Path| -> Result<String> {
        Ok(deployer_core::yaml::decode(&read(path)?, &path.display().to_string())?.into_owned())
    };
    let mut authorities = tls::system_authorities();
    for path in &settings.ca_files {
        let found = tls::certificates(read_pem(path)?.as_bytes());
        authorities.extend(found.ok_or_else(|| unusable(path, "certificate in PEM form"))?);
    }
    let identity = settings.identity.as_ref().map(|(certificate, key)| {
        tls::identity(read_pem(certificate)?.as_bytes(), read_pem(key)?.as_bytes())
            .ok_or_else(|| unusable(certificate, &format!("PEM certificate with a key in {}", key.display())))
    });
    let trust = if settings.skip_verify { Trust::Anyone } else { Trust::Only(authorities) };
    tls::client_config(trust, identity.transpose()?)
}

pub(super) fn header(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The next piece of a response's body.
pub(super) async fn next_piece(response: &mut Response) -> Result<Option<Bytes>> {
    match tokio::time::timeout(STALL_TIMEOUT, response.chunk()).await {
        Ok(Ok(piece)) => Ok(piece),
        Ok(Err(why)) => {
            let why = why.without_url();
            let message = format!("the download of {} was interrupted: {}", shown(response.url()), root_cause(&why));
            Err(fetch_error(message).retryable(true).with_source(why))
        }
        Err(_) => Err(stalled(response.url())),
    }
}

/// A small body, in memory.
pub(super) async fn read_body(mut response: Response, limit: u64) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(piece) = next_piece(&mut response).await? {
        body.extend_from_slice(&piece);
        if body.len() as u64 > limit {
            return Err(too_large(response.url(), limit));
        }
    }
    Ok(body)
}

pub(super) fn too_large(url: &Url, limit: u64) -> Error {
    Error::new(ErrorKind::Limit, format!("{} is larger than the limit of {} MiB", shown(url), limit >> 20))
}

fn stalled(url: &Url) -> Error {
    fetch_error(format!("{} does not answer", shown(url))).retryable(true)
}

fn transport_error(url: &Url, error: reqwest::Error, is_registry: bool) -> Error {
    // The URL may hold a token.
    let error = error.without_url();
    let failure = fetch_error(format!("cannot reach {}: {}", shown(url), root_cause(&error)));
    let failure = match tls_error(&error) {
        Some(rustls::Error::InvalidCertificate(_)) => failure
            .with_hint("if the server has a private certificate authority, name it with `ca_file`")
            .naming(&["ca_file"]),
        Some(rustls::Error::InvalidMessage(_)) if is_registry => {
            failure.with_hint("if the registry does not speak HTTPS, use `plain_http`").naming(&["plain_http"])
        }
        Some(rustls::Error::InvalidMessage(_)) => failure.with_hint("the server may not speak HTTPS; try http://"),
        Some(_) => failure,
        None => failure.retryable(!error.is_builder()),
    };
    failure.with_source(error)
}

fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error skips the error that it wraps.
    let cause = match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn std::error::Error + 'static)),
        None => error.source(),
    };
    error.downcast_ref().or_else(|| tls_error(cause?))
}

/// The response if it reports success, and otherwise an error with the server's reasons.
pub(super) async fn successful(response: Response) -> Result<Response> {
    let (status, url) = (response.status(), response.url().clone());
    if status.is_success() {
        return Ok(response);
    }
    let body: serde_json::Value =
        serde_json::from_slice(&read_body(response, 64 << 10).await.unwrap_or_default()).unwrap_or_default();
    let reasons = body["errors"].as_array().into_iter().flatten().filter_map(|error| error["message"].as_str());
    let reasons: String = reasons.take(3).map(|reason| format!(": {}", quote(reason))).collect();
    let error = fetch_error(format!("{} answered {status}{reasons}", shown(&url)));
    Err(match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => error
            .with_kind(ErrorKind::Denied)
            .with_hint(format!(
                "check the login for {}: the one given with `credentials`, or the one that Helm or Docker keeps. \
             A host gets only the credentials that were given for it",
                host_of(&url)
            ))
            .naming(&["credentials"]),
        StatusCode::NOT_FOUND => error.with_kind(ErrorKind::NotFound),
        _ => error.retryable(matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)),
    })
}
