//! How requests fail, and which failures are worth another try.

use std::time::Duration;

use serde_json::Value;

use crate::error::{Error, ErrorKind, describe_chain, root_cause};

pub(crate) type ApiResult<T> = Result<T, ApiError>;

/// A failed request. `?` turns it into an [`Error`].
#[derive(Debug)]
pub(crate) struct ApiError {
    /// The HTTP status, if the server gave an answer that no retry cures.
    pub code: Option<u16>,
    /// For an invalid object: the path of each field that is at fault, and why.
    pub causes: Vec<(String, String)>,
    error: Error,
}

/// Messages that come with a 500, although the object is at fault.
const PERMANENT_500: [&str; 7] = [
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to create manager for existing fields",
    "failed to convert new object",
    "request is too large",
    "trying to send message larger than max",
    "denied the request",
];

/// Messages that come with a 403 or 409 while a controller catches up with a namespace that is new.
const SETTLING: [&str; 3] =
    ["error looking up service account", "status unknown for quota", "Operation cannot be fulfilled on resourcequotas"];

/// How long a failure is worth retrying.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum RetryPolicy {
    Permanent,
    Brief,
    UntilDeadline,
}

impl ApiError {
    /// From a response that is not a success, or from a watch's `ERROR` event.
    pub(super) fn from_status(code: u16, status: Option<&Value>) -> Self {
        let reason = http::StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason());
        let message = match status.and_then(|status| status["message"].as_str()) {
            Some(message) if !message.is_empty() => message.to_owned(),
            _ => format!("the server answered {code} {}", reason.unwrap_or_default()),
        };
        let error = match code {
            401 => Error::new(ErrorKind::Denied, "the API server does not accept the credentials")
                .with_hint("log in again, or check the user in the kubeconfig"),
            403 if message.contains(" cannot ") || message.contains("not currently held") => {
                Error::new(ErrorKind::Denied, message)
            }
            404 => Error::new(ErrorKind::NotFound, message),
            409 => Error::new(ErrorKind::Conflict, message).retryable(true),
            408 | 429 | 500.. if !PERMANENT_500.iter().any(|sign| message.contains(sign)) && code != 501 => {
                Error::new(ErrorKind::Unreachable, message)
            }
            _ => Error::new(ErrorKind::Rejected, message),
        };
        let causes = status.and_then(|status| status["details"]["causes"].as_array()).into_iter().flatten();
        let causes = causes.filter_map(|it| Some((it["field"].as_str()?.into(), it["message"].as_str()?.into())));
        Self { code: Some(code), causes: causes.collect(), error }
    }

    pub(super) fn from_transport(cause: kube::Error, address: Option<&str>) -> Self {
        if matches!(cause, kube::Error::Auth(_)) {
            return super::config::unusable_ref(&cause).into();
        }
        let (chain, root) = (describe_chain(&cause), root_cause(&cause));
        let server = address.map(|address| format!(" at {address}")).unwrap_or_default();
        // rustls' errors reach us as text, inside an `io::Error`.
        let is_tls = ["invalid peer certificate", "received fatal alert", "received corrupt message"]
            .iter()
            .any(|sign| chain.contains(sign));
        Error::new(ErrorKind::Unreachable, format!("cannot reach the API server{server}: {root}"))
            .retryable(!is_tls)
            .with_hint(if is_tls {
                "check the server and the certificates in the kubeconfig"
            } else {
                "check that the cluster is running, and that the kubeconfig's context is the right one"
            })
            .with_source(cause)
            .into()
    }

    pub(super) fn retry_policy(&self) -> RetryPolicy {
        if self.error.kind() == ErrorKind::Unreachable && self.error.is_retryable() {
            RetryPolicy::UntilDeadline
        } else if SETTLING.iter().any(|sign| self.message().contains(sign)) {
            RetryPolicy::Brief
        } else {
            RetryPolicy::Permanent
        }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    pub fn message(&self) -> &str {
        self.error.message()
    }
}

impl From<ApiError> for Error {
    fn from(failure: ApiError) -> Self {
        failure.error
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self { code: None, causes: Vec::new(), error }
    }
}

/// Pauses that double up to a ceiling, with jitter so that concurrent runs drift apart.
pub(crate) struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    pub fn new(first_ms: u64, ceiling_ms: u64) -> Self {
        Self { next: Duration::from_millis(first_ms), ceiling: Duration::from_millis(ceiling_ms) }
    }

    pub fn next_pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.75 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.ceiling);
        pause
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_time_can_cure_is_retried() {
        let retry_policy =
            |code, message| ApiError::from_status(code, Some(&json!({"message": message}))).retry_policy();
        assert_eq!(retry_policy(500, "Internal error occurred: failed calling webhook"), RetryPolicy::UntilDeadline);
        assert_eq!(retry_policy(429, ""), RetryPolicy::UntilDeadline);
        assert_eq!(retry_policy(403, "error looking up service account a/default"), RetryPolicy::Brief);
        assert_eq!(retry_policy(500, "failed to create typed patch object: duplicate entries"), RetryPolicy::Permanent);
        assert_eq!(retry_policy(500, "admission webhook \"x\" denied the request"), RetryPolicy::Permanent);
        assert_eq!(retry_policy(422, "is invalid"), RetryPolicy::Permanent);
    }
}
