//! Turns one context into the settings of a client.
//!
//! kube can do this too, but refuses or misreads a good many kubeconfigs that kubectl takes.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, Cluster, Context, ExecAuthCluster, Kubeconfig};

use super::{ConnectOptions, invalid, unusable};
use crate::error::{Error, Result, describe_chain};
use crate::fetch::net::{proxy, tls, variable};

pub(super) async fn resolve(
    kubeconfig: &Kubeconfig,
    context: &Context,
    options: &ConnectOptions,
) -> Result<kube::Config> {
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster.clone()).or(options.server.is_some().then(Cluster::default));
    let Some(cluster) = cluster else {
        return Err(invalid(format!("the kubeconfig has no cluster {:?}", context.cluster)));
    };
    let user = kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    let user = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    assemble(cluster, user, context.namespace.as_deref(), options).await
}

async fn assemble(
    mut cluster: Cluster,
    mut user: AuthInfo,
    namespace: Option<&str>,
    options: &ConnectOptions,
) -> Result<kube::Config> {
    options.override_cluster(&mut cluster);
    options.override_user(&mut user);
    let cluster = &cluster;
    let mut config = kube::Config::new(server(cluster, &user)?);
    if let Some(namespace) = options.namespace.as_deref().or(namespace) {
        config.default_namespace = namespace.to_owned();
    }
    config.root_cert = authorities(cluster).await?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.proxy_url = proxy::choose(cluster.proxy_url.as_deref(), &config.cluster_url, variable)?;
    config.auth_info = match config.cluster_url.scheme_str() {
        Some("https") => credentials(user, cluster)?,
        _ => without_credentials(user),
    };
    Ok(config)
}

/// The service account of the pod that we run in.
pub(super) async fn in_cluster(options: &ConnectOptions) -> Result<kube::Config> {
    let pod = kube::Config::incluster().map_err(|cause| {
        invalid(format!("cannot use the pod's service account: {}", describe_chain(&cause)))
            .with_hint("mount its token in the pod, or set KUBECONFIG")
    })?;
    let cluster = Cluster {
        server: Some(pod.cluster_url.to_string()),
        certificate_authority: pod.root_cert_file.as_ref().map(|path| path.display().to_string()),
        ..Cluster::default()
    };
    let mut config = assemble(cluster, pod.auth_info, pod_namespace().as_deref(), options).await?;
    config.root_cert_file = pod.root_cert_file.filter(|_| options.ca_file.is_none());
    // A pod's proxy is for the world outside, and does not lead to its own cluster.
    config.proxy_url = None;
    Ok(config)
}

pub(super) fn pod_namespace() -> Option<String> {
    variable("POD_NAMESPACE").or_else(|| Some(kube::Config::incluster().ok()?.default_namespace.trim().to_owned()))
}

/// A bare `host:port` means HTTPS if any setting is about TLS.
fn server(cluster: &Cluster, user: &AuthInfo) -> Result<http::Uri> {
    let server =
        cluster.server.as_deref().ok_or_else(|| invalid("the cluster of this context has no `server`"))?.trim();
    let certificates = [
        &cluster.certificate_authority,
        &cluster.certificate_authority_data,
        &user.client_certificate,
        &user.client_certificate_data,
    ];
    let scheme = match certificates.iter().any(|it| it.is_some()) || cluster.insecure_skip_tls_verify == Some(true) {
        _ if server.contains("://") => "",
        true => "https://",
        false => "http://",
    };
    let url = format!("{scheme}{server}").parse::<http::Uri>().ok();
    // Not quoted, as it may hold a password.
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|it| !it.is_empty()))
        .ok_or_else(|| invalid("the `server` of this context's cluster is neither an http(s) URL nor a host and port"))
}

async fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let (field, text) = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => {
            let text = BASE64_STANDARD.decode(data).map_err(|_| invalid("certificate-authority-data is not base64"))?;
            ("certificate-authority-data", text)
        }
        (None, Some(path)) => {
            let unreadable = |cause| Error::io("read the certificate authority", Path::new(path), &cause);
            (path.as_str(), tokio::fs::read(path).await.map_err(unreadable)?)
        }
        (None, None) => return Ok(None),
    };
    let certificates =
        tls::certificates(&text).ok_or_else(|| invalid(format!("{field} holds no certificate in PEM form")))?;
    Ok(Some(certificates.iter().map(|certificate| certificate.to_vec()).collect()))
}

fn credentials(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo> {
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(ExecAuthCluster::try_from(cluster).map_err(unusable)?);
    }
    Ok(user)
}

/// Removes the credentials, so that no secret is sent over plain HTTP.
pub(super) fn without_credentials(user: AuthInfo) -> AuthInfo {
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = user;
    AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..AuthInfo::default() }
}
