//! The CustomResourceDefinition of Stacks, made from the types of its spec, of its status and of a stack file's steps.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::ControllerStatus;
use super::resource::stacks;
use super::spec::{ONE_HOLDER, ONE_ORIGIN, ONE_SOURCE, Spec};
use crate::spec::schema::STEP_KEYS;

const ANYTHING: &str = "x-kubernetes-preserve-unknown-fields";
const RULES: &str = "x-kubernetes-validations";

pub(super) fn definition() -> Value {
    let rule = |rule: &str, message: &str| json!([{"rule": rule, "message": message}]);
    let mut spec = structural::<Spec>();
    spec["description"] = "Where the stack comes from, and how to run it.".into();
    spec[RULES] = rule("has(self.source) != has(self.steps)", ONE_ORIGIN);
    let keys = &mut spec["properties"];
    keys["source"][RULES] = rule("has(self.git) != has(self.bundle)", ONE_SOURCE);
    keys["varsFrom"]["items"][RULES] = rule("has(self.secret) != has(self.configMap)", ONE_HOLDER);
    keys["steps"]["items"] = step();

    let mut status = structural::<ControllerStatus>();
    // With this, kstatus takes a Stack that no controller has seen for one that is in progress.
    status["default"] = json!({"observedGeneration": -1});
    status["properties"]["conditions"]["x-kubernetes-list-type"] = "map".into();
    status["properties"]["conditions"]["x-kubernetes-list-map-keys"] = json!(["type"]);

    let ready = |field: &str| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let kind = stacks();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.definition_id().name},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": kind.plural, "singular": "stack"},
            "versions": [{
                "name": kind.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    {"name": "Ready", "type": "string", "jsonPath": ready("status")},
                    {"name": "Reason", "type": "string", "jsonPath": ready("reason")},
                    {"name": "Revision", "type": "string", "jsonPath": ".status.revision"},
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    {"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1},
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "A stack that deployer's controller installs and keeps up to date.",
                    "type": "object",
                    "required": ["spec"],
                    "properties": {
                        "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 53}}},
                        "spec": spec,
                        "status": status,
                    },
                }},
            }],
        },
    })
}

/// The schema of a step. Most keys take an expression or several forms, which a structural schema cannot express, so
/// the controller validates them as it does in a file. Unknown keys are preserved for that check, because the server
/// would silently drop a misspelt one.
fn step() -> Value {
    let taken = STEP_KEYS.iter().filter(|(_, key)| key.steps != ["run"]);
    let keys = taken.map(|(name, key)| (name.clone(), json!({"description": key.description(), ANYTHING: true})));
    json!({"type": "object", "required": ["name"], "properties": Map::from_iter(keys), ANYTHING: true})
}

fn structural<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    simplify(&mut schema);
    schema
}

/// Drops what the API server refuses or would fill in.
fn simplify(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.retain(|key, _| !matches!(key.as_str(), "title" | "default" | "format" | "nullable" | "writeOnly"));
    if keys.remove("additionalProperties").is_some() {
        keys.insert(ANYTHING.into(), true.into());
    }
    keys.get_mut("items").into_iter().for_each(simplify);
    keys.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut).for_each(simplify);
}
