//! Ctrl-C and its like.

use std::fmt;
use std::process::ExitCode;

use anyhow::Context;
use deployer::Deployer;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: unix::Signal,
}

impl Signals {
    pub fn listen() -> anyhow::Result<Self> {
        let listen = |kind| unix::signal(kind).context("cannot listen for signals");
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            hangup: listen(SignalKind::hangup())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::INT,
            _ = self.terminate.recv() => Signal::TERM,
            _ = self.hangup.recv() => Signal::HUP,
        }
    }
}

/// The exit code with which a shell reports a death by `signal`.
pub fn killed_by(signal: i32) -> ExitCode {
    u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
}

/// The error of a run that a signal stopped.
#[derive(Debug)]
pub struct Interrupted(pub Signal);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted\nhint: run the same command again to continue")
    }
}

impl std::error::Error for Interrupted {}

/// Runs `work` until it ends or a signal comes. Then its locks are given back, unless a second signal comes.
pub async fn interruptible<T>(deployer: &Deployer, work: impl Future<Output = T>) -> anyhow::Result<T> {
    let mut signals = Signals::listen()?;
    let signal = tokio::select! {
        outcome = work => return Ok(outcome),
        signal = signals.next() => signal,
    };
    tokio::select! {
        () = deployer.settle() => {}
        _ = signals.next() => {}
    }
    Err(Interrupted(signal).into())
}
