//! `oci://registry/path[:tag][@digest]`.

use std::fmt;

use crate::{Digest, without_secrets};
use deployer_core::error::{Error, Result};

/// Something in an OCI registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// With its port, if it has one.
    pub host: String,
    pub path: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Reference {
    pub const SCHEME: &str = "oci://";

    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |why: &str| Error::input(format!("invalid reference {:?}: {why}", without_secrets(text)));
        let rest = text.strip_prefix(Self::SCHEME).ok_or_else(|| invalid("it must start with oci://"))?;
        let (host, rest) = rest.split_once('/').ok_or_else(|| invalid("a path must follow the registry"))?;
        if host.contains('@') {
            return Err(invalid("it may not hold credentials")
                .with_hint("give the login with `credentials`")
                .naming(&["credentials"]));
        }
        if !is_host(host) {
            return Err(invalid("the registry must be a host name or address, with or without a port"));
        }
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let digest = digest.map(Digest::parse).transpose();
        let digest = digest.map_err(|_| invalid("a digest is sha256: and 64 hexadecimal digits"))?;
        let (path, tag) = rest.split_once(':').map_or((rest, None), |(path, tag)| (path, Some(tag_for(tag))));
        if !path.split('/').all(is_path_part) {
            return Err(invalid("a path is lower-case letters and digits, joined by `/`, `.`, `_` or `-`"));
        }
        if tag.as_deref().is_some_and(|tag| !is_tag(tag)) {
            return Err(invalid("a tag is at most 128 letters, digits, `_`, `.` and `-`"));
        }
        Ok(Self { host: host.to_ascii_lowercase(), path: path.to_owned(), tag, digest })
    }

    pub fn tag_or_latest(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }
}

/// Tags cannot hold the `+` of a version, so Helm writes `_` for it.
pub fn tag_for(version: &str) -> String {
    version.replace('+', "_")
}

fn is_host(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
        && url::Url::parse(&format!("https://{text}")).is_ok()
}

fn is_path_part(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn is_tag(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= 128 && text.starts_with(is_word) && text.chars().all(|c| is_word(c) || ".-".contains(c))
}

/// The reference without its scheme.
impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_read() {
        let digest = Digest::of(b"");
        let reference = Reference::parse(&format!("oci://Host:5000/a/b-c:1.0.0+x@{digest}")).unwrap();
        assert_eq!(reference.to_string(), format!("host:5000/a/b-c:1.0.0_x@{digest}"));
        assert_eq!(Reference::parse("oci://[::1]:5000/a").unwrap().tag, None);
    }

    #[test]
    fn nothing_that_could_change_a_url_gets_through() {
        for rest in
            ["host", "/a", "host/", "host/a/../b", "host/A", "host/a?x", "host/a:", "host/a:b/c", "host/a@sha256:0"]
        {
            assert!(Reference::parse(&format!("oci://{rest}")).is_err(), "{rest}");
        }
        assert!(!Reference::parse("oci://me:s3cret@host/a").unwrap_err().to_string().contains("s3cret"));
    }
}
