//! Makes the client, which is when a credential plugin runs, and words its failures without quoting a secret.

use kube::client::AuthError;

use crate::error::{Error, ErrorKind, Result, describe_chain};

/// Blocks while the kubeconfig's exec plugin runs, if it has one.
pub(in crate::cluster) fn client(config: kube::Config) -> Result<kube::Client> {
    let plugin = config.auth_info.exec.clone();
    connect(config).map_err(|cause| match (&cause, plugin) {
        (kube::Error::Auth(AuthError::AuthExecStart(why)), Some(plugin)) => {
            let command = plugin.command.unwrap_or_default();
            let error = Error::io("run the kubeconfig's credential plugin", command.as_ref(), why);
            error.with_kind(ErrorKind::Config).with_detail(plugin.install_hint.unwrap_or_default())
        }
        _ => unusable_ref(&cause),
    })
}

fn connect(config: kube::Config) -> kube::Result<kube::Client> {
    kube::Client::try_from(config)
}

pub(in crate::cluster) fn unusable_ref(cause: &(dyn std::error::Error + 'static)) -> Error {
    let error = |why: &str| Error::new(ErrorKind::Config, format!("cannot use the kubeconfig: {why}"));
    // kube's own words for these hold the plugin's standard output, or the proxy's password.
    match cause.downcast_ref() {
        Some(kube::Error::Auth(AuthError::AuthExecRun { cmd, out })) => {
            error(&format!("its credential plugin {cmd} failed ({})", out.status))
                .with_detail(String::from_utf8_lossy(&out.stderr))
        }
        Some(kube::Error::Auth(AuthError::AuthExecParse(_) | AuthError::ExecPluginFailed)) => {
            error("its credential plugin did not print an ExecCredential")
        }
        Some(kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. }) => {
            error("its proxy's protocol is not supported")
        }
        _ => error(&describe_chain(cause)),
    }
}
