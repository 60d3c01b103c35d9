//! Sends one request, and retries it until it succeeds, fails permanently or reaches the deadline.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Cluster;
use super::failure::{ApiError, ApiResult, Backoff, RetryPolicy};
use crate::error::{Error, ErrorKind};
use crate::event::Event;
use crate::fetch::url_escape;
use crate::report::ObjectId;

const USER_AGENT: &str = concat!("deployer/", env!("CARGO_PKG_VERSION"));
/// The server gives up on a request after 60 s, so one that is silent for longer is on a dead connection.
const SILENCE: Duration = Duration::from_secs(65);
const BRIEF_PATIENCE: Duration = Duration::from_secs(5);
/// How long a dispensable request is retried after it was first sent.
const DISPENSABLE_PATIENCE: Duration = Duration::from_secs(3);
/// Retries that end sooner than this are not worth the user's attention.
const WORTH_TELLING: Duration = Duration::from_secs(2);

pub(super) struct Request {
    pub method: Method,
    pub target: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Bytes,
    /// False for reads and dry runs.
    pub writes: bool,
    /// The object to name in the server's warnings.
    pub subject: Option<ObjectId>,
    /// Whether the run may manage without the answer, so that failures are not retried until the deadline.
    pub is_dispensable: bool,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            target: path,
            accept: "application/json",
            content_type: "application/json",
            body: Bytes::new(),
            writes: false,
            subject: None,
            is_dispensable: false,
        }
    }

    /// Adds a query parameter, unless `value` is empty.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.target.contains('?') { '&' } else { '?' };
            self.target = format!("{}{separator}{key}={}", self.target, url_escape(value));
        }
        self
    }
}

/// One failed attempt, and how long the server asked us to wait before the next.
struct FailedAttempt(ApiError, Option<Duration>);

impl<E: Into<ApiError>> From<E> for FailedAttempt {
    fn from(error: E) -> Self {
        Self(error.into(), None)
    }
}

impl Cluster {
    /// The body of a successful response.
    ///
    /// The future is boxed, or its 3 KB would be part of every caller's future, also while that sends no request.
    pub(super) fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, ApiResult<Bytes>> {
        Box::pin(self.retry(request, || async { self.read_body(self.exchange(request).await?).await }))
    }

    /// The body of a successful response, not yet read.
    pub(super) async fn open(&self, request: &Request) -> ApiResult<Body> {
        self.retry(request, || self.exchange(request)).await
    }

    async fn retry<T, F>(&self, request: &Request, attempt: impl Fn() -> F) -> ApiResult<T>
    where
        F: Future<Output = Result<T, FailedAttempt>>,
    {
        let started = Instant::now();
        let mut backoff = Backoff::new(40, 1500);
        let mut last_failure: Option<ApiError> = None;
        let mut told = false;
        // The wait for a turn, as under a rate limit, is no sign of trouble.
        let first_sent = OnceLock::new();
        let attempt = || async {
            first_sent.get_or_init(Instant::now);
            attempt().await
        };
        loop {
            let FailedAttempt(failure, retry_after) =
                match timeout_at(self.deadline, self.try_once(request, attempt())).await {
                    Ok(Ok(answer)) => return Ok(answer),
                    Ok(Err(setback)) => setback,
                    Err(_) => return Err(self.out_of_time(last_failure)),
                };
            let has_answered = self.shared.has_answered.load(Ordering::Relaxed);
            let patience = match failure.retry_policy() {
                RetryPolicy::Permanent => return Err(failure),
                RetryPolicy::Brief => BRIEF_PATIENCE,
                RetryPolicy::UntilDeadline if has_answered => Duration::MAX,
                RetryPolicy::UntilDeadline => self.first_contact_patience,
            };
            let is_spent =
                request.is_dispensable && first_sent.get().is_some_and(|sent| sent.elapsed() >= DISPENSABLE_PATIENCE);
            if is_spent || started.elapsed() >= patience {
                return Err(failure);
            }
            if !told && started.elapsed() >= WORTH_TELLING && patience > BRIEF_PATIENCE && !request.is_dispensable {
                told = true;
                self.observer.send(Event::Delayed(format!("trying again: {}", failure.message())));
            }
            let resume = Instant::now() + retry_after.unwrap_or_default().max(backoff.next_pause());
            sleep_until(resume.min(self.deadline)).await;
            last_failure = Some(failure);
        }
    }

    fn out_of_time(&self, last_failure: Option<ApiError>) -> ApiError {
        let timeout = self.timed_out("waiting for the API server");
        match last_failure {
            Some(failure) => Error::from(failure).context(timeout.message()).with_kind(ErrorKind::Timeout).into(),
            None => timeout.into(),
        }
    }

    /// Runs `attempt` when its turn has come, and only for as long as it is allowed to write.
    async fn try_once<T>(
        &self,
        request: &Request,
        attempt: impl Future<Output = Result<T, FailedAttempt>>,
    ) -> Result<T, FailedAttempt> {
        if Instant::now() >= self.deadline {
            // The caller's timer is about to fire; no request may leave after the deadline.
            return std::future::pending().await;
        }
        let _turn = if self.urgent {
            None
        } else {
            if let Some(limiter) = &self.limiter {
                limiter.take_turn().await;
            }
            self.shared.turns.acquire().await.ok()
        };
        if request.writes {
            self.await_locks().await?;
        }
        let fence_closes = async {
            if !request.writes || self.fences.is_empty() {
                return std::future::pending().await;
            }
            futures::future::select_all(self.fences.iter().map(|fence| Box::pin(fence.clone().closes()))).await;
        };
        let has_answered = self.shared.has_answered.load(Ordering::Relaxed);
        let silence = match has_answered {
            _ if request.is_dispensable => SILENCE / 2,
            true => SILENCE,
            false => self.first_contact_patience.clamp(SILENCE / 2, SILENCE),
        };
        let unreachable = |message: String| Err(Error::new(ErrorKind::Unreachable, message).into());
        tokio::select! {
            biased;
            () = fence_closes => unreachable("the run's lock could not be renewed".into()),
            outcome = attempt => outcome,
            () = tokio::time::sleep(silence) => {
                let server = self.shared.address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
                unreachable(format!("the API server{server} does not answer"))
            }
        }
    }

    async fn exchange(&self, request: &Request) -> Result<Body, FailedAttempt> {
        let outgoing = http::Request::builder()
            .method(request.method.clone())
            .uri(&request.target)
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, request.content_type)
            .body(Body::from(request.body.clone()))
            .map_err(|cause| Error::input("cannot form a request").because(cause))?;
        let started = Instant::now();
        let response = self.shared.client.send(outgoing).await;
        let outcome = response.as_ref().map_or_else(|_| "no answer".into(), |response| response.status().to_string());
        tracing::debug!("{} {} {outcome} in {:.1?}", request.method, self.shown_target(request), started.elapsed());
        let (head, body) = response.map_err(|cause| self.transport_failure(cause))?.into_parts();
        self.shared.has_answered.store(true, Ordering::Relaxed);

        if let Some(subject) = &request.subject {
            for text in head.headers.get_all(header::WARNING).iter().filter_map(|value| warning_text(value.as_bytes()))
            {
                self.observer.warn(format!("{subject}: {text}"));
            }
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let status = serde_json::from_slice::<Value>(&self.read_body(body).await?).ok();
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = retry_after.map(|seconds: u64| Duration::from_secs(seconds.min(60)));
        Err(FailedAttempt(ApiError::from_status(head.status.as_u16(), status.as_ref()), retry_after))
    }

    /// The request's path and query for the log. A name or a label selector may hold a secret input.
    fn shown_target(&self, request: &Request) -> String {
        self.observer.masker().mask(&percent_decode_str(&request.target).decode_utf8_lossy())
    }

    async fn read_body(&self, body: Body) -> Result<Bytes, FailedAttempt> {
        Ok(body.collect().await.map_err(|cause| self.transport_failure(cause))?.to_bytes())
    }

    pub(super) fn transport_failure(&self, cause: kube::Error) -> ApiError {
        ApiError::from_transport(cause, self.shared.address.as_deref())
    }
}

/// The text of a header such as `299 - "policy/v1beta1 is deprecated"`, whose escapes are a subset of JSON's.
fn warning_text(header: &[u8]) -> Option<String> {
    let quote = header.iter().position(|byte| *byte == b'"')?;
    serde_json::Deserializer::from_slice(&header[quote..]).into_iter().next()?.ok()
}
