//! A node on loopback that does nothing but serve logs, which the API server asks it for as it would a kubelet.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::support::Space;

pub struct Kubelet(Space);

impl Kubelet {
    /// `log` is given the path and query of each request.
    pub fn start(space: &Space, log: fn(&str) -> &'static str) -> Self {
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.into()], key);
        let config = Arc::new(config.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // The API server may hang up first.
                let _ = answer(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream), log);
            }
        });

        let node = Self(space.clone());
        space.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name()}}));
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        });
        space.patch_status("Node", node.name(), status);
        node
    }

    pub fn name(&self) -> &str {
        self.0.namespace()
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.0.delete("Node", self.name());
    }
}

fn answer(mut stream: StreamOwned<ServerConnection, TcpStream>, log: fn(&str) -> &'static str) -> io::Result<()> {
    let head: Vec<_> =
        BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let body = log(head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default());
    write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}
