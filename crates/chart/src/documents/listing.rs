//! Documents as `helm template` prints them.

use super::{Document, split};
use crate::glob::Glob;
use deployer_core::error::{Error, Result, nearest};

const SOURCE: &str = "# Source: ";

/// Documents one after another, each under the name of its template.
pub struct Listing(String);

impl Listing {
    pub(crate) fn of(documents: &[Document]) -> String {
        let mut text = String::new();
        append(&mut text, documents);
        text
    }

    pub fn new(crds: &[Document], manifests: &[Document], hooks: &[Document]) -> Self {
        let size = |document: &Document| document.text.len() + document.source.len() + 16;
        let mut text = String::with_capacity([crds, manifests, hooks].into_iter().flatten().map(size).sum());
        append(&mut text, crds);
        append(&mut text, manifests);
        text.truncate(text.trim_end().len());
        text.push('\n');
        append(&mut text, hooks);
        Self(text)
    }

    /// With any `patterns`, only the documents of the templates that they match, pattern by pattern.
    pub fn show(self, patterns: &[String]) -> Result<String> {
        if patterns.is_empty() {
            return Ok(self.0);
        }
        let documents: Vec<_> =
            split(&self.0).into_iter().filter_map(|text| Some((template_of(text)?, text))).collect();
        let mut shown = String::new();
        for pattern in patterns {
            let glob =
                Glob::path(pattern).ok_or_else(|| Error::input(format!("the pattern `{pattern}` is malformed")))?;
            let before = shown.len();
            for (_, text) in documents.iter().filter(|(template, _)| glob.matches(template)) {
                shown.extend(["---\n", text, "\n"]);
            }
            if shown.len() == before {
                let hint = match nearest(pattern, documents.iter().map(|(template, _)| *template)) {
                    Some(near) => format!("did you mean {near}?"),
                    None => {
                        "name it from the chart's folder, as in templates/service.yaml; it must print something".into()
                    }
                };
                return Err(
                    Error::input(format!("could not find template {pattern} in the chart's output")).with_hint(hint)
                );
            }
        }
        Ok(shown)
    }
}

fn append(text: &mut String, documents: &[Document]) {
    for document in documents {
        text.extend(["---\n", SOURCE, &document.source, "\n", &document.text, "\n"]);
    }
}

/// The path within the top chart.
fn template_of(document: &str) -> Option<&str> {
    let (_, source) = document.split_once(SOURCE)?;
    source.split_once('/')?.1.split('\n').next()
}
