//! Proxies on the way to the API server.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Fixture, closed_port};

/// A proxy that tunnels to the sandbox whatever it is asked for. Returns its address, and what `greet` learns of
/// each client.
fn proxy(test: &Fixture, greet: fn(&mut TcpStream) -> String) -> (String, mpsc::Receiver<String>) {
    let server = test.space.sandbox().url().replace("https://", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (heads, received) = mpsc::channel();
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        // Either side may hang up at any time.
        std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)))
    };
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            heads.send(greet(&mut client)).ok();
            let upstream = TcpStream::connect(&server).unwrap();
            pump(client.try_clone().unwrap(), upstream.try_clone().unwrap());
            pump(upstream, client);
        }
    });
    (address, received)
}

/// Returns the request's head.
fn http_connect(client: &mut TcpStream) -> String {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
    head
}

#[test]
fn proxy_url_is_followed_but_the_environment_spares_loopback() {
    let test = Fixture::new();
    let (proxy, heads) = proxy(&test, http_connect);
    // Only through the proxy does this address lead anywhere.
    let (_socket, dead) = closed_port();
    let cluster = json!({"server": format!("https://{dead}"), "proxy-url": format!("http://me:p%40ss@{proxy}")});
    let path = test.space.write("config", test.kubeconfig(cluster, test.token_user()).to_string());
    test.works(|command| command.kubeconfig(&path).env("NO_PROXY", "127.0.0.1,"));
    let seen: Vec<_> = heads.try_iter().collect();
    let password = BASE64_STANDARD.encode("me:p@ss");
    let is_right = |head: &String| head.starts_with(&format!("CONNECT {dead} ")) && head.contains(&password);
    assert!(seen.len() >= 2 && seen.iter().all(is_right), "{seen:?}");

    test.works(|command| command.env("HTTPS_PROXY", format!("http://{dead}")));

    for proxy in [format!("ftp://me:hunter2@{dead}"), format!("http://me:hunter2@{dead}")] {
        let kubeconfig = test.kubeconfig(json!({"proxy-url": proxy}), test.token_user());
        test.ensure_with(&kubeconfig).args("--timeout 1s").fails_with("error: ").lacks("hunter2");
    }
}
