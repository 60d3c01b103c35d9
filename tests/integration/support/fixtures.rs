//! Small objects and charts for tests to install.

use serde_json::Value;

use super::Space;

pub fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {data}\n")
}

/// `container` and `spec` are further entries of those maps, in flow style.
pub fn deployment(name: &str, container: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}
spec: {{selector: {{matchLabels: {{app: {name}}} }}, template: {{metadata: {{labels: {{app: {name}}} }},
  spec: {{containers: [{{name: app, image: registry.example/app, {container} }}] }} }}, {spec} }}\n"
    )
}

/// `annotations` and `spec` are further entries of those maps, in flow style.
pub fn job(name: &str, annotations: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}, annotations: {{ {annotations} }} }}
spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: job, image: registry.example/job}}] }} }}, {spec} }}\n"
    )
}

impl Space {
    /// An API group that is this test's alone.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.namespace())
    }

    /// Defines `Widget` in [`group`](Self::group), with the last of `versions` as the stored one.
    pub fn widget_definition(&self, versions: &[&str]) -> String {
        let schema = "{openAPIV3Schema: {type: object, properties: {spec: {type: object, \
            x-kubernetes-preserve-unknown-fields: true} } } }";
        let version = |name: &&str| {
            format!("{{name: {name}, served: true, storage: {}, schema: {schema} }}", Some(name) == versions.last())
        };
        let (group, versions) = (self.group(), versions.iter().map(version).collect::<Vec<_>>().join(", "));
        format!(
            "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: {} }}
spec: {{group: {group}, scope: Namespaced, names: {{kind: Widget, plural: widgets}}, versions: [{versions}]}}\n",
            self.widgets()
        )
    }

    /// The name of that definition, which the helpers also take as a kind.
    pub fn widgets(&self) -> String {
        format!("widgets.{}", self.group())
    }

    pub fn widget(&self, version: &str, name: &str, spec: &str) -> String {
        format!("---\napiVersion: {}/{version}\nkind: Widget\nmetadata: {{name: {name}}}\nspec: {spec}\n", self.group())
    }

    /// Writes the chart `folder`, whose one template is `parts` joined.
    pub fn chart(&self, folder: &str, version: &str, parts: &[&str]) {
        self.write(format!("{folder}/Chart.yaml"), format!("{{apiVersion: v2, name: app, version: {version}}}"));
        self.write(format!("{folder}/templates/all.yaml"), parts.concat());
    }

    /// The ConfigMaps that the test has made.
    pub fn config_maps(&self) -> Vec<String> {
        self.names("ConfigMap").into_iter().filter(|name| name != "kube-root-ca.crt").collect()
    }

    /// The state of each revision of the release `name`, the oldest first.
    pub fn states(&self, name: &str) -> Vec<String> {
        let label =
            |secret: &Value, key: &str| secret["metadata"]["labels"][key].as_str().unwrap_or_default().to_owned();
        let mut records = self.list("Secret");
        records.retain(|secret| label(secret, "name") == name);
        records.sort_by_key(|secret| label(secret, "version").parse::<u32>().unwrap());
        records.iter().map(|secret| label(secret, "status")).collect()
    }

    /// Takes the claims of a killed run off the records and the stacks' statuses. That is what the next run does
    /// after watching them for 15 seconds.
    pub fn expire_locks(&self) {
        let no_claim = serde_json::json!({"deployer/lock-holder": null, "deployer/lock-renewed": null});
        for kind in ["Secret", "ConfigMap"] {
            for object in self.list(kind) {
                if object["metadata"]["annotations"]["deployer/lock-holder"].is_string() {
                    let name = object["metadata"]["name"].as_str().unwrap();
                    self.patch(kind, name, serde_json::json!({"metadata": {"annotations": no_claim}}));
                }
            }
        }
    }
}
