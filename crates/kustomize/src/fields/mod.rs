//! Field specs: the places in objects that a transformer changes.

mod configuration;
mod defaults;
pub mod path;

use deployer_core::error::{Error, Result};
use deployer_core::yaml::node::Node;
use deployer_patch::strategic::Tree;

pub use configuration::{Configuration, Purpose};

use crate::keys::Keys;
use crate::resource::Id;
use crate::tree::Yaml;

/// A group, a version and a kind. One that is empty stands for any.
#[derive(Clone, Default, PartialEq)]
pub struct Kinds {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Kinds {
    pub fn new(group: &str, version: &str, kind: &str) -> Self {
        Self { group: group.to_owned(), version: version.to_owned(), kind: kind.to_owned() }
    }

    pub fn read(keys: &Node) -> Result<Self> {
        Ok(Self::new(keys.string("group")?, keys.string("version")?, keys.string("kind")?))
    }

    pub fn include(&self, id: Id<'_>) -> bool {
        self.fit(id.group, id.version, id.kind)
    }

    fn fit(&self, group: &str, version: &str, kind: &str) -> bool {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        fits(&self.kind, kind) && fits(&self.group, group) && fits(&self.version, version)
    }
}

#[derive(Clone, PartialEq)]
pub struct FieldSpec {
    pub kinds: Kinds,
    /// Keys with `/` between them. A list on the way stands for all its items.
    pub path: String,
    pub create: bool,
    /// For a name reference, what the field names.
    pub refers_to: Kinds,
}

impl FieldSpec {
    pub fn new(kinds: Kinds, path: impl Into<String>, create: bool) -> Self {
        Self { kinds, path: path.into(), create, refers_to: Kinds::default() }
    }

    /// The list under `key`.
    pub fn read_all(keys: &Node, key: &str) -> Result<Vec<Self>> {
        let read = |item: &Node| match item.string("path")? {
            "" => Err(item.error("a field spec needs a `path`")),
            path => Ok(Self::new(
                Kinds::read(item)?,
                path::checked(path).map_err(|it| item.error(it))?,
                item.flag("create")?,
            )),
        };
        keys.items(key)?.iter().map(read).collect()
    }

    /// False if one of `earlier` has its path, for some of its kinds. kustomize then keeps only the earlier one.
    pub fn is_new_among<'a>(&self, earlier: impl IntoIterator<Item = &'a Self>) -> Result<bool> {
        let is_twin = |other: &&Self| {
            let Kinds { group, version, kind } = &other.kinds;
            other.path == self.path && self.kinds.fit(group, version, kind) && other.refers_to == self.refers_to
        };
        match earlier.into_iter().find(is_twin) {
            Some(other) if other.create != self.create => {
                Err(Error::input(format!("two field specs for `{}` disagree on `create`", self.path)))
            }
            twin => Ok(twin.is_none()),
        }
    }

    /// Calls `visit` with each field of `body` that it names. A missing one is made from `blank`, if both allow that.
    pub fn visit(
        &self,
        body: &mut Yaml,
        blank: Option<&Yaml>,
        visit: &mut dyn FnMut(&mut Yaml) -> Result<()>,
    ) -> Result<()> {
        let path = self.path.strip_prefix('/').unwrap_or(&self.path);
        walk(body, path, blank.filter(|_| self.create), visit).map_err(|error| error.context(&self.path))
    }
}

/// The specs that apply to the object `id`.
pub fn specs_for<'a>(specs: &[&'a FieldSpec], id: Id<'_>) -> Vec<&'a FieldSpec> {
    specs.iter().copied().filter(|spec| spec.kinds.include(id)).collect()
}

fn walk(
    node: &mut Yaml,
    path: &str,
    blank: Option<&Yaml>,
    visit: &mut dyn FnMut(&mut Yaml) -> Result<()>,
) -> Result<()> {
    let fields = match node {
        Yaml::Scalar(_) => return Ok(()),
        Yaml::List(items) => return items.iter_mut().try_for_each(|item| walk(item, path, blank, visit)),
        Yaml::Map(fields) => fields,
    };
    let (step, rest) = path::first_step(path, '/');
    let (key, filler) = match (step.strip_suffix("[]"), blank, rest) {
        (Some(list), ..) => (list, Some(Yaml::List(Vec::new()))),
        (None, Some(_), Some(_)) => (&*step, Some(Yaml::empty_map())),
        (None, blank, _) => (&*step, blank.cloned()),
    };
    // A list is never made, but a null in its place becomes an empty one.
    if filler.is_some() && !step.ends_with("[]") {
        fields.entry(key.to_owned()).or_default();
    }
    let Some(field) = fields.get_mut(key) else { return Ok(()) };
    if let Some(filler) = filler.filter(|_| field.is_null()) {
        *field = filler;
    }
    match rest {
        Some(rest) => walk(field, rest, blank, visit),
        None => visit(field),
    }
}
