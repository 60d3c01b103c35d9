//! Kubernetes quantities, which the server rewrites: `0.5` comes back as `500m`.

use serde_json::Value;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

pub fn same_quantity(left: &Value, right: &Value) -> bool {
    billionths(left).is_some_and(|left| Some(left) == billionths(right))
}

/// The amount, rounded away from zero as the server rounds it. None for what is no quantity, or far past any limit.
pub fn billionths(quantity: &Value) -> Option<i128> {
    let text = match quantity {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let step_in = |suffixes: &[&str]| suffixes.iter().zip(0_u8..).find(|(it, _)| **it == suffix).map(|(_, step)| step);
    let (factor, exponent) = match (step_in(&DECIMAL), step_in(&BINARY)) {
        (Some(step), _) => (1, 3 * i64::from(step)),
        (_, Some(step)) => (1024_i128.pow(u32::from(step) + 1), 9),
        _ => (1, 9 + i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?)),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.starts_with(['+', '-']) {
        return None;
    }
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(factor)?;
    let exponent = exponent - i64::try_from(fraction.len()).ok()?;
    let scale = 10_i128.checked_pow(exponent.unsigned_abs().try_into().ok()?)?;
    if exponent >= 0 { digits.checked_mul(scale) } else { Some(digits / scale + (digits % scale).signum()) }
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
        assert!(same_quantity(&json!("12e6"), &json!("12M")));
        assert!(same_quantity(&json!(1e-10), &json!("1n")));
        assert!(!same_quantity(&json!("1G"), &json!("1Gi")));
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["much", "", ".", "256MB", "1e", ".-5", "1e99", "1.2.3"] {
            assert_eq!(billionths(&json!(text)), None, "{text}");
        }
    }
}
