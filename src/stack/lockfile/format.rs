//! What `stack.lock` holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, Location, Result};
use crate::fetch::{Digest, without_secrets};
use crate::spec::read;
use crate::stack::input::ChartReference;
use crate::yaml::{self, node::Node};

const FORMAT: u64 = 1;
const HEADING: &str = "# Written by `deployer stack lock`. Commit it beside the stack.\n";

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct LockFile {
    format: u64,
    /// By the name of the stack, as a folder may hold several, and then by the name of the environment.
    #[serde(default)]
    pub stacks: BTreeMap<String, BTreeMap<String, Vec<Pin>>>,
}

/// What one download has to be.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Pin {
    pub source: Source,
    /// Only a chart has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub digest: Digest,
}

/// A download, as the stack asks for it. A URL has no login and no query here, as either may be secret.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Source {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

impl Source {
    pub fn of_chart(reference: &ChartReference) -> Self {
        Self {
            chart: Some(without_secrets(&reference.chart)),
            repo: reference.repo.as_deref().map(|repo| without_secrets(repo).trim_end_matches('/').to_owned()),
            version: reference.version.clone(),
            sha256: reference.sha256.clone(),
            url: None,
        }
    }

    pub fn of_url(url: &str) -> Self {
        Self { url: Some(without_secrets(url)), ..Self::default() }
    }

    /// It without the version that is asked for.
    pub fn name(&self) -> String {
        let name = self.chart.as_ref().or(self.url.as_ref()).cloned().unwrap_or_default();
        self.repo.iter().fold(name, |name, repo| format!("{name} from {repo}"))
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name())?;
        self.version.iter().try_for_each(|version| write!(f, ", version {version}"))
    }
}

impl LockFile {
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self> {
        let documents = Node::parse(&yaml::decode(bytes, file)?, file)?;
        let [root] = &documents[..] else {
            return Err(Error::input("a lock file holds one document").at(Location::new(file)));
        };
        let format = root.required("format", "the lock file")?;
        match read::<u64>(format, "`format`")? {
            FORMAT => read(root, "the lock file"),
            other => {
                Err(Error::input(format!("the lock file has format {other}, but this version reads format {FORMAT}"))
                    .at(format.at.clone())
                    .with_hint("use a newer version of deployer"))
            }
        }
    }

    pub fn to_text(&self) -> String {
        HEADING.to_owned() + &yaml::to_string_lossless(&json!({"format": FORMAT, "stacks": self.stacks}))
    }

    pub fn pins(&self, stack: &str, environment: &str) -> &[Pin] {
        self.stacks.get(stack).and_then(|environments| environments.get(environment)).map_or(&[], Vec::as_slice)
    }
}
