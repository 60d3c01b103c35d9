//! Which addresses somebody else's file may send this machine to.
//!
//! Loopback leads to the process itself and to its neighbours in a pod. A link-local address leads to the metadata
//! service of a cloud, which hands out the machine's credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::net::proxy::covers;
use deployer_core::error::{Error, ErrorKind, Result};

/// The metadata services that are not link-local: Alibaba's, and those of AWS and Google over IPv6.
const METADATA_SERVICES: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Refuses the addresses that are local to this machine, unless an exception names them.
#[derive(Clone, Debug, Default)]
pub struct AddressRule {
    /// Each is written as an entry of `NO_PROXY` is.
    exceptions: Vec<String>,
}

impl AddressRule {
    /// An exception is a host, a host and port, a network, or a URL that stands for its host and port.
    pub fn except(exceptions: &[String]) -> Self {
        let entry = |text: &String| match url::Url::parse(text.trim()).ok().filter(url::Url::has_host) {
            Some(url) => crate::address::host_of(&url),
            None => text.trim().to_lowercase(),
        };
        Self { exceptions: exceptions.iter().map(entry).collect() }
    }

    /// Whether an exception names this host, so that it does not matter where its name leads.
    pub fn excepts(&self, host: &str, port: u16) -> bool {
        let host = host.trim_matches(['[', ']']).to_lowercase();
        self.exceptions.iter().any(|exception| covers(exception, &host, port))
    }

    fn permits(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        !is_local(ip) || self.excepts(&ip.to_string(), address.port())
    }

    /// Those addresses of `host` that may be connected to. The caller must use these, and not look the name up again,
    /// since a second answer could differ.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await.map_err(|cause| {
            Error::new(ErrorKind::Fetch, format!("cannot look up {host}")).because(cause).retryable(true)
        })?;
        let permitted = Vec::from_iter(found.filter(|address| self.excepts(host, port) || self.permits(*address)));
        if permitted.is_empty() {
            let message = format!("{host} is a loopback or link-local address, which this stack may not connect to");
            return Err(Error::input(message)
                .with_hint(format!("whoever runs the controller can allow it with --allow-source {host}:{port}")));
        }
        Ok(permitted)
    }
}

fn is_local(ip: IpAddr) -> bool {
    METADATA_SERVICES.contains(&ip)
        || match ip {
            // A connection to 0.0.0.0 goes to loopback.
            IpAddr::V4(ip) => ip.is_loopback() || ip.is_link_local() || ip.octets()[0] == 0,
            IpAddr::V6(ip) => match ip.segments() {
                // These hold an IPv4 address: `::` and `::1` among them, and the prefix of NAT64.
                [0, 0, 0, 0, 0, 0, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                    is_local(Ipv4Addr::from_bits(ip.to_bits() as u32).into())
                }
                _ => ip.is_unicast_link_local(),
            },
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(exceptions: &[&str], address: &str) -> bool {
        let exceptions = Vec::from_iter(exceptions.iter().map(ToString::to_string));
        AddressRule::except(&exceptions).permits(address.parse().unwrap())
    }

    #[test]
    fn local_addresses_are_refused_in_every_spelling() {
        for address in [
            "127.0.0.1:80",
            "127.8.9.10:80",
            "0.0.0.0:80",
            "169.254.169.254:80",
            "100.100.100.200:80",
            "[::]:80",
            "[::1]:80",
            "[fe80::1]:80",
            "[fd00:ec2::254]:80",
            "[::ffff:127.0.0.1]:80",
            "[::ffff:169.254.0.1]:80",
            "[64:ff9b::169.254.0.1]:80",
        ] {
            assert!(!permits(&[], address), "{address}");
        }
        for address in ["10.0.0.1:80", "192.0.2.1:443", "[2001:db8::1]:443", "[64:ff9b::192.0.2.1]:80"] {
            assert!(permits(&[], address), "{address}");
        }
    }

    #[test]
    fn an_exception_allows_only_what_it_names() {
        assert!(permits(&["127.0.0.1:5000"], "127.0.0.1:5000"));
        assert!(!permits(&["127.0.0.1:5000"], "127.0.0.1:5001"));
        assert!(permits(&["oci://127.0.0.1:5000/charts"], "127.0.0.1:5000"));
        assert!(permits(&["169.254.20.0/24"], "169.254.20.10:53"));
        assert!(!permits(&["169.254.20.0/24", "localhost", ""], "169.254.169.254:80"));
    }
}
