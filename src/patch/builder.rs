//! A patch layer as its author wrote it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::layer::Layer;
use super::tally::Share;
use super::{ImageRule, Target};
use crate::error::{Error, Location, Result};
use crate::manifest::entry;
use crate::mask::Masker;

/// One layer of changes to apply to YAML, a chart or a component.
///
/// Each method sets the key of the same name in a patch file. Mistakes, such as a bad label, are reported by
/// [`validate`](Self::validate), or by the call that uses the layer before it writes anything.
///
/// ```
/// use deployer::{Patch, Target};
///
/// let everything = Patch::new().label("team", "platform").priority_class("system-cluster-critical");
/// let controllers = Patch::new()
///     .target(Target::new().kind("Deployment").name("*-controller"))
///     .container("manager")
///     .limit("memory", "256Mi");
/// # everything.validate().and(controllers.validate()).unwrap();
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Patch {
    /// The layer as a patch file would hold it, so that files and code go through the same checks.
    pub(super) keys: Map<String, Value>,
    pub(super) origin: Option<Location>,
    /// Why an argument could not be turned into JSON.
    pub(super) failure: Option<Error>,
    /// Set if its `images` rules are judged over several sources together.
    pub(super) share: Option<Share>,
    /// Knows what was decrypted to read it, if anything was.
    pub(super) decrypted: Option<Masker>,
}

impl Patch {
    /// A layer that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the layer to some objects. It is an error if none matches.
    pub fn target(self, target: Target) -> Self {
        self.set(&["target"], target)
    }

    /// Chooses the container that the container settings apply to. A name with `*` can choose several. The default is
    /// the first container.
    pub fn container(self, name: impl Into<String>) -> Self {
        self.set(&["container"], name.into())
    }

    /// Allows the target, the container or the name in an image rule to match nothing.
    pub fn optional(self) -> Self {
        self.set(&["optional"], true)
    }

    pub(crate) fn has_target(&self) -> bool {
        self.keys.contains_key("target")
    }

    /// For a check that is made before the default namespace is known, on which a match may hang.
    pub(crate) fn in_unknown_namespace(self) -> Self {
        let names_one = self.keys.get("target").is_some_and(|target| target["namespace"].is_string());
        if names_one { self.optional() } else { self }
    }

    /// Sets a label on each object and its pod template.
    pub fn label(self, key: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.set(&["labels", key.as_ref()], value.into())
    }

    /// Removes a label from each object and its pod template.
    pub fn remove_label(self, key: impl AsRef<str>) -> Self {
        self.set(&["labels", key.as_ref()], Value::Null)
    }

    /// Sets an annotation on each object and its pod template.
    pub fn annotation(self, key: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.set(&["annotations", key.as_ref()], value.into())
    }

    /// Removes an annotation from each object and its pod template.
    pub fn remove_annotation(self, key: impl AsRef<str>) -> Self {
        self.set(&["annotations", key.as_ref()], Value::Null)
    }

    /// Sets the replicas of Deployments, StatefulSets and ReplicaSets.
    pub fn replicas(self, replicas: u32) -> Self {
        self.set(&["replicas"], replicas)
    }

    /// Says whether Deployments, StatefulSets and DaemonSets restart when they use a ConfigMap or Secret of the same
    /// release, and that changes.
    pub fn restart_on_config_change(self, restarts: bool) -> Self {
        self.set(&["restartOnConfigChange"], restarts)
    }

    pub(crate) fn asks_for_restarts(&self) -> bool {
        self.keys.get("restartOnConfigChange") == Some(&Value::Bool(true))
    }

    /// Sets the pods' `priorityClassName`.
    pub fn priority_class(self, name: impl Into<String>) -> Self {
        self.set(&["priorityClassName"], name.into())
    }

    /// Sets one key of the pods' `nodeSelector`.
    pub fn node_selector(self, key: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.set(&["nodeSelector", key.as_ref()], value.into())
    }

    /// Adds a `Toleration` to the pods.
    pub fn toleration(self, toleration: impl Serialize) -> Self {
        self.push("tolerations", toleration)
    }

    /// Merges an `Affinity` into the pods' own.
    pub fn affinity(self, affinity: impl Serialize) -> Self {
        self.set(&["affinity"], affinity)
    }

    /// Adds a Secret to the pods' `imagePullSecrets`.
    pub fn image_pull_secret(self, name: impl Into<String>) -> Self {
        self.push("imagePullSecrets", name.into())
    }

    /// Adds a `Volume` to the pods, or replaces the one of the same name.
    pub fn volume(self, volume: impl Serialize) -> Self {
        self.push("volumes", volume)
    }

    /// Adds a `Container` to the pods, or replaces the one of the same name.
    pub fn sidecar(self, container: impl Serialize) -> Self {
        self.push("sidecars", container)
    }

    /// Merges `limits` and `requests` into the container's, key by key. A null removes a key.
    pub fn resources(mut self, resources: impl Serialize) -> Self {
        let resources = self.convert("resources", resources);
        let Value::Object(sections) = resources else { return self.set(&["resources"], resources) };
        sections.into_iter().fold(self, |patch, (section, amounts)| match amounts {
            Value::Object(amounts) => {
                amounts.iter().fold(patch, |patch, (name, amount)| patch.set(&["resources", &section, name], amount))
            }
            other => patch.set(&["resources", &section], other),
        })
    }

    /// Sets one of the container's limits, as in `limit("memory", "256Mi")`.
    pub fn limit(self, resource: impl AsRef<str>, quantity: impl Into<String>) -> Self {
        self.set(&["resources", "limits", resource.as_ref()], quantity.into())
    }

    /// Sets one of the container's requests, as in `request("cpu", "100m")`.
    pub fn request(self, resource: impl AsRef<str>, quantity: impl Into<String>) -> Self {
        self.set(&["resources", "requests", resource.as_ref()], quantity.into())
    }

    /// Sets an environment variable of the container.
    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.push("env", json!({"name": name.into(), "value": value.into()}))
    }

    /// Sets an environment variable of the container from an `EnvVarSource`, such as a Secret's key.
    pub fn env_from(mut self, name: impl Into<String>, source: impl Serialize) -> Self {
        let source = self.convert("env", source);
        self.push("env", json!({"name": name.into(), "valueFrom": source}))
    }

    /// Adds a flag such as `--v=4` to the container, in place of any of the same name.
    pub fn extra_arg(self, flag: impl Into<String>) -> Self {
        self.push("extraArgs", flag.into())
    }

    /// Sets one gate in the container's `--feature-gates` flag.
    pub fn feature_gate(self, name: impl AsRef<str>, enabled: bool) -> Self {
        self.set(&["featureGates", name.as_ref()], enabled)
    }

    /// Adds a `VolumeMount` to the container, or replaces the one at the same path.
    pub fn volume_mount(self, mount: impl Serialize) -> Self {
        self.push("volumeMounts", mount)
    }

    /// Moves or pins images.
    pub fn image(self, rule: ImageRule) -> Self {
        self.push("images", rule)
    }

    /// Sets the layer's merge patch: strategic for built-in kinds, a JSON merge patch for others.
    pub fn merge(self, patch: impl Serialize) -> Self {
        self.set(&["merge"], patch)
    }

    /// Sets the layer's list of JSON Patch (RFC 6902) operations.
    pub fn json_patch(self, operations: impl Serialize) -> Self {
        self.set(&["jsonPatch"], operations)
    }

    /// Whether no key is set.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Checks all that can be checked without the objects.
    pub fn validate(&self) -> Result<()> {
        self.check().map(drop)
    }

    pub(super) fn check(&self) -> Result<Layer> {
        self.failure.clone().map_or_else(|| Layer::new(&self.keys, |_| self.origin.clone()), Err)
    }

    fn convert(&mut self, key: &str, value: impl Serialize) -> Value {
        serde_json::to_value(value).unwrap_or_else(|error| {
            self.failure.get_or_insert(Error::input(format!("{key}: {error}")));
            Value::Null
        })
    }

    fn set(mut self, path: &[&str], value: impl Serialize) -> Self {
        if let [key, rest @ ..] = path {
            let value = self.convert(key, value);
            *entry(self.keys.entry(*key).or_insert(Value::Null), rest) = value;
        }
        self
    }

    fn push(mut self, key: &str, item: impl Serialize) -> Self {
        let item = self.convert(key, item);
        match self.keys.entry(key).or_insert(Value::Null) {
            Value::Array(items) => items.push(item),
            unset @ Value::Null => *unset = json!([item]),
            _ => self.failure = Some(Error::input(format!("{key}: cannot add to a map; use another layer"))),
        }
        self
    }
}

/// Shows no values: a layer may fill a Secret.
impl fmt::Debug for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<&String> = self.keys.keys().collect();
        f.debug_struct("Patch").field("keys", &keys).field("origin", &self.origin).finish_non_exhaustive()
    }
}

/// Layers are equal when they say the same, wherever they came from.
impl PartialEq for Patch {
    fn eq(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}

/// The layer as one document of a patch file.
impl Serialize for Patch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.keys.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Patch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patch = Self { keys: Map::deserialize(deserializer)?, ..Self::default() };
        patch.validate().map_err(serde::de::Error::custom)?;
        Ok(patch)
    }
}
