//! The JSON Schema of a stack file, for editors.

use serde_json::{Map, Value, json};

use super::keys::{Key, Reads, STACK_KEYS, STEP_KEYS, Sort};
use crate::stack::StepKind;

pub(in crate::stack) fn schema() -> Value {
    let steps = StepKind::ALL.map(|kind| {
        let keys = STEP_KEYS.iter().filter(|key| key.kinds.contains(&kind));
        object(keys, &["name", kind.key()])
    });
    let mut schema = object(STACK_KEYS.iter(), &["apiVersion", "kind", "name"]);
    #[cfg(feature = "hosts")]
    {
        schema["properties"]["cluster"] = crate::stack::cluster::schema();
    }
    schema["anyOf"] = json!([{"required": ["steps"]}, {"required": ["cluster"]}]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A deployer stack".into();
    schema["definitions"] = json!({
        "step": {"oneOf": steps},
        "expression": {"type": "string", "pattern": r"\$\{\{"},
        // An unquoted number or boolean is taken as it is written.
        "text": {"type": ["string", "number", "boolean"]},
    });
    schema
}

fn object<'a>(keys: impl Iterator<Item = &'a Key>, required: &[&str]) -> Value {
    let properties: Map<_, _> = keys.map(|key| (key.name.to_owned(), property(key))).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn property(key: &Key) -> Value {
    let text = json!({"$ref": "#/definitions/text"});
    let list_of = |item: &Value| json!({"type": "array", "items": item});
    let mut forms = match key.sort {
        Sort::Text => vec![text],
        Sort::Flag => vec![json!({"type": "boolean"})],
        Sort::Count => vec![json!({"type": "integer", "minimum": 0})],
        Sort::Duration => vec![json!({"type": "string"})],
        Sort::Choice(choices) => vec![json!({"enum": choices})],
        Sort::Texts => vec![list_of(&text), text],
        Sort::FlagOrTexts => vec![json!({"type": ["boolean", "string"]}), list_of(&text)],
        Sort::Command => vec![json!({"type": "array", "items": text, "minItems": 1})],
        Sort::TextMap => vec![json!({"type": "object", "additionalProperties": text})],
        Sort::Map => vec![json!({"type": "object"})],
        Sort::FilesOrMaps => {
            let item = json!({"type": ["string", "object"]});
            vec![list_of(&item), item]
        }
        Sort::Steps => {
            return json!({"description": key.description, "type": "array", "items": {"$ref": "#/definitions/step"}});
        }
    };
    forms.extend((key.reads > Reads::Nothing).then(|| json!({"$ref": "#/definitions/expression"})));
    json!({"description": key.description, "anyOf": forms})
}
