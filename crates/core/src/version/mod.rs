//! Versions and version constraints, as Helm reads them.
//!
//! That is looser than SemVer: `v1.30` is a version, and `>=1.19-0 <2 || 3.x` is a constraint.

mod constraint;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::fmt;

pub use constraint::Constraint;

use crate::error::{Error, Result};

/// The longest version that Helm reads, in bytes.
const MAX_LENGTH: usize = 256;

/// A semantic version. Build metadata takes no part in comparisons, equality included.
#[derive(Clone, Debug)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    /// What follows the `-`, or nothing.
    pub prerelease: String,
    /// What follows the `+`, or nothing.
    pub metadata: String,
}

impl Version {
    /// The release `major.minor.patch`.
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self { major, minor, patch, prerelease: String::new(), metadata: String::new() }
    }

    /// Reads a version, allowing a leading `v`, leading zeros and a missing minor or patch number.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::input(format!("invalid semantic version: it is longer than {MAX_LENGTH} bytes")));
        }
        Parts::split(text)
            .and_then(|parts| parts.to_version())
            .ok_or_else(|| Error::input(format!("invalid semantic version {text:?}")))
    }

    /// Reads a version that is written exactly as SemVer 2 demands.
    pub fn parse_strict(text: &str) -> Result<Self> {
        let version = Self::parse(text)?;
        if version.to_string() != text {
            return Err(Error::input(format!("invalid semantic version {text:?}: write it as {version}")));
        }
        Ok(version)
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }
}

/// A version's text, cut at its separators. The numbers are not read yet, as a constraint may hold wildcards.
struct Parts<'a> {
    numbers: [Option<&'a str>; 3],
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Parts<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let (text, metadata) = cut_label(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = cut_label(text, '-')?;
        let mut pieces = text.split('.');
        let numbers = [pieces.next(), pieces.next(), pieces.next()];
        (pieces.next().is_none() && is_prerelease(prerelease)).then_some(Self { numbers, prerelease, metadata })
    }

    fn to_version(&self) -> Option<Version> {
        let [major, minor, patch] = self.numbers.map(|number| number.map_or(Some(0), read_number));
        let (prerelease, metadata) = (self.prerelease.to_owned(), self.metadata.to_owned());
        Some(Version { major: major?, minor: minor?, patch: patch?, prerelease, metadata })
    }
}

/// Cuts off the label after `separator`. `None` if there is one and it is malformed.
fn cut_label(text: &str, separator: char) -> Option<(&str, &str)> {
    match text.split_once(separator) {
        Some((rest, label)) => (!label.is_empty() && is_metadata(label)).then_some((rest, label)),
        None => Some((text, "")),
    }
}

/// Whether `label` can be a version's build metadata.
pub fn is_metadata(label: &str) -> bool {
    let is_identifier = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    label.is_empty() || label.split('.').all(is_identifier)
}

/// Whether `label` can be a version's prerelease.
pub fn is_prerelease(label: &str) -> bool {
    let is_padded = |word: &str| word.len() > 1 && word.starts_with('0') && word.bytes().all(|b| b.is_ascii_digit());
    is_metadata(label) && !label.split('.').any(is_padded)
}

fn read_number(digits: &str) -> Option<u64> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

/// Numbers come before words, and a label before those that extend it.
fn compare_prereleases(left: &str, right: &str) -> Ordering {
    fn identifiers(label: &str) -> impl Iterator<Item = Result<u64, &str>> {
        label.split('.').map(|word| read_number(word).ok_or(word))
    }
    identifiers(left).cmp(identifiers(right))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.numbers(), !self.is_prerelease())
            .cmp(&(other.numbers(), !other.is_prerelease()))
            .then_with(|| compare_prereleases(&self.prerelease, &other.prerelease))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

/// The canonical form: three numbers and no `v`.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        for (separator, label) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !label.is_empty() {
                write!(f, "{separator}{label}")?;
            }
        }
        Ok(())
    }
}
