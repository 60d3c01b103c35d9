//! A component once read: its `component.yaml` and the text of its templates.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::declaration::Declaration;
use super::files::{DEFINITION, Files, TEMPLATES};
use crate::error::{Error, Location, Result};
use crate::yaml::{self, node::Node};

const API_VERSION: &str = "deployer/v1";

pub(super) struct Definition {
    pub name: String,
    pub version: String,
    pub description: String,
    /// An object with a field for each setting.
    pub settings: Declaration,
    /// Text by path inside `templates/`.
    pub templates: BTreeMap<String, String>,
    pub files: Arc<Files>,
    /// What messages put before the paths of the files.
    folder: PathBuf,
}

impl Definition {
    pub fn read(files: Files, folder: &Path) -> Result<Self> {
        let label = |path: &str| folder.join(path).display().to_string();
        let file = label(DEFINITION);
        let bytes = files.get(DEFINITION).ok_or_else(|| Error::input(format!("the component has no {DEFINITION}")))?;
        let documents = Node::parse(&yaml::decode(bytes, &file)?, &file)?;
        let [root] = documents.as_slice() else {
            return Err(Error::input("the file must hold exactly one document").at(Location::new(file)));
        };
        root.expect_format(API_VERSION, "Component")?;
        root.expect_keys("the component", &["apiVersion", "kind", "name", "version", "description", "settings"])?;
        let text = |key| root.required(key, "the component")?.expect_text(&format!("`{key}`")).map(str::to_owned);

        let mut templates = BTreeMap::new();
        for (path, content) in &files {
            if let Some(name) = path.strip_prefix(TEMPLATES) {
                templates.insert(name.to_owned(), yaml::decode(content, &label(path))?.replace("\r\n", "\n"));
            }
        }
        let definition = Self {
            name: text("name")?,
            version: text("version")?,
            description: root.field("description").map(|_| text("description")).transpose()?.unwrap_or_default(),
            settings: Declaration::of_settings(root.field("settings"))?,
            templates,
            files: Arc::new(files),
            folder: folder.to_owned(),
        };
        if definition.manifests().next().is_none() {
            return Err(Error::input(format!("the component has no .yaml file in {TEMPLATES}")).at(Location::new(file)));
        }
        Ok(definition)
    }

    /// The templates that make objects. The others are there to be included or imported.
    pub fn manifests(&self) -> impl Iterator<Item = &str> {
        self.templates.keys().map(String::as_str).filter(|path| {
            let name = path.rsplit('/').next().unwrap_or(path);
            let name = name.strip_suffix(".j2").or(name.strip_suffix(".jinja")).unwrap_or(name);
            !name.starts_with('_') && (name.ends_with(".yaml") || name.ends_with(".yml"))
        })
    }

    pub fn place_of(&self, template: &str) -> Location {
        Location::of_path(&self.folder.join(TEMPLATES).join(template))
    }
}
