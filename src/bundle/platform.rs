//! An operating system and a processor architecture.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::fetch::registry::Machine;

/// What a program runs on, written as `linux/amd64` or `linux/arm/v7`. The default is `linux/amd64`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

impl Platform {
    /// Whether content for `machine` is for this platform. With no variant, every variant is.
    pub(super) fn takes(&self, machine: &Machine) -> bool {
        let implied = match machine.architecture.as_str() {
            "amd64" => Some("v1"),
            "arm" => Some("v7"),
            "arm64" => Some("v8"),
            _ => None,
        };
        (&self.os, &self.architecture) == (&machine.os, &machine.architecture)
            && self.variant.as_deref().is_none_or(|own| machine.variant.as_deref().or(implied) == Some(own))
    }

    pub(super) fn to_machine(&self) -> Machine {
        Machine { architecture: self.architecture.clone(), os: self.os.clone(), variant: self.variant.clone() }
    }

    /// `None` for what is attached to an image and runs nowhere, such as an attestation.
    pub(super) fn of(machine: &Machine) -> Option<Self> {
        let variant = machine.variant.iter().map(|variant| format!("/{variant}")).collect::<String>();
        let text = format!("{}/{}{}", machine.os, machine.architecture, variant.trim_end_matches('/'));
        text.parse().ok().filter(|_| machine.os != "unknown")
    }
}

impl Default for Platform {
    fn default() -> Self {
        Self { os: "linux".into(), architecture: "amd64".into(), variant: None }
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::input(format!("invalid platform {text:?}: write it as linux/amd64 or linux/arm/v7"));
        let is_word =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        let lower = text.to_ascii_lowercase();
        let (os, architecture, variant) = match lower.split('/').collect::<Vec<_>>()[..] {
            _ if !lower.split('/').all(is_word) => return Err(invalid()),
            [os, architecture] => (os, architecture, None),
            [os, architecture, variant] => (os, architecture, Some(variant)),
            _ => return Err(invalid()),
        };
        // `uname -m` has names of its own.
        let architecture = match architecture {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Ok(Self { os: os.into(), architecture: architecture.into(), variant: variant.map(Into::into) })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}

impl From<Platform> for String {
    fn from(platform: Platform) -> Self {
        platform.to_string()
    }
}

impl TryFrom<String> for Platform {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

pub(super) fn list(platforms: &[Platform]) -> String {
    platforms.iter().map(Platform::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_is_compared_only_when_asked_for() {
        let takes = |own: &str, other: &str| {
            own.parse::<Platform>().unwrap().takes(&other.parse::<Platform>().unwrap().to_machine())
        };
        assert!(takes("linux/aarch64", "linux/arm64/v8"));
        assert!(takes("linux/arm64/v8", "linux/arm64"));
        assert!(!takes("linux/arm/v6", "linux/arm/v7"));
        assert!(!takes("linux/amd64", "windows/amd64"));
    }

    #[test]
    fn a_platform_has_two_or_three_words() {
        for text in ["", "amd64", "linux/", "linux/arm/v7/x", "linux/amd 64"] {
            assert!(text.parse::<Platform>().is_err(), "{text}");
        }
    }
}
