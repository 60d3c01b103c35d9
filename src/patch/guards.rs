//! Checks that a layer breaks no selector, no resource limit and none of Helm's ownership annotations.

use serde_json::Value;

use super::layer::Layer;
use super::pod;
use super::selector::Selector;
use crate::error::{Error, Result};
use crate::manifest::{Object, billionths};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const HELM_ANNOTATIONS: &str = "meta.helm.sh/";

/// The field and key of a mark of Helm's that `layer` names. The objects may lack it yet: a release adds it later.
pub(super) fn named_mark(layer: &Layer) -> Option<(&'static str, &str)> {
    let label =
        layer.labels.iter().find(|(key, value)| key.0 == MANAGED_BY && value.as_ref().is_none_or(|v| v.0 != "Helm"));
    let annotation = layer.annotations.keys().find(|key| key.0.starts_with(HELM_ANNOTATIONS));
    label.map(|(key, _)| ("labels", key.0.as_str())).or(annotation.map(|key| ("annotations", key.0.as_str())))
}

/// What held for an object before a layer, and must hold after it.
pub(super) struct Invariants {
    marks: Vec<(String, Value)>,
    selected_its_pods: bool,
}

impl Invariants {
    pub fn of(object: &Object) -> Self {
        Self { marks: ownership_marks(object), selected_its_pods: missed_label(object).is_none() }
    }

    pub fn check(&self, object: &Object) -> Result<()> {
        let marks = ownership_marks(object);
        let lost = self.marks.iter().find(|mark| !marks.contains(mark));
        let gained =
            marks.iter().find(|mark| !(self.marks.contains(mark) || (mark.0 == MANAGED_BY && mark.1 == "Helm")));
        if let Some((key, _)) = lost.or(gained) {
            return Err(ownership_error(key));
        }
        match missed_label(object).filter(|_| self.selected_its_pods) {
            Some(key) => {
                Err(Error::input(format!("the label `{key}` would stop the pods from matching their selector"))
                    .with_hint("use another label, or narrow the layer's `target`"))
            }
            None => Ok(()),
        }
    }
}

fn ownership_marks(object: &Object) -> Vec<(String, Value)> {
    let entries = |field: &str| object.body["metadata"][field].as_object().into_iter().flatten();
    let labels = entries("labels").filter(|(key, _)| *key == MANAGED_BY);
    let annotations = entries("annotations").filter(|(key, _)| key.starts_with(HELM_ANNOTATIONS));
    labels.chain(annotations).map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub(super) fn ownership_error(key: &str) -> Error {
    Error::input(format!("`{key}` marks which release owns an object, and a patch cannot change it"))
}

fn missed_label(object: &Object) -> Option<String> {
    let (_, to_owner) = pod::template_path(object)?.split_last()?;
    let owner = to_owner.iter().fold(&object.body, |parent, key| &parent[key]);
    let selector = Selector::try_from(owner["selector"].clone()).ok()?;
    selector.unmet(&owner["template"]["metadata"]["labels"]).map(str::to_owned)
}

/// The Services whose selector picks a workload's pods: the place of each, and that selector.
pub(super) fn served(objects: &[Object]) -> Vec<(usize, Value)> {
    let templates: Vec<&Value> = objects.iter().filter_map(pod::template).collect();
    let picks_some = |selector: &Value| {
        let selector = Selector::try_from(selector.clone());
        selector.is_ok_and(|selector| templates.iter().any(|pod| selector.unmet(&pod["metadata"]["labels"]).is_none()))
    };
    let services = objects.iter().enumerate().filter(|(_, object)| object.is("", "Service"));
    let selectors = services.map(|(place, service)| (place, &service.body["spec"]["selector"]));
    selectors.filter(|(_, it)| it.is_object() && picks_some(it)).map(|(place, it)| (place, it.clone())).collect()
}

/// Fails if a Service that was [`served`] `before` has the same selector now, and no pods.
pub(super) fn check_still_served(before: &[(usize, Value)], objects: &[Object]) -> Result<()> {
    let now = served(objects);
    let is_cut_off = |was: &&(usize, Value)| objects[was.0].body["spec"]["selector"] == was.1 && !now.contains(was);
    let Some((place, _)) = before.iter().find(is_cut_off) else { return Ok(()) };
    let error = Error::input("the patched labels would stop its pods from matching its selector");
    Err(error.on(objects[*place].id()).with_hint("use another label, or change the selector too, with `merge`"))
}

/// The server would refuse this too, but only after other objects have been written.
pub(super) fn check_requests_fit_limits(object: &Object) -> Result<()> {
    for container in pod::containers(object) {
        for (resource, request) in container["resources"]["requests"].as_object().into_iter().flatten() {
            let limit = &container["resources"]["limits"][resource];
            if billionths(request).zip(billionths(limit)).is_some_and(|(request, limit)| request > limit) {
                let [request, limit] = [request, limit].map(|quantity| quantity.to_string().replace('"', ""));
                let name = pod::name_of(container);
                let message =
                    format!("container `{name}` would request {request} of {resource}, above its limit of {limit}");
                return Err(Error::input(message).with_hint("set the request and the limit together"));
            }
        }
    }
    Ok(())
}
