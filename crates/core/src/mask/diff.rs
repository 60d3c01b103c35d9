//! Hides the value that a secret replaces in a diff. It is most likely the secret's former value, which may be unknown.

use super::MASK;

/// `masked` is `diff` with the known secrets masked, line for line.
pub(super) fn hide_replaced_values(diff: &str, masked: &str) -> String {
    let lines: Vec<(&str, &str)> = diff.split_inclusive('\n').zip(masked.split_inclusive('\n')).collect();
    let is_edit = |(line, _): &(&str, &str)| line.starts_with(['-', '+']);
    let mut shown = String::with_capacity(masked.len());
    for edit in lines.chunk_by(|one, next| is_edit(one) && is_edit(next)) {
        let added_secrets = edit.iter().filter(|(line, masked)| line != masked);
        let secret_keys: Vec<&str> = added_secrets.filter_map(|(line, _)| line.strip_prefix('+')).map(key_of).collect();
        let mut is_replaced = false;
        for (line, masked) in edit {
            let key = line.strip_prefix('-').filter(|_| line == masked).map(key_of);
            // A line with no key continues the value above it.
            is_replaced = key.is_some_and(|key| secret_keys.contains(&key) || is_replaced && key.trim().is_empty());
            match key.filter(|_| is_replaced) {
                Some(key) => shown.extend(["-", key, MASK, "\n"]),
                None => shown.push_str(masked),
            }
        }
    }
    shown
}

/// A line of YAML up to its value.
fn key_of(line: &str) -> &str {
    let rest = line.trim_start_matches([' ', '-']);
    let after_key = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_./".contains(c));
    &line[..line.len() - after_key.strip_prefix(": ").unwrap_or(rest).len()]
}
