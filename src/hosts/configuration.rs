//! The `ClusterConfiguration` that kubeadm keeps in the cluster, and what a difference from the file calls for.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Build;
use super::api::SYSTEM;
use super::kubeadm::first_difference;
use super::plan::Problem;
use super::records::Due;
use super::settings::overlaid;
use crate::cluster::{Cluster, PatchKind, Resource};
use crate::error::{Error, ErrorKind, Result};
use crate::manifest::entry;
use crate::yaml;

const KEY: &str = "ClusterConfiguration";

/// The settings that a running cluster cannot change.
const FIXED: [&str; 6] = [
    "/networking/podSubnet",
    "/networking/serviceSubnet",
    "/networking/dnsDomain",
    "/etcd/local/dataDir",
    "/encryptionAlgorithm",
    "/caCertificateValidityPeriod",
];

/// The settings that can change, each with what has to be done then.
const EFFECTS: [(&str, &[Due]); 12] = [
    ("/apiServer/certSANs", &[Due::ApiNames]),
    ("/controlPlaneEndpoint", &[Due::ApiNames]),
    ("/apiServer/extraArgs", &[Due::ControlPlane]),
    ("/apiServer/extraEnvs", &[Due::ControlPlane]),
    ("/apiServer/extraVolumes", &[Due::ControlPlane]),
    ("/controllerManager", &[Due::ControlPlane]),
    ("/scheduler", &[Due::ControlPlane]),
    ("/featureGates", &[Due::ControlPlane, Due::Etcd]),
    ("/imageRepository", &[Due::ControlPlane, Due::KubeProxy]),
    ("/etcd/local", &[Due::Etcd]),
    ("/dns", &[Due::Dns]),
    // It takes effect at the next renewal.
    ("/certificateValidityPeriod", &[]),
];

/// The wanted settings beside the stored ones.
pub(super) struct Comparison {
    wanted: Value,
    stored: Value,
}

impl Comparison {
    pub fn new(wanted: &Value, stored: &Value) -> Self {
        let with_defaults = |given: &Value| {
            let mut defaults = json!({
                "networking": {"dnsDomain": "cluster.local", "serviceSubnet": "10.96.0.0/12"},
                "encryptionAlgorithm": "RSA-2048",
                "caCertificateValidityPeriod": "87600h",
                "certificateValidityPeriod": "8760h",
            });
            if given["etcd"]["external"].is_null() {
                defaults["etcd"] = json!({"local": {"dataDir": "/var/lib/etcd"}});
            }
            overlaid(defaults, Some(given))
        };
        Self { wanted: with_defaults(wanted), stored: with_defaults(stored) }
    }

    fn both(&self, pointer: &str) -> [&Value; 2] {
        [&self.wanted, &self.stored].map(|settings| settings.pointer(pointer).unwrap_or(&Value::Null))
    }

    fn differs(&self, pointer: &str) -> bool {
        let [wanted, stored] = self.both(pointer);
        let lacks = |one: &Value, other| !one.is_null() && first_difference(one, other).is_some();
        lacks(wanted, stored) || lacks(stored, wanted)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let problem = |pointer: &str| {
            let [wanted, stored] = self.both(pointer).map(|value| value.as_str().unwrap_or("not set"));
            Problem::general(format!("the cluster's {} is {stored}, and cannot become {wanted}", name_of(pointer)))
        };
        FIXED.into_iter().filter(|pointer| self.differs(pointer)).map(problem).collect()
    }

    /// The names of the settings that change.
    pub fn changes(&self) -> Vec<String> {
        EFFECTS.iter().filter(|(pointer, _)| self.differs(pointer)).map(|(pointer, _)| name_of(pointer)).collect()
    }

    pub fn work(&self) -> BTreeSet<Due> {
        EFFECTS.iter().filter(|(pointer, _)| self.differs(pointer)).flat_map(|(_, work)| work.iter().copied()).collect()
    }
}

fn name_of(pointer: &str) -> String {
    pointer[1..].replace('/', ".")
}

/// `stored` with the images of `wanted`, which `kubeadm upgrade` would otherwise leave as they are.
pub(super) fn with_images_of(wanted: &Value, mut stored: Value) -> Value {
    stored["imageRepository"] = wanted["imageRepository"].clone();
    for path in [&["dns"][..], &["etcd", "local"]] {
        let part = path.iter().fold(wanted, |value, key| &value[key]);
        for key in ["imageRepository", "imageTag"].into_iter().filter(|key| part[key].is_string()) {
            entry(&mut stored, path)[key] = part[key].clone();
        }
    }
    stored
}

pub(super) async fn read(cluster: &Cluster) -> Result<Value> {
    let id = Resource::config_maps().id(SYSTEM, "kubeadm-config");
    let stored = cluster.get(&Resource::config_maps(), &id).await?.unwrap_or_default();
    let settings = yaml::first_document::<Value>(stored["data"][KEY].as_str().unwrap_or_default(), "kubeadm-config")?;
    let missing = || Error::new(ErrorKind::NotFound, format!("it has no {KEY}")).on(id);
    settings.filter(Value::is_object).ok_or_else(missing)
}

impl Build {
    /// Control planes that join or are upgraded go by these settings.
    pub(super) async fn store_configuration(&self, settings: &Value) -> Result<()> {
        if self.journal.is_dry_run {
            return Ok(());
        }
        let (id, patch) =
            (Resource::config_maps().id(SYSTEM, "kubeadm-config"), json!({"data": {KEY: yaml::to_string(settings)}}));
        Ok(self.cluster().await?.patch(&Resource::config_maps(), &id, PatchKind::Merge, &patch).await.map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As kubeadm stores it, with its defaults.
    fn stored() -> Value {
        json!({
            "apiServer": {"extraArgs": [{"name": "v", "value": "2"}]},
            "controllerManager": {},
            "caCertificateValidityPeriod": "87600h0m0s",
            "certificateValidityPeriod": "8760h0m0s",
            "encryptionAlgorithm": "RSA-2048",
            "etcd": {"local": {"dataDir": "/var/lib/etcd", "imageTag": "3.5.16-0"}},
            "networking": {"dnsDomain": "cluster.local", "serviceSubnet": "10.96.0.0/12"},
            "settingOfALaterVersion": true,
        })
    }

    fn compare(change: Value) -> Comparison {
        let wanted = json!({"apiServer": stored()["apiServer"], "etcd": {"local": {"imageTag": "3.5.16-0"}}});
        Comparison::new(&overlaid(wanted, Some(&change)), &stored())
    }

    #[test]
    fn a_setting_counts_when_it_comes_changes_or_goes() {
        for (change, work) in [
            (json!({}), &[][..]),
            (json!({"apiServer": {"certSANs": ["api.example"]}}), &[Due::ApiNames]),
            (json!({"apiServer": {"extraArgs": [{"name": "v", "value": "3"}]}}), &[Due::ControlPlane]),
            (json!({"apiServer": null}), &[Due::ControlPlane]),
            (json!({"etcd": {"local": {"imageTag": "3.6.5-0"}}}), &[Due::Etcd]),
        ] {
            let comparison = compare(change.clone());
            assert_eq!(
                (Vec::from_iter(comparison.work()), comparison.problems()),
                (work.to_vec(), Vec::new()),
                "{change}"
            );
        }
    }

    #[test]
    fn what_cannot_change_is_a_problem() {
        let problems =
            compare(json!({"networking": {"serviceSubnet": "10.0.0.0/16", "podSubnet": "10.1.0.0/16"}})).problems();
        assert_eq!(problems[0].text, "the cluster's networking.podSubnet is not set, and cannot become 10.1.0.0/16");
        assert_eq!(problems.len(), 2);
    }
}
