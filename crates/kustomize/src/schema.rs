//! What kustomize knows about kinds: which are in no namespace, and how their lists merge.
//!
//! It has the schema of Kubernetes 1.21. A later kind or field is as unknown to it as a custom resource.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use deployer_core::error::Result;
use deployer_core::yaml::{self, node::Node};
use deployer_patch::strategic::{BuiltInKind, Dialect, Schema, Strategy};
use serde_json::Value;

use crate::folder::Folder;
use crate::keys::Keys;
use crate::resource::split_api_version;
use crate::tree::Yaml;

const BUILT_IN_VERSION: &str = "v1.21.2";

/// The schema of a build. The first kustomization with an `openapi` key chooses it.
#[derive(Default)]
pub struct OpenApi(OnceCell<Option<Custom>>);

struct Custom {
    document: Value,
    /// The name of each kind's definition, by `apiVersion` and kind.
    definitions: HashMap<(String, String), String>,
    cluster_wide: HashSet<(String, String)>,
    /// Only the schema of the outermost kustomization stands in place of the built-in one.
    replaces_built_in: bool,
}

impl OpenApi {
    pub fn choose(&self, keys: &Node, folder: &Folder<'_>, is_outermost: bool) -> Result<()> {
        let custom = match (keys.given("path")?, keys.given("version")?) {
            (Some(_), Some(_)) => return Err(keys.error("`openapi` takes a `path` or a `version`, not both")),
            (Some((node, name)), None) => {
                let file = folder.read(node, name)?;
                let document = yaml::first_document(&file.text()?, &file.label)?.unwrap_or_default();
                Some(Custom::new(document, is_outermost))
            }
            (None, Some((_, BUILT_IN_VERSION))) => None,
            (None, Some((node, _))) => {
                return Err(node.error(format!("the only built-in schema is {BUILT_IN_VERSION}")));
            }
            (None, None) => return Ok(()),
        };
        self.0.get_or_init(|| custom);
        Ok(())
    }

    fn custom(&self) -> Option<&Custom> {
        self.0.get()?.as_ref()
    }

    pub fn is_cluster_wide(&self, api_version: &str, kind: &str) -> bool {
        let is_custom = |custom: &Custom| custom.cluster_wide.contains(&(api_version.to_owned(), kind.to_owned()));
        built_in_is_cluster_wide(api_version, kind).unwrap_or_else(|| self.custom().is_some_and(is_custom))
    }

    /// The schema of `object`, by its `apiVersion` and `kind`.
    fn of(&self, object: &Yaml) -> Place<'_> {
        self.of_kind(object.at("apiVersion").text(), object.at("kind").text())
    }

    /// Where the kind of `object` is unknown, that of the patch decides how it merges.
    pub fn for_merging(&self, object: &Yaml, patch: &Yaml) -> Place<'_> {
        let own = Some(self.of(object)).filter(|place| place.known.is_some());
        own.unwrap_or_else(|| self.of_kind(object.at("apiVersion").text(), patch.at("kind").text()))
    }

    fn of_kind(&self, api_version: &str, kind: &str) -> Place<'_> {
        let custom = self.custom().filter(|_| !kind.is_empty());
        let definition = custom.and_then(|custom| {
            let name = custom.definitions.get(&(api_version.to_owned(), kind.to_owned()))?;
            Some(Known::Custom(custom, &custom.document["definitions"][name]))
        });
        let is_built_in =
            built_in_is_cluster_wide(api_version, kind).is_some() && custom.is_none_or(|it| !it.replaces_built_in);
        let built_in = is_built_in.then(|| Known::BuiltIn(BuiltInKind::new(kind)));
        Place { open_api: self, known: definition.or(built_in) }
    }
}

/// `None` for a kind that is not built in.
fn built_in_is_cluster_wide(api_version: &str, kind: &str) -> Option<bool> {
    let (group, version) = split_api_version(api_version);
    let (cluster_wide, namespaced) = match (group.strip_suffix(".k8s.io"), group, version) {
        (None, "", "v1") => (
            "ComponentStatus Namespace Node PersistentVolume",
            "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
            ResourceQuota Secret Service ServiceAccount",
        ),
        (None, "apps", "v1") => ("", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
        (None, "autoscaling", "v1" | "v2beta1" | "v2beta2") => ("", "HorizontalPodAutoscaler"),
        (None, "batch", "v1") => ("", "CronJob Job"),
        (None, "batch", "v1beta1") => ("", "CronJob"),
        (None, "extensions", "v1beta1") => ("", "Ingress"),
        (None, "policy", "v1") => ("", "PodDisruptionBudget"),
        (None, "policy", "v1beta1") => ("PodSecurityPolicy", "PodDisruptionBudget"),
        (Some("flowcontrol.apiserver"), _, "v1beta1") => ("FlowSchema PriorityLevelConfiguration", ""),
        (Some(group), _, "v1" | "v1beta1") => match group {
            "admissionregistration" => ("MutatingWebhookConfiguration ValidatingWebhookConfiguration", ""),
            "apiextensions" => ("CustomResourceDefinition", ""),
            "apiregistration" => ("APIService", ""),
            "certificates" => ("CertificateSigningRequest", ""),
            "coordination" => ("", "Lease"),
            "discovery" => ("", "EndpointSlice"),
            "events" => ("", "Event"),
            "networking" => ("IngressClass", "Ingress NetworkPolicy"),
            "node" => ("RuntimeClass", ""),
            "rbac.authorization" => ("ClusterRole ClusterRoleBinding", "Role RoleBinding"),
            "scheduling" => ("PriorityClass", ""),
            "storage" => ("CSIDriver CSINode StorageClass VolumeAttachment", ""),
            _ => return None,
        },
        _ => return None,
    };
    let is_among = |kinds: &str| kinds.split_whitespace().any(|other| other == kind);
    is_among(cluster_wide).then_some(true).or(is_among(namespaced).then_some(false))
}

impl Custom {
    fn new(document: Value, replaces_built_in: bool) -> Self {
        const KINDS: &str = "x-kubernetes-group-version-kind";
        let name_of = |kind: &Value| {
            let [group, version, kind] = ["group", "version", "kind"].map(|key| kind[key].as_str().unwrap_or_default());
            (if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }, kind.to_owned())
        };
        let mut definitions = HashMap::new();
        for (name, definition) in document["definitions"].as_object().into_iter().flatten() {
            definitions
                .extend(definition[KINDS].as_array().into_iter().flatten().map(|it| (name_of(it), name.clone())));
        }
        let kinds_at = |in_namespace: bool| -> HashSet<_> {
            let paths = document["paths"].as_object().into_iter().flatten();
            let paths = paths.filter(|(path, _)| path.contains("namespaces/{namespace}") == in_namespace);
            paths.filter_map(|(_, verbs)| verbs["get"].get(KINDS)).map(name_of).collect()
        };
        let cluster_wide = &kinds_at(false) - &kinds_at(true);
        Self { document, definitions, cluster_wide, replaces_built_in }
    }

    /// Follows `$ref`s, but not round a loop of them.
    fn resolve<'a>(&'a self, schema: &'a Value) -> Option<&'a Value> {
        let follow = |schema: &&'a Value| self.document.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
        std::iter::successors(Some(schema), follow).take(32).find(|schema| schema.get("$ref").is_none())
    }

    fn field<'a>(&'a self, map: &'a Value, name: &str) -> Option<&'a Value> {
        self.resolve(map["properties"].get(name).or(map.get("additionalProperties").filter(|it| it.is_object()))?)
    }
}

/// One map in an object.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    open_api: &'a OpenApi,
    known: Option<Known<'a>>,
}

#[derive(Clone, Copy)]
enum Known<'a> {
    BuiltIn(BuiltInKind),
    Custom(&'a Custom, &'a Value),
}

impl Place<'_> {
    /// The keys of the list `field` by a custom schema, or `None` if the list is replaced.
    fn custom_keys(&self, field: &str) -> Option<Vec<&str>> {
        let Some(Known::Custom(custom, map)) = self.known else { return None };
        let list = custom.field(map, field)?;
        list["x-kubernetes-patch-strategy"].as_str()?.split(',').find(|strategy| *strategy == "merge")?;
        Some(match list["x-kubernetes-list-map-keys"].as_array() {
            Some(keys) => keys.iter().filter_map(Value::as_str).collect(),
            None => Vec::from_iter(list["x-kubernetes-patch-merge-key"].as_str()),
        })
    }
}

impl Schema<Yaml> for Place<'_> {
    const DIALECT: Dialect = Dialect::Kustomize;

    fn strategy(&self, field: &str) -> Strategy<'_> {
        match self.known {
            Some(Known::BuiltIn(_)) if matches!(field, "resourceClaims" | "schedulingGates" | "matchConditions") => {
                Strategy::Default
            }
            Some(Known::BuiltIn(kind)) => match kind.strategy_of(field) {
                Strategy::Replace => Strategy::Default,
                strategy => strategy,
            },
            _ => match self.custom_keys(field).as_deref() {
                Some([first, ..]) => Strategy::ByKey(first),
                Some([]) => Strategy::Set,
                None => Strategy::Default,
            },
        }
    }

    fn further_keys(&self, field: &str) -> Vec<&str> {
        match (self.known, field) {
            (Some(Known::BuiltIn(_)), "ports") => vec!["protocol"],
            (Some(Known::BuiltIn(_)), "topologySpreadConstraints") => vec!["whenUnsatisfiable"],
            _ => self.custom_keys(field).into_iter().flatten().skip(1).collect(),
        }
    }

    fn inside(self, field: &str, value: &Yaml) -> Self {
        let known = match self.known {
            Some(Known::BuiltIn(kind)) => Some(Known::BuiltIn(kind.below(field))),
            Some(Known::Custom(custom, map)) => custom
                .field(map, field)
                .and_then(|schema| schema.get("items").map_or(Some(schema), |items| custom.resolve(items)))
                .map(|schema| Known::Custom(custom, schema)),
            None => None,
        };
        // A custom resource can hold a whole object of a known kind.
        if known.is_some() { Self { known, ..self } } else { self.open_api.of(value) }
    }
}
