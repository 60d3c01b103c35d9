//! `deployer sandbox run`: one command in a sandbox of its own, and no process left afterwards.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use deployer::ConnectOptions;
use deployer::sandbox::Sandbox;
use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use super::Options;
use crate::cli::output;
use crate::cli::signals::{Signals, killed_by};

/// How long the command may take to clean up after it was asked to end.
const GRACE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// Keep the logs in this folder [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// The command and its arguments; its exit code becomes ours
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("no command was given")?;
    let mut signals = Signals::listen()?;
    let builder = args.dir.into_iter().fold(args.options.builder(), |builder, dir| builder.dir(dir));
    let sandbox = tokio::select! {
        started = builder.start() => started?,
        signal = signals.next() => return Ok(killed_by(signal.as_raw())),
    };

    let strays = strays::Adopter::start();
    let mut command = Command::new(program);
    command.args(arguments).env("KUBECONFIG", sandbox.kubeconfig());
    // These would lead Helm and deployer past the sandbox, to a real cluster.
    for name in ConnectOptions::HELM_VARIABLES.iter().filter(|name| name.starts_with("HELM_KUBE")) {
        command.env_remove(name);
    }
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(cause) => {
            // As a shell reports these.
            let code = if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
            output::fail(&anyhow::anyhow!("cannot run {}: {cause}", program.display()));
            return Ok(ExitCode::from(code));
        }
    };
    let status = supervise(&mut child, &sandbox, &mut signals).await;
    drop(sandbox);
    strays.kill_all();

    let status = status?;
    Ok(match status.signal() {
        Some(signal) => killed_by(signal),
        None => status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from),
    })
}

async fn supervise(child: &mut Child, sandbox: &Sandbox, signals: &mut Signals) -> anyhow::Result<ExitStatus> {
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status?),
            stopped = sandbox.stop_requested() => {
                let status = end(child, Signal::TERM, signals).await;
                return stopped.map_err(Into::into).and(status);
            }
            signal = signals.next() => {
                // The terminal sent Ctrl-C to the command too. Whether that ends it is its own business.
                if !(signal == Signal::INT && is_in_foreground()) {
                    return end(child, signal, signals).await;
                }
            }
        }
    }
}

/// Passes `signal` on, and kills the command if it outstays its grace or another signal comes.
async fn end(child: &mut Child, signal: Signal, signals: &mut Signals) -> anyhow::Result<ExitStatus> {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        // If this fails, the kill below is still to come.
        let _ = rustix::process::kill_process(pid, signal);
    }
    tokio::select! {
        _ = child.wait() => {}
        () = tokio::time::sleep(GRACE) => child.kill().await?,
        _ = signals.next() => child.kill().await?,
    }
    Ok(child.wait().await?)
}

fn is_in_foreground() -> bool {
    let terminal = std::fs::File::open("/dev/tty");
    terminal.is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp()))
}

/// What the command leaves running in the background. A process group would miss daemons, and would take the
/// command out of the terminal's foreground.
#[cfg(target_os = "linux")]
mod strays {
    use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};

    /// Makes this process the parent of every descendant that loses its own.
    pub struct Adopter {
        /// Includes what a shell started before it became this program by `exec`, which is not ours to end.
        earlier_children: Vec<Pid>,
    }

    impl Adopter {
        pub fn start() -> Self {
            // Where this is refused, strays go to init as they would without us.
            let _ = set_child_subreaper(Some(getpid()));
            Self { earlier_children: children() }
        }

        /// A child's id cannot pass to another process until we have waited for it, so this hits nobody else.
        pub fn kill_all(self) {
            // Each round orphans the next generation.
            loop {
                let mut strays = children();
                strays.retain(|pid| !self.earlier_children.contains(pid) && kill_process(*pid, Signal::KILL).is_ok());
                if strays.into_iter().filter_map(|pid| waitpid(Some(pid), WaitOptions::empty()).ok()).count() == 0 {
                    return;
                }
            }
        }
    }

    fn children() -> Vec<Pid> {
        let us = getpid().as_raw_nonzero().to_string();
        let child = |entry: std::fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // After the program's name, in parentheses, come the state and the parent.
            let stat = String::from_utf8_lossy(&stat);
            (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == us).then_some(pid)
        };
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
    }
}

/// Other systems hand orphans to init, where they cannot be told from anybody else's.
#[cfg(not(target_os = "linux"))]
mod strays {
    pub struct Adopter;

    impl Adopter {
        pub fn start() -> Self {
            Self
        }

        pub fn kill_all(self) {}
    }
}
