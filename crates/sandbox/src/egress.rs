//! The gate for every connection that the API server opens: to webhooks, aggregated APIs, kubelets and pods.
//!
//! Real charts register webhooks at real addresses. The API server is told to tunnel all such traffic through this
//! HTTP CONNECT proxy, which resolves no name and connects only to this machine.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};

use super::POLL_INTERVAL;
use super::folder::Folder;
use deployer_core::error::{Error, Result};

const SOCKET: &str = "egress.sock";
const MAX_REQUEST_BYTES: u64 = 8 << 10;

/// The API server's egress configuration. `controlplane` covers webhooks given by URL, `cluster` all the rest.
pub(super) fn configuration() -> Value {
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}});
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": "controlplane", "connection": connection},
            {"name": "cluster", "connection": connection},
        ],
    })
}

pub(super) struct Gate(UnixListener);

impl Gate {
    pub(super) fn bind(folder: &Folder) -> Result<Self> {
        let path = folder.private().join(SOCKET);
        UnixListener::bind(&path).map(Self).map_err(|cause| Error::io("listen on the socket", &path, &cause))
    }

    pub(super) async fn serve(self) {
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(tunnel(stream))),
                Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }
}

async fn tunnel(stream: UnixStream) -> io::Result<()> {
    let mut client = BufReader::new(stream);
    let mut head = (&mut client).take(MAX_REQUEST_BYTES).lines();
    let request = head.next_line().await?.unwrap_or_default();
    while head.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    // The API server quotes the status line in its error, so that is where the reason goes.
    let addresses = local_addresses(request.split(' ').nth(1).unwrap_or_default());
    if addresses.is_empty() {
        return client.write_all(b"HTTP/1.1 403 the sandbox connects only to localhost\r\n\r\n").await;
    }
    let Ok(mut server) = TcpStream::connect(addresses.as_slice()).await else {
        return client.write_all(b"HTTP/1.1 502 connection refused\r\n\r\n").await;
    };
    server.set_nodelay(true)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// The addresses to try for `HOST:PORT`: none unless the host is this machine.
fn local_addresses(target: &str) -> Vec<SocketAddr> {
    const V4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
    const V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);
    let Some((host, Ok(port))) = target.rsplit_once(':').map(|(host, port)| (host, port.parse())) else {
        return Vec::new();
    };
    let ips: &[IpAddr] = match host {
        "127.0.0.1" => &[V4],
        "[::1]" => &[V6],
        "localhost" | "localhost." => &[V4, V6],
        _ => &[],
    };
    ips.iter().map(|ip| SocketAddr::new(*ip, port)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_has_an_address() {
        let addresses = |target| local_addresses(target).iter().map(ToString::to_string).collect::<Vec<_>>();
        assert_eq!(addresses("127.0.0.1:8443"), ["127.0.0.1:8443"]);
        assert_eq!(addresses("[::1]:1"), ["[::1]:1"]);
        assert_eq!(addresses("localhost:443"), ["127.0.0.1:443", "[::1]:443"]);
        for target in ["hook.invalid:443", "localhost.invalid:443", "127.0.0.2:443", "localhost", "localhost:x", ""] {
            assert!(addresses(target).is_empty(), "{target}");
        }
    }
}
