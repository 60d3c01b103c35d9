//! Finds keys, certificates and hashes in a text. Unlike a password, each of them shows where it begins and ends.

use super::layers::{Layers, is_base64};

const PEM_WIDTH: usize = 64;

/// The last full line of a PEM block. The first lines may be the same in two keys.
pub(super) fn last_full_line(pem: &str) -> Option<&str> {
    pem.lines().rfind(|line| line.len() == PEM_WIDTH)
}

pub(super) fn certificates(layers: &Layers) -> Vec<String> {
    in_all_layers(layers, |text| pem_blocks(text, "CERTIFICATE"))
}

pub(super) fn private_keys(layers: &Layers) -> Vec<String> {
    in_all_layers(layers, |text| pem_blocks(text, "PRIVATE KEY"))
}

pub(super) fn bcrypt_hashes(layers: &Layers) -> Vec<String> {
    in_all_layers(layers, |text| {
        text.match_indices("$2").filter_map(|(start, _)| text.get(start..start + 60)).map(str::to_owned).collect()
    })
}

/// The runs of base64 that have this length with their padding.
pub(super) fn base64_runs(layers: &Layers, length: usize) -> Vec<String> {
    in_all_layers(layers, |text| {
        let runs = text.split(|c| !is_base64(c)).filter(|run| run.len().next_multiple_of(4) == length);
        runs.map(|run| format!("{run:=<length$}")).collect()
    })
}

/// Each once, in the order of the text.
fn in_all_layers(layers: &Layers, find: impl Fn(&str) -> Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    layers.iter().flat_map(find).filter(|token| seen.insert(token.clone())).collect()
}

/// The blocks whose label ends in `ending`, as Sprig writes them. In `text` they may be indented, or quoted as JSON.
fn pem_blocks(text: &str, ending: &str) -> Vec<String> {
    let rewrite = |block: &str| {
        let (label, rest) = block.split_once("-----").filter(|(label, _)| label.ends_with(ending))?;
        let body = rest.split_once("-----END ")?.0.replace("\\n", "").replace(char::is_whitespace, "");
        let block = pem::parse(format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")).ok()?;
        Some(pem::encode_config(&block, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)))
    };
    text.split("-----BEGIN ").skip(1).filter_map(rewrite).collect()
}
