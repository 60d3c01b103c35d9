//! Gets the files of a git repository with the user's `git`, which knows their logins, and keeps them in the cache.
//!
//! A stack that is not trusted must not have those logins, so its repositories come over HTTPS, with no program.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use deployer_kustomize::Repository;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::error::{Error, ErrorKind, Result};
use crate::fetch::{Extent, FetchOptions, Fetcher, GitRemote, blocking, fetch_error};
use crate::watchdog::PrivateFolder;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Git sets these variables for its hooks. If we inherited them, our commands would act on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];

/// The files of one commit, in a temporary folder.
pub(super) struct Checkout {
    pub path: PathBuf,
    _folder: Box<dyn Send + Sync>,
}

impl Checkout {
    /// A commit that is cached costs no request. For a branch or a tag, the server is asked what it points to.
    pub async fn of(repository: &Repository, fetcher: &Fetcher) -> Result<Self> {
        if fetcher.options().is_confined() {
            return Self::without_git(repository, fetcher.options()).await;
        }
        let folder = PrivateFolder::new("deployer-git-")?;
        let path = folder.path().join("files");
        let made = std::fs::create_dir(&path).and_then(|()| path.canonicalize());
        let checkout =
            Self { path: made.map_err(|cause| Error::io("make a folder", &path, &cause))?, _folder: Box::new(folder) };
        let timeout = repository.timeout.unwrap_or(DEFAULT_TIMEOUT);
        match tokio::time::timeout(timeout, checkout.fill(repository, fetcher)).await {
            Ok(outcome) => outcome.map(|()| checkout),
            Err(_) => Err(Error::new(ErrorKind::Timeout, format!("git did not get {repository} in {timeout:?}"))
                .with_hint("allow more time with a `timeout` in the address, as in `?timeout=10m`")),
        }
    }

    async fn without_git(repository: &Repository, options: &FetchOptions) -> Result<Self> {
        let (remote, parent) = (GitRemote::new(&repository.url, options)?, options.scratch_folder());
        let commit = remote.find(Some(repository.reference.as_str()).filter(|name| !name.is_empty())).await?;
        let folder = tempfile::tempdir_in(&parent).map_err(|cause| Error::io("make a folder", &parent, &cause))?;
        remote.check_out(&commit, folder.path()).await?;
        Ok(Self { path: folder.path().to_owned(), _folder: Box::new(folder) })
    }

    async fn fill(&self, repository: &Repository, fetcher: &Fetcher) -> Result<()> {
        let Repository { url, reference, with_submodules, .. } = repository;
        let (cache, options, git) = (fetcher.cache().await?, fetcher.options(), Git { repository, folder: &self.path });
        let reference = if reference.is_empty() { "HEAD" } else { reference };
        let name = format!("git {url} {reference} submodules={with_submodules}");
        if options.offline && !repository.is_local() {
            let absent = || {
                fetch_error(format!("{repository} at {reference} is needed, and is not in the cache"))
                    .with_hint("run once without `offline` to download it")
                    .naming(&["offline"])
            };
            return self.unpack(cache.get_named(&name).await.ok_or_else(absent)?).await;
        }

        git.run(&["init", "--quiet"]).await?;
        let is_commit = matches!(reference.len(), 40 | 64) && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
        let listing =
            if is_commit { reference.to_owned() } else { git.run(&["ls-remote", "--", url, reference]).await? };
        let exact_name = format!("{name} {listing}");
        if let Some(cached) = cache.get_named(&exact_name).await.filter(|_| !options.refresh) {
            cache.remember(&name, cached.digest).await?;
            self.remove_git_folder()?;
            return self.unpack(cached).await;
        }

        // Submodules with relative URLs need to know the origin.
        git.run(&["remote", "add", "--", "origin", url]).await?;
        git.run(&["fetch", "--quiet", "--depth=1", "--", "origin", reference]).await?;
        git.run(&["checkout", "--quiet", "FETCH_HEAD"]).await?;
        if *with_submodules && self.path.join(".gitmodules").exists() {
            git.run(&["submodule", "--quiet", "update", "--init", "--recursive"]).await?;
        }
        let fetched = git.run(&["rev-parse", "FETCH_HEAD"]).await?;
        self.remove_git_folder()?;
        let path = self.path.clone();
        let digest = cache.put(blocking(move || pack(&path)).await?).await?.digest;
        // The branch may have moved between the two requests.
        if listing.contains(fetched.trim()) {
            cache.remember(&exact_name, digest).await?;
        }
        cache.remember(&name, digest).await
    }

    /// Its configuration has the URL, and so any password in that, which a kustomization could read.
    fn remove_git_folder(&self) -> Result<()> {
        let folder = self.path.join(".git");
        std::fs::remove_dir_all(&folder).map_err(|cause| Error::io("remove the folder", &folder, &cause))
    }

    async fn unpack(&self, archive: Extent) -> Result<()> {
        let (bytes, path) = (archive.read().await?, self.path.clone());
        blocking(move || {
            let unpacked = tar::Archive::new(GzDecoder::new(&bytes[..])).unpack(&path);
            unpacked.map_err(|cause| Error::io("unpack the cached repository", &path, &cause))
        })
        .await
    }
}

fn pack(folder: &Path) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.follow_symlinks(false);
    archive.mode(tar::HeaderMode::Deterministic);
    let packed = archive.append_dir_all(".", folder).and_then(|()| archive.into_inner()?.finish());
    packed.map_err(|cause| Error::io("pack the repository", folder, &cause))
}

struct Git<'a> {
    repository: &'a Repository,
    folder: &'a Path,
}

impl Git<'_> {
    /// What the command printed.
    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let Self { repository, folder } = self;
        let mut command = tokio::process::Command::new("git");
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.args(["-c", "core.hooksPath=/dev/null"]).args(arguments).current_dir(folder);
        let output = command.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(|cause| {
            Error::new(ErrorKind::Program, format!("cannot run git, to get {repository}")).because(cause)
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let mut said = String::from_utf8_lossy(&output.stderr).replace(|c: char| c.is_control() && c != '\n', " ");
        // A token can stand in the place of the user too.
        if let Some(url) = url::Url::parse(&repository.url).ok().filter(|url| url.scheme().starts_with("http")) {
            let login =
                [url.username(), url.password().unwrap_or_default()].into_iter().filter(|part| !part.is_empty());
            said = login.fold(said, |said, part| said.replace(part, "***"));
        }
        Err(fetch_error(format!("git cannot get {repository}")).with_detail(said))
    }
}
