//! Paths, patterns and the text of files.

use deployer_chart::Glob;
use deployer_core::error::{Error, Result};
pub use deployer_core::files::join;
use deployer_core::yaml::{self, node::Node};

use crate::record::Record;
use crate::{FileKind, Host};

pub fn folder_of(path: &str) -> String {
    if is_url(path) { ".".to_owned() } else { join(path, "..") }
}

pub fn is_template(path: &str) -> bool {
    path.ends_with(".gotmpl")
}

fn is_url(name: &str) -> bool {
    name.starts_with("https://") || name.starts_with("http://")
}

/// Refuses what helmfile hands to go-getter, such as `git::https://…` and `s3://…`.
pub fn refuse_remote(name: &str) -> Result<()> {
    let prefix = name.split_once("::").or(name.split_once("://")).map(|(prefix, _)| prefix);
    match prefix.filter(|prefix| !prefix.contains('/')) {
        Some(prefix) => Err(Error::input(format!("a `{prefix}` address is not supported here"))
            .with_hint("keep a copy in the repository, for example as a git submodule, and name its path")),
        None => Ok(()),
    }
}

/// The sorted paths that `pattern` matches, as seen from `folder`.
pub fn glob(host: &dyn Host, folder: &str, pattern: &str) -> Result<Vec<String>> {
    let has_wildcards = |text: &str| text.contains(['*', '?', '[']);
    let mut paths = vec![if pattern.starts_with('/') { "/" } else { folder }.to_owned()];
    for part in join(".", pattern).split('/') {
        if !has_wildcards(part) {
            paths.iter_mut().for_each(|path| *path = join(path, part));
            continue;
        }
        let glob = Glob::path(part).ok_or_else(|| Error::input(format!("`{pattern}` is not a valid pattern")))?;
        for parent in std::mem::take(&mut paths) {
            if host.kind(&parent)? == Some(FileKind::Folder) {
                let names = host.list(&parent)?;
                paths.extend(names.iter().filter(|name| glob.matches(name)).map(|name| join(&parent, name)));
            }
        }
    }
    paths.sort();
    let mut found = Vec::new();
    for path in paths {
        found.extend(host.kind(&path)?.map(|_| path));
    }
    Ok(found)
}

/// What a `missingFileHandler` asks for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum IfMissing {
    #[default]
    Fail,
    Warn,
    Skip,
}

impl IfMissing {
    /// The handler of the first record that has one.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Node>) -> Self {
        match records.into_iter().find_map(|record| record.text_of("missingFileHandler")) {
            Some("Warn") => Self::Warn,
            Some("Info" | "Debug") => Self::Skip,
            _ => Self::Fail,
        }
    }

    /// The files or the URL that `name` stands for. It was written at the place of `entry`.
    pub fn find(self, host: &dyn Host, folder: &str, name: &str, entry: &Node) -> Result<Vec<String>> {
        if is_url(name) && !name.contains('@') {
            return Ok(vec![name.to_owned()]);
        }
        let found = refuse_remote(name).and_then(|()| glob(host, folder, name));
        let found = found.map_err(|error| error.at(entry.at.clone()))?;
        let missing = || format!("no file matches {}", host.label(&join(folder, name)));
        match self {
            Self::Fail if found.is_empty() => {
                let hint = "if it may be absent, set `missingFileHandler: Warn`";
                return Err(Error::input(missing()).at(entry.at.clone()).with_hint(hint));
            }
            Self::Warn if found.is_empty() => host.warn(format!("{}: {}, so it is skipped", entry.at, missing())),
            _ => {}
        }
        Ok(found)
    }
}

/// The text of a file.
pub fn text(host: &dyn Host, path: &str) -> Result<String> {
    Ok(yaml::decode(&host.read(path)?, &host.label(path))?.into_owned())
}

/// The text of a file, decrypted if it is encrypted.
pub fn plain_text(host: &dyn Host, path: &str) -> Result<String> {
    host.decrypt(&host.read(path)?, &host.label(path))
}
