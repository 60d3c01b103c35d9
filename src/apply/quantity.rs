//! Kubernetes quantities, which the server rewrites: `0.5` comes back as `500m`.

use serde_json::Value;

pub(super) fn same_quantity(left: &Value, right: &Value) -> bool {
    nanos(left).is_some_and(|left| Some(left) == nanos(right))
}

/// In billionths; none for what is not a quantity, or too large or fine to be sure about.
fn nanos(value: &Value) -> Option<i128> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as u32);
    let factor = match position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        Some(step) => 1000_i128.pow(step),
        None => 1_000_000_000 * 1024_i128.pow(1 + position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])?),
    };
    let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(factor)?;
    let divisor = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
    (scaled % divisor == 0).then_some(scaled / divisor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_the_same() {
        assert!(same_quantity(&json!(0.5), &json!("500m")));
        assert!(same_quantity(&json!("1024Mi"), &json!("1Gi")));
        assert!(same_quantity(&json!("1.5Gi"), &json!("1536Mi")));
        assert!(same_quantity(&json!(2), &json!("2")));
        assert!(!same_quantity(&json!("1G"), &json!("1Gi")));
        assert!(!same_quantity(&json!("much"), &json!("much")));
    }
}
