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
/// The groups of webhook configurations, CRDs and APIServices, which are the kinds that have a `caBundle`.
const WITH_AUTHORITIES: [&str; 3] = ["admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"];

pub(super) fn normalise(body: &mut Value, resource: &Resource) -> Result<()> {
    if resource.group.is_empty() && resource.kind == "Secret" {
        encode_string_data(body)?;
    }
    let Some(fields) = body.as_object_mut() else { return Ok(()) };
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
    }
    if WITH_AUTHORITIES.contains(&resource.group.as_str()) {
        drop_empty_authorities(body);
    }
    Ok(())
}

/// In a map of strings, Go reads a null as the empty string; anywhere else, as nothing.
pub(super) fn drop_nulls(value: &mut Value, name: &str) {
    match value {
        Value::Object(map) => {
            let holds_strings =
                matches!(name, "labels" | "annotations" | "data" | "matchLabels" | "nodeSelector" | "parameters");
            let mut has_nulls = false;
            for (key, child) in map.iter_mut() {
                if child.is_null() && holds_strings {
                    *child = "".into();
                }
                drop_nulls(child, key);
                has_nulls |= child.is_null();
            }
            if has_nulls {
                map.retain(|_, child| !child.is_null());
            }
        }
        Value::Array(list) => list.iter_mut().for_each(|item| drop_nulls(item, "")),
        _ => {}
    }
}

/// Removes each empty `caBundle`, because an injector fills it. If deployer owned the field, every run would empty it
/// again.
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

/// Moves `stringData` into `data`. The server never stores `stringData`, so a key that is removed from it would
/// otherwise stay forever.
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
                .with_hint("quote it"));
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
