//! The members of etcd, and which of them it can do without.

use std::net::{IpAddr, SocketAddr};

use serde::Deserialize;

/// As `etcdctl member list` prints it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Member {
    #[serde(rename = "ID")]
    pub id: u64,
    /// Empty until it has started.
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    pub client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
    #[serde(skip)]
    pub is_healthy: bool,
}

impl Member {
    /// It has no name if it never started.
    pub fn belongs_to(&self, host: &str, ip: IpAddr) -> bool {
        self.name == host || (self.name.is_empty() && self.is_at(ip))
    }

    pub fn is_at(&self, ip: IpAddr) -> bool {
        self.peer_urls.contains(&peer_url(ip))
    }
}

pub(super) fn client_url(ip: IpAddr) -> String {
    format!("https://{}", SocketAddr::new(ip, 2379))
}

pub(super) fn peer_url(ip: IpAddr) -> String {
    format!("https://{}", SocketAddr::new(ip, 2380))
}

/// Says why not, if etcd would have no quorum without the members that are `leaving`.
pub(super) fn can_spare(members: &[Member], leaving: &[u64]) -> Result<(), String> {
    let staying: Vec<_> = members.iter().filter(|it| !it.is_learner && !leaving.contains(&it.id)).collect();
    let unwell: Vec<_> = staying.iter().filter(|it| !it.is_healthy).map(|it| it.name.as_str()).collect();
    match staying.len() {
        0 => Err("etcd would have no member left".to_owned()),
        count if count - unwell.len() > count / 2 => Ok(()),
        count => Err(format!(
            "etcd would lose its quorum: of its other {count} members, {} cannot be reached",
            unwell.join(" and ")
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `h` is healthy, `u` unhealthy and `l` a learner. Those in upper case leave.
    fn spares(members: &str) -> bool {
        let member = |(id, letter): (u64, char)| {
            let [is_healthy, is_learner] = ['h', 'l'].map(|sort| letter.eq_ignore_ascii_case(&sort));
            Member { id, is_healthy, is_learner, ..Member::default() }
        };
        let leaving: Vec<_> =
            (0..).zip(members.chars()).filter(|(_, it)| it.is_uppercase()).map(|(id, _)| id).collect();
        can_spare(&(0..).zip(members.chars()).map(member).collect::<Vec<_>>(), &leaving).is_ok()
    }

    #[test]
    fn a_member_leaves_only_if_a_majority_of_the_rest_is_healthy() {
        for members in ["hH", "hhH", "hhU", "hL", "hHH", "hhuH", "hhhUU"] {
            assert!(spares(members), "{members}");
        }
        for members in ["H", "lH", "huH", "hhuuH", "huHH"] {
            assert!(!spares(members), "{members}");
        }
    }
}
