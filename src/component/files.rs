//! Finds a component's files: compiled in, in a folder or in an archive.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;

use crate::error::{Error, ErrorKind, Location, Result, nearest};
use crate::links::LinkBoundary;
use crate::yaml::node::suggest;

/// Content by path inside the component, with `/` between folders.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

pub(super) const DEFINITION: &str = "component.yaml";
pub(super) const TEMPLATES: &str = "templates/";
pub(super) const FILES: &str = "files/";
const MAX_BYTES: u64 = 20 << 20;
const MAX_FOLDER_DEPTH: usize = 20;

macro_rules! built_in {
    ($name:literal: $($path:literal),+) => {
        ($name, &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $name, "/", $path)))),+])
    };
}

const BUILT_INS: &[(&str, &[(&str, &str)])] = &[
    built_in!("karmada-metrics-adapter":
        "component.yaml", "templates/_environment.yaml", "templates/_names.yaml", "templates/adapter.yaml",
        "templates/autoscaler.yaml"
    ),
    built_in!("service":
        "component.yaml", "templates/NOTES.txt", "templates/_environment.yaml", "templates/_names.yaml",
        "templates/_pod.yaml", "templates/autoscaler.yaml", "templates/deployment.yaml", "templates/migration.yaml",
        "templates/routes.yaml", "templates/secret.yaml", "templates/service.yaml"
    ),
];

pub(super) fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_INS.iter().map(|(name, _)| *name)
}

pub(super) fn built_in(name: &str) -> Result<Files> {
    let (_, files) = BUILT_INS.iter().find(|(built_in, _)| *built_in == name).ok_or_else(|| {
        Error::input(format!("there is no built-in component `{name}`")).with_hint(suggest(name, built_in_names()))
    })?;
    Ok(files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect())
}

pub(super) fn from_path(path: &Path) -> Result<Files> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => from_folder(path),
        Ok(_) => {
            let file = File::open(path).map_err(|error| Error::io("read the component", path, &error))?;
            from_archive(file).map_err(|error| error.at(Location::of_path(path)))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let name = path.display().to_string();
            let hint = match nearest(&name, built_in_names()) {
                Some(built_in) => format!("did you mean the built-in `{built_in}`?"),
                None => format!("the built-ins are {}", built_in_names().collect::<Vec<_>>().join(", ")),
            };
            Err(Error::input(format!("`{name}` is neither a built-in component nor a folder")).with_hint(hint))
        }
        Err(error) => Err(Error::io("read the component", path, &error)),
    }
}

fn from_folder(root: &Path) -> Result<Files> {
    if !root.join(DEFINITION).exists() {
        let error = Error::input(format!("the folder has no {DEFINITION}")).at(Location::of_path(root));
        let is_chart = root.join("Chart.yaml").exists();
        return Err(if is_chart { error.with_hint("this is a Helm chart, so install it as a chart") } else { error });
    }
    let boundary = LinkBoundary::around(root)?;
    let (mut files, mut room) = (Files::new(), MAX_BYTES);
    let mut pending = vec![DEFINITION.to_owned()];
    let folders = [TEMPLATES, FILES].into_iter().filter(|folder| root.join(folder).exists());
    pending.extend(folders.map(|folder| folder.trim_end_matches('/').to_owned()));
    while let Some(name) = pending.pop() {
        let path = root.join(&name);
        boundary.check_path(&path)?;
        let unreadable = |error: io::Error| Error::io("read it", &path, &error);
        let found = fs::metadata(&path).map_err(unreadable)?;
        if found.is_file() {
            let mut content = Vec::new();
            File::open(&path).and_then(|file| file.take(room + 1).read_to_end(&mut content)).map_err(unreadable)?;
            room = room.checked_sub(content.len() as u64).ok_or_else(|| too_large().at(Location::of_path(root)))?;
            files.insert(name, content);
        } else if found.is_dir() {
            if name.matches('/').count() >= MAX_FOLDER_DEPTH {
                let message = format!("folders are nested more than {MAX_FOLDER_DEPTH} deep");
                return Err(Error::new(ErrorKind::Limit, message).at(Location::of_path(&path)));
            }
            for child in fs::read_dir(&path).map_err(unreadable)? {
                let child = child.map_err(unreadable)?.file_name().to_string_lossy().into_owned();
                pending.extend((!is_editor_file(&child)).then(|| format!("{name}/{child}")));
            }
        }
    }
    Ok(files)
}

pub(super) fn from_archive(archive: impl Read) -> Result<Files> {
    let mut tar = Vec::new();
    let invalid = |error: io::Error| Error::input("the component is not a folder or a valid .tgz").because(error);
    GzDecoder::new(archive).take(MAX_BYTES + 1).read_to_end(&mut tar).map_err(invalid)?;
    if tar.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let mut files = Files::new();
    for entry in tar::Archive::new(tar.as_slice()).entries().map_err(invalid)? {
        let mut entry = entry.map_err(invalid)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        if entry.header().entry_type().is_file() && !path.split('/').any(is_editor_file) {
            entry.read_to_end(files.entry(path).or_default()).map_err(invalid)?;
        }
    }
    // The files may be packed bare, or inside their folder.
    let root = files
        .keys()
        .filter_map(|path| path.strip_suffix(DEFINITION))
        .filter(|root| root.is_empty() || root.ends_with('/'))
        .min_by_key(|root| root.len())
        .ok_or_else(|| Error::input(format!("the archive has no {DEFINITION}")))?
        .to_owned();
    Ok(files.into_iter().filter_map(|(path, content)| Some((path.strip_prefix(&root)?.to_owned(), content))).collect())
}

/// Whether this is a backup or metadata file that an editor or a file manager has left.
fn is_editor_file(name: &str) -> bool {
    name.starts_with('.') || name.ends_with('~') || name == "Thumbs.db"
}

fn too_large() -> Error {
    Error::new(ErrorKind::Limit, format!("the component is larger than {} MiB", MAX_BYTES >> 20))
}
