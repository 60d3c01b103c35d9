//! A client for OCI registries, on the same redirects, retries and cache as every other download.

mod credentials;
mod manifest;
mod push;
mod reference;
mod session;

use std::collections::HashSet;

use reqwest::Method;
use reqwest::header::{ACCEPT, LINK};
use url::Url;

pub use manifest::*;
pub use reference::{Reference, tag_for};
pub(super) use session::Session;

use super::address::{self, shown};
use super::download::{Download, web_page, wrong_digest};
use super::http::{Request, header, read_body, successful};
use super::{Digest, Extent, Fetcher, fetch_error};
use deployer_core::error::Result;

const DOCKER_HUB: &str = "docker.io";
const DOCKER_HUB_API: &str = "registry-1.docker.io";
const CONTENT_DIGEST: &str = "docker-content-digest";
const MAX_TAG_PAGES: usize = 1000;

/// One path in a registry.
pub struct Repository {
    fetcher: Fetcher,
    /// `…/v2/PATH/`
    base: Url,
    session: Session,
}

impl Repository {
    pub fn for_pull(fetcher: &Fetcher, reference: &Reference) -> Result<Self> {
        Self::new(fetcher, reference, "pull")
    }

    fn new(fetcher: &Fetcher, Reference { host, path, .. }: &Reference, actions: &str) -> Result<Self> {
        let url = |rest: &str| address::parse(&format!("{}://{rest}", fetcher.options().registry_scheme()));
        let api_host = if host == DOCKER_HUB { DOCKER_HUB_API } else { host };
        let (named, base) = (url(host)?.0, url(&format!("{api_host}/v2/{path}/"))?.0);
        let session = Session::new(named, base.clone(), format!("repository:{path}:{actions}"));
        Ok(Self { fetcher: fetcher.clone(), base, session })
    }

    fn request(&self, method: Method, link: &str) -> Result<Request<'_>> {
        Ok(Request { session: Some(&self.session), ..Request::new(method, address::resolve(&self.base, link)?) })
    }

    fn manifest_request(&self, method: Method, name: &str) -> Result<Request<'_>> {
        let types = [OCI_INDEX, OCI_MANIFEST, DOCKER_INDEX, DOCKER_MANIFEST].join(", ");
        Ok(self.request(method, &format!("manifests/{name}"))?.header(ACCEPT, &types))
    }

    /// The manifest that a reference names: by its digest, or else its tag, or else `latest`.
    pub async fn manifest(&self, reference: &Reference) -> Result<Extent> {
        match reference.digest {
            Some(digest) => self.manifest_by_digest(digest).await,
            None => self.manifest_by_tag(reference.tag_or_latest()).await,
        }
    }

    pub async fn manifest_by_digest(&self, digest: Digest) -> Result<Extent> {
        match self.fetcher.cache().await?.get(digest).await {
            Some(cached) => Ok(cached),
            None => self.pull_manifest(&digest.to_string(), Some(digest)).await,
        }
    }

    /// The manifest that a tag names now, or offline the one that it last named.
    pub async fn manifest_by_tag(&self, tag: &str) -> Result<Extent> {
        if self.fetcher.options().offline
            && let Some(cached) = self.last_manifest(tag).await
        {
            return Ok(cached);
        }
        let manifest = self.pull_manifest(tag, None).await?;
        self.fetcher.cache().await?.remember(&self.cache_name(tag), manifest.digest).await?;
        Ok(manifest)
    }

    /// The manifest that a tag named when it was last asked for.
    pub async fn last_manifest(&self, tag: &str) -> Option<Extent> {
        self.fetcher.cache().await.ok()?.get_named(&self.cache_name(tag)).await
    }

    fn cache_name(&self, tag: &str) -> String {
        format!("tag {}{tag}", self.base)
    }

    async fn pull_manifest(&self, name: &str, expected: Option<Digest>) -> Result<Extent> {
        let request = self.manifest_request(Method::GET, name)?;
        let (stated, bytes) = self.get(&request, CONTENT_DIGEST, MAX_MANIFEST_SIZE).await?;
        let expected = expected.or_else(|| Digest::parse(&stated?).ok());
        match (expected, Digest::of(&bytes)) {
            (Some(expected), found) if expected != found => Err(wrong_digest(&request.url, found, expected)),
            _ => self.fetcher.cache().await?.put(bytes).await,
        }
    }

    /// One header and the body of a small JSON document.
    async fn get(&self, request: &Request<'_>, name: &str, limit: u64) -> Result<(Option<String>, Vec<u8>)> {
        let attempt = || async {
            let response = successful(self.fetcher.send(request).await?).await?;
            let value = header(&response, name).map(str::to_owned);
            let body = read_body(response, limit).await?;
            web_page(&request.url, &body).map_or(Ok((value, body)), Err)
        };
        self.fetcher.retrying(attempt).await
    }

    /// An index of the manifests that name `subject` as theirs. Of a list in pages, it is the first.
    pub(super) async fn referrers(&self, subject: Digest) -> Result<Manifest> {
        let request = self.request(Method::GET, &format!("referrers/{subject}"))?.header(ACCEPT, OCI_INDEX);
        Manifest::parse(&self.get(&request, LINK.as_str(), MAX_MANIFEST_SIZE).await?.1)
    }

    pub async fn tags(&self) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut seen) = (Vec::new(), HashSet::new());
        let mut link = "tags/list".to_owned();
        while seen.len() < MAX_TAG_PAGES && seen.insert(link.clone()) {
            let request = self.request(Method::GET, &link)?;
            let (next, body) = self.get(&request, LINK.as_str(), 4 * MAX_MANIFEST_SIZE).await?;
            let page: Page = serde_json::from_slice(&body)
                .map_err(|why| fetch_error(format!("{} is not a list of tags: {why}", shown(&request.url))))?;
            tags.extend(page.tags.into_iter().flatten());
            let next = next.iter().flat_map(|links| links.split(',')).find(|link| link.contains("next"));
            match next.and_then(|next| next.split(['<', '>']).nth(1)) {
                Some(next) => link = address::resolve(&request.url, next)?.into(),
                None => return Ok(tags),
            }
        }
        Err(fetch_error(format!("the list of tags at {} does not end", shown(&self.base))))
    }

    /// A layer or configuration, from the cache if it is there. `name` is for progress events.
    pub async fn blob(&self, blob: &Descriptor, name: &str) -> Result<Extent> {
        let request = self.request(Method::GET, &format!("blobs/{}", blob.digest))?;
        let download = Download { request, name: name.to_owned(), digest: Some(blob.digest), limit: blob.size };
        self.fetcher.by_digest(download, blob.digest).await
    }
}
