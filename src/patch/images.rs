//! Finds the images that objects run, and moves or pins them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::Text;
use super::image_ref::{ImageRef, is_digest, is_tag, names_registry, split_name};
use super::names::matches;
use super::pod::template_path;
use crate::error::{Error, Result};
use crate::manifest::{Object, is_built_in};

/// Moves images to another registry, or pins them to a tag or digest.
///
/// ```
/// use deployer::{ImageRule, Patch};
///
/// let patch = Patch::new()
///     .image(ImageRule::all().registry("registry.example/mirror"))
///     .image(ImageRule::named("nginx").tag("1.27.3"));
/// # patch.validate().unwrap();
/// ```
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[must_use]
pub struct ImageRule(BTreeMap<&'static str, String>);

impl ImageRule {
    /// A rule for every image.
    pub fn all() -> Self {
        Self(BTreeMap::new())
    }

    /// A rule for the images of one name, such as `nginx`, or of a pattern, such as `quay.io/*`.
    pub fn named(name: impl Into<String>) -> Self {
        Self::all().with("name", name.into())
    }

    /// Replaces the registry with a host, or a host and a path, and keeps the rest of the name.
    pub fn registry(self, registry: impl Into<String>) -> Self {
        self.with("registry", registry.into())
    }

    /// Replaces the whole name.
    pub fn new_name(self, name: impl Into<String>) -> Self {
        self.with("newName", name.into())
    }

    /// Replaces the tag, and drops the digest that the image had.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        self.with("tag", tag.into())
    }

    /// Pins the digest.
    pub fn digest(self, digest: impl Into<String>) -> Self {
        self.with("digest", digest.into())
    }

    fn with(mut self, key: &'static str, value: String) -> Self {
        self.0.insert(key, value);
        self
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a rule such as {name: nginx, tag: latest}")]
struct WrittenRule {
    name: Option<String>,
    registry: Option<String>,
    new_name: Option<String>,
    // The alias is kustomize's spelling.
    #[serde(alias = "newTag")]
    tag: Option<Text>,
    digest: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenRule")]
pub(super) struct CheckedRule {
    /// As it was written.
    name: Option<String>,
    /// Matches full names.
    pattern: String,
    destination: Option<Destination>,
    tag: Option<String>,
    digest: Option<String>,
}

enum Destination {
    Registry(String),
    Name(ImageRef),
}

impl TryFrom<WrittenRule> for CheckedRule {
    type Error = String;

    fn try_from(rule: WrittenRule) -> Result<Self, String> {
        let destination = match (rule.registry, rule.new_name) {
            (Some(_), Some(_)) => return Err("give `registry` or `newName`, not both".to_owned()),
            (Some(registry), None) => Some(Destination::Registry(checked_registry(&registry)?)),
            (None, Some(name)) => Some(Destination::Name(bare_name(&name)?)),
            (None, None) if rule.tag.is_some() || rule.digest.is_some() => None,
            (None, None) => return Err("the rule needs a `registry`, `newName`, `tag` or `digest`".to_owned()),
        };
        let tag = rule.tag.map(|tag| tag.0);
        if let Some(tag) = tag.as_ref().filter(|tag| !is_tag(tag)) {
            return Err(format!("{tag:?} is not a tag: use at most 128 letters, digits, `_`, `.` and `-`"));
        }
        if let Some(digest) = rule.digest.as_ref().filter(|digest| !is_digest(digest)) {
            return Err(format!("{digest:?} is not a digest: write `sha256:` and 64 hexadecimal digits"));
        }
        let pattern = match rule.name.clone() {
            None => "*".to_owned(),
            Some(name) if name.starts_with('*') => name,
            Some(name) if name.contains('*') => {
                let (registry, repository) = split_name(&name);
                format!("{registry}/{repository}")
            }
            Some(name) => bare_name(&name)?.name(),
        };
        Ok(Self { name: rule.name, pattern, destination, tag, digest: rule.digest })
    }
}

fn bare_name(name: &str) -> Result<ImageRef, String> {
    let image = ImageRef::parse(name).map_err(|error| error.message().to_owned())?;
    if image.tag.is_some() || image.digest.is_some() {
        return Err(format!("`{name}` must be a name alone, with no tag or digest"));
    }
    Ok(image)
}

fn checked_registry(registry: &str) -> Result<String, String> {
    const SAMPLE: &str = "/team/image";
    let registry = registry.trim_end_matches('/');
    let sample = bare_name(&format!("{registry}{SAMPLE}")).ok();
    let sample = sample.filter(|_| registry.split('/').next().is_some_and(names_registry));
    sample.and_then(|image| image.name().strip_suffix(SAMPLE).map(str::to_owned)).ok_or_else(|| {
        format!("{registry:?} is not a registry: write a host with a dot or a port, then perhaps a path, and no scheme")
    })
}

impl CheckedRule {
    /// The error for when the rule matches nothing, unless it names no image.
    pub fn unmatched_error(&self) -> Option<Error> {
        let error = Error::input(format!("images: no image is named `{}`", self.name.as_ref()?));
        Some(error.with_hint("add `optional: true` if the layer may match nothing"))
    }

    /// Whether the rule is for `image`, or has made it what it is.
    fn reaches(&self, image: &ImageRef) -> bool {
        let has = |wanted: &Option<String>, found| wanted.is_none() || wanted == found;
        matches(&self.pattern, &image.name())
            || (self.has_placed(image) && has(&self.tag, &image.tag) && has(&self.digest, &image.digest))
    }

    /// Whether `image` is where this rule puts images.
    fn has_placed(&self, image: &ImageRef) -> bool {
        match &self.destination {
            None => false,
            Some(Destination::Name(name)) => name.name() == image.name(),
            Some(Destination::Registry(registry)) => {
                let path_pattern = self.pattern.split_once('/').map_or(self.pattern.as_str(), |(_, path)| path);
                image.path_under(registry).is_some_and(|path| matches(path_pattern, &path))
            }
        }
    }
}

/// Every rule sees the name that the image had, and later rules win.
fn follow(rules: &[CheckedRule], image: &ImageRef) -> ImageRef {
    let name = image.name();
    let is_for_image = |rule: &CheckedRule| matches(&rule.pattern, &name);
    let mover = rules.iter().rfind(|rule| (rule.destination.is_some() && is_for_image(rule)) || rule.has_placed(image));
    let mut result = match mover.and_then(|rule| rule.destination.as_ref()) {
        Some(Destination::Registry(registry)) => image.moved_to(registry),
        Some(Destination::Name(name)) => {
            ImageRef { tag: image.tag.clone(), digest: image.digest.clone(), ..name.clone() }
        }
        None => image.clone(),
    };
    for rule in rules.iter().filter(|rule| is_for_image(rule) && (rule.tag.is_some() || rule.digest.is_some())) {
        result.tag = rule.tag.clone().or(result.tag);
        result.digest.clone_from(&rule.digest);
    }
    result
}

/// Applies `rules` to the images of `object`, or only to those of the containers that match `container`.
/// Returns the positions of the rules that matched.
pub(super) fn rewrite(rules: &[CheckedRule], object: &mut Object, container: Option<&str>) -> Result<Vec<usize>> {
    let mut matched = Vec::new();
    for pointer in image_pointers(object, container) {
        let Some(Value::String(text)) = object.body.pointer_mut(&pointer) else { continue };
        let before = ImageRef::parse(text)?;
        matched.extend((0..rules.len()).filter(|&position| rules[position].reaches(&before)));
        let after = follow(rules, &before);
        if follow(rules, &after) != after {
            let message = format!("the rules turn {before} into {after}, and would then change that image again");
            return Err(Error::input(message).with_hint("put the rules in separate layers"));
        }
        if after != before {
            *text = after.to_string();
        }
    }
    Ok(matched)
}

/// The images that `object` runs, as written, each once.
pub(crate) fn images_of(object: &Object) -> Vec<String> {
    let mut images = Vec::new();
    for pointer in image_pointers(object, None) {
        let image = object.body.pointer(&pointer).and_then(Value::as_str).map(str::to_owned);
        images.extend(image.filter(|image| !images.contains(image)));
    }
    images
}

fn image_pointers(object: &Object, container: Option<&str>) -> Vec<String> {
    let is_custom = !is_built_in(object.group());
    let pod_specs = match template_path(object) {
        Some(path) => vec![path.iter().chain(&["spec"]).flat_map(|key| ["/", key]).collect()],
        // Operators' resources tend to borrow the shape of a pod or of a Deployment.
        None if is_custom => vec!["/spec".to_owned(), "/spec/template/spec".to_owned()],
        None => Vec::new(),
    };
    let mut pointers = Vec::new();
    for spec in pod_specs {
        for (list, field) in [("initContainers", "image"), ("containers", "image"), ("volumes", "image/reference")] {
            let items = object.body.pointer(&spec).and_then(|spec| spec[list].as_array());
            for (index, item) in items.into_iter().flatten().enumerate() {
                let name = item["name"].as_str().unwrap_or_default();
                if container.is_none_or(|pattern| list != "volumes" && matches(pattern, name)) {
                    pointers.push(format!("{spec}/{list}/{index}/{field}"));
                }
            }
        }
    }
    let text_at = |pointer: &str| object.body.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    // Without a tag or digest, this field may as well name a machine's disk image.
    let is_pinned = |image: ImageRef| image.tag.is_some() || image.digest.is_some();
    if is_custom && container.is_none() && ImageRef::parse(text_at("/spec/image")).is_ok_and(is_pinned) {
        pointers.push("/spec/image".to_owned());
    }
    // `auto` is a placeholder that Istio's webhook fills in.
    pointers.retain(|pointer| !matches!(text_at(pointer), "" | "auto"));
    pointers.retain(|pointer| !is_custom || ImageRef::parse(text_at(pointer)).is_ok());
    pointers
}
