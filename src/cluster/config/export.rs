//! Writes a client's settings as a kubeconfig, for other programs to reach the same cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::oidc::Oidc;
use super::unusable;
use crate::error::Result;

/// Blocks while an OIDC token is renewed.
pub(crate) fn export_kubeconfig(config: &kube::Config, namespace: Option<&str>) -> Result<String> {
    let authorities = config.root_cert.as_ref().map(|certificates| {
        let blocks: Vec<_> = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.as_slice())).collect();
        BASE64_STANDARD.encode(pem::encode_many(&blocks))
    });
    let cluster = json!({
        "server": config.cluster_url.to_string().trim_end_matches('/'),
        // kubectl refuses the two together.
        "certificate-authority-data": authorities.filter(|_| !config.accept_invalid_certs),
        "insecure-skip-tls-verify": config.accept_invalid_certs,
        "tls-server-name": config.tls_server_name,
        "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
    });
    let mut user = config.auth_info.clone();
    // The other program would spend the refresh token, and save the next one in a copy that is thrown away.
    if let Some(oidc) = user.auth_provider.as_ref().and_then(Oidc::of).filter(Oidc::is_from_file) {
        user.auth_provider = None;
        if user.token.is_none() && user.token_file.is_none() {
            oidc.renew(|token| !token.is_half_spent())?;
            user.token = Some(oidc.id_token().0.into());
        }
    }
    let user = serde_json::to_value(user).map_err(unusable)?;
    let context = json!({"cluster": "it", "user": "it", "namespace": namespace.unwrap_or(&config.default_namespace)});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": context}],
        "current-context": "it",
    });
    Ok(kubeconfig.to_string())
}
