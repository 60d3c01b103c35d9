//! The spec of a Stack resource. The comments on its fields are what `kubectl explain` shows.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::spec::duration;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);
const INTERVALS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30 * 24 * 3600)];
pub(super) const ONE_ORIGIN: &str = "a Stack needs either `source` or `steps`";
pub(super) const ONE_SOURCE: &str = "`source` needs either `git` or `bundle`";
pub(super) const ONE_HOLDER: &str = "an item of `varsFrom` must name either a `secret` or a `configMap`";

/// Where the stack comes from, and how to run it.
///
/// The serialized form has only the keys that say what to install. A change to any other does not end a rollback.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    /// The repository or the bundle that holds the stack.
    pub source: Option<Source>,
    /// The steps, as a stack file has them, for a Stack with no source.
    pub steps: Option<Vec<Value>>,
    /// One of the stack's environments.
    pub environment: Option<String>,
    /// Values for the stack's variables. They override those of varsFrom. For a helmfile they are state values.
    pub vars: Map<String, Value>,
    /// Secrets and ConfigMaps in this namespace. Each of their keys is a variable, and later items win.
    pub vars_from: Vec<VarsSource>,
    /// A Secret in this namespace whose values are age keys, for the files that SOPS has encrypted.
    pub decryption: Option<NamedSecret>,
    /// A Secret in this namespace whose values are public keys: those of cosign for a bundle, or those of OpenPGP for a
    /// git commit. A source that none of them has signed is refused.
    pub verify: Option<NamedSecret>,
    /// The service account in this namespace that every request is made as. The default is `default`.
    pub service_account_name: Option<String>,
    /// A Secret in this namespace with the kubeconfig of another cluster to install into.
    pub kube_config_secret: Option<String>,
    /// Removes the release of a step that is no longer in the stack, and all releases when this Stack is deleted.
    /// Objects that hold data are kept.
    pub prune: bool,
    /// Stops all work on this Stack, including the repair of drift.
    #[serde(skip_serializing)]
    pub suspend: bool,
    /// With `manual`, the controller makes a plan for each change, and applies it only after `deployer stack approve`.
    #[serde(skip_serializing)]
    pub approval: Approval,
    /// How often to check the source. The default is 5m. Drift is repaired at once, whatever the interval is.
    #[serde(skip_serializing, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    interval: Option<Duration>,
    /// The time allowed for each step that sets none itself. The default is 5m.
    #[serde(skip_serializing, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Approval {
    #[default]
    Automatic,
    Manual,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Source {
    /// A git repository.
    pub git: Option<GitSource>,
    /// A bundle in an OCI registry.
    pub bundle: Option<Server>,
    /// The stack file or the helmfile in the git repository. The default is stack.yaml.
    pub path: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct GitSource {
    #[serde(flatten)]
    pub server: Server,
    /// A branch, a tag or a whole commit ID. The default is the repository's default branch.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Server {
    /// Its address, which starts with https:// for git and with oci:// for a bundle.
    pub url: String,
    /// A Secret in this namespace with `username` and `password`, or with `ca.crt`, or with all three.
    pub secret: Option<String>,
    /// Allows a connection that is not encrypted.
    #[serde(default)]
    pub plain_http: bool,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VarsSource {
    /// The name of a Secret. Its values are masked in all output.
    pub secret: Option<String>,
    /// The name of a ConfigMap.
    pub config_map: Option<String>,
    /// Continue if the object does not exist.
    pub optional: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct NamedSecret {
    /// The name of the Secret.
    pub secret: String,
}

impl Spec {
    pub fn read(spec: &Value) -> Result<Self> {
        serde_path_to_error::deserialize(spec).map_err(|cause| Error::input(format!("spec.{cause}")))
    }

    pub fn interval(&self) -> Duration {
        self.interval.unwrap_or(DEFAULT_INTERVAL).clamp(INTERVALS[0], INTERVALS[1])
    }
}
