//! Shows the lines of rendered text around a fault.

const LINES_BEFORE: usize = 4;
const LINES_AFTER: usize = 2;
const MAX_WIDTH: usize = 160;

/// Numbered lines around `line`, which is marked. If `masked`, only their indentation and keys are shown.
pub(crate) fn excerpt(text: &str, line: usize, masked: bool) -> String {
    let line = line.min(text.lines().count());
    let last = line + LINES_AFTER;
    let width = last.to_string().len();
    let mut block_indent = None;
    let mut shown = String::new();
    for (content, number) in text.lines().zip(1..=last) {
        // What looks like a key within a block scalar is part of a value.
        let indent = content.len() - content.trim_start().len();
        block_indent = block_indent.filter(|block| indent > *block || content.trim().is_empty());
        if number + LINES_BEFORE >= line {
            let content = if masked { mask(content, block_indent.is_some()) } else { content.to_owned() };
            let marker = if number == line { '>' } else { ' ' };
            let printable = content.chars().take(MAX_WIDTH).map(|c| if c.is_control() { '\u{fffd}' } else { c });
            shown += &format!("{marker} {number:>width$} | {}\n", printable.collect::<String>());
        }
        if content.trim_end().trim_end_matches(['-', '+']).ends_with(['|', '>']) {
            block_indent.get_or_insert(indent);
        }
    }
    shown
}

/// Errs on the side of yes, since the text is not valid YAML.
pub(super) fn holds_secret(text: &str) -> bool {
    text.lines().any(|line| line.contains("stringData") || (line.contains("kind") && line.contains("Secret")))
}

fn mask(line: &str, is_value: bool) -> String {
    let content = line.trim_start();
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "_-./ ".contains(c));
    let hidden = match content.split_once(':').filter(|(key, _)| !is_value && is_key(key)) {
        Some((_, value)) if matches!(value.trim(), "" | "|" | "|-" | "|+" | ">" | ">-") => "",
        Some((_, value)) if value.starts_with(' ') => value.trim_start(),
        _ => content,
    };
    if hidden.is_empty() { line.to_owned() } else { format!("{}***", &line[..line.len() - hidden.len()]) }
}
