//! Uploads to a registry.

use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Method, StatusCode};

use super::{CONTENT_DIGEST, Manifest, Reference, Repository};
use crate::address::{self, shown};
use crate::http::{Body, Request, header, successful};
use crate::{Digest, Extent, Fetcher, Progress, fetch_error};
use deployer_core::error::Result;

impl Repository {
    pub fn for_push(fetcher: &Fetcher, reference: &Reference) -> Result<Self> {
        Self::new(fetcher, reference, "pull,push")
    }

    /// The digest of the manifest that `name`, a tag or a digest, stands for, if the registry has one.
    pub async fn digest_of(&self, name: &str) -> Result<Option<Digest>> {
        let Some(stated) = self.head(&self.manifest_request(Method::HEAD, name)?).await? else { return Ok(None) };
        match Digest::parse(if name.contains(':') { name } else { &stated }) {
            Ok(digest) => Ok(Some(digest)),
            // Not every registry states the digest.
            Err(_) => Ok(Some(self.manifest_by_tag(name).await?.digest)),
        }
    }

    /// `None` if there is no such thing, and otherwise whatever digest the registry states for it.
    async fn head(&self, request: &Request<'_>) -> Result<Option<String>> {
        let attempt = || async {
            let response = self.fetcher.send(request).await?;
            if response.status() == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            Ok(Some(header(&successful(response).await?, CONTENT_DIGEST).unwrap_or_default().to_owned()))
        };
        self.fetcher.retrying(attempt).await
    }

    /// Uploads a blob unless the registry has it. `name` is for progress events.
    pub async fn push_blob(&self, blob: &Extent, name: &str) -> Result<()> {
        if self.head(&self.request(Method::HEAD, &format!("blobs/{}", blob.digest))?).await?.is_some() {
            return Ok(());
        }
        let progress = Progress::new(self.fetcher.observer(), name, Some(blob.size));
        let uploaded = self.fetcher.retrying(|| self.upload(blob, progress.clone())).await;
        progress.finish(blob.size, &uploaded);
        uploaded
    }

    async fn upload(&self, blob: &Extent, progress: Progress) -> Result<()> {
        let start = self.request(Method::POST, "blobs/uploads/")?.body(Body::Bytes(bytes::Bytes::new()));
        let started = successful(self.fetcher.send(&start).await?).await?;
        let location = header(&started, LOCATION)
            .ok_or_else(|| fetch_error(format!("{} did not say where to upload to", shown(started.url()))))?;
        let mut url = address::resolve(started.url(), location)?;
        url.query_pairs_mut().append_pair("digest", &blob.digest.to_string());
        let request = self.request(Method::PUT, url.as_str())?.header(CONTENT_TYPE, "application/octet-stream");
        successful(self.fetcher.send(&request.body(Body::File(blob.clone(), progress))).await?).await.map(drop)
    }

    /// Stores a manifest under `name`, a tag or its digest. What it points to must be there already.
    pub async fn push_manifest(&self, name: &str, manifest: &Extent) -> Result<()> {
        let bytes = manifest.clone().read().await?;
        let request = self.request(Method::PUT, &format!("manifests/{name}"))?;
        let request =
            request.header(CONTENT_TYPE, Manifest::parse(&bytes)?.media_type()).body(Body::Bytes(bytes.into()));
        self.fetcher.retrying(|| async { successful(self.fetcher.send(&request).await?).await.map(drop) }).await
    }
}
