//! Checked types for the values in a layer.

use std::marker::PhantomData;

use k8s_openapi::api::core::v1::{Affinity, Container, EnvVar, Toleration, Volume, VolumeMount};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::names::Name;
pub(super) use super::names::Text;
use super::resources::Quantity;
use crate::yaml;

#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(super) struct Replicas(i32);

impl TryFrom<Value> for Replicas {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, &'static str> {
        value.as_u64().and_then(|count| count.try_into().ok()).map(Self).ok_or("expected a whole number, 0 or more")
    }
}

/// Written as a name, or as `{name: …}` like in a pod.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct SecretName(pub String);

impl TryFrom<Value> for SecretName {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let alone = value.as_object().is_some_and(|map| map.len() == 1);
        let name = value.get("name").filter(|_| alone).unwrap_or(&value);
        Ok(Self(Name::try_from(name.as_str().ok_or("expected the name of a Secret")?.to_owned())?.0))
    }
}

/// Variables by name, each as in a pod, or `None` to remove it. Written as a map or as a pod's list.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Env(pub Vec<(String, Option<Value>)>);

impl TryFrom<Value> for Env {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let variables: Vec<(String, Value)> = match value {
            Value::Object(map) => map.into_iter().collect(),
            Value::Array(list) if list.iter().all(|item| item["name"].is_string()) => {
                list.into_iter().map(|item| (item["name"].as_str().unwrap_or_default().to_owned(), item)).collect()
            }
            _ => return Err("expected a map of names and values, or a list in which each item has a `name`".to_owned()),
        };
        let check = |(name, value): (String, Value)| match variable(&name, value) {
            Ok(variable) => Ok((name, variable)),
            Err(cause) => Err(format!("{name}: {cause}")),
        };
        variables.into_iter().map(check).collect::<Result<_, _>>().map(Self)
    }
}

fn variable(name: &str, value: Value) -> Result<Option<Value>, String> {
    if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=') {
        return Err("a variable's name must be printable ASCII without `=`".to_owned());
    }
    let mut variable = match value {
        Value::Null => return Ok(None),
        Value::Object(_) => value,
        scalar => json!({"value": scalar}),
    };
    variable["name"] = name.into();
    if let Some(value) = variable.get_mut("value").filter(|value| !value.is_null()) {
        *value = Text::try_from(value.take())?.0.into();
    }
    Api::<EnvVar>::try_from(variable).map(|checked| Some(checked.value))
}

/// A type of the Kubernetes API that a layer can hold.
pub(super) trait ApiType: Serialize + DeserializeOwned {
    const REQUIRED: &[&str] = &[];
}

impl ApiType for Affinity {}
impl ApiType for EnvVar {}
impl ApiType for Toleration {}
impl ApiType for Container {
    const REQUIRED: &[&str] = &["name", "image"];
}
impl ApiType for Volume {
    const REQUIRED: &[&str] = &["name"];
}
impl ApiType for VolumeMount {
    const REQUIRED: &[&str] = &["name", "mountPath"];
}

/// A value as it was written, known to be a `T` with no unknown keys.
#[derive(Deserialize)]
#[serde(try_from = "Value", bound = "T: ApiType")]
pub(super) struct Api<T> {
    pub value: Value,
    checked_as: PhantomData<T>,
}

impl<T: ApiType> TryFrom<Value> for Api<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = value.clone() else {
            return Err(format!("expected a map, found {}", yaml::describe(&value)));
        };
        fields.iter_mut().try_for_each(|(key, field)| spell_quantities(key, field))?;
        let typed: T = yaml::from_value(&fields, |_| None).map_err(|error| error.message().to_owned())?;
        // These types skip keys that they do not know, so such a key is one that does not come back.
        if let Some(path) = lost_key(&value, &json!(typed)) {
            return Err(format!("unknown key `{path}`"));
        }
        match T::REQUIRED.iter().find(|key| value[key].as_str().is_none_or(str::is_empty)) {
            Some(key) => Err(format!("`{key}` is missing")),
            None => Ok(Self { value, checked_as: PhantomData }),
        }
    }
}

/// Checks the quantities in the field `key`, and makes strings of them: the API types take no `cpu: 0.5`.
fn spell_quantities(key: &str, field: &mut Value) -> Result<(), String> {
    let spell = |amount: &mut Value| Quantity::try_from(amount.take()).map(|quantity| *amount = json!(quantity));
    match field {
        Value::Null => Ok(()),
        _ if matches!(key, "sizeLimit" | "divisor") => spell(field),
        Value::Object(amounts) if matches!(key, "limits" | "requests") => amounts.values_mut().try_for_each(spell),
        Value::Object(fields) => fields.iter_mut().try_for_each(|(key, field)| spell_quantities(key, field)),
        Value::Array(items) => items.iter_mut().try_for_each(|item| spell_quantities("", item)),
        _ => Ok(()),
    }
}

fn lost_key(written: &Value, kept: &Value) -> Option<String> {
    match written {
        Value::Object(map) => map.iter().filter(|(_, child)| !child.is_null()).find_map(|(key, child)| {
            let Some(kept) = kept.get(key) else { return Some(key.clone()) };
            lost_key(child, kept).map(|rest| format!("{key}.{rest}"))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| lost_key(item, &kept[index])),
        _ => None,
    }
}
