//! Proxies on the way to the API server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Fixture, closed_port};
use crate::sources::package;
use crate::sources::servers::Web;
use crate::support::Scratch;

/// A proxy that tunnels to the server at `url` whatever it is asked for. Returns its address, and what `greet` learns of
/// each client.
fn proxy(url: &str, greet: fn(&mut TcpStream) -> String) -> (String, mpsc::Receiver<String>) {
    let server = url.split_once("://").unwrap().1.to_owned();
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

/// Takes only a login with a password, and returns `USER:PASSWORD`, followed by the host if that is a name.
fn socks5(client: &mut TcpStream) -> String {
    let read = |count: u8| {
        let mut bytes = vec![0; count.into()];
        (&*client).read_exact(&mut bytes).unwrap();
        bytes
    };
    let text = || String::from_utf8(read(read(1)[0])).unwrap();
    let answer = |bytes: &[u8]| (&*client).write_all(bytes).unwrap();
    let (_version, _methods) = (read(1), text());
    answer(&[5, 2]);
    let (_version, user, password) = (read(1), text(), text());
    answer(&[1, 0]);
    let is_name = read(4)[3] == 3;
    let host = if is_name { text() } else { String::new() };
    let _address_and_port = read(if is_name { 2 } else { 6 });
    answer(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    format!("{user}:{password} {host}")
}

#[test]
fn a_socks5_url_may_hold_a_login() {
    let test = Fixture::new();
    let (proxy, logins) = proxy(test.space.sandbox().url(), socks5);
    let (_socket, dead) = closed_port();
    let cluster = json!({"server": format!("https://{dead}"), "proxy-url": format!("socks5://me:p%40ss@{proxy}")});
    test.works_with(&test.kubeconfig(cluster, test.token_user()));
    let seen: Vec<_> = logins.try_iter().collect();
    assert!(seen.len() >= 2 && seen.iter().all(|login| login == "me:p@ss "), "{seen:?}");
}

#[test]
fn a_socks5_proxy_looks_up_the_name_of_a_download() {
    let scratch = Scratch::new();
    package(&scratch, "www", "web", "1.0.0");
    let web = Web::start(&scratch, "");
    let (proxy, logins) = proxy(&web.url, socks5);
    let template = "template x http://charts.localhost/web-1.0.0.tgz";
    for command in [scratch.helm(template), scratch.deployer(template)] {
        command.env("HTTP_PROXY", format!("socks5://me:p%40ss@{proxy}")).ok().prints("<web-1.0.0>");
        assert_eq!(logins.try_iter().last().unwrap(), "me:p@ss charts.localhost");
    }
}

#[test]
fn proxy_url_is_followed_but_the_environment_spares_loopback() {
    let test = Fixture::new();
    let (proxy, heads) = proxy(test.space.sandbox().url(), http_connect);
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
