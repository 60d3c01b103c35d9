//! A folder with a kustomization, and what the kustomization may load from there.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use deployer_core::error::{Error, ErrorKind, Location, Result};
use deployer_core::yaml::{self, node::Node};

use crate::build::Build;
use crate::keys::{self, Keys, Placed};
use crate::provenance::Origin;
use crate::repository::{self, Repository};
use crate::{Entry, LoadRestrictions};

/// What a kustomization's file may be called.
const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_DEPTH: usize = 64;

pub struct Folder<'a> {
    pub build: &'a Build<'a>,
    /// The folder whose kustomization names this one.
    parent: Option<&'a Folder<'a>>,
    /// Absolute, and through no link.
    pub path: PathBuf,
    /// What messages call it: the path as the user would write it, or the path within its repository.
    shown: PathBuf,
    checkout: Option<Rc<Checkout>>,
    pub origin: Origin,
}

struct Checkout {
    repository: Repository,
    root: PathBuf,
}

pub struct File {
    /// What messages call it.
    pub label: String,
    pub bytes: Vec<u8>,
}

impl File {
    pub fn text(&self) -> Result<std::borrow::Cow<'_, str>> {
        yaml::decode(&self.bytes, &self.label)
    }

    pub fn parse(&self) -> Result<Node> {
        keys::parse(&self.text()?, &self.label)
    }
}

impl<'a> Folder<'a> {
    /// The folder that a build starts from: a path, or an address in a git repository.
    pub fn top(build: &'a Build<'a>, target: &Path) -> Result<Self> {
        if let Some((repository, inner)) = Repository::parse(&target.to_string_lossy())? {
            return Self::in_repository(build, None, repository, &inner);
        }
        let refuse = |message| Error::input(message).at(Location::of_path(target));
        let path = match build.host.find(target)? {
            Some(Entry { path, is_folder: true }) => path,
            Some(_) => return Err(refuse("this is a file").with_hint("name the folder that holds the kustomization")),
            None => return Err(refuse("there is no such folder").with_kind(ErrorKind::NotFound)),
        };
        Ok(Self { build, parent: None, path, shown: joined(target, ""), checkout: None, origin: Origin::default() })
    }

    fn in_repository(
        build: &'a Build<'a>,
        parent: Option<&'a Self>,
        repository: Repository,
        inner: &str,
    ) -> Result<Self> {
        let root = build.host.check_out(&repository)?;
        let found = build.host.find(&root.join(inner))?.filter(|it| it.is_folder && it.path.starts_with(&root));
        let Some(Entry { path, .. }) = found else {
            return Err(Error::new(ErrorKind::NotFound, format!("{repository} has no folder `{inner}`")));
        };
        let origin = Origin::in_repository(&repository, inner);
        let checkout = Some(Rc::new(Checkout { repository, root }));
        Ok(Self { build, parent, path, shown: joined(Path::new(inner), ""), checkout, origin })
    }

    /// The folder of a base or a component.
    pub fn open(&'a self, name: &str) -> Result<Self> {
        let folder = match Repository::parse(name)? {
            Some((repository, _)) if repository.is_local() && self.checkout.is_some() => {
                return Err(Error::input("a remote kustomization cannot name a repository on this machine"));
            }
            Some((repository, inner)) => Self::in_repository(self.build, Some(self), repository, &inner)?,
            None if Path::new(name).is_absolute() => {
                return Err(Error::input(format!("the path of a kustomization must be relative, and {name} is not")));
            }
            None => match self.find(name)? {
                Some(Entry { path, is_folder: true }) => {
                    let (shown, origin) = (joined(&self.shown, name), self.origin.joined(name));
                    Self { build: self.build, parent: Some(self), path, shown, checkout: self.checkout.clone(), origin }
                }
                Some(_) => return Err(Error::input(format!("{} is a file, not a folder", self.label(name)))),
                None => return Err(self.missing(name)),
            },
        };
        let outer = || std::iter::successors(Some(self), |folder| folder.parent);
        if let Some(outer) = outer().find(|outer| outer.path.starts_with(&folder.path)) {
            let (inner, outer) = (folder.label(""), outer.label(""));
            return Err(Error::input(format!("the kustomizations form a cycle: {inner} is or contains {outer}")));
        }
        if outer().count() >= MAX_DEPTH {
            return Err(Error::new(ErrorKind::Limit, format!("kustomizations are nested more than {MAX_DEPTH} deep")));
        }
        Ok(folder)
    }

    /// What is at the path `name`. From a repository, that may not lead out of it.
    pub fn find(&self, name: &str) -> Result<Option<Entry>> {
        // As in Go, `link/..` is the folder that holds the link.
        let path = joined(&self.path, name);
        self.check_in_repository(&path, name)?;
        let found = self.build.host.find(&path)?;
        found.iter().try_for_each(|entry| self.check_in_repository(&entry.path, name))?;
        Ok(found)
    }

    fn check_in_repository(&self, path: &Path, name: &str) -> Result<()> {
        match self.checkout.as_ref().filter(|checkout| !path.starts_with(&checkout.root)) {
            Some(checkout) => {
                Err(Error::input(format!("`{name}` leads out of the repository {}", checkout.repository)))
            }
            None => Ok(()),
        }
    }

    /// The file or URL `name`, which the kustomization gives at `node`.
    pub fn read(&self, node: &Node, name: &str) -> Result<File> {
        if repository::is_http(name) {
            return Ok(File { label: repository::shown(name), bytes: self.build.host.download(name).at(node)? });
        }
        match self.find(name).at(node)? {
            Some(Entry { path, is_folder: false }) => self.read_found(&path, name).at(node),
            Some(_) => Err(node.error(format!("{} is a folder, not a file", self.label(name)))),
            None => Err(self.missing(name)).at(node),
        }
    }

    /// The file `name`, which was found at `path`.
    pub fn read_found(&self, path: &Path, name: &str) -> Result<File> {
        self.check_may_read(path, name)?;
        Ok(File { label: self.label(name), bytes: self.build.host.read(path)? })
    }

    pub fn check_may_read(&self, path: &Path, name: &str) -> Result<()> {
        let is_remote = self.checkout.is_some();
        if path.starts_with(&self.path) || (self.build.restrictions == LoadRestrictions::None && !is_remote) {
            return Ok(());
        }
        let error = Error::input(format!("the file `{name}` is not in or below the kustomization's folder"));
        let hint = "move it there or into a base, or use `load_restrictor LoadRestrictionsNone`";
        Err(if is_remote { error } else { error.with_hint(hint).naming(&["load_restrictor"]) })
    }

    /// The name of the kustomization's file, and the file.
    pub fn kustomization(&self) -> Result<(&'static str, File)> {
        let mut found = Vec::new();
        for name in FILE_NAMES {
            found.extend(self.find(name)?.filter(|entry| !entry.is_folder).map(|entry| (name, entry.path)));
        }
        match &found[..] {
            [(name, path)] => Ok((name, self.read_found(path, name)?)),
            [] => Err(Error::new(ErrorKind::NotFound, format!("{} has no kustomization.yaml", self.label("")))),
            [(one, _), (other, _), ..] => Err(Error::input(format!("{} has both {one} and {other}", self.label("")))),
        }
    }

    pub fn label(&self, name: &str) -> String {
        let path = joined(&self.shown, name);
        match &self.checkout {
            Some(checkout) => format!("{}//{}", checkout.repository, path.display()),
            None if path.as_os_str().is_empty() => "the current folder".to_owned(),
            None => path.display().to_string(),
        }
    }

    fn missing(&self, name: &str) -> Error {
        let name = if name.contains("://") { repository::shown(name) } else { self.label(name) };
        Error::new(ErrorKind::NotFound, format!("{name} does not exist"))
    }
}

/// `name` within `folder`, with no `.`, and with `..` only at the start.
pub fn joined(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(name).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() || path.has_root() => drop(path.pop()),
            other => path.push(other),
        }
    }
    path
}
