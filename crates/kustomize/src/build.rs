//! Gathers the objects of a kustomization and of all that it names.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use deployer_core::cancel;
use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::manifest::Object;
use deployer_core::yaml::node::Node;

use crate::fields::Configuration;
use crate::folder::Folder;
use crate::keys::{self, Keys, Placed};
use crate::provenance::Origin;
use crate::repository::{self, Repository};
use crate::resource::{Resource, check_distinct};
use crate::schema::OpenApi;
use crate::vars::{self, Var};
use crate::{Entry, Host, LoadRestrictions, finish, generate, known_keys, transform};

/// Bases that each name the next one twice would otherwise take time and memory without end.
const MAX_KUSTOMIZATIONS: usize = 20_000;
const MAX_OBJECTS: usize = 100_000;

/// The objects of the kustomization at `target`, which is a folder or an address in a git repository.
pub fn build(target: &Path, restrictions: LoadRestrictions, host: &dyn Host) -> Result<Vec<Object>> {
    let (schema, tracks_origins, opened, parsed) = Default::default();
    let build = Build { host, restrictions, schema, tracks_origins, opened, parsed };
    let folder = Folder::top(&build, target)?;
    let top = Kustomization::read(&folder, None)?;
    build.tracks_origins.set(!top.keys.items("buildMetadata")?.is_empty());
    let mut gathered = Gathered::default();
    top.apply_to(&mut gathered)?;
    finish::finish(gathered, &top.keys, host)
}

/// What all the kustomizations of one build share.
pub struct Build<'a> {
    pub host: &'a dyn Host,
    pub restrictions: LoadRestrictions,
    pub schema: OpenApi,
    tracks_origins: Cell<bool>,
    opened: Cell<usize>,
    /// The files of objects that were read. Most are read once, so their objects are kept only from the second time.
    parsed: RefCell<HashMap<PathBuf, Option<Vec<Resource>>>>,
}

impl Build<'_> {
    /// The origin, if `buildMetadata` has a use for it.
    pub fn track(&self, origin: impl FnOnce() -> Origin) -> Option<Rc<Origin>> {
        self.tracks_origins.get().then(|| Rc::new(origin()))
    }
}

/// The objects so far, and what the kustomizations have said about them.
#[derive(Default)]
pub struct Gathered {
    pub resources: Vec<Resource>,
    pub configuration: Configuration,
    pub vars: Vec<Var>,
}

pub struct Kustomization<'a> {
    pub folder: &'a Folder<'a>,
    pub keys: Node,
    file_name: &'static str,
    /// Its `namespace`, or that of the nearest kustomization around it that has one.
    pub chart_namespace: String,
}

impl<'a> Kustomization<'a> {
    fn read(folder: &'a Folder<'a>, outer: Option<&Kustomization<'_>>) -> Result<Self> {
        cancel::check()?;
        let build = folder.build;
        if build.opened.replace(build.opened.get() + 1) >= MAX_KUSTOMIZATIONS {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("the build has over {MAX_KUSTOMIZATIONS} kustomizations"),
            ));
        }
        let (file_name, file) = folder.kustomization()?;
        let keys = file.parse()?;
        check_format(&keys)?;
        keys.key("openapi").map_or(Ok(()), |openapi| build.schema.choose(openapi, folder, outer.is_none()))?;
        let chart_namespace = match (keys.string("namespace")?, outer) {
            ("", Some(outer)) => outer.chart_namespace.clone(),
            (own, _) => own.to_owned(),
        };
        Ok(Self { folder, keys, file_name, chart_namespace })
    }

    /// The origin of what the built-in `kind` does for a key of this file.
    pub fn origin_of(&self, kind: &str) -> Option<Rc<Origin>> {
        self.folder.build.track(|| self.folder.origin.joined(self.file_name).configuring(kind))
    }

    /// A base starts from nothing. A component gets all that the kustomization which names it has so far.
    fn apply_to(&self, gathered: &mut Gathered) -> Result<()> {
        for (node, name) in [self.keys.strings("resources")?, self.keys.strings("bases")?].concat() {
            self.add_resource(node, name, gathered)?;
        }
        check_distinct(&gathered.resources).at(&self.keys)?;
        gathered.configuration.load(self)?;
        generate::run(self, &mut gathered.resources)?;
        for (node, name) in self.keys.strings("components")? {
            self.add_folder(name, true, gathered).at(node)?;
        }
        transform::run(self, gathered)?;
        vars::declare(&self.keys, gathered)
    }

    fn add_resource(&self, node: &Node, name: &str, gathered: &mut Gathered) -> Result<()> {
        let resources = match self.read_objects(node, name) {
            Ok(Some(resources)) => resources,
            Ok(None) => return self.add_folder(name, false, gathered).at(node),
            // Only a try can tell a file's URL from a repository's.
            Err(error) if !repository::names_file(name) && matches!(Repository::parse(name), Ok(Some(_))) => {
                let explain = |other: Error| other.with_detail(format!("as a file: {}", error.message()));
                return self.add_folder(name, false, gathered).map_err(explain).at(node);
            }
            Err(error) => return Err(error).at(node),
        };
        let origin = self.folder.build.track(|| self.folder.origin.joined(&repository::shown(name)));
        for mut resource in resources {
            resource.history.origin.clone_from(&origin);
            gathered.resources.push(resource);
        }
        if gathered.resources.len() > MAX_OBJECTS {
            return Err(Error::new(ErrorKind::Limit, format!("the build has over {MAX_OBJECTS} objects"))).at(node);
        }
        Ok(())
    }

    /// The objects of the file or URL `name`, or `None` if that names no file.
    fn read_objects(&self, node: &Node, name: &str) -> Result<Option<Vec<Resource>>> {
        let (folder, build) = (self.folder, self.folder.build);
        if repository::is_http(name) {
            let file = (!repository::is_marked_as_git(name)).then(|| folder.read(node, name)).transpose()?;
            return file.map(|file| Resource::parse(&file.text()?, &file.label, &build.schema)).transpose();
        }
        let Some(Entry { path, is_folder: false }) = folder.find(name)? else { return Ok(None) };
        if let Some(Some(resources)) = build.parsed.borrow().get(&path) {
            return folder.check_may_read(&path, name).map(|()| Some(resources.clone()));
        }
        let file = folder.read_found(&path, name)?;
        let resources = Resource::parse(&file.text()?, &file.label, &build.schema)?;
        build.parsed.borrow_mut().entry(path).and_modify(|kept| *kept = Some(resources.clone())).or_default();
        Ok(Some(resources))
    }

    fn add_folder(&self, name: &str, as_component: bool, gathered: &mut Gathered) -> Result<()> {
        let folder = self.folder.open(name)?;
        let inner = Kustomization::read(&folder, Some(self))?;
        let misplaced = |sort: &str, key: &str| {
            Err(Error::input(format!("{} is a {sort}", folder.label(""))).with_hint(format!("list it under `{key}`")))
        };
        match (inner.keys.string("kind")? == "Component", as_component) {
            (true, true) => inner.apply_to(gathered),
            (true, false) => misplaced("Component", "components"),
            (false, true) => misplaced("Kustomization", "resources"),
            (false, false) => {
                let mut base = Gathered::default();
                inner.apply_to(&mut base)?;
                gathered.resources.append(&mut base.resources);
                gathered.configuration.extend(base.configuration)?;
                base.vars.into_iter().try_for_each(|var| var.add_to(&mut gathered.vars))
            }
        }
    }

    /// The built-ins that are configured under `generators`, `transformers` or `validators`.
    pub fn plugins(&self, key: &str) -> Result<Vec<Plugin>> {
        let build = self.folder.build;
        let is_inline = |(_, text): &(&Node, &str)| text.contains('\n') || text.starts_with('{');
        let (inline, named): (Vec<_>, Vec<_>) = self.keys.strings(key)?.into_iter().partition(is_inline);
        let mut gathered = Gathered::default();
        for (node, text) in inline {
            for mut resource in Resource::parse(&keys::inline_text(node, text), node.at.file(), &build.schema)? {
                resource.history.origin = build.track(|| self.folder.origin.joined(self.file_name));
                gathered.resources.push(resource);
            }
        }
        named.into_iter().try_for_each(|(node, name)| self.add_resource(node, name, &mut gathered))?;
        gathered.resources.iter().map(|resource| Plugin::new(resource, build)).collect()
    }
}

/// A built-in generator or transformer that has an object for its configuration.
pub struct Plugin {
    pub kind: String,
    pub keys: Node,
    pub origin: Option<Rc<Origin>>,
}

impl Plugin {
    fn new(resource: &Resource, build: &Build<'_>) -> Result<Self> {
        let (kind, api_version) = (resource.kind().to_owned(), resource.body.at("apiVersion").text());
        let keys = keys::of_object(&resource.body, &resource.at);
        if api_version != "builtin" {
            let function = resource.metadata("annotations").at("config.kubernetes.io/function").text();
            let sort = if function.contains("container") { "a container" } else { "an exec" };
            let message = format!("{kind} ({api_version}) is {sort} plugin, and deployer runs only built-in ones");
            return Err(keys.error(message).with_hint("build it with kustomize, and install the YAML that comes out"));
        }
        known_keys::warn_of_unknown(&keys, &kind, build.host)?;
        Ok(Self { kind, keys, origin: build.track(|| Origin::of_plugin(resource)) })
    }
}

fn check_format(keys: &Node) -> Result<()> {
    let version = match keys.given("kind")? {
        None | Some((_, "Kustomization")) => "kustomize.config.k8s.io/v1beta1",
        Some((_, "Component")) => "kustomize.config.k8s.io/v1alpha1",
        Some((node, other)) => {
            return Err(node.error(format!("`kind` must be Kustomization or Component, not {other}")));
        }
    };
    if let Some((node, other)) = keys.given("apiVersion")?.filter(|(_, given)| *given != version) {
        return Err(node.error(format!("`apiVersion` must be {version}, not {other}")));
    }
    known_keys::refuse_unknown(keys, "Kustomization")?;
    if keys.expect_map("the file")?.iter().all(|(key, value)| value.is_null() || key == "kind" || key == "apiVersion") {
        return Err(keys.error("the kustomization is empty"));
    }
    Ok(())
}
