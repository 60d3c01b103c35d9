//! Makes the client, keeps its credentials fresh, and words failures without quoting a secret.
//!
//! Left to itself, kube runs a plugin three times before the first request, never renews a certificate, and
//! sends the newline at the end of a token file.

use std::path::PathBuf;
use std::sync::Arc;

use http::{Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use kube::client::{AuthError, Body};
use kube::config::{AuthInfo, ExecConfig};
use tokio::sync::Mutex;

use super::oidc::Oidc;
use super::{plugin, pool};
use crate::error::{Error, ErrorKind, Result, describe_chain};
use crate::fetch::blocking;

/// How long the content of a token file is used before the file is read again.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_mins(1);

/// Blocks while the kubeconfig's exec plugin runs, if it has one.
pub(in crate::cluster) fn client(mut config: kube::Config) -> Result<kube::Client> {
    let Some(source) = Source::take_from(&mut config.auth_info) else { return pool::client(config) };
    let namespace = config.default_namespace.clone();
    let current = Mutex::new(source.open(config.clone())?);
    let login = Arc::new(Login { source, config, current });
    Ok(kube::Client::new(tower::service_fn(move |request| login.clone().send(request)), namespace))
}

/// Where credentials come from that change over time.
enum Source {
    Plugin(Box<ExecConfig>),
    TokenFile(PathBuf),
    Oidc(Oidc),
}

impl Source {
    /// Chooses the source as kubectl does. A token file that exists takes precedence over a token, and any credentials
    /// take precedence over a plugin.
    fn take_from(user: &mut AuthInfo) -> Option<Self> {
        let (plugin, file) = (user.exec.take(), user.token_file.take().map(PathBuf::from));
        if let Some(oidc) = user.auth_provider.as_ref().and_then(Oidc::of) {
            user.auth_provider = None;
            if user.token.is_none() && file.is_none() {
                return Some(Self::Oidc(oidc));
            }
        }
        if let Some(file) = file.filter(|file| user.token.is_none() || file.exists()) {
            return Some(Self::TokenFile(file));
        }
        let others = [&user.username, &user.client_certificate, &user.client_certificate_data];
        let is_needed = user.token.is_none() && others.iter().all(|other| other.is_none());
        plugin.filter(|_| is_needed).map(|plugin| Self::Plugin(Box::new(plugin)))
    }

    fn open(&self, mut config: kube::Config) -> Result<Arc<Session>> {
        let expiry = match self {
            Self::Plugin(plugin) => plugin::log_in(plugin, &mut config.auth_info)?,
            Self::TokenFile(path) => {
                let unreadable = |cause| Error::io("read the token", path, &cause).with_kind(ErrorKind::Config);
                config.auth_info.token = Some(std::fs::read_to_string(path).map_err(unreadable)?.trim().into());
                Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok()
            }
            Self::Oidc(oidc) => {
                let token = oidc.id_token();
                config.auth_info.token = Some(token.0.as_str().into());
                Some(token.expiry())
            }
        };
        Ok(Arc::new(Session { client: pool::client(config)?, expiry }))
    }

    /// As `open`, once the credentials have expired or been refused.
    fn reopen(&self, config: kube::Config) -> Result<Arc<Session>> {
        if let Self::Oidc(oidc) = self {
            let used = oidc.id_token();
            oidc.renew(|stored| *stored != used)?;
        }
        self.open(config)
    }
}

/// A client with the credentials that a source gave once.
struct Session {
    client: kube::Client,
    expiry: Option<Timestamp>,
}

struct Login {
    source: Source,
    config: kube::Config,
    current: Mutex<Arc<Session>>,
}

impl Login {
    /// Sends the request. The server may refuse credentials before they expire, so a refused request is sent once more
    /// with new ones.
    async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let again = body.try_clone().map(|body| Request::from_parts(head.clone(), body));
        let session = self.session(None).await?;
        let response = session.client.send(Request::from_parts(head, body)).await?;
        match again.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
            Some(request) => self.session(Some(&session)).await?.client.send(request).await,
            None => Ok(response),
        }
    }

    async fn session(self: &Arc<Self>, refused: Option<&Arc<Session>>) -> kube::Result<Arc<Session>> {
        let mut current = self.current.lock().await;
        let is_refused = refused.is_some_and(|refused| Arc::ptr_eq(refused, &current));
        if is_refused || current.expiry.is_some_and(|expiry| expiry <= Timestamp::now()) {
            let login = self.clone();
            match blocking(move || login.source.reopen(login.config.clone())).await {
                Ok(renewed) => *current = renewed,
                // Some remove the file once the program has started. The token may still be good.
                Err(_) if matches!(self.source, Source::TokenFile(_)) => {}
                Err(error) => return Err(kube::Error::Auth(AuthError::AuthExec(error.to_string()))),
            }
        }
        Ok(current.clone())
    }
}

pub(in crate::cluster) fn unusable_ref(cause: &(dyn std::error::Error + 'static)) -> Error {
    let error = |why: &str| Error::new(ErrorKind::Config, format!("cannot use the kubeconfig: {why}"));
    match cause.downcast_ref() {
        Some(kube::Error::Auth(AuthError::AuthExec(why))) => Error::new(ErrorKind::Config, why),
        // A client that the caller made runs the plugin itself. kube's words would hold its standard output.
        Some(kube::Error::Auth(AuthError::AuthExecRun { cmd, out })) => {
            error(&format!("its credential plugin {cmd} failed ({})", out.status))
                .with_detail(String::from_utf8_lossy(&out.stderr))
        }
        Some(kube::Error::Auth(AuthError::AuthExecParse(_) | AuthError::ExecPluginFailed)) => {
            error("its credential plugin did not print an ExecCredential")
        }
        _ => error(&describe_chain(cause)),
    }
}
