//! Finds the releases whose manifests use an API that a newer Kubernetes no longer serves.
//!
//! There is no table of those here. The running API server knows when each API goes, and says so in a warning.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::deployer::{Deployer, ReleaseRef};
use crate::error::Result;
use crate::hosts::plan::Problem;
use crate::manifest;
use crate::release::{ReleaseState, ReleaseStorage};
use crate::version::Version;

pub(super) async fn problems(cluster: &Cluster, wanted: &Version) -> Result<Vec<Problem>> {
    let mut users = BTreeMap::<(String, String), BTreeSet<String>>::new();
    for storage in [ReleaseStorage::Secrets, ReleaseStorage::ConfigMaps] {
        let deployer = Deployer::from_client(cluster.client().clone()).release_storage(storage).sharing_discovery();
        for release in deployer.list_all().await?.into_iter().filter(|it| it.status != ReleaseState::Uninstalled) {
            let named = ReleaseRef::new(&release.name).namespace(&release.namespace).show_secrets();
            let recorded = Box::pin(deployer.revision(named, release.revision)).await?.manifest;
            for object in
                manifest::parse_stored(&recorded, &release.name)?.iter().filter(|it| manifest::is_built_in(it.group()))
            {
                let api = (object.api_version().to_owned(), object.kind().to_owned());
                users.entry(api).or_default().insert(format!("{}/{}", release.namespace, release.name));
            }
        }
    }
    let (kinds, mut problems) = (cluster.discovery(Instant::now()).await?, Vec::new());
    for ((api_version, kind), releases) in users {
        let Some(resource) = kinds.find(&api_version, &kind) else { continue };
        let warnings = cluster.warnings_about(resource).await?;
        if warnings.iter().filter_map(|warning| last_version(warning)).any(|gone| gone <= (wanted.major, wanted.minor))
        {
            let dropped =
                format!("{api_version} {kind}, which Kubernetes {}.{} does not serve", wanted.major, wanted.minor);
            let problem =
                |release| Problem::general(format!("the release {release} has {dropped}; upgrade that release first"));
            problems.extend(releases.iter().map(problem));
        }
    }
    Ok(problems)
}

/// From a warning such as `… is deprecated in v1.29+, unavailable in v1.32+; use …`.
fn last_version(warning: &str) -> Option<(u64, u64)> {
    let (major, minor) = warning.split_once("unavailable in v")?.1.split_once('+')?.0.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}
