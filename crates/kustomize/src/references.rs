//! Makes the fields that name an object follow it to its new name and namespace.

use std::collections::{HashMap, HashSet};

use deployer_core::error::{Error, Result};
use deployer_patch::strategic::Tree;

use crate::fields::{Configuration, FieldSpec, Kinds, Purpose, specs_for};
use crate::resource::Resource;
use crate::tree::Yaml;

pub fn update(resources: &mut [Resource], configuration: &Configuration) -> Result<()> {
    if resources.iter().all(|resource| resource.former_ids().next().is_none()) {
        return Ok(());
    }
    let specs = configuration.specs(Purpose::NameReference);
    let identities: Vec<Resource> = resources.iter().map(identity_of).collect();
    let index = Index::of(&identities);
    for (resource, identity) in resources.iter_mut().zip(&identities) {
        let specs = specs_for(&specs, resource.original_id());
        if !specs.is_empty() {
            let referrer = Referrer::new(identity, &resource.body, &index);
            let outcome = resource.edit(|body| {
                specs.iter().try_for_each(|spec| spec.visit(body, None, &mut |field| referrer.update(field, spec)))
            });
            outcome.map_err(|error| error.at(resource.at.clone()))?;
        }
    }
    Ok(())
}

/// A copy with no more of the body than names the object, to look at while the objects are changed.
fn identity_of(resource: &Resource) -> Resource {
    let mut body = Yaml::empty_map();
    for key in ["apiVersion", "kind"] {
        *body.entry(key) = resource.body.at(key).clone();
    }
    for key in ["name", "namespace"] {
        *body.entry("metadata").entry(key) = resource.metadata(key).clone();
    }
    Resource { body, at: resource.at.clone(), history: resource.history.clone(), ..*resource }
}

struct Index<'a> {
    by_former_name: HashMap<&'a str, Vec<&'a Resource>>,
    /// For each namespace that objects started in, the namespaces that they are in now.
    moves: HashMap<&'a str, HashSet<&'a str>>,
}

impl<'a> Index<'a> {
    fn of(resources: &'a [Resource]) -> Self {
        let mut index = Self { by_former_name: HashMap::new(), moves: HashMap::new() };
        for resource in resources {
            for id in resource.former_ids() {
                let bearers = index.by_former_name.entry(id.name).or_default();
                if bearers.last().is_none_or(|last| !std::ptr::eq(*last, resource)) {
                    bearers.push(resource);
                }
            }
            index.moves.entry(resource.original_id().namespace).or_default().insert(resource.id().namespace);
        }
        index
    }
}

/// An object with fields that name others.
struct Referrer<'a> {
    resource: &'a Resource,
    index: &'a Index<'a>,
    /// A RoleBinding can name the ServiceAccounts of other namespaces.
    subject_namespaces: Vec<String>,
    /// What its `roleRef` says that it names.
    role: Option<Kinds>,
}

impl<'a> Referrer<'a> {
    fn new(resource: &'a Resource, body: &Yaml, index: &'a Index<'a>) -> Self {
        let subjects = body.at("subjects").items().iter().filter(|_| resource.kind() == "RoleBinding");
        let accounts = subjects.filter(|subject| subject.at("kind").text() == "ServiceAccount");
        let subject_namespaces = accounts.filter_map(|it| it.at("namespace").as_str()).map(str::to_owned).collect();
        let role = body.at("roleRef").field("apiGroup").zip(body.at("roleRef").field("kind"));
        Self {
            resource,
            index,
            subject_namespaces,
            role: role.map(|(group, kind)| Kinds::new(group.text(), "", kind.text())),
        }
    }

    /// `field` is a name, a map with a `name` and perhaps a `namespace`, or a list of those.
    fn update(&self, field: &mut Yaml, spec: &FieldSpec) -> Result<()> {
        match field {
            Yaml::List(items) => items.iter_mut().try_for_each(|item| self.update(item, spec))?,
            Yaml::Scalar(_) => {
                if let Some(target) = self.target(field.text(), None, spec, false)? {
                    field.assign_string(target.name());
                }
            }
            Yaml::Map(_) => {
                let namespace = field.field("namespace").map(Yaml::written);
                if let Some(target) = self.target(field.at("name").text(), namespace, spec, true)? {
                    field.entry("name").assign_string(target.name());
                    if !target.namespace().is_empty() {
                        field.entry("namespace").assign_string(target.namespace());
                    }
                }
            }
        }
        Ok(())
    }

    fn can_see(&self, namespace: &str) -> bool {
        self.resource.is_cluster_wide
            || self.resource.id().namespace == namespace
            || self.subject_namespaces.iter().any(|other| other == namespace)
    }

    /// A reference's `namespace` is the one that its target started in. If no object did, it is the current one.
    fn is_in(&self, candidate: &Resource, namespace: &str) -> bool {
        let is_original = self.index.moves.get(namespace).is_some_and(|now| now.iter().any(|now| self.can_see(now)));
        namespace == if is_original { candidate.original_id().namespace } else { candidate.id().namespace }
    }

    /// The object that once had `name`.
    fn target(
        &self,
        name: &str,
        namespace: Option<&str>,
        spec: &FieldSpec,
        sets_namespace: bool,
    ) -> Result<Option<&'a Resource>> {
        let Some(bearers) = self.index.by_former_name.get(name) else { return Ok(None) };
        let role = self.role.as_ref().filter(|_| spec.path.ends_with("roleRef/name"));
        let is_in_reach = |it: &Resource| match it.kind() {
            _ if it.is_cluster_wide || self.resource.is_cluster_wide => true,
            "ServiceAccount" if self.subject_namespaces.iter().any(|other| other == it.namespace()) => true,
            _ => it.id().namespace == self.resource.id().namespace,
        };
        let mut candidates = bearers.clone();
        candidates.retain(|it| {
            [&spec.refers_to].into_iter().chain(role).all(|kinds| it.former_ids().any(|id| kinds.include(id)))
                && is_in_reach(it)
                && namespace.is_none_or(|namespace| self.is_in(it, namespace))
        });
        // One base can be in a build several times. The referrer means the copy that was renamed together with it.
        for allows_none in [true, false] {
            if candidates.len() > 1 {
                let agree = |one: &[String], other: &[String]| match (one.is_empty(), other.is_empty()) {
                    (false, false) => one.ends_with(other) || other.ends_with(one),
                    (one, other) => allows_none || one == other,
                };
                let own = &self.resource.history;
                candidates.retain(|it| {
                    agree(&it.history.prefixes, &own.prefixes) && agree(&it.history.suffixes, &own.suffixes)
                });
            }
        }
        let Some(&first) = candidates.first() else { return Ok(None) };
        let differs =
            |it: &&&Resource| it.name() != first.name() || (sets_namespace && it.namespace() != first.namespace());
        match candidates.iter().find(differs) {
            Some(other) => {
                Err(Error::input(format!("`{name}` could be {} or {}", first.object_id(), other.object_id())))
            }
            None => Ok(Some(first)),
        }
    }
}
