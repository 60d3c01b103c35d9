//! An object during a build, with the names that it has had.

use std::collections::HashMap;
use std::rc::Rc;

use deployer_core::error::{Error, Location, Result};
use deployer_core::report::ObjectId;
use deployer_core::yaml;
use deployer_patch::strategic::Tree;

use crate::provenance::Origin;
use crate::schema::OpenApi;
use crate::tree::Yaml;

/// Stands in an [`Id`] for the namespace of what is in none.
pub const CLUSTER_WIDE: &str = "_non_namespaceable_";

#[derive(Clone)]
pub struct Resource {
    pub body: Yaml,
    pub at: Location,
    pub history: History,
    pub is_cluster_wide: bool,
    /// How many of its labels and annotations are linked between several places.
    pub links: u32,
}

/// What has happened to an object so far. A generator that replaces the object inherits it.
#[derive(Clone, Default)]
pub struct History {
    former: Vec<FormerId>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub needs_hash: bool,
    pub is_from_chart: bool,
    /// The variables that take their values from it.
    pub vars: Vec<String>,
    /// These two are kept only if `buildMetadata` asks for them.
    pub origin: Option<Rc<Origin>>,
    pub transformers: Vec<Rc<Origin>>,
}

#[derive(Clone)]
struct FormerId {
    kind: String,
    name: String,
    namespace: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    /// Never empty: it is `default` or [`CLUSTER_WIDE`] if the object names none.
    pub namespace: &'a str,
    pub group: &'a str,
    pub version: &'a str,
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

/// The group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Resource {
    pub fn new(body: Yaml, at: Location, schema: &OpenApi) -> Self {
        let mut resource = Self { body, at, history: History::default(), is_cluster_wide: false, links: 0 };
        resource.learn_scope(schema);
        resource
    }

    /// The objects in `text`, with the items of a list in its place.
    pub fn parse(text: &str, file: &str, schema: &OpenApi) -> Result<Vec<Self>> {
        Self::of_documents(yaml::documents_as(text, file)?, file, schema)
    }

    pub fn of_documents(documents: Vec<yaml::Document<Yaml>>, file: &str, schema: &OpenApi) -> Result<Vec<Self>> {
        let (file, is_alone) = (Location::new(file), documents.len() == 1);
        let mut resources = Vec::with_capacity(documents.len());
        for yaml::Document { value, line } in documents {
            collect(value, &file.clone().with_line(line), is_alone, schema, &mut resources)?;
        }
        Ok(resources)
    }

    /// To be called whenever its kind may have changed.
    pub fn learn_scope(&mut self, schema: &OpenApi) {
        self.is_cluster_wide = schema.is_cluster_wide(self.body.at("apiVersion").text(), self.kind());
    }

    pub fn kind(&self) -> &str {
        self.body.at("kind").text()
    }

    pub fn metadata(&self, key: &str) -> &Yaml {
        self.body.at("metadata").at(key)
    }

    pub fn name(&self) -> &str {
        self.metadata("name").text()
    }

    /// As written, so perhaps empty.
    pub fn namespace(&self) -> &str {
        self.metadata("namespace").text()
    }

    pub fn id(&self) -> Id<'_> {
        let (group, version) = split_api_version(self.body.at("apiVersion").text());
        let namespace = if self.is_cluster_wide { CLUSTER_WIDE } else { or_default(self.namespace()) };
        Id { name: self.name(), kind: self.kind(), namespace, group, version }
    }

    /// Oldest first.
    pub fn former_ids(&self) -> impl Iterator<Item = Id<'_>> {
        let id = self.id();
        self.history.former.iter().map(move |it| Id { name: &it.name, kind: &it.kind, namespace: &it.namespace, ..id })
    }

    /// The former ones, and then the current one.
    pub fn ids(&self) -> impl Iterator<Item = Id<'_>> {
        self.former_ids().chain([self.id()])
    }

    pub fn original_id(&self) -> Id<'_> {
        self.former_ids().next().unwrap_or_else(|| self.id())
    }

    /// To be called before a change that references to the object have to follow.
    pub fn remember_id(&mut self) {
        let Id { kind, name, namespace, .. } = self.id();
        let former = FormerId { kind: kind.to_owned(), name: name.to_owned(), namespace: namespace.to_owned() };
        self.history.former.push(former);
    }

    pub fn object_id(&self) -> ObjectId {
        let namespace = Some(self.namespace()).filter(|namespace| !namespace.is_empty());
        ObjectId::new(self.id().group, self.kind(), namespace, self.name())
    }

    /// Changes the body. An error names the object, and a change to a linked value reaches all its places.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Yaml) -> Result<T>) -> Result<T> {
        let outcome = change(&mut self.body).map_err(|error| error.on(self.object_id()))?;
        if self.links > 0 {
            self.follow_links();
        }
        Ok(outcome)
    }

    fn follow_links(&mut self) {
        let mut newest = HashMap::new();
        self.body.for_each_scalar(&mut |scalar| {
            if let Some(link) = scalar.link.as_mut().filter(|link| link.is_ahead) {
                link.is_ahead = false;
                newest.insert(link.number, scalar.clone());
            }
        });
        if !newest.is_empty() {
            self.body.for_each_scalar(&mut |scalar| {
                if let Some(value) = scalar.link.and_then(|link| newest.get(&link.number)) {
                    scalar.clone_from(value);
                }
            });
        }
    }

    /// Makes strings of all `labels` or `annotations`, each as it was written, and drops the field if it has none.
    pub fn spell_out(&mut self, field: &str) {
        let Some(metadata) = self.body.get_mut("metadata") else { return };
        let mut entries = metadata.remove(field).unwrap_or_default().into_fields();
        entries.values_mut().for_each(|value| *value = Yaml::string(value.written()));
        if !entries.is_empty() {
            *metadata.entry(field) = Yaml::Map(entries);
        }
    }
}

fn collect(mut body: Yaml, at: &Location, is_alone: bool, schema: &OpenApi, found: &mut Vec<Resource>) -> Result<()> {
    let refuse = |message: String| Err(Error::input(message).at(at.clone()));
    match &body {
        Yaml::Map(fields) if !fields.is_empty() => {}
        Yaml::Scalar(_) if !body.is_null() => {
            return refuse("expected a Kubernetes object, found a single value".into());
        }
        Yaml::List(items) if !items.is_empty() => return refuse("expected a Kubernetes object, found a list".into()),
        _ => return Ok(()),
    }
    let kind = body.at("kind").text().to_owned();
    if kind.ends_with("List")
        && let Some(mut items) = body.remove("items")
    {
        if !items.is_null() && items.as_list().is_none() {
            return refuse(format!("the `items` of a {kind} must be a list"));
        }
        if !(is_alone && kind == "List") {
            items.forget_spelling();
        }
        return items.into_list().into_iter().try_for_each(|item| collect(item, at, false, schema, found));
    }
    let resource = Resource::new(body, at.clone(), schema);
    if kind.is_empty() {
        return refuse("the object has no `kind`".into());
    } else if resource.name().is_empty() && !kind.ends_with("List") {
        return refuse(format!("the {kind} has no `metadata.name`"));
    }
    found.push(resource);
    Ok(())
}

/// Fails if two of the objects are the same one to a cluster.
pub fn check_distinct(resources: &[Resource]) -> Result<()> {
    let mut seen = HashMap::with_capacity(resources.len());
    for resource in resources {
        if let Some(first) = seen.insert(resource.id(), &resource.at) {
            let error = Error::input("the kustomization has this object twice").on(resource.object_id());
            return Err(error.with_detail(format!("one is from {first}\nthe other is from {}", resource.at)));
        }
    }
    Ok(())
}

/// The position of the one object that has or had `id`.
pub fn find(resources: &[Resource], id: Id<'_>) -> Result<Option<usize>> {
    let has_name =
        |it: &Resource| it.name() == id.name || it.history.former.iter().any(|former| former.name == id.name);
    let mut found = resources.iter().enumerate().filter(|(_, it)| has_name(it) && it.ids().any(|other| other == id));
    match (found.next(), found.next()) {
        (Some((_, one)), Some((_, other))) => Err(Error::input(format!(
            "both {} and {} have had the name `{}`",
            one.object_id(),
            other.object_id(),
            id.name
        ))),
        (found, _) => Ok(found.map(|(position, _)| position)),
    }
}
