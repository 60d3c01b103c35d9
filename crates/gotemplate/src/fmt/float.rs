//! `strconv.FormatFloat`.

use crate::limits;

/// A float has no more digits than this after its point; the rest are zeros.
const MAX_EXACT_DIGITS: usize = 1_100;
const FRACTION_BITS: u32 = 52;

/// `strconv.FormatFloat`. No precision means the fewest digits that are exact.
pub fn format_float(number: f64, format: char, precision: Option<usize>) -> String {
    if !number.is_finite() {
        return if number.is_nan() {
            "NaN"
        } else if number > 0.0 {
            "+Inf"
        } else {
            "-Inf"
        }
        .to_owned();
    }
    limits::spend(8 + precision.unwrap_or_default());
    let magnitude = number.abs();
    let mut text = match format.to_ascii_lowercase() {
        'e' => scientific(magnitude, precision),
        'f' => fixed(magnitude, precision),
        'b' => binary(magnitude),
        'x' => hexadecimal(magnitude, precision),
        _ => general(magnitude, precision),
    };
    if format.is_ascii_uppercase() {
        text.make_ascii_uppercase();
    }
    if number.is_sign_negative() {
        text.insert(0, '-');
    }
    text
}

fn extra_zeros(precision: Option<usize>) -> String {
    "0".repeat(precision.unwrap_or_default().saturating_sub(MAX_EXACT_DIGITS))
}

fn fixed(number: f64, precision: Option<usize>) -> String {
    match precision {
        Some(digits) => format!("{number:.*}{}", digits.min(MAX_EXACT_DIGITS), extra_zeros(precision)),
        None => number.to_string(),
    }
}

/// A mantissa such as "1.25", and its power of ten.
fn decimal(number: f64, precision: Option<usize>) -> (String, i32) {
    let text = match precision {
        Some(digits) => format!("{number:.*e}", digits.min(MAX_EXACT_DIGITS)),
        None => format!("{number:e}"),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (mantissa.to_owned(), exponent.parse().unwrap_or_default())
}

fn scientific(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = decimal(number, precision);
    format!("{mantissa}{}e{exponent:+03}", extra_zeros(precision))
}

fn general(number: f64, precision: Option<usize>) -> String {
    if precision.is_none() && (number == 0.0 || (1e-4..1e6).contains(&number)) {
        return if number.fract() == 0.0 { (number as u32).to_string() } else { number.to_string() };
    }
    let (mantissa, exponent) = decimal(number, precision.map(|digits| digits.saturating_sub(1)));
    let mantissa =
        if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { &mantissa };
    let most_whole_digits = precision.map_or(6, |digits| digits.clamp(1, MAX_EXACT_DIGITS) as i32);
    if exponent < -4 || exponent >= most_whole_digits {
        return format!("{mantissa}e{exponent:+03}");
    }
    let digits = mantissa.replace('.', "");
    let Ok(whole) = usize::try_from(exponent).map(|exponent| exponent + 1) else {
        return format!("0.{}{digits}", "0".repeat(exponent.unsigned_abs() as usize - 1));
    };
    match digits.split_at_checked(whole) {
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits:0<whole$}"),
    }
}

/// The number as `mantissa * 2^exponent`.
fn binary_parts(number: f64) -> (u64, i32) {
    let fraction = number.to_bits() & ((1 << FRACTION_BITS) - 1);
    match (number.to_bits() >> FRACTION_BITS) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | 1 << FRACTION_BITS, biased - 1075),
    }
}

fn binary(number: f64) -> String {
    let (mantissa, exponent) = binary_parts(number);
    format!("{mantissa}p{exponent:+}")
}

fn hexadecimal(number: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = binary_parts(number);
    let shift = mantissa.leading_zeros() - (63 - FRACTION_BITS);
    mantissa <<= shift;
    exponent = if mantissa == 0 { 0 } else { exponent + FRACTION_BITS as i32 - shift as i32 };
    if let Some(digits @ ..13) = precision {
        let unit = 1u64 << (FRACTION_BITS as usize - 4 * digits);
        // Halves round to even.
        mantissa = (mantissa + unit / 2 - u64::from(mantissa & unit == 0)) & !(unit - 1);
        if mantissa >> FRACTION_BITS > 1 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let fraction = format!("{:013x}", mantissa & ((1 << FRACTION_BITS) - 1));
    let fraction = fraction.trim_end_matches('0');
    let zeros = "0".repeat(precision.unwrap_or_default().saturating_sub(fraction.len()));
    let point = if fraction.is_empty() && zeros.is_empty() { "" } else { "." };
    format!("0x{}{point}{fraction}{zeros}p{exponent:+03}", mantissa >> FRACTION_BITS)
}
