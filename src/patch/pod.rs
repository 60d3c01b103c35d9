//! Settings for pods and their containers.

use serde_json::{Value, json};

use super::flags;
use super::layer::Layer;
use super::lists::{by_name, merge_at, remove_named, upsert};
use super::names::matches;
use crate::error::Result;
use crate::manifest::Object;

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
/// Marks a workload whose release is to restart it when its configuration changes.
pub(crate) const RESTART_ANNOTATION: &str = "deployer/restart-on-config-change";

/// The path to the `metadata` and `spec` of the pods that `object` makes, if it is of a kind that makes pods.
pub(super) fn template_path(object: &Object) -> Option<&'static [&'static str]> {
    match (object.group(), object.kind()) {
        ("", "Pod") => Some(&[]),
        ("", "PodTemplate") => Some(&["template"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        ("batch", "Job") | ("apps" | "extensions", "DaemonSet") => Some(&["spec", "template"]),
        _ if has_replicas(object) => Some(&["spec", "template"]),
        _ => None,
    }
}

pub(super) fn has_replicas(object: &Object) -> bool {
    matches!(
        (object.group(), object.kind()),
        ("apps" | "extensions", "Deployment" | "ReplicaSet" | "StatefulSet") | ("", "ReplicationController")
    )
}

/// Whether `object` replaces its pods when their template changes.
pub(crate) fn can_roll(object: &Object) -> bool {
    object.group() == "apps" && matches!(object.kind(), "Deployment" | "StatefulSet" | "DaemonSet")
}

pub(super) fn template(object: &Object) -> Option<&Value> {
    template_path(object)?
        .iter()
        .try_fold(&object.body, |parent, key| parent.get(key))
        .filter(|found| found.is_object())
}

pub(super) fn template_mut(object: &mut Object) -> Option<&mut Value> {
    let path = template_path(object)?;
    path.iter().try_fold(&mut object.body, |parent, key| parent.get_mut(key)).filter(|found| found.is_object())
}

/// The init containers and containers of the pods that `object` makes.
pub(super) fn containers(object: &Object) -> impl Iterator<Item = &Value> {
    let lists = template(object).into_iter().flat_map(|pod| CONTAINER_LISTS.map(|list| pod["spec"][list].as_array()));
    lists.flatten().flatten()
}

pub(super) fn name_of(container: &Value) -> &str {
    container["name"].as_str().unwrap_or_default()
}

pub(super) fn apply(layer: &Layer, spec: &mut Value) -> Result<()> {
    apply_to_pod(layer, spec);
    for list in CONTAINER_LISTS {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for (index, container) in containers.enumerate().filter(|(_, container)| container.is_object()) {
            let is_chosen = match &layer.container {
                Some(pattern) => matches(pattern, name_of(container)),
                None => list == "containers" && index == 0,
            };
            if is_chosen {
                apply_to_container(layer, container)
                    .map_err(|error| error.context(format_args!("container `{}`", name_of(container))))?;
            }
        }
    }
    Ok(())
}

fn apply_to_pod(layer: &Layer, spec: &mut Value) {
    if let Some(class) = &layer.priority_class_name
        && spec["priorityClassName"] != json!(class)
    {
        // The server refuses a `priority` other than that of the class.
        merge_at(spec, &[], &json!({"priorityClassName": class, "priority": null}));
    }
    merge_at(spec, &["nodeSelector"], &layer.node_selector);
    if let Some(affinity) = &layer.affinity {
        merge_at(spec, &["affinity"], &affinity.as_ref().map(|affinity| &affinity.value));
    }
    for toleration in &layer.tolerations {
        upsert(spec, "tolerations", &toleration.value, |item| {
            let text = |key: &str| item[key].as_str().unwrap_or_default().to_owned();
            (text("key"), text("value"), text("effect"))
        });
    }
    for secret in &layer.image_pull_secrets {
        upsert(spec, "imagePullSecrets", &json!({"name": secret.0}), by_name);
    }
    for volume in &layer.volumes {
        upsert(spec, "volumes", &volume.value, by_name);
    }
    for sidecar in &layer.sidecars {
        // Kubernetes' own sidecars, which let a Job finish, are init containers that restart.
        let [init, main] = CONTAINER_LISTS;
        let (list, other) = if sidecar.value["restartPolicy"] == "Always" { (init, main) } else { (main, init) };
        remove_named(spec, other, &sidecar.value["name"]);
        upsert(spec, list, &sidecar.value, by_name);
    }
}

fn apply_to_container(layer: &Layer, container: &mut Value) -> Result<()> {
    if let Some(resources) = &layer.resources {
        merge_at(container, &["resources"], resources);
    }
    for (name, variable) in &layer.env.0 {
        match variable {
            Some(variable) => upsert(container, "env", variable, by_name),
            None => remove_named(container, "env", &name.as_str().into()),
        }
    }
    for mount in &layer.volume_mounts {
        upsert(container, "volumeMounts", &mount.value, |item| item["mountPath"].clone());
    }
    layer.extra_args.apply(container)?;
    flags::set_feature_gates(&layer.feature_gates, container)
}
