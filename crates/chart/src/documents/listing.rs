//! Documents as `helm template` prints them.

use super::split;
use crate::glob::Glob;
use deployer_core::error::{Error, Result, nearest};
use deployer_core::manifest::{Document, Rendered};

/// Documents one after another, each under the name of its template.
pub struct Listing(String);

impl Listing {
    pub fn new(crds: &[Document], manifests: &[Document], hooks: &[Document]) -> Self {
        let size = |document: &Document| document.text().len() + document.source.len() + 16;
        let mut text = String::with_capacity([crds, manifests, hooks].into_iter().flatten().map(size).sum());
        crds.iter().chain(manifests).for_each(|document| document.append_to(&mut text));
        text.truncate(text.trim_end().len());
        text.push('\n');
        hooks.iter().for_each(|document| document.append_to(&mut text));
        Self(text)
    }

    /// With any `patterns`, only the documents of the templates that they match, pattern by pattern.
    pub fn show(self, patterns: &[String]) -> Result<String> {
        if patterns.is_empty() {
            return Ok(self.0);
        }
        let with_source = |text| Some((str::split_once(text, "# Source: ")?.1.split('\n').next()?, text));
        let shown = matching(patterns, split(&self.0).into_iter().filter_map(with_source))?;
        Ok(shown.into_iter().flat_map(|text| ["---\n", text, "\n"]).collect())
    }
}

/// With any `patterns`, drops the documents of the templates that they do not match.
pub fn keep_templates(Rendered { crds, manifests, hooks, .. }: &mut Rendered, patterns: &[String]) -> Result<()> {
    if !patterns.is_empty() {
        let sources = crds.iter().chain(&*manifests).chain(&*hooks).map(|it| (it.source.as_str(), it.source.clone()));
        let kept = matching(patterns, sources)?;
        [crds, manifests, hooks].into_iter().for_each(|documents| documents.retain(|it| kept.contains(&it.source)));
    }
    Ok(())
}

/// Each item comes with the name of its template, which starts with the top chart's.
fn matching<'a, T: Clone>(patterns: &[String], items: impl Iterator<Item = (&'a str, T)>) -> Result<Vec<T>> {
    let items = Vec::from_iter(items.filter_map(|(source, item)| Some((source.split_once('/')?.1, item))));
    let mut found = Vec::new();
    for pattern in patterns {
        let glob = Glob::path(pattern).ok_or_else(|| Error::input(format!("the pattern `{pattern}` is malformed")))?;
        let before = found.len();
        found.extend(items.iter().filter(|(template, _)| glob.matches(template)).map(|(_, item)| item.clone()));
        if found.len() == before {
            let hint = match nearest(pattern, items.iter().map(|(template, _)| *template)) {
                Some(near) => format!("did you mean {near}?"),
                None => "name it from the chart's folder, as in templates/service.yaml; it must print something".into(),
            };
            return Err(
                Error::input(format!("could not find template {pattern} in the chart's output")).with_hint(hint)
            );
        }
    }
    Ok(found)
}
