//! Chart repositories: an `index.yaml`, and the archives that it lists.

mod read;
#[cfg(test)]
mod tests;

use std::io::Read;

use url::Url;

use super::address::{self, shown};
use super::{Digest, Extent, Fetcher, MAX_FILE_SIZE, blocking, fetch_error, http, quote};
use deployer_core::error::{Error, ErrorKind, Location, Result, nearest};
use deployer_core::version::{Constraint, Version};
use deployer_core::yaml;

const MAX_INDEX_SIZE: u64 = 256 << 20;

/// The versions of a chart that would do.
pub struct Wanted {
    /// As the user wrote it. Empty for the newest release.
    text: String,
    constraint: Constraint,
}

impl Wanted {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let text = text.unwrap_or_default().trim();
        Ok(Self { text: text.to_owned(), constraint: Constraint::parse(if text.is_empty() { "*" } else { text })? })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The text, if it is a version with no operator or wildcard, such as `1.2` or `2024.01.15`.
    pub fn literal(&self) -> Option<&str> {
        let text = self.text.strip_prefix('=').unwrap_or(&self.text).trim_start();
        Version::parse(text).is_ok().then_some(text)
    }

    /// The one version that is meant, if there is only one.
    pub fn exact(&self) -> Option<&str> {
        self.literal().filter(|text| text.split(['-', '+']).next().is_some_and(|core| core.split('.').count() == 3))
    }

    /// Whether a chart that was not chosen among others is the one asked for.
    pub fn accepts(&self, version: &str) -> bool {
        self.text.is_empty() || Version::parse(version).is_ok_and(|version| self.constraint.matches(&version))
    }

    /// Picks the version that is spelled as asked, or else the newest that meets the constraint.
    pub fn choose<'a, T>(&self, among: &'a [T], version_of: impl Fn(&T) -> &str, chart: &str) -> Result<&'a T> {
        if let Some(same) = among.iter().find(|item| !self.text.is_empty() && version_of(item) == self.text) {
            return Ok(same);
        }
        let mut versions: Vec<_> =
            among.iter().filter_map(|item| Some((Version::parse(version_of(item)).ok()?, item))).collect();
        versions.sort_by(|(a, _), (b, _)| b.cmp(a));
        if let Some((_, newest)) = versions.iter().find(|(version, _)| self.constraint.matches(version)) {
            return Ok(newest);
        }
        let lacking = if self.text.is_empty() { "release".into() } else { format!("version that meets {}", self.text) };
        let mut error = Error::new(ErrorKind::NotFound, format!("{chart} has no {lacking}"));
        if !versions.is_empty() {
            let newest: Vec<_> = versions.iter().take(8).map(|(_, item)| version_of(item)).collect();
            error = error.with_detail(format!("its newest versions: {}", newest.join(", ")));
        }
        if self.text.is_empty() && !versions.is_empty() {
            error = error
                .with_hint("a pre-release has to be asked for, as with `version '>=0.0.0-0'`")
                .naming(&["version"]);
        }
        Err(error)
    }
}

/// A version of a chart, as an index lists it.
#[derive(Debug, Default, PartialEq)]
struct Entry {
    version: String,
    digest: String,
    url: String,
    /// False if Helm would drop it as it loads the index.
    is_valid: bool,
}

/// What an index says of one chart.
#[derive(Debug, Default, PartialEq)]
struct Listing {
    entries: Vec<Entry>,
    /// The names of the other charts, which may be left out if this one is there.
    others: Vec<String>,
}

/// Where a repository keeps a version of a chart.
pub struct Listed {
    pub version: String,
    /// May be relative, or an `oci://` reference.
    pub link: String,
    digest: Option<Digest>,
    index: Url,
}

impl Fetcher {
    /// Looks a chart up in the repository at `repository`.
    pub async fn find_in_index(&self, repository: &Url, name: &str, wanted: &Wanted) -> Result<Listed> {
        let mut index = repository.clone();
        index.set_path(&format!("{}/index.yaml", repository.path().trim_end_matches('/')));
        let file = self.latest_index(&index, MAX_INDEX_SIZE).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.with_hint("a repository's URL is that of the folder with its index.yaml"),
            _ => error,
        })?;
        let (bytes, url, chart) = (file.read().await?, index.clone(), name.to_owned());
        let mut listing = blocking(move || parse(bytes, &url, &chart)).await?;
        listing.entries.retain(|entry| entry.is_valid);
        if listing.entries.is_empty() {
            let error = Error::new(ErrorKind::NotFound, format!("{} has no chart named {name:?}", shown(repository)));
            return Err(match nearest(name, listing.others.iter().map(String::as_str)) {
                Some(other) => error.with_hint(format!("did you mean {:?}?", quote(other))),
                None => error,
            });
        }
        let entry =
            wanted.choose(&listing.entries, |entry| &entry.version, &format!("{name} in {}", shown(repository)))?;
        // Some repositories state an MD5 sum or a placeholder, which leaves nothing to check against.
        let digest = Digest::parse(&entry.digest).ok();
        Ok(Listed { version: entry.version.clone(), link: entry.url.clone(), digest, index })
    }

    /// Downloads what an index lists, and checks it against the index's digest.
    pub async fn download_listed(&self, listed: &Listed) -> Result<Extent> {
        let (fetcher, url) = self.for_listed(listed)?;
        match listed.digest {
            Some(digest) => fetcher.pinned(&url, digest, MAX_FILE_SIZE).await,
            None => fetcher.latest(&url, MAX_FILE_SIZE).await,
        }
    }

    /// The URL of what an index lists, and a fetcher with the credentials that may go there.
    pub fn for_listed(&self, listed: &Listed) -> Result<(Self, Url)> {
        let mut url = address::resolve(&listed.index, &listed.link)?;
        // A repository in a storage bucket is opened by a token in its URL, which its archives need too.
        if url.query().is_none() && url.origin() == listed.index.origin() {
            url.set_query(listed.index.query());
        }
        let with_login = self.options().passing_login(&listed.index, &url).map(|it| Self::new(it, self.observer()));
        Ok((with_login.unwrap_or_else(|| self.clone()), url))
    }
}

fn parse(mut bytes: Vec<u8>, url: &Url, chart: &str) -> Result<Listing> {
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let mut plain = Vec::new();
        let unpacked = flate2::read::MultiGzDecoder::new(&bytes[..]).take(MAX_INDEX_SIZE + 1).read_to_end(&mut plain);
        unpacked.map_err(|why| fetch_error(format!("{} cannot be decompressed: {why}", shown(url))))?;
        if plain.len() as u64 > MAX_INDEX_SIZE {
            return Err(http::too_large(url, MAX_INDEX_SIZE));
        }
        super::download::web_page(url, &plain).map_or(Ok(()), Err)?;
        bytes = plain;
    }
    let file = shown(url);
    read::listing(&yaml::decode(&bytes, &file)?, chart).map_err(|(why, line)| {
        let place = line.into_iter().fold(Location::new(file), Location::with_line);
        fetch_error(format!("this is not the index of a chart repository: {why}")).at(place)
    })
}
