//! How the fields of built-in kinds merge: the `x-kubernetes-patch-*` marks in Kubernetes' OpenAPI.

use super::{Dialect, Schema};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy<'a> {
    /// A map is merged key by key, and a list is replaced.
    Default,
    /// Even a map is replaced.
    Replace,
    /// A list of maps, which are matched by this key.
    ByKey(&'a str),
    /// A list of scalars, which are added if missing.
    Set,
}

/// A map in an object of a built-in kind.
#[derive(Clone, Copy)]
pub struct BuiltInKind {
    kind: &'static str,
    /// The field that holds the map. It is empty at the top.
    parent: &'static str,
}

/// The kinds and the parents that `strategy` tells apart. Any other name stands for them all.
const KINDS: [&str; 3] = ["Service", "PodDisruptionBudget", "ValidatingAdmissionPolicy"];
const PARENTS: [&str; 7] =
    ["metadata", "spec", "status", "webhooks", "containers", "initContainers", "ephemeralContainers"];

fn among(known: &[&'static str], name: &str) -> &'static str {
    known.iter().copied().find(|known| *known == name).unwrap_or("other")
}

impl BuiltInKind {
    /// The top of an object of `kind`.
    pub fn new(kind: &str) -> Self {
        Self { kind: among(&KINDS, kind), parent: "" }
    }

    /// The map in `field`, or the maps in that list.
    pub fn below(self, field: &str) -> Self {
        Self { parent: among(&PARENTS, field), ..self }
    }

    pub fn strategy_of(self, field: &str) -> Strategy<'static> {
        strategy(self.kind, self.parent, field)
    }
}

impl<T> Schema<T> for BuiltInKind {
    const DIALECT: Dialect = Dialect::Kubectl;

    fn strategy(&self, field: &str) -> Strategy<'_> {
        self.strategy_of(field)
    }

    fn inside(self, field: &str, _: &T) -> Self {
        self.below(field)
    }
}

fn strategy(kind: &str, parent: &str, field: &str) -> Strategy<'static> {
    let in_container = matches!(parent, "containers" | "initContainers" | "ephemeralContainers");
    match (parent, field) {
        ("metadata", "finalizers") | ("spec", "podCIDRs") => Strategy::Set,
        ("metadata", "ownerReferences") => Strategy::ByKey("uid"),
        ("status", "conditions") => Strategy::ByKey("type"),
        ("spec", "ports") if kind == "Service" => Strategy::ByKey("port"),
        ("spec", "selector") if kind == "PodDisruptionBudget" => Strategy::Replace,
        ("spec", "hostAliases") => Strategy::ByKey("ip"),
        ("spec", "topologySpreadConstraints") => Strategy::ByKey("topologyKey"),
        ("spec", "variables") if kind == "ValidatingAdmissionPolicy" => Strategy::ByKey("name"),
        ("spec", "containers" | "initContainers" | "ephemeralContainers" | "volumes" | "imagePullSecrets")
        | ("spec", "resourceClaims" | "schedulingGates" | "drivers")
        | ("spec" | "webhooks", "matchConditions")
        | ("", "secrets" | "webhooks") => Strategy::ByKey("name"),
        (_, "env") if in_container => Strategy::ByKey("name"),
        (_, "ports") if in_container => Strategy::ByKey("containerPort"),
        (_, "volumeMounts") if in_container => Strategy::ByKey("mountPath"),
        (_, "volumeDevices") if in_container => Strategy::ByKey("devicePath"),
        _ => Strategy::Default,
    }
}
