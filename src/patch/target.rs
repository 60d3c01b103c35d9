//! Which objects a layer is for.

use serde::{Deserialize, Serialize};

use super::layer::present;
use super::names::matches;
use super::selector::Selector;
use crate::error::nearest;
use crate::manifest::Object;

/// Chooses the objects that a [`Patch`](super::Patch) applies to. An object has to meet every condition that you give.
///
/// In a kind, group, name or namespace, `*` stands for any run of characters.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
#[must_use]
pub struct Target(std::collections::BTreeMap<&'static str, String>);

impl Target {
    /// Every object.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only objects of this kind, such as `Deployment`.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        self.with("kind", kind.into())
    }

    /// Only objects of this API group, such as `apps`. The core group is the empty string.
    pub fn group(self, group: impl Into<String>) -> Self {
        self.with("group", group.into())
    }

    /// Only objects of this name.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with("name", name.into())
    }

    /// Only objects in this namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        self.with("namespace", namespace.into())
    }

    /// Only objects whose labels match a selector written as for `kubectl -l`.
    pub fn label_selector(self, selector: impl Into<String>) -> Self {
        self.with("labelSelector", selector.into())
    }

    fn with(mut self, key: &'static str, value: String) -> Self {
        self.0.insert(key, value);
        self
    }
}

/// A target once it has been checked. A null is refused: a variable that was left unset must not widen it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a map such as {kind: Deployment, name: web}")]
pub(super) struct Matcher {
    #[serde(default, deserialize_with = "present")]
    kind: Option<String>,
    #[serde(default, deserialize_with = "present")]
    group: Option<String>,
    #[serde(default, deserialize_with = "present")]
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    namespace: Option<String>,
    #[serde(default, deserialize_with = "present")]
    label_selector: Option<Selector>,
}

impl Matcher {
    pub fn matches(&self, object: &Object, default_namespace: &str) -> bool {
        let fits = |pattern: &Option<String>, text| pattern.as_ref().is_none_or(|pattern| matches(pattern, text));
        let namespace = if is_cluster_scoped(object) { "" } else { object.namespace().unwrap_or(default_namespace) };
        let labels = &object.body["metadata"]["labels"];
        self.matches_kind(object)
            && fits(&self.group, object.group())
            && fits(&self.name, object.name())
            && fits(&self.namespace, namespace)
            && self.label_selector.as_ref().is_none_or(|selector| selector.unmet(labels).is_none())
    }

    fn matches_kind(&self, object: &Object) -> bool {
        self.kind.as_ref().is_none_or(|kind| matches(&kind.to_lowercase(), &object.kind().to_lowercase()))
    }

    /// What there is to choose from, for a target that matched nothing.
    pub fn alternatives(&self, objects: &[Object]) -> String {
        let of_kind: Vec<&Object> = objects.iter().filter(|object| self.matches_kind(object)).collect();
        let (wanted, found): (_, Vec<&str>) = match of_kind[..] {
            [] => (&self.kind, objects.iter().map(Object::kind).collect()),
            _ => (&self.name, of_kind.iter().map(|object| object.name()).collect()),
        };
        let meant = wanted.as_ref().and_then(|wanted| nearest(wanted, found.clone()).filter(|meant| meant != wanted));
        match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if of_kind.is_empty() => format!("the kinds are: {}", some_of(found)),
            None => format!("the candidates are: {}", some_of(of_kind.iter().map(|object| object.id().to_string()))),
        }
    }
}

/// The distinct names, sorted, and cut short if there are many.
pub(super) fn some_of(names: impl IntoIterator<Item = impl Into<String>>) -> String {
    const SHOWN: usize = 10;
    let names: std::collections::BTreeSet<String> = names.into_iter().map(Into::into).collect();
    let shown = names.iter().take(SHOWN).cloned().collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}

/// Layers apply with no cluster to ask, so a custom resource counts as namespaced.
fn is_cluster_scoped(object: &Object) -> bool {
    match object.group() {
        "" => matches!(object.kind(), "Namespace" | "Node" | "PersistentVolume"),
        "rbac.authorization.k8s.io" => object.kind().starts_with("Cluster"),
        "networking.k8s.io" => matches!(object.kind(), "IngressClass" | "IPAddress" | "ServiceCIDR"),
        "storage.k8s.io" => object.kind() != "CSIStorageCapacity",
        "resource.k8s.io" => !object.kind().starts_with("ResourceClaim"),
        "certificates.k8s.io" => object.kind() != "PodCertificateRequest",
        "scheduling.k8s.io" => object.kind() == "PriorityClass",
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "node.k8s.io" => true,
        _ => false,
    }
}
