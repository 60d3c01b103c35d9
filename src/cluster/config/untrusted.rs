//! Connects by a kubeconfig that somebody else wrote.

use http::Request;
use http_body_util::Limited;
use kube::client::Body;
use kube::config::Kubeconfig;

use super::connector::{Connector, host_and_port};
use super::{ConnectOptions, KubeconfigSource, file, invalid, pool};
use crate::error::{ErrorKind, Result};
use crate::fetch::confinement::AddressRule;

/// The server is not trusted either, and could otherwise fill the memory with one answer.
const MAX_ANSWER_BYTES: usize = 128 << 20;

/// A client for the current context, and the URL of its server. `namespace` is the default if the context has none.
pub(in crate::cluster) async fn connect(
    text: &[u8],
    namespace: &str,
    rule: &AddressRule,
) -> Result<(kube::Client, http::Uri)> {
    let kubeconfig = file::parse(text, "kubeconfig")?;
    if let Some(key) = key_that_leads_outside(&kubeconfig) {
        let message =
            format!("the kubeconfig has `{key}`, which would use the controller's programs, files or network");
        return Err(invalid(message).with_hint("give it a `token`, or `client-certificate-data` and `client-key-data`"));
    }
    let source = KubeconfigSource::Loaded(Box::new(kubeconfig));
    let mut config = source.config_with(&ConnectOptions::new()).await?;
    config.default_namespace = source.namespace(None).unwrap_or_else(|| namespace.to_owned());
    let (server, namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
    // Each connection is checked too. This check fails at once, where a request would be tried again.
    let (host, port) = host_and_port(&server);
    rule.resolve(host, port).await.err().filter(|error| error.kind() == ErrorKind::Input).map_or(Ok(()), Err)?;

    let mut connector = Connector::new(&config)?;
    connector.rule = Some(rule.clone());
    let client = pool::client_on(connector, config)?;
    let send = move |request: Request<Body>| {
        let client = client.clone();
        async move { client.send(request).await.map(|answer| answer.map(|body| Limited::new(body, MAX_ANSWER_BYTES))) }
    };
    Ok((kube::Client::new(tower::service_fn(send), namespace), server))
}

fn key_that_leads_outside(kubeconfig: &Kubeconfig) -> Option<&'static str> {
    let of_clusters = kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref()).flat_map(|cluster| {
        [("certificate-authority", cluster.certificate_authority.is_some()), ("proxy-url", cluster.proxy_url.is_some())]
    });
    let of_users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref()).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    of_clusters.chain(of_users).find(|(_, is_set)| *is_set).map(|(key, _)| key)
}
