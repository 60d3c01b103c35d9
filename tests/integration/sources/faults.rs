//! Servers that fail in ways that nginx will not, and downloads that are killed or run at once.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use super::servers::Web;
use super::{cached, package, publish, sha256};
use crate::support::{Scratch, eventually};

/// Gives one of `responses` to each request in turn. A connection ends when the test drops what it is sent: the
/// head of the request, and the socket.
fn scripted(responses: Vec<Vec<u8>>) -> (String, mpsc::Receiver<(String, TcpStream)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for response in responses {
            let (mut socket, _) = listener.accept().unwrap();
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            socket.write_all(&response).unwrap();
            sender.send((head.join("\n").to_lowercase(), socket)).ok();
        }
    });
    (url, receiver)
}

fn response(status_and_headers: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status_and_headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body]
        .concat()
}

fn archive(scratch: &Scratch) -> Vec<u8> {
    fs::read(package(scratch, "www", "web", "1.0.0")).unwrap()
}

#[test]
fn a_failure_that_may_pass_is_tried_again() {
    let scratch = Scratch::new();
    let chart = archive(&scratch);
    let (url, _) = scripted(vec![
        response("429 Too Many Requests\r\nRetry-After: 0", 0, b""),
        response("200 OK", chart.len(), &chart[..100]),
        response("200 OK", chart.len(), &chart),
    ]);
    scratch.deployer(format!("template x {url}/web.tgz")).ok().prints("<web-1.0.0>");
    assert!(cached(&scratch, "tmp").is_empty());

    let (url, _) = scripted(vec![response("503 Service Unavailable", 0, b""); 4]);
    scratch.deployer(format!("template x {url}/web.tgz")).fails_with("web.tgz answered 503");
}

#[test]
fn a_large_download_is_announced_and_one_that_breaks_off_is_not_called_done() {
    let (url, sockets) = scripted(vec![response("200 OK", 9 << 20, b""), response("404 Not Found", 0, b"")]);
    let mut run = Scratch::new().deployer(format!("template x {url}/web.tgz")).spawn();
    let (_, mut socket) = sockets.recv().unwrap();
    let (stop, stopped) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        while stopped.recv_timeout(Duration::from_millis(20)) == Err(mpsc::RecvTimeoutError::Timeout) {
            socket.write_all(b"x").unwrap();
        }
    });
    run.wait_for(&format!("copying    {url}/web.tgz, 9.0 MiB"));
    drop(stop);
    run.wait().fails_with("answered 404").says("was interrupted").lacks("copied");
}

#[test]
fn a_download_with_a_digest_goes_on_where_it_broke_off() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let (index, chart) = (scratch.read("www/index.yaml"), fs::read(scratch.path("www/web-1.0.0.tgz")).unwrap());
    let range = format!("206 Partial Content\r\nContent-Range: bytes 100-{}/{}", chart.len() - 1, chart.len());
    let (url, requests) = scripted(vec![
        response("200 OK", index.len(), index.as_bytes()),
        response("200 OK", chart.len(), &chart[..100]),
        response(&range, chart.len() - 100, &chart[100..]),
    ]);
    let heads = std::thread::spawn(move || requests.iter().map(|(head, _)| head).collect::<Vec<_>>());
    scratch.deployer(format!("template x web --repo {url}")).ok().prints("<web-1.0.0>");
    assert!(heads.join().unwrap()[2].contains("range: bytes=100-"));
}

#[test]
fn a_download_past_the_limit_is_refused_at_once() {
    let (url, _open) = scripted(vec![response("200 OK", 1 << 30, &[0x1f, 0x8b])]);
    Scratch::new().deployer(format!("template x {url}/web.tgz")).fails_with("larger than the limit of 100 MiB");
}

#[test]
fn a_killed_download_leaves_no_bad_file() {
    let scratch = Scratch::new();
    let chart = archive(&scratch);
    let (url, requests) =
        scripted(vec![response("200 OK", chart.len(), &chart[..100]), response("200 OK", chart.len(), &chart)]);
    let command = format!("template x {url}/web.tgz --save-to web.tgz");
    let running = scratch.deployer(&command).spawn();
    let _open = requests.recv().unwrap();
    eventually("the download has begun", || !cached(&scratch, "tmp").is_empty());
    running.kill();
    assert!(!scratch.path("web.tgz").exists() && cached(&scratch, "blobs/sha256").is_empty());
    scratch.deployer(&command).ok().prints("<web-1.0.0>");
}

#[test]
fn downloads_at_the_same_time_share_a_cache_and_a_saved_copy() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let web = Web::start(&scratch, "");
    let command = format!("template x web --repo {} --save-to web.tgz", web.url);
    for running in [(); 6].map(|()| scratch.deployer(&command).spawn()) {
        running.wait().ok().prints("<web-1.0.0>");
    }
    assert_eq!(fs::read(scratch.path("web.tgz")).unwrap(), fs::read(scratch.path("www/web-1.0.0.tgz")).unwrap());
    assert!(cached(&scratch, "blobs/sha256").iter().all(|file| file.ends_with(sha256(&fs::read(file).unwrap()))));
    assert!(cached(&scratch, "tmp").is_empty());
}
