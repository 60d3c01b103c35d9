//! Runs a kubeconfig's credential plugin.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use crate::error::{Error, ErrorKind, Result};
use crate::yaml;

/// Puts the token or certificate that `plugin` gives into `user`, and tells when it expires.
pub(super) fn log_in(plugin: &ExecConfig, user: &mut AuthInfo) -> Result<Option<Timestamp>> {
    let program = plugin.command.as_deref().ok_or_else(|| invalid("names no command"))?;
    let output = command(program, plugin)?.output().map_err(|cause| {
        Error::io("run the kubeconfig's credential plugin", program.as_ref(), &cause)
            .with_kind(ErrorKind::Config)
            .with_detail(plugin.install_hint.as_deref().unwrap_or_default())
    })?;
    if !output.status.success() {
        let error = invalid(&format!("{program} failed ({})", output.status));
        return Err(error.with_detail(String::from_utf8_lossy(&output.stderr)));
    }
    // Its standard output is never quoted, as it may hold a token.
    let status = status(&output.stdout).unwrap_or_default();
    let field = |name: &str| status[name].as_str().filter(|text| !text.is_empty());
    user.token = field("token").map(Into::into);
    match (field("clientCertificateData"), field("clientKeyData")) {
        (Some(certificate), Some(key)) => {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        _ if user.token.is_some() => {}
        _ => return Err(invalid(&format!("{program} did not print an ExecCredential with a token or a certificate"))),
    }
    let expiry = field("expirationTimestamp").map(str::parse).transpose();
    expiry.map_err(|_| invalid(&format!("{program} printed an expirationTimestamp that is not a time")))
}

fn command(program: &str, plugin: &ExecConfig) -> Result<Command> {
    let interactive = match (&plugin.interactive_mode, std::io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Always), false) => {
            return Err(invalid(&format!("{program} needs a terminal, and standard input is not one")));
        }
        (Some(ExecInteractiveMode::Never), _) => false,
        (_, is_terminal) => is_terminal,
    };
    let mut spec = json!({"interactive": interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(plugin.cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});

    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        // A plugin may show a link to log in at, and wait. If nobody is there to see it, its words go into the error.
        .stderr(if std::io::stderr().is_terminal() { Stdio::inherit() } else { Stdio::piped() });
    for name in plugin.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    Ok(command)
}

/// The protocol says JSON, but kubectl takes YAML too.
fn status(output: &[u8]) -> Option<Value> {
    let text = yaml::decode(output, "").ok()?;
    yaml::documents(&text, "").ok()?.first()?.value.get("status").cloned()
}

fn invalid(what: &str) -> Error {
    Error::new(ErrorKind::Config, format!("the kubeconfig's credential plugin {what}"))
}
