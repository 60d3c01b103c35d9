//! Makes the client, keeps a plugin's credentials fresh, and words failures without quoting a secret.
//!
//! Left to itself, kube runs a plugin three times before the first request, and never renews a certificate.

use std::sync::Arc;

use http::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::client::{AuthError, Body};
use kube::config::{AuthInfo, ExecConfig};
use tokio::sync::Mutex;

use super::{old_certificate, plugin};
use crate::error::{Error, ErrorKind, Result, describe_chain};
use crate::fetch::blocking;

/// Blocks while the kubeconfig's exec plugin runs, if it has one.
pub(in crate::cluster) fn client(mut config: kube::Config) -> Result<kube::Client> {
    let Some(plugin) = config.auth_info.exec.take().filter(|_| !has_credentials(&config.auth_info)) else {
        return connect(config);
    };
    let namespace = config.default_namespace.clone();
    let current = Mutex::new(Session::open(&plugin, config.clone())?);
    let login = Arc::new(Login { plugin, config, current });
    Ok(kube::Client::new(tower::service_fn(move |request| login.clone().send(request)), namespace))
}

/// If so, kubectl does not run the plugin.
fn has_credentials(user: &AuthInfo) -> bool {
    let texts = [&user.token_file, &user.username, &user.client_certificate, &user.client_certificate_data];
    user.token.is_some() || texts.iter().any(|text| text.is_some())
}

fn connect(config: kube::Config) -> Result<kube::Client> {
    kube::Client::try_from(config.clone()).or_else(|cause| match old_certificate::identity(&config.auth_info) {
        Some(identity) => old_certificate::client(config, identity).map_err(|cause| unusable_ref(&*cause)),
        None => Err(unusable_ref(&cause)),
    })
}

/// A client with what one run of the plugin gave.
struct Session {
    client: kube::Client,
    expiry: Option<Timestamp>,
}

impl Session {
    fn open(plugin: &ExecConfig, mut config: kube::Config) -> Result<Arc<Self>> {
        let expiry = plugin::log_in(plugin, &mut config.auth_info)?;
        Ok(Arc::new(Self { client: connect(config)?, expiry }))
    }
}

struct Login {
    plugin: ExecConfig,
    config: kube::Config,
    current: Mutex<Arc<Session>>,
}

impl Login {
    /// The server may refuse credentials before they expire, so a refusal earns one more try with new ones.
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

    async fn session(&self, refused: Option<&Arc<Session>>) -> kube::Result<Arc<Session>> {
        let mut current = self.current.lock().await;
        let is_refused = refused.is_some_and(|refused| Arc::ptr_eq(refused, &current));
        if is_refused || current.expiry.is_some_and(|expiry| expiry <= Timestamp::now()) {
            let (plugin, config) = (self.plugin.clone(), self.config.clone());
            let renewed = blocking(move || Session::open(&plugin, config)).await;
            *current = renewed.map_err(|error| kube::Error::Auth(AuthError::AuthExec(error.to_string())))?;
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
        // These would hold the proxy's password.
        Some(kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. }) => {
            error("its proxy's protocol is not supported")
        }
        _ => error(&describe_chain(cause)),
    }
}
