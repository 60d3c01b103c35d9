//! Applies patch layers to objects.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::guards::{self, Invariants};
use super::layer::Layer;
use super::lists::merge_at;
use super::names::matches;
use super::tally::Share;
use super::target::some_of;
use super::{Patch, images, images_of, pod, strategic};
use crate::error::{Error, Result};
use crate::manifest::{self, Object, is_built_in};
use crate::yaml;

/// Applies `layers` in order. Give it all of a source's objects at once, hooks included, as a target has to match
/// only one. After an error, the objects are partly patched and must be thrown away.
pub(crate) fn apply_layers(layers: &[Patch], objects: &mut [Object], default_namespace: &str) -> Result<()> {
    if layers.is_empty() {
        return Ok(());
    }
    let served = guards::served(objects);
    // For each object, the last layer that set its resources. A later layer may mend what an earlier one left.
    let mut resized_by = vec![None; objects.len()];
    for (patch, number) in layers.iter().zip(1..) {
        let layer = patch.check().map_err(|error| blame(error, patch, number))?;
        let chosen = apply_layer(&layer, patch.share.as_ref(), objects, default_namespace)
            .map_err(|error| blame(error, patch, number))?;
        if layer.resources.is_some() {
            chosen.into_iter().for_each(|index| resized_by[index] = Some((patch, number)));
        }
    }
    for (object, (patch, number)) in objects.iter().zip(resized_by).filter_map(|(object, by)| Some((object, by?))) {
        guards::check_requests_fit_limits(object).map_err(|error| blame(error.on(object.id()), patch, number))?;
    }
    guards::check_still_served(&served, objects)
}

fn blame(error: Error, patch: &Patch, number: usize) -> Error {
    match &patch.origin {
        Some(origin) => error.at(origin.clone()),
        None => error.context(format_args!("patch layer {number}")),
    }
}

/// Returns the indexes of the objects that the layer was for.
fn apply_layer(
    layer: &Layer,
    share: Option<&Share>,
    objects: &mut [Object],
    default_namespace: &str,
) -> Result<Vec<usize>> {
    let is_chosen = |object| layer.target.as_ref().is_none_or(|target| target.matches(object, default_namespace));
    let chosen: Vec<usize> = (0..objects.len()).filter(|&index| is_chosen(&objects[index])).collect();
    let mut matched_rules = BTreeSet::new();
    for &index in &chosen {
        let object = &mut objects[index];
        let id = object.id();
        matched_rules.extend(apply_to_object(layer, object).map_err(|error| error.on(id))?);
    }
    if !layer.optional {
        check_reach(layer, &chosen.iter().map(|&index| &objects[index]).collect::<Vec<_>>(), objects)?;
    }
    match share {
        Some(share) => matched_rules.into_iter().for_each(|rule| share.note_match(rule)),
        None if layer.optional => {}
        None => check_image_rules(layer, &matched_rules, chosen.iter().map(|&index| &objects[index]))?,
    }
    Ok(chosen)
}

/// Fails for an image rule that matches nothing. A misspelt name would otherwise leave an image unchanged, or undo a
/// pin.
fn check_image_rules<'a>(
    layer: &Layer,
    matched: &BTreeSet<usize>,
    chosen: impl Iterator<Item = &'a Object>,
) -> Result<()> {
    let mut unmatched = layer.images.iter().enumerate().filter(|(position, _)| !matched.contains(position));
    let Some(error) = unmatched.find_map(|(_, rule)| rule.unmatched_error()) else { return Ok(()) };
    let images: Vec<String> = chosen.flat_map(images_of).collect();
    Err(error.with_detail(format!("the images are: {}", some_of(images))))
}

/// Fails if the layer names a target or container that does not exist. A layer that names none may be shared with
/// sources that it does not affect.
fn check_reach(layer: &Layer, chosen: &[&Object], objects: &[Object]) -> Result<()> {
    let unmatched = |message: &str, choices: String| {
        Err(Error::input(message).with_detail(choices).with_hint("add `optional: true` if the layer may match nothing"))
    };
    if let Some(target) = &layer.target {
        let kinds = || format!("it matches: {}", some_of(chosen.iter().map(|object| object.id().to_string())));
        if chosen.is_empty() {
            return unmatched("the `target` matches no object", target.alternatives(objects));
        } else if layer.has_pod_settings() && chosen.iter().all(|object| pod::template(object).is_none()) {
            return unmatched("the layer has settings for pods, but its `target` matches no workload", kinds());
        } else if layer.replicas.is_some() && !chosen.iter().any(|object| pod::has_replicas(object)) {
            return unmatched("`replicas` needs a Deployment, StatefulSet or ReplicaSet as its `target`", kinds());
        } else if layer.restart_on_config_change.is_some() && !chosen.iter().any(|object| pod::can_roll(object)) {
            let message = "`restartOnConfigChange` needs a Deployment, StatefulSet or DaemonSet as its `target`";
            return unmatched(message, kinds());
        } else if !layer.images.is_empty() && chosen.iter().all(|object| images_of(object).is_empty()) {
            return unmatched(
                "the layer has `images`, but its `target` matches no object with a container image",
                kinds(),
            );
        }
    }
    let names = || chosen.iter().flat_map(|object| pod::containers(object)).map(pod::name_of);
    match &layer.container {
        Some(pattern) if !names().any(|name| matches(pattern, name)) => unmatched(
            &format!("no container is named `{pattern}`"),
            format!("the containers are: {}", some_of(names())),
        ),
        _ => Ok(()),
    }
}

/// Returns the positions of the `images` rules that matched.
fn apply_to_object(layer: &Layer, object: &mut Object) -> Result<Vec<usize>> {
    let invariants = Invariants::of(object);
    // This goes first so that the other keys reach what it adds, and a second application finds nothing left to do.
    if let Some(patch) = &layer.merge {
        merge(layer, patch, object).map_err(|error| error.context("merge"))?;
    }
    let metadata = json!({"labels": layer.labels, "annotations": layer.annotations});
    merge_at(&mut object.body, &["metadata"], &metadata);
    if object.is("batch", "CronJob") {
        merge_at(&mut object.body, &["spec", "jobTemplate", "metadata"], &metadata);
    }
    if let Some(replicas) = layer.replicas.as_ref().filter(|_| pod::has_replicas(object)) {
        merge_at(&mut object.body, &["spec", "replicas"], replicas);
    }
    if let Some(restarts) = layer.restart_on_config_change.filter(|_| pod::can_roll(object)) {
        let annotation = json!({pod::RESTART_ANNOTATION: restarts.then_some("true")});
        merge_at(&mut object.body, &["metadata", "annotations"], &annotation);
    }
    if let Some(template) = pod::template_mut(object) {
        merge_at(template, &["metadata"], &metadata);
        template.get_mut("spec").filter(|spec| spec.is_object()).map_or(Ok(()), |spec| pod::apply(layer, spec))?;
    }
    let mut matched_rules = Vec::new();
    if !layer.images.is_empty() {
        matched_rules = images::rewrite(&layer.images, object, layer.container.as_deref())
            .map_err(|error| error.context("images"))?;
    }
    if !layer.json_patch.is_empty() {
        json_patch(&layer.json_patch, object).map_err(|error| error.context("jsonPatch"))?;
    }
    invariants.check(object).map(|()| matched_rules)
}

fn merge(layer: &Layer, patch: &Map<String, Value>, object: &mut Object) -> Result<()> {
    let first_container =
        |object: &Object| pod::template(object).map(|pod| pod["spec"]["containers"][0]["name"].clone());
    let first_before = first_container(object);
    if patch.get("$patch").is_some_and(|directive| directive == "delete") {
        return Err(Error::input("a patch cannot delete a whole object"));
    }
    let patch = Value::Object(patch.clone());
    if is_built_in(object.group()) {
        let kind = strategic::BuiltInKind::new(object.kind());
        strategic::merge(&mut object.body, &patch, kind)?;
    } else {
        if let Some(directive) = find_directive(&patch) {
            let message = format!("`{directive}` works only on built-in kinds; others take a JSON merge patch");
            return Err(Error::input(message).with_hint("set a key to null to remove it, or use `jsonPatch`"));
        }
        json_patch::merge(&mut object.body, &patch);
    }
    if layer.container.is_none() && layer.has_container_settings() && first_container(object) != first_before {
        return Err(Error::input("it changes which container is first, so the layer must name its `container`"));
    }
    check_still_an_object(object)
}

fn find_directive(patch: &Value) -> Option<&String> {
    match patch {
        Value::Object(map) => {
            map.keys().find(|key| strategic::is_directive(key)).or_else(|| map.values().find_map(find_directive))
        }
        Value::Array(items) => items.iter().find_map(find_directive),
        _ => None,
    }
}

fn json_patch(operations: &[json_patch::PatchOperation], object: &mut Object) -> Result<()> {
    for (operation, number) in operations.iter().zip(1..) {
        let failed = |error: Error| error.context(format_args!("operation {number}, at {}", operation.path()));
        json_patch::patch_unsafe(&mut object.body, std::slice::from_ref(operation)).map_err(|error| {
            failed(Error::input(match error.kind {
                json_patch::PatchErrorKind::InvalidPointer => "the object has no such path".to_owned(),
                json_patch::PatchErrorKind::InvalidFromPointer => "the object has nothing at `from`".to_owned(),
                other => other.to_string(),
            }))
        })?;
        // Each `copy` can double the object.
        yaml::check_size(&object.body).map_err(failed)?;
    }
    check_still_an_object(object)
}

fn check_still_an_object(object: &Object) -> Result<()> {
    match manifest::from_value(object.body.clone(), &object.origin) {
        Ok(objects) if matches!(&objects[..], [only] if only.body == object.body) => Ok(()),
        Ok(_) => Err(Error::input("the result is a list, not an object")),
        Err(error) => Err(Error::input(format!("in the result, {}", error.message()))),
    }
}
