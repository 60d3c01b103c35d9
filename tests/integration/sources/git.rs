//! A git server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::Scratch;

/// One repository, served over HTTP by `git upload-pack`.
pub struct GitServer {
    pub url: String,
    pub files: Scratch,
    requests: Arc<AtomicUsize>,
}

impl GitServer {
    pub fn start() -> Self {
        let (files, listener) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        files.command("git", "init --quiet --initial-branch=main").ok();
        let url = format!("http://{}/shop/config.git", listener.local_addr().unwrap());
        let (folder, requests) = (files.dir(), Arc::new(AtomicUsize::new(0)));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                counter.fetch_add(1, Ordering::SeqCst);
                answer(&stream.unwrap(), &folder);
            }
        });
        Self { url, files, requests }
    }

    /// Returns the commit.
    pub fn commit(&self, files: &str) -> String {
        self.files.write_all(files);
        self.files.command("git", "add --all").ok();
        self.files
            .command("git", "-c user.name=test -c user.email=test@example.com commit --quiet --allow-empty -m change")
            .ok();
        self.files.command("git", "rev-parse HEAD").ok().stdout.trim().to_owned()
    }

    pub fn requests_during(&self, action: impl FnOnce()) -> usize {
        let before = self.requests.load(Ordering::SeqCst);
        action();
        self.requests.load(Ordering::SeqCst) - before
    }
}

fn answer(mut stream: &TcpStream, repository: &Path) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter().find_map(|line| Some(line.split_once(": ").filter(|it| it.0.eq_ignore_ascii_case(name))?.1))
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let (status, content, options) = match head.first().map_or("", String::as_str) {
        line if line.contains("/info/refs") => ("200 OK", "advertisement", &["--advertise-refs"][..]),
        line if line.starts_with("POST") => ("200 OK", "result", &[][..]),
        _ => ("404 Not Found", "", &["--advertise-refs"][..]),
    };
    let mut git = Command::new("git");
    git.args(["upload-pack", "--stateless-rpc"])
        .args(options)
        .arg(repository)
        .envs(header("git-protocol").map(|version| ("GIT_PROTOCOL", version)));
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(&body).unwrap();
    let output = git.wait_with_output().unwrap().stdout;
    let has_preface = content == "advertisement" && header("git-protocol").is_none();
    let preface = if has_preface { &b"001e# service=git-upload-pack\n0000"[..] } else { b"" };
    let head = format!("HTTP/1.0 {status}\r\nContent-Type: application/x-git-upload-pack-{content}\r\n\r\n");
    // The client may have been killed.
    let _ = stream.write_all(&[head.as_bytes(), preface, &output].concat());
}
