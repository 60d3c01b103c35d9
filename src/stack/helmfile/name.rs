//! The names of a helmfile's stack and steps.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use deployer_helmfile::Release;
use serde::{Deserialize, Serialize};

use crate::fetch::Digest;

/// As for the name of a release.
const MAX_NAME: usize = 53;
const DIGEST_DIGITS: usize = 8;

/// What identifies a helmfile: its repository or folder, and its path there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The name of its repository, or else of its folder.
    title: String,
    digest: String,
}

impl Origin {
    /// Every clone of a repository gives the same origin, so that a laptop and a pipeline mean the same stack.
    pub fn of(path: &Path) -> Self {
        // The helmfile itself may be a link, or no file at all.
        let whole = match path.parent().zip(path.file_name()).filter(|_| !path.is_dir()) {
            Some((folder, name)) => folder.join(".").canonicalize().map(|folder| folder.join(name)),
            None => path.canonicalize(),
        };
        let path = whole.unwrap_or_else(|_| path.to_owned());
        let root = path.ancestors().find(|folder| folder.join(".git").exists());
        let (place, inner) = match root.and_then(|root| Some((remote_of(root)?, path.strip_prefix(root).ok()?))) {
            Some((remote, inner)) => (remote, inner.display().to_string()),
            None => (root.or(path.parent()).unwrap_or(&path).display().to_string(), path.display().to_string()),
        };
        // helmfile 1 made its users rename their templates.
        let digest = short_digest(&[&place, inner.trim_end_matches(".gotmpl")]);
        Self { title: place.rsplit('/').next().unwrap_or_default().to_owned(), digest }
    }

    /// The default name of the stack, such as `platform-prod-3fa81c02`.
    pub fn stack_name(&self, environment: &str) -> String {
        with_digest(&format!("{}-{environment}", self.title), &[&self.digest, environment])
    }
}

/// The `origin` of the git repository at `root`, as `host/path`.
fn remote_of(root: &Path) -> Option<String> {
    let mut git = root.join(".git");
    // In a worktree and in a submodule, `.git` is a file that names the real folder.
    if let Ok(link) = fs::read_to_string(&git) {
        git = root.join(link.strip_prefix("gitdir:")?.trim());
        git = git.join(fs::read_to_string(git.join("commondir")).unwrap_or_default().trim());
    }
    let config = fs::read_to_string(git.join("config")).ok()?;
    let section = config.lines().map(str::trim).skip_while(|line| *line != r#"[remote "origin"]"#).skip(1);
    let mut entries = section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    entries.find(|(key, _)| key.trim() == "url").map(|(_, url)| without_access(url.trim()))
}

/// Leaves out the scheme, the login and the port, which differ between the clones of one repository.
fn without_access(url: &str) -> String {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or(("", url)),
    };
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

/// A step has its release's name. If several releases have that, their namespaces come first, and if that is not enough,
/// a digest follows.
pub(super) fn step_names(releases: &[Release]) -> Vec<String> {
    let choices = |release: &Release| {
        let [context, namespace] = [&release.context, &release.namespace].map(|it| it.as_deref().unwrap_or_default());
        let qualified = format!("{namespace}-{}", release.name);
        [slug(&release.name), slug(&qualified), with_digest(&release.name, &[context, namespace, &release.name])]
    };
    let choices = Vec::from_iter(releases.iter().map(choices));
    let mut takers = HashMap::<&str, usize>::new();
    for [plain, qualified, _] in &choices {
        *takers.entry(plain).or_default() += 1;
        *takers.entry(qualified).or_default() += usize::from(qualified != plain);
    }
    let is_free = |name: &&String| takers[name.as_str()] == 1 && (1..=MAX_NAME).contains(&name.len());
    choices
        .iter()
        .map(|[plain, qualified, last]| [plain, qualified].into_iter().find(is_free).unwrap_or(last).clone())
        .collect()
}

fn slug(text: &str) -> String {
    if crate::release::check_name(text).is_ok() {
        return text.to_owned();
    }
    text.to_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned()
}

fn with_digest(text: &str, parts: &[&str]) -> String {
    let start: String = slug(&text.replace('.', "-")).chars().take(MAX_NAME - DIGEST_DIGITS - 1).collect();
    format!("{start}-{}", short_digest(parts)).trim_start_matches('-').to_owned()
}

fn short_digest(parts: &[&str]) -> String {
    Digest::of(parts.join("\0").as_bytes()).hex()[..DIGEST_DIGITS].to_owned()
}
