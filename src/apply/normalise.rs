//! Rewrites an object into the form that server-side apply handles well, with the same meaning.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::cluster::Resource;
use crate::error::{Error, Result};
use crate::manifest::{entry, is_built_in};
use crate::yaml;

/// Present in objects that were exported from a cluster, and not ours to set.
const SET_BY_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Returns warnings.
pub(super) fn normalise(body: &mut Value, resource: &Resource) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if resource.group.is_empty() && resource.kind == "Secret" {
        encode_string_data(body)?;
    }
    let Some(fields) = body.as_object_mut() else { return Ok(warnings) };
    if resource.has_status {
        fields.remove("status");
    }
    // The controller that aggregates owns `rules`, and would fight over even an empty list.
    if resource.kind == "ClusterRole" && fields.get("aggregationRule").is_some_and(Value::is_object) {
        fields.remove("rules");
    }
    if let Some(metadata) = fields.get_mut("metadata") {
        drop_nulls(metadata, "metadata");
        if let Some(metadata) = metadata.as_object_mut() {
            let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
            metadata.retain(|key, value| !SET_BY_SERVER.contains(&key.as_str()) && !is_empty(value));
        }
    }
    if is_built_in(&resource.group) {
        drop_nulls(body, "");
        drop_empty_authorities(body);
        if resource.kind != "CustomResourceDefinition" {
            drop_duplicates(body, "", &mut warnings);
        }
    }
    Ok(warnings)
}

/// In a map of strings, Go reads a null as the empty string; anywhere else, as nothing.
pub(super) fn drop_nulls(value: &mut Value, name: &str) {
    match value {
        Value::Object(map) => {
            let holds_strings =
                matches!(name, "labels" | "annotations" | "data" | "matchLabels" | "nodeSelector" | "parameters");
            map.retain(|key, child| {
                if child.is_null() && holds_strings {
                    *child = "".into();
                }
                drop_nulls(child, key);
                !child.is_null()
            });
        }
        Value::Array(list) => list.iter_mut().for_each(|item| drop_nulls(item, "")),
        _ => {}
    }
}

/// An empty `caBundle` is a place for an injector to fill. To own it would be to empty it again on every run.
fn drop_empty_authorities(body: &mut Value) {
    let webhooks =
        (0..body["webhooks"].as_array().map_or(0, Vec::len)).map(|it| format!("/webhooks/{it}/clientConfig"));
    for holder in webhooks.chain(["/spec".into(), "/spec/conversion/webhook/clientConfig".into()]) {
        if let Some(holder) = body.pointer_mut(&holder).and_then(Value::as_object_mut) {
            // Generators write a lone newline where the field may not be empty.
            holder.retain(|key, value| key != "caBundle" || !(*value == "" || *value == "Cg=="));
        }
    }
}

/// `stringData` is never stored, so a key dropped from it would stay in `data` for good.
fn encode_string_data(secret: &mut Value) -> Result<()> {
    for field in ["data", "stringData"] {
        let values = match &secret[field] {
            Value::Null => continue,
            Value::Object(values) => values,
            other => return Err(Error::input(format!("`{field}` must be a map, not {}", yaml::describe(other)))),
        };
        // The server's own words for this would quote the value.
        if let Some((key, value)) = values.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
            return Err(Error::input(format!("`{field}.{key}` must be a string, not {}", yaml::describe(value)))
                .with_hint("put the value in quotes"));
        }
    }
    for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let text = value.as_str().unwrap_or_default().replace(['\r', '\n'], "");
        if LENIENT_BASE64.decode(&text).is_err() {
            return Err(
                Error::input(format!("`data.{key}` is not base64")).with_hint("plain text goes in `stringData`")
            );
        }
        *value = text.into();
    }
    if let Some(Value::Object(values)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) {
        for (key, value) in values {
            *entry(secret, &["data", &key]) = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
    Ok(())
}

/// As Go's decoder, which does not mind stray bits in the last character.
const LENIENT_BASE64: base64::engine::GeneralPurpose = base64::engine::GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    base64::engine::GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// Server-side apply refuses two items with one key, where every other client lets the last one win.
fn drop_duplicates(value: &mut Value, name: &str, warnings: &mut Vec<String>) {
    match value {
        Value::Object(map) => {
            for (key, child) in map {
                if let Some(list) = child.as_array_mut() {
                    keep_last(list, name, key, warnings);
                }
                drop_duplicates(child, key, warnings);
            }
        }
        Value::Array(list) => list.iter_mut().for_each(|item| drop_duplicates(item, name, warnings)),
        _ => {}
    }
}

fn keep_last(list: &mut Vec<Value>, parent: &str, name: &str, warnings: &mut Vec<String>) {
    let key_of = |item: &Value| match (parent, name) {
        (_, "env" | "imagePullSecrets") => item["name"].as_str().map(str::to_owned),
        ("spec" | "containers" | "initContainers", "ports") => {
            let port = item["containerPort"].as_u64().or(item["port"].as_u64())?;
            Some(format!("{port}/{}", item["protocol"].as_str().unwrap_or("TCP")))
        }
        _ => None,
    };
    let mut seen = std::collections::HashSet::new();
    list.reverse();
    list.retain(|item| match key_of(item) {
        Some(key) if !seen.insert(key.clone()) => {
            warnings.push(format!("`{name}` lists {key} more than once; the last one is used"));
            false
        }
        _ => true,
    });
    list.reverse();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_of_two_items_with_one_key_wins() {
        let env = json!([{"name": "A", "value": "1"}, {"name": "B"}, {"name": "A", "value": "2"}]);
        let ports = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}]);
        let mut pod = json!({"spec": {"containers": [{"env": env, "ports": ports, "args": null}]}});
        let warnings = normalise(&mut pod, &Resource::built_in("v1", "Pod", "pods", true)).unwrap();
        assert_eq!(
            pod["spec"]["containers"][0],
            json!({
                "env": [{"name": "B"}, {"name": "A", "value": "2"}],
                "ports": [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}],
            })
        );
        assert_eq!(warnings.len(), 2);
    }

    #[test]
    fn a_custom_resource_keeps_its_nulls() {
        let mut custom = json!({"metadata": {"uid": "x", "labels": null}, "spec": {"values": {"a": null}}});
        normalise(&mut custom, &Resource::built_in("example.com/v1", "App", "apps", true)).unwrap();
        assert_eq!(custom, json!({"metadata": {}, "spec": {"values": {"a": null}}}));
    }

    #[test]
    fn a_bad_secret_is_refused_without_showing_it() {
        let mut secret = json!({"stringData": {"pin": 123456}});
        let error = normalise(&mut secret, &Resource::secrets()).unwrap_err().to_string();
        assert!(error.contains("stringData.pin") && !error.contains("123456"), "{error}");
    }
}
