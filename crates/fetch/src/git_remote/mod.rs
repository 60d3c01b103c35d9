//! Gets the files of one commit by git's smart HTTP protocol, with no `git` program.
//!
//! It asks for no history, and keeps no repository. The requests go through the same client as all other downloads, so
//! the same rules for addresses, credentials and sizes hold. It speaks version 0 of the protocol, which every server has.

mod pack;
mod packets;
mod work_tree;

use std::collections::HashMap;
use std::path::Path;

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use url::Url;

use super::address::shown;
use super::download::Download;
use super::http::{Body, Request, read_body, successful};
use super::{FetchOptions, Fetcher, MAX_FILE_SIZE, blocking, fetch_error, quote};
use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::event::Observer;
use pack::{Id, Objects};
use packets::Packet;

const MAX_LISTING_SIZE: u64 = 32 << 20;
/// What is asked for, as far as the server offers it. Azure DevOps insists on the first.
const CAPABILITIES: [&str; 5] = ["multi_ack_detailed", "side-band-64k", "ofs-delta", "shallow", "no-progress"];

/// A git repository at an HTTPS URL.
pub struct GitRemote {
    fetcher: Fetcher,
    url: Url,
}

/// A commit that a [`GitRemote`] has.
pub struct GitCommit {
    id: Id,
    /// The commit, or the annotated tag that leads to it. A server gives only what a reference names.
    wanted: Id,
    /// Where the repository turned out to be, after redirects.
    service: Url,
    capabilities: Vec<&'static str>,
}

impl GitCommit {
    /// In hexadecimal.
    pub fn id(&self) -> String {
        hex::encode(self.id)
    }
}

impl GitRemote {
    pub fn new(url: &str, options: &FetchOptions) -> Result<Self> {
        let (fetcher, url) = Fetcher::for_url(options, url, &Observer::default())?;
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        // Whoever has allowed a host by name has vouched for the way there.
        let is_vouched_for = options.confinement.as_ref().is_some_and(|it| it.addresses.excepts(host, port));
        if url.scheme() != "https" && !options.plain_http && !is_vouched_for {
            let error = Error::input(format!("{} is not encrypted", shown(&url)));
            return Err(error.with_hint("use https://, or allow it with `plainHttp: true`"));
        }
        Ok(Self { fetcher, url })
    }

    /// The commit that a branch, a tag or a whole commit ID names now. With none, it is that of the default branch.
    pub async fn find(&self, reference: Option<&str>) -> Result<GitCommit> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/info/refs", self.url.path().trim_end_matches('/')));
        url.set_query(Some("service=git-upload-pack"));
        let request = Request::new(Method::GET, url);
        let list = || async {
            let response = successful(self.fetcher.send(&request).await?).await?;
            Ok((response.url().clone(), read_body(response, MAX_LISTING_SIZE).await?))
        };
        let (answered, listing) = self.fetcher.retrying(list).await?;
        let not_git = || fetch_error(format!("{} does not answer like a git repository", shown(&self.url)));
        let (references, capabilities) = read_listing(&listing).ok_or_else(not_git)?;

        let name = reference.unwrap_or("HEAD");
        let named = |prefix: &str| {
            let wanted = *references.get(&format!("{prefix}{name}"))?;
            Some((references.get(&format!("{prefix}{name}^{{}}")).copied().unwrap_or(wanted), wanted))
        };
        let found =
            parse_id(name).map(|id| (id, id)).or_else(|| ["", "refs/heads/", "refs/tags/"].into_iter().find_map(named));
        let (id, wanted) = found.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("{} has no branch or tag `{}`", shown(&self.url), quote(name)))
        })?;
        Ok(GitCommit { id, wanted, service: answered.join("../git-upload-pack").map_err(|_| not_git())?, capabilities })
    }

    /// Writes the files of `commit` into `folder`, which has to be empty. No link in it leads outside.
    ///
    /// Returns the commit as git stores it, which holds its signature.
    pub async fn check_out(&self, commit: &GitCommit, folder: &Path) -> Result<Vec<u8>> {
        let mut body = packets::line(&format!("want {} {}", hex::encode(commit.wanted), commit.capabilities.join(" ")));
        if commit.capabilities.contains(&"shallow") {
            body += &packets::line("deepen 1");
        }
        body += &format!("{}{}", packets::FLUSH, packets::line("done"));
        let request = Request::new(Method::POST, commit.service.clone())
            .header(CONTENT_TYPE, "application/x-git-upload-pack-request")
            .header(ACCEPT, "application/x-git-upload-pack-result")
            .body(Body::Bytes(body.into()));
        let download = Download { request, name: shown(&self.url), digest: None, limit: MAX_FILE_SIZE };
        let (answer, _) = self.fetcher.transfer(&download, None).await?;

        let (cache, options) = (self.fetcher.cache().await?.clone(), self.fetcher.options().clone());
        let (id, folder, digest) = (commit.id, folder.to_owned(), answer.digest);
        let written = blocking(move || {
            let (mut pack, store) = (cache.scratch_file()?.into_file(), cache.scratch_file()?.into_file());
            let mut write = move || -> std::io::Result<Vec<u8>> {
                packets::copy_pack(answer.open()?, &mut pack)?;
                let objects = Objects::unpack(pack.try_clone()?, store.try_clone()?)?;
                work_tree::write(&objects, id, &folder, &options)?;
                objects.get("commit", id)
            };
            write().map_err(|cause| cause.downcast::<Error>().unwrap_or_else(|cause| fetch_error(cause.to_string())))
        });
        let written = written.await;
        self.fetcher.cache().await?.remove(digest).await;
        written.map_err(|error| error.context(format_args!("cannot check out {} of {}", commit.id(), shown(&self.url))))
    }
}

fn parse_id(text: &str) -> Option<Id> {
    hex::decode(text).ok()?.try_into().ok()
}

/// The references, and those of [`CAPABILITIES`] that the server has.
fn read_listing(mut listing: &[u8]) -> Option<(HashMap<String, Id>, Vec<&'static str>)> {
    let (mut references, mut capabilities) = (HashMap::new(), Vec::new());
    while !listing.is_empty() {
        let Packet::Data(line) = packets::read(&mut listing).ok()? else { continue };
        let line = String::from_utf8_lossy(&line);
        let (entry, offered) = line.trim_end().split_once('\0').unwrap_or((line.trim_end(), ""));
        capabilities.extend(CAPABILITIES.into_iter().filter(|ours| offered.split(' ').any(|theirs| theirs == *ours)));
        references.extend(entry.split_once(' ').and_then(|(id, name)| Some((name.to_owned(), parse_id(id)?))));
    }
    (!references.is_empty()).then_some((references, capabilities))
}

fn damaged(what: impl Into<String>) -> std::io::Error {
    std::io::Error::other(what.into())
}
