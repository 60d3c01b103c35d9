//! Namespaces, prefixes and suffixes, labels and annotations.

use std::collections::BTreeMap;

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use deployer_patch::strategic::Tree;

use crate::fields::{FieldSpec, specs_for};
use crate::keys::Keys;
use crate::resource::{Resource, check_distinct};
use crate::tree::{Link, Yaml};

pub(super) struct NamespaceRule<'a> {
    namespace: &'a str,
    unset_only: bool,
    /// A field and its value, which pick the subjects of role bindings that get the namespace.
    subjects: Option<(&'static str, &'static str)>,
}

impl<'a> NamespaceRule<'a> {
    pub fn new(namespace: &'a str) -> Self {
        Self { namespace, unset_only: false, subjects: Some(("name", "default")) }
    }

    /// From the keys of a NamespaceTransformer.
    pub fn read(keys: &'a Node) -> Result<Self> {
        let rule = Self::new(keys.key("metadata").map_or(Ok(""), |metadata| metadata.string("namespace"))?);
        let subjects = match keys.string("setRoleBindingSubjects")? {
            "" | "defaultOnly" => rule.subjects,
            "allServiceAccounts" => Some(("kind", "ServiceAccount")),
            "none" => None,
            _ => return Err(keys.error("`setRoleBindingSubjects` must be defaultOnly, allServiceAccounts or none")),
        };
        Ok(Self { unset_only: keys.flag("unsetOnly")?, subjects, ..rule })
    }

    pub fn apply(&self, resources: &mut [Resource], specs: &[&FieldSpec]) -> Result<()> {
        // A chart was given the namespace, and has put its objects where it wants them.
        for resource in resources.iter_mut().filter(|it| !it.history.is_from_chart && !self.namespace.is_empty()) {
            resource.remember_id();
            self.apply_to(resource, specs)?;
        }
        check_distinct(resources)
    }

    pub fn apply_to(&self, resource: &mut Resource, specs: &[&FieldSpec]) -> Result<()> {
        let is_binding = matches!(resource.kind(), "RoleBinding" | "ClusterRoleBinding");
        let (is_core, is_cluster_wide) = (resource.body.at("apiVersion").text() == "v1", resource.is_cluster_wide);
        let mut specs = specs_for(specs, resource.id());
        specs.retain(|spec| match spec.path.as_str() {
            "metadata/namespace" => false,
            "metadata/name" => is_core,
            "subjects/namespace" => !is_binding || spec.kinds.kind.is_empty(),
            _ => true,
        });
        resource.edit(|body| {
            if !is_cluster_wide {
                self.set(body.entry("metadata").entry("namespace"))?;
            }
            if let Some(((key, wanted), subjects)) = self.subjects.filter(|_| is_binding).zip(body.get_mut("subjects"))
            {
                let mut subjects = subjects.items_mut().iter_mut().filter(|subject| subject.at(key).text() == wanted);
                subjects.try_for_each(|subject| self.set(subject.entry("namespace")))?;
            }
            specs.iter().try_for_each(|spec| spec.visit(body, Some(&Yaml::default()), &mut |field| self.set(field)))
        })
    }

    fn set(&self, field: &mut Yaml) -> Result<()> {
        expect_scalar(field)?;
        if !self.unset_only || field.text().is_empty() {
            field.assign_string(self.namespace);
        }
        Ok(())
    }
}

pub(super) fn expect_scalar(field: &Yaml) -> Result<()> {
    match field {
        Yaml::Scalar(_) => Ok(()),
        _ => Err(Error::input("expected a single value, found a map or a list")),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Affix {
    Prefix,
    Suffix,
}

impl Affix {
    pub fn add(self, resources: &mut [Resource], affix: &str, specs: &[&FieldSpec]) -> Result<()> {
        let mut extend = |field: &mut Yaml| {
            expect_scalar(field)?;
            let parts = if matches!(self, Self::Prefix) { [affix, field.text()] } else { [field.text(), affix] };
            field.assign(&Yaml::string(parts.concat()));
            Ok(())
        };
        for resource in resources.iter_mut().filter(|_| !affix.is_empty()) {
            let id = resource.original_id();
            // The names of these kinds have a meaning.
            if matches!(
                (id.group, id.kind),
                (_, "CustomResourceDefinition" | "Namespace") | ("apiregistration.k8s.io", "APIService")
            ) {
                continue;
            }
            for spec in specs_for(&specs_for(specs, id), resource.id()) {
                if spec.path == "metadata/name" {
                    resource.remember_id();
                    match self {
                        Self::Prefix => resource.history.prefixes.push(affix.to_owned()),
                        Self::Suffix => resource.history.suffixes.push(affix.to_owned()),
                    }
                }
                resource.edit(|body| spec.visit(body, Some(&Yaml::default()), &mut extend))?;
            }
        }
        Ok(())
    }
}

/// Puts labels or annotations into the maps that `specs` name.
///
/// Where a key is new to several maps of an object, they are linked: whatever changes it in one changes it in all.
pub(super) fn add_entries(
    resources: &mut [Resource],
    entries: &BTreeMap<&str, &str>,
    specs: &[&FieldSpec],
) -> Result<()> {
    for resource in resources.iter_mut().filter(|_| !entries.is_empty()) {
        let (specs, links) = (specs_for(specs, resource.id()), resource.links);
        let is_linked = specs.iter().any(|spec| !spec.path.starts_with("metadata/"));
        let mut add = |map: &mut Yaml| {
            if map.is_null() {
                return Ok(());
            }
            let fields = map.as_map_mut().ok_or_else(|| Error::input("expected a map"))?;
            for ((key, value), number) in entries.iter().zip(links..) {
                let mut value = Yaml::string(*value);
                if let (Yaml::Scalar(scalar), true) = (&mut value, is_linked) {
                    scalar.link = Some(Link { number, is_ahead: false });
                }
                match fields.get_mut(*key) {
                    Some(former) => former.assign_string(value.text()),
                    None => drop(fields.insert((*key).to_owned(), value)),
                }
            }
            Ok(())
        };
        resource.edit(|body| specs.iter().try_for_each(|spec| spec.visit(body, Some(&Yaml::empty_map()), &mut add)))?;
        if is_linked {
            resource.links += entries.len() as u32;
        }
    }
    Ok(())
}
