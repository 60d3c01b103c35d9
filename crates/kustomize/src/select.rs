//! Which objects a patch or a replacement is for.

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use deployer_patch::selector::Selector as LabelSelector;
use regex::Regex;
use serde_json::Value;

use crate::keys::{Keys, Placed};
use crate::resource::{Id, Resource};

/// A regular expression. Most are plain names, for which compiling one would take longer than the rest of a build.
pub enum Pattern {
    /// Its only special character is `.`.
    Simple(String),
    Full(Regex),
}

impl Pattern {
    /// One that has to match all of a text.
    pub fn whole(pattern: &str) -> Result<Self> {
        if is_simple(pattern) {
            Ok(Self::Simple(pattern.to_owned()))
        } else {
            compile(pattern, "^(?:", ")$").map(Self::Full)
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Simple(pattern) => pattern.len() == text.len() && starts_with(text.as_bytes(), pattern),
            Self::Full(regex) => regex.is_match(text),
        }
    }

    /// Whether `pattern` matches any part of `text`.
    pub fn occurs_in(pattern: &str, text: &str) -> Result<bool> {
        if is_simple(pattern) {
            return Ok((0..=text.len()).any(|start| starts_with(&text.as_bytes()[start..], pattern)));
        }
        Ok(compile(pattern, "", "")?.is_match(text))
    }
}

fn is_simple(pattern: &str) -> bool {
    !pattern.contains(['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$'])
}

fn starts_with(text: &[u8], pattern: &str) -> bool {
    text.len() >= pattern.len() && pattern.bytes().zip(text).all(|(wanted, &found)| wanted == found || wanted == b'.')
}

fn compile(pattern: &str, before: &str, after: &str) -> Result<Regex> {
    // To Go, a brace that starts no count is an ordinary character.
    let with_plain_braces = |_| Regex::new(&format!("{before}{}{after}", pattern.replace('{', r"\{")));
    let compiled = Regex::new(&format!("{before}{pattern}{after}")).or_else(with_plain_braces);
    compiled.map_err(|_| Error::input(format!("`{pattern}` is not a regular expression")))
}

/// A `target`, a `select` or a `reject`.
pub struct Selector {
    /// For the group, the version, the kind, the name and the namespace.
    patterns: [Option<Pattern>; 5],
    /// For `labels` and `annotations`.
    by_metadata: Vec<(&'static str, LabelSelector)>,
}

impl Selector {
    pub fn read(keys: &Node) -> Result<Self> {
        let pattern = |key| keys.given(key)?.map(|(node, text)| Pattern::whole(text).at(node)).transpose();
        let patterns =
            [pattern("group")?, pattern("version")?, pattern("kind")?, pattern("name")?, pattern("namespace")?];
        let mut by_metadata = Vec::new();
        for (field, key) in [("labels", "labelSelector"), ("annotations", "annotationSelector")] {
            if let Some((node, text)) = keys.given(key)?.filter(|(_, text)| !text.trim().is_empty()) {
                let selector = LabelSelector::try_from(Value::from(text));
                by_metadata.push((field, selector.map_err(|cause| node.error(format!("{key}: {cause}")))?));
            }
        }
        Ok(Self { patterns, by_metadata })
    }

    /// For a patch: the name and the namespace may each be the first or the current one.
    pub fn selects(&self, resource: &Resource) -> bool {
        let (now, first) = (resource.id(), resource.original_id());
        let names = [(now, now), (first, first), (now, first), (first, now)];
        names.iter().any(|(one, other)| self.fits(Id { name: one.name, namespace: other.namespace, ..now }))
            && self.fits_metadata(resource)
    }

    /// For a replacement: all must fit one of the identities that the object has had.
    pub fn fits_any_id(&self, resource: &Resource) -> bool {
        self.fits(Id { namespace: resource.namespace(), ..resource.id() })
            || resource.former_ids().any(|id| self.fits(id))
    }

    /// Either part of a `reject` is enough by itself.
    pub fn rejects(&self, resource: &Resource) -> bool {
        (self.patterns.iter().any(Option::is_some) && self.fits_any_id(resource))
            || (!self.by_metadata.is_empty() && self.fits_metadata(resource))
    }

    pub fn fits_metadata(&self, resource: &Resource) -> bool {
        self.by_metadata.iter().all(|(field, selector)| {
            let entries = resource.metadata(field).pairs().map(|(key, value)| (key.clone(), value.written()));
            selector.unmet(&entries.collect()).is_none()
        })
    }

    fn fits(&self, id: Id<'_>) -> bool {
        let parts = [id.group, id.version, id.kind, id.name, id.namespace];
        self.patterns.iter().zip(parts).all(|(pattern, part)| pattern.as_ref().is_none_or(|it| it.matches(part)))
    }
}
