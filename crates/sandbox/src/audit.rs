//! Reads the API server's audit log.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use deployer_core::error::{Error, ErrorKind, Result};

/// A response is logged just after it is sent. One that takes longer than this to appear has not been sent yet.
const RESPONSE_GRACE: Duration = Duration::from_secs(1);

/// Logs every request, except those of the `quiet` users, when it arrives and again when it is answered.
pub(super) fn policy(quiet: &[&str]) -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [
            {"level": "None", "users": quiet},
            // These may ask for a dry run in their body, which holds options and never an object.
            {"level": "Request", "verbs": ["delete", "deletecollection"]},
            {"level": "Metadata"},
        ],
    })
}

/// One request to the API server. A text that does not apply, such as the name in a `list`, is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Who sent it.
    pub user: String,
    /// The user that it impersonated, or an empty text.
    pub impersonated: String,
    /// The `User-Agent` header.
    pub user_agent: String,
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The path and query.
    pub uri: String,
    /// The API group, such as `apps`.
    pub group: String,
    /// The resource, such as `deployments`. Discovery requests have none.
    pub resource: String,
    /// The subresource, such as `status`.
    pub subresource: String,
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// Whether it asks for a dry run.
    pub dry_run: bool,
    /// The HTTP status of the response, unless there is none yet.
    pub code: Option<u16>,
}

impl Request {
    /// Whether it asked for a change, granted or not. Dry runs, and questions such as access reviews, do not.
    pub fn is_write(&self) -> bool {
        matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
            && !self.dry_run
            && !matches!(self.group.as_str(), "authentication.k8s.io" | "authorization.k8s.io")
    }
}

/// Reads as `patch deployments/status shop/web`.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |a: &str, b: &str| [a, b].join("/").trim_matches('/').to_owned();
        let target = match self.resource.as_str() {
            "" => self.uri.clone(),
            resource => format!("{} {}", join(resource, &self.subresource), join(&self.namespace, &self.name)),
        };
        write!(f, "{} {}{}", self.verb, target.trim_end(), if self.dry_run { " (dry run)" } else { "" })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    #[serde(rename = "auditID")]
    id: String,
    #[serde(rename = "requestURI")]
    uri: String,
    verb: String,
    user: UserInfo,
    impersonated_user: UserInfo,
    user_agent: String,
    object_ref: ObjectRef,
    request_object: Value,
    response_status: ResponseStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserInfo {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectRef {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: Option<u16>,
}

impl From<Event> for Request {
    fn from(event: Event) -> Self {
        let ObjectRef { api_group, resource, subresource, mut namespace, name } = event.object_ref;
        // The server counts a Namespace as being inside itself.
        if api_group.is_empty() && resource == "namespaces" {
            namespace.clear();
        }
        let in_query = event.uri.split(['?', '&']).skip(1).any(|parameter| parameter.starts_with("dryRun="));
        Self {
            dry_run: in_query || event.request_object["dryRun"].get(0).is_some(),
            user: event.user.username,
            impersonated: event.impersonated_user.username,
            user_agent: event.user_agent,
            verb: event.verb,
            uri: event.uri,
            group: api_group,
            resource,
            subresource,
            namespace,
            name,
            code: event.response_status.code,
        }
    }
}

/// What has been read so far. The log only grows, so each line is parsed once.
#[derive(Default)]
struct Parsed {
    bytes: u64,
    /// Each request, and when it was first read.
    requests: Vec<(Request, Instant)>,
    positions: HashMap<String, usize>,
}

impl Parsed {
    fn catch_up(&mut self, path: &Path) -> io::Result<()> {
        let mut log = BufReader::new(File::open(path)?);
        log.seek(SeekFrom::Start(self.bytes))?;
        let mut line = Vec::new();
        // A line with no end is still being written.
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.bytes += line.len() as u64;
            // Only a server that was killed in mid-write leaves a line that does not parse.
            if let Ok(event) = serde_json::from_slice(&line) {
                self.add(event);
            }
            line.clear();
        }
        Ok(())
    }

    /// A later stage replaces an earlier one: only it has the status, and the name of a created object.
    fn add(&mut self, mut event: Event) {
        let position = *self.positions.entry(std::mem::take(&mut event.id)).or_insert(self.requests.len());
        match self.requests.get_mut(position) {
            Some((request, _)) => *request = event.into(),
            None => self.requests.push((event.into(), Instant::now())),
        }
    }
}

#[derive(Clone)]
pub(super) struct AuditLog {
    path: PathBuf,
    parsed: Arc<Mutex<Parsed>>,
}

impl AuditLog {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, parsed: Arc::default() }
    }

    pub(super) async fn read(&self, user: Option<&str>) -> Result<Vec<Request>> {
        let (log, user) = (self.clone(), user.map(str::to_owned));
        tokio::task::spawn_blocking(move || log.read_blocking(user.as_deref()))
            .await
            .map_err(|cause| Error::new(ErrorKind::Io, "cannot read the audit log").because(cause))?
    }

    fn read_blocking(&self, user: Option<&str>) -> Result<Vec<Request>> {
        let count = self.caught_up()?.requests.len();
        loop {
            let parsed = self.caught_up()?;
            let wanted =
                parsed.requests.iter().take(count).filter(|(request, _)| user.is_none_or(|u| request.user == u));
            if wanted.clone().all(|(request, seen)| request.code.is_some() || seen.elapsed() > RESPONSE_GRACE) {
                return Ok(wanted.map(|(request, _)| request.clone()).collect());
            }
            drop(parsed);
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn caught_up(&self) -> Result<MutexGuard<'_, Parsed>> {
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        parsed.catch_up(&self.path).map_err(|cause| Error::io("read the audit log", &self.path, &cause))?;
        Ok(parsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_written_line_is_read_once_it_is_whole() {
        let received = json!({"auditID": "1", "verb": "create", "requestURI": "/x?dryRun=All"});
        let mut answered = received.clone();
        answered["objectRef"] = json!({"resource": "secrets", "namespace": "shop", "name": "key"});
        answered["responseStatus"] = json!({"code": 201});
        let text = format!("{received}\n{answered}\n");

        let file = tempfile::NamedTempFile::new().unwrap();
        let mut parsed = Parsed::default();
        let mut read = |text: &str| {
            std::fs::write(&file, text).unwrap();
            parsed.catch_up(file.path()).unwrap();
            parsed.requests.iter().map(|(request, _)| (request.to_string(), request.code)).collect::<Vec<_>>()
        };
        assert_eq!(read(&text[..text.len() - 20]), [("create /x?dryRun=All (dry run)".to_owned(), None)]);
        assert_eq!(read(&text), [("create secrets shop/key (dry run)".to_owned(), Some(201))]);
    }
}
