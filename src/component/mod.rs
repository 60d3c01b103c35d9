//! Components: minijinja templates with declared, typed settings.

mod configured;
mod conform;
mod declaration;
mod definition;
mod documents;
mod files;
mod functions;
mod info;
pub(crate) mod jinja;
mod placeholder;
mod render;
mod settings;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use configured::{ConfiguredComponent, SECRET_SETTINGS, tell_secret};
pub(crate) use files::Files;
pub use info::{ComponentInfo, SettingInfo};
pub(crate) use render::render;
pub use settings::Settings;

use crate::error::Result;
use conform::Problems;
use definition::Definition;

/// A set of templates, and the settings that they take. Nothing is read until you use the component.
///
/// A string converts to the built-in component of that name if there is one. Otherwise it is taken as a path.
///
/// ```
/// use deployer::Component;
///
/// let service = Component::from("service").describe()?;
/// assert!(service.settings.iter().any(|setting| setting.name == "image" && setting.required));
/// # Ok::<(), deployer::Error>(())
/// ```
#[derive(Clone)]
pub struct Component(Origin);

#[derive(Clone)]
enum Origin {
    BuiltIn(String),
    Path(PathBuf),
    Archive(Arc<Cow<'static, [u8]>>),
    Files(Arc<Files>),
}

impl Component {
    /// A component that is compiled into this crate.
    pub fn built_in(name: impl Into<String>) -> Self {
        Self(Origin::BuiltIn(name.into()))
    }

    /// Every component that is compiled into this crate.
    pub fn built_ins() -> Vec<Self> {
        files::built_in_names().map(Self::built_in).collect()
    }

    /// A folder that holds `component.yaml`, or a `.tgz` of one.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        Self(Origin::Path(path.into()))
    }

    /// A `.tgz` of a component's folder, as `include_bytes!` gives it.
    pub fn from_bytes(archive: impl Into<Cow<'static, [u8]>>) -> Self {
        Self(Origin::Archive(Arc::new(archive.into())))
    }

    /// The files of a component, each with its path inside the component's folder, as `include_str!` gives them.
    pub fn from_files(files: impl IntoIterator<Item = (impl Into<String>, impl AsRef<[u8]>)>) -> Self {
        let files = files.into_iter().map(|(path, content)| (path.into(), content.as_ref().to_vec()));
        Self(Origin::Files(Arc::new(files.collect())))
    }

    /// Reads the component, and returns its name, version and settings.
    pub fn describe(&self) -> Result<ComponentInfo> {
        Ok(ComponentInfo::of(&self.load()?))
    }

    pub(crate) fn is_built_in_name(name: &str) -> bool {
        files::built_in_names().any(|built_in| built_in == name)
    }

    /// Reads the component, and checks that its templates parse and that `settings` fit it. Some may be missing.
    pub(crate) fn check(&self, settings: &Settings) -> Result<()> {
        let definition = self.load()?;
        render::environment(&definition)?;
        let merged = settings.merged()?;
        Problems::gather(|problems| definition.settings.read(&merged, "", problems)).map(drop)
    }

    /// Reads the component, and checks that `settings` fit it and lack nothing.
    pub(crate) fn configure(&self, settings: &Settings) -> Result<ConfiguredComponent> {
        ConfiguredComponent::new(Arc::new(self.load()?), settings)
    }

    /// The files that make up the component.
    pub(crate) fn files(&self) -> Result<Files> {
        match &self.0 {
            Origin::BuiltIn(name) => files::built_in(name),
            Origin::Path(path) => files::from_path(path),
            Origin::Archive(bytes) => files::from_archive(bytes.as_ref().as_ref()),
            Origin::Files(files) => Ok(Files::clone(files)),
        }
    }

    fn load(&self) -> Result<Definition> {
        let folder = match &self.0 {
            Origin::BuiltIn(name) => Path::new(name),
            Origin::Path(path) => path,
            Origin::Archive(_) | Origin::Files(_) => Path::new(""),
        };
        Definition::read(self.files()?, folder)
    }
}

impl From<&str> for Component {
    fn from(name_or_path: &str) -> Self {
        if Self::is_built_in_name(name_or_path) { Self::built_in(name_or_path) } else { Self::from_path(name_or_path) }
    }
}

impl From<String> for Component {
    fn from(name_or_path: String) -> Self {
        name_or_path.as_str().into()
    }
}

impl From<&Path> for Component {
    fn from(path: &Path) -> Self {
        Self::from_path(path)
    }
}

impl From<PathBuf> for Component {
    fn from(path: PathBuf) -> Self {
        Self::from_path(path)
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::BuiltIn(name) => write!(f, "Component({name})"),
            Origin::Path(path) => write!(f, "Component({})", path.display()),
            Origin::Archive(_) | Origin::Files(_) => f.write_str("Component(embedded)"),
        }
    }
}
