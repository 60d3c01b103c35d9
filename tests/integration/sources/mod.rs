//! Charts from URLs, repositories and registries, served by nginx and docker-registry and put there by Helm.

pub mod cosign;
mod dependencies;
mod faults;
pub mod git;
mod installs;
mod like_helm;
mod links;
mod locks;
pub mod provenance;
mod registries;
mod repositories;
pub mod servers;
mod urls;

use std::path::PathBuf;

use crate::support::Scratch;

/// Writes a chart into `folder`. It renders one ConfigMap that says `NAME-VERSION`.
pub fn write_chart(scratch: &Scratch, folder: &str, name: &str, version: &str, more_metadata: &str) {
    scratch.write(
        format!("{folder}/Chart.yaml"),
        format!("apiVersion: v2\nname: {name}\nversion: {version}\n{more_metadata}"),
    );
    scratch.write(
        format!("{folder}/templates/map.yaml"),
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}\ndata:\n  \
         is: <{{ .Chart.Name }}-{{ .Chart.Version }}>\n",
    );
}

/// Has Helm package such a chart into the folder `into`.
pub fn package(scratch: &Scratch, into: &str, name: &str, version: &str) -> PathBuf {
    let folder = format!("unpacked/{name}");
    write_chart(scratch, &folder, name, version, "");
    scratch.helm(format!("package {folder} -d {into}")).ok();
    scratch.path(format!("{into}/{name}-{version}.tgz"))
}

/// Has Helm make `www` a repository with these versions of the chart `web`.
fn publish(scratch: &Scratch, versions: &[&str]) {
    for version in versions {
        package(scratch, "www", "web", version);
    }
    scratch.helm("repo index www").ok();
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}

/// The files in a folder of the cache, such as `blobs/sha256`.
pub fn cached(scratch: &Scratch, folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(scratch.home().join(".cache/deployer/v1").join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}
