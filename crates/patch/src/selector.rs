//! Label selectors.

use serde::Deserialize;
use serde_json::Value;

use super::names::{Key, LabelValue};

/// Written as for `kubectl -l`, as a map of labels, or with `matchLabels` and `matchExpressions`.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Selector(Vec<Requirement>);

struct Requirement {
    key: String,
    /// With `None`, any value will do.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    /// The key of the first requirement that `labels` do not meet.
    pub fn unmet(&self, labels: &Value) -> Option<&str> {
        let is_unmet = |requirement: &&Requirement| {
            let allowed =
                |value: &str| requirement.values.as_ref().is_none_or(|values| values.iter().any(|v| v == value));
            labels[&requirement.key].as_str().is_some_and(allowed) == requirement.negated
        };
        self.0.iter().find(is_unmet).map(|requirement| requirement.key.as_str())
    }
}

impl TryFrom<Value> for Selector {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let equal = |(key, value): (&String, &Value)| Requirement::new(key, Some(vec![value.clone()]), false);
        let requirements: Result<_, _> = match &value {
            Value::String(text) => terms(text).map(Requirement::from_term).collect(),
            Value::Object(map) if map.keys().all(|key| key == "matchLabels" || key == "matchExpressions") => {
                let (labels, expressions) = (&value["matchLabels"], &value["matchExpressions"]);
                if !(labels.is_object() || labels.is_null()) || !(expressions.is_array() || expressions.is_null()) {
                    return Err("`matchLabels` must be a map, and `matchExpressions` a list".to_owned());
                }
                let expressions = expressions.as_array().into_iter().flatten().map(Requirement::from_expression);
                labels.as_object().into_iter().flatten().map(equal).chain(expressions).collect()
            }
            Value::Object(map) => map.iter().map(equal).collect(),
            _ => Err("expected a selector such as `app=web,tier!=cache`".to_owned()),
        };
        requirements.map(Self)
    }
}

/// Splits at the commas outside parentheses.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    text.split(move |character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    })
}

impl Requirement {
    fn new(key: &str, values: Option<Vec<Value>>, negated: bool) -> Result<Self, String> {
        let check = |values: Vec<Value>| values.into_iter().map(|value| Ok(LabelValue::try_from(value)?.0)).collect();
        let values: Option<Result<_, String>> = values.map(check);
        Ok(Self { key: Key::try_from(key.trim().to_owned())?.0, values: values.transpose()?, negated })
    }

    fn from_term(term: &str) -> Result<Self, String> {
        let term = term.trim();
        let values = |list: &str| Some(list.split(',').map(|value| value.trim().into()).collect());
        if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
            return match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, operator @ ("in" | "notin")] => Self::new(key, values(list), operator == "notin"),
                _ => Err(format!("`{term}` is not a requirement; write `KEY in (A, B)` or `KEY notin (A, B)`")),
            };
        }
        for operator in ["!=", "==", "="] {
            if let Some((key, value)) = term.split_once(operator) {
                return Self::new(key, values(value), operator == "!=");
            }
        }
        Self::new(term.strip_prefix('!').unwrap_or(term), None, term.starts_with('!'))
    }

    fn from_expression(expression: &Value) -> Result<Self, String> {
        let key = expression["key"].as_str().unwrap_or_default();
        match (expression["operator"].as_str(), expression["values"].as_array()) {
            (Some(operator @ ("In" | "NotIn")), Some(values)) => {
                Self::new(key, Some(values.clone()), operator == "NotIn")
            }
            (Some(operator @ ("Exists" | "DoesNotExist")), _) => Self::new(key, None, operator == "DoesNotExist"),
            _ => Err("an expression's `operator` is In or NotIn with `values`, Exists or DoesNotExist".to_owned()),
        }
    }
}
