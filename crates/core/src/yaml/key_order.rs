//! The order in which Helm writes a map's keys: punctuation, then numbers by value, then letters.

use super::write::Style;

/// A merge sort of our own, because the order has cycles (`2` < `10` < `1a` < `2`), on which the standard
/// library's sorts may panic.
pub(super) fn sort<T>(entries: &mut Vec<T>, key: &impl Fn(&T) -> &str, style: Style) {
    if entries.is_sorted_by(|a, b| precedes(key(a), key(b), style)) {
        return;
    }
    let mut right = entries.split_off(entries.len() / 2);
    let mut left = std::mem::replace(entries, Vec::with_capacity(right.len() * 2));
    sort(&mut left, key, style);
    sort(&mut right, key, style);
    let mut right = right.into_iter().peekable();
    for entry in left {
        entries.extend(std::iter::from_fn(|| right.next_if(|other| precedes(key(other), key(&entry), style))));
        entries.push(entry);
    }
    entries.extend(right);
}

fn precedes(a: &str, b: &str, style: Style) -> bool {
    let Some(((at, in_a), in_b)) = a.char_indices().zip(b.chars()).find(|((_, in_a), in_b)| in_a != in_b) else {
        return a.len() < b.len();
    };
    let mut shared_digits = a[..at].bytes().rev().take_while(u8::is_ascii_digit);
    match (in_a.is_alphabetic(), in_b.is_alphabetic()) {
        (true, true) => in_a < in_b,
        (false, false) => {
            // A zero inside a number counts, unlike a leading one.
            let inside_number = (in_a == '0' || in_b == '0') && shared_digits.any(|digit| digit != b'0');
            (leading_number(&a[at..], inside_number), in_a) < (leading_number(&b[at..], inside_number), in_b)
        }
        (a_is_letter, _) if style == Style::Pretty && shared_digits.next().is_some() => a_is_letter,
        (_, b_is_letter) => b_is_letter,
    }
}

/// The value and the count of the digits that `text` starts with.
fn leading_number(text: &str, inside_number: bool) -> (i64, usize) {
    text.bytes().take_while(u8::is_ascii_digit).fold((i64::from(inside_number), 0), |(value, count), digit| {
        (value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), count + 1)
    })
}
