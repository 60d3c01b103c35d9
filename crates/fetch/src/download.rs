//! Streams a response into the cache: bounded, checked, retried and resumed.

use std::collections::BTreeMap;
use std::io::SeekFrom;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, ETAG, IF_NONE_MATCH, RANGE};
use reqwest::{Method, Response, StatusCode};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use url::Url;

use super::address::shown;
use super::cache::{BUFFER_SIZE, Named};
use super::http::{self, Request, header, successful};
use super::retry::Retries;
use super::{Cache, Digest, Extent, Fetcher, Hasher, fetch_error, quote};
use deployer_core::error::{Error, ErrorKind, Result};
use deployer_core::event::{Event, Observer};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How much of the start of a download is kept, to tell whether it is a web page.
const HEAD_SIZE: usize = 4096;

/// Reports how far a transfer has come, a few times a second.
#[derive(Clone)]
pub struct Progress {
    observer: Observer,
    name: String,
    done: u64,
    total: Option<u64>,
    reported: Instant,
}

impl Progress {
    pub fn new(observer: &Observer, name: impl Into<String>, total: Option<u64>) -> Self {
        Self { observer: observer.clone(), name: name.into(), done: 0, total, reported: Instant::now() }
    }

    pub fn advance(&mut self, bytes: u64) {
        self.done += bytes;
        if self.reported.elapsed() >= PROGRESS_INTERVAL && Some(self.done) != self.total {
            self.reported = Instant::now();
            self.observer.send(Event::transfer(&self.name, self.done, self.total));
        }
    }

    /// Tells that the transfer is over, and that it came to `size` bytes unless it failed.
    pub fn finish<T>(self, size: u64, outcome: &Result<T>) {
        let size = if outcome.is_ok() { size } else { 0 };
        self.observer.send(Event::transfer(self.name, size, Some(size)));
    }
}

/// What to download, and what is known of it.
pub(super) struct Download<'a> {
    pub request: Request<'a>,
    /// What to call it in progress events.
    pub name: String,
    pub digest: Option<Digest>,
    pub limit: u64,
}

impl Download<'_> {
    fn of_url(url: &Url, digest: Option<Digest>, limit: u64) -> Self {
        Self { request: Request::new(Method::GET, url.clone()), name: shown(url), digest, limit }
    }
}

impl Fetcher {
    /// The content with this digest: from the cache, or else from `url`.
    pub async fn pinned(&self, url: &Url, digest: Digest, limit: u64) -> Result<Extent> {
        self.by_digest(Download::of_url(url, Some(digest), limit), digest).await
    }

    pub(super) async fn by_digest(&self, download: Download<'_>, digest: Digest) -> Result<Extent> {
        let _turn = take_turn(digest.to_string()).await;
        match self.cache().await?.get(digest).await {
            Some(cached) => Ok(cached),
            None => Ok(self.transfer(&download, None).await?.0),
        }
    }

    /// What is at `url` now. It is not downloaded again if the server says that the cache has it.
    pub async fn latest(&self, url: &Url, limit: u64) -> Result<Extent> {
        self.revalidate(Download::of_url(url, None, limit)).await.map(|(extent, _)| extent)
    }

    /// Like [`Self::latest`], for a file that is large and changes often: it may come gzipped, and its earlier
    /// content leaves the cache.
    pub(super) async fn latest_index(&self, url: &Url, limit: u64) -> Result<Extent> {
        let mut download = Download::of_url(url, None, limit);
        download.request = download.request.header(ACCEPT_ENCODING, "gzip");
        let (extent, replaced) = self.revalidate(download).await?;
        if let Some(replaced) = replaced {
            self.cache().await?.remove(replaced).await;
        }
        Ok(extent)
    }

    /// The content, and the digest of any other that it replaces.
    async fn revalidate(&self, mut download: Download<'_>) -> Result<(Extent, Option<Digest>)> {
        let encoded = if download.request.headers.contains_key(ACCEPT_ENCODING) { "index" } else { "url" };
        let name = format!("{encoded} {}", download.request.url);
        let _turn = take_turn(name.clone()).await;
        let cache = self.cache().await?;
        let mut cached = None;
        if let Some(Named { digest, etag }) = cache.lookup(&name).await
            && let Some(extent) = cache.get(digest).await
        {
            if self.options().offline {
                return Ok((extent, None));
            }
            if let Some(etag) = etag.filter(|_| !self.options().refresh) {
                download.request = download.request.header(IF_NONE_MATCH, &etag);
            }
            cached = Some(extent);
        }
        let (extent, etag) = self.transfer(&download, cached.as_ref()).await?;
        let replaced = cached.map(|cached| cached.digest).filter(|earlier| *earlier != extent.digest);
        cache.record(&name, &Named { digest: extent.digest, etag }).await?;
        Ok((extent, replaced))
    }

    /// The content and its ETag. `cached` is the answer if the server says that nothing has changed.
    pub(super) async fn transfer(
        &self,
        download: &Download<'_>,
        cached: Option<&Extent>,
    ) -> Result<(Extent, Option<String>)> {
        let mut retries = Retries::new(self);
        let mut partial = None;
        loop {
            match self.attempt(download, cached, &mut partial).await {
                Ok(done) => return Ok(done),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    async fn attempt(
        &self,
        download: &Download<'_>,
        cached: Option<&Extent>,
        partial: &mut Option<Partial>,
    ) -> Result<(Extent, Option<String>)> {
        // Only a digest can show that two pieces belong to the same file.
        let have = partial.as_ref().filter(|_| download.digest.is_some()).map_or(0, |partial| partial.size);
        let mut request = download.request.clone();
        if have > 0 {
            request = request.header(RANGE, &format!("bytes={have}-"));
        }
        let response = self.send(&request).await?;
        let etag = header(&response, ETAG).map(str::to_owned);
        if let (StatusCode::NOT_MODIFIED, Some(cached)) = (response.status(), cached) {
            return Ok((cached.clone(), etag));
        }
        let mut response = successful(response).await?;
        let continues = header(&response, CONTENT_RANGE).is_some_and(|it| it.starts_with(&format!("bytes {have}-")));
        let cache = self.cache().await?;
        let mut received = match partial.take() {
            Some(received) if have > 0 && continues => received,
            _ => Partial::new(cache)?,
        };
        let total = response.content_length().map(|rest| rest.saturating_add(received.size));
        let mut progress = Progress::new(self.observer(), &download.name, total);
        progress.advance(received.size);
        let outcome = received.receive(&mut response, download, self, &mut progress).await;
        progress.finish(received.size, &outcome);
        if let Err(error) = outcome {
            *partial = Some(received);
            return Err(error);
        }
        Ok((received.finish(download, cache)?, etag))
    }
}

/// What has arrived so far.
struct Partial {
    file: tempfile::NamedTempFile,
    hasher: Hasher,
    head: Vec<u8>,
    size: u64,
}

impl Partial {
    fn new(cache: &Cache) -> Result<Self> {
        Ok(Self { file: cache.scratch_file()?, hasher: Hasher::default(), head: Vec::new(), size: 0 })
    }

    async fn receive(
        &mut self,
        response: &mut Response,
        download: &Download<'_>,
        fetcher: &Fetcher,
        progress: &mut Progress,
    ) -> Result<()> {
        let cache = fetcher.cache().await?;
        let unwritable = |why: std::io::Error| cache.write_error(&why);
        let mut file = tokio::fs::File::from_std(self.file.reopen().map_err(unwritable)?);
        file.seek(SeekFrom::Start(self.size)).await.map_err(unwritable)?;
        let mut writer = BufWriter::with_capacity(BUFFER_SIZE, file);
        let announced = response.content_length().unwrap_or_default();
        let outcome = loop {
            let piece = match http::next_piece(response).await {
                Ok(Some(piece)) => piece,
                other => break other.map(drop),
            };
            self.head.extend(piece.iter().take(HEAD_SIZE - self.head.len()));
            self.size += piece.len() as u64;
            if self.size.max(announced) > download.limit {
                let url = &download.request.url;
                return Err(web_page(url, &self.head).unwrap_or_else(|| oversized(download)));
            }
            fetcher.options().spend(piece.len() as u64)?;
            self.hasher.update(&piece);
            writer.write_all(&piece).await.map_err(unwritable)?;
            progress.advance(piece.len() as u64);
        };
        writer.flush().await.map_err(unwritable)?;
        outcome
    }

    fn finish(self, download: &Download<'_>, cache: &Cache) -> Result<Extent> {
        let (digest, url) = (self.hasher.finish(), &download.request.url);
        if download.digest != Some(digest) {
            web_page(url, &self.head).map_or(Ok(()), Err)?;
            download.digest.map_or(Ok(()), |expected| Err(wrong_digest(url, digest, expected)))?;
        }
        cache.adopt(self.file, digest, self.size)
    }
}

fn oversized(download: &Download<'_>) -> Error {
    let url = &download.request.url;
    match download.request.session {
        Some(_) => fetch_error(format!("{} is larger than the expected {} bytes", shown(url), download.limit)),
        None => http::too_large(url, download.limit),
    }
}

pub(super) fn wrong_digest(url: &Url, found: Digest, expected: Digest) -> Error {
    fetch_error(format!("{} does not have the expected digest", shown(url)))
        .with_detail(format!("expected {expected}\nreceived {found}"))
}

/// An error, if `body` starts as an HTML page does. No chart, index or manifest can.
pub(super) fn web_page(url: &Url, body: &[u8]) -> Option<Error> {
    let text = String::from_utf8_lossy(body.get(..HEAD_SIZE).unwrap_or(body));
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let lower = text.to_ascii_lowercase();
    let is_html = ["<!doctype html", "<html", "<head", "<body", "<title", "<h1"].iter().any(|tag| lower.contains(tag));
    if !(text.starts_with('<') && is_html) {
        return None;
    }
    let title = lower.find("<title>").and_then(|start| text.get(start + "<title>".len()..)?.split('<').next());
    let title = title.map(|title| format!(" titled {:?}", quote(title))).unwrap_or_default();
    let message = format!("{} answered with an HTML page{title}, not with the file", shown(url));
    Some(Error::new(ErrorKind::Fetch, message).with_hint("check the URL; a login page or a proxy may be in the way"))
}

/// Makes the tasks of this process that want the same thing go one by one, so that only the first downloads it.
async fn take_turn(key: String) -> tokio::sync::OwnedMutexGuard<()> {
    static TURNS: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let turn = {
        let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(key, Arc::downgrade(&turn));
        turn
    };
    turn.lock_owned().await
}
