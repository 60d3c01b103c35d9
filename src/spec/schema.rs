//! What follows from the JSON Schema of the types: the keys that a file is checked against, and a schema for editors.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Options, StackSpec, StepSpec};

pub(crate) const API_VERSION: &str = "deployer/v1";
pub(crate) const KIND: &str = "Stack";
/// The kinds of step, each named by the key that makes one.
pub(super) const ALL: [&str; 4] = ["yaml", "chart", "component", "run"];
pub(super) const INSTALLS: [&str; 3] = ["yaml", "chart", "component"];

pub(crate) static STACK_KEYS: LazyLock<Keys> = LazyLock::new(keys_of::<StackSpec>);
pub(crate) static STEP_KEYS: LazyLock<Keys> =
    LazyLock::new(|| keys_of::<StepSpec>().into_iter().chain(keys_of::<Options>()).collect());

pub(crate) type Keys = BTreeMap<String, Key>;

/// What the declaration of a key says.
#[derive(Deserialize)]
pub(crate) struct Key {
    /// The kinds of step that take it.
    #[serde(default)]
    pub steps: Vec<String>,
    pub reads: Reads,
    /// The key that it would do nothing without.
    pub requires: Option<String>,
    #[serde(flatten)]
    schema: Map<String, Value>,
}

impl Key {
    #[cfg_attr(not(feature = "controller"), expect(dead_code))]
    pub fn description(&self) -> &str {
        self.schema.get("description").and_then(Value::as_str).unwrap_or_default()
    }
}

/// What the expressions in a key's value may read.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reads {
    Nothing,
    /// The value must be known before any step runs.
    Vars,
    /// Its maps may read outputs, but its paths only variables.
    OutputsInMaps,
    Outputs,
}

/// The keys that make a step one of this kind.
pub(crate) fn keys_that_make(kind: &'static str) -> impl Iterator<Item = &'static str> {
    std::iter::once(kind).chain((kind == "yaml").then_some("kustomize"))
}

/// The schema of a stack file. `cluster` is that of the key with this name, if there is one.
pub(crate) fn stack_file(cluster: Option<Value>) -> Value {
    let steps = ALL.map(|kind| {
        let mut step = object(&STEP_KEYS, |key| key.steps.iter().any(|it| it == kind), &["name"]);
        step["anyOf"] = keys_that_make(kind).map(|key| json!({"required": [key]})).collect();
        step
    });
    let mut schema = object(&STACK_KEYS, |_| true, &["apiVersion", "kind", "name"]);
    let properties = &mut schema["properties"];
    properties["apiVersion"] =
        json!({"description": "The version of this format, which is `deployer/v1`.", "const": API_VERSION});
    properties["kind"] = json!({"description": "Always `Stack`.", "const": KIND});
    properties["steps"] =
        json!({"description": "What to install and run.", "type": "array", "items": {"$ref": "#/definitions/step"}});
    cluster.into_iter().for_each(|cluster| properties["cluster"] = cluster);
    schema["anyOf"] = json!([{"required": ["steps"]}, {"required": ["cluster"]}]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A deployer stack".into();
    schema["definitions"] = json!({"step": {"oneOf": steps}, "expression": {"type": "string", "pattern": r"\$\{\{"}});
    schema
}

/// The schema of `T`, in every form that a file may give it.
pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    widen(&mut schema);
    schema.to_value()
}

fn keys_of<T: JsonSchema>() -> Keys {
    serde_json::from_value(of::<T>()["properties"].take()).expect("each key is declared with what it reads")
}

fn object(keys: &Keys, is_taken: impl Fn(&Key) -> bool, required: &[&str]) -> Value {
    let properties: BTreeMap<_, _> =
        keys.iter().filter(|(_, key)| is_taken(key)).map(|(name, key)| (name, &key.schema)).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Adds what [`read`](super::read()) and expressions allow beyond the plain type.
fn widen(schema: &mut Schema) {
    transform_subschemas(&mut widen, schema);
    // A step's defaults are not always those of the type.
    schema.remove("default");
    let is = |wanted: &str| {
        schema
            .get("type")
            .is_some_and(|it| it == wanted || it.as_array().is_some_and(|all| all.contains(&wanted.into())))
    };
    if is("string") && !is("object") && schema.get("enum").or(schema.get("const")).is_none() {
        schema.insert("type".into(), json!(["string", "number", "boolean", "null"]));
    } else if let Some(item) = schema.get("items").filter(|_| schema.get("minItems").is_none()).cloned() {
        also_allow(schema, item);
    } else if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut().filter(|it| it["reads"] != json!(Reads::Nothing)) {
            if let Ok(property) = <&mut Schema>::try_from(property) {
                also_allow(property, json!({"$ref": "#/definitions/expression"}));
            }
        }
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Makes `schema` accept `form` too. What describes the key stays at the top.
fn also_allow(schema: &mut Schema, form: Value) {
    let about_key =
        ["description", "steps", "reads", "requires"].map(|name| Some((name.to_owned(), schema.remove(name)?)));
    let plain = std::mem::take(schema);
    *schema = json_schema!({"anyOf": [plain, form]});
    schema.ensure_object().extend(about_key.into_iter().flatten());
}
