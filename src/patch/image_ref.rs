//! The name of a container image.

use std::fmt;

use super::names::{is_joined, is_lower_alphanumeric};
use crate::error::{Error, Result};

const DOCKER_HUB: &str = "docker.io";

/// An image reference in full: `nginx` is `docker.io/library/nginx`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ImageRef {
    /// A host, perhaps with a port.
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl ImageRef {
    pub fn parse(text: &str) -> Result<Self> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let (registry, repository) = split_name(name);
        let flaw = if !is_host(registry) {
            "its registry must be a host name, perhaps with a port"
        } else if !repository.split('/').all(|part| is_joined(part, is_lower_alphanumeric, "-_.")) {
            "its name must be lower-case letters and digits, with `/`, `-`, `_` and `.` between them"
        } else if !tag.is_none_or(is_tag) {
            "its tag must be at most 128 letters, digits, `_`, `.` and `-`"
        } else if !digest.is_none_or(is_digest) {
            "its digest must be `sha256:` and 64 hexadecimal digits"
        } else {
            let (tag, digest) = (tag.map(str::to_owned), digest.map(str::to_owned));
            return Ok(Self { registry: registry.to_owned(), repository, tag, digest });
        };
        Err(Error::input(format!("{text:?} is not an image: {flaw}")))
    }

    /// The registry and the repository.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }

    /// The same image at `destination`, which is a host or a host and a path. One that is there already stays.
    pub fn moved_to(&self, destination: &str) -> Self {
        if self.path_under(destination).is_some() {
            return self.clone();
        }
        let name = format!("{destination}/{}", self.repository);
        let (registry, repository) = split_name(&name);
        Self { registry: registry.to_owned(), repository, ..self.clone() }
    }

    /// The rest of the name, if the image is at `destination`.
    pub(super) fn path_under(&self, destination: &str) -> Option<String> {
        Some(self.name().strip_prefix(destination)?.strip_prefix('/')?.to_owned())
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// The registry and the repository of a name, by Docker's rules.
pub(super) fn split_name(name: &str) -> (&str, String) {
    let (registry, repository) = match name.split_once('/') {
        Some(("index.docker.io" | "registry-1.docker.io", rest)) => (DOCKER_HUB, rest),
        Some((first, rest)) if names_registry(first) => (first, rest),
        _ => (DOCKER_HUB, name),
    };
    let is_official = registry == DOCKER_HUB && !repository.contains('/') && !repository.starts_with('*');
    (registry, if is_official { format!("library/{repository}") } else { repository.to_owned() })
}

/// Any other first part of a name is an account on Docker Hub.
pub(super) fn names_registry(first_part: &str) -> bool {
    first_part == "localhost" || first_part.contains(|c: char| matches!(c, '.' | ':' | 'A'..='Z'))
}

fn is_host(text: &str) -> bool {
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    let host = text.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(text, |(host, _)| host);
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => is_joined(host, |c| c.is_ascii_alphanumeric(), "-."),
    }
}

pub(super) fn is_tag(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= 128 && text.starts_with(is_word) && text.chars().all(|c| is_word(c) || c == '.' || c == '-')
}

pub(super) fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
            && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}
