//! A backup of a cluster: a tar archive with a snapshot of etcd, and the keys that all other certificates come from.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::net::IpAddr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::etcd::check_member;
use super::facts::Facts;
use super::plan::Problem;
use super::quorum::client_url;
use super::records::{self, Phase};
use super::script::Script;
use super::spec::{Host, Role, Spec};
use super::ssh::Session;
use super::{Journal, Visitor, each};
use crate::error::{Error, ErrorKind, Location, Result};
use crate::fetch::{Extent, Hasher};

const DESCRIPTION: &str = "backup.json";
const SNAPSHOT: &str = "etcd.db";
pub(super) const OF_CONTROL_PLANE: [&str; 6] =
    ["pki/ca.crt", "pki/ca.key", "pki/front-proxy-ca.crt", "pki/front-proxy-ca.key", "pki/sa.key", "pki/sa.pub"];
pub(super) const OF_ETCD: [&str; 2] = ["pki/etcd/ca.crt", "pki/etcd/ca.key"];
const MAX_SMALL_FILE: u64 = 1 << 20;
/// etcd ends a snapshot with the SHA-256 digest of all that comes before.
const CHECKSUM_BYTES: u64 = 32;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Description {
    pub cluster: String,
    pub kubernetes_version: String,
    pub created: String,
}

/// A backup whose parts are all there, and whose snapshot is whole.
pub(crate) struct Backup {
    pub(super) description: Description,
    pub(super) keys: BTreeMap<String, Vec<u8>>,
    pub(super) snapshot: Extent,
}

impl Backup {
    /// Reads and checks the backup at `path`. It blocks.
    pub fn open(path: &Path) -> Result<Self> {
        let file = std::fs::File::open(path).map_err(|why| Error::io("read the backup", path, &why))?;
        Self::read(file, path).map_err(|error| error.at(Location::of_path(path)))
    }

    fn read(file: impl Read + Seek, path: &Path) -> Result<Self> {
        let damaged = |_| Error::input("this is not a backup of a cluster, or it is truncated");
        let (mut archive, mut keys, mut snapshot) = (tar::Archive::new(file), BTreeMap::new(), None);
        for entry in archive.entries_with_seek().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if name == SNAPSHOT {
                let (offset, size) = (entry.raw_file_position(), entry.size());
                let (mut hasher, mut checksum) = (Hasher::default(), Vec::new());
                std::io::copy(&mut entry.by_ref().take(size.saturating_sub(CHECKSUM_BYTES)), &mut hasher)
                    .map_err(damaged)?;
                entry.read_to_end(&mut checksum).map_err(damaged)?;
                if hasher.clone().finish().hex() != hex::encode(&checksum) {
                    return Err(Error::input("the etcd snapshot in the backup is damaged or truncated"));
                }
                hasher.update(&checksum);
                snapshot = Some(Extent { digest: hasher.finish(), path: path.to_owned(), offset, size });
            } else if OF_CONTROL_PLANE.iter().chain(&OF_ETCD).chain([&DESCRIPTION]).any(|wanted| *wanted == name) {
                entry.take(MAX_SMALL_FILE).read_to_end(keys.entry(name).or_default()).map_err(damaged)?;
            }
        }
        let lacks = |name: &str| Error::input(format!("the backup is incomplete: it lacks {name}"));
        let description = records::decode(&keys.remove(DESCRIPTION).ok_or_else(|| lacks(DESCRIPTION))?, DESCRIPTION)?;
        OF_CONTROL_PLANE
            .iter()
            .chain(&OF_ETCD)
            .find(|name| !keys.contains_key(**name))
            .map_or(Ok(()), |name| Err(lacks(name)))?;
        Ok(Self { description, keys, snapshot: snapshot.ok_or_else(|| lacks(SNAPSHOT))? })
    }

    pub fn cluster(&self) -> &str {
        &self.description.cluster
    }
}

/// The script for a member of etcd at `ip`. It prints the backup, or with one more argument writes it to that file.
pub(super) async fn script(cluster: &str, version: &str, control_plane: &Session, ip: IpAddr) -> Result<Script> {
    let created = format!("{:.0}", jiff::Timestamp::now());
    let description =
        records::encode(&Description { cluster: cluster.into(), kubernetes_version: version.into(), created });
    let mut script =
        Script::new("etcdctl snapshot save", include_str!("scripts/backup.sh")).arguments([client_url(ip)]);
    for name in OF_CONTROL_PLANE {
        let content = control_plane.run(Script::read(&format!("/etc/kubernetes/{name}"))).await?;
        script = script.scratch_file(&format!("backup/{name}"), content);
    }
    Ok(script.scratch_file(&format!("backup/{DESCRIPTION}"), description))
}

/// Writes a backup to `file`. One control plane and one member of etcd are enough, so it works with hosts down.
pub(crate) async fn take(spec: &Spec, journal: &Journal, file: std::fs::File) -> Result<()> {
    let visitor = Visitor::new(spec, journal)?;
    let hosts = Vec::from_iter(spec.hosts.iter().filter(|host| host.has(Role::ControlPlane) || host.has(Role::Etcd)));
    let (mut members, mut problems) = (Vec::<(&Host, Session, Facts)>::new(), Vec::new());
    for (host, visit) in hosts.iter().zip(each(hosts.iter().map(|host| visitor.visit(&host.identity)).collect()).await)
    {
        match visit {
            Ok((session, facts)) if facts.is_marked_for(&spec.name) && facts.phase() == Some(Phase::Member) => {
                members.push((host, session, facts))
            }
            Ok(_) => problems.push(Problem::on(host.name(), "it is not a member of the cluster")),
            Err(error) => problems.push(Problem::of(host.name(), &error)),
        }
    }
    let mut healthy = None;
    for (host, session, facts) in Vec::from_iter(members.iter().filter(|(host, ..)| spec.runs_etcd(&host.identity))) {
        // A member that is cut off from the others may be far behind them.
        match facts.ip(host).filter(|_| healthy.is_none()) {
            Some(ip) => match check_member(session, ip).await {
                Ok(()) => healthy = Some((session, ip)),
                Err(error) => problems.push(Problem::of(host.name(), &error)),
            },
            None => continue,
        }
    }
    let lines = Vec::from_iter(problems.iter().map(ToString::to_string));
    let control_plane = members.iter().find(|(host, ..)| host.has(Role::ControlPlane));
    let Some(((_, control_plane, facts), (etcd, ip))) = control_plane.zip(healthy) else {
        return Err(Error::new(ErrorKind::Failed, "a backup needs a control plane and a healthy member of etcd")
            .with_detail(lines.join("\n")));
    };
    lines.into_iter().for_each(|line| journal.observer.warn(line));
    etcd.download(script(&spec.name, facts.version.as_deref().unwrap_or_default(), control_plane, ip).await?, file)
        .await
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../testdata/formats/cluster-backup-1.tar");

    fn read(bytes: &[u8]) -> Result<Backup> {
        Backup::read(Cursor::new(bytes), Path::new("backup.tar"))
    }

    #[test]
    fn the_stored_format_is_read() {
        let Backup { description, keys, snapshot } = read(SAMPLE).unwrap();
        assert_eq!((&*description.cluster, &*description.kubernetes_version, keys.len()), ("site", "v1.34.3", 8));
        let stored = &SAMPLE[snapshot.offset as usize..][..snapshot.size as usize];
        assert_eq!(crate::fetch::Digest::of(stored), snapshot.digest);
    }

    #[test]
    fn a_backup_that_is_damaged_or_cut_short_is_refused() {
        let Extent { offset, size, .. } = read(SAMPLE).unwrap().snapshot;
        let mut flipped = SAMPLE.to_vec();
        flipped[offset as usize] ^= 1;
        assert!(read(&flipped).err().unwrap().message().contains("damaged"));
        assert!((0..offset + size).step_by(97).all(|length| read(&SAMPLE[..length as usize]).is_err()));
    }
}
