//! What a custom kind's printer columns say about the status that its controller is going to write.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::fields::{condition, items, text};
use super::{Target, Verdict};
use crate::cluster::{Cluster, Resource};
use crate::error::Result;
use crate::manifest::is_built_in;

/// How the server describes a column that has no description of its own. The column's path follows.
const DEFAULT_DESCRIPTION: &str = "Custom resource definition column (in JSONPath format): ";

/// What the objects of a kind have to show before they are ready.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Expected {
    #[default]
    Nothing,
    /// A column is named Ready, but this user cannot see which field it shows.
    AnyStatus,
    ReadyCondition {
        /// Whether an empty status means that the controller has nothing to do. Flux writes one for a repository that
        /// it does not fetch.
        unless_emptied: bool,
    },
}

impl Expected {
    /// The verdict on an object that lacks what is expected of it.
    pub fn unmet(self, object: &Value) -> Option<Verdict> {
        let is_empty = object["status"] == json!({});
        let is_missing = match self {
            Self::Nothing => false,
            Self::AnyStatus => object["status"].is_null(),
            Self::ReadyCondition { unless_emptied } => {
                condition(object, "Ready").is_none() && !(unless_emptied && is_empty)
            }
        };
        is_missing.then(|| Verdict::pending("its controller has not reported whether it is ready"))
    }
}

/// Learns what is expected of the kinds of those `targets` whose status leaves that open.
pub(super) async fn expectations(cluster: &Cluster, targets: &[&Target]) -> Result<BTreeMap<Resource, Expected>> {
    let is_open = |target: &&&Target| {
        !is_built_in(&target.id.group)
            // Most kinds with no status subresource are only data, and a run that changes nothing should stay cheap.
            && (target.resource.has_status || !target.is_unchanged)
            && target.live.as_ref().is_none_or(|live| condition(live, "Ready").is_none())
    };
    let samples: BTreeMap<&Resource, &Target> = targets.iter().filter(is_open).map(|it| (&it.resource, *it)).collect();
    let mut lookups = Vec::new();
    for sample in samples.values() {
        lookups.push(look_up(cluster, sample));
    }
    Ok(samples.into_keys().cloned().zip(try_join_all(lookups).await?).collect())
}

async fn look_up(cluster: &Cluster, sample: &Target) -> Result<Expected> {
    let resource = &sample.resource;
    match cluster.get(&Resource::definitions(), &resource.definition_id()).await {
        Ok(definition) => Ok(definition.map(|it| by_definition(&it, resource)).unwrap_or_default()),
        // A user who is confined to a namespace cannot read definitions, but is shown the columns of an object.
        Err(failure) if failure.is(403) => Ok(by_table(&cluster.columns(resource, &sample.id).await?, resource)),
        Err(failure) => Err(failure.into()),
    }
}

fn by_definition(definition: &Value, resource: &Resource) -> Expected {
    let versions = items(&definition["spec"]["versions"]);
    let Some(version) = versions.iter().find(|version| version["name"] == resource.version) else {
        return Expected::Nothing;
    };
    if !items(&version["additionalPrinterColumns"]).iter().any(|column| shows_ready(text(&column["jsonPath"]))) {
        return Expected::Nothing;
    }
    let starts_empty = version["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] == json!({});
    Expected::ReadyCondition { unless_emptied: resource.has_status && !starts_empty }
}

fn by_table(columns: &Value, resource: &Resource) -> Expected {
    let path = |column: &Value| text(&column["description"]).strip_prefix(DEFAULT_DESCRIPTION).map(str::to_owned);
    let may_show_ready = |column: &Value| text(&column["name"]).eq_ignore_ascii_case("ready") && path(column).is_none();
    if items(columns).iter().filter_map(path).any(|path| shows_ready(&path)) {
        Expected::ReadyCondition { unless_emptied: resource.has_status }
    } else if items(columns).iter().any(may_show_ready) {
        Expected::AnyStatus
    } else {
        Expected::Nothing
    }
}

/// Whether a column's JSONPath picks the object's own `Ready` condition.
fn shows_ready(path: &str) -> bool {
    path.replace([' ', '"', '\'', '\\'], "").starts_with(".status.conditions[?(@.type==Ready)]")
}
