//! The passwords, keys and certificates that charts generate stay as they are.

mod certificates;
mod leaks;
mod passwords;
mod takeover;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::Space;

/// A Secret whose `stringData` has these lines.
fn secret(name: &str, lines: &[&str]) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  {}\n", lines.join("\n  "))
}

/// A Deployment whose pods have these annotations.
fn workload(name: &str, annotations: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}
spec:\n  selector: {{matchLabels: {{app: {name}}} }}\n  template:\n    spec: {{containers: [{{name: app, image: app}}] }}
    metadata:\n      labels: {{app: {name}}}\n      annotations:\n        {annotations}\n"
    )
}

/// A ConfigMap that changes with the value `unrelated`.
const UNRELATED: &str =
    "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: unrelated}\ndata: {a: '{{ .Values.unrelated }}'}\n";

impl Space {
    /// The decoded values of a Secret.
    fn values_of(&self, secret: &str) -> BTreeMap<String, String> {
        let data = self.get("Secret", secret)["data"].take();
        let decode = |value: &serde_json::Value| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
        let entries = data.as_object().unwrap().iter();
        entries.map(|(key, value)| (key.clone(), String::from_utf8_lossy(&decode(value)).into_owned())).collect()
    }

    fn pod_annotations(&self, deployment: &str) -> serde_json::Value {
        self.get("Deployment", deployment)["spec"]["template"]["metadata"]["annotations"].take()
    }

    fn ensure(&self, flags: &str) -> crate::support::Cmd {
        self.deployer(format!("ensure-chart app app {flags}"))
    }
}
