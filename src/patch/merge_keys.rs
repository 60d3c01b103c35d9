//! How the fields of built-in kinds merge: the `x-kubernetes-patch-*` marks in Kubernetes' OpenAPI.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Strategy {
    /// A map is merged key by key, and a list is replaced.
    Default,
    /// Even a map is replaced.
    Replace,
    /// A list of maps, which are matched by this key.
    ByKey(&'static str),
    /// A list of scalars, which are added if missing.
    Set,
}

/// The strategy of `field` in an object of `kind`. `parent` is the field that holds it, or empty at the top.
pub(super) fn strategy(kind: &str, parent: &str, field: &str) -> Strategy {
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
