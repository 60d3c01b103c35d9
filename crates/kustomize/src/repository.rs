//! How kustomize spells a folder in a git repository.

use std::fmt;
use std::time::Duration;

use deployer_core::error::{Error, Result};

/// A git repository at one reference. Neither its URL nor its reference can be taken for an option.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Repository {
    /// As git takes it. It may hold a password, which the `Display` form leaves out.
    pub url: String,
    /// A branch, a tag or a commit. Empty for the default branch.
    pub reference: String,
    pub with_submodules: bool,
    pub timeout: Option<Duration>,
}

const SCHEMES: [&str; 4] = ["https://", "http://", "ssh://", "file://"];

impl Repository {
    /// Whether kustomize would take `text` for an address, and not for a path.
    pub fn is_address(text: &str) -> bool {
        split_host(text).is_some()
    }

    /// The repository that `text` names, and the folder in it. `None` if `text` is no address of one.
    pub(crate) fn parse(text: &str) -> Result<Option<(Self, String)>> {
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let Some((host, path)) = split_host(address) else { return Ok(None) };
        let Some((path, folder)) = split_at_mark(path).or_else(|| split_after_name(&host, path)) else {
            return Ok(None);
        };
        let parameter = |name: &str| {
            let found = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
            found.map(|(_, value)| value.into_owned()).filter(|value| !value.is_empty())
        };
        let seconds = |text: String| text.parse().ok().map(Duration::from_secs).ok_or(text);
        let duration = |text: String| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
        let timeout = parameter("timeout").and_then(|text| seconds(text).map_or_else(duration, Some));
        let is_false = |text: String| matches!(text.to_ascii_lowercase().as_str(), "false" | "f" | "0");
        let repository = Self {
            url: format!("{host}{path}"),
            reference: parameter("ref").or_else(|| parameter("version")).unwrap_or_default(),
            with_submodules: !parameter("submodules").is_some_and(is_false),
            timeout: timeout.filter(|timeout: &Duration| !timeout.is_zero()),
        };
        repository.check(&host)?;
        Ok(Some((repository, folder.trim_start_matches('/').to_owned())))
    }

    fn check(&self, host: &str) -> Result<()> {
        let is_odd = |c: char| c.is_control() || c.is_whitespace() || ":*?[\\^~".contains(c);
        if self.reference.starts_with(['-', '+']) || self.reference.contains(is_odd) {
            return Err(Error::input(format!("{:?} is not the name of a branch, a tag or a commit", self.reference)));
        }
        // Git passes the user, the host and the path on to ssh.
        let login = host.split_once("://").map_or(host, |(_, rest)| rest);
        let is_option = |part: &str| part.starts_with('-');
        if login.split('@').any(is_option) || is_option(&self.url[host.len()..]) || self.url.contains(char::is_control)
        {
            return Err(Error::input(format!("{:?} is not the address of a git repository", self.to_string())));
        }
        Ok(())
    }

    pub fn is_local(&self) -> bool {
        self.url.starts_with("file://")
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.url))
    }
}

/// An HTTP URL without its login and its query, either of which may be secret.
pub(crate) fn shown(address: &str) -> String {
    match url::Url::parse(address) {
        _ if !is_http(address) => address.to_owned(),
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => address.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default().to_owned(),
    }
}

pub(crate) fn is_http(text: &str) -> bool {
    SCHEMES[..2].iter().any(|scheme| strip_prefix(text, scheme).is_some())
}

/// Whether an HTTP URL shows by itself that it is a repository's, and no file's.
pub(crate) fn is_marked_as_git(url: &str) -> bool {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let names_reference = query.split('&').any(|pair| pair.starts_with("ref="));
    let is_marked = split_host(address).is_some_and(|(host, path)| {
        split_at_mark(path).is_some() || (host == "https://github.com/" && !path.contains("/releases/"))
    });
    !names_file(url) && !address.contains("/raw") && (names_reference || is_marked)
}

/// Whether a URL ends as a manifest's does.
pub(crate) fn names_file(url: &str) -> bool {
    let address = url.split('?').next().unwrap_or_default();
    [".yaml", ".yml", ".json"].iter().any(|ending| address.ends_with(ending))
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// All up to the repository's path, such as `https://host/` or `git@host:`, and what follows.
fn split_host(text: &str) -> Option<(String, &str)> {
    let text = strip_prefix(text, "git::").unwrap_or(text);
    let with_scheme = SCHEMES.iter().find_map(|scheme| Some((*scheme, strip_prefix(text, scheme)?)));
    let (scheme, rest) = with_scheme.unwrap_or(("", text));
    if scheme == "file://" {
        return Some((scheme.to_owned(), rest));
    }
    let is_user = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (user, rest) = rest.split_at(rest.find('@').filter(|&at| is_user(&rest[..at])).map_or(0, |at| at + 1));
    if let Some(path) = strip_prefix(rest, "github.com").and_then(|path| path.strip_prefix(['/', ':'])) {
        let is_ssh = scheme == "ssh://" || (scheme.is_empty() && !user.is_empty());
        return Some((if is_ssh { format!("{user}github.com:") } else { format!("https://{user}github.com/") }, path));
    }
    let end = match scheme {
        "" if user.is_empty() => return None,
        "" => rest.find(['/', ':'])?,
        _ => rest.find('/')?,
    };
    Some((format!("{scheme}{user}{}", &rest[..=end]), &rest[end + 1..]))
}

/// The repository and the folder, if `path` marks where the one ends: with `//`, `.git`, or Azure's `_git/`.
fn split_at_mark(path: &str) -> Option<(&str, &str)> {
    if let Some(start) = path.find("_git/").map(|at| at + "_git/".len()) {
        return Some(path.split_at(path[start..].find('/').map_or(path.len(), |end| start + end)));
    }
    let after_suffix =
        || path.find(".git/").map(|at| at + ".git".len()).or(path.ends_with(".git").then_some(path.len()));
    path.split_once("//").or_else(|| Some(path.split_at(after_suffix()?))).filter(|(name, _)| !name.is_empty())
}

/// With no mark, a repository is `OWNER/NAME`, or all of a local path.
fn split_after_name<'a>(host: &str, path: &'a str) -> Option<(&'a str, &'a str)> {
    if host == "file://" {
        return Some((path, ""));
    }
    let mut slashes = path.match_indices('/').map(|(at, _)| at);
    slashes.next()?;
    Some(path.split_at(slashes.next().unwrap_or(path.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_split_into_repository_folder_and_reference() {
        for (text, url, folder, reference) in [
            ("github.com/shop/config/web/prod?ref=v1", "https://github.com/shop/config", "web/prod", "v1"),
            ("git@github.com:shop/config.git/web", "git@github.com:shop/config.git", "web", ""),
            ("ssh://git@github.com/shop/config//web?version=a%2Fb", "git@github.com:shop/config", "web", "a/b"),
            ("git::https://git.example/a/b/c//web", "https://git.example/a/b/c", "web", ""),
            ("https://git.example/a/b/_git/c/web/prod", "https://git.example/a/b/_git/c", "web/prod", ""),
            ("ssh://me@git.example:2222/a/b.git", "ssh://me@git.example:2222/a/b.git", "", ""),
            ("file:///srv/git/config?ref=main", "file:///srv/git/config", "", "main"),
        ] {
            let (repository, found) = Repository::parse(text).unwrap().unwrap();
            assert_eq!((&*repository.url, &*found, &*repository.reference), (url, folder, reference), "{text}");
        }
        for path in ["../base", "base", "/srv/base", "git.example/a/b", "ext::sh -c date"] {
            assert!(Repository::parse(path).unwrap().is_none(), "{path}");
        }
    }

    #[test]
    fn nothing_in_an_address_can_become_an_option() {
        for text in [
            "https://git.example/a/b?ref=--depth=2",
            "https://git.example/a/b?ref=main:other",
            "ssh://-v/a/b",
            "git@-v:a/b",
            "git@git.example:-v/b",
        ] {
            assert!(Repository::parse(text).is_err(), "{text}");
        }
    }
}
