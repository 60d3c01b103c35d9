//! Generators: ConfigMaps, Secrets and the objects of charts.

mod charts;
mod data;

use std::rc::Rc;

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use deployer_patch::strategic::Tree;
use serde_json::json;

pub use data::add_hash;

use crate::build::{Kustomization, Plugin};
use crate::keys::{Keys, Placed};
use crate::provenance::Origin;
use crate::resource::{self, Resource};
use crate::tree::Yaml;

pub fn run(kustomization: &Kustomization<'_>, resources: &mut Vec<Resource>) -> Result<()> {
    let Kustomization { folder, keys, .. } = kustomization;
    for (key, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
        for item in keys.items(key)? {
            let made = data::generate(kind, item, keys.key("generatorOptions"), folder)?;
            absorb(vec![made], item, kustomization.origin_of(&format!("{kind}Generator")), resources)?;
        }
    }
    for (item, globals) in charts::entries(keys)? {
        let made = charts::generate(&item, globals.as_ref(), &kustomization.chart_namespace, folder).at(&item)?;
        absorb(made, &item, kustomization.origin_of("HelmChartInflationGenerator"), resources)?;
    }
    for Plugin { kind, keys, origin } in kustomization.plugins("generators")? {
        let made = match kind.as_str() {
            "ConfigMapGenerator" => vec![data::generate("ConfigMap", &keys, None, folder)?],
            "SecretGenerator" => vec![data::generate("Secret", &keys, None, folder)?],
            "HelmChartInflationGenerator" => charts::generate(&keys, Some(&keys), "", folder).at(&keys)?,
            "IAMPolicyGenerator" => vec![Resource::new(service_account(&keys)?, keys.at.clone(), &folder.build.schema)],
            _ => return Err(keys.error(format!("{kind} is not a built-in generator"))),
        };
        absorb(made, &keys, origin, resources)?;
    }
    Ok(())
}

/// Adds what a generator has made, or by its `behavior` puts that in the place of an object that is there.
fn absorb(made: Vec<Resource>, keys: &Node, origin: Option<Rc<Origin>>, resources: &mut Vec<Resource>) -> Result<()> {
    let behavior = keys.string("behavior")?;
    for mut new in made {
        new.history.origin.clone_from(&origin);
        let refuse = |message: String| keys.error(message).on(new.object_id());
        match (resource::find(resources, new.id()).at(keys)?, behavior) {
            (Some(position), "merge" | "replace") => take_over(&mut resources[position], new, behavior == "merge"),
            (None, "merge" | "replace") => return Err(refuse(format!("there is no such object to {behavior}"))),
            (Some(position), _) => {
                let error = refuse(format!("the object is there already, from {}", resources[position].at));
                return Err(
                    error.with_hint("a ConfigMap or a Secret can have `behavior: merge` or `behavior: replace`")
                );
            }
            (None, _) => resources.push(new),
        }
    }
    Ok(())
}

/// `new` gets the name and the history of `old`, and whatever it lacks of its labels, annotations and perhaps data.
fn take_over(old: &mut Resource, mut new: Resource, merges_data: bool) {
    let inherit = |new: &mut Yaml, old: &Yaml, key: &str, text: fn(&Yaml) -> &str| {
        let inherited = old.at(key).pairs().map(|(key, value)| (key.clone(), Yaml::string(text(value))));
        let entries: std::collections::BTreeMap<_, _> =
            inherited.chain(new.remove(key).unwrap_or_default().into_fields()).collect();
        if !entries.is_empty() {
            *new.entry(key) = Yaml::Map(entries);
        }
    };
    if merges_data {
        ["data", "binaryData"].into_iter().for_each(|key| inherit(&mut new.body, &old.body, key, Yaml::text));
    } else {
        old.history.origin = old.history.origin.take().map(|former| new.history.origin.take().unwrap_or(former));
    }
    let metadata = new.body.entry("metadata");
    ["labels", "annotations"]
        .into_iter()
        .for_each(|key| inherit(metadata, old.body.at("metadata"), key, Yaml::written));
    *metadata.entry("name") = Yaml::string(old.name());
    metadata.remove("namespace");
    if !old.namespace().is_empty() {
        *metadata.entry("namespace") = Yaml::string(old.namespace());
    }
    old.history.needs_hash &= new.history.needs_hash;
    (old.body, old.at, old.links) = (new.body, new.at, 0);
}

/// The ServiceAccount of an IAMPolicyGenerator.
fn service_account(keys: &Node) -> Result<Yaml> {
    let (Some(own), Some(google), "gke") =
        (keys.key("kubernetesService"), keys.key("serviceAccount"), keys.string("cloud")?)
    else {
        return Err(Error::input("it needs `cloud: gke`, a `kubernetesService` and a `serviceAccount`")).at(keys);
    };
    let account = format!("{}@{}.iam.gserviceaccount.com", google.string("name")?, google.string("projectId")?);
    let mut metadata = json!({"name": own.string("name")?, "annotations": {"iam.gke.io/gcp-service-account": account}});
    if let Some((_, namespace)) = own.given("namespace")? {
        metadata["namespace"] = namespace.into();
    }
    Ok(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).into())
}
