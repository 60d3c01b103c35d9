//! Short ways to write clusters and hosts, for unit tests.

use std::net::IpAddr;

use super::facts::Facts;
use super::spec::{Host, Identity, Role, Spec, Ssh};

/// A word for each host, of the first letters of its roles. The hosts are `n1` at 192.0.2.1, and so on.
pub(super) fn spec(hosts: &str) -> Spec {
    let host = |(number, letters): (u8, &str)| {
        let roles = [Role::ControlPlane, Role::Worker, Role::Etcd, Role::Registry];
        let roles = roles.into_iter().filter(|role| letters.contains(&role.name()[..1])).collect();
        let identity =
            Identity { name: format!("n{number}"), address: ip(number).to_string(), roles, ssh: Ssh::default() };
        let (internal_address, labels, files, hooks) = Default::default();
        Host { identity, internal_address, labels, files, hooks }
    };
    Spec { name: "site".into(), hosts: (1..).zip(hosts.split(' ')).map(host).collect(), ..Spec::default() }
}

pub(super) fn ip(number: u8) -> IpAddr {
    [192, 0, 2, number].into()
}

/// A host that nothing is wrong with, and nothing has been done to.
pub(super) fn blank(host: &Host) -> Facts {
    let addresses = host.identity.address.parse().into_iter().collect();
    Facts { has_systemd: true, addresses, clock: Some(0..=1), ..Facts::default() }
}
