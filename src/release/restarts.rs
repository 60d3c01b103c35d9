//! Rolls a workload when a ConfigMap or Secret of its release changes.
//!
//! The usual way is a checksum in the pod template, but anybody who can read the checksum can test guesses at a
//! password against it. So the template gets a counter instead, which goes up when the configuration that the pods read
//! differs from the previous revision's.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::record::Record;
use crate::error::Result;
use crate::manifest::{Object, Rendered, entry};
use crate::patch::{RESTART_ANNOTATION, can_roll};

const GENERATION: &str = "deployer/config-generation";

/// Sets the count in each workload that asks for it. `earlier` are the revisions whose objects may be in the cluster,
/// the newest first.
pub(super) fn count_config_changes(rendered: &mut Rendered, earlier: &[Record], namespace: &str) -> Result<()> {
    if earlier.is_empty() || !rendered.manifests.iter().any(|document| document.text().contains(RESTART_ANNOTATION)) {
        return Ok(());
    }
    let earlier: Vec<Vec<Object>> = earlier.iter().map(objects_and_hooks).collect::<Result<_>>()?;
    let earlier: Vec<Revision<'_>> = earlier.iter().map(|objects| Revision::of(objects, namespace)).collect();
    rendered.patch(|objects| {
        let present = Revision::of(objects, namespace);
        let generations: Vec<u64> = objects.iter().map(|object| present.generation_of(object, &earlier)).collect();
        for (object, generation) in objects.iter_mut().zip(generations).filter(|(_, generation)| *generation > 0) {
            let path = ["spec", "template", "metadata", "annotations", GENERATION];
            *entry(&mut object.body, &path) = generation.to_string().into();
        }
        Ok(())
    })
}

fn objects_and_hooks(record: &Record) -> Result<Vec<Object>> {
    let mut objects = record.objects()?;
    for hook in &record.hooks {
        objects.extend(hook.objects()?);
    }
    Ok(objects)
}

/// The workloads, ConfigMaps and Secrets of one revision, by kind, namespace and name.
struct Revision<'a> {
    objects: HashMap<[&'a str; 3], &'a Value>,
    namespace: &'a str,
}

impl<'a> Revision<'a> {
    fn of(objects: &'a [Object], namespace: &'a str) -> Self {
        // A hook that an upgrade does not run stays as it is in the cluster.
        let is_written = |it: &&Object| it.annotation("helm.sh/hook").is_none_or(|events| events.contains("upgrade"));
        let relevant = objects.iter().filter(|it| it.group().is_empty() || can_roll(it)).filter(is_written);
        let entries = relevant.map(|it| ([it.kind(), it.namespace().unwrap_or(namespace), it.name()], &it.body));
        Self { objects: entries.collect(), namespace }
    }

    /// The workload's counter. Zero means no annotation, so that switching the feature on restarts nothing.
    fn generation_of(&self, workload: &Object, earlier: &[Revision<'_>]) -> u64 {
        if !can_roll(workload) || workload.annotation(RESTART_ANNOTATION) != Some("true") {
            return 0;
        }
        let namespace = workload.namespace().unwrap_or(self.namespace);
        let references = references(&workload.body["spec"]["template"]["spec"]);
        let mut next = 0;
        for revision in earlier {
            let Some(former) = revision.objects.get(&[workload.kind(), namespace, workload.name()]) else { continue };
            let generation = former["spec"]["template"]["metadata"]["annotations"][GENERATION].as_str();
            let generation: u64 = generation.and_then(|text| text.parse().ok()).unwrap_or(0);
            let is_unchanged = |reference: &Reference<'_>| match self.read(reference, namespace) {
                // What pods cannot do without, and has left the release, is now somebody else's.
                None if !reference.is_optional => true,
                content => content == revision.read(reference, namespace),
            };
            if references.iter().all(is_unchanged) {
                return generation;
            }
            next = next.max(generation.saturating_add(1));
        }
        next
    }

    /// What pods get through `reference`. A Secret's values are in base64, however they were written.
    fn read(&self, reference: &Reference<'_>, namespace: &str) -> Option<BTreeMap<String, String>> {
        let object = self.objects.get(&[reference.kind, namespace, reference.name])?;
        let mut content = BTreeMap::new();
        for field in ["data", "binaryData", "stringData"] {
            let entries = object[field].as_object().into_iter().flatten();
            for (key, value) in entries.filter(|(key, _)| reference.reads(key)) {
                let text = value.as_str().unwrap_or_default();
                let text = match (reference.kind, field) {
                    (_, "stringData") => BASE64_STANDARD.encode(text),
                    ("ConfigMap", "data") => text.to_owned(),
                    _ => text.replace(['\r', '\n'], ""),
                };
                content.insert(key.clone(), text);
            }
        }
        Some(content)
    }
}

/// A pod's use of a ConfigMap or Secret.
struct Reference<'a> {
    kind: &'static str,
    name: &'a str,
    /// Empty if it reads all of them.
    keys: Vec<&'a str>,
    is_optional: bool,
}

impl Reference<'_> {
    fn reads(&self, key: &str) -> bool {
        self.keys.is_empty() || self.keys.contains(&key)
    }
}

fn references(pod: &Value) -> Vec<Reference<'_>> {
    fn items<'a>(parent: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        parent[list].as_array().into_iter().flatten()
    }
    let mut holders = Vec::new();
    for container in items(pod, "initContainers").chain(items(pod, "containers")) {
        holders
            .extend(items(container, "env").map(|variable| &variable["valueFrom"]).chain(items(container, "envFrom")));
    }
    for volume in items(pod, "volumes") {
        holders.extend(items(&volume["projected"], "sources").chain([volume]));
    }

    let mut references = Vec::new();
    for (field, source) in holders.into_iter().filter_map(Value::as_object).flatten() {
        let kind = match field.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => "ConfigMap",
            "secret" | "secretRef" | "secretKeyRef" => "Secret",
            _ => continue,
        };
        let Some(name) = source["name"].as_str().or(source["secretName"].as_str()) else { continue };
        let keys = items(source, "items").chain([source]).filter_map(|item| item["key"].as_str()).collect();
        references.push(Reference { kind, name, keys, is_optional: source["optional"] == true });
    }
    references
}
