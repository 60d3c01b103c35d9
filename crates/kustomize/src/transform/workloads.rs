//! `images` and `replicas`.

use deployer_core::error::Result;
use deployer_core::yaml::node::Node;

use super::metadata::expect_scalar;
use crate::fields::{FieldSpec, specs_for};
use crate::keys::Keys;
use crate::resource::Resource;
use crate::select::Pattern;
use crate::tree::{Form, Yaml};

pub(super) fn set_replicas(resources: &mut [Resource], keys: &Node, specs: &[&FieldSpec]) -> Result<()> {
    let (name, count) = (keys.string("name")?, Yaml::of(keys.integer("count")?.to_string(), Form::Typed));
    let mut is_found = false;
    for resource in resources {
        for spec in specs_for(specs, resource.id()) {
            if resource.ids().any(|id| id.name == name) {
                is_found = true;
                let mut set = |field: &mut Yaml| expect_scalar(field).map(|()| field.assign(&count));
                resource.edit(|body| spec.visit(body, Some(&Yaml::default()), &mut set))?;
            }
        }
    }
    if is_found { Ok(()) } else { Err(keys.error(format!("no object with replicas is named `{name}`"))) }
}

pub(super) fn set_image(resources: &mut [Resource], keys: &Node, specs: &[&FieldSpec]) -> Result<()> {
    let rule = ImageRule {
        name: Pattern::whole(keys.string("name")?)?,
        new_name: keys.string("newName")?,
        new_tag: keys.string("newTag")?,
        digest: keys.string("digest")?,
        tag_suffix: keys.string("tagSuffix")?,
    };
    for resource in resources.iter_mut().filter(|resource| resource.kind() != "CustomResourceDefinition") {
        // Most containers are reached both ways, and so get a `tagSuffix` twice. kustomize does the same.
        rule.rewrite_containers(&mut resource.body);
        for spec in specs_for(specs, resource.id()) {
            spec.visit(&mut resource.body, None, &mut |image| {
                rule.rewrite(image);
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// A part that is empty is not changed.
struct ImageRule<'a> {
    name: Pattern,
    new_name: &'a str,
    new_tag: &'a str,
    digest: &'a str,
    tag_suffix: &'a str,
}

impl ImageRule<'_> {
    /// Finds lists of containers at any depth, in any kind.
    fn rewrite_containers(&self, node: &mut Yaml) {
        node.items_mut().iter_mut().for_each(|item| self.rewrite_containers(item));
        for (key, value) in node.as_map_mut().into_iter().flatten() {
            self.rewrite_containers(value);
            if key == "containers" || key == "initContainers" {
                value.items_mut().iter_mut().filter_map(|it| it.get_mut("image")).for_each(|image| self.rewrite(image));
            }
        }
    }

    fn rewrite(&self, image: &mut Yaml) {
        let text = image.text();
        let (tagged, digest) = text.split_once('@').unwrap_or((text, ""));
        let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((tagged, ""));
        let is_plain = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "_.{}-".contains(c));
        let has_plain_digest = digest.is_empty() || digest.strip_prefix("sha256:").is_some_and(is_plain);
        // The rule's name may itself end in a tag or a digest.
        let is_match = self.name.matches(text)
            || (has_plain_digest && (self.name.matches(tagged) || (is_plain(tag) && self.name.matches(name))));
        if !is_match || text.is_empty() {
            return;
        }
        let (tag, digest) = match (self.new_tag, self.digest, self.tag_suffix) {
            ("", "", "") => (tag.to_owned(), digest),
            ("", "", suffix) => (format!("{tag}{suffix}"), ""),
            (tag, digest, _) => (tag.to_owned(), digest),
        };
        let mut rewritten = if self.new_name.is_empty() { name } else { self.new_name }.to_owned();
        for (separator, part) in [(":", tag.as_str()), ("@", digest)].into_iter().filter(|(_, part)| !part.is_empty()) {
            rewritten.extend([separator, part]);
        }
        image.assign_string(&rewritten);
    }
}
