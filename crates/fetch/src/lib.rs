//! Downloads: HTTP, chart repositories, OCI registries, their cache, and signatures.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod address;
mod cache;
pub mod confinement;
mod digest;
mod download;
mod git_remote;
mod helm_config;
mod http;
mod index;
pub mod net;
mod options;
pub mod registry;
mod retry;
pub mod signature;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::time::Instant;

pub use address::{is_url, url_escape, without_secrets};
pub use cache::{Cache, Extent};
pub use deployer_sops as sops;
pub use digest::{Digest, Hasher};
pub use download::Progress;
pub use git_remote::{GitCommit, GitRemote};
pub use helm_config::KnownRepositories;
pub use index::Wanted;
pub use options::FetchOptions;

use deployer_core::cancel;
use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::event::Observer;

/// The most that a chart's archive, a YAML file or a stack may measure.
pub const MAX_FILE_SIZE: u64 = 100 << 20;

/// Downloads with one set of options. The HTTP client and the cache are set up when they are first needed.
#[derive(Clone)]
pub struct Fetcher(Arc<Shared>);

struct Shared {
    options: FetchOptions,
    observer: Observer,
    tls: OnceCell<rustls::ClientConfig>,
    /// One for all servers, or with confined options one for each, which knows the addresses that have passed the rule.
    clients: Mutex<HashMap<Option<url::Origin>, reqwest::Client>>,
    cache: OnceCell<Cache>,
    /// The time before which a server has asked not to be tried again.
    pause: Mutex<Option<Instant>>,
}

impl Fetcher {
    /// Credentials that name no host are not used: bind them first, with [`FetchOptions::only_for`].
    pub fn new(options: FetchOptions, observer: &Observer) -> Self {
        let (tls, clients, cache, pause) = Default::default();
        Self(Arc::new(Shared { options, observer: observer.clone(), tls, clients, cache, pause }))
    }

    /// A fetcher for what the user named by `url`, and that URL without the credentials that were written into it.
    pub fn for_url(options: &FetchOptions, url: &str, observer: &Observer) -> Result<(Self, url::Url)> {
        let (parsed, login) = address::parse(url)?;
        let mut options = options.clone().only_for(Some(url));
        options.origin_logins.extend(login.map(|login| (parsed.origin(), login)));
        Ok((Self::new(options, observer), parsed))
    }

    pub fn options(&self) -> &FetchOptions {
        &self.0.options
    }

    pub fn observer(&self) -> &Observer {
        &self.0.observer
    }

    pub async fn cache(&self) -> Result<&Cache> {
        let (chosen, observer) = (self.options().cache_dir.clone(), self.observer().clone());
        self.0.cache.get_or_try_init(|| blocking(move || Cache::open(chosen, &observer))).await
    }
}

impl FetchOptions {
    /// Downloads a file, such as a manifest or a stack. Offline, gives what was last downloaded from there.
    #[doc(hidden)]
    pub async fn download(&self, url: &str, observer: &Observer) -> Result<Vec<u8>> {
        let (fetcher, url) = Fetcher::for_url(self, url, observer)?;
        fetcher.latest(&url, MAX_FILE_SIZE).await?.read().await
    }
}

/// Runs work on files, or heavy work, off the caller's runtime. Dropping the future [cancels](cancel::check) it.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let waiting = Arc::new(());
    let (caller, span) = (Arc::downgrade(&waiting), tracing::Span::current());
    match tokio::task::spawn_blocking(move || span.in_scope(|| cancel::scope(caller, work))).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(_) => Err(Error::new(ErrorKind::Io, "the runtime is shutting down")),
    }
}

/// Waits for `work` from within [`blocking`]. If that is cancelled, `work` is dropped and sends no more requests.
pub fn block_on<T>(runtime: &Handle, work: impl Future<Output = Result<T>>) -> Result<T> {
    runtime.block_on(async {
        let mut work = std::pin::pin!(work);
        loop {
            cancel::check()?;
            if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
                return outcome;
            }
        }
    })
}

/// Writes a file so that it appears whole or not at all, making its folder if need be.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let unwritable = |why: std::io::Error| Error::io("write the file", path, &why);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).map_err(unwritable)?;
    let mut builder = tempfile::Builder::new();
    // As for any new file, the umask decides who may read it.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.prefix(".deployer-").tempfile_in(folder).map_err(unwritable)?;
    write(file.as_file_mut())?;
    file.as_file().sync_all().map_err(unwritable)?;
    file.persist(path).map(drop).map_err(|why| unwritable(why.error))
}

pub fn fetch_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Fetch, message)
}

/// A server's words, cut short and with nothing in them that a terminal would act on.
fn quote(text: &str) -> String {
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(200).collect()
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn dropping_the_future_ends_what_its_thread_waits_for() {
        let ((started, has_started), (ended, outcome)) = (oneshot::channel(), oneshot::channel());
        let work = blocking(move || {
            started.send(cancel::check().is_ok()).unwrap();
            ended.send(block_on::<()>(&Handle::current(), std::future::pending())).unwrap();
            Ok(())
        });
        tokio::select! {
            _ = work => panic!("the work ended by itself"),
            was_wanted = has_started => assert!(was_wanted.unwrap()),
        }
        assert_eq!(outcome.await.unwrap().unwrap_err().message(), "the run was cancelled");
    }
}
