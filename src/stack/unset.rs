//! What an expression makes of a variable that has no value.
//!
//! An expression may test such a variable. Any other use would put a null, or the word `none`, in the place of a value
//! that the user forgot to give, and a chart would then drop or overwrite what that value stands for.

/// The function that stands for an unset variable where a value is needed. It fails only if it is reached, so
/// `vars.a if vars.a else "b"` works.
pub(super) const REFUSE: &str = "refuse_unset";

/// The Jinja to write for the unset variable `name`, given the expression's text before and after it.
pub(super) fn stand_in(name: &str, before: &str, after: &str, is_value_needed: bool) -> String {
    let after = after.trim_start_matches(|c: char| c.is_whitespace() || c == ')');
    let before = before.trim_end_matches(|c: char| c.is_whitespace() || c == '(');
    let (next, previous) = (words(after), words(before));
    let is_filtered = after.starts_with('|');
    let is_tested = ["==", "!="].iter().any(|sign| after.starts_with(sign) || before.ends_with(sign))
        || (after.starts_with(char::is_alphabetic)
            && matches!(next[..], ["is" | "or" | "and" | "in" | "not" | "else", ..]))
        || (before.ends_with(char::is_alphabetic) && matches!(previous[..], [.., "not" | "if"]));
    match next[..] {
        ["default" | "d", ..] if is_filtered => UNDEFINED.to_owned(),
        ["is", "defined" | "undefined", ..] | ["is", "not", "defined" | "undefined", ..] => UNDEFINED.to_owned(),
        _ if !is_value_needed || (is_tested && !is_filtered) => "none".to_owned(),
        _ => format!("{REFUSE}(\"{name}\")"),
    }
}

/// A name that no expression can see.
const UNDEFINED: &str = "unset_variable";

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::error::{Location, Result};
    use crate::stack::expression::Scope;
    use crate::yaml::node::Node;

    fn evaluate(source: &str) -> Result<Value> {
        let vars = json!({"a": null, "b": null, "set": "x", "db": {"host": "h", "password": null}});
        let vars: std::collections::BTreeMap<_, _> = serde_json::from_value(vars).unwrap();
        let scope = Scope { vars: vars.into(), ..Scope::default() };
        Ok(scope.fill(&Node::from_json(format!("${{{{ {source} }}}}").into(), &Location::new("f")))?.to_json())
    }

    #[test]
    fn an_unset_variable_may_be_tested() {
        for (source, expected) in [
            ("vars.a | default('d')", json!("d")),
            ("vars.a | default(none)", json!(null)),
            ("vars.db.password | default(vars.set) | upper", json!("X")),
            ("vars.a or vars.set", json!("x")),
            ("vars.a if vars.a else 1", json!(1)),
            ("vars.a | upper if (vars.a or vars.b) else 1", json!(1)),
            ("[vars.a is none, vars.a is defined, vars.a is not defined]", json!([true, false, true])),
            ("[vars.a == 'x', none != vars['a'], not vars.a, vars.a in ['x']]", json!([false, false, true, false])),
            ("vars.db", json!({"host": "h", "password": null})),
        ] {
            assert_eq!(evaluate(source).unwrap_or_else(|error| panic!("{source}: {error}")), expected, "{source}");
        }
    }

    #[test]
    fn an_unset_variable_cannot_become_a_value() {
        for (source, name) in [
            ("vars.a", "a"),
            ("vars['a']", "a"),
            ("vars.db.password", "db.password"),
            ("vars.a or vars.b", "b"),
            ("vars.a if vars.set else 1", "a"),
            ("'v' ~ vars.a", "a"),
            ("vars.a | upper", "a"),
            ("vars.a | tojson | default('d')", "a"),
            ("{'key': [vars.b]}", "b"),
            ("vars", "a"),
        ] {
            let error = evaluate(source).expect_err(source);
            assert_eq!(error.message(), format!("the variable `{name}` has no value"), "{source}");
        }
    }
}
