//! A layer once it has been checked. The types of its fields do the checking, so an error knows its path.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, Container, Toleration, Volume, VolumeMount};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::fields::{Api, Env, Replicas, SecretName, Text};
use super::flags::{Flags, GateName};
use super::guards;
use super::images::CheckedRule;
use super::names::{Key, LabelValue, Name};
use super::resources::Resources;
use super::target::Matcher;
use crate::error::{Error, Location, Result};
use crate::yaml;

/// A null removes the key.
pub(super) type Changes<K, V> = BTreeMap<K, Option<V>>;

/// Where a field is an `Option` read by `present`, `None` leaves things alone and a null removes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Layer {
    #[serde(deserialize_with = "present")]
    pub target: Option<Matcher>,
    #[serde(deserialize_with = "present")]
    pub container: Option<String>,
    pub optional: bool,

    #[serde(deserialize_with = "or_empty")]
    pub labels: Changes<Key, LabelValue>,
    #[serde(deserialize_with = "or_empty")]
    pub annotations: Changes<Key, Text>,
    #[serde(deserialize_with = "present")]
    pub replicas: Option<Option<Replicas>>,
    pub restart_on_config_change: Option<bool>,

    #[serde(deserialize_with = "present")]
    pub priority_class_name: Option<Option<Name>>,
    #[serde(deserialize_with = "or_empty")]
    pub node_selector: Changes<Key, LabelValue>,
    #[serde(deserialize_with = "or_empty")]
    pub tolerations: Vec<Api<Toleration>>,
    #[serde(deserialize_with = "present")]
    pub affinity: Option<Option<Api<Affinity>>>,
    #[serde(deserialize_with = "or_empty")]
    pub image_pull_secrets: Vec<SecretName>,
    #[serde(deserialize_with = "or_empty")]
    pub volumes: Vec<Api<Volume>>,
    #[serde(deserialize_with = "or_empty")]
    pub sidecars: Vec<Api<Container>>,

    #[serde(deserialize_with = "present")]
    pub resources: Option<Option<Resources>>,
    #[serde(deserialize_with = "or_empty")]
    pub env: Env,
    #[serde(deserialize_with = "or_empty")]
    pub extra_args: Flags,
    #[serde(deserialize_with = "or_empty")]
    pub feature_gates: Changes<GateName, bool>,
    #[serde(deserialize_with = "or_empty")]
    pub volume_mounts: Vec<Api<VolumeMount>>,

    #[serde(deserialize_with = "or_empty")]
    pub images: Vec<CheckedRule>,
    pub merge: Option<Map<String, Value>>,
    #[serde(deserialize_with = "or_empty")]
    pub json_patch: Vec<json_patch::PatchOperation>,
}

impl Layer {
    /// `locate` gives the place of a path in `keys`, for errors.
    pub fn new(keys: &Map<String, Value>, locate: impl Fn(&[String]) -> Option<Location>) -> Result<Self> {
        let layer = yaml::from_value(keys, &locate)?;
        match guards::named_mark(&layer) {
            None => Ok(layer),
            Some((field, key)) => {
                let place = locate(&[field.to_owned(), key.to_owned()]);
                Err(place.into_iter().fold(guards::ownership_error(key), Error::at))
            }
        }
    }

    pub fn has_container_settings(&self) -> bool {
        self.resources.is_some()
            || !(self.env.0.is_empty()
                && self.extra_args.is_empty()
                && self.feature_gates.is_empty()
                && self.volume_mounts.is_empty())
    }

    pub fn has_pod_settings(&self) -> bool {
        self.has_container_settings()
            || self.priority_class_name.is_some()
            || self.affinity.is_some()
            || !(self.node_selector.is_empty()
                && self.tolerations.is_empty()
                && self.image_pull_secrets.is_empty()
                && self.volumes.is_empty()
                && self.sidecars.is_empty())
    }
}

pub(super) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// A key whose entries are all commented out is null, and means nothing.
fn or_empty<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}
