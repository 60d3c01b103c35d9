//! Checks that a rendered document is YAML, and reads the little that is needed to sort it.

use std::borrow::Cow;

use deployer_core::error::{Error, Location, Result};
use deployer_core::yaml::{self, Build, Outline, Scalar};
use deployer_gotemplate::bytes_of;

const HOOK: &str = "helm.sh/hook";
const KEPT_KEYS: [&str; 6] = ["apiVersion", "kind", "metadata", "name", "annotations", HOOK];

pub(super) struct Head {
    pub kind: String,
    pub hook: Option<String>,
}

impl Head {
    /// Refuses what Helm refuses at this stage. Whether it is a whole object matters only to a cluster.
    pub fn read(text: &str, source: &str) -> Result<Self> {
        let at_line = |line, message: &str| Error::input(message).at(Location::new(source).with_line(line));
        if !text.is_ascii()
            && let Err(fault) = std::str::from_utf8(&bytes_of(text))
        {
            let line = bytes_of(text)[..fault.valid_up_to()].split(|byte| *byte == b'\n').count();
            return Err(at_line(line, "the text is not UTF-8").with_hint("pass binary data through b64enc"));
        }
        let top = yaml::first_document(text, source)?.unwrap_or(Shape::Null);
        let metadata = top.get("metadata");
        let annotations = metadata.get("annotations");
        let faults: [(bool, &[&str], &str); 7] = [
            (!top.fits_map(), &[], "a document must be a map, with apiVersion and kind"),
            (!top.get("apiVersion").fits_text(), &["apiVersion"], "apiVersion must be text"),
            (!top.get("kind").fits_text(), &["kind"], "kind must be text"),
            (!metadata.fits_map(), &["metadata"], "metadata must be a map"),
            (!metadata.get("name").fits_text(), &["metadata", "name"], "metadata.name must be text"),
            (!annotations.fits_map(), &["metadata", "annotations"], "metadata.annotations must be a map"),
            (annotations.is_nested(), &["metadata", "annotations"], "each of metadata.annotations must be text"),
        ];
        if let Some((_, path, message)) = faults.into_iter().find(|(found, ..)| *found) {
            return Err(at_line(line_of(text, path), message));
        }
        Ok(Self { kind: top.get("kind").text(), hook: annotations.find(HOOK).map(Shape::text) })
    }
}

fn line_of(text: &str, path: &[&str]) -> usize {
    Outline::of_documents(text).first().map_or(1, |outline| outline.line_of(path))
}

/// A YAML value with all but the [`KEPT_KEYS`] thrown away.
enum Shape {
    Null,
    Text(String),
    List,
    Map { kept: Vec<(&'static str, Shape)>, is_nested: bool },
}

impl Shape {
    fn find(&self, key: &str) -> Option<&Self> {
        let Self::Map { kept, .. } = self else { return None };
        kept.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    fn get(&self, key: &str) -> &Self {
        self.find(key).unwrap_or(&Self::Null)
    }

    fn text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { String::new() }
    }

    fn fits_text(&self) -> bool {
        matches!(self, Self::Null | Self::Text(_))
    }

    fn fits_map(&self) -> bool {
        matches!(self, Self::Null | Self::Map { .. })
    }

    fn is_nested(&self) -> bool {
        matches!(self, Self::Map { is_nested: true, .. })
    }
}

impl Build for Shape {
    fn scalar(scalar: Scalar<'_>) -> Self {
        match scalar {
            Scalar::Null => Self::Null,
            Scalar::String(text) => Self::Text(text.to_owned()),
            _ => Self::Text(String::new()),
        }
    }

    fn list(_: Vec<Self>) -> Self {
        Self::List
    }

    fn map<'a>(entries: impl ExactSizeIterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let (mut kept, mut is_nested) = (Vec::new(), false);
        for (key, value) in entries {
            is_nested |= !value.fits_text();
            // Go matches a struct's fields in any case, but a map's keys exactly.
            let known =
                KEPT_KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(&key) && (*known != HOOK || key == HOOK));
            kept.extend(known.map(|key| (key, value)));
        }
        Self::Map { kept, is_nested }
    }
}
