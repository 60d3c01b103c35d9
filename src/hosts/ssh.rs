//! One connection to a host, made with the system's `ssh`.
//!
//! A first `ssh` logs in and holds a lock on the host. Every command then shares its connection. The lock lasts only
//! while this process writes to the connection, and a watchdog ends every `ssh` of a run that is killed.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::task::JoinHandle;
use tokio_util::io::SyncIoBridge;

use super::script::{START, Script, command_line};
use super::spec::Identity;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Observer};
use crate::fetch::blocking;
use crate::mask::Masker;
use crate::watchdog::PrivateFolder;

const HEARTBEAT: Duration = Duration::from_secs(15);
const SHOWN_LINES: usize = 20;
const LOGIN: &str = "@login";
/// The path of a socket has about 100 bytes, of which `ssh` takes some for a suffix.
const LONGEST_SOCKET_FOLDER: usize = 50;
/// The exit code for a failure of `ssh` itself.
const SSH_FAILED: i32 = 255;
const OPTIONS: [&str; 8] = [
    // Many hosts cannot share one terminal for their questions.
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=6",
    "ControlMaster=yes",
    "ControlPersist=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
];

/// What the SSH sessions of one run share.
pub(super) struct Run {
    id: String,
    /// Holds the sockets, each of which gives access to a host.
    sockets: PrivateFolder,
}

impl Run {
    pub fn new() -> Result<Arc<Self>> {
        let is_usable =
            |folder: &PathBuf| folder.to_str().is_some_and(|it| it.len() <= LONGEST_SOCKET_FOLDER && !it.contains('%'));
        let folder = Some(std::env::temp_dir()).filter(is_usable).unwrap_or_else(|| "/tmp".into());
        let sockets = PrivateFolder::within(&folder, "deployer-ssh-")?;
        Ok(Arc::new(Self { id: format!("{:016x}", fastrand::u64(..)), sockets }))
    }
}

pub(super) struct Session {
    host: String,
    run: Arc<Run>,
    socket: PathBuf,
    /// The address at which the host saw the connection arrive.
    pub arrived_at: Option<IpAddr>,
    heartbeat: JoinHandle<()>,
    /// Knows the stack's secrets. Output is masked before it is cut, as half a secret would not be recognised.
    masker: Masker,
}

impl Session {
    pub async fn open(host: &Identity, run: &Arc<Run>, observer: &Observer) -> Result<Self> {
        let socket = run.sockets.path().join(format!("{:010x}", fastrand::u64(..1 << 40)));
        let hold = command_line(include_str!("scripts/hold.sh"), &[format!("{} {}", run.id, host.name)]);
        let mut master = master(host, ssh(run, &socket));
        master.arg(format!(r#"echo; echo "{LOGIN} $SSH_CONNECTION"; {hold}"#));
        let mut master = master.spawn().map_err(|why| no_ssh(&why))?;
        let (stdin, stdout) = master.stdin.take().zip(master.stdout.take()).ok_or_else(no_pipes)?;
        let heartbeat = tokio::spawn(beat(stdin));
        let mut session = Self {
            host: host.name.clone(),
            run: run.clone(),
            socket,
            arrived_at: None,
            heartbeat,
            masker: observer.masker().clone(),
        };

        let (mut lines, mut has_logged_in) = (BufReader::new(stdout).split(b'\n'), false);
        while let Ok(Some(line)) = lines.next_segment().await {
            match String::from_utf8_lossy(&line).split(' ').collect::<Vec<_>>()[..] {
                [LOGIN, ref connection @ ..] => {
                    has_logged_in = true;
                    session.arrived_at = connection.get(2).and_then(|address| address.parse().ok());
                }
                ["busy"] => observer
                    .send(Event::Delayed(format!("{}: a command of an earlier run is still running", host.name))),
                ["held", other_run, name] if other_run == run.id => {
                    return Err(Error::input(format!("it is the same machine as {name}")));
                }
                ["held", ..] => {
                    return Err(Error::new(ErrorKind::Conflict, "another run is working on it").retryable(true));
                }
                ["ready"] => {
                    // Its pipes must stay open and be read, or it would stall.
                    tokio::spawn(async move { (last_words(master).await, lines) });
                    return Ok(session);
                }
                _ => {}
            }
        }
        drop(session);
        Err(login_failure(host, has_logged_in, &last_words(master).await))
    }

    /// Returns what `script` printed.
    pub async fn run(&self, script: Script) -> Result<String> {
        let (printed, outcome) = self.attempt(script).await?;
        outcome.map(|()| printed)
    }

    /// As [`run`](Self::run), for a script that may print its result and fail all the same.
    pub async fn attempt(&self, script: Script) -> Result<(String, Result<()>)> {
        let output = self.finish(self.start(&script)?, &script).await?;
        let printed = String::from_utf8_lossy(&output.stdout).split_once(START).unwrap_or_default().1.to_owned();
        Ok((printed, if output.status.success() { Ok(()) } else { Err(self.failure(&script, &output)) }))
    }

    /// Writes what `script` prints to `file`, however much that is.
    pub async fn download(&self, script: Script, file: std::fs::File) -> Result<()> {
        let mut child = self.start(&script)?;
        let (mut printed, mut file) =
            (BufReader::new(child.stdout.take().ok_or_else(no_pipes)?), tokio::fs::File::from_std(file));
        let copy = async move {
            let mut line = Vec::new();
            while !line.ends_with(START.as_bytes()) && printed.read_until(b'\n', &mut line).await? > 0 {}
            tokio::io::copy_buf(&mut printed, &mut file).await?;
            file.sync_all().await
        };
        let (copied, output) = futures::join!(copy, self.finish(child, &script));
        copied
            .map_err(|why| Error::new(ErrorKind::Io, format!("cannot save what {} sends", self.host)).because(why))?;
        output.and_then(|output| if output.status.success() { Ok(()) } else { Err(self.failure(&script, &output)) })
    }

    fn start(&self, script: &Script) -> Result<Child> {
        tracing::debug!(host = self.host, "{}", script.shown);
        self.client(&[]).arg(script.command_line()).spawn().map_err(|why| no_ssh(&why))
    }

    /// Sends the script's files and input, and waits for its end.
    async fn finish(&self, mut child: Child, script: &Script) -> Result<Output> {
        let (mut stdin, stream) = (SyncIoBridge::new(child.stdin.take().ok_or_else(no_pipes)?), script.stream());
        let send = blocking(move || stream.iter().try_for_each(|content| content.write_to(&mut stdin)));
        let (sent, output) = futures::join!(send, child.wait_with_output());
        // A pipe that broke is better explained by the script's own failure.
        if let Some(error) = sent.err().filter(|error| error.kind() != ErrorKind::Unreachable) {
            return Err(error);
        }
        output.map_err(|why| no_ssh(&why))
    }

    fn failure(&self, script: &Script, output: &Output) -> Error {
        let (kind, what) = match output.status.code() {
            Some(SSH_FAILED) | None => (ErrorKind::Unreachable, "was cut off".to_owned()),
            Some(code) => (ErrorKind::Program, format!("failed with exit code {code}")),
        };
        Error::new(kind, format!("host {}: `{}` {what}", self.host, script.shown))
            .with_detail(last_lines(&self.masker.mask(&script.masker.mask(&String::from_utf8_lossy(&output.stderr)))))
    }

    /// A local address that leads to `target` as the host sees it, unless the host forbids forwarding or nothing is there.
    pub async fn forward(&self, target: SocketAddr) -> Option<SocketAddr> {
        let tried = self.client(&["-W", &target.to_string()]).stdin(Stdio::null()).output().await.ok()?;
        if !tried.status.success() {
            return None;
        }
        let local = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?.local_addr().ok()?;
        let request = self.client(&["-O", "forward", "-L", &format!("{local}:{target}")]).output().await.ok()?;
        request.status.success().then_some(local)
    }

    fn client(&self, options: &[&str]) -> Command {
        let mut ssh = ssh(&self.run, &self.socket);
        // Once the connection is lost the lock is too, so no new one may be made.
        ssh.args(["-F", "/dev/null", "-o", "ProxyCommand=false"]).args(options).arg("host").kill_on_drop(true);
        ssh
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.heartbeat.abort();
        std::fs::remove_file(&self.socket).ok();
    }
}

fn ssh(run: &Run, socket: &std::path::Path) -> Command {
    let mut ssh = Command::new("ssh");
    ssh.envs(run.sockets.watchdog.mark());
    ssh.args(["-T", "-a", "-x", "-S"]).arg(socket).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    ssh
}

fn master(host: &Identity, mut master: Command) -> Command {
    master.args(OPTIONS.into_iter().flat_map(|option| ["-o", option]));
    if let Some(user) = &host.ssh.user {
        master.args(["-l", user]);
    }
    if let Some(port) = host.ssh.port {
        master.args(["-p", &port.to_string()]);
    }
    if let Some(file) = &host.ssh.identity_file {
        let file = file.display().to_string().replace('%', "%%").replace('\\', r"\\").replace('"', r#"\""#);
        master.args(["-o", &format!(r#"IdentityFile="{file}""#), "-o", "IdentitiesOnly=yes"]);
    }
    if let Some(file) = &host.ssh.config_file {
        master.arg("-F").arg(file);
    }
    master.args(["--", &host.address]);
    master
}

async fn beat(mut stdin: ChildStdin) {
    while stdin.write_all(b".\n").await.is_ok() {
        tokio::time::sleep(HEARTBEAT).await;
    }
}

async fn last_words(mut master: Child) -> String {
    let mut words = Vec::new();
    if let Some(mut stderr) = master.stderr.take() {
        stderr.read_to_end(&mut words).await.ok();
    }
    master.wait().await.ok();
    last_lines(&String::from_utf8_lossy(&words))
}

fn login_failure(host: &Identity, has_logged_in: bool, words: &str) -> Error {
    let reason = words.lines().last().unwrap_or("the connection was closed");
    match has_logged_in {
        true if words.contains("sudo") => {
            Error::new(ErrorKind::Denied, format!("the user must be root, or have sudo with no password: {reason}"))
        }
        true => Error::new(ErrorKind::Program, format!("it cannot run deployer's commands: {reason}")),
        false if words.contains("IDENTIFICATION HAS CHANGED") => {
            Error::new(ErrorKind::Denied, "its host key has changed; if it was rebuilt, update known_hosts")
        }
        false if words.contains("Host key verification failed") => Error::new(
            ErrorKind::Denied,
            format!("its host key is not known; log in to {} once with ssh", host.address),
        ),
        false => Error::new(ErrorKind::Unreachable, format!("SSH failed: {reason}")),
    }
}

/// The end of a command's output, with nothing in it that a terminal would act on.
fn last_lines(output: &str) -> String {
    let clean = |line: &str| line.trim_end().chars().map(|c| if c.is_control() { ' ' } else { c }).take(500).collect();
    let lines: Vec<String> = output.lines().filter(|line| !line.trim().is_empty()).map(clean).collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}

fn no_ssh(why: &std::io::Error) -> Error {
    Error::new(ErrorKind::Program, format!("cannot run ssh: {why}")).with_hint("install OpenSSH's client")
}

fn no_pipes() -> Error {
    Error::new(ErrorKind::Program, "cannot talk to ssh")
}
